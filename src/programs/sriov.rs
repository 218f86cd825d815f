//! The SR-IOV operator, on nodes and on pools. Up to v1.2 its node daemon did all the work.

use super::known_requestor::KnownRequestor;
use crate::claim::uncordoner::live;
use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, Halt, NeedsCordon, Observation, Program,
    Quote, SetTheCordon, Stage, Uncordoner,
};
use crate::plan::{Draft, Hint};
use crate::rules::controller::{Controller, Fingerprint, has_agent};
use crate::rules::{maintenance, pool};
use crate::snapshot::{Bit, DaemonSet, Gap, Kind, Lookup, Meta, Node, Pool, Query, View};
use crate::words::some_of;

pub(super) const ID: ClaimId = ClaimId::program("sriov");
const SRIOV: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByItself);
const OPERATOR: &str = "sriov-network-operator";
const DAEMON: &str = "sriov-network-config-daemon";
/// On a node, the daemon's request or progress; on a pool, `Paused` or `Idle`.
const STATE: &str = "sriovnetwork.openshift.io/state";
const CURRENT_STATE: &str = "sriovnetwork.openshift.io/current-state";
const EXTERNAL_DRAINER: &str = "sriovnetwork.openshift.io/use-external-drainer";
const IDLE: &str = "Idle";
const OLD_PAUSED: &str = "Draining_MCP_Paused";

static CONTROLLER: Controller = Controller {
    name: "the SR-IOV operator",
    fingerprints: &[Fingerprint::Name("*sriov-network-operator"), Fingerprint::Label("name", OPERATOR)],
    lease: "a56def2a.openshift.io",
    always_takes_its_lease: false,
};

pub(super) struct Sriov;

/// Where a node stands with SR-IOV.
pub(super) struct SriovState<'a> {
    requested: &'a str,
    current: &'a str,
    node_state: Option<&'a Meta>,
}

fn wrote(bit: &Bit) -> bool {
    bit.written_by(OPERATOR) || bit.written_by(DAEMON)
}

impl<'a> SriovState<'a> {
    /// The SriovNetworkNodeState is read only if the node shows signs of SR-IOV, or on `suspicion`.
    pub fn of(node: &'a Node, view: &View<'a>, suspicion: bool) -> Result<Self, Gap> {
        let requested = node.meta.annotation(STATE);
        let by_old_daemon = matches!(requested, Some("Draining" | OLD_PAUSED));
        let node_state = if !by_old_daemon && (suspicion || requested.is_some()) {
            view.first::<Meta>(Query::all(Kind::SriovNodeState).named(node.name())).known()?
        } else {
            None
        };
        let current = node_state.and_then(|meta| meta.annotation(CURRENT_STATE));
        Ok(SriovState { requested: requested.unwrap_or(IDLE), current: current.unwrap_or(IDLE), node_state })
    }

    pub fn busy_in(&self) -> Option<&'a str> {
        [self.current, self.requested].into_iter().find(|state| *state != IDLE)
    }

    /// A request alone is only queued.
    fn has_its_turn(&self) -> bool {
        self.current != IDLE || matches!(self.requested, "Draining" | OLD_PAUSED)
    }

    /// `Draining` may precede the pause and the cordon for long, and the uncordon precedes `Idle`.
    fn is_out_of_service(&self) -> bool {
        self.requested == OLD_PAUSED || (self.current == "DrainComplete" && self.requested != IDLE)
    }

    fn drains_through_another(&self) -> bool {
        self.node_state.is_some_and(|meta| meta.annotation(EXTERNAL_DRAINER) == Some("true"))
    }
}

/// `node` is one that it has work on.
fn abandonment(node: &Node, view: &View) -> Result<Option<String>, Gap> {
    let gone =
        CONTROLLER.is_gone(view)? && !has_agent(&["*sriov-network-config-daemon*"], node.name(), view)?;
    Ok(gone.then(|| "the SR-IOV operator is uninstalled".to_owned()))
}

/// Then the network operator drains for it, and the NodeMaintenance speaks for it.
fn has_asked_for_a_maintenance(node: &Node, view: &View) -> bool {
    let all = maintenance::on_node(node.name(), view).items;
    let mut ids = all.into_iter().flat_map(|found| found.additional.iter().chain([&found.owner]));
    ids.any(|id| KnownRequestor::of(id, view) == Some(KnownRequestor::SriovDrain))
}

/// A cluster's only node is rebooted without one.
fn skips_the_cordon(node: &Node, progress: &SriovState, view: &View) -> bool {
    let another = || view.search(Query::all(Kind::Node), |other: &Node| other.name() != node.name());
    pool::topology(view) == Some("SingleReplica")
        || (progress.requested == "Reboot_Required" && view.optional(another) == Lookup::Absent)
}

/// Before it cordons, it waits until the node's pool has rolled out its config.
fn unsettled_pool<'a>(node: &Node, view: &View<'a>) -> Option<&'a Pool> {
    let is_before_the_cordon =
        !node.bit.on && SriovState::of(node, view, false).ok()?.busy_in() == Some("Draining");
    let pool = is_before_the_cordon.then(|| view.optional(|| pool::pool_of(node, view)))?.found()?;
    (pool.target_config != pool.current_config).then_some(pool)
}

fn set_idle(meta: &Meta, key: &str) -> Draft {
    Draft::default().annotation(meta, key, meta.annotation(key).map(|_| IDLE))
}

fn uncordoner_if_live(claims: &[Claim]) -> Vec<Uncordoner> {
    live(claims).map(|_| Uncordoner::cannot_be_told(ID, Stage::AtWork, OPERATOR)).collect()
}

impl Program for Sriov {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &["sriovnetwork.openshift.io/*"], env: &[], controller: Some(&CONTROLLER) }
    }
}

impl Actor<Node> for Sriov {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let wrote = wrote(&node.bit);
        let progress = match SriovState::of(node, cx.view, wrote) {
            Ok(progress) => progress,
            Err(gap) if wrote || node.meta.annotation(STATE) != Some(IDLE) => {
                let sign = if wrote { "it set the cordon" } else { "its daemon has asked for a drain" };
                return vec![SRIOV.judged(sign, Err(gap)).set_it_if(wrote)];
            }
            Err(_) => return Vec::new(),
        };
        let claim = match progress.busy_in() {
            Some(state) if wrote || (progress.has_its_turn() && !progress.drains_through_another()) => {
                let node_state =
                    progress.node_state.map(|meta| set_idle(meta, CURRENT_STATE)).unwrap_or_default();
                let needs = progress.is_out_of_service()
                    && (node.bit.on || !skips_the_cordon(node, &progress, cx.view));
                SRIOV
                    .judged(format!("its state here is {state}"), abandonment(node, cx.view))
                    .set_it_if(wrote)
                    .needs_the_bit_if(needs)
                    .draining(state.starts_with("Draining"))
                    .cleared_by(node_state.and(set_idle(&node.meta, STATE)))
            }
            None if wrote => {
                SRIOV.orphaned("it set the cordon; its state here is Idle").set_it(SetTheCordon::ByName)
            }
            _ => return Vec::new(),
        };
        vec![match unsettled_pool(node, cx.view) {
            Some(pool) => claim.waiting_for(format!("{} to finish its update", pool.meta.reference())),
            None => claim,
        }]
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let queued =
            |progress: SriovState| progress.busy_in().is_some() && !progress.drains_through_another();
        if claims.is_empty()
            && SriovState::of(node, cx.view, false).is_ok_and(queued)
            && !has_asked_for_a_maintenance(node, cx.view)
        {
            return vec![Uncordoner {
                will_uncordon: true,
                ..Uncordoner::cannot_be_told(ID, Stage::Queued, OPERATOR)
            }];
        }
        uncordoner_if_live(claims)
    }

    fn observe(&self, node: &Node, _claim: &Claim, view: &View) -> Vec<Observation> {
        let Some(pool) = unsettled_pool(node, view).filter(|pool| pool.bit.on && !wrote(&pool.bit)) else {
            return Vec::new();
        };
        let object = pool.meta.reference();
        vec![Observation::Halted(Halt {
            summary: format!("it needs {object} to finish an update"),
            fix: Hint::why(&object).to("to see who paused it"),
            quote: Quote { object, says: "it is paused in the middle of an update".to_owned(), since: None },
        })]
    }
}

impl Actor<Pool> for Sriov {
    fn claims(&self, pool: &Pool, cx: &ActorContext) -> Vec<Claim> {
        let (wrote, marked) = (wrote(&pool.bit), pool.meta.annotation(STATE) == Some("Paused"));
        let view = cx.view;
        // Without the operator and its daemon, the members of a quiet pool are not worth listing.
        let is_daemon =
            |set: &DaemonSet| set.meta.name == DAEMON || set.containers.iter().any(|name| name == DAEMON);
        let is_absent = || {
            CONTROLLER.is_gone(view) == Ok(true)
                && view.search(Query::all(Kind::DaemonSet), is_daemon) == Lookup::Absent
        };
        if !pool.bit.on && !marked && view.optional(is_absent) {
            return Vec::new();
        }
        // The old daemon leaves no marker on the pool, only on the node that it paused it for.
        let sort = |node: &Node| [true, node.meta.annotation(STATE) == Some(OLD_PAUSED)];
        let busy = pool::census(pool, OPERATOR, view, sort).and_then(|groups| {
            let [all, paused_for] = &*groups;
            let members = view.nodes(if wrote || marked { all } else { paused_for });
            let all: Vec<_> =
                members.into_iter().map(|node| Ok((node, SriovState::of(node, view, marked)?))).collect();
            let all = all.into_iter().collect::<Result<Vec<_>, Gap>>()?;
            Ok(all.into_iter().filter(|(_, progress)| progress.busy_in().is_some()).collect::<Vec<_>>())
        });
        let sign = if wrote { "it paused the pool" } else { "it marked the pool as paused" };
        let claim = match busy {
            Ok(busy) if !busy.is_empty() => {
                let sign =
                    format!("its state is not Idle on {}", some_of(busy.iter().map(|(node, _)| node.name())));
                SRIOV
                    .judged(sign, abandonment(busy[0].0, view))
                    .needs_the_bit_if(busy.iter().any(|(node, progress)| {
                        progress.is_out_of_service() || (progress.has_its_turn() && node.bit.on)
                    }))
                    .waiting_for("every member to be Idle")
            }
            _ if !wrote && !marked => return Vec::new(),
            idle => SRIOV.judged(sign, idle.map(|_| Some("every member is Idle".to_owned()))),
        };
        let set_the_cordon = if wrote && !marked { SetTheCordon::ByName } else { SetTheCordon::when(wrote) };
        vec![claim.set_it(set_the_cordon).cleared_by(set_idle(&pool.meta, STATE))]
    }

    fn uncordoners(&self, _pool: &Pool, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        uncordoner_if_live(claims)
    }

    fn checked_as(&self, _pool: &Pool) -> Option<String> {
        Some("SR-IOV".to_owned())
    }
}
