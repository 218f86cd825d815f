//! What one look at the watched nodes shows. It takes no request for a node that is waited for.

use jiff::Timestamp;

use super::fitness::{NotBack, shows_a_new_boot, why_not_up};
use super::job::Standing;
use super::schedule::{BudgetDecision, RunQueue, Schedule};
use super::stage::{Found, NodeRun};
use super::task::NodeTask;
use crate::claim::Subject;
use crate::claim::job_record::JobRecords;
use crate::diagnose::Assessment;
use crate::rules::pool::is_mid_update;
use crate::rules::workload::Workload;
use crate::snapshot::{Gap, Node, Pod, View};
use crate::words::{age, count};

#[derive(Debug)]
pub(crate) struct Survey {
    /// By the server's clock.
    pub(super) time: Timestamp,
    pub(super) schedule: Schedule,
    /// By the node's place in the run.
    pub(super) sights: Vec<(usize, Option<Sight>)>,
}

/// What a node under way wants to know.
#[derive(Clone, Copy, Debug)]
pub(super) enum Question {
    /// Only whether its hold stands.
    Hold,
    Pods,
    Budgets(Found),
    Return,
    /// It is queued, and had a hold of this job when it was planned.
    EarlierHold,
    /// It is finished.
    Health,
}

#[derive(Debug)]
pub(super) enum Sight {
    /// The hold is lost, or the watch has yet to show it.
    NoHold,
    NeedsARepair {
        is_lifted: bool,
    },
    /// What it waits for, such as "job/train (ml), which has run for 2d".
    Pods(Option<String>),
    Budgets(BudgetDecision),
    NotBack(NotBack),
    Fit {
        shows_a_new_boot: bool,
    },
    NoEarlierHold,
    WentDown,
}

/// `None` if there is nothing to tell.
pub(super) fn look_at<'q, 'v: 'q>(
    task: &NodeTask,
    question: Question,
    queue: &RunQueue<'q>,
    view: &View<'v>,
) -> Result<Option<Sight>, Gap> {
    let node = view.node(task.name()).known()?;
    if let Question::Health = question {
        return Ok(node.filter(|node| has_gone_down(task, node, view)).map(|_| Sight::WentDown));
    }
    if let Question::EarlierHold = question {
        return Ok(node.and_then(|node| task.hold_on(node)).is_none().then_some(Sight::NoEarlierHold));
    }
    let Some(node) = node.filter(|node| task.own_hold_on(node).is_some()) else {
        return Ok(Some(Sight::NoHold));
    };
    if NodeRun::needs_a_repair(task, node, view) {
        return Ok(Some(Sight::NeedsARepair { is_lifted: !node.bit.on }));
    }
    Ok(match question {
        Question::Hold | Question::EarlierHold | Question::Health => None,
        Question::Pods => Some(Sight::Pods(awaited_pods(task, view))),
        Question::Budgets(found) => Some(Sight::Budgets(queue.room_for(node, found, view)?)),
        Question::Return => look_at_the_return(task, node, view),
    })
}

/// A node that another party has taken since is that party's to reboot.
fn has_gone_down<'a>(task: &NodeTask, node: &'a Node, view: &View<'a>) -> bool {
    if node.is_ready() || node.meta.uid != task.uid || node.meta.deletion_timestamp.is_some() {
        return false;
    }
    !node.bit.on
        && !is_mid_update(node)
        && Assessment::of(Subject::Node(node), view).holders().next().is_none()
}

/// Pods that cannot be read are not waited for here. The next stage reads them again, and says so.
fn awaited_pods(task: &NodeTask, view: &View) -> Option<String> {
    let wait = task.options().pod_wait.as_ref()?;
    let pods: Vec<&Pod> = view.optional(|| wait.awaited_on(task.name(), view)).ok()?;
    let oldest = pods.iter().min_by_key(|pod| pod.meta.creation_timestamp)?;
    let workload = Workload::of(oldest);
    let mut text = format!("{} ({})", workload.path(), workload.namespace);
    if let Some(created) = oldest.meta.creation_timestamp {
        text += &format!(", which has run for {}", age(view.now(), created));
    }
    let others = pods.iter().filter(|pod| Workload::of(pod) != workload).count();
    if others > 0 {
        text += &format!(", and for {}", count(others, "other pod"));
    }
    Some(text)
}

fn look_at_the_return(task: &NodeTask, node: &Node, view: &View) -> Option<Sight> {
    // The watch may still show the node as it was before the command. Of unreadable records, the release tells.
    if task.standing(node) != Standing::Succeeded && JobRecords::of(&node.meta).is_ok() {
        return None;
    }
    let before = task.record_on(node).and_then(|record| record.before);
    let not_back = why_not_up(node, before.as_ref(), task.options().reboots, &task.run.forbidden, view);
    Some(
        not_back
            .map_or(Sight::Fit { shows_a_new_boot: shows_a_new_boot(node, before.as_ref()) }, Sight::NotBack),
    )
}
