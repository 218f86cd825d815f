//! Programs' claims that will not end by themselves.

use super::{Check, Finding, Scope, Severity};
use crate::claim::{Claim, ClaimId, Ends, Progress};
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::rules::controller::Liveness;
use crate::snapshot::{Kind, Pod, Selector, View};
use crate::words::age;

pub(super) static CLAIM_STALLED: Check = Check {
    code: "claim-stalled",
    severity: Severity::Warning,
    stops_work: true,
    when: "A program's claim cannot end by itself: its pod is Pending or failing, it is paused, or its fault has cleared. Or it is older than `stalledAfter` (2 hours), and nothing shows what it waits for",
    find: all_stalled,
};

fn all_stalled(scope: &Scope) -> Vec<Finding> {
    // A node that is not Ready is rebooting, or is reported as unwell.
    let unexplained = scope.each_node().filter(|(node, assessment)| {
        !assessment.claims.is_empty() && node.is_ready() && !scope.is_stuck(node.name())
    });
    let first = |assessment: &Assessment| {
        assessment.claims.iter().find_map(|claim| stalled(assessment, claim, scope.view))
    };
    unexplained.filter_map(|(_, assessment)| first(assessment)).collect()
}

fn stalled(assessment: &Assessment, claim: &Claim, view: &View) -> Option<Finding> {
    if !claim.is_active() || !matches!(claim.id, ClaimId::Program(_)) {
        return None;
    }
    let (node, id) = (assessment.subject.reference(), &claim.id);
    let progress = match Progress::of_workers(controller_without_a_node(assessment, claim, view), view) {
        Progress::Unknown => assessment.progress(claim, view),
        stalled => stalled,
    };
    let mut finding = match progress {
        Progress::Waits => return None,
        Progress::Stalled { why, fix } => Finding::new(&CLAIM_STALLED, node, format!("{id}: {why}")).fix(fix),
        Progress::Unknown => {
            // A cordon that the claim did not set may be much older than the claim.
            let cordoned =
                assessment.since().filter(|_| claim.explains_the_bit() && assessment.subject.bit().on);
            let since = claim.since.or(cordoned.map(|since| since.time))?;
            let is_down = || {
                claim
                    .controller
                    .is_some_and(|controller| matches!(controller.liveness(view), Liveness::Down(_)))
            };
            if claim.ends == Ends::ByAPerson
                || view.now().duration_since(since) < view.config().stalled_after()
                || is_down()
            {
                return None;
            }
            let evidence = format!(
                "{id} has held the node for {}, and nothing shows what it waits for",
                age(view.now(), since)
            );
            Finding::new(&CLAIM_STALLED, node, evidence)
                .caused_by(format!("{id} has held them for a long time, and nothing shows what it waits for"))
                .fix(its_log(claim, view))
        }
    };
    finding.fixes.extend(assessment.ways_to_end(&[claim]));
    Some(finding.following())
}

/// A controller that drains the only node that it fits on waits for its own cordon to end.
fn controller_without_a_node<'a>(assessment: &Assessment, claim: &Claim, view: &View<'a>) -> Option<&'a Pod> {
    let controller = claim.controller.filter(|_| assessment.subject.bit().on)?;
    let deployment =
        view.optional(|| controller.deployment(view)).found().filter(|found| found.ready_replicas == 0)?;
    let has_no_node = |pod: &Pod| !pod.unschedulable.is_empty() && !pod.tolerates_the_cordon;
    let (namespace, selector) = (&deployment.meta.namespace, Selector::from(&deployment.pod_labels));
    view.optional(|| view.selected(Kind::Pod, namespace, &selector, ("unschedulable", has_no_node))).pop()
}

fn its_log(claim: &Claim, view: &View) -> Hint {
    match claim.controller.and_then(|controller| view.optional(|| controller.deployment(view)).found()) {
        Some(found) => Hint::look(["logs", &found.meta.reference().path(), "--all-containers", "--tail=200"])
            .within(&found.meta.namespace)
            .to("to see what it is doing"),
        None => Hint::advice(format!("look in the log of {} for this node", claim.id)),
    }
}
