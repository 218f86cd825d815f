//! Whether restarting a pod's Deployment moves the pod with no gap.

use super::workload::Workload;
use crate::snapshot::{Deployment, Kind, Pod, Query, View, VolumeClaim};

pub(crate) fn deployment_of<'a>(pod: &Pod, view: &View<'a>) -> Option<&'a Deployment> {
    let workload = Some(Workload::of(pod)).filter(|workload| workload.kind == "deployment")?;
    let all = Query::all(Kind::Deployment);
    // Any assessment of a node has read them all already.
    view.optional(|| {
        view.require(all.clone())
            .ok()
            .and(view.first(all.within(&workload.namespace).named(&workload.name)).found())
    })
}

/// The Deployment that keeps this pod, its only ready one, until a newer one is ready, whoever began that.
pub(crate) fn rolling_over<'a>(pod: &Pod, view: &View<'a>) -> Option<&'a Deployment> {
    deployment_of(pod, view)
        .filter(|one| pod.ready_condition && one.replicas == 1 && one.surges && one.is_rolling)
}

/// All but whether there is room.
pub(super) fn can_surge(pod: &Pod, view: &View) -> bool {
    let is_shared = |name: &String| {
        let claim =
            view.first::<VolumeClaim>(Query::all(Kind::VolumeClaim).within(&pod.meta.namespace).named(name));
        claim.found().is_some_and(|claim| claim.is_shared)
    };
    // An operator would take the restart back, or fight over it.
    let is_plain = |one: &Deployment| {
        one.meta.owners.is_empty()
            && one.meta.deletion_timestamp.is_none()
            && !one.is_pinned
            && !one.has_inline_disk
    };
    pod.ready_condition
        && !pod.tolerates_the_cordon
        && deployment_of(pod, view)
            .is_some_and(|one| one.replicas == 1 && one.surges && one.is_settled && is_plain(one))
        && pod.volume_claims.iter().all(is_shared)
}
