//! OpenShift's MachineConfigPools and their members.

use serde_json::{Value, json};

use super::{Draft, Liveness, condition, deployment, node};
use crate::support::{Api, Kind};

const CONTROLLER: &str = "machine-config-controller";

/// A node annotation of the machine config operator, such as `desiredConfig`.
pub fn mco_key(name: &str) -> String {
    format!("machineconfiguration.openshift.io/{name}")
}

/// Pools and their members start at generation 1.
pub fn rendered_config(pool: &str, generation: u32) -> String {
    format!("rendered-{pool}-{generation}")
}

fn role(pool: &str) -> String {
    format!("node-role.kubernetes.io/{pool}")
}

fn conditions(updated: bool) -> Value {
    json!([
        condition("Updated", updated, ""),
        condition("Updating", !updated, ""),
        condition("Degraded", false, "")
    ])
}

/// An idle, unpaused pool of the nodes that are [`Draft::in_pool`].
pub fn pool(name: &str) -> Draft {
    let configuration = json!({"name": rendered_config(name, 1)});
    Draft::new(Kind::Pool, name)
        .created_by("machine-config-operator")
        .spec(json!({"paused": false, "nodeSelector": {"matchLabels": {role(name): ""}}, "configuration": configuration}))
        .status(json!({"observedGeneration": 1, "configuration": configuration, "conditions": conditions(true)}))
}

/// `HighlyAvailable`, `SingleReplica` or `External`.
pub fn infrastructure(topology: &str) -> Draft {
    Draft::new(Kind::Infrastructure, "cluster").status(json!({"controlPlaneTopology": topology}))
}

impl Draft {
    /// The node is an up-to-date member of `pool`.
    pub fn in_pool(self, pool: &str) -> Self {
        let config = rendered_config(pool, 1);
        let request = format!("uncordon-{config}");
        self.only(Kind::Node)
            .label(&role(pool), "")
            .annotation(&mco_key("currentConfig"), &config)
            .annotation(&mco_key("desiredConfig"), &config)
            .annotation(&mco_key("state"), "Done")
            .annotation(&mco_key("desiredDrain"), &request)
            .annotation(&mco_key("lastAppliedDrain"), &request)
    }

    /// `kubectl-patch` or `oc` is a person.
    pub fn paused_by(self, manager: &str) -> Self {
        self.only(Kind::Pool).then(manager, json!({"spec": {"paused": true}}))
    }

    /// One write that pauses the pool and sets an annotation.
    pub fn paused_with(self, manager: &str, key: &str, value: &str) -> Self {
        let patch = json!({"metadata": {"annotations": {key: value}}, "spec": {"paused": true}});
        self.only(Kind::Pool).then(manager, patch)
    }
}

impl Api {
    pub fn machine_config_operator(&self, liveness: Liveness) {
        let id = format!("openshift-machine-config-operator/{CONTROLLER}");
        self.controller(deployment(&id, json!({"k8s-app": CONTROLLER})), CONTROLLER, liveness);
    }

    /// An idle pool with new member nodes, under a live machine config operator.
    pub fn pool_with_nodes(&self, name: &str, members: &[&str]) {
        self.machine_config_operator(Liveness::Alive);
        self.replace(infrastructure("HighlyAvailable"));
        let count = members.len();
        self.add(pool(name).status(
            json!({"machineCount": count, "readyMachineCount": count, "updatedMachineCount": count}),
        ));
        self.add_all(members.iter().map(|member| node(member).in_pool(name)));
    }

    /// The pool gets configuration 2, which no member has been told to apply yet.
    pub fn render_new_config(&self, pool: &str) {
        let patch = json!({"spec": {"configuration": {"name": rendered_config(pool, 2)}}});
        self.patch_as(CONTROLLER, Kind::Pool, pool, patch);
    }

    /// The pool's controller ends a pass.
    pub fn observe(&self, pool: &str) {
        let generation = self.pool(pool)["metadata"]["generation"].clone();
        self.patch_status(Kind::Pool, pool, json!({"observedGeneration": generation}));
    }

    /// A rollout of configuration 2 reaches `member`, which is cordoned and being drained.
    pub fn start_rollout(&self, pool: &str, member: &str) {
        self.render_new_config(pool);
        self.observe(pool);
        self.patch_status(Kind::Pool, pool, json!({"conditions": conditions(false)}));
        let config = rendered_config(pool, 2);
        let annotations = json!({
            mco_key("desiredConfig"): config, mco_key("state"): "Working",
            mco_key("desiredDrain"): format!("drain-{config}"),
        });
        let patch = json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}});
        self.patch_as(CONTROLLER, Kind::Node, member, patch);
    }

    /// Every member reaches configuration 2. Those in mid-update are uncordoned, whoever cordoned them.
    pub fn finish_rollout(&self, pool: &str) {
        let config = rendered_config(pool, 2);
        let request = format!("uncordon-{config}");
        for member in self.list(Kind::Node).iter().filter(|node| node.label(&role(pool)).is_some()) {
            if member.annotation(&mco_key("state")) == Some("Working") {
                self.uncordon_as(CONTROLLER, member.name());
            }
            let annotations = json!({
                mco_key("currentConfig"): config, mco_key("desiredConfig"): config, mco_key("state"): "Done",
                mco_key("desiredDrain"): request, mco_key("lastAppliedDrain"): request,
            });
            self.patch_as(
                CONTROLLER,
                Kind::Node,
                member.name(),
                json!({"metadata": {"annotations": annotations}}),
            );
        }
        self.patch_status(
            Kind::Pool,
            pool,
            json!({"configuration": {"name": config}, "conditions": conditions(true)}),
        );
    }
}
