//! NVIDIA's NodeMaintenance, and the part of its operator.

use serde_json::{Value, json};

use super::{Draft, Liveness, condition, deployment};
use crate::support::{Api, Kind, ago};

/// The annotation that says whether the operator found the node cordoned.
pub const MAINTENANCE_RECORD: &str = "maintenance.nvidia.com/node-initial-state.unschedulable";
const FINALIZER: &str = "maintenance.nvidia.com/finalizer";
const READY_TIME: &str = "maintenance.nvidia.com/ready-time";

/// `default/nvidia-operator-<node>`, which the operator has not seen yet.
pub fn maintenance(node: &str, owner: &str) -> Draft {
    Draft::new(Kind::Maintenance, &format!("default/nvidia-operator-{node}"))
        .spec(json!({"nodeName": node, "requestorID": owner, "drainSpec": {}}))
}

/// The MaintenanceOperatorConfig that [`Api::maintenance_operator`] would obey.
pub fn maintenance_config(spec: Value) -> Draft {
    Draft::new(Kind::MaintenanceConfig, "maintenance-operator/default").spec(spec)
}

fn phase_status(phase: &str) -> Value {
    json!({"conditions": [condition("Ready", phase == "Ready", phase)]})
}

impl Draft {
    /// A NodeMaintenance in `phase`, with the finalizer, the record (`false`) and the ready time
    /// that it would have by then. The node is left alone: cordon it as `manager`.
    pub fn phase(self, phase: &str) -> Self {
        let draft = self.only(Kind::Maintenance).status(phase_status(phase));
        match phase {
            "Pending" => draft,
            "Scheduled" => draft.finalizer(FINALIZER),
            "Cordon" | "WaitForPodCompletion" | "Draining" => {
                draft.finalizer(FINALIZER).found_cordoned(false)
            }
            "Ready" | "RequestorFailed" => {
                draft.finalizer(FINALIZER).found_cordoned(false).annotation(READY_TIME, &ago(0))
            }
            other => panic!("a NodeMaintenance has no phase {other}"),
        }
    }

    /// Sets the record; call it after [`Draft::phase`].
    pub fn found_cordoned(self, cordoned: bool) -> Self {
        self.only(Kind::Maintenance).annotation(MAINTENANCE_RECORD, &cordoned.to_string())
    }

    /// Adds to `additionalRequestors`.
    pub fn joined_by(self, requestor: &str) -> Self {
        self.only(Kind::Maintenance).push("spec", "additionalRequestors", json!(requestor))
    }
}

impl Api {
    /// Installs the maintenance operator, in the namespace `maintenance-operator`.
    pub fn maintenance_operator(&self, liveness: Liveness) {
        let labels = json!({"app.kubernetes.io/component": "maintenance-operator-controller-manager"});
        let operator = deployment("maintenance-operator/maintenance-operator", labels);
        self.controller(operator, "a9620a8f.nvidia.com", liveness);
    }

    /// Changes the phase and nothing else.
    pub fn set_maintenance_phase(&self, id: &str, phase: &str) {
        self.patch_status(Kind::Maintenance, id, phase_status(phase));
    }

    /// Plays the operator up to `Ready`: finalizer, record and cordon. It evicts nothing.
    pub fn make_maintenance_ready(&self, id: &str) {
        let object = self.get(Kind::Maintenance, id);
        let node = object["spec"]["nodeName"].as_str().unwrap();
        let mut metadata = json!({"finalizers": [FINALIZER], "annotations": {READY_TIME: ago(0)}});
        let found = self.node(node).is_cordoned().to_string();
        let record = (object["spec"]["cordon"] == true)
            .then(|| object.annotation(MAINTENANCE_RECORD).unwrap_or(&found));
        metadata["annotations"][MAINTENANCE_RECORD] = json!(record);
        self.patch_as("manager", Kind::Maintenance, id, json!({"metadata": metadata}));
        if record == Some("false") {
            self.cordon_as("manager", node);
        }
        self.set_maintenance_phase(id, "Ready");
    }

    /// Plays the operator on every deleted NodeMaintenance that no requestor pins: uncordons if the
    /// record is `false`, and lets the object go. It unpauses no pool.
    pub fn release_deleted_maintenances(&self) {
        for object in self.list(Kind::Maintenance).iter().filter(|object| object.is_terminating()) {
            let phase = &object["status"]["conditions"][0]["reason"];
            if (phase == "Ready" || phase == "RequestorFailed") && !object.additional_requestors().is_empty()
            {
                continue;
            }
            let node = object["spec"]["nodeName"].as_str().unwrap();
            let has_cordoned =
                object["spec"]["cordon"] == true && object.annotation(MAINTENANCE_RECORD) == Some("false");
            if has_cordoned && self.exists(Kind::Node, node) {
                self.uncordon_as("manager", node);
            }
            self.purge(Kind::Maintenance, &object.id());
        }
    }
}
