//! Gives records to the nodes of a rollout that was left unfinished before nodes had records.
//!
//! Such a rollout shows in its holds, in the shared history, and in a progress file on the computer that ran it.
//! Its records have the generation 0, and a new rollout begins at 1.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::job::Job;
use super::options::RunOptions;
use super::rollout::{LatestRollout, Rollout, sample_of};
use crate::claim::job_record::{JobRecord, JobRecords, JobState};
use crate::claim::{Hold, history};
use crate::snapshot::{Node, ObjectRef, View};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Report, Targets};
use crate::words::{digest, join};

/// A progress file of version 1.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct ProgressFile {
    version: u32,
    id: String,
    started: Timestamp,
    /// The UIDs of the nodes on which the command succeeded.
    #[serde(skip)]
    succeeded: BTreeSet<String>,
}

impl ProgressFile {
    pub fn name(server: &str, job: &Job, targets: &Targets) -> String {
        let nodes = match targets {
            Targets::Named(nodes) => join(BTreeSet::from_iter(nodes)),
            Targets::Matching(selector) => selector.to_string(),
        };
        digest([server, &job.secret, &nodes])
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (header, uids) = text.split_once('\n')?;
        let mut file: ProgressFile = serde_json::from_str(header).ok()?;
        file.succeeded = uids.lines().map(str::to_owned).collect();
        (file.version == 1).then_some(file)
    }
}

/// Writes one node's record.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Migrate {
    node: ObjectRef,
    uid: String,
    record: JobRecord,
}

impl Migrate {
    /// Empty unless such a rollout of the job is left.
    pub(super) fn all(
        options: &RunOptions,
        file: Option<&ProgressFile>,
        selected: &[&Node],
        fleet: &[&Node],
        view: &View,
    ) -> Vec<Self> {
        let job = &options.job;
        let holds = fleet.iter().filter_map(|node| old_hold(job, node));
        let mut starts: Vec<(Timestamp, String)> = Vec::new();
        for hold in holds {
            starts.push(hold.rollout.map_or((hold.since, String::new()), |note| (note.started, note.id)));
        }
        starts.extend(file.map(|file| (file.started, file.id.clone())));
        let Some((started, id)) = starts.iter().min().cloned() else { return Vec::new() };
        if options.restart || LatestRollout::of(job, fleet).generation() > Some(0) {
            return Vec::new();
        }
        let rollout = Rollout { id, started, ..Rollout::new(options, 0, fleet, view.now()) };
        let old = OldRollout { job, file, starts };

        let is_left = |node: &&&Node| old.state_of(node).is_none();
        let left: Vec<&str> = selected.iter().filter(is_left).map(|node| node.name()).collect();
        let mut all = Vec::new();
        for node in fleet.iter().filter(|node| job.record_on(node).is_none()) {
            let Some((state, time)) = old.state_of(node) else { continue };
            let hold = old_hold(job, node);
            let record = JobRecord {
                run: hold.as_ref().and_then(|hold| hold.run.clone()).map(|run| run.id).unwrap_or_default(),
                before: hold.and_then(|hold| hold.before).map(|before| *before),
                left: sample_of(&left),
                script: None,
                ..rollout.record(options, node, state, time)
            };
            all.push(Migrate { node: node.meta.reference(), uid: node.meta.uid.clone(), record });
        }
        all
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.view.node(&self.node.name).known()?.filter(|node| node.meta.uid == self.uid);
        if let Some(node) = node
            && let Ok(mut records) = JobRecords::of(&node.meta)
            && records.jobs.iter().all(|record| record.job != self.record.job)
        {
            records.push(self.record.clone());
            let draft = records.store(&node.meta).worded("record the earlier run");
            apply(draft.because("no rerun is to repeat its successes"))?;
        }
        Ok(Report::new("has its record"))
    }
}

/// Such a hold names its job by the quick hash, or not at all.
fn old_hold(job: &Job, node: &Node) -> Option<Hold> {
    job.hold_on(node).filter(|hold| hold.rollout.as_ref().is_none_or(|note| note.digest == job.secret))
}

struct OldRollout<'r> {
    job: &'r Job,
    file: Option<&'r ProgressFile>,
    /// The start and the id of each of its parts.
    starts: Vec<(Timestamp, String)>,
}

impl OldRollout<'_> {
    /// With the time of its last change. `None` for a node on which the command has not run.
    fn state_of(&self, node: &Node) -> Option<(JobState, Timestamp)> {
        let file = self.file.filter(|file| file.succeeded.contains(&node.meta.uid));
        let hold = old_hold(self.job, node);
        if let Some(hold) = &hold {
            match (hold.succeeded, &hold.failure, &hold.run) {
                (Some(time), ..) => return Some((JobState::Succeeded, time)),
                (None, Some(failure), _) => return Some((JobState::Failed, failure.time)),
                _ if hold.before.is_none() => {}
                _ if file.is_some() => return Some((JobState::Succeeded, hold.since)),
                (None, None, Some(run)) => return Some((JobState::Begun, run.renewed)),
                (None, None, None) => return Some((JobState::Failed, hold.since)),
            }
        }
        let (entries, _) = history::read(&node.meta);
        let success = entries.iter().rfind(|entry| self.is_its_success(entry));
        let time = success.map(|entry| entry.time).or(file.map(|file| file.started))?;
        if self.job.done_label.is_some() && !self.job.has_its_label(node) && hold.is_none() {
            return None;
        }
        // A hold that a person has ended proves no `--verify`.
        let later =
            entries.iter().skip_while(|entry| success.is_none_or(|success| success != *entry)).skip(1);
        let mut of_the_holder = later.filter(|entry| entry.note.holder.as_ref() == Some(&self.job.holder));
        let was_ended_by_hand = of_the_holder.next().is_some_and(|entry| entry.action != "run");
        let is_done = hold.is_none() && !was_ended_by_hand;
        Some((if is_done { JobState::Done } else { JobState::Succeeded }, time))
    }

    fn is_its_success(&self, entry: &history::HistoryEntry) -> bool {
        let Some((job, rollout)) = entry.note.success.as_ref().and_then(|text| text.split_once('/')) else {
            return false;
        };
        job == self.job.secret && self.starts.iter().any(|(start, id)| id == rollout || entry.time > *start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Version 0.1 wrote the fixture, under this name.
    #[test]
    fn a_progress_file_of_version_1_is_found_and_opens_whole() {
        let words: [&[u8]; 3] = [b"sh", b"-c", b"echo $NODE >> ran; [ $NODE != c ] || [ -e go ]"];
        let job = Job::new("fw", "flash", None, &words, |_, _| String::new());
        let nodes = Targets::Named(["a", "b", "c", "d"].map(ObjectRef::node).to_vec());
        assert_eq!(ProgressFile::name("https://127.0.0.1:37623", &job, &nodes), "0b18f669b5f8a37b");

        let file = ProgressFile::parse(include_str!("../../../tests/fixtures/rollout-v1/progress")).unwrap();
        assert_eq!(file.id, "11813964537988350743");
        assert_eq!(file.started.to_string(), "2027-01-04T04:32:08Z");
        assert_eq!(file.succeeded.len(), 2);
    }
}
