//! A file for each outside program: what it writes, what it claims, and how to tell it of a hold.

mod ask;
mod autoscalers;
mod aws_termination;
mod cluster_api;
mod cut_values;
mod declared;
pub(crate) mod driver_manager;
mod flatcar;
mod flux;
pub(crate) mod group_kinds;
pub(crate) mod known_requestor;
pub(crate) mod kured;
mod machine_config;
pub(crate) mod maintenance;
mod maintenance_pause;

mod medik8s;
mod nvsentinel;
pub(crate) mod requestor;
mod skyhook;
mod sriov;
mod system_upgrade;
#[cfg(test)]
mod tests;
mod upgrade;

pub(crate) use ask::{
    controllers, is_explained, is_removed_by_holds, keeps_annotation, reads_annotation, reads_env,
};
pub(crate) use autoscalers::{Scaler, autoscaler_of_the_cluster, may_delete_it_once_empty, scalers};
pub(crate) use declared::{
    EVICTS_EMPTY_DIRS, EVICTS_LOCAL_DATA, IGNORES_DAEMON_SETS, declarations, declarations_of, is_harmless,
};

use crate::claim::Actor;
use crate::rules::upgrade::Driver;
use crate::snapshot::{Node, Pool};

/// Claims are listed in this order.
static NODE_ACTORS: &[&dyn Actor<Node>] = &[
    &upgrade::Upgrade(Driver::Gpu),
    &upgrade::Upgrade(Driver::Ofed),
    &driver_manager::DriverManager,
    &maintenance::MaintenanceOperator,
    &skyhook::SkyhookOperator,
    &machine_config::MachineConfigOperator,
    &sriov::Sriov,
    &kured::Kured,
    &medik8s::Medik8s,
    &nvsentinel::NvSentinel,
    &declared::Declared,
    &cut_values::CutMarks,
    &aws_termination::AwsTermination,
    &system_upgrade::SystemUpgrade,
    &flatcar::Flatcar,
    &cluster_api::ClusterApi,
    &flux::Flux,
];

static POOL_ACTORS: &[&dyn Actor<Pool>] = &[&sriov::Sriov, &maintenance::MaintenanceOperator, &flux::Flux];
