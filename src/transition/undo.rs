//! Takes a journal entry back. It is a plan like any other, and takes nothing from a party that came since.

mod choice;
mod skips;

use std::collections::BTreeSet;

pub(crate) use choice::{Attempt, AttemptOutcome, ToUndo};

use super::holds::require_readable;
use super::requestors::can_be_joined;
use super::turn::{Context, Flow, apply};
use super::{
    Caller, Intent, Join, JournalEntry, Leave, NewMaintenance, Operation, Reason, Release, Report,
    RequestorId, Selection, Stop, Take, Terms,
};
use crate::claim::hold::ANNOTATION;
use crate::claim::{ClaimId, Ends, Hold, Ledger};
use crate::diagnose::Assessment;
use crate::plan::{Draft, Edit, Hint, WarningCode, Write};
use crate::programs::is_removed_by_holds;
use crate::snapshot::{Kind, Maintenance, Node, Object, ObjectRef, Pool, View};
use crate::words::join;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Undo {
    pub(super) entry: JournalEntry,
    caller: Caller,
    /// What messages call the entry. Its age is fixed, so that the user is told once.
    title: String,
    /// Of the undos of one entry, the first names it in the plan.
    is_the_first: bool,
    /// An earlier undo got at least part of the way.
    was_undone: bool,
    /// The command put the node on a pool's hold, or took it off. Another node's entry may have that write.
    was_moved_on_a_pool: bool,
    /// The operations that lead back, set once the checks have passed. Each is dropped when done.
    way_back: Option<Vec<Operation>>,
    results: Vec<String>,
}

fn is_holds(edit: &Edit) -> bool {
    matches!(edit, Edit::Annotation { key, .. } if key == ANNOTATION)
}

/// The nodes that the entry's writes put on some pool's hold, or took off.
fn moved_on_a_pool(entry: &JournalEntry) -> Vec<String> {
    let listed = |text: &Option<String>| -> BTreeSet<(String, String)> {
        let ledger = text.as_deref().and_then(|text| Ledger::parse(text).ok()).unwrap_or_default();
        ledger
            .active()
            .flat_map(|hold| hold.nodes.iter().map(|node| (hold.holder.clone(), node.clone())))
            .collect()
    };
    let on_pools =
        entry.writes.iter().filter(|write| write.object.kind == Kind::Pool).flat_map(Write::changes);
    let moved = on_pools.flat_map(|change| match &change.edit {
        Edit::Annotation { key, from, to } if key == ANNOTATION => &listed(from) ^ &listed(to),
        _ => BTreeSet::new(),
    });
    moved.map(|(_, node)| node).collect()
}

impl Undo {
    pub fn new(entry: JournalEntry, caller: Caller) -> Self {
        Undo {
            title: format!("entry {}", entry.id),
            is_the_first: false,
            entry,
            caller,
            was_undone: false,
            was_moved_on_a_pool: false,
            way_back: None,
            results: Vec::new(),
        }
    }

    /// The undos of the chosen entry, one for each node or pool.
    pub fn select(journal: &ToUndo, view: &View) -> Result<Vec<Undo>, Stop> {
        journal.verify(view)?;
        let Some(first) = journal.first() else { return Ok(Vec::new()) };
        let earlier_undos = journal.undos.iter().filter(|undo| undo.intent == Intent::Undo { of: first.id });
        let undone: BTreeSet<_> = earlier_undos.map(|undo| &undo.subject).collect();
        let moved: BTreeSet<String> = journal.chosen.values().flat_map(moved_on_a_pool).collect();
        let mut caller = journal.caller.clone();
        if journal.chosen.len() > 1 {
            // An undo names no node, so nobody has looked at each of them.
            caller.selection = Selection::InBulk;
        }
        let mut undos = Vec::new();
        for entry in journal.chosen.values() {
            undos.push(Undo {
                title: first.title(view.now()),
                is_the_first: undos.is_empty(),
                was_undone: undone.contains(&entry.subject),
                was_moved_on_a_pool: entry.subject.kind == Kind::Node && moved.contains(&entry.subject.name),
                ..Undo::new(entry.clone(), caller.clone())
            });
        }
        Ok(undos)
    }

    /// Says in the plan which command is taken back.
    fn announce(&self, cx: &mut Context) {
        if !self.is_the_first {
            return;
        }
        cx.notices.notes.push(format!("This takes back {}.", self.title).into());
        if self.entry.user != self.caller.user {
            cx.warn(WarningCode::OthersClaim, format!("{} is not yours; ask before you undo it", self.title));
        }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.entry.subject
    }

    pub(super) fn decide(&mut self, cx: &mut Context) -> Flow {
        self.announce(cx);
        let assessment = cx.assess(&self.entry.subject)?;
        let way_back = match self.way_back.take() {
            Some(way_back) => way_back,
            None => {
                let checked = self.check(&assessment, cx);
                // An undo that was cut short is finished. One that has been overtaken since is not repeated.
                let lifted_again = self.lifted() && !assessment.subject.bit().on;
                if self.was_undone && (checked.is_err() || lifted_again) {
                    return Ok(Report::new(format!("had {} undone already", self.entry.id)));
                }
                checked?;
                self.plan(&assessment)
            }
        };
        let way_back = self.way_back.insert(way_back);
        while let Some(operation) = way_back.first_mut() {
            self.results.push(operation.decide(cx)?.message);
            way_back.remove(0);
        }
        if let Some(node) = assessment.subject.node().filter(|_| self.entry.intent == Intent::Label) {
            let draft = skips::reversal(&self.entry, node).map_err(|why| self.refuse(&why))?;
            self.results.extend((!draft.is_empty()).then(|| "restored".to_owned()));
            apply(draft.because(format!("it undoes {}", self.entry.id)))?;
        }
        if self.entry.intent == Intent::Reset {
            let draft = self.reversal(cx)?;
            if !draft.is_empty() {
                self.results.push("restored".to_owned());
                // The markers show which controllers the hold has yet to tell.
                self.way_back = Some(self.plan(&assessment));
            }
            apply(draft.because(format!("it undoes {}", self.entry.id)))?;
        }
        Ok(Report::new(self.results.first().map_or("has nothing left to undo", String::as_str)))
    }

    fn refuse(&self, why: &str) -> Stop {
        let report = Report::new(format!(
            "{} cannot be undone on {}: {why}",
            self.title,
            self.entry.subject.argument()
        ));
        Stop::refused(report.hint(Hint::why(&self.entry.subject)))
    }

    fn on_subject(&self) -> impl Iterator<Item = &Write> {
        self.entry.writes.iter().filter(|write| write.object == self.entry.subject)
    }

    /// The holds on `object` before the deed's first change of them, and after its last.
    fn ledgers(&self, object: &ObjectRef) -> (Ledger, Ledger) {
        let parse = |text: Option<&str>| text.and_then(|text| Ledger::parse(text).ok()).unwrap_or_default();
        self.entry.values_of(object, ANNOTATION).unwrap_or_default().map(parse).into()
    }

    fn lifted(&self) -> bool {
        self.on_subject().filter_map(Write::bit).last() == Some(false)
    }

    fn check(&self, assessment: &Assessment, cx: &Context) -> Flow<()> {
        require_readable(assessment)?;
        self.require_the_callers_own_hold()?;
        if let Some(why) = self.entry.finality() {
            let Intent::Hold { holder } = &self.entry.intent else { return Err(self.refuse(&why)) };
            let release =
                Hint::release(&self.entry.subject).with("--holder", holder).to("to give the node back");
            let (_, report) = self.refuse(&why).into_ending();
            return Err(Stop::refused(Report { hints: vec![release], ..report }));
        }
        if self.on_subject().any(|write| write.uid != assessment.subject.meta().uid) {
            return Err(self.refuse("it has been deleted and created anew since"));
        }
        if matches!(self.entry.intent, Intent::Reset | Intent::Hold { .. } | Intent::Release) {
            let (before, after) = self.ledgers(&self.entry.subject);
            let ours = before
                .holds
                .iter()
                .chain(&after.holds)
                .map(|hold| hold.id().to_string())
                .chain([self.caller.claim().to_string()]);
            // If our command lifted a stranger's cordon, a claim of that id now is somebody's new cordon.
            let earlier =
                self.entry.holders.iter().filter(|id| !self.lifted() || !ClaimId::parse(id).is_foreign());
            let known: Vec<String> = ours.chain(earlier.cloned()).collect();
            let newcomers: Vec<_> = assessment
                .holders()
                .filter(|claim| claim.ends != Ends::Now && !known.contains(&claim.id.to_string()))
                .collect();
            if !newcomers.is_empty() {
                return Err(
                    self.refuse(&format!("{} came since", join(newcomers.iter().map(|claim| &claim.id))))
                );
            }
            // Each hold that the entry changed must be as it left it, or as it found it.
            let holders = before.active().chain(after.active()).map(|hold| hold.holder.as_str());
            let has_changed = |holder: &&str| {
                let (was, became) = (before.held_by(holder), after.held_by(holder));
                was != became
                    && assessment
                        .ledger
                        .held_by(holder)
                        .is_some_and(|now| ![was, became].contains(&Some(now)))
            };
            if let Some(holder) = holders.into_iter().find(has_changed) {
                return Err(self.refuse(&format!("hold/{holder} has been changed or taken anew since")));
            }
        }
        match (&self.entry.intent, assessment.subject.node()) {
            (Intent::Hold { holder }, Some(node)) => self.check_the_pool(holder, node, cx)?,
            (Intent::Leave { .. }, _) => self.require_the_same_maintenance(cx)?,
            (Intent::Reset, _) => drop(self.reversal(cx)?),
            (Intent::Label, Some(node)) => {
                drop(skips::reversal(&self.entry, node).map_err(|why| self.refuse(&why))?)
            }
            _ => {}
        }
        Ok(())
    }

    /// To join a new NodeMaintenance would drain the node again, which takes nothing back.
    fn require_the_same_maintenance(&self, cx: &Context) -> Flow<()> {
        for write in self.entry.writes.iter().filter(|write| write.object.kind == Kind::Maintenance) {
            let found = cx.view.get::<Maintenance>(&write.object).known()?;
            if !found.is_some_and(|found| found.meta.uid == write.uid && can_be_joined(found)) {
                let why = format!("{} has ended since; requestors add asks for a new one", write.object);
                return Err(self.refuse(&why));
            }
        }
        Ok(())
    }

    /// People who share an API name and a state folder share a journal too.
    fn require_the_callers_own_hold(&self) -> Flow<()> {
        let Intent::Hold { holder } = &self.entry.intent else { return Ok(()) };
        let (before, after) = self.ledgers(&self.entry.subject);
        let is_new = before.held_by(holder).is_none() && self.entry.user == self.caller.user;
        let taker = after.held_by(holder).filter(|_| is_new).and_then(|hold| self.caller.other_taker(hold));
        match taker {
            Some(taker) => {
                Err(self.refuse(&format!("{taker} took that hold, under the same user name as yours")))
            }
            None => Ok(()),
        }
    }

    /// A node's pause goes with its hold, so undo can take back both or neither.
    fn check_the_pool(&self, holder: &str, node: &Node, cx: &Context) -> Flow<()> {
        let (before, after) = self.ledgers(&self.entry.subject);
        let took_the_hold = before.held_by(holder).is_none() && after.held_by(holder).is_some();
        let lists_it = |pool: &&Pool| {
            let ledger = Ledger::of(&pool.meta).unwrap_or_default();
            ledger.held_by(holder).is_some_and(|hold| hold.nodes.contains(node.name()))
        };
        let pools = cx.view.optional(|| cx.view.all::<Pool>(Kind::Pool)).items;
        let Some(pool) = pools.into_iter().find(lists_it).map(|pool| pool.meta.reference()) else {
            return Ok(());
        };
        match (took_the_hold, self.was_moved_on_a_pool) {
            (true, false) => Err(self.refuse(&format!("{pool} has been paused for it since"))),
            (false, true) => {
                Err(self
                    .refuse(&format!("it paused {pool} for an older hold; that pause ends with the hold")))
            }
            _ => Ok(()),
        }
    }

    /// Puts back the markers. The bit and the holds go back through operations of their own.
    fn reversal(&self, cx: &Context) -> Flow<Draft> {
        let mut draft = Draft::default();
        for write in self.entry.writes.iter().rev() {
            let Some(object) = cx.view.get::<Object>(&write.object).known()? else {
                return Err(self.refuse(&format!("{} is gone", write.object)));
            };
            let is_field = |edit: &&Edit| !matches!(edit, Edit::Bit { .. }) && !is_holds(edit);
            for change in
                write.changes().iter().filter(|change| is_field(&&change.edit) && !self.is_told(&change.edit))
            {
                let back = change.edit.reversed();
                if change.edit.shows_in(object) {
                    draft = draft.revert(object, &change.edit);
                } else if !back.shows_in(object) {
                    return Err(self.refuse(&format!(
                        "{} has changed since (\"{}\" no longer holds)",
                        write.object, change.summary
                    )));
                }
            }
        }
        Ok(draft)
    }

    /// Whether the hold that stands after the undo needs this edit, and sees to it on its release.
    fn is_told(&self, edit: &Edit) -> bool {
        let ledger = self.ledgers(&self.entry.subject).1;
        match edit {
            Edit::Label { key, .. } => ledger.labels.contains(key),
            Edit::Annotation { key, .. } => is_removed_by_holds(key) && (self.lifted() || ledger.is_held()),
            _ => false,
        }
    }

    fn caller(&self, holder: &str) -> Caller {
        self.caller.as_holder(holder)
    }

    fn retake(&self, hold: &Hold) -> Take {
        let lifetime = hold.expires.map(|expires| expires.duration_since(hold.since));
        let terms = Terms {
            lifetime,
            keep_node: hold.keep_node,
            ..Terms::new(self.caller(&hold.holder), Reason(hold.reason.clone()))
        };
        let held_pool = self
            .entry
            .writes
            .iter()
            .any(|write| write.object.kind == Kind::Pool && write.object != self.entry.subject);
        Take::new(self.entry.subject.clone(), terms)
            .restoring(hold)
            .pausing_pool((held_pool || self.was_moved_on_a_pool) && self.entry.intent == Intent::Release)
    }

    fn plan(&self, assessment: &Assessment) -> Vec<Operation> {
        let subject = self.entry.subject.clone();
        let caller = self.caller.clone();
        let (before, after) = self.ledgers(&subject);
        match &self.entry.intent {
            Intent::Join { requestor } => {
                vec![Leave::new(subject, RequestorId::listed(requestor), caller, Vec::new()).into()]
            }
            Intent::Leave { requestor } => vec![
                Join::new(subject, RequestorId::listed(requestor), NewMaintenance::default(), false).into(),
            ],
            Intent::Hold { holder } => match before.held_by(holder) {
                Some(earlier) if assessment.ledger.held_by(holder).is_some() => {
                    vec![self.retake(earlier).into()]
                }
                None if after.held_by(holder).is_some() => {
                    let found_it_orphaned =
                        self.entry.holders.is_empty() && self.on_subject().all(|write| write.bit().is_none());
                    let release = Release::new(subject, self.caller(holder), Vec::new());
                    vec![release.keeping_the_bit(found_it_orphaned).into()]
                }
                _ => Vec::new(),
            },
            // The hold of --keep-cordon stays, since the cordon was on before too.
            Intent::Reset | Intent::Release => {
                let mut way_back: Vec<_> = before
                    .active()
                    .filter(|hold| after.held_by(&hold.holder) != Some(hold))
                    .map(|hold| self.retake(hold).into())
                    .collect();
                if way_back.is_empty() && self.lifted() {
                    let reason = Reason(format!("undo of {} ({})", self.entry.id, self.entry.command));
                    way_back.push(Take::new(subject, Terms::new(caller, reason)).into());
                }
                way_back
            }
            Intent::Step | Intent::Label | Intent::Run | Intent::Undo { .. } => Vec::new(),
        }
    }
}
