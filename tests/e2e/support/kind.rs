//! The kinds that tests make, stated apart from the product's own table so that each checks the other.

macro_rules! kinds {
    ($($name:ident: $api_version:literal, $kind:literal, $plural:literal, $namespaced:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($name,)* }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$name,)*];

            pub fn api_version(self) -> &'static str {
                match self { $(Kind::$name => $api_version,)* }
            }

            /// As in an object's `kind` field.
            pub fn name(self) -> &'static str {
                match self { $(Kind::$name => $kind,)* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Kind::$name => $plural,)* }
            }

            pub fn is_namespaced(self) -> bool {
                match self { $(Kind::$name => $namespaced,)* }
            }
        }
    };
}

kinds! {
    Node: "v1", "Node", "nodes", false;
    Pod: "v1", "Pod", "pods", true;
    Event: "v1", "Event", "events", true;
    Deployment: "apps/v1", "Deployment", "deployments", true;
    DaemonSet: "apps/v1", "DaemonSet", "daemonsets", true;
    Revision: "apps/v1", "ControllerRevision", "controllerrevisions", true;
    Budget: "policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", true;
    Lease: "coordination.k8s.io/v1", "Lease", "leases", true;
    ResourceClaim: "resource.k8s.io/v1", "ResourceClaim", "resourceclaims", true;

    ClusterPolicy: "nvidia.com/v1", "ClusterPolicy", "clusterpolicies", false;
    NvidiaDriver: "nvidia.com/v1alpha1", "NVIDIADriver", "nvidiadrivers", false;
    NicClusterPolicy: "mellanox.com/v1alpha1", "NicClusterPolicy", "nicclusterpolicies", false;
    NicNodePolicy: "mellanox.com/v1alpha1", "NicNodePolicy", "nicnodepolicies", false;
    Maintenance: "maintenance.nvidia.com/v1alpha1", "NodeMaintenance", "nodemaintenances", true;
    MaintenanceConfig: "maintenance.nvidia.com/v1alpha1", "MaintenanceOperatorConfig", "maintenanceoperatorconfigs", true;
    Skyhook: "skyhook.nvidia.com/v1alpha1", "Skyhook", "skyhooks", false;
    NodeWright: "nodewright.nvidia.com/v1alpha1", "NodeWright", "nodewrights", false;
    Pool: "machineconfiguration.openshift.io/v1", "MachineConfigPool", "machineconfigpools", false;
    Infrastructure: "config.openshift.io/v1", "Infrastructure", "infrastructures", false;
    SriovNodeState: "sriovnetwork.openshift.io/v1", "SriovNetworkNodeState", "sriovnetworknodestates", true;
    Medik8sMaintenance: "nodemaintenance.medik8s.io/v1beta1", "NodeMaintenance", "nodemaintenances", false;
    UpgradePlan: "upgrade.cattle.io/v1", "Plan", "plans", true;
    Machine: "cluster.x-k8s.io/v1beta1", "Machine", "machines", true;

    ConfigMap: "v1", "ConfigMap", "configmaps", true;
    Job: "batch/v1", "Job", "jobs", true;
    Volume: "v1", "PersistentVolume", "persistentvolumes", false;
    VolumeClaim: "v1", "PersistentVolumeClaim", "persistentvolumeclaims", true;
    ReplicaSet: "apps/v1", "ReplicaSet", "replicasets", true;
    Namespace: "v1", "Namespace", "namespaces", false;
    ServiceAccount: "v1", "ServiceAccount", "serviceaccounts", true;
    Role: "rbac.authorization.k8s.io/v1", "Role", "roles", true;
    RoleBinding: "rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", true;
    ClusterRole: "rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", false;
    ClusterRoleBinding: "rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", false;
    Crd: "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false;
}

impl Kind {
    /// The kinds that the product reads.
    pub fn read() -> impl Iterator<Item = Kind> {
        Kind::ALL.iter().copied().filter(|kind| *kind <= Kind::Machine)
    }

    /// The kinds that need a CRD.
    pub fn custom() -> impl Iterator<Item = Kind> {
        Kind::read().filter(|kind| *kind >= Kind::ClusterPolicy)
    }

    pub fn group(self) -> &'static str {
        self.api_version().rsplit_once('/').map_or("", |(group, _)| group)
    }

    /// As kubectl and RBAC messages name it, such as `skyhooks.skyhook.nvidia.com`.
    pub fn qualified(self) -> String {
        format!("{}.{}", self.plural(), self.group()).trim_end_matches('.').to_owned()
    }

    pub(super) fn prefix(self) -> String {
        format!("/{}/{}", if self.group().is_empty() { "api" } else { "apis" }, self.api_version())
    }

    /// The path that lists the kind in all namespaces.
    pub fn collection(self) -> String {
        format!("{}/{}", self.prefix(), self.plural())
    }

    /// The path of the object `name` or `namespace/name`.
    pub fn path(self, id: &str) -> String {
        let (namespace, name) = split_id(id);
        format!("{}/{name}", self.collection_in(namespace))
    }

    pub(super) fn collection_in(self, namespace: &str) -> String {
        if self.is_namespaced() {
            format!("{}/namespaces/{namespace}/{}", self.prefix(), self.plural())
        } else {
            self.collection()
        }
    }
}

/// A bare name is in `default`, where the kind has namespaces.
pub(super) fn split_id(id: &str) -> (&str, &str) {
    id.split_once('/').unwrap_or(("default", id))
}
