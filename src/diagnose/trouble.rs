//! Why a node may take no work, in a word.

use jiff::Timestamp;
use serde::Serialize;

use super::{Assessment, Health, Unusable, Verdict};
use crate::claim::{Claim, ClaimId, Ends};
use crate::rules::pool::is_degraded;
use crate::rules::upgrade::{Driver, State};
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
    /// It offers fewer GPUs, or other devices, than it has.
    LacksDevices,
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
        } else if !super::unusable::shortfalls(node, view).is_empty() {
            Some(Trouble::LacksDevices)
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
            Trouble::LacksDevices => "short of devices",
        })
    }
}

impl Assessment<'_> {
    /// Whether the node is held and needs nobody, as far as the node itself shows. `live` are the holds of live runs.
    pub fn goes_as_planned(&self, live: &[ClaimId], view: &View) -> bool {
        let Some(node) = self.subject.node().filter(|_| self.verdict == Verdict::Held) else { return false };
        let is_within = |since: Option<Timestamp>, limit| {
            since.is_none_or(|since| view.now().duration_since(since) < limit)
        };
        let is_orderly = |claim: &Claim| match self.ledger.active().find(|hold| hold.id() == claim.id) {
            _ if live.contains(&claim.id) => true,
            Some(hold) if hold.failure.is_some() || hold.run.is_some() || hold.is_expired(view.now()) => {
                false
            }
            Some(hold) => hold.expires.is_some() || is_within(Some(hold.since), view.config().long_cordon()),
            None => {
                claim.is_active()
                    && claim.ends != Ends::ByAPerson
                    && is_within(
                        claim.since.or(self.since().map(|since| since.time)),
                        view.config().stalled_after(),
                    )
                    && !is_degraded(node)
                    && Driver::ALL.iter().all(|driver| driver.state(node) != State::Failed)
                    && (node.is_ready() || Unusable::of(node, view).is_none())
            }
        };
        self.claims.iter().all(is_orderly)
    }
}
