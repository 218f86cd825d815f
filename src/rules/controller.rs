//! Whether a controller is installed, and whether it is running. One that is down is not gone.

use jiff::Timestamp;

use crate::snapshot::{Deployment, Kind, Lease, Lookup, Query, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Controller {
    GpuOperator,
    NetworkOperator,
    MaintenanceOperator,
    Skyhook,
    MachineConfig,
    Sriov,
}

pub(crate) enum Liveness<'a> {
    Alive,
    Down(&'a Lease),
    /// It has no Lease, or none that can be read.
    Unknown,
}

impl Controller {
    pub const ALL: [Controller; 6] = [
        Controller::GpuOperator,
        Controller::NetworkOperator,
        Controller::MaintenanceOperator,
        Controller::Skyhook,
        Controller::MachineConfig,
        Controller::Sriov,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Controller::GpuOperator => "the GPU operator",
            Controller::NetworkOperator => "the network operator",
            Controller::MaintenanceOperator => "the maintenance operator",
            Controller::Skyhook => "the Skyhook operator",
            Controller::MachineConfig => "the machine config controller",
            Controller::Sriov => "the SR-IOV operator",
        }
    }

    fn lease_name(self) -> &'static str {
        match self {
            Controller::GpuOperator => "53822513.nvidia.com",
            Controller::NetworkOperator => "12620820.mellanox.com",
            Controller::MaintenanceOperator => "a9620a8f.nvidia.com",
            Controller::Skyhook => "3c22c1ae.nvidia.com",
            Controller::MachineConfig => "machine-config-controller",
            Controller::Sriov => "a56def2a.openshift.io",
        }
    }

    fn runs_as(self, deployment: &Deployment) -> bool {
        let label = |key| deployment.pod_labels.get(key).or_else(|| deployment.meta.label(key));
        let component = label("app.kubernetes.io/component");
        let name = deployment.meta.name.as_str();
        match self {
            Controller::GpuOperator => component == Some("gpu-operator") || name == "gpu-operator",
            Controller::NetworkOperator => {
                label("app.kubernetes.io/name") == Some("network-operator")
                    || label("control-plane") == Some("nvidia-network-operator-controller")
            }
            Controller::MaintenanceOperator => component == Some("maintenance-operator-controller-manager"),
            Controller::Skyhook => name.contains("skyhook") || name.contains("nodewright"),
            Controller::MachineConfig => name == "machine-config-controller",
            Controller::Sriov => {
                name.ends_with("sriov-network-operator") || label("name") == Some("sriov-network-operator")
            }
        }
    }

    /// Namespaces vary, and the telling label is on the pod template, so every Deployment is looked at.
    pub fn deployment<'a>(self, view: &View<'a>) -> Lookup<&'a Deployment> {
        view.search(Query::all(Kind::Deployment), |deployment| self.runs_as(deployment))
    }

    /// Provably uninstalled. A Lease that is still being renewed shows an installation of a shape
    /// that [`Controller::deployment`] does not know.
    pub fn is_gone(self, view: &View) -> Result<bool, crate::snapshot::Gap> {
        if self.deployment(view).known()?.is_some() {
            return Ok(false);
        }
        let leases = view.list::<Lease>(self.lease_query()).complete()?;
        Ok(leases.iter().all(|lease| lease.is_expired(view.now())))
    }

    fn lease_query(self) -> Query {
        Query::all(Kind::Lease).named(self.lease_name())
    }

    pub fn liveness<'a>(self, view: &View<'a>) -> Liveness<'a> {
        let leases = view.optional(|| view.list::<Lease>(self.lease_query())).items;
        match leases.into_iter().max_by_key(|lease| lease.renewed) {
            Some(lease) if lease.is_expired(view.now()) => Liveness::Down(lease),
            Some(_) => Liveness::Alive,
            None => Liveness::Unknown,
        }
    }
}

/// A time that a controller wrote as Unix seconds.
pub(crate) fn unix_time(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(text.parse().ok()?).ok()
}
