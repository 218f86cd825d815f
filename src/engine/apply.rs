//! Sends one write, finds out what became of it, and records it in the journal and as an Event.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::stream::{self, StreamExt};
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::job::{Job, UnconfirmedWrite};
use super::{Engine, Journal, JournalError, Options, Outcome, failure};
use crate::cluster::{Cluster, ClusterError, Written};
use crate::plan::{Action, Write};
use crate::snapshot::Query;
use crate::transition::{Ending, JournalEntry, Report};
use crate::words::join;

pub(super) const PARALLEL_WRITES: usize = 16;

/// What became of a write, once a missing answer has been checked against the object.
pub(super) enum WriteResult {
    Applied,
    Conflict,
    Blocked(String),
    /// The answer was an error or never came, and the object shows no change.
    Lost(String),
    /// The answer never came, and the object cannot be read.
    Unknown(String),
    Error(ClusterError),
    /// It was not sent, since the user has asked to stop.
    Withheld,
}

/// `None` if the object cannot be read.
async fn has_landed(cluster: &Cluster, write: &Write) -> Option<bool> {
    let listing = cluster.read(&Query::object(&write.object)).await.ok()?;
    listing.gap.is_none().then(|| write.shows_in(listing.objects.first()))
}

impl Engine<'_> {
    pub(super) async fn send(&self, cluster: &Cluster, job: &Job, write: &Write) -> WriteResult {
        let result = match cluster.write(write, false).await {
            Ok(Written::Applied) => WriteResult::Applied,
            Ok(Written::Conflict) => WriteResult::Conflict,
            Ok(Written::Blocked(why)) => WriteResult::Blocked(why),
            Ok(Written::Uncertain(why)) => match has_landed(cluster, write).await {
                Some(true) => WriteResult::Applied,
                Some(false) => WriteResult::Lost(why),
                None => WriteResult::Unknown(why),
            },
            Err(error) => WriteResult::Error(error),
        };
        if matches!(result, WriteResult::Applied) {
            self.record(cluster, job, write);
        }
        result
    }

    /// Credits the job with its lost writes that have landed since. True if there is one.
    pub(super) async fn collect_late_writes(&self, cluster: &Cluster, job: &mut Job) -> bool {
        let before = job.outcome.writes.len();
        let mut at = 0;
        while let Some(unconfirmed) = job.unconfirmed_writes.get(at) {
            match has_landed(cluster, &unconfirmed.write).await {
                Some(true) => {
                    let UnconfirmedWrite { write, then } = job.unconfirmed_writes.remove(at);
                    self.record(cluster, job, &write);
                    job.note_applied(write);
                    then.into_iter().for_each(|then| job.operation = then);
                    at = 0;
                }
                Some(false) => at += 1,
                None => break,
            }
        }
        job.outcome.writes.len() > before
    }

    fn record(&self, cluster: &Cluster, job: &Job, write: &Write) {
        if matches!(write.action, Action::Evict { .. }) {
            self.ui.progress(&format!("evicting {}", write.object));
        } else if job.operation.reports_each_write() {
            let what = join(write.lines().into_iter().map(|(summary, _)| summary));
            self.ui.progress(&format!("{}: {what}", write.object));
        }
        let entry = JournalEntry {
            id: 0,
            time: Timestamp::now(),
            user: self.options.user.clone(),
            command: self.options.command.clone(),
            subject: job.outcome.subject.clone(),
            intent: job.intent.clone(),
            holders: job.holders.clone(),
            writes: vec![write.clone()],
        };
        if let Err(error) = self.recorder.journal(entry) {
            self.warn_once(&format!("{error}; history and undo will not know of this change"));
        }
        let Options { user, command, .. } = &self.options;
        let changes: Vec<_> = write.lines().iter().map(|(what, why)| format!("{what} ({why})")).collect();
        let message = format!("{user} ran kubectl nodemaint {command}: {}", changes.join("; "));
        self.recorder.announce(cluster, write, command, message);
    }
}

/// Neither the journal nor an Event may hold up or fail a change.
pub(super) struct Recorder {
    journal: Option<Result<Journal, JournalError>>,
    pub entry: Cell<Option<u64>>,
    /// No undo can take the entry back.
    pub is_final: Cell<bool>,
    events: RefCell<JoinSet<Result<(), ClusterError>>>,
    room: Rc<Semaphore>,
}

impl Recorder {
    pub fn new(server: Option<&str>) -> Self {
        let room = Rc::new(Semaphore::new(PARALLEL_WRITES));
        Recorder {
            journal: server.map(Journal::of),
            entry: Cell::default(),
            is_final: Cell::default(),
            events: RefCell::default(),
            room,
        }
    }

    fn journal(&self, entry: JournalEntry) -> Result<(), JournalError> {
        self.is_final.set(self.is_final.get() || entry.finality().is_some());
        let Some(journal) = &self.journal else { return Ok(()) };
        self.entry.set(Some(journal.as_ref().map_err(Clone::clone)?.append(self.entry.get(), entry)?));
        Ok(())
    }

    fn announce(&self, cluster: &Cluster, write: &Write, command: &str, message: String) {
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

    /// Waits for the Events. After one that failed, the rest are not waited for.
    pub async fn finish(&self) -> Option<ClusterError> {
        let mut events = self.events.take();
        while let Some(posted) = events.join_next().await {
            if let Ok(Err(error)) = posted {
                return Some(error);
            }
        }
        None
    }
}

/// Each write goes through authorization, admission and validation, and none is stored.
pub(super) async fn dry_run_on_server(cluster: &Cluster, previews: &mut [Outcome]) {
    let send_all = async |preview: &mut Outcome| {
        for (write, _) in preview.writes.clone() {
            // An object that only the preview created has no version, and the server does not know it.
            if write.version.is_empty() && !matches!(write.action, Action::Create { .. }) {
                continue;
            }
            let (ending, message) = match cluster.write(&write, true).await {
                Ok(Written::Applied) => continue,
                Ok(Written::Conflict) if write.removes_a_pod() => continue,
                Ok(Written::Blocked(why)) => {
                    (Ending::Waiting, format!("the server would not evict {} now: {why}", write.object))
                }
                Ok(Written::Conflict) => {
                    (Ending::Failed, format!("{} changed during the dry run; run it again", write.object))
                }
                Ok(Written::Uncertain(why)) => {
                    (Ending::Failed, format!("the dry run of {} failed: {why}", write.object))
                }
                Err(error) => return preview.end(Ending::Failed, failure(&error)),
            };
            preview.end(ending, Report::new(message));
        }
    };
    stream::iter(previews).for_each_concurrent(PARALLEL_WRITES, send_all).await;
}
