//! What comes in the place of each evicted pod, and what keeps that from being known.

use foldhash::HashMap;

use super::context::Context;
use super::evictions::{Departure, EvictedPod};
use super::interruptions::{Interruptions, Resumption};
use super::scheduler::{NodeFilter, OldPods, PodSet, Replacement};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{
    Gap, Kind, Lookup, Needs, NodeChoice, PersistentVolume, Pod, PodDisruptionBudget, Query, View,
    VolumeClaim,
};

/// Evicted pods of one workload on one node, which the scheduler and their budget cannot tell apart.
#[derive(Clone)]
pub(super) struct Mover<'a> {
    /// What they are reported as. For the pods of a group, that is the group.
    pub workload: Workload,
    pub pods: Vec<&'a Pod>,
    pub set: PodSet<'a>,
    /// The budget that lets them go only in turn.
    pub budget: Option<&'a PodDisruptionBudget>,
    pub surges: bool,
    pub proviso: Option<Proviso>,
    pub doubt: Option<Doubt>,
}

/// Why there may be no replacements to place after all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub(super) enum Proviso {
    #[error("once the flags allow the drain")]
    Allowed,
    #[error("once its budget lets it go")]
    BudgetYields,
    #[error("if it outlasts the wait")]
    OutlastsTheWait,
    #[error("if its work begins anew")]
    Resumed,
}

/// Why it cannot be said that the replacements fit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Doubt {
    #[error("{0}")]
    Unread(Gap),
    #[error("what its pods ask for cannot be read; a snapshot needs --pods")]
    UnknownNeeds,
    #[error("its claim {0} has no volume")]
    NoVolume(String),
    #[error("nothing shows that its owner replaces an evicted pod")]
    Owner,
    #[error("the scheduler {0} places it")]
    Scheduler(String),
    #[error("it has a DRA claim")]
    DraClaim,
    #[error("an affinity selects it, or its neighbours, by the labels of namespaces")]
    NamespaceSelector,
    #[error("it tolerates the cordon, so its replacement may come back to the node")]
    ToleratesTheCordon,
    #[error("by what it asks for, it would not fit where it runs now")]
    Unexplained,
}

impl Doubt {
    /// Whether a lack of room would still be a lack of room, whatever the truth of this is.
    pub fn leaves_a_shortage(&self) -> bool {
        !matches!(self, Doubt::NamespaceSelector | Doubt::ToleratesTheCordon | Doubt::Unexplained)
    }
}

impl<'a> Mover<'a> {
    pub fn all(
        evicted: &[EvictedPod<'a>],
        interruptions: &Interruptions<'a>,
        cx: &Context<'a, '_>,
    ) -> Vec<Self> {
        let mut movers: Vec<Mover> = Vec::new();
        let mut positions = HashMap::default();
        for one in evicted {
            let pod = one.pod;
            let departure = std::mem::discriminant(&one.departure);
            let key = (&one.workload, &pod.node, &pod.needs, &pod.meta.labels, &pod.volume_claims, departure);
            let position = *positions.entry(key).or_insert(movers.len());
            match movers.get_mut(position) {
                Some(mover) => {
                    mover.pods.push(pod);
                    mover.set.size += 1;
                }
                None => movers.push(Mover::new(one, interruptions, cx)),
            }
        }
        movers
    }

    fn new(evicted: &EvictedPod<'a>, interruptions: &Interruptions<'a>, cx: &Context<'a, '_>) -> Self {
        let pod = evicted.pod;
        let interruption = interruptions.of_pod(pod);
        let resumption = match interruption {
            Some(interruption) => interruption.resumption,
            // A Job's pod has no interruption only if the Job is gone.
            None if matches!(evicted.workload.kind, WorkloadKind::BarePod | WorkloadKind::Job) => {
                Resumption::Never
            }
            None => Resumption::Sure,
        };
        let mut mover = Mover {
            workload: interruption.map_or(&evicted.workload, |one| &one.workload).clone(),
            pods: vec![pod],
            set: PodSet { sample: pod, size: 1, replacement: None, old_pods: OldPods::MayLinger },
            budget: None,
            surges: evicted.departure == Departure::ByARestart,
            proviso: (resumption == Resumption::Perhaps).then_some(Proviso::Resumed),
            doubt: evicted.unread_budgets.as_deref().cloned().map(Doubt::Unread),
        };
        match evicted.departure {
            Departure::AtOnce if evicted.awaits_a_flag => {}
            Departure::AtOnce => mover.set.old_pods = OldPods::Gone,
            Departure::ByARestart => mover.set.old_pods = OldPods::Stay,
            Departure::InTurn { budget, .. } => mover.budget = Some(budget),
            Departure::IfItsBudgetYields => mover.proviso = Some(Proviso::BudgetYields),
            Departure::IfItOutlastsTheWait => mover.proviso = Some(Proviso::OutlastsTheWait),
        }
        if evicted.awaits_a_flag {
            mover.proviso = Some(Proviso::Allowed);
        }
        if resumption != Resumption::Never {
            // An owner that sets a budget, and lets the pod go, has said that it copes with evictions.
            let has_a_known_owner =
                interruption.is_some() || evicted.workload.has_replicas() || evicted.budget.is_some();
            mover.add_the_replacement(has_a_known_owner, cx.view);
        }
        mover
    }

    fn add_the_replacement(&mut self, has_a_known_owner: bool, view: &View<'a>) {
        let pod = self.set.sample;
        let Some(needs) = pod.needs.as_deref() else {
            self.doubt.get_or_insert(Doubt::UnknownNeeds);
            return;
        };
        let mut volumes = Vec::new();
        // An ephemeral volume is not listed here, and the replacement gets a new one.
        for claim in &pod.volume_claims {
            match nodes_of_a_volume(pod, claim, view) {
                Ok(nodes) if nodes.terms.is_empty() => {}
                Ok(nodes) => volumes.push(nodes),
                Err(doubt) => self.doubt = self.doubt.take().or(Some(doubt)),
            }
        }
        self.set.replacement = Some(Replacement { needs, filter: NodeFilter::new(pod, needs, volumes) });
        let owner = (!has_a_known_owner).then_some(Doubt::Owner);
        // A doubt that would undo a shortage must not be hidden by one that would not.
        self.doubt = match doubt_of_its_needs(pod, needs) {
            Some(doubt) if !doubt.leaves_a_shortage() => Some(doubt),
            other => self.doubt.take().or(other).or(owner),
        };
    }
}

fn doubt_of_its_needs(pod: &Pod, needs: &Needs) -> Option<Doubt> {
    if pod.tolerates_the_cordon {
        Some(Doubt::ToleratesTheCordon)
    } else if needs.affinity.iter().chain(&needs.anti_affinity).any(|term| term.selects_namespaces_by_label())
    {
        Some(Doubt::NamespaceSelector)
    } else if !needs.scheduler.is_empty() {
        Some(Doubt::Scheduler(needs.scheduler.clone()))
    } else if !pod.resource_claims.is_empty() {
        Some(Doubt::DraClaim)
    } else {
        None
    }
}

/// So that they are read together with all else that the movers need.
pub(super) fn look_up_the_volumes(pod: &Pod, view: &View) {
    for claim in &pod.volume_claims {
        nodes_of_a_volume(pod, claim, view).ok();
    }
}

fn nodes_of_a_volume<'a>(pod: &Pod, claim: &str, view: &View<'a>) -> Result<&'a NodeChoice, Doubt> {
    let no_volume = || Doubt::NoVolume(claim.to_owned());
    let found =
        view.first::<VolumeClaim>(Query::all(Kind::VolumeClaim).within(&pod.meta.namespace).named(claim));
    let bound = found.known().map_err(Doubt::Unread)?;
    let bound = bound
        .filter(|one| !one.volume.is_empty() && one.meta.deletion_timestamp.is_none())
        .ok_or_else(no_volume)?;
    match view.first::<PersistentVolume>(Query::all(Kind::PersistentVolume).named(&bound.volume)) {
        Lookup::Found(volume) => Ok(&volume.nodes),
        Lookup::Absent => Err(no_volume()),
        Lookup::Unknown(gap) => Err(Doubt::Unread(gap)),
    }
}
