//! Why a node may take no work, whether or not anyone claims it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::programs::is_explained;
use crate::rules::pool::is_degraded;
use crate::snapshot::{Condition, Node, NodePart, Taint, View};

/// The first that fits applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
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

/// How many nodes have one trouble.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Tally {
    pub count: usize,
    /// The first few of them.
    pub names: Vec<String>,
}

impl Trouble {
    pub fn of(node: &Node, view: &View) -> Option<Self> {
        let is_down = match node.condition("Ready") {
            Some(ready) => !ready.is_true(),
            None => !node.unread.contains(&NodePart::Conditions),
        };
        let is_bad = |one: &Condition| !one.is_normal() && !is_explained(&one.kind, node, view.config());
        let is_expected = |taint: &Taint| {
            taint.key.starts_with("node-role.kubernetes.io/")
                || taint.key == Node::CORDON_TAINT && node.bit.on
        };
        if is_down {
            Some(Trouble::NotReady)
        } else if is_degraded(node) {
            Some(Trouble::Degraded)
        } else if node.conditions.iter().any(is_bad) {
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

impl Tally {
    const NAMED: usize = 3;

    pub fn merge(&mut self, other: &Tally) {
        self.count += other.count;
        self.names.extend(other.names.iter().cloned());
        self.names.truncate(Tally::NAMED);
    }

    pub fn add(&mut self, node: &Node) {
        self.count += 1;
        if self.names.len() < Tally::NAMED {
            self.names.push(node.name().to_owned());
        }
    }
}
