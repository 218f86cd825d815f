//! Nodes that are unwell while somebody waits for them.

use jiff::SignedDuration;

use super::{Check, Finding, Scope, Severity};
use crate::diagnose::{Assessment, Health};
use crate::plan::Hint;
use crate::rules::pool::{is_unsettled, pool_of};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Node, View};
use crate::words::age;

/// A server with many GPUs and NICs takes a long time to boot.
const LONGEST_REBOOT: SignedDuration = SignedDuration::from_mins(30);

pub(super) static NODE_UNWELL: Check = Check {
    code: "node-unwell",
    severity: Severity::Warning,
    stops_work: true,
    when: "A node that is claimed, or that holds up a rollout, has a bad condition or has not been Ready for 30 minutes. A node under a hold that has not expired is not reported",
    find: all_unwell,
};

fn all_unwell(scope: &Scope) -> Vec<Finding> {
    let has_a_queue =
        |driver: &Driver| scope.each_node().any(|(node, _)| driver.state(node) == State::UpgradeRequired);
    let rolling: Vec<_> = Driver::ALL.into_iter().filter(has_a_queue).collect();
    let holds_up_a_rollout = |node: &Node| {
        !node.is_ready()
            && (rolling.iter().any(|driver| driver.state(node) != State::Unlabelled)
                || pool_of(node, scope.view).found().is_some_and(|pool| is_unsettled(pool) && !pool.bit.on))
    };
    let awaited = scope
        .each_node()
        .filter(|(node, assessment)| !assessment.claims.is_empty() || holds_up_a_rollout(node));
    awaited.filter_map(|(node, assessment)| unwell(node, assessment, scope.view)).collect()
}

fn unwell(node: &Node, assessment: &Assessment, view: &View) -> Option<Finding> {
    let down_since = node.condition("Ready").filter(|ready| !ready.is_true()).and_then(|ready| ready.since);
    let may_be_rebooting = down_since.is_some_and(|since| view.now().duration_since(since) < LONGEST_REBOOT);
    let is_looked_after = assessment.ledger.active().any(|hold| !hold.is_expired(view.now()));
    let conditions = Health::of(node, view).faults().join("; ");
    if conditions.is_empty() || may_be_rebooting || is_looked_after {
        return None;
    }
    let duration = down_since.map(|since| format!("for {}, ", age(view.now(), since))).unwrap_or_default();
    let advice = match node.is_ready() {
        true => "repair the fault that it reports",
        false => "check the machine's power, console and kubelet; if it is lost, delete the node",
    };
    let finding = Finding::new(&NODE_UNWELL, node.meta.reference(), format!("{duration}{conditions}"));
    Some(finding.following().caused_by(conditions).fix(Hint::describe(&node.meta.reference()).to(advice)))
}
