//! What a field manager's name tells about who set the bit.

use crate::plan::FIELD_MANAGER;
use crate::snapshot::Bit;

/// The name that most kubebuilder operators write under.
pub(crate) const SHARED_MANAGER: &str = "manager";

/// Tools that write on a person's behalf. A browser's name is `Mozilla`.
const TOOLS: [&str; 11] = [
    "kubectl",
    "oc",
    "k9s",
    "mozilla",
    "lens",
    "openlens",
    "freelens",
    "node-fetch",
    "headlamp",
    "dashboard",
    "openshift-console",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriterKind {
    Person,
    Nodemaint,
    Shared,
    /// No entry owns the bit, or one that names nobody.
    Erased,
    Program,
}

impl WriterKind {
    pub fn of(manager: Option<&str>) -> Self {
        let Some(manager) = manager else { return WriterKind::Erased };
        let name = manager.to_ascii_lowercase();
        let name = name.strip_suffix(".exe").unwrap_or(&name);
        match name {
            FIELD_MANAGER => WriterKind::Nodemaint,
            SHARED_MANAGER => WriterKind::Shared,
            "" | "ancient-changes" | "before-first-apply" => WriterKind::Erased,
            _ if TOOLS.contains(&name) || name.starts_with("kubectl-") => WriterKind::Person,
            _ => WriterKind::Program,
        }
    }
}

/// Whether the entry that owns the bit owns this marker too, so that one program wrote both.
/// A person's edit may touch any marker, and a folded entry holds many writers' fields.
pub(crate) fn wrote_with(bit: &Bit, marker: &str) -> bool {
    bit.written_with(marker)
        && !matches!(WriterKind::of(bit.manager()), WriterKind::Person | WriterKind::Erased)
}

/// False too for the name that a client library gives to whatever program is built on it.
pub(crate) fn names_a_program(manager: &str) -> bool {
    const LIBRARIES: [&str; 7] = [
        "unknown",
        "curl",
        "Go-http-client",
        "OpenAPI-Generator",
        "okhttp",
        "python-requests",
        "Swagger-Codegen",
    ];
    WriterKind::of(Some(manager)) == WriterKind::Program && !LIBRARIES.contains(&manager)
}
