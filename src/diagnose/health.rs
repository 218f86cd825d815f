//! The one rule for whether a node is unwell. `status`, `why`, `doctor` and `reset` all go by it.

use crate::programs::is_explained;
use crate::snapshot::{Condition, Node, NodePart, View};

/// A node's unusual conditions.
pub(crate) struct Health<'a> {
    /// Those that report a fault, `Ready` among them.
    faults: Vec<&'a Condition>,
    /// Those that are harmless, or a known program's own.
    explained: Vec<&'a Condition>,
    never_reported: bool,
}

impl<'a> Health<'a> {
    pub fn of(node: &'a Node, view: &View) -> Self {
        let unusual = node.conditions.iter().filter(|one| !one.is_normal());
        let is_a_fault =
            |one: &&Condition| one.kind == "Ready" || !is_explained(&one.kind, node, view.config());
        let never_reported =
            node.condition("Ready").is_none() && !node.unread.contains(&NodePart::Conditions);
        Health {
            faults: unusual.clone().filter(is_a_fault).collect(),
            explained: unusual.filter(|one| !is_a_fault(one)).collect(),
            never_reported,
        }
    }

    pub fn faults(&self) -> Vec<String> {
        let silent = self.never_reported.then(|| NOT_READY.to_owned());
        silent.into_iter().chain(self.faults.iter().copied().map(describe)).collect()
    }

    pub(super) fn is_down(&self) -> bool {
        self.never_reported || self.faults.iter().any(|fault| fault.kind == "Ready")
    }

    /// The type of the condition behind each of [`Health::faults`].
    pub fn fault_types(&self) -> impl Iterator<Item = &str> {
        self.never_reported
            .then_some("Ready")
            .into_iter()
            .chain(self.faults.iter().map(|fault| fault.kind.as_str()))
    }

    pub fn explained(&self) -> Vec<String> {
        self.explained.iter().copied().map(describe).collect()
    }
}

const NOT_READY: &str = "it is not Ready";

fn describe(Condition { kind, status, message, .. }: &Condition) -> String {
    let state = if kind == "Ready" { NOT_READY.to_owned() } else { format!("{kind} is {status}") };
    match message.trim() {
        "" => state,
        message => format!("{state} (\"{message}\")"),
    }
}
