//! A node's record of each recent job of `run`. Nothing else decides whether a node is done.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::rollout::Baseline;
use crate::plan::Draft;
use crate::snapshot::Meta;

pub(crate) const ANNOTATION: &str = "kubectl-nodemaint/jobs";
const VERSION: u64 = 1;
const MOST_RECORDS: usize = 8;

/// What a newer nodemaint has added within this version. A rewrite keeps it.
type UnknownFields = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum JobState {
    /// The command may be running.
    #[default]
    Begun,
    /// The command has succeeded, and the node has yet to be back and verified.
    Succeeded,
    Failed,
    /// Only a run writes this, in the patch that releases its hold.
    Done,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobRecord {
    pub holder: String,
    /// The program's name. Its arguments may hold a secret.
    pub command: String,
    /// A salt, a colon, and a slow hash of the holder, the reason, the done label and the command with its arguments.
    pub job: String,
    /// The same hash of the scripts that the command line names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    pub rollout: String,
    pub started: Timestamp,
    /// It grows with each new rollout of the job, so no clock is needed to order them.
    pub generation: u64,
    /// The `-l` that selected the node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    pub state: JobState,
    /// When it was written, by the server's clock.
    pub time: Timestamp,
    /// The run that wrote it.
    pub run: String,
    /// The value that the done label's key had then. Later work that changes it voids a success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Baseline>,
    /// Some of the rollout's other nodes that were not done then. They show any computer that it has not ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The annotation's content. The record that was written last comes last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct JobRecords {
    version: u64,
    pub jobs: Vec<JobRecord>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum JobRecordsError {
    #[error("its annotation {ANNOTATION} needs a newer nodemaint")]
    Newer,
    #[error(
        "its annotation {ANNOTATION} is damaged; remove it with kubectl annotate, and the node counts as not done"
    )]
    Damaged,
}

impl JobRecords {
    pub fn of(meta: &Meta) -> Result<Self, JobRecordsError> {
        let Some(text) = meta.annotation(ANNOTATION) else { return Ok(JobRecords::default()) };
        match serde_json::from_str::<JobRecords>(text) {
            Ok(records) if records.version == VERSION => return Ok(records),
            _ => {}
        }
        let value: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        match value["version"].as_u64() {
            Some(version) if version > VERSION => Err(JobRecordsError::Newer),
            _ => Err(JobRecordsError::Damaged),
        }
    }

    pub fn last_of(&self, holder: &str) -> Option<&JobRecord> {
        self.jobs.iter().rfind(|record| record.holder == holder)
    }

    /// The oldest record of a finished job makes room, or else the oldest of all.
    pub fn push(&mut self, record: JobRecord) {
        while self.jobs.len() >= MOST_RECORDS {
            let oldest_done = self.jobs.iter().position(|old| old.state == JobState::Done);
            self.jobs.remove(oldest_done.unwrap_or(0));
        }
        self.jobs.push(record);
    }

    pub fn store(mut self, meta: &Meta) -> Draft {
        self.version = VERSION;
        Draft::default().annotation(meta, ANNOTATION, serde_json::to_string(&self).ok().as_deref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Kind;
    use crate::testing::objects::{annotated, meta};

    fn read(text: &str) -> Result<JobRecords, JobRecordsError> {
        JobRecords::of(&annotated(meta(Kind::Node, "n1"), ANNOTATION, text))
    }

    #[test]
    fn a_version_1_annotation_opens_whole() {
        let text = include_str!("../../tests/fixtures/jobs-v1.json").trim_end();
        let records = read(text).unwrap();
        assert!(records.jobs.iter().all(|record| record.unknown.is_empty()));
        assert_eq!(serde_json::to_string(&records).unwrap(), text);
    }

    #[test]
    fn a_newer_annotation_is_told_from_a_damaged_one() {
        assert_eq!(read(r#"{"version":2,"jobs":7}"#), Err(JobRecordsError::Newer));
        for text in ["", "{", "[]", r#"{"jobs":[]}"#, r#"{"version":1,"jobs":[{}]}"#] {
            assert_eq!(read(text), Err(JobRecordsError::Damaged), "{text}");
        }
    }

    #[test]
    fn an_unfinished_job_outlasts_finished_ones() {
        let mut records = JobRecords::default();
        records.push(JobRecord { state: JobState::Failed, ..JobRecord::default() });
        for _ in 0..2 * MOST_RECORDS {
            records.push(JobRecord { state: JobState::Done, ..JobRecord::default() });
        }
        assert_eq!((records.jobs.len(), records.jobs[0].state), (MOST_RECORDS, JobState::Failed));
    }
}
