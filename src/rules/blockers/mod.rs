//! Why a pod stays on a node that is being drained. `why`, `doctor`, `check` and `drain` all go by this one list.

mod budget;
mod budget_pods;

use jiff::{SignedDuration, Timestamp};

use super::drain::{DrainRules, Obstacle};
use super::surge::{is_rolling_over, is_surging, why_it_is_stuck};
use super::workload::{Workload, WorkloadKind, deployment_of};
use crate::plan::Hint;
use crate::snapshot::{Node, Pod, View};
use crate::words::{age, excerpt, join, span};

/// How long a kubelet may take to report a pod gone, after its grace period.
const OVERDUE: SignedDuration = SignedDuration::from_mins(2);
const LONG_GRACE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockerKind {
    NodeNotReady,
    /// The options of the drain forbid its removal.
    Forbidden,
    Budget,
    Terminating,
    /// Its template names the node.
    BoundToTheNode,
    /// Its eviction works, and its replacement lands on the same node.
    ComesBack,
    /// Its Deployment is to replace it.
    RollingOut,
}

/// Whether a blocker ends without anyone's help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Passes {
    Soon,
    Perhaps,
    Never,
}

/// One reason why a pod stays.
#[derive(Clone, Debug)]
pub(crate) struct EvictionBlocker {
    pub kind: BlockerKind,
    pub passes: Passes,
    /// It has no age in it, so it is the same for all the pods that one cause keeps.
    pub why: String,
    /// How long it has lasted, or may yet last.
    pub timing: Option<String>,
    /// The flag of `drain` that goes past it.
    pub flag: Option<&'static str>,
    pub remedy: Hint,
    /// It is a budget whose operator has yet to see a cordon, and may then let the pod go.
    pub is_up_to_an_operator: bool,
}

impl EvictionBlocker {
    fn new(kind: BlockerKind, passes: Passes, why: impl Into<String>, remedy: Hint) -> Self {
        EvictionBlocker {
            kind,
            passes,
            why: why.into(),
            timing: None,
            flag: None,
            remedy,
            is_up_to_an_operator: false,
        }
    }

    /// For a program that drains by rules of its own.
    pub fn forbidden(pod: &Pod, why: String) -> Self {
        let remedy =
            Hint::describe(&pod.meta.reference()).to("have the pod's owner move it, or allow its eviction");
        EvictionBlocker::new(BlockerKind::Forbidden, Passes::Never, why, remedy)
    }

    fn of_obstacle(pod: &Pod, obstacle: &Obstacle) -> Self {
        let flag = obstacle.flag();
        // Without a flag, the obstacle is only that something could not be read.
        let passes = if flag.is_some() { Passes::Never } else { Passes::Perhaps };
        EvictionBlocker { flag, passes, ..EvictionBlocker::forbidden(pod, obstacle.describe()) }
    }

    pub fn rolling_out(pod: &Pod, view: &View) -> Self {
        let workload = Workload::of(pod);
        let mut why =
            format!("{} is rolling out, and keeps this pod until its new one is ready", workload.path());
        if let Some(refusal) = deployment_of(pod, view).and_then(|found| found.refusal.as_ref()) {
            why += &format!(", which is refused: \"{}\"", excerpt(&refusal.message));
        }
        let remedy = Hint::look(["describe", "deployment", &workload.name])
            .within(&workload.namespace)
            .to("to see why its new pod is not ready");
        EvictionBlocker::new(BlockerKind::RollingOut, Passes::Perhaps, why, remedy)
    }

    /// For someone who can give the drain a flag.
    pub fn with_its_flag(&self) -> String {
        match self.flag {
            Some(flag) => format!("{} ({flag})", self.why),
            None => self.why.clone(),
        }
    }

    fn with_its_timing(&self) -> String {
        match &self.timing {
            Some(timing) => format!("{} ({timing})", self.why),
            None => self.why.clone(),
        }
    }
}

/// Every reason why one pod stays. That its node is not Ready comes first, since it may cause the others.
#[derive(Clone, Debug)]
pub(crate) struct Blockers<'a> {
    pub pod: &'a Pod,
    pub all: Vec<EvictionBlocker>,
}

impl<'a> Blockers<'a> {
    pub fn of(pod: &'a Pod, rules: &DrainRules, view: &View<'a>) -> Self {
        let mut all = Vec::new();
        for obstacle in rules.filters.obstacles(pod, view).unwrap_or_default() {
            all.push(EvictionBlocker::of_obstacle(pod, &obstacle));
        }
        view.optional(|| {
            let node = view.node(&pod.node).found();
            match pod.meta.deletion_timestamp {
                Some(due) => all.extend(terminating(pod, due, node, view)),
                None if pod.is_finished() => {}
                None => all.extend(of_a_running_pod(pod, node, rules, view)),
            }
            if let Some(down) = node.and_then(|node| node_not_ready(pod, node, !all.is_empty(), view)) {
                all.insert(0, down);
            }
        });
        Blockers { pod, all }
    }

    /// Adds a reason that only the draining program knows.
    pub fn and(mut self, blocker: EvictionBlocker) -> Self {
        let after_the_node = usize::from(self.has(BlockerKind::NodeNotReady));
        self.all.insert(after_the_node, blocker);
        self
    }

    pub fn has(&self, kind: BlockerKind) -> bool {
        self.all.iter().any(|blocker| blocker.kind == kind)
    }

    /// Whether the pod goes once all that passes by itself has passed.
    pub fn passes(&self) -> Passes {
        self.all.iter().map(|blocker| blocker.passes).max().unwrap_or(Passes::Soon)
    }

    /// Whether someone who removes the pod should hear of it, even if it may pass soon.
    pub fn may_delay_a_drain(&self) -> bool {
        self.passes() > Passes::Soon || self.has(BlockerKind::NodeNotReady) || self.has(BlockerKind::Budget)
    }

    /// Whether all that keeps the pod is a budget that will allow it soon, or whose operator may.
    pub fn may_yield(&self) -> bool {
        let is_recovering =
            |one: &EvictionBlocker| one.kind == BlockerKind::Budget && one.passes == Passes::Soon;
        self.all.iter().all(|one| one.is_up_to_an_operator || is_recovering(one))
    }

    /// Whether the pod is not even told to stop.
    pub fn prevent_its_eviction(&self) -> bool {
        self.all.iter().any(|one| !matches!(one.kind, BlockerKind::NodeNotReady | BlockerKind::ComesBack))
    }

    /// For someone who looks at another party's drain.
    pub fn with_timings(&self) -> String {
        self.in_words(EvictionBlocker::with_its_timing)
    }

    /// For someone who runs the drain.
    pub fn with_flags(&self) -> String {
        self.in_words(EvictionBlocker::with_its_flag)
    }

    /// The same for all the pods that the same causes keep.
    pub fn causes(&self) -> String {
        format!("in namespace {}, {}", self.pod.meta.namespace, self.in_words(|blocker| blocker.why.clone()))
    }

    fn in_words(&self, words: fn(&EvictionBlocker) -> String) -> String {
        self.all.iter().map(words).collect::<Vec<_>>().join("; ")
    }
}

fn of_a_running_pod<'a>(
    pod: &'a Pod,
    node: Option<&Node>,
    rules: &DrainRules,
    view: &View<'a>,
) -> Vec<EvictionBlocker> {
    let mut all = Vec::new();
    if deployment_of(pod, view).is_some_and(|deployment| deployment.is_pinned) {
        let why = "its template names this node, so each replacement comes back";
        let remedy = Workload::of(pod).describe().to("have its owner take nodeName out of the template");
        all.push(EvictionBlocker::new(BlockerKind::BoundToTheNode, Passes::Never, why, remedy));
    }
    if awaits_its_new_pod(pod, rules, view) {
        // Its Deployment deletes it, and no budget is asked.
        all.push(EvictionBlocker::rolling_out(pod, view));
    } else if !rules.disable_eviction {
        all.extend(budget::blocker(pod, node, view));
    }
    all.extend(node.and_then(|node| comes_back(pod, node)));
    all
}

/// A drain without `--surge` spares the pod of another drain's surge, for as long as that may yet end.
pub(crate) fn awaits_its_new_pod(pod: &Pod, rules: &DrainRules, view: &View) -> bool {
    let Some(deployment) = deployment_of(pod, view).filter(|found| is_rolling_over(pod, found)) else {
        return false;
    };
    rules.surges || (is_surging(deployment) && why_it_is_stuck(deployment, view).is_none())
}

/// Only replicas count. The pods of Jobs and of operators often come on purpose, to do the maintenance.
fn comes_back(pod: &Pod, node: &Node) -> Option<EvictionBlocker> {
    let workload = Workload::of(pod);
    let is_a_replica = matches!(
        workload.kind,
        WorkloadKind::Deployment | WorkloadKind::ReplicaSet | WorkloadKind::StatefulSet
    );
    if !is_a_replica || !pod.tolerates_the_cordon || !node.bit.on {
        return None;
    }
    let cordoned = node.cordoned_at().or(node.bit.writer.as_ref().and_then(|writer| writer.time))?;
    if pod.meta.creation_timestamp? <= cordoned {
        return None;
    }
    let why = format!("it tolerates the cordon, so {workload} puts it back after each eviction");
    let remedy = Hint::describe(&pod.meta.reference())
        .to("have its owner remove the toleration that covers the cordon");
    Some(EvictionBlocker::new(BlockerKind::ComesBack, Passes::Perhaps, why, remedy))
}

/// An eviction is accepted, but only the kubelet can confirm that the pod has stopped.
fn node_not_ready(pod: &Pod, node: &Node, has_other_blockers: bool, view: &View) -> Option<EvictionBlocker> {
    node.condition("Ready").filter(|ready| !ready.is_true())?;
    let is_terminating = pod.meta.deletion_timestamp.is_some();
    // A kubelet that still reports may well stop the pod.
    let is_in_the_way = is_terminating || has_other_blockers || (node.is_silent() && !pod.is_finished());
    if !is_in_the_way {
        return None;
    }
    let overdue = pod.meta.deletion_timestamp.filter(|due| view.now().duration_since(*due) >= OVERDUE);
    let passes = if node.may_be_booting(view.now()) { Passes::Soon } else { Passes::Perhaps };
    let why = if is_terminating {
        "the node is not Ready to confirm that it has stopped"
    } else if node.is_silent() {
        "the node is not Ready, so nothing would confirm that it has stopped"
    } else {
        "the node is not Ready"
    };
    let remedy =
        Hint::describe(&node.meta.reference()).to("bring the node back, or power it off and delete it");
    Some(EvictionBlocker {
        timing: overdue.map(|due| format!("overdue by {}", age(view.now(), due))),
        flag: node.is_silent().then_some("--skip-wait-for-delete-timeout"),
        ..EvictionBlocker::new(BlockerKind::NodeNotReady, passes, why, remedy)
    })
}

/// `due` is the end of its grace period. `None` if the state of its node says it all.
fn terminating(pod: &Pod, due: Timestamp, node: Option<&Node>, view: &View) -> Option<EvictionBlocker> {
    let late = view.now().duration_since(due);
    let describe = Hint::describe(&pod.meta.reference());
    let is_overdue = late >= OVERDUE;
    let is_node_down = node.and_then(|node| node.condition("Ready")).is_some_and(|ready| !ready.is_true());
    let (why, remedy) = if !pod.finalizers.is_empty() && -late <= LONG_GRACE {
        let advice = "check the finalizer's controller; removing it by hand skips its cleanup";
        (format!("it waits for the finalizer {}", join(&pod.finalizers)), describe.to(advice))
    } else if is_node_down {
        return None;
    } else if -late > LONG_GRACE {
        let why = "it is terminating, with a long grace period";
        let remedy = describe.to("ask its owner whether it can end sooner");
        let blocker = EvictionBlocker::new(BlockerKind::Terminating, Passes::Perhaps, why, remedy);
        return Some(EvictionBlocker {
            timing: Some(format!("it may take {} more", span(-late))),
            ..blocker
        });
    } else if is_overdue {
        let advice = "to see what the kubelet waits for; as a last resort, reboot the drained node";
        ("it is terminating, and the kubelet has not stopped it".to_owned(), describe.to(advice))
    } else {
        ("it is terminating".to_owned(), describe)
    };
    // A kubelet that was away ends its pods when it is back, and only then can their finalizers go.
    let kubelet_may_be_late = node.is_some_and(|node| node.is_settling(view.now()));
    let passes = if is_overdue && !kubelet_may_be_late { Passes::Perhaps } else { Passes::Soon };
    Some(EvictionBlocker {
        timing: is_overdue.then(|| format!("overdue by {}", age(view.now(), due))),
        ..EvictionBlocker::new(BlockerKind::Terminating, passes, why, remedy)
    })
}
