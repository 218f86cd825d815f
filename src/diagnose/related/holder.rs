//! Which objects are a holder's: by their owner, their labels, their API group or a declaration.
//!
//! A part of an object's name proves nothing, since a user's `llm-finetuning-0` is no work of a program named `tuning`.

use crate::claim::manager::WriterKind;
use crate::claim::{Claim, ClaimId, Subject};
use crate::programs::declarations_of;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{ApiType, Labels, Pod, View};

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

/// The parts of one program are named after it and their role.
const ROLES: [&str; 6] = ["-controller-manager", "-controller", "-manager", "-operator", "-daemon", "-agent"];

/// The labels whose value is the name of the program that a pod belongs to.
const NAME_LABELS: [&str; 7] = [
    "app",
    "k8s-app",
    "name",
    "app.kubernetes.io/name",
    "app.kubernetes.io/component",
    "app.kubernetes.io/part-of",
    "app.kubernetes.io/managed-by",
];

#[derive(Default)]
pub(crate) struct HolderNames {
    /// The names of the programs, without a role.
    pub(super) names: Vec<String>,
    /// The kinds that their declarations list.
    pub(super) kinds: Vec<String>,
}

impl HolderNames {
    /// All the parties of `claims` as one.
    pub fn of<'c>(claims: impl IntoIterator<Item = &'c Claim>, subject: Subject, view: &View) -> Self {
        let mut holder = HolderNames::default();
        for claim in claims.into_iter().filter(|claim| !claim.id.is_hold() && claim.id != ClaimId::Manual) {
            // In `skyhook/tuning`, the second part names one of the program's objects, and no program.
            let party = claim.id.party();
            let program = party.strip_prefix("program/").unwrap_or(&party);
            holder.add_name(program.split('/').next().unwrap_or_default());
            if let Some(writer) = subject.bit().manager()
                && claim.explains_the_bit()
                && WriterKind::of(Some(writer)) == WriterKind::Program
            {
                holder.add_name(writer);
            }
            for declared in declarations_of(&claim.id, view.config()) {
                for name in declared.writers.iter().chain(&declared.agents).chain([&declared.name]) {
                    holder.add_name(name);
                }
                holder.kinds.extend(declared.objects.iter().cloned());
            }
        }
        holder
    }

    pub(super) fn names_one(name: &str) -> bool {
        name.len() > 3 && !COMMON.contains(&name)
    }

    pub(super) fn add_name(&mut self, name: &str) {
        let name = without_its_role(name);
        if HolderNames::names_one(&name) && !self.names.contains(&name) {
            self.names.push(name);
        }
    }

    pub fn is_named(&self) -> bool {
        !self.names.is_empty()
    }

    /// Whether `name` is that of a holder, or of one of its roles, such as its controller.
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.is_named() && self.names.contains(&without_its_role(name))
    }

    /// A guess. It may add a quote or choose a kind to read, and feeds no finding.
    pub(super) fn may_be_named_in(&self, text: &str) -> bool {
        self.names.iter().any(|name| text.contains(name))
    }

    /// Whether a kind such as `repair.fixer.example.com` is declared as a holder's, or is in a group of its name.
    pub(super) fn owns_the_kind(&self, type_name: &str) -> bool {
        let kind = ApiType::named(type_name);
        self.kinds.iter().any(|declared| kind.is_called(declared)) || self.owns_the_domain(kind.group())
    }

    fn owns_the_domain(&self, domain: &str) -> bool {
        domain.split('.').any(|part| self.is_called(part))
    }

    pub(super) fn has_labelled(&self, labels: &Labels) -> bool {
        NAME_LABELS.iter().filter_map(|key| labels.get(key)).any(|name| self.is_called(name))
    }

    pub fn runs(&self, pod: &Pod) -> bool {
        if !self.is_named() {
            return false;
        }
        let workload = Workload::of(pod);
        let is_its_agent = matches!(
            workload.kind,
            WorkloadKind::DaemonSet | WorkloadKind::Deployment | WorkloadKind::StatefulSet
        ) && self.is_called(&workload.name);
        let is_owned = workload.is_an_operators() && self.owns_the_kind(&workload.type_name());
        // An agent's DaemonSet is often renamed, and its container hardly ever.
        let has_its_container = workload.kind == WorkloadKind::DaemonSet
            && pod.containers.iter().any(|one| self.is_called(&one.name));
        is_its_agent || has_its_container || is_owned || self.has_labelled(&pod.meta.labels)
    }
}

fn without_its_role(name: &str) -> String {
    let mut name = name.to_lowercase();
    for role in ROLES {
        if let Some(program) = name.strip_suffix(role)
            && !COMMON.contains(&program)
        {
            name = program.to_owned();
        }
    }
    name
}
