//! What an object of any kind says: by its deletion, its conditions, its status fields and its entry for a node.

use super::statement::{DISTINCTIVE_MESSAGE, Patience, Statement, tells_of_a_retry, with_message};
use crate::diagnose::related::Weight;
use crate::snapshot::{Condition, Generic, State, names_a_failure};

/// More unmet conditions than this, of no known polarity, are a list of steps.
const A_CHECKLIST: usize = 3;

pub(crate) fn statements(object: &Generic) -> Vec<Statement> {
    let mut all = Vec::new();
    all.extend(object.meta.deletion_timestamp.map(|since| Statement::deletion(since, &object.finalizers)));
    // Controllers often give one message under two types. The later is the more final, and `Ready` only sums up.
    let mut conditions: Vec<&Condition> = object.conditions.iter().rev().collect();
    conditions.sort_by_key(|condition| condition.kind == "Ready");
    for statement in conditions.into_iter().filter_map(of_condition) {
        let is_said = statement.message.len() > DISTINCTIVE_MESSAGE
            && all.iter().any(|said| said.message == statement.message && said.weight >= statement.weight);
        if !is_said {
            all.push(statement);
        }
    }
    all.extend(step_of_its_deletion(object));
    // Some records list every step that is yet to come.
    if all.iter().filter(|statement| is_a_mere_sign(statement)).count() > A_CHECKLIST {
        for statement in all.iter_mut().filter(|statement| is_a_mere_sign(statement)) {
            statement.weight = Weight::Note;
        }
    }
    for (path, value) in &object.fields {
        all.extend(of_field(path, value).map(|statement| statement.happened(object.status_time)));
    }
    all
}

fn is_a_mere_sign(statement: &Statement) -> bool {
    statement.weight == Weight::Sign && statement.fails_work_after.is_none()
}

pub(crate) fn has_failed(object: &Generic) -> bool {
    statements(object).iter().any(|statement| statement.weight == Weight::Failure)
}

/// Such as "phase: Succeeded", if the object's work has ended well.
pub(crate) fn final_state(object: &Generic) -> Option<String> {
    const ENDS: [&str; 6] = ["complete", "completed", "done", "finished", "succeeded", "success"];
    let (path, value) = object.fields.iter().find(|(path, _)| Generic::is_the_main_state(path))?;
    ENDS.contains(&value.to_lowercase().as_str()).then(|| format!("{path}: {value}"))
}

/// While an object is being deleted, even a condition with no message may say which step is left.
fn step_of_its_deletion(object: &Generic) -> Option<Statement> {
    let began = object.meta.deletion_timestamp?;
    let is_left = |one: &&Condition| {
        !one.is_true() && !one.reason.is_empty() && one.since >= Some(began) && of_condition(one).is_none()
    };
    let step = object.conditions.iter().filter(is_left).max_by_key(|one| one.since)?;
    let text = format!("{}={}: {}", step.kind, step.status, step.reason);
    Some(Statement::new(Weight::Waiting, &text).since(step.since))
}

pub(crate) fn of_condition(condition: &Condition) -> Option<Statement> {
    let has_words = !condition.message.is_empty() && condition.message != condition.reason;
    let words = if has_words { &condition.message } else { &condition.reason };
    let mut heading = format!("{}={}", condition.kind, condition.status);
    // Where only the reason shows the trouble, it must not get lost behind the message.
    if condition.good_status().is_none() && State::of(&condition.reason).is_a_failure() && has_words {
        heading.clone_from(&condition.reason);
    }
    let statement = weigh_condition(condition, &with_message(&heading, words), has_words)?;
    Some(statement.quoting(words).since(condition.since).happened(condition.since))
}

fn weigh_condition(condition: &Condition, text: &str, has_words: bool) -> Option<Statement> {
    let good_status = condition.good_status();
    if good_status == Some(condition.is_true()) {
        return None;
    }
    let of_the_type = if condition.is_true() { State::of(&condition.kind) } else { State::Unknown };
    let of_the_reason = State::of(&condition.reason);
    if of_the_type == State::Failed {
        return Some(Statement::failure(text, Patience::None));
    }
    if good_status == Some(false) || of_the_type.is_a_failure() || of_the_reason.is_a_failure() {
        return Some(trouble(text, patience_with(condition)));
    }
    let is_unmet = good_status == Some(true) || condition.status == "Unknown";
    if of_the_type == State::Stopped || (is_unmet && of_the_reason == State::Stopped) {
        return Some(Statement::new(Weight::Sign, text).failing_work_after(Patience::Retries));
    }
    let has_a_reason = !["", "AsExpected", &condition.kind].contains(&condition.reason.as_str());
    let message = without_remarks(&condition.message);
    if is_unmet || tells_of_a_retry(&condition.message) || names_a_failure(message) {
        Some(Statement::new(Weight::Waiting, text))
    } else if has_words && !condition.is_true() {
        Some(Statement::new(Weight::Sign, text))
    } else if has_words || (condition.is_true() && has_a_reason) {
        Some(Statement::new(Weight::Note, text))
    } else {
        None
    }
}

fn patience_with(condition: &Condition) -> Patience {
    let kind = condition.kind.to_lowercase();
    // A machine is unhealthy before and while it is repaired, and not ready while it works.
    if kind.contains("health") || (condition.is_true() && kind.ends_with("ready")) {
        Patience::Reboot
    } else if State::of(&condition.reason) == State::Failed {
        Patience::Moment
    } else {
        Patience::Retries
    }
}

/// A trouble that the program may yet get past.
fn trouble(text: &str, patience: Patience) -> Statement {
    if tells_of_a_retry(text) {
        Statement::new(Weight::Waiting, text)
    } else {
        Statement::failure(text, patience)
    }
}

fn of_field(path: &str, value: &str) -> Option<Statement> {
    if path == "attached" {
        return (value == "true").then(|| Statement::new(Weight::Sign, "still attached"));
    }
    if matches!(value.to_lowercase().as_str(), "false" | "0" | "none") {
        return None;
    }
    let text = format!("{path}: {value}");
    let statement = if path.starts_with("spec.") {
        // Of a spec, only the switches that pause the work are kept.
        of_state(State::Stopped, &text)
    } else if value == "true" {
        of_value(path, path, &text)
    } else if path.starts_with("failure") {
        // By convention, `failureReason` and `failureMessage` are final.
        Statement::failure(&text, Patience::None)
    } else if names_a_failure(path) {
        // Programs often keep their last error after they have got past it.
        trouble(&text, Patience::Start)
    } else if Generic::is_the_main_state(path) || !value.contains(' ') {
        of_value(path, value, &text)
    } else {
        of_sentence(value, &text)
    };
    Some(statement.quoting(value))
}

fn of_value(path: &str, value: &str, text: &str) -> Statement {
    let state = State::of(without_remarks(value));
    let statement = of_state(state, text);
    if Generic::is_the_main_state(path) || statement.fails_work_after.is_none() {
        return statement;
    }
    // A detail, such as the power or an optional step, may rightly be stopped, and may be tried again.
    match state {
        State::Stopped => statement.at_most(Weight::Sign),
        _ => statement.failing_work_after(Patience::Retries),
    }
}

fn of_sentence(sentence: &str, text: &str) -> Statement {
    if names_a_failure(without_remarks(sentence)) {
        trouble(text, Patience::Start)
    } else {
        Statement::new(Weight::Sign, text)
    }
}

/// "waiting (timeout 1h)" tells of no timeout.
fn without_remarks(value: &str) -> &str {
    value.split(" (").next().unwrap_or_default()
}

fn of_state(state: State, text: &str) -> Statement {
    match state {
        State::Failed => Statement::failure(text, Patience::None),
        State::Troubled => trouble(text, Patience::Retries),
        State::Stopped => Statement::new(Weight::Sign, text).failing_work_after(Patience::Moment),
        State::Impaired => Statement::new(Weight::Waiting, text),
        State::UnderWay | State::Unknown => Statement::new(Weight::Sign, text),
        State::Usual => Statement::new(Weight::Note, text),
    }
}

/// What an object of many nodes says of one. `entries` are as in [`Generic::entries`].
pub(crate) fn of_entries(entries: &[String]) -> Vec<Statement> {
    // One package or step may give way to another for as long as that one is at work.
    let a_part_is_at_work = entries.iter().any(|entry| {
        entry
            .split_once(": ")
            .is_some_and(|(path, states)| path.contains('.') && main_state(states) == State::UnderWay)
    });
    let mut all = Vec::new();
    for entry in entries {
        let Some((_, states)) = entry.split_once(": ") else {
            all.extend(of_membership(entry));
            continue;
        };
        let state = main_state(states);
        all.push(if state == State::Stopped && a_part_is_at_work {
            Statement::new(Weight::Sign, entry)
        } else if !state.is_bad() && names_a_failure(without_remarks(states)) {
            trouble(entry, Patience::Start)
        } else {
            of_state(state, entry)
        });
    }
    all
}

fn main_state(states: &str) -> State {
    let first = states.split(", ").next().unwrap_or_default();
    if first.contains(' ') { State::Unknown } else { State::of(first) }
}

/// To be on a list says something only if the list has a name such as `failedNodes`.
fn of_membership(entry: &str) -> Option<Statement> {
    match State::of(entry) {
        State::Failed => Some(Statement::failure(entry, Patience::None)),
        // Such a list, as of the unhealthy nodes, may be why the work began.
        State::Troubled => Some(Statement::failure(entry, Patience::Reboot)),
        state @ (State::Stopped | State::Impaired) => Some(of_state(state, entry)),
        State::UnderWay | State::Unknown | State::Usual => None,
    }
}
