//! NVIDIA's NodeMaintenance on a node. The operator leaves no marker there, only on the object.

use super::known_requestor::{DRAIN_CONTROLLER_ID, KnownRequestor};
use super::requestor::{RequestorStatus, Work, requestor_statuses};
use super::sriov;
use crate::claim::manager::SHARED_MANAGER;
use crate::claim::{
    Actor, ActorContext, Awaited, Claim, ClaimId, Claimant, Drains, Ends, Footprint, Milestone, Moment,
    NeedsCordon, Observation, Program, SetTheCordon, Stage, Uncordoner,
};
use crate::plan::{Draft, Hint, Verb};
use crate::rules::drain::{Evictions, Filters};

use crate::rules::maintenance::{OPERATOR, RECORD, on_node};
use crate::rules::upgrade::{Driver, Mark, Requestor};
use crate::snapshot::{Maintenance, MaintenancePhase, Node, Selector, View};
use crate::words::{join, some_of};

pub(super) struct MaintenanceOperator;

pub(crate) fn id_of(maintenance: &Maintenance) -> ClaimId {
    ClaimId::Program(format!("maintenance/{}/{}", maintenance.meta.namespace, maintenance.meta.name).into())
}

/// Makes the operator leave the cordon on when the object goes.
pub(crate) fn keep_cordon(maintenance: &Maintenance) -> Draft {
    if maintenance.cordon { record(maintenance, Some("true")) } else { Draft::default() }
}

fn record(maintenance: &Maintenance, value: Option<&str>) -> Draft {
    Draft::default().annotation(&maintenance.meta, RECORD, value)
}

fn judge(maintenance: &Maintenance, requestors: &[RequestorStatus]) -> Claim {
    let is_a_persons = requestors.iter().any(|one| one.work == Work::Presumed);
    let ends = if is_a_persons { Ends::ByAPerson } else { Ends::ByItself };
    let claimant = Claimant::new(id_of(maintenance), NeedsCordon::WhileOn, ends);
    let phase = format!("{:?}", maintenance.phase);
    let phase = if maintenance.is_terminating() { format!("{phase}, being deleted") } else { phase };
    let wanting: Vec<_> =
        requestors.iter().filter(|one| matches!(one.work, Work::Ongoing(_) | Work::Presumed)).collect();
    if !wanting.is_empty() {
        let names = some_of(wanting.iter().map(|one| one.id));
        let claim = claimant.active(format!("{phase}; requested by {names}"));
        let claim = match maintenance.phase {
            MaintenancePhase::Draining if !maintenance.waits_for_eviction.is_empty() => {
                claim.waiting_for(format!("the eviction of {}", some_of(&maintenance.waits_for_eviction)))
            }
            _ if maintenance.is_ready_or_failed() => claim.waiting_for(format!("{names} to withdraw")),
            _ => claim,
        };
        let leave = |id: &str| {
            Hint::on_node(Verb::RemoveRequestor, &maintenance.node)
                .with("--requestor", id)
                .to(format!("when {id} is done"))
        };
        // The others leave first: before Ready, the owner's deletion would end it for them too.
        let people = wanting.iter().rev().filter(|one| one.work == Work::Presumed);
        return claim.ended_by(people.map(|one| leave(one.id)));
    }
    let reasons = requestors.iter().map(|one| match &one.work {
        Work::Unread(gap) => Err(gap.clone()),
        Work::Over(why) => Ok(format!("{}: {why}", one.id)),
        _ => Ok(one.id.to_owned()),
    });
    let over = reasons
        .collect::<Result<Vec<_>, _>>()
        .map(|all| Some(format!("no requestor is at work ({})", join(all))));
    claimant.judged(phase, over)
}

/// Everyone has left the object, so its operator is about to give the node back.
fn is_ending(maintenance: &Maintenance) -> bool {
    maintenance.is_terminating() && maintenance.additional.is_empty()
}

fn ending(maintenance: &Maintenance, node: &Node, view: &View) -> Claim {
    let lifts = maintenance.will_uncordon() && node.bit.on;
    let needs_cordon = if lifts { NeedsCordon::WhileOn } else { NeedsCordon::Never };
    let over = OPERATOR.is_gone(view).map(|gone| gone.then(|| format!("{} is uninstalled", OPERATOR.name)));
    let claim = Claimant::new(id_of(maintenance), needs_cordon, Ends::Now)
        .judged(format!("{:?}, being deleted", maintenance.phase), over)
        .set_it_if(lifts && node.bit.written_by(SHARED_MANAGER));
    Claim { lifts_after_cleanup: lifts && claim.is_active(), ..claim }
}

fn claim(maintenance: &Maintenance, node: &Node, cx: &ActorContext) -> Claim {
    if is_ending(maintenance) {
        return ending(maintenance, node, cx.view);
    }
    let claim = judge(maintenance, &requestor_statuses(maintenance, cx.view));
    let told = cx.ledger.has_told(&claim.id);
    let recorded_on = maintenance.meta.annotation(RECORD) == Some("true");
    let need = match maintenance.cordon {
        true if maintenance.phase > MaintenancePhase::Cordon || recorded_on => NeedsCordon::Always,
        true => NeedsCordon::WhileOn,
        false => NeedsCordon::Never,
    };
    let operator_is_there = || !matches!(OPERATOR.is_gone(cx.view), Ok(true));
    Claim {
        set_the_cordon: SetTheCordon::when(
            maintenance.will_uncordon() && node.bit.written_by(SHARED_MANAGER),
        ),
        drains: Drains::ByItsOwnRules,
        found_bit_on: recorded_on && !told,
        lifts_after_cleanup: claim.is_orphaned()
            && maintenance.will_uncordon()
            && maintenance.meta.has_finalizers
            && operator_is_there(),
        ..claim.needing(need).cleared_by(maintenance.leave(|_| true))
    }
}

/// The claims of programs that hold the node through this object.
fn spoken_for(maintenance: &Maintenance, node: &Node, view: &View) -> Vec<ClaimId> {
    let drains = requestor_statuses(maintenance, view)
        .iter()
        .any(|one| one.program == Some(KnownRequestor::SriovDrain));
    let upgrade = Driver::Ofed.has(Mark::RequestorMode, node).then_some(Driver::Ofed.claim_id());
    [Some(id_of(maintenance)), upgrade, drains.then_some(sriov::ID)].into_iter().flatten().collect()
}

/// The operator waits for matching pods to be gone, so one that has finished and stays is a wait with no end.
fn pods_to_complete(maintenance: &Maintenance, view: &View) -> Option<Awaited> {
    if maintenance.phase != MaintenancePhase::WaitForPodCompletion {
        return None;
    }
    let wait = maintenance.wait.as_ref()?;
    let selector: Selector = wait.pod_selector.parse().ok()?;
    let mut pods = view.pods_on(&maintenance.node).items;
    pods.retain(|pod| selector.matches(&pod.meta.labels));
    let first = pods.first()?.meta.reference();
    Some(Awaited {
        what: format!("{} to be gone", some_of(pods.iter().map(|pod| pod.meta.reference()))),
        has_an_end: wait.timeout_seconds > 0 || pods.iter().any(|pod| !pod.is_finished()),
        look: Some(Hint::describe(&first)),
    })
}

impl Program for MaintenanceOperator {
    fn footprint(&self) -> Footprint {
        Footprint {
            keys: &["maintenance.nvidia.com/*"],
            env: &[Requestor::ID, DRAIN_CONTROLLER_ID],
            controller: Some(&OPERATOR),
        }
    }
}

impl Actor<Node> for MaintenanceOperator {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let begun = on_node(node.name(), cx.view).items.into_iter().filter(|found| found.has_begun());
        begun.map(|maintenance| claim(maintenance, node, cx)).collect()
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let uncordoner = |maintenance: &Maintenance| {
            let id = id_of(maintenance);
            let (stage, hand_over) = match claims.iter().find(|claim| claim.id == id) {
                None => (Stage::Queued, Draft::default()),
                Some(claim) if claim.is_orphaned() || is_ending(maintenance) && !claim.holds_the_bit() => {
                    (Stage::Idle, Draft::default())
                }
                Some(_) if maintenance.cordon => (Stage::AtWork, record(maintenance, Some("false"))),
                Some(_) => (Stage::AtWork, Draft::default()),
            };
            Uncordoner {
                speaks_for: spoken_for(maintenance, node, cx.view),
                lifts: maintenance.cordon,
                will_uncordon: maintenance.will_uncordon(),
                ..Uncordoner::with_record(id, stage, SHARED_MANAGER, keep_cordon(maintenance), hand_over)
            }
        };
        on_node(node.name(), cx.view).items.into_iter().map(uncordoner).collect()
    }

    fn records(&self, node: &Node, cx: &ActorContext) -> Draft {
        let queued = on_node(node.name(), cx.view).items.into_iter().filter(|found| !found.has_begun());
        let clear = queued
            .filter(|found| found.meta.annotation(RECORD) == Some("true"))
            .map(|found| record(found, None));
        clear.collect::<Draft>().because("with it, the maintenance would drain without cordoning")
    }

    fn evictions<'a>(&self, node: &'a Node, claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        let is_draining =
            |found: &Maintenance| found.phase == MaintenancePhase::Draining && id_of(found) == claim.id;
        let draining = on_node(node.name(), view).find(is_draining).found()?;
        let mut evictions = Evictions::by(&Filters::of(draining.drain.as_ref()?).ok()?, node.name(), view);
        // Its filters come after kubectl's rules, so they spare a pod from a budget but not from those.
        if draining.filters_evictions {
            let listed = &draining.waits_for_eviction;
            evictions
                .pods
                .retain(|pod| listed.contains(&format!("{}/{}", pod.meta.namespace, pod.meta.name)));
        }
        Some(evictions)
    }

    fn checked_as(&self, _node: &Node) -> Option<String> {
        Some("NodeMaintenance".to_owned())
    }

    fn moments(&self, node: &Node, view: &View) -> Vec<Moment> {
        let of_one = |found: &Maintenance| {
            let (meta, name) = (&found.meta, found.meta.reference());
            [
                Moment::at(
                    meta.creation_timestamp,
                    "object",
                    format!("{name} was created for {}", found.owner),
                ),
                Moment::at(found.ready_time(), "marker", format!("{name} became Ready")),
                Moment::at(meta.deletion_timestamp, "object", format!("{name} was deleted")),
            ]
        };
        on_node(node.name(), view).items.into_iter().flat_map(of_one).flatten().collect()
    }

    fn observe(&self, node: &Node, claim: &Claim, view: &View) -> Vec<Observation> {
        let Some(found) = on_node(node.name(), view).find(|found| id_of(found) == claim.id).found() else {
            return Vec::new();
        };
        let milestones = [
            Milestone::at(found.meta.creation_timestamp, "the maintenance was requested"),
            Milestone::at(found.ready_time(), "the node became ready for its maintenance"),
            Milestone::at(found.meta.deletion_timestamp, "its owner ended the maintenance"),
        ];
        let mut seen: Vec<_> = milestones.into_iter().flatten().map(Observation::Moved).collect();
        seen.extend(pods_to_complete(found, view).map(Observation::Awaits));
        let requestors = spoken_for(found, node, view).into_iter().filter(|id| *id != claim.id);
        seen.extend(requestors.map(Observation::SharesWorkWith));
        seen
    }
}
