//! A driver upgrade's claim on a node, in place or in requestor mode.

use crate::claim::manager::{SHARED_MANAGER, wrote_with};
use crate::claim::{
    Actor, ActorContext, Awaited, Caution, Claim, ClaimId, Claimant, Ends, Footprint, Milestone, Moment,
    NeedsCordon, Observation, Program, SetTheCordon, Stage, Subject, Uncordoner,
};
use crate::plan::{Draft, FIELD_MANAGER};
use crate::rules::controller::{Liveness, unix_time};
use crate::rules::drain::Evictions;
use crate::rules::maintenance;
use crate::rules::upgrade::{
    DIGEST, Driver, EvictionKind, Mark, Pass, Policy, Requestor, State, auto_upgrade_is_on, driver_pod,
    validators,
};
use crate::snapshot::{Gap, GapCause, Node, View};

pub(super) struct Upgrade(pub Driver);

/// Why the operator will never go on with this node, if that is so.
pub(super) fn abandonment(driver: Driver, node: &Node, view: &View) -> Result<Option<String>, Gap> {
    let controller = driver.controller();
    let (gone, on) = (controller.is_gone(view), auto_upgrade_is_on(driver, node, view));
    let policy = || view.optional(|| Policy::governing(driver, node, None, view));
    let why = match (gone, on) {
        (Ok(true), Ok(true)) if let Ok(Some(policy)) = policy() => {
            controller.require_in_sight(&policy.object, view)?;
            format!("{} is uninstalled", controller.name)
        }
        // A policy that cannot be read may be the one sign of a filtered view. A dump need not have one.
        (Ok(true), Err(gap)) if gap.cause != GapCause::NotInDump => return Err(gap),
        (Ok(true), _) => format!("{} is uninstalled", controller.name),
        (Err(gap), on) if on != Ok(false) || !matches!(gap.cause, GapCause::Inconclusive(_)) => {
            return Err(gap);
        }
        (_, on) => match (on?, policy()) {
            (false, Ok(None)) => "no policy turns autoUpgrade on".to_owned(),
            (false, _) => "autoUpgrade is off".to_owned(),
            (true, Ok(Some(policy)))
                if policy.driver_disabled && driver_pod(driver, node.name(), view)?.is_none() =>
            {
                format!("driver.enabled is false in {}, so no upgrade sees the node", policy.object)
            }
            (true, _) => return Ok(None),
        },
    };
    Ok(Some(why))
}

impl Driver {
    pub(crate) fn claim_id(self) -> ClaimId {
        ClaimId::program(if self == Driver::Gpu { "upgrade/gpu" } else { "upgrade/ofed" })
    }
}

impl Upgrade {
    fn id(&self) -> ClaimId {
        self.0.claim_id()
    }

    fn claimant(&self, state: State) -> Claimant {
        let ends = if state == State::Failed { Ends::ByAPerson } else { Ends::ByItself };
        Claimant::new(self.id(), NeedsCordon::WhileOn, ends)
    }

    /// The record, unless it is only there because a hold set it, or the upgrade is past reading it.
    fn found_cordoned(&self, node: &Node, cx: &ActorContext) -> bool {
        self.0.has(Mark::WasCordoned, node)
            && self.0.state(node) != State::Uncordon
            && !cx.ledger.has_told(&self.id())
    }

    /// The operator cordons before it moves its label. OFED writes as `manager`, so a cordon by that
    /// name may be its own, whoever else claims the node.
    fn may_have_just_cordoned(&self, node: &Node) -> bool {
        self.0.state(node) == State::CordonRequired && node.bit.written_by(self.0.manager())
    }

    fn set_the_cordon(&self, node: &Node, state: State, cx: &ActorContext) -> SetTheCordon {
        let driver = self.0;
        if driver == Driver::Gpu && node.bit.written_by(driver.manager()) {
            return match state {
                _ if state.is_at_rest() => SetTheCordon::ByName,
                // `retry --abort` gave the operator's cordon to the holds, and left its name on it.
                State::UpgradeRequired if cx.ledger.covers(Subject::Node(node)) => SetTheCordon::Probably,
                _ => SetTheCordon::Yes,
            };
        }
        if self.found_cordoned(node, cx) || driver.has(Mark::RequestorMode, node) {
            return SetTheCordon::No;
        }
        let could_be_its_own = node.bit.written_by(driver.manager()) || node.bit.written_by(FIELD_MANAGER);
        match state {
            _ if state.claims_the_node() => {
                SetTheCordon::when(could_be_its_own && wrote_with(&node.bit, driver.state_label()))
            }
            _ if self.may_have_just_cordoned(node) => SetTheCordon::No,
            _ if state.is_queued() && could_be_its_own => SetTheCordon::Probably,
            _ => SetTheCordon::No,
        }
    }

    fn cleanup(&self, node: &Node) -> Draft {
        let marks = self.0.clear(&Mark::ALL, node);
        if self.0.state(node) == State::Done {
            marks
        } else {
            marks.and(self.0.move_to(State::Unlabelled, node))
        }
    }

    /// A queued upgrade waits for its turn, and jobs may run for days.
    fn long_wait(&self, node: &Node, view: &View) -> Option<Awaited> {
        let state = self.0.state(node);
        if state != State::WaitForJobs && !state.is_queued() {
            return None;
        }
        let pass = Pass::of(self.0, node, view).ok()?;
        let unmet = pass.choose().ok()?.waits_for?;
        let goal = if state == State::WaitForJobs { "jobs" } else { "its turn" };
        Some(Awaited {
            what: format!("{goal}: {}", unmet.with_countdown()),
            has_an_end: matches!(pass.dead_end(), Ok(None)),
            look: None,
        })
    }

    fn is_requestor(&self, node: &Node, view: &View) -> bool {
        let operator_is = || self.0.controller().deployment(view).found().and_then(Requestor::of).is_some();
        self.0.has(Mark::RequestorMode, node)
            || (self.0 == Driver::Ofed && self.0.state(node) == State::UpgradeRequired && operator_is())
    }
}

impl Program for Upgrade {
    fn footprint(&self) -> Footprint {
        Footprint {
            keys: &[
                "nvidia.com/gpu-driver-upgrade*",
                "nvidia.com/ofed-driver-upgrade*",
                "network.nvidia.com/*",
            ],
            env: &[DIGEST, "OPERATOR_NAME", Requestor::ENABLED, Requestor::NAMESPACE, Requestor::PREFIX],
            controller: Some(self.0.controller()),
        }
    }
}

impl Actor<Node> for Upgrade {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let driver = self.0;
        let state = driver.state(node);
        let set_the_cordon = self.set_the_cordon(node, state, cx);
        if set_the_cordon == SetTheCordon::No
            && !state.claims_the_node()
            && !self.may_have_just_cordoned(node)
        {
            return Vec::new();
        }
        let writer = match node.bit.manager() {
            _ if set_the_cordon == SetTheCordon::No => String::new(),
            Some(SHARED_MANAGER) if set_the_cordon == SetTheCordon::Probably => {
                "it seems to have set the cordon; ".to_owned()
            }
            Some(SHARED_MANAGER) => "it set the cordon; ".to_owned(),
            writer => format!("{} set the cordon; ", writer.unwrap_or_default()),
        };
        let sign = match node.meta.label(driver.state_label()) {
            Some(value) if !value.is_empty() => format!("{writer}its state here is {value}"),
            _ => format!("{writer}the node has no upgrade state"),
        };
        let claim = match (state, abandonment(driver, node, cx.view)) {
            // A request or a safe load that waits for the next pass is not this claim's to clear.
            (State::Unlabelled | State::Done, Ok(None)) => {
                self.claimant(state).orphaned(sign).cleared_by(driver.clear(
                    &[Mark::WasCordoned, Mark::RequestorMode, Mark::WaitStart, Mark::ValidationStart],
                    node,
                ))
            }
            (State::Unknown, Ok(None)) => {
                self.claimant(state).unverified(format!("{sign}, which no operator writes"))
            }
            // Any operator may have cordoned as `manager`. We only guess that it was this queued upgrade,
            // so reset must not lift it.
            (_, Ok(Some(_))) if state.is_queued() && node.bit.written_by(SHARED_MANAGER) => {
                return Vec::new();
            }
            (_, over) => self.claimant(state).judged(sign, over).cleared_by(self.cleanup(node)),
        };
        let claim = claim
            .draining_by_its_own_rules()
            .set_it(set_the_cordon)
            .needs_the_bit_if(state.claims_the_node() && state != State::Uncordon);
        vec![Claim { found_bit_on: self.found_cordoned(node, cx), ..claim }]
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let driver = self.0;
        let state = driver.state(node);
        let stage = match state {
            _ if state.claims_the_node() && claims.iter().any(|claim| !claim.is_orphaned()) => Stage::AtWork,
            _ if state.is_queued() && !matches!(abandonment(driver, node, cx.view), Ok(Some(_))) => {
                Stage::Queued
            }
            _ => return Vec::new(),
        };
        if self.is_requestor(node, cx.view) {
            // Its NodeMaintenance speaks for it. Without one, nobody will uncordon.
            let alone = maintenance::on_node(node.name(), cx.view).items.is_empty();
            return alone
                .then(|| Uncordoner { stage, ..Uncordoner::never_uncordons(self.id(), driver.manager()) })
                .into_iter()
                .collect();
        }
        let keep = if state == State::Uncordon {
            // This state reads no record, and all that is left of it is the uncordon.
            driver.move_to(State::Done, node).and(driver.clear(&[Mark::WasCordoned], node))
        } else {
            driver.set(Mark::WasCordoned, node)
        };
        let will_uncordon = !keep.is_empty() && (stage == Stage::AtWork || !driver.is_skipped(node));
        let uncordoner = Uncordoner::with_record(
            self.id(),
            stage,
            driver.manager(),
            keep,
            driver.clear(&[Mark::WasCordoned], node),
        );
        // A running operator starts a pass as soon as the label says uncordon-required.
        let may_be_about_to =
            state == State::Uncordon && matches!(driver.controller().liveness(cx.view), Liveness::Alive);
        vec![Uncordoner {
            will_uncordon,
            may_be_about_to,
            lifts: state != State::PostMaintenance,
            ..uncordoner
        }]
    }

    fn records(&self, node: &Node, _cx: &ActorContext) -> Draft {
        let state = self.0.state(node);
        if !state.is_at_rest() && !state.is_queued() {
            return Draft::default();
        }
        let reason = format!("the next {} would leave its own cordon on", self.0.title());
        self.0.clear(&[Mark::WasCordoned], node).because(reason)
    }

    fn leftovers(&self, node: &Node, cx: &ActorContext) -> Draft {
        let driver = self.0;
        match driver.state(node) {
            State::Unlabelled | State::Done => driver
                .clear(&[Mark::RequestorMode, Mark::WaitStart, Mark::ValidationStart], node)
                .because(format!("no {} is under way", driver.title())),
            State::NodeMaintenance => match abandonment(driver, node, cx.view) {
                Ok(Some(why)) => self.cleanup(node).because(why),
                _ => Draft::default(),
            },
            _ => Draft::default(),
        }
    }

    fn evictions<'a>(&self, node: &'a Node, _claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        let driver = self.0;
        let state = driver.state(node);
        if !matches!(state, State::PodDeletion | State::Drain | State::Failed) {
            return None;
        }
        // With an up-to-date pod, the upgrade failed after its evictions.
        let pass =
            Pass::of(driver, node, view).ok().filter(|pass| state != State::Failed || !pass.in_sync)?;
        let kind = match state {
            State::PodDeletion if driver == Driver::Gpu => EvictionKind::GpuPods,
            _ if pass.policy.drain_enabled => EvictionKind::Drain,
            State::Failed if driver == Driver::Gpu => EvictionKind::GpuPods,
            _ => return None,
        };
        let eviction = pass.eviction(kind).ok()?;
        Some(Evictions { pods: eviction.pods, forbidden: eviction.blocked })
    }

    fn skip_label(&self, node: &Node, view: &View) -> Option<(&'static str, &'static str)> {
        let driver = self.0;
        let could_start = match driver.state(node) {
            _ if driver.is_skipped(node) => false,
            State::Unlabelled => matches!(driver_pod(driver, node.name(), view), Ok(Some(_))),
            state => matches!(state, State::Done | State::UpgradeRequired),
        };
        could_start.then_some((
            driver.skip_label(),
            "a cordoned node needs no slot, so its upgrade would start at once",
        ))
    }

    fn cautions(&self, node: &Node, view: &View) -> Result<Vec<Caution>, Gap> {
        let driver = self.0;
        let pod = driver_pod(driver, node.name(), view);
        let validators = if driver == Driver::Gpu { validators(node.name(), view)? } else { Vec::new() };
        let unready = pod?.into_iter().chain(validators).filter(|pod| !pod.is_ready());
        let mut cautions: Vec<_> = unready
            .map(|pod| Caution::on(&pod.meta, format!("pod {} is not ready", pod.meta.name)))
            .collect();
        if driver.state(node) == State::CordonRequired {
            cautions.push(Caution::on(&node.meta, format!("its {} is in cordon-required", driver.title())));
        }
        Ok(cautions)
    }

    fn checked_as(&self, node: &Node) -> Option<String> {
        let state = self.0.state(node);
        (state != State::Unlabelled).then(|| format!("{} ({state})", self.0.title()))
    }

    fn moments(&self, node: &Node, _view: &View) -> Vec<Moment> {
        let began = |(mark, what)| {
            let time = node.meta.annotation(self.0.key(mark)).and_then(unix_time);
            Moment::at(time, "marker", format!("the {} began to wait for {what}", self.0.title()))
        };
        [(Mark::WaitStart, "jobs"), (Mark::ValidationStart, "validation")]
            .into_iter()
            .filter_map(began)
            .collect()
    }

    fn observe(&self, node: &Node, _claim: &Claim, view: &View) -> Vec<Observation> {
        let mut milestones = Vec::new();
        if self.0.manager() != SHARED_MANAGER {
            milestones.extend(Milestone::last_write_of(self.0.manager(), node));
        }
        for Moment { time, what, .. } in self.moments(node, view) {
            milestones.push(Milestone { time, what });
        }
        let mut seen: Vec<_> = milestones.into_iter().map(Observation::Moved).collect();
        seen.extend(self.long_wait(node, view).map(Observation::Awaits));
        seen
    }
}
