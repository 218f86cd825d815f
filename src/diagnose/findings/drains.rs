//! Evictions that a claim needs, or that its failed upgrade needed, and that something stops.

use super::{Code, Finding, Scope};
use crate::claim::{Claim, ClaimId, NeedsCordon};
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::rules::drain::{Filters, budget_block};
use crate::rules::maintenance;
use crate::rules::upgrade::{Driver, EvictionKind, Pass, State};
use crate::snapshot::{MaintenancePhase, Node, Pod, View};

/// The pods that must go, and those of them that the drain's own rules forbid.
#[derive(Default)]
struct Needed<'a> {
    pods: Vec<&'a Pod>,
    forbidden: Vec<(&'a Pod, String)>,
}

pub(super) fn findings(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    let on_node = |(node, assessment): (_, &Assessment)| {
        let active = assessment.claims.iter().filter(|claim| claim.is_active());
        active.filter_map(|claim| blocked(node, &claim.id, needed(claim, node, view)?, view)).next()
    };
    scope.each_node().filter_map(on_node).collect()
}

fn needed<'a>(claim: &Claim, node: &'a Node, view: &View<'a>) -> Option<Needed<'a>> {
    let everything =
        Filters { force: true, ignore_daemonsets: true, delete_emptydir_data: true, ..Filters::default() };
    let by = |filters: Filters| {
        let sorted = filters.sort(view.pods_on(node.name()).items, view);
        let forbidden = sorted
            .blocked
            .into_iter()
            .filter_map(|(pod, obstacles)| Some((pod, obstacles.first()?.describe())));
        Needed { pods: sorted.removable, forbidden: forbidden.collect() }
    };
    match &claim.id {
        ClaimId::Upgrade(driver) => for_upgrade(*driver, node, view),
        _ if !claim.drains => None,
        ClaimId::Maintenance { .. } => {
            let all = maintenance::on_node(node.name(), view).items;
            let draining = all.into_iter().find(|found| found.phase == MaintenancePhase::Draining)?;
            let mut needed = by(Filters::of(draining.drain.as_ref()?).ok()?);
            // Its filters come after kubectl's rules, so they spare a pod from a budget but not from those.
            if draining.filters_evictions {
                needed.pods.retain(|pod| {
                    draining.waits_for_eviction.contains(&format!("{}/{}", pod.meta.namespace, pod.meta.name))
                });
            }
            Some(needed)
        }
        // Their drain options are out of sight, so only budgets count.
        id if node.bit.on || claim.need == NeedsCordon::Never || *id == ClaimId::MachineConfig => {
            let mut pods = by(everything).pods;
            pods.retain(|pod| pod.requests_gpu || *id != ClaimId::DriverManager);
            Some(Needed { pods, forbidden: Vec::new() })
        }
        _ => None,
    }
}

fn for_upgrade<'a>(driver: Driver, node: &'a Node, view: &View<'a>) -> Option<Needed<'a>> {
    let state = driver.state(node);
    if !matches!(state, State::PodDeletion | State::Drain | State::Failed) {
        return None;
    }
    // With an up-to-date pod, the upgrade failed after its evictions.
    let pass = Pass::of(driver, node, view).ok().filter(|pass| state != State::Failed || !pass.in_sync)?;
    let kind = match state {
        State::PodDeletion if driver == Driver::Gpu => EvictionKind::GpuPods,
        _ if pass.policy.drain_enabled => EvictionKind::Drain,
        State::Failed if driver == Driver::Gpu => EvictionKind::GpuPods,
        _ => return None,
    };
    let eviction = pass.eviction(kind).ok()?;
    Some(Needed { pods: eviction.pods, forbidden: eviction.blocked })
}

/// One finding for a node, however many pods stand in the way.
fn blocked(node: &Node, claim: &ClaimId, needed: Needed, view: &View) -> Option<Finding> {
    let by_rule = needed.forbidden.iter().map(|(pod, why)| {
        let fix = Hint::describe(&pod.meta.reference())
            .to("have the pod's owner move it, or allow its eviction in the drain options");
        (*pod, format!("{claim} may not evict it: {why}"), fix)
    });
    let by_budget = needed.pods.iter().filter_map(|pod| {
        let block = budget_block(pod, view)?;
        let fix = Hint::describe(&block.budget.meta.reference())
            .to("have the pod's owner add a replica or relax the budget");
        Some((*pod, block.text, fix))
    });
    let mut all = by_rule.chain(by_budget);
    let (pod, why, fix) = all.next()?;
    let more = match all.count() {
        0 => String::new(),
        more => format!("; {more} more like it"),
    };
    Some(
        Finding::new(Code::DrainBlocked, pod.meta.reference(), format!("on {}; {why}{more}", node.name()))
            .on([node.name()])
            .fix(fix),
    )
}
