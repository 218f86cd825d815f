//! Nodes whose driver upgrade has failed, or cannot move on by itself.

use std::collections::BTreeMap;

use super::{Check, Finding, Scope, Severity, Stopped};
use crate::diagnose::Assessment;
use crate::plan::{Hint, Verb};
use crate::programs::driver_manager;
use crate::rules::upgrade::{
    Driver, Guard, Mark, Pass, State, Unfit, a_pod_is_on_its_way, all_driver_pods, auto_upgrade_is_on,
    driver_pod, uses_a_gpu, validators,
};
use crate::snapshot::{Container, Node, Pod, PodPhase, View};
use crate::words::{age, agree, count, some_of};

pub(super) static OPERANDS_PAUSED: Check = Check {
    code: "operands-paused",
    summary: "its GPU operands stay paused",
    severity: Severity::Warning,
    stops_work: false,
    when: "A label still has a `paused-for-` value, which keeps a GPU operand off the node, and its program has ended or is 30 minutes late",
    find: |scope| {
        scope.each(|node, view| paused_operands(node, view).or_else(|| paused_by_another(node, view)))
    },
};

fn paused_operands(assessment: &Assessment, view: &View) -> Option<Finding> {
    let node = assessment.subject.node()?;
    let repairs = assessment.subject.repairs(view);
    let operands = count(repairs.writes().first()?.changes().len(), "GPU operand");
    let evidence = format!("driver-manager left {operands} paused, and is not running here");
    let finding = Finding::new(&OPERANDS_PAUSED, node.meta.reference(), evidence);
    // driver-manager runs again, and resumes them, in the driver's next pod and after a boot.
    let has_no_pod = matches!(driver_pod(Driver::Gpu, node.name(), view), Ok(None));
    let runs_again =
        node.is_settling(view.now()) || (has_no_pod && awaits_a_driver_pod(Driver::Gpu, node, view));
    Some(finding.too_recent_if(runs_again).fix(Hint::reset(&node.meta.reference())))
}

/// Only its program knows what it has changed meanwhile, so `reset` does not resume these.
fn paused_by_another(assessment: &Assessment, view: &View) -> Option<Finding> {
    let node = assessment.subject.node()?;
    let is_paused =
        |(_, value): &(&str, &str)| value.contains("paused-for-") && !value.ends_with(driver_manager::PAUSED);
    let paused: Vec<_> = node.meta.labels.iter().filter(is_paused).collect();
    let (key, value) = paused.first()?;
    let is_new = node.last_write().is_some_and(|time| view.now().duration_since(time) < Node::LONGEST_REBOOT);
    let evidence = format!("{} paused, such as {key}={value}", count(paused.len(), "GPU operand"));
    let purpose = "check the log of the program that paused them, and restart its pod on this node";
    let fix =
        Hint::look(["get", "pods", "-A", "--field-selector", &format!("spec.nodeName={}", node.name())]);
    Some(
        Finding::new(&OPERANDS_PAUSED, node.meta.reference(), &evidence)
            .too_recent_if(is_new)
            .caused_by(evidence)
            .fix(fix.to(purpose)),
    )
}

fn is_abandoned(driver: Driver, assessment: &Assessment) -> bool {
    assessment.orphans().any(|claim| claim.id == driver.claim_id())
}

pub(super) static UPGRADE_FAILED: Check = Check {
    code: "upgrade-failed",
    summary: "its driver upgrade has failed",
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
        findings.extend(Driver::ALL.into_iter().filter(has_failed).map(|driver| {
            failed(driver, node, assessment, scope.view).stopping(Stopped::Claim(driver.claim_id()))
        }));
    }
    findings
}

pub(super) static UPGRADE_STALLED: Check = Check {
    code: "upgrade-stalled",
    summary: "its driver does not come up",
    severity: Severity::Critical,
    stops_work: true,
    when: "A node's upgrade cannot move on by itself, or its driver pod keeps failing outside any upgrade",
    find: all_stalled,
};

fn all_stalled(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    let pods = Driver::ALL.map(|driver| driver_pods(driver, scope));
    let mut findings = Vec::new();
    for (node, assessment) in scope.each_node() {
        for (driver, pods) in Driver::ALL.into_iter().zip(&pods) {
            let pod = pods.get(node.name());
            let crash = pod.and_then(|pod| crash_loop(node, pod, view));
            let is_abandoned = is_abandoned(driver, assessment);
            let stall = match driver.state(node) {
                State::Failed if !is_abandoned => None,
                _ if let Some(finding) = never_loads(driver, node, view) => Some(finding),
                _ if crash.is_some() => None,
                State::Unlabelled | State::Done => {
                    pod.and_then(|pod| fails_to_install(driver, node, pod, view))
                }
                State::UpgradeRequired if driver.is_skipped(node) || !is_unseen(driver, node, view) => None,
                _ if is_abandoned => None,
                _ => stalled(driver, node, view),
            };
            for finding in stall.into_iter().chain(crash) {
                findings.push(finding.stopping(Stopped::Claim(driver.claim_id())));
            }
        }
    }
    findings
}

/// No upgrade is under way, so no controller notices that the node has no driver.
fn fails_to_install(driver: Driver, node: &Node, pod: &Pod, view: &View) -> Option<Finding> {
    let failure = pod.lasting_failure(view.now())?;
    let state = format!("{failure} outside any upgrade");
    let evidence = format!("driver pod {} {state}, so the node has no driver", pod.meta.name);
    let finding = Finding::new(&UPGRADE_STALLED, node.meta.reference(), evidence)
        .caused_by(format!("the {driver} driver pod {state}"));
    Some(
        finding
            .after_earlier_findings()
            .fix(Hint::look_into(pod, failure.container).to("to see why it fails")),
    )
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
            ("the node is skipped", Hint::on_node(Verb::Unskip, node.name()).with("--driver", driver.flag()))
        }
        _ => return None,
    };
    let evidence =
        format!("the driver waits for a safe load, which only the {} grants, and {why}", driver.title());
    Some(Finding::new(&UPGRADE_STALLED, node.meta.reference(), evidence).after_earlier_findings().fix(fix))
}

fn crash_loop(node: &Node, pod: &Pod, view: &View) -> Option<Finding> {
    let (pod, manager) = driver_manager::unfinished([pod])?;
    // One attempt may wait long for a drain. The restarts that boots leave follow no failure.
    let fails_slowly = manager.restarts >= Container::MANY_RESTARTS && manager.failure.is_some();
    if pod.crash_loop(view.now()).is_none() && !fails_slowly {
        return None;
    }
    let evidence = format!(
        "driver-manager keeps failing in pod {} ({})",
        pod.meta.name,
        count(manager.restarts as usize, "restart")
    );
    let finding =
        |evidence| Finding::new(&UPGRADE_STALLED, node.meta.reference(), evidence).after_earlier_findings();
    let mut users = view.pods_on(node.name()).items;
    users.retain(|pod| pod.phase == PodPhase::Running && uses_a_gpu(pod, view));
    Some(match users.first() {
        Some(first) => {
            let names = some_of(users.iter().map(|pod| pod.meta.reference()));
            let fix = Hint::describe(&first.meta.reference())
                .to("have the pod's owner stop it or let it finish; driver-manager then goes on");
            finding(format!(
                "{evidence}; {names} {} the old driver loaded",
                agree(users.len(), "keeps", "keep")
            ))
            .fix(fix)
        }
        None => finding(evidence).caused_by("driver-manager keeps failing, and no pod there uses a GPU").fix(
            Hint::crash_log(pod, manager)
                .to("to see why; often a pod that requests no GPU keeps the old driver loaded"),
        ),
    })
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
    let command = |verb| Hint::on_node(verb, node.name()).with("--driver", driver.flag());
    let (what, cause, fixes) = match Pass::of(driver, node, view) {
        Ok(pass) if pass.in_sync => match pass.choose().ok().and_then(|choice| choice.waits_for) {
            Some(check) => {
                let (cause, look) = what_fails(&pass);
                let retry = command(Verb::Retry).with_switch("--restart-pod").to("once that is fixed");
                (Some(check.with_countdown()), cause, vec![look.to("to see why it fails"), retry])
            }
            None => (
                None,
                "it has recovered, and the next pass ends the failure".to_owned(),
                vec![command(Verb::Step)],
            ),
        },
        Ok(pass) => {
            let mut fixes = vec![
                command(Verb::Retry).to("once nothing blocks its evictions (any sooner, it fails again)"),
            ];
            let abort = command(Verb::Retry)
                .with_switch("--abort")
                .to("or, to put it back to work on its old driver");
            fixes.extend(pass.runs_the_old_driver().then_some(abort));
            (None, "it still runs the old driver pod".to_owned(), fixes)
        }
        Err(why) => (None, why.to_string(), vec![Hint::describe(&node.meta.reference()).to("to see why")]),
    };
    let evidence = format!("{}: {cordon}{}", driver.title(), what.as_ref().unwrap_or(&cause));
    let finding = Finding::new(&UPGRADE_FAILED, node.meta.reference(), evidence);
    finding.after_earlier_findings().caused_by(format!("{}: {cause}", driver.title())).fixes(fixes)
}

/// Why a node whose driver pod is up to date stays failed, in words that fit any such node.
fn what_fails(pass: &Pass) -> (String, Hint) {
    let is_unwell = |pod: &&Pod| !pod.is_ready() || pod.crash_loop(pass.view.now()).is_some();
    let validator = || validators(pass.node.name(), pass.view).ok()?.into_iter().find(is_unwell);
    let unready = pass.pod.filter(is_unwell).map(|pod| ("the new driver pod", pod));
    let Some((role, pod)) = unready.or_else(|| Some(("the validator", validator()?))) else {
        return ("the new driver does not come up".to_owned(), Hint::describe(&pass.node.meta.reference()));
    };
    match pod.lasting_failure(pass.view.now()) {
        Some(failure) => (
            format!("{role} {failure} ({})", failure.container.name),
            Hint::look_into(pod, failure.container),
        ),
        None => (format!("{role} is not ready"), Hint::describe(&pod.meta.reference())),
    }
}

/// What keeps an upgrade in its state.
struct Obstacle {
    why: String,
    /// `why` in words that fit any such node.
    cause: String,
    fix: Hint,
    /// An orderly upgrade passes through this too.
    is_too_recent: bool,
}

impl Obstacle {
    fn new(why: impl ToString, fix: Hint) -> Self {
        Obstacle { why: why.to_string(), cause: why.to_string(), fix, is_too_recent: false }
    }

    fn too_recent_if(self, is_too_recent: bool) -> Self {
        Obstacle { is_too_recent, ..self }
    }
}

fn stalled(driver: Driver, node: &Node, view: &View) -> Option<Finding> {
    let describe = Hint::describe(&node.meta.reference());
    let obstacle = match Pass::of(driver, node, view) {
        Ok(pass) => obstacle(&pass)?,
        Err(Unfit::Unread(_) | Unfit::NoPolicy(_)) => return None,
        Err(ref why @ (Unfit::NoPodDeletion(ref object) | Unfit::NoRevision(ref object))) => {
            Obstacle::new(why, Hint::describe(object))
        }
        Err(why @ Unfit::NoDriverPod(_)) => {
            Obstacle::new(why, describe).too_recent_if(awaits_a_driver_pod(driver, node, view))
        }
    };
    let state = node.meta.label(driver.state_label()).unwrap_or_default();
    let stays = format!("the {} stays in {state}", driver.title());
    let finding = Finding::new(&UPGRADE_STALLED, node.meta.reference(), format!("{stays}: {}", obstacle.why))
        .too_recent_if(obstacle.is_too_recent)
        .caused_by(format!("{stays}: {}", obstacle.cause));
    Some(finding.after_earlier_findings().fix(obstacle.fix))
}

/// For a node that has no driver pod. A DaemonSet wants none on a node that is down, and one again when it is back.
fn awaits_a_driver_pod(driver: Driver, node: &Node, view: &View) -> bool {
    node.is_settling(view.now())
        || (node.is_ready() && view.optional(|| a_pod_is_on_its_way(driver, view)) == Ok(true))
}

fn obstacle(pass: &Pass) -> Option<Obstacle> {
    let node = pass.node;
    let now = pass.view.now();
    if let Some(edge) = pass.way_out().ok()? {
        let step = Hint::on_node(Verb::Step, node.name())
            .with("--driver", pass.driver.flag())
            .with("--to", edge.to.name());
        return Some(Obstacle::new("no controller moves a node out of that state here", step));
    }
    let describe = Hint::describe(&node.meta.reference());
    match (pass.state, pass.pod) {
        (State::Validation, _)
            if pass.driver == Driver::Gpu && !pass.check(Guard::ValidatorExists).ok()?.met =>
        {
            let obstacle =
                Obstacle::new("the node has no validator pod, and that wait has no timeout", describe);
            Some(obstacle.too_recent_if(a_validator_may_yet_come(pass)))
        }
        (State::PodRestart, _) if !node.is_ready() => {
            let obstacle = Obstacle::new("the node is not Ready, and that wait has no timeout", describe);
            Some(obstacle.too_recent_if(node.may_be_booting(now)))
        }
        (State::PodRestart, None) if a_pod_is_on_its_way(pass.driver, pass.view) == Ok(false) => {
            let obstacle = Obstacle::new("the node has no driver pod, and none is on its way", describe);
            Some(obstacle.too_recent_if(node.is_settling(now)))
        }
        (State::PodRestart, Some(pod)) if pass.in_sync => {
            let failure = pod.lasting_failure(now)?;
            Some(Obstacle {
                why: format!("driver pod {} {failure}", pod.meta.name),
                cause: format!("the driver pod {failure}"),
                fix: Hint::look_into(pod, failure.container),
                is_too_recent: false,
            })
        }
        _ => None,
    }
}

/// The validator follows the driver's start. The operator's last write to the node dates the state.
fn a_validator_may_yet_come(pass: &Pass) -> bool {
    let now = pass.view.now();
    if pass.node.is_settling(now) {
        return true;
    }
    if pass.validator_is_switched_off() {
        return false;
    }
    let mut latest = pass.node.last_write_of(pass.driver.manager());
    if let Some(pod) = pass.pod {
        latest = latest.max(pod.ready_changed_at).max(pod.start_time);
    }
    latest.is_some_and(|time| now.duration_since(time) < Pod::USUAL_START)
}
