//! The fields that any view is built from. All others are skipped unread.

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Scalar,
    Record(Fields),
    List(&'static Shape),
    /// A map of strings, less the entries that fail the test.
    Strings(fn(&str, &str) -> bool),
    /// A map whose values do not matter.
    Keys,
}

pub(super) type Fields = &'static [(&'static str, Shape)];

/// Lists fields as `name` for a scalar, or `name: SHAPE`.
macro_rules! fields {
    (@shape) => { Shape::Scalar };
    (@shape $shape:expr) => { $shape };
    ($($name:literal $(: $shape:expr)?),* $(,)?) => { &[$(($name, fields!(@shape $($shape)?))),*] };
}

macro_rules! record {
    ($($fields:tt)*) => { Shape::Record(fields![$($fields)*]) };
}

macro_rules! records {
    ($($fields:tt)*) => { Shape::List(&record![$($fields)*]) };
}

pub(super) const OBJECT: Fields = fields![
    "apiVersion", "kind", "metadata": METADATA, "spec": SPEC, "status": STATUS,
    // ControllerRevision
    "revision",
    // Event
    "involvedObject": record!["kind", "name", "uid"], "reason", "message", "reportingComponent",
    "source": record!["component"], "lastTimestamp", "eventTime", "firstTimestamp",
];

const METADATA: Shape = record![
    "name", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "continue",
    "finalizers": SCALARS,
    "labels": LABELS,
    "annotations": Shape::Strings(crate::actors::reads_annotation),
    "ownerReferences": records!["apiVersion", "kind", "name", "uid", "controller"],
    "managedFields": records!["manager", "time", "fieldsV1": OWNED_FIELDS],
];

pub(super) const OWNED_FIELDS: Shape = record![
    "f:metadata": record!["f:labels": Shape::Keys, "f:annotations": Shape::Keys],
    "f:spec": record!["f:unschedulable": PRESENCE, "f:paused": PRESENCE, "f:taints": PRESENCE],
];

const SPEC: Shape = record![
    // Node
    "unschedulable", "taints": records!["key", "value", "effect", "timeAdded"],
    // Pod
    "nodeName", "containers": CONTAINERS, "initContainers": CONTAINERS,
    "volumes": records!["emptyDir": PRESENCE], "resourceClaims": records!["resourceClaimName"],
    // Deployment, DaemonSet, PodDisruptionBudget
    "selector": SELECTOR, "unhealthyPodEvictionPolicy",
    "template": record![
        "metadata": record!["labels": LABELS],
        "spec": record!["containers": CONTAINERS, "initContainers": CONTAINERS],
    ],
    // Lease
    "holderIdentity", "renewTime", "leaseDurationSeconds",
    // Driver policies
    "driver": record!["upgradePolicy": UPGRADE_POLICY, "useNvidiaDriverCRD"],
    "ofedDriver": record!["upgradePolicy": UPGRADE_POLICY],
    "upgradePolicy": UPGRADE_POLICY, "sandboxWorkloads": record!["enabled"],
    // Both kinds of NodeMaintenance, MaintenanceOperatorConfig
    "requestorID", "additionalRequestors": SCALARS, "cordon", "waitForPodCompletion": JOB_WAIT,
    "drainSpec": EVICTION, "reason", "maxParallelOperations", "maxUnavailable", "maxNodeMaintenanceTimeSeconds",
    // Skyhook, NodeWright
    "nodeSelectors": SELECTOR,
    // MachineConfigPool
    "paused", "nodeSelector": SELECTOR, "configuration": record!["name"],
    // Plan
    "drain": record!["disableEviction"],
];

const STATUS: Shape = record![
    "phase",
    "conditions": records!["type", "status", "reason", "message", "lastTransitionTime", "lastHeartbeatTime"],
    // Node
    "nodeInfo": PRESENCE,
    // Pod
    "containerStatuses": CONTAINER_STATUSES, "initContainerStatuses": CONTAINER_STATUSES,
    "resourceClaimStatuses": records!["resourceClaimName"],
    // Deployment, DaemonSet, PodDisruptionBudget
    "readyReplicas", "desiredNumberScheduled", "disruptionsAllowed", "currentHealthy", "desiredHealthy",
    // ResourceClaim
    "allocation": record!["devices": record!["results": records!["driver", "adminAccess"]]],
    // NodeMaintenance, MachineConfigPool, Infrastructure, Plan
    "drain": record!["waitForEviction": SCALARS], "configuration": record!["name"], "controlPlaneTopology",
    "applying": SCALARS,
];

const PRESENCE: Shape = Shape::Record(&[]);
const SCALARS: Shape = Shape::List(&Shape::Scalar);
const LABELS: Shape = Shape::Strings(|_, _| true);

const SELECTOR: Shape =
    record!["matchLabels": LABELS, "matchExpressions": records!["key", "operator", "values": SCALARS]];

const CONTAINERS: Shape = records![
    "name", "env": records!["name", "value"], "resources": record!["limits": Shape::Keys, "requests": Shape::Keys],
];

const CONTAINER_STATUSES: Shape = records![
    "name", "ready", "restartCount",
    "state": record![
        "running": record!["startedAt"], "waiting": record!["reason"], "terminated": record!["exitCode"],
    ],
];

const UPGRADE_POLICY: Shape = record![
    "autoUpgrade", "maxParallelUpgrades", "maxUnavailable",
    "waitForCompletion": JOB_WAIT, "podDeletion": EVICTION, "drain": EVICTION,
];

const JOB_WAIT: Shape = record!["podSelector", "timeoutSeconds"];

const EVICTION: Shape = record![
    "enable", "force", "deleteEmptyDir", "podSelector", "timeoutSeconds", "podEvictionFilters": records![],
];
