//! Tells a holder's objects by their names, since nothing in a cluster lists them.

use crate::claim::manager::WriterKind;
use crate::claim::{Claim, ClaimId, Subject};
use crate::programs::declarations_of;
use crate::snapshot::{Pod, View};

/// Many programs have one of these in their names, so alone it names none.
const COMMON: [&str; 16] = [
    "agent",
    "cluster",
    "controller",
    "driver",
    "hold",
    "machine",
    "main",
    "maintenance",
    "manager",
    "node",
    "operator",
    "program",
    "system",
    "unknown",
    "update",
    "upgrade",
];

#[derive(Default)]
pub(crate) struct HolderNames {
    /// Parts of the names of its pods and API groups.
    pub(super) names: Vec<String>,
    /// The kinds that its declaration lists.
    pub(super) kinds: Vec<String>,
}

impl HolderNames {
    /// All the parties of `claims` as one.
    pub fn of<'c>(claims: impl IntoIterator<Item = &'c Claim>, subject: Subject, view: &View) -> Self {
        let mut holder = HolderNames::default();
        for claim in claims.into_iter().filter(|claim| !claim.id.is_hold() && claim.id != ClaimId::Manual) {
            let writer = subject.bit().manager().filter(|_| claim.explains_the_bit());
            let writer = writer.filter(|writer| WriterKind::of(Some(writer)) == WriterKind::Program);
            claim.id.party().split('/').chain(writer).for_each(|name| holder.add_name(name));
            for program in declarations_of(&claim.id, view.config()) {
                program.writers.iter().chain([&program.name]).for_each(|name| holder.add_name(name));
                holder.kinds.extend(program.objects.iter().cloned());
            }
        }
        holder
    }

    pub(super) fn names_one(name: &str) -> bool {
        name.len() > 3 && !COMMON.contains(&name)
    }

    pub(super) fn add_name(&mut self, name: &str) {
        let name = name.to_lowercase();
        let roles = ["-controller-manager", "-controller", "-manager", "-operator"];
        let stem =
            roles.iter().find_map(|role| name.strip_suffix(role)).filter(|stem| !COMMON.contains(stem));
        let name = stem.unwrap_or(&name);
        if HolderNames::names_one(name) && self.names.iter().all(|known| known != name) {
            self.names.push(name.to_owned());
        }
    }

    pub(super) fn is_named_in(&self, text: &str) -> bool {
        self.names.iter().any(|name| text.contains(name))
    }

    pub fn is_named(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn runs(&self, pod: &Pod) -> bool {
        let mut containers = pod.containers.iter().map(|container| &container.name);
        self.is_named_in(&pod.meta.name) || containers.any(|name| self.is_named_in(name))
    }
}
