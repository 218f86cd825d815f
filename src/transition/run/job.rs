//! What a run does to each node, and what a node's record says of that.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::claim::job_record::{JobRecord, JobRecords, JobState};
use crate::claim::{Hold, Ledger};
use crate::snapshot::{Node, View};
use crate::words::digest;

/// From a salt and a secret to a text from which the secret is slow to guess.
pub(crate) type SlowHash = fn(&str, &[u8]) -> String;

/// Runs with the same holder, reason, done label and command line do the same job.
pub(crate) struct Job {
    pub holder: String,
    pub reason: String,
    pub done_label: Option<(String, String)>,
    /// The program's name.
    pub command: String,
    /// A quick hash of all that makes the job, so it must not leave this computer.
    pub(super) secret: String,
    /// The same of the scripts that the command line names.
    script: Option<String>,
    slow_hash: SlowHash,
    /// By salt and secret.
    hashes: Mutex<BTreeMap<(String, String), String>>,
}

/// How far a rollout has got on one node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Standing {
    ToDo,
    /// This run began the command, and never noted its end.
    Begun {
        run: String,
    },
    /// The command is not to be repeated, but the node has yet to be back, verified and released.
    Succeeded,
    Done,
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} as {}", self.command, self.holder)
    }
}

impl Job {
    /// `words` are the program and its arguments.
    pub fn new(
        holder: &str,
        reason: &str,
        done_label: Option<(String, String)>,
        words: &[&[u8]],
        slow_hash: SlowHash,
    ) -> Self {
        let label = done_label.as_ref().map(|(key, value)| format!("{key}={value}")).unwrap_or_default();
        let mut parts = vec![holder.as_bytes(), reason.as_bytes(), label.as_bytes()];
        parts.extend(words);
        let program = String::from_utf8_lossy(words.first().copied().unwrap_or_default());
        Job {
            holder: holder.to_owned(),
            reason: reason.to_owned(),
            command: program.rsplit('/').next().unwrap_or_default().to_owned(),
            secret: digest(parts),
            script: None,
            done_label,
            slow_hash,
            hashes: Mutex::default(),
        }
    }

    pub fn with_scripts(self, texts: &[Vec<u8>]) -> Self {
        Job { script: (!texts.is_empty()).then(|| digest(texts)), ..self }
    }

    fn hash(&self, salt: &str, secret: &str) -> String {
        let mut hashes = self.hashes.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = hashes.entry((salt.to_owned(), secret.to_owned()));
        entry.or_insert_with(|| format!("{salt}:{}", (self.slow_hash)(salt, secret.as_bytes()))).clone()
    }

    /// The job's name in the cluster.
    pub(super) fn id(&self, salt: &str) -> String {
        self.hash(salt, &self.secret)
    }

    pub(super) fn script_id(&self, salt: &str) -> Option<String> {
        Some(self.hash(salt, self.script.as_ref()?))
    }

    /// The salt of a record that may be of this job. Only such a record is worth a slow hash.
    pub(super) fn salt_in<'r>(&self, record: &'r JobRecord) -> Option<&'r str> {
        let may_be_ours = record.holder == self.holder && record.command == self.command;
        salt_of(&record.job).filter(|_| may_be_ours)
    }

    pub(super) fn made(&self, record: &JobRecord) -> bool {
        self.salt_in(record).is_some_and(|salt| self.id(salt) == record.job)
    }

    /// Whether the script has been edited since the record was written.
    pub(super) fn has_changed_since(&self, record: &JobRecord) -> bool {
        let ours = self.salt_in(record).and_then(|salt| self.script_id(salt));
        ours.is_some() && record.script.is_some() && ours != record.script
    }

    /// Of any rollout.
    pub(super) fn record_on(&self, node: &Node) -> Option<JobRecord> {
        JobRecords::of(&node.meta).ok()?.jobs.into_iter().rfind(|record| self.made(record))
    }

    /// The hold that a run with this holder and reason has taken. One that was taken by hand is not.
    pub(super) fn hold_on(&self, node: &Node) -> Option<Hold> {
        let ledger = Ledger::of(&node.meta).ok()?;
        ledger.held_by(&self.holder).filter(|hold| hold.is_a_runs() && hold.reason == self.reason).cloned()
    }

    /// Whether the last run that had the hold did this job.
    fn took(&self, hold: &Hold) -> bool {
        let Some(rollout) = &hold.rollout else { return true };
        match salt_of(&rollout.digest) {
            Some(salt) => self.id(salt) == rollout.digest,
            None => self.secret == rollout.digest,
        }
    }

    /// Another job's hold, under which a later command has failed or was cut short. That may have undone this job.
    pub(super) fn later_failure(&self, node: &Node, view: &View) -> Option<String> {
        let ledger = Ledger::of(&node.meta).ok()?;
        let records = JobRecords::of(&node.meta).ok()?.jobs;
        let own_place = records.iter().rposition(|record| self.made(record));
        for hold in ledger.active() {
            let Some(failure) = hold.unfinished_work() else { continue };
            let place = records.iter().rposition(|record| record.holder == hold.holder);
            let is_later = own_place.is_none() || place > own_place;
            if is_later && !hold.has_a_live_run(view) {
                return Some(format!("{} has it after later work: {}", hold.id(), failure.message));
            }
        }
        None
    }

    /// What the node has under the done label's key.
    pub(super) fn label_on(&self, node: &Node) -> Option<String> {
        let (key, _) = self.done_label.as_ref()?;
        node.meta.label(key).map(str::to_owned)
    }

    pub(super) fn has_its_label(&self, node: &Node) -> bool {
        self.done_label.as_ref().is_some_and(|(key, value)| node.meta.label(key) == Some(value))
    }

    /// The one answer to whether a node is done. The records of earlier generations do not count.
    pub(super) fn standing(&self, node: &Node, generation: u64) -> Standing {
        let records = JobRecords::of(&node.meta).unwrap_or_default();
        let own = records.jobs.iter().rfind(|record| record.generation >= generation && self.made(record));
        let hold = self.hold_on(node);
        let has_other_work_half_done = match records.last_of(&self.holder) {
            Some(last) => last.state != JobState::Done && Some(last) != own,
            None => hold.as_ref().is_some_and(|hold| hold.unfinished_work().is_some()),
        };
        if hold.is_some() && has_other_work_half_done {
            return Standing::ToDo;
        }
        let has_the_label = self.has_its_label(node);
        let is_done = match own {
            None => has_the_label,
            Some(record) => {
                let is_relabelled = record.label != self.label_on(node);
                match record.state {
                    // The script may have been mended because that command did not do its work.
                    JobState::Begun | JobState::Succeeded if self.has_changed_since(record) => false,
                    JobState::Begun => return Standing::Begun { run: record.run.clone() },
                    JobState::Succeeded if has_the_label || !is_relabelled => return Standing::Succeeded,
                    JobState::Succeeded => false,
                    // A person has finished the work, and says so with the label.
                    JobState::Failed => has_the_label && is_relabelled && hold.is_none(),
                    JobState::Done => has_the_label || self.done_label.is_none(),
                }
            }
        };
        match hold {
            _ if !is_done => Standing::ToDo,
            Some(hold) if self.took(&hold) => Standing::Succeeded,
            _ => Standing::Done,
        }
    }
}

fn salt_of(id: &str) -> Option<&str> {
    Some(id.split_once(':')?.0)
}
