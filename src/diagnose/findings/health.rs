//! Nodes that are unwell while somebody waits for them, or give no service although nobody holds them.

use super::{Check, Finding, Scope, Severity};
use crate::diagnose::{Assessment, Problem, Symptom, Symptoms, Verdict};
use crate::rules::pool::{is_unsettled, pool_of};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::Node;
use crate::words::age;

pub(super) static NODE_UNWELL: Check = Check {
    code: "node-unwell",
    summary: "the node is unwell",
    severity: Severity::Warning,
    stops_work: true,
    when: "A node that is claimed, or that holds up a rollout, has a bad condition or has not been Ready for 30 minutes. A node under a hold that has not expired is not reported",
    find: all_unwell,
};

fn all_unwell(scope: &Scope) -> Vec<Finding> {
    let has_a_queue = |driver: &Driver| scope.each_node().any(|(node, _)| !driver.state(node).is_at_rest());
    let rolling: Vec<_> = Driver::ALL.into_iter().filter(has_a_queue).collect();
    let holds_up_a_rollout = |node: &Node| {
        !node.is_ready()
            && (rolling.iter().any(|driver| driver.state(node) != State::Unlabelled)
                || pool_of(node, scope.view).found().is_some_and(|pool| is_unsettled(pool) && !pool.bit.on))
    };
    let awaited = scope
        .each_node()
        .filter(|(node, assessment)| !assessment.claims.is_empty() || holds_up_a_rollout(node));
    awaited.filter_map(|(node, assessment)| unwell(node, assessment, scope)).collect()
}

fn unwell<'a>(node: &Node, assessment: &Assessment<'a>, scope: &Scope<'a, '_>) -> Option<Finding> {
    let view = scope.view;
    let down_since = node.condition("Ready").filter(|ready| !ready.is_true()).and_then(|ready| ready.since);
    let may_be_rebooting =
        down_since.is_some_and(|since| view.now().duration_since(since) < Node::LONGEST_REBOOT);
    let is_looked_after = assessment.ledger.active().any(|hold| !hold.is_expired(view.now()));
    if may_be_rebooting || is_looked_after {
        return None;
    }
    let symptoms = Symptoms::of_the_node_alone(node, view);
    let remedy = symptoms.all.iter().find(|symptom| symptom.is_a_condition())?.remedy(node);
    let conditions = in_words(symptoms.all.iter().filter(|symptom| symptom.is_a_condition()));
    let duration = down_since.map(|since| format!("for {}, ", age(view.now(), since))).unwrap_or_default();
    let finding = Finding::new(&NODE_UNWELL, node.meta.reference(), format!("{duration}{conditions}"));
    let finding = finding.after_earlier_findings().caused_by(conditions).fix(remedy);
    Some(finding.quoting(scope.related(assessment).cause()))
}

fn in_words<'s>(symptoms: impl Iterator<Item = &'s Symptom>) -> String {
    symptoms.map(Symptom::to_string).collect::<Vec<_>>().join("; ")
}

pub(super) static NODE_UNUSABLE: Check = Check {
    code: "node-unusable",
    summary: "the node gives no service",
    severity: Severity::Warning,
    stops_work: true,
    when: "Nobody holds the node, and for 30 minutes it has not been Ready, has kept a start-up taint or a fault's, has been in deletion, or has offered fewer devices than it has",
    find: |scope| {
        let free = scope.each_node().filter(|(_, assessment)| assessment.verdict == Verdict::Free);
        let unexplained = free.filter(|(node, _)| !scope.is_stuck(node.name()));
        unexplained.filter_map(|(node, assessment)| unusable(node, assessment, scope)).collect()
    },
};

fn unusable<'a>(node: &Node, assessment: &Assessment<'a>, scope: &Scope<'a, '_>) -> Option<Finding> {
    let view = scope.view;
    let symptoms = Symptoms::of_the_node_alone(node, view);
    let lasting = symptoms.lasting(node, view)?;
    let others = symptoms.all.iter().filter(|symptom| *symptom != lasting);
    let what = in_words(std::iter::once(lasting).chain(others));
    let fix = lasting.remedy(node);
    // Few taints have a time, so to show it would keep alike nodes from reading alike.
    let since = lasting.since.filter(|_| !matches!(lasting.problem, Problem::FaultTaint(_)));
    let duration = since.map(|since| format!("for {}, ", age(view.now(), since))).unwrap_or_default();
    let finding = Finding::new(&NODE_UNUSABLE, node.meta.reference(), format!("{duration}{what}"));
    Some(finding.after_earlier_findings().caused_by(what).fix(fix).quoting(scope.related(assessment).cause()))
}
