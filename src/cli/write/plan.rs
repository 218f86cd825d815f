//! A plan as a table and in one sentence.

use std::collections::BTreeSet;

use crate::cli::alike::{few_of, for_each_subject, grouped};
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::plan::{Action, Write};
use crate::snapshot::{Kind, ObjectRef};
use crate::transition::{Ending, Left, Outcome};
use crate::words::{agree, count, join, some_of};

/// With its summary, a longer table would not fit on one screen.
const MOST_ROWS: usize = 16;

struct Row<'a> {
    object: &'a ObjectRef,
    change: String,
    reason: String,
}

fn rows(outcome: &Outcome) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for (write, _) in &outcome.writes {
        let (object, mut lines) = (&write.object, write.lines());
        // The row of the hold gives the reason for its cordon, and evictions need none.
        let is_for_a_hold = write.bit() == Some(true) && write.note.holder.is_some() && lines.len() > 1;
        if is_for_a_hold || matches!(write.action, Action::Evict { .. }) {
            lines.iter_mut().take(1).for_each(|(_, reason)| reason.clear());
        }
        for at in (1..lines.len()).rev().filter(|at| lines[*at].1 == lines[at - 1].1).collect::<Vec<_>>() {
            lines[at].1.clear();
        }
        rows.extend(lines.into_iter().map(|(change, reason)| Row { object, change, reason }));
    }
    rows.extend(afterwards(outcome).map(|(change, reason)| Row { object: &outcome.subject, change, reason }));
    rows
}

/// An empty cell would read `<none>`.
fn blank_if_empty(text: &str) -> &str {
    if text.is_empty() { " " } else { text }
}

pub(super) fn is_long(outcomes: &[&Outcome]) -> bool {
    outcomes.iter().map(|outcome| rows(outcome).len()).sum::<usize>() > MOST_ROWS
}

/// A row for each change.
pub(super) fn table(outcomes: &[&Outcome]) -> Table {
    let only_nodes = outcomes.iter().all(|outcome| outcome.subject.kind == Kind::Node)
        && writes(outcomes).all(|write| write.object.kind == Kind::Node);
    let name = |object: &ObjectRef| if only_nodes { object.name.clone() } else { object.to_string() };
    let first = Plain(if only_nodes { "NODE" } else { "OBJECT" });
    let mut table = Table::new([first, Prose("CHANGE"), Prose("BECAUSE")]);
    for row in outcomes.iter().flat_map(|outcome| rows(outcome)) {
        table.row(&[&name(row.object), &row.change, &blank_if_empty(&row.reason)]);
    }
    table
}

/// One node's part of a plan.
struct Part<'a> {
    subject: &'a ObjectRef,
    /// The rows on pods or Deployments that go the same way for one reason are one step.
    steps: Vec<Vec<Row<'a>>>,
}

/// A step without the names of its node and of that node's own objects. Nodes share a row if all of these are equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GeneralStep {
    /// `None` if the subject itself is changed.
    kind: Option<Kind>,
    change: String,
    reason: String,
}

impl<'a> Part<'a> {
    fn of(outcome: &'a Outcome) -> Self {
        let key = |(at, row): &(usize, Row)| {
            let stands_alone = !matches!(row.object.kind, Kind::Pod | Kind::Deployment);
            (stands_alone.then_some(*at), row.change.clone(), row.reason.clone())
        };
        let steps = grouped(rows(outcome).into_iter().enumerate(), key);
        let steps = steps.into_iter().map(|step| step.into_iter().map(|(_, row)| row).collect());
        Part { subject: &outcome.subject, steps: steps.collect() }
    }

    fn general_steps(&self) -> Vec<GeneralStep> {
        let mut steps = Vec::new();
        for row in self.steps.iter().filter_map(|step| step.first()) {
            let reason = for_each_subject(&row.reason, self.subject);
            steps.push(if row.object == self.subject {
                // A node's name in such a change is the user's own word, as in the command of a run.
                GeneralStep { kind: None, change: row.change.clone(), reason }
            } else {
                let change = for_each_subject(&row.change, self.subject);
                GeneralStep { kind: Some(row.object.kind), change, reason }
            });
        }
        steps
    }
}

pub(super) fn has_alike_nodes(outcomes: &[&Outcome]) -> bool {
    let parts = outcomes.iter().map(|outcome| Part::of(outcome)).filter(|part| !part.steps.is_empty());
    grouped(parts, Part::general_steps).iter().any(|group| group.len() > 1)
}

/// A row for each group of alike nodes.
pub(super) fn grouped_table(outcomes: &[&Outcome]) -> Table {
    let mut table = Table::new([Prose("NODES"), Prose("CHANGE"), Prose("BECAUSE")]);
    for group in grouped(outcomes.iter().map(|outcome| Part::of(outcome)), Part::general_steps) {
        let Some(first) = group.first() else { continue };
        let mut changes = Vec::new();
        let mut reasons = Vec::new();
        for (at, step) in first.general_steps().into_iter().enumerate() {
            let rows: Vec<_> = group.iter().filter_map(|part| part.steps.get(at)).flatten().collect();
            let change = common_text(rows.iter().map(|row| &row.change)).unwrap_or(step.change);
            changes.push(match step.kind {
                Some(kind) => change_to_objects(&change, kind, &rows),
                None => change,
            });
            reasons.push(common_text(rows.iter().map(|row| &row.reason)).unwrap_or(step.reason));
        }
        reasons.retain(|reason| !reason.is_empty());
        reasons.dedup();
        let names: Vec<_> = group.iter().map(|part| part.subject.argument()).collect();
        if !changes.is_empty() {
            table.row(&[&few_of(&names), &changes.join("; "), &blank_if_empty(&reasons.join("; "))]);
        }
    }
    table
}

/// The text, if all are the same.
fn common_text<'t>(mut texts: impl Iterator<Item = &'t String>) -> Option<String> {
    let first = texts.next()?;
    texts.all(|text| text == first).then(|| first.clone())
}

/// Such as "restart deployment/auth (shop)", "evict 55 pods in shop" or "take hold/hw on mcp/worker".
fn change_to_objects(change: &str, kind: Kind, rows: &[&Row]) -> String {
    let objects = BTreeSet::from_iter(rows.iter().map(|row| row.object));
    let namespaces = BTreeSet::from_iter(objects.iter().filter_map(|object| object.namespace()));
    let which = if objects.len() == 1 || namespaces.is_empty() {
        some_of(&objects)
    } else {
        let noun = if kind == Kind::Pod { "pod" } else { kind.resource().kind };
        format!("{} in {}", count(objects.len(), noun), some_of(namespaces))
    };
    let is_a_bare_verb = !change.contains(' ');
    if is_a_bare_verb { format!("{change} {which}") } else { format!("{change} on {which}") }
}

fn writes<'a>(outcomes: &'a [&Outcome]) -> impl Iterator<Item = &'a Write> {
    outcomes.iter().flat_map(|outcome| &outcome.writes).map(|(write, _)| write)
}

pub(super) fn changes(outcomes: &[&Outcome]) -> usize {
    writes(outcomes).map(|write| write.lines().len()).sum()
}

/// What matters most in the plan, such as "uncordon 1 node; 1 stays cordoned".
pub(super) fn gist(outcomes: &[&Outcome]) -> String {
    let number = |test: &dyn Fn(&Write) -> bool| writes(outcomes).filter(|write| test(write)).count();
    // The nodes of one pool each plan its pause.
    let bit = |kind, to| {
        let alike = writes(outcomes).filter(|write| write.object.kind == kind && write.bit() == Some(to));
        alike.map(|write| &write.object).collect::<std::collections::BTreeSet<_>>().len()
    };
    let evictions = number(&|write| matches!(write.action, Action::Evict { .. }));
    let deletions = number(&|write| write.removes_a_pod() && matches!(write.action, Action::Delete { .. }));
    let parts = [
        ("pause", bit(Kind::Pool, true), "pool"),
        ("cordon", bit(Kind::Node, true), "node"),
        ("restart", number(&|write| write.object.kind == Kind::Deployment), "Deployment"),
        ("evict", evictions, "pod"),
        ("delete", deletions, "pod"),
        ("uncordon", bit(Kind::Node, false), "node"),
        ("unpause", bit(Kind::Pool, false), "pool"),
    ];
    let parts = parts.into_iter().filter(|(_, number, _)| *number > 0);
    let listed = join(parts.map(|(verb, number, noun)| format!("{verb} {}", count(number, noun))));
    let gist = match changes(outcomes) {
        _ if !listed.is_empty() => listed,
        0 => "wait first".to_owned(),
        changes => count(changes, "change"),
    };
    let nodes = outcomes.iter().filter(|outcome| outcome.subject.kind == Kind::Node);
    let is_any_untouched = outcomes.iter().any(|outcome| outcome.is_left_alone());
    match nodes.filter(|outcome| outcome.report.left.is_some()).count() {
        0 => gist,
        left if is_any_untouched => {
            format!("{gist}; {} {} left", count(left, "node"), agree(left, "is", "are"))
        }
        left => format!("{gist}; {} {} cordoned", count(left, "node"), agree(left, "stays", "stay")),
    }
}

/// What comes after an operation's writes, or instead of them, and why.
fn afterwards(outcome: &Outcome) -> Option<(String, String)> {
    let report = &outcome.report;
    let on = if outcome.subject.kind == Kind::Pool { "paused" } else { "cordoned" };
    Some(match (&report.left, &report.ahead, outcome.ending) {
        (Some((Left::BitOn, why)), ..) => (format!("none: stays {on}"), why.clone()),
        (Some((Left::BitOnLikely, why)), ..) => (format!("none: stays {on} for now"), why.clone()),
        (Some((Left::Untouched, why)), ..) => ("none: left alone".to_owned(), why.clone()),
        (_, Some(ahead), Ending::Waiting) => (format!("wait, then {ahead}"), report.with_countdown()),
        (_, Some(ahead), _) => (format!("then {ahead}"), String::new()),
        (.., Ending::Refused | Ending::Failed | Ending::Usage) if outcome.writes.is_empty() => {
            ("none".to_owned(), report.message.clone())
        }
        (.., Ending::Refused) if !report.blockers.is_empty() => {
            ("then stop, and evict nothing".to_owned(), some_of(&report.blockers))
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_other_objects_reads_as_a_verb_and_its_object() {
        let deployment = |name: &str| ObjectRef {
            kind: Kind::Deployment,
            namespace: "shop".to_owned(),
            name: name.to_owned(),
        };
        let objects = [deployment("auth"), deployment("api")];
        let [auth, api] =
            objects.each_ref().map(|object| Row { object, change: String::new(), reason: String::new() });
        assert_eq!(
            change_to_objects("restart", Kind::Deployment, &[&auth]),
            "restart deployment/auth (shop)"
        );
        assert_eq!(
            change_to_objects("restart", Kind::Deployment, &[&auth, &api]),
            "restart 2 Deployments in shop"
        );
    }
}
