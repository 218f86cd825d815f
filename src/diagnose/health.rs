//! The one rule for whether a node is unwell. `status`, `why`, `doctor` and `reset` all go by it.

use serde::Serialize;

use crate::programs::is_explained;
use crate::rules::pool::is_degraded;
use crate::snapshot::{Condition, Node, NodePart, Taint, View};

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
        let (faults, explained) =
            unusual.partition(|one| one.kind == "Ready" || !is_explained(&one.kind, node, view.config()));
        let never_reported =
            node.condition("Ready").is_none() && !node.unread.contains(&NodePart::Conditions);
        Health { faults, explained, never_reported }
    }

    fn is_down(&self) -> bool {
        self.never_reported || self.faults.iter().any(|fault| fault.kind == "Ready")
    }

    pub fn faults(&self) -> Vec<String> {
        let silent = self.never_reported.then(|| NOT_READY.to_owned());
        silent.into_iter().chain(self.faults.iter().copied().map(describe)).collect()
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

/// The first that fits applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Trouble {
    NotReady,
    /// Its machine config daemon reports Degraded or Unreconcilable.
    Degraded,
    /// One of its conditions reports a fault.
    Unwell,
    /// A taint other than the cordon's or a role's keeps pods off.
    Tainted,
}

impl Trouble {
    /// Why a node may take no work, whether or not anyone claims it.
    pub fn of(node: &Node, view: &View) -> Option<Self> {
        let health = Health::of(node, view);
        let is_expected = |taint: &Taint| {
            taint.key.starts_with("node-role.kubernetes.io/")
                || taint.key == Node::CORDON_TAINT && node.bit.on
        };
        if health.is_down() {
            Some(Trouble::NotReady)
        } else if is_degraded(node) {
            Some(Trouble::Degraded)
        } else if !health.faults.is_empty() {
            Some(Trouble::Unwell)
        } else {
            let is_tainted = node.taints.iter().any(|taint| taint.keeps_pods_off() && !is_expected(taint));
            is_tainted.then_some(Trouble::Tainted)
        }
    }
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Trouble::NotReady => "not Ready",
            Trouble::Degraded => "degraded",
            Trouble::Unwell => "unwell",
            Trouble::Tainted => "tainted",
        })
    }
}
