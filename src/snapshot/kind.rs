//! The kinds of object that nodemaint reads, and where the API serves them.

use serde::{Deserialize, Serialize};

/// How the API names a kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

macro_rules! kinds {
    ($($name:ident: $group:literal, $version:literal, $kind:literal, $plural:literal, $namespaced:literal;)*) => {
        /// The variants' names are stored in snapshot files and in the journal.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) enum Kind { #[default] $($name,)* }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$name,)*];

            pub const fn resource(self) -> Resource {
                match self {
                    $(Kind::$name => Resource {
                        group: $group, version: $version, kind: $kind, plural: $plural, namespaced: $namespaced,
                    },)*
                }
            }
        }
    };
}

kinds! {
    Node: "", "v1", "Node", "nodes", false;
    Pod: "", "v1", "Pod", "pods", true;
    Event: "", "v1", "Event", "events", true;
    Deployment: "apps", "v1", "Deployment", "deployments", true;
    DaemonSet: "apps", "v1", "DaemonSet", "daemonsets", true;
    Revision: "apps", "v1", "ControllerRevision", "controllerrevisions", true;
    Budget: "policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", true;
    Lease: "coordination.k8s.io", "v1", "Lease", "leases", true;
    ResourceClaim: "resource.k8s.io", "v1", "ResourceClaim", "resourceclaims", true;
    ClusterPolicy: "nvidia.com", "v1", "ClusterPolicy", "clusterpolicies", false;
    NvidiaDriver: "nvidia.com", "v1alpha1", "NVIDIADriver", "nvidiadrivers", false;
    NicClusterPolicy: "mellanox.com", "v1alpha1", "NicClusterPolicy", "nicclusterpolicies", false;
    NicNodePolicy: "mellanox.com", "v1alpha1", "NicNodePolicy", "nicnodepolicies", false;
    Maintenance: "maintenance.nvidia.com", "v1alpha1", "NodeMaintenance", "nodemaintenances", true;
    MaintenanceConfig: "maintenance.nvidia.com", "v1alpha1", "MaintenanceOperatorConfig", "maintenanceoperatorconfigs", true;
    Skyhook: "skyhook.nvidia.com", "v1alpha1", "Skyhook", "skyhooks", false;
    NodeWright: "nodewright.nvidia.com", "v1alpha1", "NodeWright", "nodewrights", false;
    Pool: "machineconfiguration.openshift.io", "v1", "MachineConfigPool", "machineconfigpools", false;
    Infrastructure: "config.openshift.io", "v1", "Infrastructure", "infrastructures", false;
    SriovNodeState: "sriovnetwork.openshift.io", "v1", "SriovNetworkNodeState", "sriovnetworknodestates", true;
    Medik8sMaintenance: "nodemaintenance.medik8s.io", "v1beta1", "NodeMaintenance", "nodemaintenances", false;
    UpgradePlan: "upgrade.cattle.io", "v1", "Plan", "plans", true;
    Machine: "cluster.x-k8s.io", "v1beta1", "Machine", "machines", true;
}

impl Kind {
    /// The kind that an object's `apiVersion` and `kind` name, in any version of its group.
    pub fn identify(api_version: &str, kind: &str) -> Option<Kind> {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        Kind::ALL.iter().copied().find(|candidate| {
            let resource = candidate.resource();
            resource.kind == kind && resource.group == group
        })
    }

    /// The name that `kubectl get` and RBAC take, such as `skyhooks.skyhook.nvidia.com`.
    pub fn qualified(self) -> String {
        match self.resource() {
            Resource { group: "", plural, .. } => plural.to_owned(),
            Resource { group, plural, .. } => format!("{plural}.{group}"),
        }
    }

    /// The word before the slash in `node/gpu-1`.
    pub fn short(self) -> String {
        match self {
            Kind::Pool => "mcp".to_owned(),
            Kind::Budget => "pdb".to_owned(),
            other => other.resource().kind.to_lowercase(),
        }
    }
}
