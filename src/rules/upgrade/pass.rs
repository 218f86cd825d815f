//! One pass of the upgrade controller over one node: which edge it takes, and what lies ahead.

use jiff::Timestamp;

use super::pods::{REVISION_LABEL, current_hash, daemonset_of};
use super::{
    Driver, EDGES, Edge, Eviction, EvictionKind, Guard, GuardCheck, Mark, Policy, Requestor, SideEffect,
    State, driver_pod,
};
use crate::rules::maintenance;
use crate::snapshot::{DaemonSet, Gap, Maintenance, Node, ObjectRef, Pod, View};

/// Everything that the guards look at.
pub(crate) struct Pass<'a, 'v> {
    pub view: &'v View<'a>,
    pub driver: Driver,
    pub node: &'a Node,
    pub state: State,
    pub policy: Policy,
    /// `None` for an operator that upgrades in place.
    pub requestor: Option<Requestor>,
    /// `None` only while the DaemonSet replaces the pod.
    pub pod: Option<&'a Pod>,
    pub daemonset: Option<&'a DaemonSet>,
    pub in_sync: bool,
    /// When this pass first asked for evictions.
    pub evicting_since: Option<Timestamp>,
    /// An eviction that the server rejected for good.
    pub eviction_error: Option<String>,
}

/// Why no pass can be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("{0}")]
    Unread(Gap),
    #[error("no {} governs it", if *.0 == Driver::Gpu { "ClusterPolicy or NVIDIADriver" } else { "NicClusterPolicy or NicNodePolicy" })]
    NoPolicy(Driver),
    #[error("it has no {0} driver pod, so the upgrade controller does not see it")]
    NoDriverPod(Driver),
    #[error(
        "nothing tells whether {0} is up to date: it has no revision label, or its DaemonSet no ControllerRevision"
    )]
    NoRevision(ObjectRef),
    #[error("{0} has no podDeletion section, which fails every pass at this state")]
    NoPodDeletion(ObjectRef),
}

impl From<Gap> for Unfit {
    fn from(gap: Gap) -> Self {
        Unfit::Unread(gap)
    }
}

pub(crate) struct Choice {
    /// `None` if the pass does nothing.
    pub edge: Option<&'static Edge>,
    /// Why the node does not move forward, if it does not.
    pub waits_for: Option<GuardCheck>,
    /// What the guards of the edge saw.
    pub reasons: Vec<String>,
}

impl<'a, 'v> Pass<'a, 'v> {
    pub fn of(driver: Driver, node: &'a Node, view: &'v View<'a>) -> Result<Self, Unfit> {
        let state = driver.state(node);
        let operator = (driver == Driver::Ofed).then(|| driver.controller().deployment(view).known());
        let pod = driver_pod(driver, node.name(), view)?;
        let policy = Policy::governing(driver, node, pod, view)?.ok_or(Unfit::NoPolicy(driver))?;
        if pod.is_none() && state != State::PodRestart {
            return Err(Unfit::NoDriverPod(driver));
        }
        if driver == Driver::Gpu && state == State::PodDeletion && policy.pod_deletion.is_none() {
            return Err(Unfit::NoPodDeletion(policy.object));
        }
        let mut requestor = operator.transpose()?.flatten().and_then(Requestor::of);
        if let Some(id) = requestor.as_mut().and_then(|requestor| requestor.id.as_mut())
            && policy.object.kind == crate::snapshot::Kind::NicNodePolicy
        {
            *id = format!("{id}-nnp-{}", policy.object.name);
        }
        let daemonset = pod.map(|pod| daemonset_of(pod, view)).transpose()?.flatten();
        let in_sync = match pod.zip(daemonset) {
            Some((pod, daemonset)) => {
                let hashes = current_hash(daemonset, view)?.zip(pod.meta.label(REVISION_LABEL));
                hashes
                    .map(|(current, own)| current == own)
                    .ok_or_else(|| Unfit::NoRevision(pod.meta.reference()))?
            }
            None => false,
        };
        Ok(Pass {
            view,
            driver,
            node,
            state,
            policy,
            requestor,
            pod,
            daemonset,
            in_sync,
            evicting_since: None,
            eviction_error: None,
        })
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.driver.has(mark, self.node)
    }

    /// The upgrade has not touched the driver, so the node could go back to work as it is.
    pub fn runs_the_old_driver(&self) -> bool {
        let is_serving = |pod: &Pod| pod.is_ready() && pod.meta.deletion_timestamp.is_none();
        !self.in_sync && !self.has(Mark::SafeLoad) && self.pod.is_some_and(is_serving)
    }

    pub fn eviction(&self, kind: EvictionKind) -> Result<Eviction<'a>, Gap> {
        Eviction::of(kind, self.driver, &self.policy, self.node.name(), self.view)
    }

    /// The NodeMaintenance where the operator looks for it, or any of the node's if it no longer looks.
    pub fn maintenance(&self) -> Result<Option<&'a Maintenance>, Gap> {
        let expected = |found: &Maintenance| {
            self.requestor.as_ref().is_none_or(|Requestor { namespace, prefix, .. }| {
                found.meta.namespace == *namespace
                    && found.meta.name == format!("{prefix}-{}", self.node.name())
            })
        };
        maintenance::on_node(self.node.name(), self.view).find(expected).known()
    }

    /// The edges out of `from` that belong to this kind of upgrade.
    pub fn edges(&self, from: State) -> Result<Vec<&'static Edge>, Gap> {
        let mut edges = Vec::new();
        for edge in EDGES.iter().filter(|edge| edge.from == from) {
            if self.unmet(edge.when)?.is_empty() {
                edges.push(edge);
            }
        }
        Ok(edges)
    }

    /// What each failing guard saw.
    pub fn unmet(&self, guards: &[Guard]) -> Result<Vec<String>, Gap> {
        let checks = guards.iter().map(|&guard| self.check(guard)).collect::<Result<Vec<_>, _>>()?;
        Ok(checks.into_iter().filter(|check| !check.met).map(|check| check.with_countdown()).collect())
    }

    /// What the controller would do now.
    pub fn choose(&self) -> Result<Choice, Gap> {
        let mut waits_for = None;
        'edges: for edge in self.edges(self.state)?.into_iter().filter(|edge| !edge.by_hand) {
            let mut reasons = Vec::new();
            for &guard in edge.guards {
                let check = self.check(guard)?;
                if !check.met {
                    waits_for.get_or_insert(check);
                    continue 'edges;
                }
                reasons.push(check.with_countdown());
            }
            return Ok(Choice { edge: Some(edge), waits_for: waits_for.filter(|_| edge.stays()), reasons });
        }
        Ok(Choice { edge: None, waits_for, reasons: Vec::new() })
    }

    /// The way out of a state that no controller leaves.
    pub fn way_out(&self) -> Result<Option<&'static Edge>, Gap> {
        let edges = self.edges(self.state)?;
        if edges.iter().any(|edge| !edge.by_hand) {
            return Ok(None);
        }
        for edge in edges {
            if self.unmet(edge.guards)?.is_empty() {
                return Ok(Some(edge));
            }
        }
        Ok(None)
    }

    /// The edges from here to `upgrade-done`, if nothing fails.
    pub fn route(&self) -> Result<Vec<&'static Edge>, Gap> {
        let mut route: Vec<&Edge> = Vec::new();
        let (mut was_cordoned, mut as_requestor) =
            (self.has(Mark::WasCordoned), self.has(Mark::RequestorMode));
        let chosen = self.choose()?.edge.filter(|edge| !edge.stays());
        let mut next = chosen.or(self.way_out()?);
        let mut state = self.state;
        while route.len() < EDGES.len() && (next.is_some() || state != State::Done) {
            let keeps = was_cordoned && !as_requestor;
            let will_hold = |guard: &Guard| match guard {
                Guard::KeepsCordon => keeps,
                Guard::LiftsCordon => !keeps,
                Guard::BeganInPlace => !as_requestor,
                Guard::BeganAsRequestor => as_requestor,
                other => self.check(*other).is_ok_and(|check| check.met),
            };
            let forward =
                |edge: &&Edge| edge.from == state && !edge.stays() && edge.when.iter().all(will_hold);
            let Some(edge) = next.take().or_else(|| EDGES.iter().find(forward)) else { break };
            for effect in edge.effects {
                match effect {
                    SideEffect::RecordCordon => was_cordoned |= self.node.bit.on,
                    SideEffect::Set(Mark::RequestorMode) => as_requestor = true,
                    SideEffect::Clear(Mark::RequestorMode) => as_requestor = false,
                    _ => {}
                }
            }
            route.push(edge);
            state = edge.to;
            if state == State::Done {
                break;
            }
        }
        Ok(route)
    }
}
