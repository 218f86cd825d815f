//! From which driver version to which a node's upgrade goes.

use serde::Serialize;

use super::pods::{REVISION_LABEL, daemonset_of, revisions};
use super::{Driver, Policy, State, driver_pod};
use crate::snapshot::{DaemonSet, Image, Kind, Node, Pod, View};

/// The two ends of an upgrade. They are equal if it changes only the driver's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, schemars::JsonSchema)]
pub(crate) struct Versions {
    /// The driver version that the upgrade began with. Absent if nothing shows it.
    #[serde(rename = "fromVersion", skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The driver version that it ends with. Absent if nothing shows it. A precompiled GPU driver has only
    /// its branch, such as `580`.
    #[serde(rename = "toVersion", skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

impl Versions {
    /// For an upgrade that is due, queued or under way. No decision rests on it, so what cannot be read is no gap.
    pub fn of<'a>(driver: Driver, node: &'a Node, view: &View<'a>) -> Self {
        view.optional(|| {
            let evidence = Evidence::gather(driver, node, view);
            let to = evidence.target();
            Versions { from: evidence.origin(to.as_deref()), to }
        })
    }

    /// What the upgrade does to `node`, such as "moves gpu-4 from 570.86.15 to 580.65.06".
    pub fn clause(&self, node: &str) -> Option<String> {
        Some(match (&self.from, &self.to) {
            (Some(from), Some(to)) if from != to => format!("moves {node} from {from} to {to}"),
            (Some(_), Some(to)) if is_a_branch(to) => format!("keeps {node} on branch {to}"),
            (Some(_), Some(to)) => format!("keeps {node} on {to}"),
            (None, Some(to)) => format!("moves {node} to {to}"),
            (Some(from), None) => format!("found {node} on {from}"),
            (None, None) => return None,
        })
    }

    /// In one word, such as `570.86.15->580.65.06` or `?->580.65.06`.
    pub fn short(&self) -> Option<String> {
        if self.from.is_none() && self.to.is_none() {
            return None;
        }
        Some(format!("{}->{}", self.from.as_deref().unwrap_or("?"), self.to.as_deref().unwrap_or("?")))
    }
}

fn is_a_branch(version: &str) -> bool {
    !version.contains('.')
}

/// Whether `version` is `other`, or is of the branch that `other` names.
fn is_within(version: &str, other: &str) -> bool {
    version.strip_prefix(other).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

struct Evidence<'a, 'v> {
    view: &'v View<'a>,
    driver: Driver,
    node: &'a Node,
    pod: Option<&'a Pod>,
    daemonset: Option<&'a DaemonSet>,
}

impl<'a, 'v> Evidence<'a, 'v> {
    fn gather(driver: Driver, node: &'a Node, view: &'v View<'a>) -> Self {
        let pod = driver_pod(driver, node.name(), view).ok().flatten();
        let own = pod.and_then(|pod| daemonset_of(pod, view).ok()).flatten();
        let daemonset = own.or_else(|| only_daemonset(driver, view));
        Evidence { view, driver, node, pod, daemonset }
    }

    fn version_of(&self, images: &[Image]) -> Option<String> {
        self.driver.version_in(&self.driver.image_among(images)?.tag)
    }

    /// The next pod comes from the DaemonSet, also if the operator has yet to act on a newer policy.
    fn target(&self) -> Option<String> {
        let image = self.daemonset.and_then(|set| self.driver.image_among(&set.images));
        if let Some(image) = image.filter(|image| !image.tag.is_empty() || !image.digest.is_empty()) {
            return self.driver.version_in(&image.tag);
        }
        let policy = Policy::governing(self.driver, self.node, self.pod, self.view).ok()??;
        self.driver.version_in(&policy.driver_version)
    }

    fn origin(&self, target: Option<&str>) -> Option<String> {
        let of_the_pod = self.pod.and_then(|pod| self.version_of(&pod.images));
        let is_another_version = of_the_pod.is_some() && target.is_some() && of_the_pod.as_deref() != target;
        if is_another_version || self.has_its_first_pod() {
            return of_the_pod.or_else(|| self.labelled_version());
        }
        // The label outlasts the old pod for a while, and then names the new driver.
        let target = target?;
        let old_label = self.labelled_version().filter(|version| !is_within(version, target));
        old_label.or_else(|| self.version_of_earlier_revisions())
    }

    /// Whether the upgrade has not replaced the driver pod so far.
    fn has_its_first_pod(&self) -> bool {
        match self.driver.state(self.node) {
            State::PodRestart | State::Failed | State::Unknown => self.pod_is_outdated(),
            State::Validation | State::Uncordon => false,
            _ => true,
        }
    }

    fn pod_is_outdated(&self) -> bool {
        let (Some(pod), Some(daemonset)) = (self.pod, self.daemonset) else { return false };
        let revisions = revisions(daemonset, self.view).unwrap_or_default();
        match (revisions.last(), pod.meta.label(REVISION_LABEL)) {
            (Some((current, _)), Some(own)) => own != *current,
            _ => false,
        }
    }

    /// What GPU feature discovery last saw loaded.
    fn labelled_version(&self) -> Option<String> {
        if self.driver != Driver::Gpu {
            return None;
        }
        if let Some(full) = self.node.meta.label("nvidia.com/cuda.driver-version.full") {
            return self.driver.version_in(full);
        }
        // Older releases have a label for each part, and some drivers have no third part.
        let part = |name: &str| self.node.meta.label(&format!("nvidia.com/cuda.driver.{name}"));
        let version = format!("{}.{}.{}", part("major")?, part("minor")?, part("rev").unwrap_or_default());
        self.driver.version_in(version.trim_end_matches('.'))
    }

    /// Nothing records which revision the old pod was of, so all the earlier ones must agree.
    fn version_of_earlier_revisions(&self) -> Option<String> {
        // A requested upgrade and a safe load keep a pod that is up to date. It is then older than their cordon.
        let created = self.pod.and_then(|pod| pod.meta.creation_timestamp);
        if created.zip(self.node.cordoned_at()).is_some_and(|(created, cordoned)| created < cordoned) {
            return None;
        }
        let mut earlier = revisions(self.daemonset?, self.view).ok()?;
        earlier.pop();
        let mut versions = earlier.iter().map(|(_, revision)| self.version_of(&revision.images));
        let first = versions.next()??;
        versions.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }
}

/// Between two pods, nothing says which of several DaemonSets is the node's.
fn only_daemonset<'a>(driver: Driver, view: &View<'a>) -> Option<&'a DaemonSet> {
    let mut all = view.all::<DaemonSet>(Kind::DaemonSet).complete().ok()?;
    all.retain(|set| driver.labels_its_own(&set.meta));
    match all[..] {
        [only] => Some(only),
        _ => None,
    }
}
