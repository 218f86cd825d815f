//! What a file's path says about the tool that collected it.

use std::path::Path;

use super::error::{DumpError, FileError};

/// Where a file is.
#[derive(Clone, Debug, Default)]
pub(super) struct FileLocation {
    /// As the user would write it. An archive counts as a folder.
    pub name: String,
    /// The parts of its absolute path.
    pub parts: Vec<String>,
    /// The user named this very file, and did not just point at its folder or archive.
    pub is_named: bool,
}

/// What a file holds, going by its path in a support bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileRole<'a> {
    /// Under troubleshoot.sh's `cluster-resources`. The stem of `KIND/NS.json` is a namespace.
    Troubleshoot { namespace: Option<&'a str> },
    /// must-gather's `namespaces/NS/GROUP/PLURAL.yaml`.
    NamespaceList(&'a str),
    /// A file of chosen objects, which says nothing of the others of their kind.
    Sample,
    /// Any other file. It is read as the output of `kubectl get`.
    Plain,
}

pub(super) const GPU_NODES: &str = "gpu_nodes.descr";
const TROUBLESHOOT: &str = "cluster-resources";
const MUST_GATHER: &str = "cluster-scoped-resources";

impl FileLocation {
    pub fn named(path: &Path) -> Self {
        let absolute = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let parts = absolute.iter().map(|part| part.to_string_lossy().into_owned()).collect();
        FileLocation { name: path.display().to_string(), parts, is_named: true }
    }

    pub fn stream(name: &str) -> Self {
        FileLocation { name: name.to_owned(), parts: vec![name.to_owned()], is_named: true }
    }

    pub fn join(&self, inner: &str) -> Self {
        let inner: Vec<_> = inner.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        // A name from an archive goes to the terminal.
        let shown = inner.join("/").replace(char::is_control, "?");
        FileLocation {
            name: format!("{}/{shown}", self.name.trim_end_matches('/')),
            parts: self.parts.iter().cloned().chain(inner.into_iter().map(str::to_owned)).collect(),
            is_named: false,
        }
    }

    /// Adds this file's name to an error.
    pub fn name_in_error<T>(&self, result: Result<T, impl Into<FileError>>) -> Result<T, DumpError> {
        result.map_err(|error| error.into().in_file(&self.name))
    }

    pub fn file_name(&self) -> &str {
        self.parts.last().map_or("", String::as_str)
    }

    pub fn stem(&self) -> &str {
        self.file_name().split('.').next().unwrap_or_default()
    }

    pub fn folder(&self) -> &[String] {
        self.parts.split_last().map_or(&[], |(_, folder)| folder)
    }

    /// Logs and reports quote objects, often in part, and are most of an archive's bytes.
    pub fn is_log(&self) -> bool {
        let name = self.file_name();
        let has_extension = name.split('.').skip(1).any(|part| part == "log" || part == "html");
        (has_extension || name == "logs.txt" || name.contains("_logs_")) && !self.is_named_like_data()
    }

    pub fn is_named_like_data(&self) -> bool {
        let name = self.file_name().trim_end_matches(".gz");
        [".json", ".yaml", ".yml"].iter().any(|extension| name.ends_with(extension))
    }

    /// The path before and after the last folder of this name.
    fn around(&self, folder: &str) -> Option<(&[String], &[String])> {
        let at = self.folder().iter().rposition(|part| part == folder)?;
        Some((&self.parts[..at], &self.parts[at + 1..]))
    }

    pub fn troubleshoot_root(&self) -> Option<&[String]> {
        Some(self.around(TROUBLESHOOT)?.0)
    }

    pub fn is_in_must_gather_crds(&self) -> bool {
        matches!(self.around(MUST_GATHER), Some((_, [group, ..])) if group == "apiextensions.k8s.io")
    }

    pub fn is_insights_node(&self) -> bool {
        matches!(self.folder(), [.., config, node] if config == "config" && node == "node")
    }

    fn is_gpu_must_gather(&self) -> bool {
        [GPU_NODES, "gpu_operator_pod.", "gpu_operand_"]
            .iter()
            .any(|start| self.file_name().starts_with(start))
    }

    /// The top folder of the support bundle, if this file's path shows that it is in one.
    pub fn layout_root(&self) -> Option<&[String]> {
        if self.is_insights_node() {
            Some(self.around("config")?.0)
        } else if self.is_gpu_must_gather() {
            Some(self.folder())
        } else {
            self.troubleshoot_root().or_else(|| Some(self.around(MUST_GATHER)?.0))
        }
    }

    /// `roots` are the top folders of the layouts in the dump.
    pub fn role<'a>(&self, mut roots: impl Iterator<Item = &'a [String]>) -> FileRole<'_> {
        // A file that the user put in a layout's top folder and named is the user's own.
        let belongs_to = |root| self.parts.starts_with(root) && !(self.is_named && self.folder() == root);
        match (self.around(TROUBLESHOOT), self.around("namespaces")) {
            (Some((_, [_, _])), _) => FileRole::Troubleshoot { namespace: Some(self.stem()) },
            (Some(_), _) => FileRole::Troubleshoot { namespace: None },
            (_, Some((_, [namespace, _, _]))) => FileRole::NamespaceList(namespace),
            (_, Some((_, [_, _, _, ..]))) => FileRole::Sample,
            _ if self.is_gpu_must_gather() || roots.any(belongs_to) => FileRole::Sample,
            _ => FileRole::Plain,
        }
    }
}
