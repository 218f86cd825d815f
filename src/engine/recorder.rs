//! Records each write in the journal and as an Event. Neither may hold up or fail a change.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::apply::PARALLEL_WRITES;
use super::{AttemptFile, Journal, JournalError};
use crate::cluster::{Cluster, ClusterError, EntryError};
use crate::plan::Write;
use crate::snapshot::ObjectRef;
use crate::transition::{AttemptOutcome, JournalEntry};

/// Another nodemaint locks the journal for one line only.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const LOCK_POLL: Duration = Duration::from_millis(10);

pub(super) struct Recorder {
    journal: Option<Result<Journal, JournalError>>,
    /// Lines that wait for another process to unlock the journal.
    unwritten: RefCell<VecDeque<JournalEntry>>,
    /// The objects with a write that got no answer, and that may have landed or may yet.
    unanswered: RefCell<BTreeSet<ObjectRef>>,
    pub entry: Cell<Option<u64>>,
    /// No undo can take the entry back.
    pub is_final: Cell<bool>,
    events: RefCell<JoinSet<Result<(), ClusterError>>>,
    shared_entries: RefCell<JoinSet<Result<(), EntryError>>>,
    room: Rc<Semaphore>,
}

impl Recorder {
    pub fn new(server: Option<&str>) -> Self {
        Recorder {
            journal: server.map(Journal::of),
            unwritten: RefCell::default(),
            unanswered: RefCell::default(),
            entry: Cell::default(),
            is_final: Cell::default(),
            events: RefCell::default(),
            shared_entries: RefCell::default(),
            room: Rc::new(Semaphore::new(PARALLEL_WRITES)),
        }
    }

    /// If the journal is locked, the line is kept for a later try.
    pub fn journal(&self, entry: JournalEntry) -> Result<(), JournalError> {
        self.is_final.set(self.is_final.get() || entry.finality().is_some());
        // The object has a new version now, so no earlier write to it can land any more.
        for write in &entry.writes {
            self.unanswered.borrow_mut().remove(&write.object);
        }
        self.unwritten.borrow_mut().push_back(entry);
        match self.write_lines() {
            Err(JournalError::Locked(_)) => Ok(()),
            written => written,
        }
    }

    fn write_lines(&self) -> Result<(), JournalError> {
        let Some(journal) = &self.journal else { return Ok(()) };
        let journal = journal.as_ref().map_err(Clone::clone)?;
        let mut unwritten = self.unwritten.borrow_mut();
        while let Some(entry) = unwritten.front() {
            self.entry.set(Some(journal.append(self.entry.get(), entry.clone())?));
            unwritten.pop_front();
        }
        Ok(())
    }

    /// The last try for the lines that found the journal locked.
    pub async fn finish_journal(&self) -> Result<(), JournalError> {
        let started = Instant::now();
        while !self.unwritten.borrow().is_empty() {
            match self.write_lines() {
                Err(JournalError::Locked(_)) if started.elapsed() < LOCK_PATIENCE => sleep(LOCK_POLL).await,
                written => return written,
            }
        }
        Ok(())
    }

    pub fn note_unanswered(&self, write: &Write) {
        self.unanswered.borrow_mut().insert(write.object.clone());
    }

    /// Leaves word for `undo` of what the journal does not show.
    pub fn finish_attempt(&self, attempt: &AttemptFile) {
        let outcome = if let Some(object) = self.unanswered.borrow().first() {
            Some(AttemptOutcome::Unanswered(object.clone()))
        } else if !self.unwritten.borrow().is_empty() {
            Some(AttemptOutcome::NotJournaled)
        } else if self.entry.get().is_none() {
            Some(attempt.nothing_changed())
        } else {
            None
        };
        attempt.end(outcome);
    }

    pub fn announce(&self, cluster: &Cluster, write: &Write, command: &str, message: String) {
        let capitalized =
            |word: &str| word.get(..1).unwrap_or_default().to_uppercase() + word.get(1..).unwrap_or_default();
        let reason: String =
            std::iter::once("nodemaint").chain(command.split(' ')).map(capitalized).collect();
        let (cluster, write, room) = (cluster.clone(), write.clone(), Rc::clone(&self.room));
        self.events.borrow_mut().spawn_local(async move {
            let _permit = room.acquire().await;
            cluster.post_event(&write.object, &write.uid, &reason, &message).await
        });
    }

    /// Tells the node's shared history of a change to its NodeMaintenance.
    pub fn share(&self, cluster: &Cluster, entry: &JournalEntry, user: &str) {
        let Some(shared) = entry.for_the_nodes_history(user) else { return };
        let (cluster, node, room) = (cluster.clone(), entry.subject.clone(), Rc::clone(&self.room));
        self.shared_entries.borrow_mut().spawn_local(async move {
            let _permit = room.acquire().await;
            cluster.add_to_history(&node, &shared).await
        });
    }

    /// Waits for those entries. After one that failed, the rest are not waited for.
    pub async fn finish_sharing(&self) -> Result<(), EntryError> {
        let mut entries = self.shared_entries.take();
        while let Some(added) = entries.join_next().await {
            added.unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    /// Waits for the Events. After one that failed, the rest are not waited for.
    pub async fn finish_events(&self) -> Result<(), ClusterError> {
        let mut events = self.events.take();
        while let Some(posted) = events.join_next().await {
            posted.unwrap_or(Ok(()))?;
        }
        Ok(())
    }
}
