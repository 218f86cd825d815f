//! Nodes that are unwell while somebody waits for them, or give no service although nobody holds them.

use super::{Check, Finding, Scope, Severity};
use crate::diagnose::unusable::LONGEST_REBOOT;
use crate::diagnose::{Assessment, Health, Unusable, Verdict};
use crate::plan::Hint;
use crate::rules::pool::{is_unsettled, pool_of};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::Node;
use crate::words::{age, join};

pub(super) static NODE_UNWELL: Check = Check {
    code: "node-unwell",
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
    let may_be_rebooting = down_since.is_some_and(|since| view.now().duration_since(since) < LONGEST_REBOOT);
    let is_looked_after = assessment.ledger.active().any(|hold| !hold.is_expired(view.now()));
    let conditions = Health::of(node, view).faults().join("; ");
    if conditions.is_empty() || may_be_rebooting || is_looked_after {
        return None;
    }
    let duration = down_since.map(|since| format!("for {}, ", age(view.now(), since))).unwrap_or_default();
    let finding = Finding::new(&NODE_UNWELL, node.meta.reference(), format!("{duration}{conditions}"));
    let finding = finding.following().caused_by(conditions).fix(repair(node));
    Some(finding.quoting(scope.related(assessment).cause()))
}

fn repair(node: &Node) -> Hint {
    // Only a kubelet that has gone silent leaves Ready unknown.
    let is_silent = node.condition("Ready").is_none_or(|ready| ready.status == "Unknown");
    Hint::describe(&node.meta.reference()).to(match is_silent {
        true => "check the machine's power, console and kubelet; if it is lost, delete the node",
        false => "repair the fault that it reports",
    })
}

pub(super) static NODE_UNUSABLE: Check = Check {
    code: "node-unusable",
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
    let (view, describe) = (scope.view, Hint::describe(&node.meta.reference()));
    let (since, what, fix) = match Unusable::of(node, view)? {
        Unusable::NotReady(since) => (Some(since), Health::of(node, view).faults().join("; "), repair(node)),
        Unusable::BeingDeleted(since) => (
            Some(since),
            format!("it is being deleted, and waits for {}", join(&node.finalizers)),
            describe.to("check the finalizer's controller; removing the finalizer by hand skips its cleanup"),
        ),
        Unusable::Tainted(key) => {
            let faults = Health::of(node, view).faults().into_iter().map(|fault| format!("; {fault}"));
            let advice = match key.as_str() {
                "node.cloudprovider.kubernetes.io/uninitialized" => {
                    "read the log of the cloud controller manager, which removes that taint"
                }
                _ => "read the log of the program that set the taint; removing it by hand repairs nothing",
            };
            (None, format!("it still has the taint {key}{}", String::from_iter(faults)), describe.to(advice))
        }
        Unusable::LacksDevices(all) => {
            (None, join(all), describe.to("check the devices, their driver and their plugin"))
        }
    };
    let duration = since.map(|since| format!("for {}, ", age(view.now(), since))).unwrap_or_default();
    let finding = Finding::new(&NODE_UNUSABLE, node.meta.reference(), format!("{duration}{what}"));
    Some(finding.following().caused_by(what).fix(fix).quoting(scope.related(assessment).cause()))
}
