//! Which journal entry an `undo` is for.
//!
//! Without an id that is the caller's last command. The journal has only the writes that are known to have landed,
//! so its last entry counts only if nothing shows a later command.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::claim::history::{self, HistoryEntry};
use crate::claim::hold::whole_second;
use crate::plan::{Hint, Verb};
use crate::snapshot::{Kind, Meta, ObjectRef, View};
use crate::transition::{Caller, JournalEntry, Report, Stop};
use crate::words::age;

/// A command of which the journal does not tell the whole story. It is stored, so its serialized form is a format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// The subcommand, without its arguments.
    pub command: String,
    pub time: Timestamp,
    pub outcome: AttemptOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum AttemptOutcome {
    /// It has sent no write, or none was applied. `after` is the id that the journal had reached.
    NothingChanged { after: u64 },
    /// It began to write, and has not ended.
    Unfinished,
    /// A write to this object got no answer.
    Unanswered(ObjectRef),
    /// It made a change that the journal lacks.
    NotJournaled,
}

/// The object, the subcommand and the holder: what a journal line and an entry of the shared history both have.
type WriteKey = (ObjectRef, String, Option<String>);

/// The journal's lines that `undo` needs, joined into one entry for each subject. A journal only grows, so the
/// rest is dropped as it is read.
pub(crate) struct ToUndo {
    /// `None` stands for the caller's last command that is no undo.
    id: Option<u64>,
    pub(super) caller: Caller,
    pub(super) chosen: BTreeMap<ObjectRef, JournalEntry>,
    /// Without their writes.
    pub(super) undos: Vec<JournalEntry>,
    /// When the caller last made each kind of write.
    journaled: BTreeMap<WriteKey, Timestamp>,
    attempts: Vec<Attempt>,
}

impl ToUndo {
    /// `attempts` are the caller's.
    pub fn new(id: Option<u64>, caller: Caller, attempts: Vec<Attempt>) -> Self {
        ToUndo {
            id,
            caller,
            chosen: BTreeMap::new(),
            undos: Vec::new(),
            journaled: BTreeMap::new(),
            attempts,
        }
    }

    pub fn take_in(&mut self, line: JournalEntry) {
        let is_the_callers = line.user == self.caller.user;
        if is_the_callers {
            let mut objects: Vec<_> = line.writes.iter().map(|write| &write.object).collect();
            objects.retain(|object| matches!(object.kind, Kind::Node | Kind::Pool));
            // A change to a NodeMaintenance is in the history of its node.
            objects.extend(line.for_the_nodes_history(&line.user).map(|_| &line.subject));
            for object in objects {
                let key = (object.clone(), line.command.clone(), line.note.holder.clone());
                let latest = self.journaled.entry(key).or_insert(line.time);
                *latest = line.time.max(*latest);
            }
        }
        let chosen_id = self.chosen.values().next().map(|entry| entry.id);
        let is_wanted = match self.id {
            Some(id) => line.id == id,
            // Even one that is undone already: running twice must not reach further back.
            None => is_the_callers && !line.is_an_undo() && chosen_id <= Some(line.id),
        };
        if !is_wanted {
            if line.is_an_undo() {
                self.undos.push(JournalEntry { writes: Vec::new(), ..line });
            }
            return;
        }
        if chosen_id != Some(line.id) {
            self.chosen.clear();
        }
        if let Some(entry) = self.chosen.get_mut(&line.subject) {
            entry.writes.extend(line.writes);
            entry.note.absorb(line.note);
        } else {
            self.chosen.insert(line.subject.clone(), line);
        }
    }

    /// The part of the chosen entry that was written first.
    pub(super) fn first(&self) -> Option<&JournalEntry> {
        self.chosen.values().min_by_key(|entry| entry.time)
    }

    /// Passes if what was chosen is what the caller means.
    pub(super) fn verify(&self, view: &View) -> Result<(), Stop> {
        if let Some(id) = self.id {
            if self.chosen.is_empty() {
                let report = Report::new(format!("this cluster's journal has no entry {id}"));
                return Err(Stop::failed(report.hint(Hint::ours(Verb::History))));
            }
            return Ok(());
        }
        for attempt in &self.attempts {
            if let Some(report) = self.objection(attempt, view.now()) {
                return Err(self.refuse(report, view));
            }
        }
        self.require_no_later_change(view)
    }

    /// Why the chosen entry cannot stand for this command.
    fn objection(&self, attempt: &Attempt, now: Timestamp) -> Option<Report> {
        let command = format!("{}, {} ago", attempt.command, age(now, attempt.time));
        let unknown =
            |why: String| Report::new(format!("cannot tell what your last change ({command}) did: {why}"));
        let shared_history = Hint::ours(Verb::History).with_switch("--shared").to("to see what has landed");
        match &attempt.outcome {
            AttemptOutcome::NothingChanged { after } => {
                let is_later = self.first().is_some_and(|entry| entry.id <= *after);
                let message = format!("your last command ({command}) made no change to take back");
                is_later.then(|| Report::new(message))
            }
            AttemptOutcome::Unfinished => {
                Some(unknown("it was killed, or is still running".to_owned()).hint(shared_history))
            }
            AttemptOutcome::Unanswered(object) => {
                Some(unknown(format!("no answer came for a change to {object}")).hint(shared_history))
            }
            AttemptOutcome::NotJournaled => {
                Some(unknown("the journal could not be written".to_owned()).hint(shared_history))
            }
        }
    }

    /// A command leaves nothing in a state folder that it cannot write, or if it ran with another folder or
    /// another address of the server. The shared history still shows it.
    fn require_no_later_change(&self, view: &View) -> Result<(), Stop> {
        let Some(chosen) = self.first() else { return Ok(()) };
        let lists = [Kind::Node, Kind::Pool].map(|kind| view.all::<Meta>(kind).complete());
        for list in lists {
            let subjects = list
                .map_err(|gap| self.refuse(Report::cannot_tell("which command was your last", &gap), view))?;
            for meta in subjects {
                let Some(later) = self.unjournaled_change(meta, whole_second(chosen.time)) else { continue };
                let (subject, ago) = (meta.reference(), age(view.now(), later.time));
                let report = Report::new(format!(
                    "your last change ({} on {}, {ago} ago) is not in this journal",
                    later.action,
                    subject.argument()
                ));
                return Err(self.refuse(report.hint(Hint::why(&subject)), view));
            }
        }
        Ok(())
    }

    fn unjournaled_change(&self, meta: &Meta, since: Timestamp) -> Option<HistoryEntry> {
        for change in history::read(meta).0.into_iter().rev() {
            if change.user != self.caller.name() || change.time < since || change.action == "undo" {
                continue;
            }
            let key = (meta.reference(), change.action.clone(), change.note.holder.clone());
            // The history dates a write before it is sent, and the journal after.
            let is_journaled = self.journaled.get(&key).is_some_and(|latest| *latest >= change.time);
            // The history is in order, so whatever came before a journaled change is not the last.
            return if is_journaled { None } else { Some(change) };
        }
        None
    }

    fn refuse(&self, mut report: Report, view: &View) -> Stop {
        if let Some(entry) = self.first() {
            let purpose = format!("only if you mean {}", entry.title(view.now()));
            report = report.hint(Hint::ours(Verb::Undo(entry.id)).to(purpose));
        }
        Stop::refused(report)
    }
}
