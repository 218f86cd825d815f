//! What an object says: by a condition, a status field, its deletion, a container or an Event.

use jiff::{SignedDuration, Timestamp};

use super::Weight;
use crate::snapshot::{Condition, Container, Event, Generic, Pod, PodPhase, names_a_failure};
use crate::words::{count, join};

/// An Event that has not come again for this long is over.
const ONGOING: SignedDuration = SignedDuration::from_mins(15);
const LONGEST: usize = 400;

pub(super) struct Statement {
    pub weight: Weight,
    pub text: String,
    pub since: Option<Timestamp>,
}

impl Statement {
    pub fn new(weight: Weight, text: &str, since: Option<Timestamp>) -> Self {
        let mut text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = text.char_indices().nth(LONGEST) {
            text.replace_range(end.., "...");
        }
        Statement { weight, text, since }
    }
}

/// "JobFailed: it ran out of time", without saying the same twice.
fn with_message(reason: &str, message: &str) -> String {
    match (reason, message.trim()) {
        (only, "") | ("", only) => only.to_owned(),
        (reason, message) if message.contains(reason) => message.to_owned(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

pub(super) fn deletion(since: Option<Timestamp>, finalizers: &[String]) -> Option<Statement> {
    let waits =
        if finalizers.is_empty() { String::new() } else { format!("; waits for {}", join(finalizers)) };
    Some(Statement::new(Weight::Waiting, &format!("being deleted{waits}"), Some(since?)))
}

fn condition(one: &Condition) -> Option<Statement> {
    let has_words = !one.message.is_empty() && one.message != one.reason;
    let weight = match one.good_status() {
        Some(good) if good == one.is_true() => return None,
        Some(false) => Weight::Failure,
        _ if names_a_failure(&one.reason) => Weight::Failure,
        Some(true) => Weight::Waiting,
        None if one.status == "Unknown" => Weight::Waiting,
        None if has_words && !one.is_true() => Weight::Sign,
        None if has_words
            || (one.is_true()
                && !one.reason.is_empty()
                && !["AsExpected", &one.kind].contains(&&*one.reason)) =>
        {
            Weight::Note
        }
        None => return None,
    };
    let words = if has_words { one.message.trim() } else { &one.reason };
    Some(Statement::new(weight, &format!("{}={}{}", one.kind, one.status, colon(words)), one.since))
}

fn colon(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(": {text}") }
}

/// By the words of a state, such as `Running` or `DrainFailed`.
pub(super) fn weight_of(value: &str) -> Weight {
    const USUAL: [&str; 14] = [
        "active",
        "available",
        "bound",
        "complete",
        "completed",
        "done",
        "healthy",
        "idle",
        "ok",
        "online",
        "ready",
        "running",
        "succeeded",
        "success",
    ];
    match () {
        () if names_a_failure(value) => Weight::Failure,
        () if USUAL.contains(&value.to_lowercase().as_str()) => Weight::Note,
        () => Weight::Sign,
    }
}

fn field((path, value): &(String, String)) -> Option<Statement> {
    let weight = match () {
        () if path == "attached" => {
            return (value == "true").then(|| Statement::new(Weight::Sign, "still attached", None));
        }
        () if matches!(value.to_lowercase().as_str(), "false" | "0" | "none") => return None,
        () if names_a_failure(path) => Weight::Failure,
        () => weight_of(value.split(" (").next().unwrap_or_default()),
    };
    Some(Statement::new(weight, &format!("{path}: {value}"), None))
}

pub(super) fn of_object(object: &Generic) -> Vec<Statement> {
    let mut all = Vec::from_iter(deletion(object.meta.deletion_timestamp, &object.finalizers));
    // `Ready` mostly sums up the others.
    let (summary, others): (Vec<_>, Vec<_>) =
        object.conditions.iter().rev().partition(|one| one.kind == "Ready");
    for one in others.into_iter().chain(summary) {
        // Controllers often give one message under two types. The later is the more final.
        let is_said =
            one.message.len() > 20 && all.iter().any(|said| said.text.ends_with(one.message.trim()));
        all.extend(condition(one).filter(|_| !is_said));
    }
    all.extend(object.fields.iter().filter_map(field));
    all
}

fn container(one: &Container, pod: &Pod) -> Option<Statement> {
    let is_starting = matches!(one.waiting.as_str(), "" | "PodInitializing" | "ContainerCreating");
    if one.completed || (is_starting && one.failure.is_none()) {
        return None;
    }
    let mut parts = vec![format!("container {}", one.name)];
    parts.extend((!is_starting).then(|| format!("is in {}", one.waiting)));
    parts.extend((one.restarts > 0).then(|| format!("after {}", count(one.restarts as usize, "restart"))));
    let ending = one.failure.as_ref().map(|end| {
        let reason = if end.reason == "Error" { "" } else { &end.reason };
        format!("; it exited with {}{}", end.exit_code, colon(&with_message(reason, &end.message)))
    });
    let is_failing = pod.failing_container() == Some(one) || pod.phase == PodPhase::Failed;
    let text = parts.join(" ") + &ending.unwrap_or_default();
    Some(Statement::new(if is_failing { Weight::Failure } else { Weight::Sign }, &text, None))
}

pub(super) fn of_pod(pod: &Pod) -> Vec<Statement> {
    let mut all = Vec::from_iter(deletion(pod.meta.deletion_timestamp, &pod.finalizers));
    if all.is_empty() {
        all.extend(pod.init_containers.iter().chain(&pod.containers).filter_map(|one| container(one, pod)));
    }
    if !pod.unschedulable.is_empty() {
        let text = format!("Pending: {}", pod.unschedulable);
        all.push(Statement::new(Weight::Waiting, &text, pod.unschedulable_since));
    }
    match pod.phase {
        _ if !all.is_empty() => {}
        PodPhase::Failed => all.push(Statement::new(Weight::Failure, "it has failed", None)),
        PodPhase::Pending if pod.init_containers.iter().any(|one| one.running_since.is_some()) => {}
        PodPhase::Pending => {
            all.push(Statement::new(Weight::Sign, "it has not started", pod.meta.creation_timestamp))
        }
        _ => {
            all.extend((!pod.ready_condition).then(|| Statement::new(Weight::Sign, "it is not ready", None)))
        }
    }
    all
}

pub(super) fn of_event(event: &Event, now: Timestamp) -> Option<Statement> {
    let goes_on = event.count > 2 && event.time.is_some_and(|time| now.duration_since(time) < ONGOING);
    // Each start of a kubelet repeats its news of the node.
    let is_routine = matches!(event.source.as_str(), "kubelet" | "kube-proxy" | "node-controller");
    let weight = match (event.is_warning, goes_on) {
        (true, true) => Weight::Failure,
        (true, false) => Weight::Sign,
        (false, _) if event.count < 2 || (is_routine && event.reason != "BackOff") => return None,
        (false, true) => Weight::Waiting,
        (false, false) if names_a_failure(&event.message) => Weight::Waiting,
        (false, false) => Weight::Sign,
    };
    Some(Statement::new(
        weight,
        &with_message(&event.reason, &event.message),
        event.first_time.or(event.time),
    ))
}
