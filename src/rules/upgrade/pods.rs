//! Finds a node's driver and validator pods, and tells whether the driver pod is up to date.

use super::Driver;
use crate::snapshot::{ControllerRevision, DaemonSet, Gap, Kind, Labels, Meta, Pod, Query, Selector, View};

pub(crate) const DIGEST: &str = "DRIVER_CONFIG_DIGEST";
pub(crate) const REVISION_LABEL: &str = "controller-revision-hash";

const GPU_LABEL: (&str, &str) = ("app.kubernetes.io/component", "nvidia-driver");
/// Older GPU operators used this alone.
const OLD_GPU_LABEL: (&str, &str) = ("app", "nvidia-driver-daemonset");
const OFED_LABEL: &str = "nvidia.com/ofed-driver";

impl Driver {
    /// What its pods and DaemonSets are labelled with.
    fn selector(self) -> Selector {
        match self {
            Driver::Gpu => Selector::equals(GPU_LABEL.0, GPU_LABEL.1),
            Driver::Ofed => Selector::exists(OFED_LABEL),
        }
    }

    pub(crate) fn labels_its_own(self, meta: &Meta) -> bool {
        self.selector().matches(&meta.labels)
    }
}

/// This is asked of every pod that is decoded, so it builds no selector.
pub(crate) fn is_a_driver_pod(labels: &Labels) -> bool {
    let has = |(key, value)| labels.get(key) == Some(value);
    has(GPU_LABEL) || has(OLD_GPU_LABEL) || labels.get(OFED_LABEL).is_some()
}

pub(super) fn pods_of_daemonsets<'a>(query: Query, view: &View<'a>) -> Result<Vec<&'a Pod>, Gap> {
    let mut found = view.list::<Pod>(query).complete()?;
    found.retain(|pod| pod.meta.owners.first().is_none_or(|owner| owner.kind == "DaemonSet"));
    Ok(found)
}

/// Narrows `pods` to the driver's: by their present label, or if none has that, by the old one.
pub(super) fn drivers_among(driver: Driver, pods: Query, view: &View) -> Result<Query, Gap> {
    let present = pods.clone().labelled(driver.selector());
    view.require(present.clone())?;
    if driver != Driver::Gpu || view.first::<Pod>(present.clone()).found().is_some() {
        return Ok(present);
    }
    let old = pods.labelled(Selector::equals(OLD_GPU_LABEL.0, OLD_GPU_LABEL.1));
    view.require(old.clone()).map(|()| old)
}

fn labelled_pods<'a>(driver: Driver, pods: &Query, view: &View<'a>) -> Result<Vec<&'a Pod>, Gap> {
    pods_of_daemonsets(drivers_among(driver, pods.clone(), view)?, view)
}

pub(crate) fn all_driver_pods<'a>(driver: Driver, view: &View<'a>) -> Result<Vec<&'a Pod>, Gap> {
    labelled_pods(driver, &Query::all(Kind::Pod), view)
}

/// Of an old pod that is on its way out and its replacement, the replacement.
pub(crate) fn driver_pod<'a>(driver: Driver, node: &str, view: &View<'a>) -> Result<Option<&'a Pod>, Gap> {
    let pods = labelled_pods(driver, &Query::all(Kind::Pod).on(node), view)?;
    Ok(pods.into_iter().min_by_key(|pod| pod.meta.deletion_timestamp.is_some()))
}

/// Whether some driver DaemonSet wants a pod that has yet to reach its node. One that the scheduler
/// has left unbound for minutes is not on its way.
pub(crate) fn a_pod_is_on_its_way(driver: Driver, view: &View) -> Result<bool, Gap> {
    Result::clone(&view.remember(format!("{driver} pod on its way"), || a_set_is_short(driver, view)))
}

fn a_set_is_short(driver: Driver, view: &View) -> Result<bool, Gap> {
    let (pods, sets) = (all_driver_pods(driver, view), view.all::<DaemonSet>(Kind::DaemonSet).complete());
    let is_new = |pod: &Pod| {
        pod.meta.creation_timestamp.is_none_or(|time| view.now().duration_since(time).as_mins() < 2)
    };
    let mut settled = pods?;
    settled.retain(|pod| !pod.node.is_empty() || !is_new(pod));
    // A DaemonSet wants no pod on a node that is unreachable. There the containers go on reading ready.
    settled.retain(|pod| pod.ready_condition || !pod.is_ready());
    Ok(sets?.into_iter().any(|set| {
        let owned = settled.iter().filter(|pod| set.owns(pod)).count();
        (owned > 0 || driver.labels_its_own(&set.meta)) && owned < set.desired as usize
    }))
}

pub(crate) fn validators<'a>(node: &str, view: &View<'a>) -> Result<Vec<&'a Pod>, Gap> {
    view.list(Query::all(Kind::Pod).on(node).labelled(Selector::equals("app", "nvidia-operator-validator")))
        .complete()
}

/// `None` for an orphan: a pod with no owner, or whose DaemonSet is gone.
pub(super) fn daemonset_of<'a>(pod: &Pod, view: &View<'a>) -> Result<Option<&'a DaemonSet>, Gap> {
    let Some(owner) = pod.meta.owners.first() else { return Ok(None) };
    view.first(Query::all(Kind::DaemonSet).within(&pod.meta.namespace).named(&owner.name)).known()
}

/// The DaemonSet's revisions, each with its hash. The current one is last.
pub(super) fn revisions<'a>(
    daemonset: &DaemonSet,
    view: &View<'a>,
) -> Result<Vec<(&'a str, &'a ControllerRevision)>, Gap> {
    let query = Query::all(Kind::ControllerRevision)
        .within(&daemonset.meta.namespace)
        .labelled((&daemonset.match_labels).into());
    let prefix = format!("{}-", daemonset.meta.name);
    let mut revisions = Vec::new();
    for found in view.list::<ControllerRevision>(query).complete()? {
        if let Some(hash) = found.meta.name.strip_prefix(&prefix) {
            revisions.push((hash, found));
        }
    }
    revisions.sort_by_key(|(hash, found)| (found.revision, *hash));
    Ok(revisions)
}

/// The hash that the DaemonSet's up-to-date pods carry.
pub(crate) fn current_hash<'a>(daemonset: &DaemonSet, view: &View<'a>) -> Result<Option<&'a str>, Gap> {
    Ok(revisions(daemonset, view)?.last().map(|(hash, _)| *hash))
}
