//! Finds, from the nodes' records alone, whether a run continues a rollout of its job or begins a new one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::job::{Job, Standing};
use super::options::RunOptions;
use crate::claim::hold::whole_second;
use crate::claim::job_record::{JobRecord, JobRecords, JobState};
use crate::claim::rollout::RolloutNote;
use crate::snapshot::Node;

/// After this long with no new record, nobody can tell a rerun from a new round of the same job.
pub(super) const LONGEST_IDLE: SignedDuration = SignedDuration::from_hours(14 * 24);
/// Of the nodes that are left, a record names so many.
const MOST_NAMED: usize = 32;

/// A run together with the reruns that continue it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Rollout {
    pub id: String,
    pub started: Timestamp,
    pub generation: u64,
    pub salt: String,
}

/// How far a rollout is, for the holds and the records that a stage writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RolloutProgress {
    pub(super) total: usize,
    pub(super) done: usize,
    pub(super) failed: usize,
    pub(super) left: Vec<String>,
}

/// The records of a job's latest generation.
pub(super) struct LatestRollout<'a> {
    pub records: BTreeMap<&'a str, (&'a Node, JobRecord)>,
    /// The nodes that it has selected, and that are neither done nor gone. It has ended if there are none.
    pub left: BTreeSet<&'a str>,
}

impl<'a> LatestRollout<'a> {
    pub fn of(job: &Job, fleet: &[&'a Node]) -> Self {
        let mut records = BTreeMap::new();
        for node in fleet {
            records.extend(job.record_on(node).map(|record| (node.name(), (*node, record))));
        }
        let generation = records.values().map(|(_, record)| record.generation).max().unwrap_or_default();
        records.retain(|_, (_, record)| record.generation == generation);

        let mut last_named = BTreeMap::<&str, Timestamp>::new();
        for (_, record) in records.values() {
            for name in &record.left {
                let time = last_named.entry(name).or_insert(record.time);
                *time = record.time.max(*time);
            }
        }
        let mut left = BTreeSet::new();
        for node in fleet {
            // A younger node of that name is another machine.
            let is_named = last_named
                .get(node.name())
                .is_some_and(|time| node.meta.creation_timestamp.is_none_or(|created| created <= *time));
            let is_selected = is_named || records.contains_key(node.name());
            if is_selected && job.standing(node, generation) != Standing::Done {
                left.insert(node.name());
            }
        }
        LatestRollout { records, left }
    }

    pub fn generation(&self) -> Option<u64> {
        self.records.values().next().map(|(_, record)| record.generation)
    }

    pub fn last_write(&self) -> Option<Timestamp> {
        self.records.values().map(|(_, record)| record.time).max()
    }

    /// `None` if it has ended. Runs that began side by side have two ids, and the earlier one is used.
    pub fn to_continue(&self, job: &Job) -> Option<Rollout> {
        let records = self.records.values().map(|(_, record)| record);
        let first = records.min_by_key(|record| (record.started, &record.rollout))?;
        let rollout = Rollout {
            id: first.rollout.clone(),
            started: first.started,
            generation: first.generation,
            salt: job.salt_in(first)?.to_owned(),
        };
        (!self.left.is_empty()).then_some(rollout)
    }
}

impl Rollout {
    /// A holder's jobs with one program share a salt, so that a plan needs one slow hash and not one for each node.
    pub fn new(options: &RunOptions, generation: u64, fleet: &[&Node], now: Timestamp) -> Self {
        let mut records = fleet.iter().flat_map(|node| JobRecords::of(&node.meta).unwrap_or_default().jobs);
        let in_use = records.find_map(|record| options.job.salt_in(&record).map(str::to_owned));
        Rollout {
            id: options.id.clone(),
            started: whole_second(now),
            generation,
            salt: in_use.unwrap_or_else(|| options.id.clone()),
        }
    }

    pub fn note(&self, options: &RunOptions, progress: &RolloutProgress) -> RolloutNote {
        RolloutNote {
            id: self.id.clone(),
            started: self.started,
            command: options.job.command.clone(),
            digest: options.job.id(&self.salt),
            host: options.host.clone(),
            total: progress.total,
            done: progress.done,
            failed: progress.failed,
        }
    }

    /// A record with no baseline, which names no other node.
    pub fn record(&self, options: &RunOptions, node: &Node, state: JobState, now: Timestamp) -> JobRecord {
        let job = &options.job;
        JobRecord {
            holder: job.holder.clone(),
            command: job.command.clone(),
            job: job.id(&self.salt),
            script: job.script_id(&self.salt),
            rollout: self.id.clone(),
            started: self.started,
            generation: self.generation,
            selector: options.selector.as_ref().map(ToString::to_string),
            state,
            time: whole_second(now),
            run: options.id.clone(),
            label: job.label_on(node),
            ..JobRecord::default()
        }
    }
}

/// Spread evenly, so that a rerun on a part of the rollout is unlikely to finish all that are named.
pub(super) fn sample_of(left: &[&str]) -> Vec<String> {
    let stride = left.len().div_ceil(MOST_NAMED).max(1);
    left.iter().rev().step_by(stride).rev().map(|name| (*name).to_owned()).collect()
}
