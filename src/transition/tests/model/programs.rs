//! The other programs. Each pass reads once, and then sends its patches one by one without a guard.

use super::objects::Objects;
use crate::plan::Draft;
use crate::rules::maintenance::RECORD;
use crate::rules::pool::{
    APPLIED_DRAIN, CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DrainRequest, request,
};
use crate::rules::upgrade::{Driver, Mark, State};
use crate::snapshot::{Maintenance, MaintenancePhase, Node, Pool, Taint};
use crate::testing::objects::node_maintenance;

const KEY: &str = "nodewright.nvidia.com/cordon_kernel";
const SCALE_DOWN: &str = "ToBeDeletedByClusterAutoscaler";
const NEW_CONFIG: &str = "rendered-2";
const DRAIN: &str = "drain-rendered-2";
const UNCORDON: &str = "uncordon-rendered-2";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Program {
    /// In place. `pod-restart-required` stands for every state in which it needs the cordon.
    Upgrade(Driver),
    /// The operator, with a requestor that creates one object and deletes it once it is Ready.
    Maintenance,
    /// v0.18: it shares a cordon by keys.
    NodeWright,
    /// Its object is deleted with the finalizer stripped, so its key stays.
    DoomedNodeWright,
    /// Its controller and its daemon, through one update. It tries its uncordon again until that shows.
    MachineConfig,
    /// It taints and cordons in one write, and then gives up: one write takes both off, and it never comes back.
    Autoscaler,
    /// Runs a bare `kubectl cordon` or `kubectl uncordon`, up to twice.
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Patch {
    Bit(bool),
    State(Driver, State),
    WasCordoned(Driver, bool),
    AddKey,
    DropKey { uncordon: bool },
    Vanish,
    Create,
    Phase(MaintenancePhase),
    Record(bool),
    Delete,
    Finalize,
    Render,
    Annotate(&'static str, &'static str),
    PoolIsUpdated,
    ScaleDown(bool),
}

fn machine_config_pass(node: &Node, pool: &Pool, has_job: bool) -> Vec<Option<Patch>> {
    let (on, has) = (node.bit.on, |key| node.meta.annotation(key) == Some(NEW_CONFIG));
    let annotate = |key, value| Some(Patch::Annotate(key, value));
    match request(node) {
        _ if has_job => vec![Some(Patch::Render)],
        _ if !has(DESIRED_CONFIG) => {
            vec![annotate(DESIRED_CONFIG, NEW_CONFIG).filter(|_| !on && !pool.bit.on)]
        }
        None => vec![annotate(DESIRED_DRAIN, DRAIN)],
        Some(DrainRequest::Drain { done: false }) => {
            vec![(!on).then_some(Patch::Bit(true)), annotate(APPLIED_DRAIN, DRAIN)]
        }
        Some(DrainRequest::Drain { done: true }) => vec![annotate(DESIRED_DRAIN, UNCORDON)],
        Some(DrainRequest::Uncordon { done: false }) if on => vec![Some(Patch::Bit(false))],
        Some(DrainRequest::Uncordon { done: false }) => vec![annotate(APPLIED_DRAIN, UNCORDON)],
        _ if !has(CURRENT_CONFIG) => vec![annotate(CURRENT_CONFIG, NEW_CONFIG)],
        _ => vec![(!on && pool.current_config != NEW_CONFIG).then_some(Patch::PoolIsUpdated)],
    }
}

impl Program {
    pub fn manager(self) -> &'static str {
        match self {
            Program::Upgrade(driver) => driver.manager(),
            Program::Admin => "kubectl",
            Program::MachineConfig => "machine-config-controller",
            Program::Autoscaler => "cluster-autoscaler",
            _ => "manager",
        }
    }

    pub fn jobs(self) -> u8 {
        if self == Program::Admin { 2 } else { 1 }
    }

    /// Whether it relies on the cordon. This is the truth that nodemaint's verdicts are checked against.
    pub fn holds(self, objects: &Objects, set_the_bit: bool) -> bool {
        match self {
            Program::Upgrade(driver) => match driver.state(&objects.node) {
                State::CordonRequired => set_the_bit,
                state => state == State::PodRestart,
            },
            Program::Maintenance => objects.maintenance.as_ref().is_some_and(|found| {
                found.phase >= MaintenancePhase::Cordon && found.meta.deletion_timestamp.is_none()
            }),
            Program::NodeWright | Program::DoomedNodeWright => {
                objects.has_nodewright && objects.node.meta.annotation(KEY).is_some()
            }
            Program::MachineConfig => matches!(request(&objects.node), Some(DrainRequest::Drain { .. })),
            Program::Admin | Program::Autoscaler => set_the_bit,
        }
    }

    /// The patches of the pass that starts now.
    pub fn pass(self, objects: &Objects, has_job: bool) -> Vec<Patch> {
        let node = &*objects.node;
        let on = node.bit.on;
        let bit = |to: bool| (on != to).then_some(Patch::Bit(to));
        let has_key = || node.meta.annotation(KEY).is_some();
        let patches = match self {
            Program::Upgrade(driver) => {
                let (to, record) = (|state| Some(Patch::State(driver, state)), Patch::WasCordoned);
                match driver.state(node) {
                    State::Done if has_job => {
                        vec![on.then_some(record(driver, true)), to(State::UpgradeRequired)]
                    }
                    State::UpgradeRequired if !driver.is_skipped(node) => vec![to(State::CordonRequired)],
                    State::CordonRequired => vec![bit(true), to(State::PodRestart)],
                    State::PodRestart if driver.has(Mark::WasCordoned, node) => {
                        vec![to(State::Done), Some(record(driver, false))]
                    }
                    State::PodRestart => vec![to(State::Uncordon)],
                    State::Uncordon => vec![bit(false), to(State::Done)],
                    _ => Vec::new(),
                }
            }
            Program::Maintenance => match objects.maintenance.as_deref() {
                None => vec![has_job.then_some(Patch::Create)],
                Some(found) => {
                    let record = found.meta.annotation(RECORD);
                    let is_its_own = record.map_or(!on, |value| value == "false");
                    match found.phase {
                        _ if found.meta.deletion_timestamp.is_some() => {
                            vec![bit(false).filter(|_| record == Some("false")), Some(Patch::Finalize)]
                        }
                        MaintenancePhase::Scheduled => vec![Some(Patch::Phase(MaintenancePhase::Cordon))],
                        MaintenancePhase::Cordon => vec![
                            record.is_none().then_some(Patch::Record(on)),
                            bit(true).filter(|_| is_its_own),
                            Some(Patch::Phase(MaintenancePhase::Ready)),
                        ],
                        _ => vec![Some(Patch::Delete)],
                    }
                }
            },
            Program::NodeWright | Program::DoomedNodeWright if has_job => vec![Some(Patch::AddKey)],
            Program::DoomedNodeWright => vec![objects.has_nodewright.then_some(Patch::Vanish)],
            Program::NodeWright if has_key() => {
                let is_anothers = |key: &str| key.starts_with("nodewright.nvidia.com/cordon_") && key != KEY;
                let uncordon = !node.meta.annotations.keys().any(is_anothers);
                vec![bit(true).or(Some(Patch::DropKey { uncordon }))]
            }
            Program::NodeWright => Vec::new(),
            Program::MachineConfig => machine_config_pass(node, objects.pool.as_ref().unwrap(), has_job),
            Program::Autoscaler if has_job => vec![Some(Patch::ScaleDown(true))],
            Program::Autoscaler => vec![node.taint(SCALE_DOWN).map(|_| Patch::ScaleDown(false))],
            Program::Admin => vec![bit(!on).filter(|_| has_job)],
        };
        patches.into_iter().flatten().collect()
    }
}

impl Patch {
    pub fn starts_a_job(self, program: Program) -> bool {
        program == Program::Admin
            || matches!(
                self,
                Patch::State(_, State::UpgradeRequired)
                    | Patch::AddKey
                    | Patch::Create
                    | Patch::Render
                    | Patch::ScaleDown(true)
            )
    }

    /// It rests on nothing that nodemaint writes, so a step between its read and its write would add nothing.
    pub fn is_blind(self, program: Program) -> bool {
        program == Program::Admin
            || matches!(
                self,
                Patch::AddKey
                    | Patch::Vanish
                    | Patch::Render
                    | Patch::ScaleDown(_)
                    | Patch::Create
                    | Patch::Delete
                    | Patch::Phase(MaintenancePhase::Cordon)
            )
    }

    pub fn apply(self, manager: &str, objects: &Objects) -> Objects {
        let (node, draft) = (&*objects.node, Draft::default());
        let with = |maintenance: Option<Maintenance>| Objects {
            maintenance: maintenance.map(Into::into),
            ..objects.clone()
        };
        let draft = match (self, objects.maintenance.as_deref()) {
            (Patch::Bit(to), _) => draft.bit(&node.meta, &node.bit, to),
            (Patch::State(driver, state), _) => driver.move_to(state, node),
            (Patch::WasCordoned(driver, true), _) => driver.set(Mark::WasCordoned, node),
            (Patch::WasCordoned(driver, false), _) => driver.clear(&[Mark::WasCordoned], node),
            (Patch::AddKey, _) => {
                draft.bit(&node.meta, &node.bit, true).annotation(&node.meta, KEY, Some("true"))
            }
            (Patch::DropKey { uncordon }, _) => {
                draft.bit(&node.meta, &node.bit, node.bit.on && !uncordon).annotation(&node.meta, KEY, None)
            }
            (Patch::Annotate(key, value), _) => draft.annotation(&node.meta, key, Some(value)),
            (Patch::Render | Patch::PoolIsUpdated, _) => {
                let mut pool = Pool::clone(objects.pool.as_ref().unwrap());
                *(if self == Patch::Render { &mut pool.target_config } else { &mut pool.current_config }) =
                    NEW_CONFIG.to_owned();
                return Objects { pool: Some(pool.into()), ..objects.clone() };
            }
            (Patch::ScaleDown(on), _) => {
                let objects = Patch::Bit(on).apply(manager, objects);
                let mut node = Node::clone(&objects.node);
                node.taints.retain(|taint| taint.key != SCALE_DOWN);
                node.taints.extend(on.then(|| Taint { key: SCALE_DOWN.to_owned(), ..Taint::default() }));
                return Objects { node: node.into(), ..objects };
            }
            (Patch::Vanish, _) => return Objects { has_nodewright: false, ..objects.clone() },
            (Patch::Create, _) => {
                return with(Some(node_maintenance("ops.example.com", MaintenancePhase::Scheduled, None)));
            }
            (Patch::Phase(phase), Some(found)) => return with(Some(Maintenance { phase, ..found.clone() })),
            (Patch::Record(on), Some(found)) => draft.annotation(&found.meta, RECORD, Some(&on.to_string())),
            (Patch::Delete, Some(found)) => draft.delete(&found.meta),
            (Patch::Finalize, _) | (_, None) => return with(None),
        };
        draft.writes().first().map_or_else(|| objects.clone(), |write| objects.after(manager, write))
    }
}
