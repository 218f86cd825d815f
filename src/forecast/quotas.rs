//! Whether a ResourceQuota would refuse the new pods.

use super::movers::Mover;
use crate::snapshot::ResourceQuota;

/// A restart makes a new ReplicaSet, too.
const REPLICA_SETS: &str = "replicasets.apps";

/// The quota that has no room for the mover's new pods. One that surely counts them comes first.
pub(super) fn exceeded_quota<'q>(mover: &Mover, quotas: &[&'q ResourceQuota]) -> Option<&'q ResourceQuota> {
    let requests = mover.set.replacement.as_ref()?.filter.requests;
    let is_exceeded = |(resource, left): &(String, i64)| {
        let wanted = if resource == REPLICA_SETS { i64::from(mover.surges) } else { requests.get(resource) };
        // An evicted pod gives its share back. That is too little only if the quota has been lowered since.
        let given_back = if mover.surges { 0 } else { wanted };
        wanted > 0 && wanted > left.saturating_add(given_back)
    };
    let namespace = &mover.set.sample.meta.namespace;
    let exceeded = quotas
        .iter()
        .filter(|quota| quota.meta.namespace == *namespace && quota.left.iter().any(is_exceeded));
    exceeded.min_by_key(|quota| quota.is_scoped).copied()
}
