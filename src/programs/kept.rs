//! Which annotations and environment variables are kept when an object is read.
//!
//! All others are dropped at once, so they cost no memory and never reach a snapshot file.

use super::{driver_manager, flatcar, kured, markers, nvsentinel, requestor, skyhook, sriov};
use crate::claim::hold;
use crate::rules::upgrade::{DIGEST, Driver, Mark, Requestor};
use crate::rules::{drain, maintenance, pool};

const ANNOTATIONS: &[&[&str]] = &[
    &[hold::ANNOTATION, drain::MIRROR],
    &[maintenance::RECORD, maintenance::READY_TIME, maintenance::NEVER_COLLECT, maintenance::POOL_MARKER],
    &[pool::CURRENT_CONFIG, pool::DESIRED_CONFIG, pool::CURRENT_IMAGE, pool::DESIRED_IMAGE],
    &[pool::STATE, pool::REASON, pool::DESIRED_DRAIN, pool::APPLIED_DRAIN],
    driver_manager::ANNOTATIONS,
    flatcar::ANNOTATIONS,
    kured::ANNOTATIONS,
    markers::ANNOTATIONS,
    nvsentinel::ANNOTATIONS,
    sriov::ANNOTATIONS,
];

pub(crate) fn reads_annotation(key: &str, value: &str) -> bool {
    ANNOTATIONS.iter().any(|keys| keys.contains(&key))
        || Driver::ALL.iter().any(|driver| Mark::ALL.iter().any(|&mark| driver.key(mark) == key))
        || skyhook::reads(key)
        || kured::is_lock(value)
}

pub(crate) fn reads_env(name: &str) -> bool {
    [
        DIGEST,
        Requestor::ENABLED,
        Requestor::ID,
        Requestor::NAMESPACE,
        Requestor::PREFIX,
        requestor::DRAIN_CONTROLLER_ID,
        driver_manager::EVICTS_GPU_PODS,
        driver_manager::DRAINS,
    ]
    .contains(&name)
}
