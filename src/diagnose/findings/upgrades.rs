//! Nodes whose driver upgrade has failed, or cannot move on by itself.

use std::collections::BTreeMap;

use super::{Check, Finding, Scope, Severity};
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::programs::driver_manager;
use crate::rules::upgrade::{
    Driver, Guard, Mark, Pass, State, Unfit, a_pod_is_on_its_way, all_driver_pods, auto_upgrade_is_on,
    driver_pod,
};
use crate::snapshot::{Container, Node, Pod, View};
use crate::words::{age, count};

/// Reasons for which a container waits that no amount of waiting ends.
const HOPELESS: [&str; 5] = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "InvalidImageName",
    "CreateContainerConfigError",
];

pub(super) static OPERANDS_PAUSED: Check = Check {
    code: "operands-paused",
    severity: Severity::Warning,
    stops_work: false,
    when: "driver-manager left GPU operands paused, so the node offers no GPUs",
    find: |scope| scope.each(paused_operands),
};

fn paused_operands(assessment: &Assessment, view: &View) -> Option<Finding> {
    let (node, repairs) = (assessment.subject.reference(), assessment.subject.repairs(view));
    let operands = count(repairs.writes().first()?.changes().len(), "GPU operand");
    let evidence = format!("driver-manager left {operands} paused, and is not running here");
    Some(Finding::new(&OPERANDS_PAUSED, node.clone(), evidence).fix(Hint::reset(&node)))
}

fn is_abandoned(driver: Driver, assessment: &Assessment) -> bool {
    assessment.orphans().any(|claim| claim.id == driver.claim_id())
}

pub(super) static UPGRADE_FAILED: Check = Check {
    code: "upgrade-failed",
    severity: Severity::Critical,
    stops_work: true,
    when: "A node is in `upgrade-failed`, where it keeps its slot",
    find: all_failed,
};

fn all_failed(scope: &Scope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (node, assessment) in scope.each_node() {
        let has_failed =
            |driver: &Driver| driver.state(node) == State::Failed && !is_abandoned(*driver, assessment);
        findings.extend(
            Driver::ALL
                .into_iter()
                .filter(has_failed)
                .map(|driver| failed(driver, node, assessment, scope.view)),
        );
    }
    findings
}

pub(super) static UPGRADE_STALLED: Check = Check {
    code: "upgrade-stalled",
    severity: Severity::Critical,
    stops_work: true,
    when: "A node cannot move on by itself: a dead end, a missing driver or validator pod, a crash loop, a safe load that nothing grants",
    find: all_stalled,
};

fn all_stalled(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    let gpu_pods = driver_pods(Driver::Gpu, scope);
    let mut findings = Vec::new();
    for (node, assessment) in scope.each_node() {
        let crash = gpu_pods.get(node.name()).and_then(|pod| crash_loop(node, pod));
        for driver in Driver::ALL {
            let is_abandoned = is_abandoned(driver, assessment);
            match driver.state(node) {
                State::Failed if !is_abandoned => {}
                _ if let Some(finding) = never_loads(driver, node, view) => findings.push(finding),
                State::Unlabelled | State::Done => {}
                State::UpgradeRequired if driver.is_skipped(node) || !is_unseen(driver, node, view) => {}
                _ if is_abandoned || (driver == Driver::Gpu && crash.is_some()) => {}
                _ => findings.extend(stalled(driver, node, view)),
            }
        }
        findings.extend(crash);
    }
    findings
}

/// By node. For the whole fleet they are read with one list.
fn driver_pods<'a>(driver: Driver, scope: &Scope<'a, '_>) -> BTreeMap<&'a str, &'a Pod> {
    let pods = match scope.is_whole {
        true => all_driver_pods(driver, scope.view).unwrap_or_default(),
        false => scope
            .each_node()
            .filter_map(|(node, _)| driver_pod(driver, node.name(), scope.view).ok()?)
            .collect(),
    };
    pods.into_iter().map(|pod| (pod.node.as_str(), pod)).collect()
}

/// A running upgrade does not see a node without a driver pod.
fn is_unseen(driver: Driver, node: &Node, view: &View) -> bool {
    matches!(driver_pod(driver, node.name(), view), Ok(None))
        && driver.controller().deployment(view).found().is_some()
        && auto_upgrade_is_on(driver, node, view) == Ok(true)
}

/// A safe load waits for a whole upgrade, and the node has no driver until then.
fn never_loads(driver: Driver, node: &Node, view: &View) -> Option<Finding> {
    let pass = driver.has(Mark::SafeLoad, node).then(|| Pass::of(driver, node, view).ok())??;
    let (why, fix) = match pass.state {
        _ if pass.pod.is_none_or(Pod::is_ready) => return None,
        _ if !pass.policy.auto_upgrade => ("autoUpgrade is off", Hint::describe(&pass.policy.object)),
        State::UpgradeRequired if driver.is_skipped(node) => {
            ("the node is skipped", Hint::nodemaint(["unskip", node.name(), "--driver", driver.flag()]))
        }
        _ => return None,
    };
    let evidence =
        format!("the driver waits for a safe load, which only the {} grants, and {why}", driver.title());
    Some(Finding::new(&UPGRADE_STALLED, node.meta.reference(), evidence).following().fix(fix))
}

fn logs(pod: &Pod, container: &Container) -> Hint {
    Hint::kubectl(["logs", &pod.meta.name, "-c", &container.name]).within(&pod.meta.namespace)
}

fn crash_loop(node: &Node, pod: &Pod) -> Option<Finding> {
    let (pod, manager) = driver_manager::unfinished([pod])
        .filter(|(_, manager)| manager.waiting == HOPELESS[0] || manager.restarts >= 3)?;
    let evidence = format!(
        "driver-manager keeps failing in pod {} ({})",
        pod.meta.name,
        count(manager.restarts as usize, "restart")
    );
    let fix =
        logs(pod, manager).to("to see why; often a pod that requests no GPU keeps the old driver loaded");
    Some(Finding::new(&UPGRADE_STALLED, node.meta.reference(), evidence).following().fix(fix))
}

fn failed(driver: Driver, node: &Node, assessment: &Assessment, view: &View) -> Finding {
    let is_telling = |time| view.now().duration_since(time).as_mins() > 0;
    let cordon = match assessment.since().filter(|since| node.bit.on && is_telling(since.time)) {
        Some(since) => format!(
            "cordoned for {}{}; ",
            if since.exact { "" } else { "at least " },
            age(view.now(), since.time)
        ),
        None => String::new(),
    };
    let retry = Hint::nodemaint(["retry", node.name(), "--driver", driver.flag()]);
    let (what, fix) = match Pass::of(driver, node, view) {
        Ok(pass) if pass.in_sync => {
            let waits_for = pass.choose().ok().and_then(|choice| Some(choice.waits_for?.with_countdown()));
            match waits_for {
                Some(what) => {
                    (what, retry.with(["--restart-pod"]).to("once the driver's own trouble is fixed"))
                }
                None => (
                    "it has recovered, and the next pass ends the failure".to_owned(),
                    Hint::nodemaint(["step", node.name(), "--driver", driver.flag()]),
                ),
            }
        }
        Ok(_) => (
            "it still runs the old driver pod".to_owned(),
            retry.to("once nothing blocks its evictions (any sooner, it fails again)"),
        ),
        Err(why) => (why.to_string(), Hint::why(&node.meta.reference())),
    };
    Finding::new(&UPGRADE_FAILED, node.meta.reference(), format!("{}: {cordon}{what}", driver.title()))
        .following()
        .fix(fix)
}

fn stalled(driver: Driver, node: &Node, view: &View) -> Option<Finding> {
    let state = node.meta.label(driver.state_label()).unwrap_or_default();
    let (why, fix) = match Pass::of(driver, node, view) {
        Ok(pass) => obstacle(&pass)?,
        Err(Unfit::Unread(_) | Unfit::NoPolicy(_)) => return None,
        Err(ref why @ (Unfit::NoPodDeletion(ref object) | Unfit::NoRevision(ref object))) => {
            (why.to_string(), Hint::describe(object))
        }
        Err(why) => (why.to_string(), Hint::describe(&node.meta.reference())),
    };
    let evidence = format!("the {} stays in {state}: {why}", driver.title());
    Some(Finding::new(&UPGRADE_STALLED, node.meta.reference(), evidence).following().fix(fix))
}

fn obstacle(pass: &Pass) -> Option<(String, Hint)> {
    let node = pass.node;
    if let Some(edge) = pass.way_out().ok()? {
        let step =
            Hint::nodemaint(["step", node.name(), "--driver", pass.driver.flag(), "--to", edge.to.name()]);
        return Some(("no controller moves a node out of that state here".to_owned(), step));
    }
    let describe = Hint::describe(&node.meta.reference());
    match (pass.state, pass.pod) {
        (State::Validation, _)
            if pass.driver == Driver::Gpu && !pass.check(Guard::ValidatorExists).ok()?.met =>
        {
            Some(("the node has no validator pod, and that wait has no timeout".to_owned(), describe))
        }
        (State::PodRestart, _) if !node.is_ready() => {
            Some(("the node is not Ready, and that wait has no timeout".to_owned(), describe))
        }
        (State::PodRestart, None) if a_pod_is_on_its_way(pass.driver, pass.view) == Ok(false) => {
            Some(("the node has no driver pod, and none is on its way".to_owned(), describe))
        }
        (State::PodRestart, Some(pod)) if pass.in_sync => {
            let stuck = pod
                .init_containers
                .iter()
                .chain(&pod.containers)
                .find(|container| HOPELESS.contains(&container.waiting.as_str()))?;
            let fix =
                if stuck.restarts > 0 { logs(pod, stuck) } else { Hint::describe(&pod.meta.reference()) };
            Some((format!("driver pod {} is in {}", pod.meta.name, stuck.waiting), fix))
        }
        _ => None,
    }
}
