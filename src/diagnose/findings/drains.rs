//! Evictions that a claim needs, or that its failed upgrade needed, and that something stops.

use super::{Check, Finding, Severity};
use crate::claim::ClaimId;
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::rules::drain::{Evictions, budget_block};
use crate::snapshot::{Node, View};

pub(super) static DRAIN_BLOCKED: Check = Check {
    code: "drain-blocked",
    severity: Severity::Warning,
    stops_work: true,
    when: "A budget or a drain rule stops an eviction that a claim needs, or that its failed upgrade needed",
    find: |scope| scope.each(first_blocked),
};

fn first_blocked<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    let node = assessment.subject.node()?;
    let mut active = assessment.claims.iter().filter(|claim| claim.is_active());
    active.find_map(|claim| blocked(node, &claim.id, assessment.evictions(claim, view)?, view))
}

/// One finding for a node, however many pods stand in the way.
fn blocked(node: &Node, claim: &ClaimId, needed: Evictions, view: &View) -> Option<Finding> {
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
        Finding::new(&DRAIN_BLOCKED, pod.meta.reference(), format!("on {}; {why}{more}", node.name()))
            .on([node.name()])
            .fix(fix),
    )
}
