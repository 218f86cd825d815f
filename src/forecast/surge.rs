//! Whether restarting a pod's Deployment moves the pod with no gap.

use crate::rules::workload::deployment_of;
use crate::snapshot::{Deployment, Kind, Pod, Query, View, VolumeClaim};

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
