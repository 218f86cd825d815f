//! kured's locks that nobody will release.

use super::{Check, Finding, Scope, Severity};
use crate::plan::Hint;
use crate::programs::kured;
use crate::snapshot::Lookup;

pub(super) static LOCK_ABANDONED: Check = Check {
    code: "lock-abandoned",
    summary: "the lock for reboots names a node that is gone",
    severity: Severity::Warning,
    stops_work: false,
    when: "kured's lock names a node that is gone",
    find: abandoned_locks,
};

/// `manual` is kured's documented way to stop all reboots.
fn abandoned_locks(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    let is_abandoned = |entry: &kured::LockEntry| {
        entry.node != "manual"
            && !entry.is_expired(view.now())
            && matches!(view.node(&entry.node), Lookup::Absent)
    };
    let finding = |entry: kured::LockEntry| {
        let set = &entry.daemonset.meta;
        let change = entry
            .lock_without()
            .map_or_else(|| format!("{}-", entry.key), |rest| format!("{}={rest}", entry.key));
        let guard = format!("--resource-version={}", set.resource_version);
        let fix = Hint::kubectl(["annotate", "daemonset", &set.name, "--overwrite", &guard, &change])
            .within(&set.namespace);
        let lasts = if entry.expires.is_some() { "until it expires" } else { "for ever" };
        let evidence =
            format!("kured's lock names {}, which is gone; that blocks a reboot slot {lasts}", entry.node);
        Finding::new(&LOCK_ABANDONED, set.reference(), evidence).fix(fix)
    };
    kured::locks(view).entries.into_iter().filter(is_abandoned).map(finding).collect()
}
