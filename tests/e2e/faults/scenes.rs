//! Each command that writes, in a situation that takes it as many writes as it can need.

use std::sync::Mutex;

use crate::support::*;

/// `NAME` in a command line is the case's node and, where it has one, its pool.
#[derive(Clone, Copy)]
pub struct Scene {
    pub title: &'static str,
    set_up: fn(&Stage, &str),
    /// Run first, with no fault.
    pub prelude: Option<&'static str>,
    pub command: &'static str,
    /// Another party holds this object's bit from start to end.
    pub held: Option<Kind>,
    /// It also meets the faults that last, and take long to give up on.
    pub endures: bool,
}

/// A cluster with the operators that all cases share.
pub struct Stage {
    pub cluster: Cluster,
    driver: Installed,
    setting_up: Mutex<()>,
}

impl Stage {
    pub fn new(operator: DriverOperator) -> Self {
        let cluster = Cluster::new();
        // The cases must not compete for upgrade slots.
        let driver =
            cluster.install(operator.policy(json!({"maxParallelUpgrades": 0, "maxUnavailable": "100%"})));
        cluster.maintenance_operator(Liveness::Alive);
        cluster.machine_config_operator(Liveness::Alive);
        cluster.add(infrastructure("HighlyAvailable"));
        // They sort last, so that no case's object ends a list.
        cluster.add_all([node("zz"), pod("zz/zz", "zz")]);
        Stage { cluster, driver, setting_up: Mutex::default() }
    }

    /// One at a time, since they share the driver's DaemonSet.
    pub fn set_up(&self, scene: &Scene, name: &str) {
        let _turn = self.setting_up.lock().unwrap();
        (scene.set_up)(self, name);
    }

    fn free_node(&self, name: &str) {
        self.cluster.free_nodes(&[name]);
    }

    fn pooled_node(&self, name: &str, pool: Draft) {
        let counts = json!({"machineCount": 1, "readyMachineCount": 1, "updatedMachineCount": 1});
        self.cluster.add_all([pool.status(counts), node(name).in_pool(name)]);
    }

    fn idle_pool(&self, name: &str) {
        self.pooled_node(name, pool(name));
    }

    fn in_maintenance(&self, name: &str, cordoned_by: &str, owner: &str) {
        self.cluster.add_all([node(name).cordoned_by(cordoned_by), maintenance(name, owner).phase("Ready")]);
    }

    fn pool_in_maintenance(&self, name: &str) {
        self.idle_pool(name);
        self.cluster.cordon_as("manager", name);
        self.cluster.add(maintenance(name, TEAM).phase("Ready"));
    }

    fn upgrading(&self, name: &str, state: &str, pod: DriverPod, cordoned_by: &str) {
        self.driver.add_node(name, state, pod);
        self.cluster.cordon_as(cordoned_by, name);
    }

    fn workload(&self, name: &str, letter: char) {
        self.cluster.add(pod(&format!("default/{name}-{letter}"), name).gpu());
    }
}

const TEAM: &str = "team.example.com";

const fn scene(title: &'static str, command: &'static str, set_up: fn(&Stage, &str)) -> Scene {
    Scene { title, set_up, prelude: None, command, held: None, endures: false }
}

impl Scene {
    const fn after(self, prelude: &'static str) -> Self {
        Scene { prelude: Some(prelude), ..self }
    }

    const fn held(self, kind: Kind) -> Self {
        Scene { held: Some(kind), ..self }
    }

    const fn enduring(self) -> Self {
        Scene { endures: true, ..self }
    }
}

const HOLD: &str = "cordon NAME --holder ops --reason fan --pause-pool";

pub const RESETS_AND_POOLS: &[Scene] = &[
    scene("`reset` of a node", "reset NAME", |stage, name| stage.cluster.orphaned_node(name)).enduring(),
    scene("`reset` of a NodeMaintenance under a person's cordon", "reset NAME", |stage, name| {
        stage.in_maintenance(name, "kubectl", Driver::REQUESTOR_ID);
    })
    .held(Kind::Node),
    scene("`reset` of a pool", "reset mcp/NAME", |stage, name| {
        stage.pooled_node(
            name,
            pool(name).paused_with("manager", "maintenance.nvidia.com/mcp-paused", "true"),
        );
    }),
    scene("`pool pause`", "pool pause NAME --holder ops --reason freeze", Stage::idle_pool),
    scene("`pool unpause`", "pool unpause NAME --holder ops", Stage::idle_pool)
        .after("pool pause NAME --holder ops --reason freeze"),
    scene("`undo` of a `reset`", "undo 1", |stage, name| stage.cluster.orphaned_node(name))
        .after("reset NAME"),
];

pub const HOLDS: &[Scene] = &[
    scene("`cordon --pause-pool` beside a NodeMaintenance", HOLD, Stage::pool_in_maintenance)
        .held(Kind::Node),
    scene(
        "`uncordon`, handing over to a NodeMaintenance",
        "uncordon NAME --holder ops",
        Stage::pool_in_maintenance,
    )
    .after(HOLD)
    .held(Kind::Node),
    scene("`uncordon` in a pool that a person paused", "uncordon NAME --holder ops", |stage, name| {
        stage.pooled_node(name, pool(name).paused_by("oc"));
    })
    .after(HOLD)
    .held(Kind::Pool),
    scene("`undo` of a `cordon --pause-pool`", "undo 1", Stage::idle_pool).after(HOLD),
];

pub const DRAINS_AND_REQUESTORS: &[Scene] = &[
    scene("`drain`", "drain NAME --holder ops --reason fan", |stage, name| {
        stage.free_node(name);
        "ab".chars().for_each(|letter| stage.workload(name, letter));
    }),
    scene("`run`", "run NAME --holder ops --reason NAME --done-label bios=new -- true", Stage::free_node),
    scene("`requestors add`, creating", "requestors add NAME --requestor ops.example.com", Stage::free_node)
        .enduring(),
    scene("`requestors add`, joining", "requestors add NAME --requestor ops.example.com", |stage, name| {
        stage.in_maintenance(name, "manager", TEAM);
    })
    .held(Kind::Node),
    scene(
        "`requestors remove` under a person's cordon",
        "requestors remove NAME --requestor team.example.com",
        |stage, name| {
            stage.in_maintenance(name, "kubectl", TEAM);
        },
    )
    .held(Kind::Node),
];

pub const UPGRADES: &[Scene] = &[
    scene(
        "`step --until`, from the queue through an eviction",
        "step NAME --until pod-restart-required",
        |stage, name| {
            stage.driver.add_node(name, "upgrade-required", DriverPod::Stale);
            stage.workload(name, 'a');
        },
    ),
    scene("`step`, ending an upgrade under a person's cordon", "step NAME", |stage, name| {
        stage.upgrading(name, "uncordon-required", DriverPod::Ready, "kubectl");
    })
    .held(Kind::Node),
    scene("`retry --restart-pod`", "retry NAME --restart-pod", |stage, name| {
        stage.upgrading(name, "upgrade-failed", DriverPod::Crashing, "gpu-operator");
    })
    .held(Kind::Node),
    scene("`skip`", "skip NAME --holder freeze", |stage, name| {
        stage.driver.add_node(name, "upgrade-done", DriverPod::Ready)
    }),
    scene("`unskip`", "unskip NAME", |stage, name| {
        stage.driver.add_node(name, "upgrade-done", DriverPod::Ready)
    })
    .after("skip NAME"),
];

/// For a network operator in requestor mode.
pub const REQUESTED_UPGRADES: &[Scene] = &[
    scene("`step` in requestor mode, asking", "step NAME --to node-maintenance-required", |stage, name| {
        stage.driver.add_node(name, "upgrade-required", DriverPod::Stale);
    }),
    scene("`step` in requestor mode, releasing", "step NAME --to upgrade-done", |stage, name| {
        stage.in_maintenance(name, "kubectl", Driver::REQUESTOR_ID);
        stage.driver.manage(name, "uncordon-required", DriverPod::Ready);
        stage.driver.mark(name, "-requestor-mode", "true");
    })
    .held(Kind::Node),
];
