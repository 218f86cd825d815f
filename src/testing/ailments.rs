//! Each way in which a node can be unwell.

use super::objects::meta;
use super::{Cluster, NODE, minutes_ago, take};
use crate::claim::Ledger;
use crate::claim::hold::RunFailure;
use crate::plan::FIELD_MANAGER;
use crate::rules::pool::STATE;
use crate::snapshot::{ApiType, Event, Generic, Gpus, Kind, Meta, ResourceSlice, Shortfall, Taint};

/// The holder of the run that [`Ailment::FailedRun`] leaves behind.
pub(crate) const RUNBOOK: &str = "earlier";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ailment {
    NotReady,
    BadCondition,
    Degraded,
    FaultTaint,
    LostGpus,
    TaintedDraGpu,
    BeingDeleted,
    MachineBeingDeleted,
    FailedRun,
    KeepsRebooting,
}

impl Ailment {
    pub const ALL: [Ailment; 10] = [
        Ailment::NotReady,
        Ailment::BadCondition,
        Ailment::Degraded,
        Ailment::FaultTaint,
        Ailment::LostGpus,
        Ailment::TaintedDraGpu,
        Ailment::BeingDeleted,
        Ailment::MachineBeingDeleted,
        Ailment::FailedRun,
        Ailment::KeepsRebooting,
    ];

    pub fn afflict(self, cluster: Cluster) -> Cluster {
        match self {
            Ailment::NotReady => cluster.with_condition("Ready", "Unknown", 90),
            Ailment::BadCondition => cluster.with_condition("GpuFault", "True", 90),
            Ailment::Degraded => cluster.annotated(STATE, "Degraded"),
            Ailment::FaultTaint => with_a_taint(cluster, "example.com/gpu", "unhealthy"),
            Ailment::LostGpus => cluster.edit_node(|node| {
                node.gpus = Gpus { capacity: 8, allocatable: 1 };
                node.shortfalls =
                    vec![Shortfall { resource: "nvidia.com/gpu".to_owned(), offered: 1, capacity: 8 }];
            }),
            Ailment::TaintedDraGpu => cluster.with(slice("gpus", 1, Gpus { capacity: 8, allocatable: 7 })),
            Ailment::BeingDeleted => {
                cluster.edit_node(|node| node.meta.deletion_timestamp = Some(minutes_ago(5)))
            }
            Ailment::MachineBeingDeleted => with_a_deleted_machine(cluster),
            Ailment::FailedRun => with_a_failed_run(cluster),
            Ailment::KeepsRebooting => with_reboots(cluster, &[5, 20, 35]),
        }
    }
}

pub(crate) fn with_a_taint(cluster: Cluster, key: &str, value: &str) -> Cluster {
    let taint = Taint {
        key: key.to_owned(),
        value: value.to_owned(),
        effect: "NoSchedule".to_owned(),
        time_added: None,
    };
    cluster.edit_node(|node| node.taints.push(taint))
}

pub(crate) fn slice(name: &str, generation: i64, gpus: Gpus) -> ResourceSlice {
    ResourceSlice {
        meta: meta(Kind::ResourceSlice, &format!("{NODE}-{name}")),
        node: NODE.to_owned(),
        driver: "gpu.example.com".to_owned(),
        pool: NODE.to_owned(),
        generation,
        gpus,
    }
}

pub(crate) fn with_reboots(mut cluster: Cluster, minutes_back: &[i64]) -> Cluster {
    for minutes in minutes_back {
        cluster = cluster.with(Event {
            meta: meta(Kind::Event, &format!("{NODE}.{minutes}")),
            about: NODE.to_owned(),
            reason: "Rebooted".to_owned(),
            time: Some(minutes_ago(*minutes)),
            is_warning: true,
            ..Event::default()
        });
    }
    cluster
}

fn with_a_deleted_machine(cluster: Cluster) -> Cluster {
    let type_name = "machine.example.com";
    let name = format!("{type_name}/of-{NODE}");
    let meta = Meta { deletion_timestamp: Some(minutes_ago(5)), ..meta(Kind::Generic, &name) };
    cluster.with(ApiType::named(type_name)).with(Generic {
        meta,
        mentions: vec![NODE.to_owned()],
        ..Generic::default()
    })
}

/// A node whose holds cannot be read is left as it is.
fn with_a_failed_run(mut cluster: Cluster) -> Cluster {
    cluster.run(take(RUNBOOK));
    let Ok(mut ledger) = Ledger::of(&cluster.node().meta) else { return cluster };
    for hold in ledger.holds.iter_mut().filter(|hold| hold.holder == RUNBOOK) {
        hold.failure = Some(RunFailure { time: minutes_ago(5), message: "flash exited with 1".to_owned() });
    }
    cluster.patch(FIELD_MANAGER, |node| ledger.store(&node.meta));
    cluster
}
