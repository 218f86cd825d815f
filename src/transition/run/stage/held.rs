//! A node that has this run's hold: how its hold and its record are written, and how its cordon is kept on.

use std::collections::BTreeSet;

use crate::claim::hold::whole_second;
use crate::claim::job_record::{JobRecord, JobRecords, JobState};
use crate::claim::rollout::RunPhase;
use crate::claim::{Hold, Ledger};
use crate::plan::{Draft, WarningCode};
use crate::rules::drain::MIRROR;
use crate::snapshot::{Node, ObjectRef, Pod, View};
use crate::transition::evict::identity;
use crate::transition::run::rollout::RolloutProgress;
use crate::transition::run::task::NodeTask;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Report, Stop};
use crate::words::some_of;

pub(super) struct HeldNode<'a, 't> {
    pub task: &'t NodeTask,
    pub node: &'a Node,
    pub hold: Hold,
    progress: &'t RolloutProgress,
}

/// What shows whether a pod has come to a node that was emptied for the command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::transition::run) struct PodsSeen {
    /// The node's pods when the command began. `None` if it was not emptied, or they could not be read.
    pub at_the_start: Option<BTreeSet<String>>,
    /// The cordon has been off since.
    pub was_lifted: bool,
    pub landed: BTreeSet<ObjectRef>,
}

impl<'a, 't> HeldNode<'a, 't> {
    pub fn of(task: &'t NodeTask, node: &'a Node, progress: &'t RolloutProgress) -> Option<Self> {
        Some(HeldNode { task, node, hold: task.own_hold_on(node)?, progress })
    }

    /// Writes `hold` over the one that the node has. The counts go along, and are no reason to write.
    pub fn store_hold(&self, mut hold: Hold, what: &str, view: &View) -> Draft {
        if hold == self.hold {
            return Draft::default();
        }
        hold.rollout = Some(Box::new(self.task.run.rollout.note(self.task.options(), self.progress)));
        if let Some(run) = &mut hold.run {
            run.renewed = run.renewed.max(whole_second(view.now()));
        }
        let summary = format!("{what} {}", hold.id());
        let mut ledger = Ledger::of(&self.node.meta).unwrap_or_default();
        for old in ledger.holds.iter_mut().filter(|old| old.holder == hold.holder) {
            old.clone_from(&hold);
        }
        ledger.store(&self.node.meta).worded(&summary)
    }

    /// The node's record in a new state. It keeps the baseline that the node has.
    pub fn record(&self, state: JobState, view: &View) -> JobRecord {
        let mut record = self.task.run.rollout.record(self.task.options(), self.node, state, view.now());
        record.left = self.progress.left.iter().filter(|name| *name != self.task.name()).cloned().collect();
        if let Some(old) = self.task.record_on(self.node) {
            record.generation = old.generation;
            record.before = old.before;
            record.selector = record.selector.or(old.selector);
            record.unknown = old.unknown;
            if state != JobState::Begun {
                // The success is of the script as it was then.
                record.script = old.script;
            }
        }
        record
    }

    /// Records that this version cannot read are never overwritten.
    pub fn store_record(&self, record: JobRecord, summary: &str) -> Flow<Draft> {
        let job = &self.task.options().job;
        let mut records = JobRecords::of(&self.node.meta).map_err(|error| {
            Stop::failed(Report::new(format!("{} cannot take a record: {error}", self.task.name())))
        })?;
        records.jobs.retain(|old| !job.made(old));
        // A new command under the same hold may undo whatever another job has left unfinished.
        for other in records.jobs.iter_mut().filter(|other| other.holder == job.holder) {
            if record.state == JobState::Begun && other.state != JobState::Done {
                other.state = JobState::Failed;
            }
        }
        records.push(record);
        Ok(records.store(&self.node.meta).worded(summary))
    }

    pub fn note_success(&self, view: &View) -> Flow<()> {
        let mut hold = self.hold.clone();
        hold.succeeded = hold.succeeded.or(Some(whole_second(view.now())));
        hold.phase = Some(RunPhase::Verifying);
        hold.failure = None;
        let record = self.store_record(self.record(JobState::Succeeded, view), "record the success")?;
        let draft = self.store_hold(hold, "note the success in", view).and(record);
        apply(draft.because("no rerun is to repeat the command"))
    }

    /// The pods are looked at only once the cordon is back, so that none comes after the look.
    pub fn guard(&self, seen: &mut PodsSeen, cx: &mut Context) -> Flow<()> {
        seen.was_lifted |= !self.node.bit.on;
        self.task.take.keep(cx)?;
        let Some(before) = seen.at_the_start.as_ref().filter(|_| seen.was_lifted) else { return Ok(()) };
        for pod in cx.view.pods_on(self.task.name()).complete()? {
            if !ignores_cordons(pod) && !before.contains(&identity(pod)) {
                seen.landed.insert(pod.meta.reference());
            }
        }
        if !seen.landed.is_empty() {
            let (pods, name) = (some_of(&seen.landed), self.task.name());
            cx.warn(WarningCode::CordonLifted, format!("{pods} landed on {name} while its cordon was off"));
        }
        Ok(())
    }
}

fn ignores_cordons(pod: &Pod) -> bool {
    pod.tolerates_the_cordon || pod.meta.annotation(MIRROR).is_some() || pod.meta.is_a_daemons()
}
