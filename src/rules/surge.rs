//! Whether a restart of its Deployment moves a pod with no gap, and what becomes of such a restart.

use jiff::{SignedDuration, Timestamp};

use super::workload::deployment_of;
use crate::snapshot::{Deployment, Kind, Pod, Query, View, VolumeClaim};
use crate::words::{age, excerpt};

/// A webhook that is down for a moment refuses pods too.
const LASTING_REFUSAL: SignedDuration = SignedDuration::from_secs(15);

/// Why the restart of a pod's Deployment would not move it with no gap. Room is not considered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoSurge {
    #[error("it has no Deployment")]
    NoDeployment,
    #[error("its Deployment's strategy stops the old pod first")]
    Strategy,
    #[error("an operator owns its Deployment, and would take a restart back")]
    Owned,
    #[error("its Deployment is being deleted")]
    Deleted,
    #[error("its new pod could come back to this node")]
    ComesBack,
    #[error("it has a volume that only one node can mount")]
    Volume,
    #[error("it is not ready")]
    NotReady,
    #[error("its Deployment does not have exactly one replica")]
    Replicas,
    #[error("its Deployment is paused or changing")]
    Unsettled,
}

/// The Deployment to restart.
pub(crate) fn deployment_to_surge<'a>(pod: &Pod, view: &View<'a>) -> Result<&'a Deployment, NoSurge> {
    let deployment = deployment_of(pod, view).ok_or(NoSurge::NoDeployment)?;
    if deployment.replicas != 1 {
        Err(NoSurge::Replicas)
    } else if !deployment.surges {
        Err(NoSurge::Strategy)
    } else if !deployment.meta.owners.is_empty() {
        Err(NoSurge::Owned)
    } else if deployment.meta.deletion_timestamp.is_some() {
        Err(NoSurge::Deleted)
    } else if deployment.is_pinned || pod.tolerates_the_cordon {
        Err(NoSurge::ComesBack)
    } else if deployment.has_inline_disk || !has_only_shared_volumes(pod, view) {
        Err(NoSurge::Volume)
    } else if !pod.ready_condition {
        Err(NoSurge::NotReady)
    } else if !deployment.is_settled {
        Err(NoSurge::Unsettled)
    } else {
        Ok(deployment)
    }
}

fn has_only_shared_volumes(pod: &Pod, view: &View) -> bool {
    pod.volume_claims.iter().all(|name| {
        let query = Query::all(Kind::VolumeClaim).within(&pod.meta.namespace).named(name);
        view.optional(|| view.first::<VolumeClaim>(query)).found().is_some_and(|claim| claim.is_shared)
    })
}

/// Whether the Deployment keeps this pod, its only ready one, until a newer one is ready, whoever began that.
pub(crate) fn is_rolling_over(pod: &Pod, deployment: &Deployment) -> bool {
    let is_the_only_one = deployment.replicas == 1 || deployment.ready_replicas <= 1;
    pod.ready_condition && is_the_only_one && deployment.surges && deployment.is_rolling
}

/// Whether the Deployment was restarted at that time or later, and the pod is from before the restart.
pub(crate) fn is_restarted_since(since: Timestamp, pod: &Pod, deployment: &Deployment) -> bool {
    let Some(restart) = deployment.restart_time() else { return false };
    restart >= since && pod.meta.creation_timestamp.is_none_or(|created| created <= restart)
}

/// Whether `--surge` has restarted the Deployment, and its old pod is still waiting for the new one.
pub(crate) fn is_surging(deployment: &Deployment) -> bool {
    deployment.was_surged && deployment.is_rolling
}

/// Says that the server refuses the Deployment's new pods, if it has done so for some time.
pub(crate) fn lasting_refusal(deployment: &Deployment, view: &View) -> Option<String> {
    let refusal = deployment.refusal.as_ref()?;
    let has_lasted = refusal.since.is_none_or(|since| view.now().duration_since(since) >= LASTING_REFUSAL);
    has_lasted.then(|| format!("its new pod is refused: \"{}\"", excerpt(&refusal.message)))
}

/// Why a Deployment that [`is_surging`] will not finish by itself.
pub(crate) fn why_it_is_stuck(deployment: &Deployment, view: &View) -> Option<String> {
    if let Some(refusal) = lasting_refusal(deployment, view) {
        return Some(refusal);
    }
    let restart = deployment.restart_time()?;
    let is_late =
        deployment.has_missed_its_deadline || view.now().duration_since(restart) >= Pod::USUAL_START;
    is_late.then(|| format!("its new pod is not ready after {}", age(view.now(), restart)))
}

/// The pods that each unfinished surge of the cluster has yet to replace.
pub(crate) fn unfinished_surges<'a>(view: &View<'a>) -> Vec<(&'a Deployment, &'a Pod)> {
    let mut surges = Vec::new();
    for deployment in surging_deployments(view) {
        let query = Query::all(Kind::Pod).within(&deployment.meta.namespace);
        for pod in view.optional(|| view.list::<Pod>(query.labelled(deployment.selector.clone()))).items {
            let is_old = is_restarted_since(Timestamp::MIN, pod, deployment);
            if is_old && pod.ready_condition && pod.meta.deletion_timestamp.is_none() {
                surges.push((deployment, pod));
            }
        }
    }
    surges
}

fn surging_deployments<'a>(view: &View<'a>) -> Vec<&'a Deployment> {
    let names = view.optional(|| {
        view.remember("the Deployments that are surging".to_owned(), || {
            let all = view.all::<Deployment>(Kind::Deployment).items;
            Vec::from_iter(all.into_iter().filter(|one| is_surging(one)).map(|one| one.meta.reference()))
        })
    });
    names.iter().filter_map(|name| view.at_hand(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Condition;
    use crate::testing::objects::deployment;
    use crate::testing::{Cluster, now};

    #[test]
    fn a_refusal_of_a_moment_does_not_make_a_surge_stuck() {
        for (seconds, wanted) in [(14, None), (15, Some("its new pod is refused: \"webhook is down\""))] {
            let refusal = Condition {
                message: "webhook is down".to_owned(),
                since: Some(now() - SignedDuration::from_secs(seconds)),
                ..Condition::default()
            };
            let surging = Deployment {
                refusal: Some(Box::new(refusal)),
                restarted_at: Some(now().to_string()),
                ..deployment("web", "app", "web")
            };
            assert_eq!(Cluster::new().decide(|view| why_it_is_stuck(&surging, view)).as_deref(), wanted);
        }
    }
}
