//! Sends one write, finds out what became of it, and records it in the journal and as an Event.

use futures::stream::{self, StreamExt};

use super::flag::Flag;
use super::job::{Job, UnconfirmedWrite};
use super::{Deadline, Engine, Options, Outcome, failure, within};
use crate::cluster::{Cluster, WriteResult};
use crate::plan::{Action, Write};
use crate::snapshot::Query;
use crate::transition::{Caller, Ending, Intent, JournalEntry, Report, only_keeps_notes};
use crate::words::join;

pub(super) const PARALLEL_WRITES: usize = 16;

/// `None` if the object cannot be read.
async fn has_landed(cluster: &Cluster, write: &Write) -> Option<bool> {
    let listing = cluster.read(&Query::object(&write.object)).await.ok()?;
    listing.gap.is_none().then(|| write.shows_in(listing.objects.first()))
}

async fn write_and_check(cluster: &Cluster, write: &Write, stop: &Flag) -> WriteResult {
    match cluster.write(write, false, stop.raised()).await {
        WriteResult::Unknown(why) => match has_landed(cluster, write).await {
            Some(true) => WriteResult::Applied,
            Some(false) => WriteResult::Lost(why),
            None => WriteResult::Unknown(why),
        },
        result => result,
    }
}

impl Engine<'_> {
    pub(super) async fn send(
        &self,
        cluster: &Cluster,
        job: &Job,
        write: &Write,
        stop: &Flag,
        deadline: Option<Deadline>,
    ) -> WriteResult {
        if let Some(attempt) = &self.options.attempt {
            attempt.note_a_write();
        }
        let result = within(deadline, write_and_check(cluster, write, stop))
            .await
            .unwrap_or_else(|timed_out| WriteResult::TimedOut(timed_out.to_string()));
        match result {
            WriteResult::Applied => self.record(cluster, job, write),
            WriteResult::Unknown(_) | WriteResult::Lost(_) | WriteResult::TimedOut(_) => {
                self.recorder.note_unanswered(write);
            }
            WriteResult::Conflict
            | WriteResult::Blocked(_)
            | WriteResult::Error(_)
            | WriteResult::Withheld => {}
        }
        result
    }

    /// Credits the job with its lost writes that have landed since. True if there is one.
    pub(super) async fn collect_late_writes(&self, cluster: &Cluster, job: &mut Job) -> bool {
        let before = job.outcome.writes.len();
        let mut at = 0;
        while let Some(unconfirmed) = job.unconfirmed_writes.get(at) {
            match within(job.deadline(self.options.timeout), has_landed(cluster, &unconfirmed.write))
                .await
                .ok()
                .flatten()
            {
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
        if matches!(write.action, Action::Evict { .. }) && job.intent != Intent::Run {
            self.ui.progress(&format!("evicting {}", write.object));
        } else if job.operation.reports_each_write() {
            let what = join(write.lines().into_iter().map(|(summary, _)| summary));
            self.ui.progress(&format!("{}: {what}", write.object));
        }
        let entry = JournalEntry {
            id: 0,
            time: cluster.now(),
            user: self.options.caller.user.clone(),
            command: self.options.command.clone(),
            subject: job.outcome.subject.clone(),
            intent: job.intent.clone(),
            holders: job.holders.clone(),
            writes: vec![write.clone()],
            note: write.note.clone(),
        };
        self.recorder.share(cluster, &entry, self.options.caller.name());
        if let Err(error) = self.recorder.journal(entry) {
            self.warn_of_the_journal(&error);
        }
        if job.intent == Intent::Run && only_keeps_notes(write) {
            return;
        }
        let Options { caller: Caller { user, .. }, command, .. } = &self.options;
        let mut changes: Vec<_> = write.lines().iter().map(|(what, why)| format!("{what} ({why})")).collect();
        changes.extend(Some(write.note.describe()).filter(|note| !note.is_empty()));
        let message = format!("{user} ran kubectl nodemaint {command}: {}", changes.join("; "));
        self.recorder.announce(cluster, write, command, message);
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
            let object = &write.object;
            let (ending, message) = match cluster.write(&write, true, std::future::pending()).await {
                WriteResult::Applied | WriteResult::Withheld => continue,
                WriteResult::Conflict if write.removes_a_pod() => continue,
                WriteResult::Conflict => {
                    (Ending::Failed, format!("{object} changed during the dry run; run it again"))
                }
                WriteResult::Blocked(why) => {
                    (Ending::Waiting, format!("the server would not evict {object} now: {why}"))
                }
                WriteResult::Unknown(why) | WriteResult::Lost(why) | WriteResult::TimedOut(why) => {
                    (Ending::Failed, format!("the dry run of {object} failed: {why}"))
                }
                WriteResult::Error(error) => return preview.end(Ending::Failed, failure(&error)),
            };
            preview.end(ending, Report::new(message));
        }
    };
    stream::iter(previews).for_each_concurrent(PARALLEL_WRITES, send_all).await;
}
