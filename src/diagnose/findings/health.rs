//! Nodes that have been unwell for longer than a boot takes, whether or not anybody holds them.

use super::{Check, Finding, Scope, Severity};
use crate::diagnose::{Assessment, Problem, Symptom, Symptoms, Verdict};
use crate::plan::{Hint, Verb};
use crate::rules::pool::{is_unsettled, pool_of};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Node, View};
use crate::words::age;

pub(super) static NODE_UNWELL: Check = Check {
    code: "node-unwell",
    summary: "it is unwell",
    severity: Severity::Warning,
    stops_work: true,
    when: "A node has had a bad condition for 30 minutes, has a pressure that keeps coming back, or keeps rebooting. Or it is claimed or holds up a rollout, and has not been Ready for 30 minutes. A node under a hold that has not expired is not reported",
    find: all_unwell,
};

fn all_unwell(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    let has_a_queue = |driver: &Driver| scope.each_node().any(|(node, _)| !driver.state(node).is_at_rest());
    let rolling: Vec<_> = Driver::ALL.into_iter().filter(has_a_queue).collect();
    let mut findings = Vec::new();
    for (node, assessment) in scope.each_node() {
        if assessment.ledger.active().any(|hold| !hold.is_expired(view.now())) {
            continue;
        }
        let mut symptoms = Symptoms::of_a_node_in_a_fleet(node, view);
        symptoms.all.retain(|one| one.is_a_condition() || matches!(one.problem, Problem::KeepsRebooting(_)));
        // A node that is down, and that nobody waits for, is `node-unusable`.
        if !node.is_ready() && assessment.claims.is_empty() && !holds_up_a_rollout(node, &rolling, view) {
            symptoms.all.retain(|one| !one.is_a_condition());
        }
        findings.extend(finding(&NODE_UNWELL, node, &symptoms, assessment, scope));
    }
    findings
}

fn holds_up_a_rollout(node: &Node, rolling: &[Driver], view: &View) -> bool {
    rolling.iter().any(|driver| driver.state(node) != State::Unlabelled)
        || pool_of(node, view).found().is_some_and(|pool| is_unsettled(pool) && !pool.bit.on)
}

pub(super) static NODE_UNUSABLE: Check = Check {
    code: "node-unusable",
    summary: "it gives no service",
    severity: Severity::Warning,
    stops_work: true,
    when: "Nobody holds the node, and for 30 minutes it has not been Ready, has kept a start-up taint or a fault's, has been in deletion, or has offered fewer devices than it has",
    find: all_unusable,
};

fn all_unusable(scope: &Scope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (node, assessment) in scope.each_node() {
        if assessment.verdict == Verdict::Free && !scope.is_stuck(node.name()) {
            let symptoms = Symptoms::of_the_node_alone(node, scope.view);
            findings.extend(finding(&NODE_UNUSABLE, node, &symptoms, assessment, scope));
        }
    }
    findings
}

/// It is too recent unless one of the symptoms has lasted.
fn finding<'a>(
    check: &'static Check,
    node: &Node,
    symptoms: &Symptoms,
    assessment: &Assessment<'a>,
    scope: &Scope<'a, '_>,
) -> Option<Finding> {
    let view = scope.view;
    let gravest = symptoms.all.first()?;
    let Some(lasting) = symptoms.lasting(node, view) else {
        return Some(Finding::new(check, node.meta.reference(), gravest.to_string()).too_recent_if(true));
    };
    let mut texts = vec![lasting.to_string()];
    texts.extend(symptoms.all.iter().filter(|symptom| *symptom != lasting).map(Symptom::to_string));
    let what = texts.join("; ");
    // Few taints have a time, so to show it would keep alike nodes from reading alike.
    let since = lasting
        .since
        .filter(|_| !matches!(lasting.problem, Problem::FaultTaint(_) | Problem::KeepsRebooting(_)));
    let duration = since.map(|since| format!("for {}, ", age(view.now(), since))).unwrap_or_default();
    let mut finding = Finding::new(check, node.meta.reference(), format!("{duration}{what}"))
        .after_earlier_findings()
        .caused_by(what)
        .summed_up_as(format!("it {}", lasting.in_short(view.now())));
    let cause = scope.related(assessment).cause();
    // A fact that brings its own advice knows better than the symptom alone.
    if cause.is_some_and(|fact| !fact.look.purpose().is_empty()) {
        return Some(finding.quoting(cause));
    }
    let takes_work = node.is_ready() && assessment.verdict == Verdict::Free;
    if takes_work && matches!(lasting.problem, Problem::BadCondition(_)) {
        let forecast = Hint::on_node(Verb::Check, node.name());
        finding = finding.fix(forecast.to("to see what a drain for the repair would cost"));
    }
    Some(finding.fix(lasting.remedy(node, view.now())).quoting(cause))
}
