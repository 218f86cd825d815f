//! One node of a run, as it was planned. Nothing here changes while the run goes on.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::job::Standing;
use super::options::RunOptions;
use super::rollout::Rollout;
use super::script::ScriptTarget;
use crate::claim::Hold;
use crate::claim::hold::RunFailure;
use crate::claim::job_record::{JobRecord, JobRecords, JobState};
use crate::forecast::SurgePlan;
use crate::plan::Hint;
use crate::snapshot::{Kind, Labels, Node, ObjectRef};
use crate::transition::{Drain, Left, Report, Take};

/// What all the nodes of a run have in common.
#[derive(Debug)]
pub(super) struct Run {
    pub options: RunOptions,
    pub rollout: Rollout,
    /// The kinds that the plan could not read for want of a right, and has warned of.
    pub forbidden: BTreeSet<Kind>,
}

#[derive(Clone, Debug)]
pub(super) struct NodeTask {
    pub run: Arc<Run>,
    pub take: Take,
    /// Of the node that was planned. Another of its name is another machine.
    pub uid: String,
    /// A failed node counts against its budgets even after it is deleted.
    pub labels: Labels,
    /// The pool that `--pause-pool` pauses for it.
    pub pool: Option<ObjectRef>,
    /// The failure that its hold showed. Only that one is tried again.
    pub known_failure: Option<RunFailure>,
    /// The run whose command the plan named as having an unknown outcome.
    pub known_runner: Option<String>,
    /// What was wrong with a node that was selected in bulk. If it stays unwell it fails, so it goes last.
    pub symptom: Option<String>,
    /// The plan foresaw that its drain would be blocked.
    pub must_wait: bool,
    /// The nodes of one group, with this one among them, that can begin together so that the group stops once.
    pub companions: Option<Arc<[String]>>,
    pub surges: Arc<SurgePlan>,
}

/// A run has one task for each node.
impl PartialEq for NodeTask {
    fn eq(&self, other: &Self) -> bool {
        self.options().id == other.options().id && self.name() == other.name()
    }
}

impl Eq for NodeTask {}

impl Hash for NodeTask {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl NodeTask {
    pub fn options(&self) -> &RunOptions {
        &self.run.options
    }

    pub fn subject(&self) -> &ObjectRef {
        self.take.subject()
    }

    pub fn name(&self) -> &str {
        &self.subject().name
    }

    pub fn script_target(&self) -> ScriptTarget {
        ScriptTarget {
            node: self.name().to_owned(),
            uid: self.uid.clone(),
            holder: self.options().job.holder.clone(),
            run: self.options().id.clone(),
        }
    }

    pub fn release_hint(&self) -> Hint {
        self.take.terms.caller.release_hint(self.name()).to("to end the hold with the work undone")
    }

    pub fn left_out(&self, why: &str) -> Report {
        let report = Report::new(format!("{} is left out: {why}", self.name()));
        report.leaving(Left::Untouched, why).hint(Hint::why(self.subject()))
    }

    /// Once `--wait-for-pods-timeout` is over, the drain no longer `spares_pods`.
    pub fn drain(&self, spares_pods: bool) -> Option<Drain> {
        let (filters, removal) = self.options().drain.clone()?;
        let pod_wait = self.options().pod_wait.clone().filter(|_| spares_pods);
        let mut drain = Drain::new(self.take.standing(), filters, removal).after(pod_wait).side_by_side();
        drain.follow_surge_plan(&self.surges);
        Some(drain)
    }

    pub fn standing(&self, node: &Node) -> Standing {
        self.options().job.standing(node, self.run.rollout.generation)
    }

    /// The node's record of this rollout.
    pub fn record_on(&self, node: &Node) -> Option<JobRecord> {
        self.options().job.record_on(node).filter(|record| record.generation >= self.run.rollout.generation)
    }

    /// The hold of this run, or of one whose place it may take.
    pub fn hold_on(&self, node: &Node) -> Option<Hold> {
        self.options().job.hold_on(node)
    }

    /// As [`NodeTask::hold_on`], if it is the same machine and the hold has this run's lease.
    pub fn own_hold_on(&self, node: &Node) -> Option<Hold> {
        let hold = self.hold_on(node).filter(|_| node.meta.uid == self.uid)?;
        hold.run.as_ref().is_some_and(|run| run.id == self.options().id).then_some(hold)
    }

    /// The runs whose lease or unfinished command the node shows.
    pub fn other_runs_on(&self, node: &Node) -> Vec<String> {
        let leased = self.hold_on(node).and_then(|hold| hold.run).map(|run| run.id);
        leased
            .filter(|run| *run != self.options().id)
            .into_iter()
            .chain(self.unfinished_command(node))
            .collect()
    }

    /// Another run that began a command under the hold, of any job, and never noted its end.
    pub fn unfinished_command(&self, node: &Node) -> Option<String> {
        let hold = self.hold_on(node)?;
        let records = JobRecords::of(&node.meta).unwrap_or_default();
        let run = match records.last_of(&hold.holder) {
            Some(last) => (last.state == JobState::Begun).then(|| last.run.clone()),
            // A hold from before nodes had records.
            None if hold.may_have_a_command() => hold.run.map(|run| run.id),
            None => None,
        };
        run.filter(|run| *run != self.options().id)
    }
}
