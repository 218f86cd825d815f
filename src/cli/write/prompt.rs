//! Shows a plan and asks whether to apply it.

use std::ffi::OsString;

use super::plan;
use crate::cli::alike::{folded, folded_warnings};
use crate::cli::effects::{self, Layout};
use crate::cli::session::Session;
use crate::cli::terminal::{Stream, escape};
use crate::engine::{Consent, Ui};
use crate::forecast::{Forecast, Gate};
use crate::plan::{Hint, Warning};
use crate::transition::Outcome;
use crate::words::count;

pub(super) struct Prompt<'s> {
    session: &'s Session,
    yes: bool,
    /// Of a `run`: its program, and how many nodes it works on at once.
    run: Option<(OsString, usize)>,
}

impl<'s> Prompt<'s> {
    pub fn new(session: &'s Session, yes: bool, run: Option<(OsString, usize)>) -> Self {
        Prompt { session, yes, run }
    }

    fn summarize(&self, outcomes: &[&Outcome], stream: Stream) {
        stream.line(&format!("Plan for {}: {}.", self.session.place(), plan::gist(outcomes)));
    }

    fn question(&self, outcomes: &[&Outcome]) -> String {
        let place = self.session.place();
        let going_on = outcomes.iter().filter(|outcome| outcome.report.ahead.is_some()).count();
        match (&self.run, going_on) {
            (_, 0) => format!("Apply {} in {place}?", count(plan::changes(outcomes), "change")),
            (Some((program, most)), 2..) => {
                let (program, at_once) = (program.display(), going_on.min(*most));
                format!("Run {program} for {going_on} nodes in {place}, {at_once} at a time?")
            }
            _ => format!("Apply this plan in {place}?"),
        }
    }
}

impl Ui for Prompt<'_> {
    fn warn(&self, warning: &str) {
        self.session.terminal.warn(warning);
    }

    fn warn_of(&self, warnings: &[&Warning]) {
        let lines = match self.session.format.is_for_people() && !self.session.is_wide() {
            true => folded_warnings(warnings),
            false => warnings.iter().map(ToString::to_string).collect(),
        };
        lines.iter().for_each(|line| self.warn(line));
    }

    fn show(&self, outcomes: &[&Outcome], forecast: Option<&Forecast>, is_final: bool) {
        let (session, terminal) = (self.session, &self.session.terminal);
        let stream = match (session.format.is_for_people(), is_final) {
            (true, true) => terminal.out(),
            (false, _) if is_final || self.yes => return,
            _ => terminal.err(),
        };
        let is_long = plan::is_long(outcomes);
        let is_grouped = is_long && outcomes.len() > 1 && !session.is_wide();
        let notes = outcomes.iter().flat_map(|outcome| &outcome.notices.notes);
        let notes = if is_grouped { folded(notes) } else { notes.map(|note| note.text.clone()).collect() };
        let by_node = self.run.is_some() && outcomes.len() > 1;
        let foretell = || {
            if let Some(forecast) = forecast.filter(|forecast| effects::has_news(forecast)) {
                Layout { gate: &Gate::default(), by_node, is_wide: session.is_wide() }
                    .print(forecast, stream);
                stream.blank();
            }
        };
        if !is_long {
            self.summarize(outcomes, stream);
            notes.iter().for_each(|note| stream.line(note));
            stream.blank().table(&plan::table(outcomes));
            stream.blank();
            return foretell();
        }
        stream.table(&if is_grouped { plan::grouped_table(outcomes) } else { plan::table(outcomes) });
        stream.blank();
        foretell();
        if is_grouped {
            stream.line(match plan::has_alike_nodes(outcomes) {
                true => "Alike nodes are grouped; -o wide lists each.",
                false => "-o wide lists each change.",
            });
        }
        notes.iter().for_each(|note| stream.line(note));
        // Otherwise it comes after the warnings, beside the question.
        if is_final || self.standing_consent().is_some() {
            self.summarize(outcomes, stream);
        }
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
        if plan::is_long(outcomes) {
            self.summarize(outcomes, self.session.terminal.err());
        }
        let question = self.question(outcomes);
        let prompt = dialoguer::Confirm::new().with_prompt(escape(&question)).default(false);
        let reply = prompt.wait_for_newline(true).interact_opt();
        if reply.is_err() {
            // Ctrl-C leaves the cursor hidden, in the middle of the line.
            let _ = console::Term::stderr().show_cursor();
            self.session.terminal.err().blank();
        }
        if matches!(reply, Ok(Some(true))) { Consent::Yes } else { Consent::No }
    }

    fn advise(&self, hints: &[Hint]) {
        self.session.terminal.err().steps(&self.session.shell.steps(hints));
    }

    fn progress(&self, text: &str) {
        self.session.terminal.err().line(text);
    }
}
