//! For which Deployments `--surge` would start the new pod beside the old one.

use std::collections::{BTreeMap, BTreeSet};

use super::evictions::Evictions;
use super::movers::Mover;
use super::room::{Room, Wave};
use crate::rules::blockers::BlockerKind;
use crate::rules::surge::{NoSurge, deployment_to_surge};
use crate::rules::workload::Workload;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum SecondPod {
    Fits,
    /// To wait for it does no harm, so it is tried.
    MayFit,
    /// With the reason.
    CannotStart(String),
    NotTried(NoSurge),
}

/// For each Deployment of the drain that has one replica.
pub(super) fn second_pods<'a>(
    evictions: &Evictions<'a>,
    wave: &Wave<'a, '_>,
) -> BTreeMap<Workload, SecondPod> {
    let cx = wave.cx;
    let forbidden = evictions.blocked.iter().filter(|one| one.has(BlockerKind::Forbidden));
    let forbidden: BTreeSet<Workload> = forbidden.map(|one| Workload::of(one.pod)).collect();
    let pods = evictions.evicted.iter().map(|one| one.pod).chain(evictions.blocked.iter().map(|one| one.pod));
    let mut answers = BTreeMap::new();
    let mut candidates = BTreeSet::new();
    for pod in pods {
        match deployment_to_surge(pod, cx.view) {
            Ok(_) if forbidden.contains(&Workload::of(pod)) => {}
            Ok(_) => drop(candidates.insert(Workload::of(pod))),
            Err(NoSurge::NoDeployment | NoSurge::Replicas) => {}
            Err(why) => drop(answers.insert(Workload::of(pod), SecondPod::NotTried(why))),
        }
    }
    if candidates.is_empty() {
        return answers;
    }
    let with_surges = Evictions::of(&cx.order.waves[wave.number], cx.rules, &candidates, cx.view);
    let movers = Mover::all(&with_surges.evicted, wave.interruptions, cx);
    for verdict in (Wave { movers: &movers, ..*wave }).verdicts() {
        let mover = verdict.first();
        if !mover.surges || !candidates.contains(&mover.workload) {
            continue;
        }
        let answer = match &verdict.room {
            Room::Enough => SecondPod::Fits,
            Room::Lacking { why, .. } => SecondPod::CannotStart(why.clone()),
            _ => SecondPod::MayFit,
        };
        answers.insert(mover.workload.clone(), answer);
    }
    answers
}
