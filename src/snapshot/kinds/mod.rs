//! The kinds that nodemaint reads: a file for each view, and the list that ties them to the API.

mod api_type;
mod bare;
mod batch_job;
mod config_map;
mod controller_revision;
mod daemon_set;
mod deployment;
mod device_class;
mod driver_policy;
mod event;
mod generic;
mod infrastructure;
mod lease;
mod maintenance;
mod maintenance_config;
mod medik8s;
mod node;
mod pod;
mod pod_disruption_budget;
mod policy_binding;
mod pool;
mod resource_claim;
mod resource_quota;
mod resource_slice;
mod skyhook;
mod stateful_set;
mod upgrade_plan;
mod volume;

pub(crate) use driver_policy::UpgradePolicy;
pub(crate) use maintenance::MaintenancePhase;
pub(crate) use node::{Gpus, NodePart, Shortfall, Taint};
pub(crate) use pod::{Container, PodPhase, RestartPolicy, Termination};
use serde::{Deserialize, Serialize};

use super::Meta;
use super::kind::{KindView, Resource, Typed, kinds};
use crate::fields::{Fields, Read, Tree};

// The view, and under it each kind that has it: group, version, kind, plural, and whether it is namespaced.
// Snapshot files and the journal store the names of both.
kinds! {
    node::Node { #[default] Node: "", "v1", "Node", "nodes", false; }
    pod::Pod { Pod: "", "v1", "Pod", "pods", true; }
    event::Event { Event: "", "v1", "Event", "events", true; }
    deployment::Deployment { Deployment: "apps", "v1", "Deployment", "deployments", true; }
    daemon_set::DaemonSet { DaemonSet: "apps", "v1", "DaemonSet", "daemonsets", true; }
    #[serde(rename = "revision")]
    controller_revision::ControllerRevision {
        #[serde(rename = "Revision")]
        ControllerRevision: "apps", "v1", "ControllerRevision", "controllerrevisions", true;
    }
    #[serde(rename = "budget")]
    pod_disruption_budget::PodDisruptionBudget {
        #[serde(rename = "Budget")]
        PodDisruptionBudget: "policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", true;
    }
    lease::Lease { Lease: "coordination.k8s.io", "v1", "Lease", "leases", true; }
    resource_claim::ResourceClaim { ResourceClaim: "resource.k8s.io", "v1", "ResourceClaim", "resourceclaims", true; }
    driver_policy::DriverPolicy {
        ClusterPolicy: "nvidia.com", "v1", "ClusterPolicy", "clusterpolicies", false;
        NvidiaDriver: "nvidia.com", "v1alpha1", "NVIDIADriver", "nvidiadrivers", false;
        NicClusterPolicy: "mellanox.com", "v1alpha1", "NicClusterPolicy", "nicclusterpolicies", false;
        NicNodePolicy: "mellanox.com", "v1alpha1", "NicNodePolicy", "nicnodepolicies", false;
    }
    maintenance::Maintenance {
        Maintenance: "maintenance.nvidia.com", "v1alpha1", "NodeMaintenance", "nodemaintenances", true;
    }
    maintenance_config::MaintenanceConfig {
        MaintenanceConfig: "maintenance.nvidia.com", "v1alpha1", "MaintenanceOperatorConfig", "maintenanceoperatorconfigs", true;
    }
    skyhook::Skyhook {
        Skyhook: "skyhook.nvidia.com", "v1alpha1", "Skyhook", "skyhooks", false;
        NodeWright: "nodewright.nvidia.com", "v1alpha1", "NodeWright", "nodewrights", false;
    }
    pool::Pool { Pool: "machineconfiguration.openshift.io", "v1", "MachineConfigPool", "machineconfigpools", false; }
    infrastructure::Infrastructure {
        Infrastructure: "config.openshift.io", "v1", "Infrastructure", "infrastructures", false;
    }
    medik8s::Medik8sMaintenance {
        Medik8sMaintenance: "nodemaintenance.medik8s.io", "v1beta1", "NodeMaintenance", "nodemaintenances", false;
    }
    upgrade_plan::UpgradePlan { UpgradePlan: "upgrade.cattle.io", "v1", "Plan", "plans", true; }
    config_map::ConfigMap { ConfigMap: "", "v1", "ConfigMap", "configmaps", true; }
    policy_binding::PolicyBinding {
        ValidatingPolicyBinding: "admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", false;
        MutatingPolicyBinding: "admissionregistration.k8s.io", "v1", "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings", false;
    }
    resource_slice::ResourceSlice { ResourceSlice: "resource.k8s.io", "v1", "ResourceSlice", "resourceslices", false; }
    batch_job::BatchJob { Job: "batch", "v1", "Job", "jobs", true; }
    volume::PersistentVolume { PersistentVolume: "", "v1", "PersistentVolume", "persistentvolumes", false; }
    volume::VolumeClaim { VolumeClaim: "", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", true; }
    stateful_set::StatefulSet { StatefulSet: "apps", "v1", "StatefulSet", "statefulsets", true; }
    device_class::DeviceClass { DeviceClass: "resource.k8s.io", "v1", "DeviceClass", "deviceclasses", false; }
    resource_quota::ResourceQuota { ResourceQuota: "", "v1", "ResourceQuota", "resourcequotas", true; }
    generic::Generic { Generic: "nodemaint", "v1", "GenericObject", "genericobjects", true; }
    api_type::ApiType { ApiType: "nodemaint", "v1", "ApiType", "apitypes", false; }
    bare::Bare {
        SriovNodeState: "sriovnetwork.openshift.io", "v1", "SriovNetworkNodeState", "sriovnetworknodestates", true;
        Machine: "cluster.x-k8s.io", "v1beta2", "Machine", "machines", true;
        ValidatingPolicy: "admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", false;
        MutatingPolicy: "admissionregistration.k8s.io", "v1", "MutatingAdmissionPolicy", "mutatingadmissionpolicies", false;
    }
}
