//! The two steps that cannot be undone: the evictions, and the start of the command.

use super::held::{HeldNode, PodsSeen};
use super::result::StageResult;
use crate::claim::job_record::JobState;
use crate::claim::rollout::RunPhase;
use crate::rules::blockers::{Blockers, Passes};
use crate::rules::drain::DrainRules;
use crate::snapshot::{Pod, View};
use crate::transition::evict::identity;
use crate::transition::run::eligibility::Unavailable;
use crate::transition::run::fitness::{baseline, may_be_finding_its_devices, unread_devices};
use crate::transition::run::job::Standing;
use crate::transition::run::task::NodeTask;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Drain, Next, Report, Stop};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) struct Empty {
    drain: Option<Drain>,
    /// False once `--wait-for-pods-timeout` is over.
    spares_pods: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) enum Begin {
    Checking {
        spares_pods: bool,
        /// The node has offered none of some device for so long that this is its true count.
        accepts_missing_devices: bool,
    },
    Written(PodsSeen),
}

/// Why no work may be done on the node just now.
fn objection<'a>(
    held: &HeldNode<'a, '_>,
    spares_pods: bool,
    cx: &mut Context<'a, '_>,
) -> Flow<Option<StageResult>> {
    let HeldNode { task, node, .. } = *held;
    task.take.keep(cx)?;
    if let Some(obstacle) = task.obstacle(node, cx.view) {
        return Ok(Some(StageResult::Unavailable(obstacle)));
    }
    if let Some(pool) = task.pool.as_ref().filter(|_| !task.take.has_its_pause(node, cx.view)) {
        let why = format!("{pool} is no longer paused for it");
        return Ok(Some(StageResult::Unavailable(Unavailable::Temporary(why))));
    }
    if let Some(wait) = task.options().pod_wait.as_ref().filter(|_| spares_pods)
        && !wait.awaited_on(node.name(), cx.view)?.is_empty()
    {
        return Ok(Some(StageResult::PodsLeft));
    }
    Ok(None)
}

impl Empty {
    pub fn new(task: &NodeTask, spares_pods: bool) -> Self {
        Empty { drain: task.drain(spares_pods), spares_pods }
    }

    pub(super) fn preview(&mut self, held: Option<HeldNode>, cx: &mut Context) -> Flow<StageResult> {
        let Some(HeldNode { task, node, .. }) = held else { return Ok(StageResult::Drained) };
        if task.standing(node) == Standing::Succeeded {
            return Ok(StageResult::Drained);
        }
        if let Some(drain) = &mut self.drain {
            drain.decide(cx)?;
        } else if let Some(mut wait) = task.options().pod_wait.clone() {
            wait.decide(node.name(), &task.take.terms.caller, "go on", cx)?;
        }
        Ok(StageResult::Drained)
    }

    pub(super) fn decide<'a>(
        &mut self,
        held: &HeldNode<'a, '_>,
        cx: &mut Context<'a, '_>,
    ) -> Flow<StageResult> {
        if let Some(objection) = objection(held, self.spares_pods, cx)? {
            return Ok(objection);
        }
        let Some(drain) = &mut self.drain else { return Ok(StageResult::Drained) };
        let before = drain.clone();
        match drain.decide(cx).map_err(Next::from) {
            Ok(_) => {}
            Err(Next::Apply(plan)) if plan.evicts && held.hold.phase != Some(RunPhase::Draining) => {
                // Those evictions are planned again on the next turn.
                *drain = before;
                let mut hold = held.hold.clone();
                hold.phase = Some(RunPhase::Draining);
                let draft = held.store_hold(hold, "note the drain in", cx.view);
                apply(draft.because("colleagues see how far the run is"))?;
            }
            Err(Next::Wait(mut report)) => {
                report.is_ordinary = will_soon_pass(&report, cx.view);
                return Err(Stop::wait(report));
            }
            Err(other) => return Err(other.into()),
        }
        Ok(StageResult::Drained)
    }
}

/// Whether the pods that a drain waits for are only taking their time.
fn will_soon_pass(report: &Report, view: &View) -> bool {
    let mut pods = report.blockers.iter().filter_map(|blocker| view.at_hand::<Pod>(&blocker.pod));
    pods.all(|pod| Blockers::of(pod, &DrainRules::allowing_all(), view).passes() == Passes::Soon)
}

impl Begin {
    pub(super) fn decide<'a>(
        &mut self,
        held: &HeldNode<'a, '_>,
        cx: &mut Context<'a, '_>,
    ) -> Flow<StageResult> {
        let (spares_pods, accepts_missing_devices) = match self {
            Begin::Checking { spares_pods, accepts_missing_devices } => {
                (*spares_pods, *accepts_missing_devices)
            }
            Begin::Written(pods) => return Ok(StageResult::Begun(pods.clone())),
        };
        let HeldNode { task, node, .. } = *held;
        let pods = pods_at_the_start(task, cx.view);
        let unread = unread_devices(node, &task.run.forbidden, cx.view);
        if let Some(objection) = objection(held, spares_pods, cx)? {
            return Ok(objection);
        }
        if let Some(drain) = task.drain(spares_pods)
            && drain.finds_a_pod(node.name(), cx)?
        {
            return Ok(StageResult::NoLongerEmpty);
        }
        if let Some(gap) = unread {
            return Err(Stop::failed(Report::cannot_tell(
                &format!("which devices {} has", node.name()),
                &gap,
            )));
        }
        let mut record = held.record(JobState::Begun, cx.view);
        let earlier = held.hold.before.as_deref().or(record.before.as_ref());
        if earlier.is_none() && !accepts_missing_devices && may_be_finding_its_devices(node) {
            return Ok(StageResult::DevicesUnsteady);
        }
        let before = baseline(node, earlier, cx.view);
        let mut hold = held.hold.clone();
        hold.before = Some(Box::new(before.clone()));
        hold.phase = Some(RunPhase::Running);
        record.before = Some(before);
        *self = Begin::Written(pods.clone());
        let record = held.store_record(record, "record the start")?;
        let draft = held.store_hold(hold, "note the start in", cx.view).and(record);
        apply(draft.because("the command is about to run"))?;
        Ok(StageResult::Begun(pods))
    }
}

fn pods_at_the_start(task: &NodeTask, view: &View) -> PodsSeen {
    let options = task.options();
    if options.drain.is_none() && options.pod_wait.is_none() {
        return PodsSeen::default();
    }
    let pods = view.optional(|| view.pods_on(task.name())).complete().ok();
    PodsSeen {
        at_the_start: pods.map(|pods| pods.into_iter().map(identity).collect()),
        ..PodsSeen::default()
    }
}
