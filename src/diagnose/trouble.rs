//! Why a node may take no work, in a word.

use serde::Serialize;

use super::Health;
use crate::rules::pool::is_degraded;
use crate::snapshot::{Node, Taint, View};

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
        } else if !health.faults().is_empty() {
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
