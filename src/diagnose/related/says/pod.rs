//! What a pod says: by its deletion, its containers, the scheduler's message and its Events.

use jiff::{SignedDuration, Timestamp};

use super::event::Series;
use super::statement::{Patience, Statement, with_message};
use crate::diagnose::related::{Topic, Weight};
use crate::plan::Hint;
use crate::snapshot::{Container, Node, Pod, PodPhase, Termination};
use crate::words::count;

/// After a boot, containers crash until the network and their peers are back.
const SETTLING_AFTER_A_BOOT: SignedDuration = SignedDuration::from_mins(5);
const PULL_ERRORS: [&str; 3] = ["ImagePullBackOff", "ErrImagePull", "InvalidImageName"];
const MOST_EVENTS: usize = 3;

pub(crate) fn is_unwell(pod: &Pod, now: Timestamp) -> bool {
    pod.meta.deletion_timestamp.is_some()
        || pod.phase == PodPhase::Failed
        || pod.crash_loop(now).is_some()
        || (!pod.ready_condition && pod.phase != PodPhase::Succeeded)
}

/// The command that shows why the pod is unwell.
pub(crate) fn look(pod: &Pod, now: Timestamp) -> Hint {
    if let Some(container) = pod.crash_loop(now) {
        return Hint::crash_log(pod, container);
    }
    if let Some(container) = failed_container(pod) {
        return Hint::logs(pod, container);
    }
    let describe = Hint::describe(&pod.meta.reference());
    if !pod.unschedulable.is_empty() && !pod.tolerates_the_cordon && is_kept_out_by_a_cordon(pod) {
        return describe.to("give that pod a node to run on; it cannot start on a cordoned one");
    }
    describe
}

pub(crate) fn is_kept_out_by_a_cordon(pod: &Pod) -> bool {
    pod.unschedulable.contains("were unschedulable")
}

/// `node` is the one that the pod is on, if that is at hand.
pub(crate) fn statements(
    pod: &Pod,
    events: &[Series],
    node: Option<&Node>,
    now: Timestamp,
) -> Vec<Statement> {
    let mut from_events = Vec::new();
    for series in events.iter().filter(|series| !is_told_by_the_status(series)) {
        from_events.extend(series.statement(now));
    }
    from_events.truncate(MOST_EVENTS);
    let is_fine_now = !is_unwell(pod, now);
    // Whatever else a crash loop causes comes and goes with it.
    if is_fine_now || pod.crash_loop(now).is_some() {
        from_events = from_events.into_iter().map(|statement| statement.at_most(Weight::Note)).collect();
    }
    let mut all = Vec::new();
    if !is_fine_now {
        let has_a_reason = from_events.iter().any(|statement| statement.weight >= Weight::Waiting);
        all.extend(
            of_the_status(pod, events, node, now).or_else(|| unexplained(pod, node, has_a_reason, now)),
        );
    }
    all.extend(from_events);
    all
}

/// Of a pod that is gone, only its Events are left.
pub(crate) fn of_a_gone_pod(events: &[Series], now: Timestamp) -> Vec<Statement> {
    let mut all = Vec::new();
    if let Some((series, text)) = pull_error(events) {
        let statement = Statement::new(Weight::Sign, &text).failing_work_after(Patience::Start);
        all.push(series.dating(statement).about(Topic::Event));
    }
    for series in events.iter().take(MOST_EVENTS) {
        if all.is_empty() || !is_told_by_the_status(series) {
            all.extend(series.statement(now));
        }
    }
    all
}

fn is_told_by_the_status(series: &Series) -> bool {
    matches!(series.reason(), "BackOff" | "FailedScheduling")
        || series.events.iter().any(|event| {
            event.message.starts_with("Failed to pull image")
                || PULL_ERRORS.iter().any(|error| event.message.contains(error))
        })
}

fn of_the_status(pod: &Pod, events: &[Series], node: Option<&Node>, now: Timestamp) -> Option<Statement> {
    if let Some(due) = pod.meta.deletion_timestamp {
        let statement = Statement::deletion(due, &pod.finalizers);
        return Some(if due > now { statement.at_most(Weight::Note).since(None) } else { statement });
    }
    if let Some(container) = pod.crash_loop(now) {
        let statement = crash_loop(pod, container, events);
        return Some(if has_just_booted(node, now) { statement.at_most(Weight::Waiting) } else { statement });
    }
    if pod.phase == PodPhase::Failed {
        return Some(failed(pod, now));
    }
    if let Some(container) = pod.failing_container() {
        return Some(cannot_start(pod, container, events, node, now));
    }
    if pod.unschedulable.is_empty() {
        return None;
    }
    let since = pod.unschedulable_since.or(pod.meta.creation_timestamp);
    let statement = pending(&pod.unschedulable, since, now).quoting(&pod.unschedulable);
    Some(match cordoned_nodes(&pod.unschedulable) {
        Some(which) => statement.after(&format!("Pending while {which}")).about(Topic::NoNode),
        None => statement.after("Pending"),
    })
}

/// For a pod that is not ready, and whose status does not say why.
fn unexplained(
    pod: &Pod,
    node: Option<&Node>,
    events_give_a_reason: bool,
    now: Timestamp,
) -> Option<Statement> {
    if pod.phase != PodPhase::Pending {
        return (!events_give_a_reason).then(|| Statement::new(Weight::Sign, "it is not ready"));
    }
    // A pod is Pending for as long as an init container works.
    if let Some(container) = pod.init_containers.iter().find(|one| one.running_since.is_some()) {
        let text = format!("its init container {} is running", container.name);
        return Some(Statement::new(Weight::Sign, &text).since(container.running_since));
    }
    // Between two init containers, nothing runs for a moment.
    if events_give_a_reason || pod.init_containers.iter().any(|one| one.completed) {
        return None;
    }
    let statement = pending("Pending; it has not started", start_of_its_wait(pod, node), now);
    Some(if statement.weight == Weight::Failure { statement } else { statement.at_most(Weight::Sign) })
}

/// An old pod starts anew when its node has booted.
fn start_of_its_wait(pod: &Pod, node: Option<&Node>) -> Option<Timestamp> {
    pod.meta.creation_timestamp.max(ready_since(node))
}

fn ready_since(node: Option<&Node>) -> Option<Timestamp> {
    node?.condition("Ready").filter(|ready| ready.is_true())?.since
}

fn pending(text: &str, since: Option<Timestamp>, now: Timestamp) -> Statement {
    match since {
        Some(_) => failure_after(Patience::Start, text, since, now),
        None => Statement::new(Weight::Waiting, text),
    }
}

/// Says so if the scheduler's message shows that only cordoned nodes could take the pod.
fn cordoned_nodes(message: &str) -> Option<&'static str> {
    let (_, reasons) = message.split(" preemption: ").next()?.split_once("available: ")?;
    let reasons: Vec<&str> = reasons.split(", ").collect();
    let is_a_cordon = |reason: &&str| reason.contains("were unschedulable");
    let is_not_for_it =
        |reason: &&str| reason.contains("untolerated taint") || reason.contains("node affinity");
    if reasons.iter().all(is_a_cordon) {
        Some("every node is cordoned")
    } else if reasons.iter().any(is_a_cordon)
        && reasons.iter().all(|one| is_a_cordon(one) || is_not_for_it(one))
    {
        Some("its nodes are cordoned")
    } else {
        None
    }
}

fn has_just_booted(node: Option<&Node>, now: Timestamp) -> bool {
    let since = node.and_then(|node| node.condition("Ready")?.since);
    since.is_some_and(|since| now.duration_since(since) < SETTLING_AFTER_A_BOOT)
}

fn crash_loop(pod: &Pod, container: &Container, events: &[Series]) -> Statement {
    let ending = container.failure.as_deref().map_or("keeps crashing".to_owned(), exit);
    let restarts = count(container.restarts as usize, "time");
    let text = with_last_words(pod, container, &format!("{ending}; restarted {restarts}"));
    let since = events.iter().find(|series| series.reason() == "BackOff").and_then(Series::first_time);
    Statement::failure(&text, Patience::None).about(Topic::Repetition).since(since)
}

fn failed_container(pod: &Pod) -> Option<&Container> {
    let mut containers = pod.init_containers.iter().chain(&pod.containers);
    containers.find(|container| pod.phase == PodPhase::Failed && container.failure.is_some())
}

/// Its Job may yet start another.
fn failed(pod: &Pod, now: Timestamp) -> Statement {
    if let Some(container) = failed_container(pod)
        && let Some(end) = &container.failure
    {
        let text = with_last_words(pod, container, &exit(end));
        return failure_after(Patience::Moment, &text, end.time, now).happened(end.time);
    }
    Statement::failure("it has failed", Patience::None).happened(pod.meta.creation_timestamp)
}

fn cannot_start(
    pod: &Pod,
    container: &Container,
    events: &[Series],
    node: Option<&Node>,
    now: Timestamp,
) -> Statement {
    if container.waiting == "CrashLoopBackOff" {
        // Its first few crashes are no loop yet.
        let ending = container.failure.as_deref().map_or("it has crashed".to_owned(), exit);
        return Statement::new(Weight::Waiting, &with_last_words(pod, container, &ending));
    }
    let failures = events.iter().find(|series| series.reason() == "Failed");
    let text = if PULL_ERRORS.contains(&container.waiting.as_str()) {
        pull_error(events).map_or("cannot pull its image (ImagePullBackOff)".to_owned(), |(_, text)| text)
    } else {
        with_message(&container.waiting, failures.map_or("", |series| &series.latest.message))
    };
    let since = failures.and_then(Series::first_time).or(start_of_its_wait(pod, node));
    failure_after(Patience::Retries, &text, since, now)
}

/// A pod's trouble counts from its own start, however new the claim. One with no date is not known to be new.
fn failure_after(patience: Patience, text: &str, since: Option<Timestamp>, now: Timestamp) -> Statement {
    if since.is_none_or(|since| now.duration_since(since) >= patience.duration()) {
        Statement::failure(text, Patience::None).since(since)
    } else {
        Statement::new(Weight::Waiting, text).since(since)
    }
}

/// Only Events name the image that cannot be pulled.
fn pull_error<'s, 'a>(events: &'s [Series<'a>]) -> Option<(&'s Series<'a>, String)> {
    for start in ["Failed to pull image \"", "Back-off pulling image \""] {
        for series in events {
            let mut rests = series.events.iter().filter_map(|event| event.message.strip_prefix(start));
            let Some((image, error)) = rests.next().and_then(|rest| rest.split_once('"')) else { continue };
            // Each layer of the runtime puts its own words before the registry's.
            let last_words = error.rsplit(": ").next().unwrap_or_default();
            return Some((series, with_message(&format!("cannot pull {image}"), last_words)));
        }
    }
    None
}

fn exit(end: &Termination) -> String {
    match end.reason.as_str() {
        "" | "Error" => format!("exited with {}", end.exit_code),
        reason => format!("exited with {} ({reason})", end.exit_code),
    }
}

/// Adds the container's name where the pod has several, and the end of its termination message.
fn with_last_words(pod: &Pod, container: &Container, text: &str) -> String {
    let message = container.failure.as_ref().map_or("", |end| without_log_headers(&end.message));
    let text = with_message(text, message);
    if pod.containers.len() + pod.init_containers.len() > 1 {
        format!("{} {text}", container.name)
    } else {
        text
    }
}

/// What follows the last header such as `F0101 10:00:00.2 4211 start.go:106]`.
fn without_log_headers(message: &str) -> &str {
    let after_the_file = message.rsplit_once(".go:").map(|(_, rest)| rest);
    match after_the_file.and_then(|rest| rest.split_once("] ")) {
        Some((line, rest)) if line.parse::<u32>().is_ok() => rest,
        _ => message,
    }
}
