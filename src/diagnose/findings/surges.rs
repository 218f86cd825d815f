//! A Deployment that `--surge` has restarted, and that cannot finish.

use super::{Check, Finding, Scope, Severity};
use crate::plan::Hint;
use crate::rules::surge::{unfinished_surges, why_it_is_stuck};

pub(super) static SURGE_STUCK: Check = Check {
    code: "surge-stuck",
    summary: "a Deployment's surge cannot end",
    severity: Severity::Warning,
    stops_work: false,
    when: "`--surge` has restarted a Deployment, whose new pod has been refused for 15 s, or is not ready after 10 minutes or its progress deadline. Its old pod still serves",
    find: stuck_surges,
};

fn stuck_surges(scope: &Scope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (deployment, pod) in unfinished_surges(scope.view) {
        let is_in_scope = scope.is_whole || scope.each_node().any(|(node, _)| node.name() == pod.node);
        let Some(why) = why_it_is_stuck(deployment, scope.view).filter(|_| is_in_scope) else { continue };
        let object = deployment.meta.reference();
        let evidence =
            format!("--surge restarted it, and {why}; {} on {} still serves", pod.meta.name, pod.node);
        let undo = Hint::kubectl(["rollout", "undo", &object.path()]).within(&object.namespace);
        let finding = Finding::new(&SURGE_STUCK, object.clone(), evidence).on([pod.node.as_str()]);
        findings.push(
            finding
                .fix(Hint::describe(&object).to("to see what its new pod lacks"))
                .fix(undo.to("to keep the old pod")),
        );
    }
    findings
}
