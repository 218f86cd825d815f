//! A file for each outside program: what it writes, what it claims, and how to tell it of a hold.

pub(crate) mod driver_manager;
mod flatcar;

mod kept;
pub(crate) mod kured;
mod machine_config;
pub(crate) mod maintenance;
mod maintenance_pause;
pub(crate) mod markers;
mod medik8s;
mod nvsentinel;
pub(crate) mod requestor;
pub(crate) mod skyhook;
mod sriov;

mod system_upgrade;
#[cfg(test)]
mod tests;

mod upgrade;

pub(crate) use kept::{reads_annotation, reads_env};

use crate::claim::{Actor, ActorContext, Claim, Subject, Uncordoner};
use crate::plan::Draft;
use crate::rules::upgrade::Driver;
use crate::snapshot::{Node, Pool};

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
    &system_upgrade::SystemUpgrade,
    &flatcar::Flatcar,
    &markers::Markers,
];

static POOL_ACTORS: &[&dyn Actor<Pool>] = &[&maintenance_pause::MaintenancePause, &sriov::Sriov];

/// Asks every actor of the subject's kind, and collects the answers.
macro_rules! ask_all {
    ($subject:expr, |$actor:ident, $target:ident| $answer:expr) => {
        match $subject {
            Subject::Node($target) => NODE_ACTORS.iter().flat_map(|$actor| $answer).collect(),
            Subject::Pool($target) => POOL_ACTORS.iter().flat_map(|$actor| $answer).collect(),
        }
    };
}

impl Subject<'_> {
    pub fn claims(self, cx: &ActorContext) -> Vec<Claim> {
        ask_all!(self, |actor, target| actor.claims(target, cx))
    }

    pub fn uncordoners(self, cx: &ActorContext) -> Vec<Uncordoner> {
        ask_all!(self, |actor, target| actor.uncordoners(target, &actor.claims(target, cx), cx))
    }

    pub fn records(self, cx: &ActorContext) -> Draft {
        ask_all!(self, |actor, target| [actor.records(target, cx)])
    }

    pub fn leftovers(self, cx: &ActorContext) -> Draft {
        ask_all!(self, |actor, target| [actor.leftovers(target, cx)])
    }
}
