//! Which pods a drain removes, spares or stops at, and which budgets stand in its way.

use crate::snapshot::{
    DaemonSet, EvictionSpec, Gap, GapCause, Kind, Lookup, Pod, PodDisruptionBudget, PodPhase, Query,
    Selector, View,
};

pub(crate) const MIRROR: &str = "kubernetes.io/config.mirror";

/// kubectl drain's filters, under its flags' names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Filters {
    pub force: bool,
    pub ignore_daemonsets: bool,
    pub delete_emptydir_data: bool,
    pub pod_selector: Selector,
    /// Seconds; 0 is off.
    pub skip_wait_for_delete_timeout: u32,
}

/// The flags of a drain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct DrainRules {
    pub filters: Filters,
    pub disable_eviction: bool,
    pub surges: bool,
    /// In seconds. `None` is each pod's own.
    pub grace: Option<u32>,
    /// A workload's last ready pod waits for a replacement.
    pub keeps_a_ready_pod: bool,
    pub spares: Option<Spared>,
}

/// The pods that are waited for until they end by themselves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spared {
    pub pods: Selector,
    /// Those that are still there after some time are evicted after all.
    pub has_a_timeout: bool,
}

impl DrainRules {
    /// For a drain whose options cannot be seen, so that no pod is known to be forbidden.
    pub fn allowing_all() -> Self {
        let filters = Filters {
            force: true,
            ignore_daemonsets: true,
            delete_emptydir_data: true,
            ..Filters::default()
        };
        DrainRules { filters, ..DrainRules::default() }
    }

    /// Whether the pod is neither left out by `--pod-selector` nor waited for without a limit.
    pub fn may_evict(&self, pod: &Pod) -> bool {
        let is_spared_for_good =
            self.awaits(pod) && self.spares.as_ref().is_some_and(|spared| !spared.has_a_timeout);
        self.filters.pod_selector.matches(&pod.meta.labels) && !is_spared_for_good
    }

    pub fn awaits(&self, pod: &Pod) -> bool {
        self.spares.as_ref().is_some_and(|spared| spared.pods.matches(&pod.meta.labels))
    }

    /// The drain of one node waits for no replacement, as kubectl's does not.
    pub fn for_a_drain_of(self, nodes: usize) -> Self {
        DrainRules { keeps_a_ready_pod: nodes > 1, ..self }
    }
}

/// Why a drain may not remove a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    DaemonSet,
    DaemonSetGone,
    DaemonSetUnread(Gap),
    EmptyDir,
    NoController,
}

impl Obstacle {
    pub fn describe(&self) -> String {
        match self {
            Obstacle::DaemonSet => "it belongs to a DaemonSet".to_owned(),
            Obstacle::DaemonSetGone => "its DaemonSet is gone, so nothing recreates it".to_owned(),
            Obstacle::DaemonSetUnread(gap) => format!("cannot tell whether its DaemonSet exists: {gap}"),
            Obstacle::EmptyDir => "its emptyDir data would be lost".to_owned(),
            Obstacle::NoController => "it has no controller, so nothing recreates it".to_owned(),
        }
    }

    /// The flag of `drain` that accepts this.
    pub fn flag(&self) -> Option<&'static str> {
        match self {
            Obstacle::DaemonSet => Some("--ignore-daemonsets"),
            Obstacle::DaemonSetGone | Obstacle::NoController => Some("--force"),
            Obstacle::EmptyDir => Some("--delete-emptydir-data"),
            Obstacle::DaemonSetUnread(_) => None,
        }
    }
}

/// A node's pods as a drain sees them. One blocked pod means that none is removed.
#[derive(Default)]
pub(crate) struct Sorted<'a> {
    pub removable: Vec<&'a Pod>,
    pub spared: Vec<&'a Pod>,
    pub blocked: Vec<(&'a Pod, Vec<Obstacle>)>,
}

impl Filters {
    /// The filters of a controller's drain. A selector that does not parse is the error.
    pub fn of(spec: &EvictionSpec) -> Result<Self, String> {
        Ok(Filters {
            force: spec.force,
            ignore_daemonsets: true,
            delete_emptydir_data: spec.delete_empty_dir,
            pod_selector: spec
                .pod_selector
                .parse()
                .map_err(|error| format!("its podSelector is invalid: {error}"))?,
            skip_wait_for_delete_timeout: 0,
        })
    }

    pub fn sort<'a>(&self, pods: impl IntoIterator<Item = &'a Pod>, view: &View) -> Sorted<'a> {
        let mut sorted = Sorted::default();
        for pod in pods.into_iter().filter(|pod| self.pod_selector.matches(&pod.meta.labels)) {
            match self.obstacles(pod, view) {
                None => sorted.spared.push(pod),
                Some(obstacles) if obstacles.is_empty() => sorted.removable.push(pod),
                Some(obstacles) => sorted.blocked.push((pod, obstacles)),
            }
        }
        sorted
    }

    pub fn has_given_up_on(&self, pod: &Pod, view: &View) -> bool {
        let limit = i64::from(self.skip_wait_for_delete_timeout);
        limit > 0
            && pod
                .meta
                .deletion_timestamp
                .is_some_and(|since| view.now().duration_since(since).as_secs() > limit)
    }

    /// `None` for a pod that is spared. kubectl stops at a pod's first obstacle; all are listed
    /// here, so that one more run is enough.
    pub(super) fn obstacles(&self, pod: &Pod, view: &View) -> Option<Vec<Obstacle>> {
        if self.has_given_up_on(pod, view) {
            return None;
        }
        let unfinished = !pod.is_finished();
        let mut obstacles = Vec::new();
        let controller = pod.meta.controller();
        if let Some(owner) = controller
            .filter(|owner| unfinished && owner.kind == "DaemonSet" && owner.api_version == "apps/v1")
        {
            match view.first::<DaemonSet>(
                Query::all(Kind::DaemonSet).within(&pod.meta.namespace).named(&owner.name),
            ) {
                Lookup::Found(_) if self.ignore_daemonsets => return None,
                Lookup::Found(_) => return Some(vec![Obstacle::DaemonSet]),
                Lookup::Absent if self.force => {}
                Lookup::Absent => obstacles.push(Obstacle::DaemonSetGone),
                // Nothing is evicted on a dump's word, and a pod seldom outlives its DaemonSet.
                Lookup::Unknown(gap) if gap.cause == GapCause::NotInDump && self.ignore_daemonsets => {
                    return None;
                }
                Lookup::Unknown(gap) => return Some(vec![Obstacle::DaemonSetUnread(gap)]),
            }
        }
        if obstacles.is_empty() && pod.meta.annotation(MIRROR).is_some() {
            return None;
        }
        if unfinished && pod.has_empty_dir && !self.delete_emptydir_data {
            obstacles.push(Obstacle::EmptyDir);
        }
        if unfinished && controller.is_none() && !self.force {
            obstacles.push(Obstacle::NoController);
        }
        Some(obstacles)
    }
}

pub(crate) fn budgets_over<'a>(pod: &Pod, view: &View<'a>) -> Vec<&'a PodDisruptionBudget> {
    view.selecting(Kind::PodDisruptionBudget, &pod.meta, |budget: &PodDisruptionBudget| {
        budget.selector.as_ref()
    })
}

/// The budget for which the server would refuse the eviction now. One that cannot be read blocks nothing here:
/// the server has the last word either way.
pub(crate) fn refusing_budget<'a>(pod: &Pod, view: &View<'a>) -> Option<&'a PodDisruptionBudget> {
    refusing_budgets(pod, view).first().copied()
}

/// More than one if several select the pod, since the server then refuses whatever they allow.
pub(crate) fn refusing_budgets<'a>(pod: &Pod, view: &View<'a>) -> Vec<&'a PodDisruptionBudget> {
    if pod.is_finished() || pod.phase == PodPhase::Pending || pod.meta.deletion_timestamp.is_some() {
        return Vec::new();
    }
    let budgets = budgets_over(pod, view);
    let [budget] = budgets[..] else { return budgets };
    let has_enough = budget.current_healthy >= budget.desired_healthy && budget.desired_healthy > 0;
    let goes_free = !pod.ready_condition && (budget.always_allows_unhealthy || has_enough);
    if budget.disruptions_allowed <= 0 && !goes_free { budgets } else { Vec::new() }
}

/// The pods that a program needs gone, and those of them that its own drain options forbid.
#[derive(Default)]
pub(crate) struct Evictions<'a> {
    pub pods: Vec<&'a Pod>,
    pub forbidden: Vec<(&'a Pod, String)>,
}

impl<'a> Evictions<'a> {
    pub fn by(filters: &Filters, node: &str, view: &View<'a>) -> Self {
        let Sorted { removable, blocked, .. } = filters.sort(view.pods_on(node).items, view);
        let mut forbidden = Vec::new();
        for (pod, obstacles) in blocked {
            forbidden.extend(obstacles.iter().map(|obstacle| (pod, obstacle.describe())));
        }
        Evictions { pods: removable, forbidden }
    }

    /// For a drain whose options cannot be seen, so that no pod is known to be forbidden.
    pub fn of_all(node: &str, view: &View<'a>) -> Self {
        let filters = DrainRules::allowing_all().filters;
        Evictions { forbidden: Vec::new(), ..Evictions::by(&filters, node, view) }
    }
}

/// The pods that would be cut off if the node were powered off now, other than those that every node has.
pub(crate) fn pods_left<'a>(node: &crate::snapshot::Node, view: &View<'a>) -> Result<Vec<&'a Pod>, Gap> {
    let mut pods = view.pods_on(node.name()).complete()?;
    pods.retain(|pod| {
        !pod.is_finished() && !pod.meta.is_a_daemons() && pod.meta.annotation(MIRROR).is_none()
    });
    Ok(pods)
}
