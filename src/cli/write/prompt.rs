//! Shows a plan and asks whether to apply it.

use crate::cli::session::Session;
use crate::cli::table::Table;
use crate::cli::terminal::escape;
use crate::engine::{Consent, Outcome, Ui};
use crate::plan::{Action, Write};
use crate::snapshot::Kind;
use crate::transition::{Ending, Left};
use crate::words::{agree, count, join, some_of};

pub(super) struct Prompt<'s> {
    pub session: &'s Session,
    pub yes: bool,
}

fn writes<'a>(routes: &'a [&Outcome]) -> impl Iterator<Item = &'a Write> {
    routes.iter().flat_map(|route| &route.writes).map(|(write, _)| write)
}

fn changes(routes: &[&Outcome]) -> usize {
    writes(routes).map(|write| write.lines().len()).sum()
}

/// What matters most in the plan, such as "uncordon 1 node; 1 stays cordoned".
fn gist(routes: &[&Outcome]) -> String {
    let number = |test: &dyn Fn(&Write) -> bool| writes(routes).filter(|write| test(write)).count();
    let bit = |kind, to| number(&|write| write.object.kind == kind && write.bit() == Some(to));
    let parts = [
        ("pause", bit(Kind::Pool, true), "pool"),
        ("cordon", bit(Kind::Node, true), "node"),
        ("evict", number(&|write| matches!(write.action, Action::Evict { .. })), "pod"),
        (
            "delete",
            number(&|write| write.removes_a_pod() && matches!(write.action, Action::Delete { .. })),
            "pod",
        ),
        ("uncordon", bit(Kind::Node, false), "node"),
        ("unpause", bit(Kind::Pool, false), "pool"),
    ];
    let parts = parts.into_iter().filter(|(_, number, _)| *number > 0);
    let gist = match (
        join(parts.map(|(verb, number, noun)| format!("{verb} {}", count(number, noun)))),
        changes(routes),
    ) {
        (gist, _) if !gist.is_empty() => gist,
        (_, 0) => "wait first".to_owned(),
        (_, changes) => count(changes, "change"),
    };
    match routes
        .iter()
        .filter(|route| route.subject.kind == Kind::Node && route.report.left.is_some())
        .count()
    {
        0 => gist,
        left if routes
            .iter()
            .flat_map(|route| &route.report.left)
            .all(|(what, _)| *what != Left::Untouched) =>
        {
            format!("{gist}; {} {} cordoned", count(left, "node"), agree(left, "stays", "stay"))
        }
        left => format!("{gist}; {} {} left", count(left, "node"), agree(left, "is", "are")),
    }
}

fn table(routes: &[&Outcome]) -> Table {
    let only_nodes = routes.iter().all(|route| route.subject.kind == Kind::Node)
        && writes(routes).all(|write| write.object.kind == Kind::Node);
    let name = |object: &crate::snapshot::ObjectRef| {
        if only_nodes { object.name.clone() } else { object.to_string() }
    };
    let mut table = Table::new([if only_nodes { "NODE" } else { "OBJECT" }, "CHANGE", "BECAUSE"]);
    for route in routes {
        for (write, _) in &route.writes {
            write
                .lines()
                .into_iter()
                .for_each(|(change, reason)| table.row([name(&write.object), change, reason]));
        }
        let (report, subject) = (&route.report, name(&route.subject));
        match (&report.left, &report.ahead, route.ending) {
            (Some((left, why)), ..) => {
                let on = if route.subject.kind == Kind::Pool { "paused" } else { "cordoned" };
                let what = match left {
                    Left::BitOn => format!("none: stays {on}"),
                    Left::BitOnForNow => format!("none: stays {on} for now"),
                    Left::Untouched => "none: left alone".to_owned(),
                };
                table.row([&subject, &what, why])
            }
            (_, Some(ahead), Ending::Waiting) => {
                table.row([&subject, &format!("wait, then {ahead}"), &report.message])
            }
            (_, Some(ahead), _) => {
                table.row([&subject, &format!("then {ahead}"), "it is what the hold is for"])
            }
            (.., Ending::Refused | Ending::Failed | Ending::Usage) if route.writes.is_empty() => {
                table.row([&subject, "none", &report.message])
            }
            (.., Ending::Refused) if !report.blockers.is_empty() => {
                table.row([&subject, "then stop, and evict nothing", &some_of(&report.blockers)])
            }
            _ => {}
        }
    }
    table
}

impl Ui for Prompt<'_> {
    fn warn(&self, warning: &str) {
        self.session.terminal.warn(warning);
    }

    fn show(&self, routes: &[&Outcome], is_final: bool) {
        let (session, terminal) = (self.session, &self.session.terminal);
        let stream = match (session.format.is_for_people(), is_final) {
            (true, true) => terminal.out(),
            (false, _) if is_final || self.yes => return,
            _ => terminal.err(),
        };
        stream.line(&format!("Plan for {}: {}.", session.place(), gist(routes)));
        routes.iter().flat_map(|route| &route.notes).for_each(|note| stream.line(note));
        stream.blank();
        stream.table(&table(routes));
        stream.blank();
    }

    fn standing_consent(&self) -> Option<Consent> {
        if self.yes {
            Some(Consent::Always)
        } else {
            (!self.session.terminal.can_ask()).then_some(Consent::CannotAsk)
        }
    }

    fn confirm(&self, routes: &[&Outcome]) -> Consent {
        self.standing_consent().unwrap_or_else(|| {
            let what = if routes.iter().any(|route| route.report.ahead.is_some()) {
                "this plan".to_owned()
            } else {
                count(changes(routes), "change")
            };
            let question = format!("Apply {what} in {}?", self.session.place());
            let prompt = dialoguer::Confirm::new()
                .with_prompt(escape(&question))
                .default(false)
                .wait_for_newline(true);
            match prompt.interact_opt() {
                Ok(Some(true)) => Consent::Yes,
                Ok(_) => Consent::No,
                Err(_) => {
                    // Ctrl-C leaves the cursor hidden, in the middle of the line.
                    let _ = console::Term::stderr().show_cursor();
                    self.session.terminal.err().blank();
                    Consent::No
                }
            }
        })
    }

    fn progress(&self, text: &str) {
        self.session.terminal.err().line(text);
    }
}
