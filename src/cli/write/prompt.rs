//! Shows a plan and asks whether to apply it.

use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::escape;
use crate::engine::{Consent, Ui};
use crate::plan::{Action, Write};
use crate::snapshot::{Kind, ObjectRef};
use crate::transition::{Ending, Left, Outcome};
use crate::words::{agree, count, join, some_of};

pub(super) struct Prompt<'s> {
    pub session: &'s Session,
    pub yes: bool,
}

fn writes<'a>(outcomes: &'a [&Outcome]) -> impl Iterator<Item = &'a Write> {
    outcomes.iter().flat_map(|outcome| &outcome.writes).map(|(write, _)| write)
}

fn changes(outcomes: &[&Outcome]) -> usize {
    writes(outcomes).map(|write| write.lines().len()).sum()
}

/// What matters most in the plan, such as "uncordon 1 node; 1 stays cordoned".
fn gist(outcomes: &[&Outcome]) -> String {
    let number = |test: &dyn Fn(&Write) -> bool| writes(outcomes).filter(|write| test(write)).count();
    let bit = |kind, to| number(&|write| write.object.kind == kind && write.bit() == Some(to));
    let evictions = number(&|write| matches!(write.action, Action::Evict { .. }));
    let deletions = number(&|write| write.removes_a_pod() && matches!(write.action, Action::Delete { .. }));
    let parts = [
        ("pause", bit(Kind::Pool, true), "pool"),
        ("cordon", bit(Kind::Node, true), "node"),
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
    let mut lefts = outcomes.iter().flat_map(|outcome| &outcome.report.left);
    let is_any_untouched = lefts.any(|(what, _)| *what == Left::Untouched);
    match nodes.filter(|outcome| outcome.report.left.is_some()).count() {
        0 => gist,
        left if is_any_untouched => {
            format!("{gist}; {} {} left", count(left, "node"), agree(left, "is", "are"))
        }
        left => format!("{gist}; {} {} cordoned", count(left, "node"), agree(left, "stays", "stay")),
    }
}

fn table(outcomes: &[&Outcome]) -> Table {
    let only_nodes = outcomes.iter().all(|outcome| outcome.subject.kind == Kind::Node)
        && writes(outcomes).all(|write| write.object.kind == Kind::Node);
    let name = |object: &ObjectRef| if only_nodes { object.name.clone() } else { object.to_string() };
    let first = Plain(if only_nodes { "NODE" } else { "OBJECT" });
    let mut table = Table::new([first, Prose("CHANGE"), Prose("BECAUSE")]);
    for outcome in outcomes {
        for (write, _) in &outcome.writes {
            for (change, reason) in write.lines() {
                table.row(&[&name(&write.object), &change, &reason]);
            }
        }
        if let Some((what, why)) = afterwards(outcome) {
            table.row(&[&name(&outcome.subject), &what, &why]);
        }
    }
    table
}

/// What comes after an operation's writes, or instead of them, and why.
fn afterwards(outcome: &Outcome) -> Option<(String, String)> {
    let report = &outcome.report;
    let on = if outcome.subject.kind == Kind::Pool { "paused" } else { "cordoned" };
    Some(match (&report.left, &report.ahead, outcome.ending) {
        (Some((Left::BitOn, why)), ..) => (format!("none: stays {on}"), why.clone()),
        (Some((Left::BitOnForNow, why)), ..) => (format!("none: stays {on} for now"), why.clone()),
        (Some((Left::Untouched, why)), ..) => ("none: left alone".to_owned(), why.clone()),
        (_, Some(ahead), Ending::Waiting) => (format!("wait, then {ahead}"), report.message.clone()),
        (_, Some(ahead), _) => (format!("then {ahead}"), "it is what the hold is for".to_owned()),
        (.., Ending::Refused | Ending::Failed | Ending::Usage) if outcome.writes.is_empty() => {
            ("none".to_owned(), report.message.clone())
        }
        (.., Ending::Refused) if !report.blockers.is_empty() => {
            ("then stop, and evict nothing".to_owned(), some_of(&report.blockers))
        }
        _ => return None,
    })
}

impl Ui for Prompt<'_> {
    fn warn(&self, warning: &str) {
        self.session.terminal.warn(warning);
    }

    fn show(&self, outcomes: &[&Outcome], is_final: bool) {
        let (session, terminal) = (self.session, &self.session.terminal);
        let stream = match (session.format.is_for_people(), is_final) {
            (true, true) => terminal.out(),
            (false, _) if is_final || self.yes => return,
            _ => terminal.err(),
        };
        stream.line(&format!("Plan for {}: {}.", session.place(), gist(outcomes)));
        outcomes.iter().flat_map(|outcome| &outcome.notes).for_each(|note| stream.line(note));
        stream.blank().table(&table(outcomes));
        stream.blank();
    }

    fn standing_consent(&self) -> Option<Consent> {
        if self.yes {
            Some(Consent::Always)
        } else {
            (!self.session.terminal.can_ask()).then_some(Consent::CannotAsk)
        }
    }

    fn confirm(&self, outcomes: &[&Outcome]) -> Consent {
        if let Some(consent) = self.standing_consent() {
            return consent;
        }
        let goes_on = outcomes.iter().any(|outcome| outcome.report.ahead.is_some());
        let what = if goes_on { "this plan".to_owned() } else { count(changes(outcomes), "change") };
        let question = format!("Apply {what} in {}?", self.session.place());
        let prompt = dialoguer::Confirm::new().with_prompt(escape(&question)).default(false);
        let reply = prompt.wait_for_newline(true).interact_opt();
        if reply.is_err() {
            // Ctrl-C leaves the cursor hidden, in the middle of the line.
            let _ = console::Term::stderr().show_cursor();
            self.session.terminal.err().blank();
        }
        if matches!(reply, Ok(Some(true))) { Consent::Yes } else { Consent::No }
    }

    fn progress(&self, text: &str) {
        self.session.terminal.err().line(text);
    }
}
