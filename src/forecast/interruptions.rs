//! The Jobs and groups whose work a command stops. Their losses add up over all its drains.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::context::Context;
use super::effect::Certainty;
use super::evictions::{EvictedPod, Evictions};
use super::groups::{Group, GroupId};
use super::jobs::{EarlySuccess, Failure, LostPods, failure_of};
use super::scheduler::NodeFilter;
use crate::programs::group_kinds::Loss;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{BatchJob, Gap, Kind, Lookup, Pod, RestartPolicy};

/// No Job that is worth a warning has more retries than this.
const MOST_REPEATS: usize = 100;

/// One evicted pod of a Job or a group.
struct LostPod<'a, 'e> {
    evicted: &'e EvictedPod<'a>,
    wave: usize,
    group: Option<&'e Group<'a>>,
}

/// Whether new pods come in the place of the evicted ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resumption {
    Sure,
    Perhaps,
    Never,
}

/// What happens to one Job, or to the groups of one owner.
pub(super) struct Interruption<'a> {
    pub workload: Workload,
    pub evicted: Vec<&'a Pod>,
    /// All the pods of the Job or of the groups.
    pub members: Vec<&'a Pod>,
    pub loss: Loss,
    /// Whether any of its work stops at all.
    pub certainty: Certainty,
    pub failure: Option<Failure>,
    pub resumption: Resumption,
    pub early_success: EarlySuccess,
    pub is_a_group: bool,
    /// How many groups of its owner are hit, if the owner can have several.
    pub parts: usize,
    /// How often its pods are evicted, in drains of their own.
    pub times: usize,
    /// Why its Job could not be read.
    pub unread: Option<Gap>,
}

#[derive(Default)]
pub(super) struct Interruptions<'a> {
    pub all: Vec<Interruption<'a>>,
    /// A place in `all`, under the namespace and the name of each evicted pod.
    by_pod: HashMap<(&'a str, &'a str), usize>,
}

impl<'a> Interruptions<'a> {
    pub fn of(waves: &[Evictions<'a>], cx: &Context<'a, '_>) -> Self {
        let mut by_workload: BTreeMap<&Workload, Vec<LostPod>> = BTreeMap::new();
        for (wave, evictions) in waves.iter().enumerate() {
            for evicted in &evictions.evicted {
                let group = cx.groups().of(evicted.pod);
                if group.is_some() || evicted.workload.kind == WorkloadKind::Job {
                    let workload = group.map_or(&evicted.workload, |group| &group.workload);
                    by_workload.entry(workload).or_default().push(LostPod { evicted, wave, group });
                }
            }
        }
        let mut interruptions = Interruptions::default();
        for (workload, lost) in by_workload {
            let Some(interruption) = Interruption::of(workload, &lost, cx) else { continue };
            for pod in &interruption.evicted {
                interruptions.by_pod.insert((&pod.meta.namespace, &pod.meta.name), interruptions.all.len());
            }
            interruptions.all.push(interruption);
        }
        interruptions
    }

    pub fn of_pod(&self, pod: &'a Pod) -> Option<&Interruption<'a>> {
        self.all.get(*self.by_pod.get(&(pod.meta.namespace.as_str(), pod.meta.name.as_str()))?)
    }
}

impl<'a> Interruption<'a> {
    /// `None` for the pods of a Job that is gone.
    fn of(workload: &Workload, lost: &[LostPod<'a, '_>], cx: &Context<'a, '_>) -> Option<Self> {
        let evicted: Vec<&Pod> = lost.iter().map(|one| one.evicted.pod).collect();
        let mut interruption = Interruption {
            workload: workload.clone(),
            members: cx.services().pods_of(workload).unwrap_or(&evicted).to_vec(),
            evicted,
            loss: Loss::OnlyItsTasks,
            certainty: Certainty::certain_if(lost.iter().any(|one| one.evicted.surely_goes())),
            failure: None,
            resumption: Resumption::Sure,
            early_success: EarlySuccess::Impossible,
            is_a_group: lost.iter().any(|one| one.group.is_some()),
            parts: 0,
            times: BTreeSet::from_iter(lost.iter().map(|one| one.wave)).len(),
            unread: None,
        };
        if interruption.is_a_group {
            interruption.add_the_groups(lost);
        }
        let mut by_job: BTreeMap<&Workload, Vec<&LostPod>> = BTreeMap::new();
        for one in lost.iter().filter(|one| one.evicted.workload.kind == WorkloadKind::Job) {
            by_job.entry(&one.evicted.workload).or_default().push(one);
        }
        for (job, lost) in by_job {
            match cx.view.first::<BatchJob>(job.query(Kind::Job)) {
                Lookup::Found(job) => interruption.add_a_job(job, &lost, cx),
                Lookup::Unknown(gap) => interruption.unread = Some(gap),
                Lookup::Absent if interruption.is_a_group => {}
                Lookup::Absent => return None,
            }
        }
        Some(interruption)
    }

    fn add_the_groups(&mut self, lost: &[LostPod<'a, '_>]) {
        let mut waves_by_group: BTreeMap<GroupId, (&Group, BTreeSet<usize>)> = BTreeMap::new();
        let mut surely_stops = false;
        for one in lost {
            let Some(group) = one.group else { continue };
            waves_by_group.entry(group.id).or_insert((group, BTreeSet::new())).1.insert(one.wave);
            let loss = group.loss_of(one.evicted.pod);
            self.loss = self.loss.max(loss);
            surely_stops |=
                one.evicted.surely_goes() && loss > Loss::OnlyItsTasks && !group.may_be_migrated();
            if let Some(failure) = failure_of_a_group(group, one.evicted) {
                self.add_a_failure(failure);
            }
        }
        self.certainty = Certainty::certain_if(surely_stops);
        self.parts = waves_by_group.keys().filter(|id| id.is_a_part()).count();
        self.times = waves_by_group.values().map(|(_, waves)| waves.len()).max().unwrap_or_default();
        // A pod may be in a part of a group, and in the whole.
        let members = waves_by_group.values().flat_map(|(group, _)| &group.members);
        let members: BTreeMap<&str, &Pod> = members.map(|pod| (pod.meta.name.as_str(), *pod)).collect();
        self.members = members.into_values().collect();
        let goes_for_good =
            |one: &LostPod| one.evicted.workload.kind == WorkloadKind::BarePod && one.evicted.surely_goes();
        if lost.len() == self.members.len() && lost.iter().all(goes_for_good) {
            self.add_a_failure(Failure::certain("nothing recreates its pods"));
        }
        // The other pods are placed anew too. Only if all are alike does that change nothing for the evicted ones.
        let requests = |pod: &'a Pod| pod.needs.as_ref().map(|needs| &needs.requests);
        let are_alike = self.members.iter().all(|pod| requests(pod) == requests(self.evicted[0]));
        self.resumption = match &self.failure {
            Some(Failure { certainty: Certainty::Certain, .. }) => Resumption::Never,
            None if surely_stops && are_alike => Resumption::Sure,
            _ => Resumption::Perhaps,
        };
    }

    fn add_a_job(&mut self, job: &BatchJob, lost: &[&LostPod<'a, '_>], cx: &Context<'a, '_>) {
        for one in lost {
            let early_success = EarlySuccess::of(job, one.evicted.pod, cx.view.now());
            self.early_success = self.early_success.max(early_success);
        }
        if self.early_success == EarlySuccess::WithinTheGracePeriod {
            self.resumption = Resumption::Perhaps;
        }
        let Some(mut failure) = failure_of(job, count_lost_pods(lost, cx), !cx.rules.disable_eviction) else {
            return;
        };
        let surely_fails = failure.certainty == Certainty::Certain;
        if !failure.spares_the_others {
            self.loss = if surely_fails { Loss::TheGroup } else { self.loss.max(Loss::PerhapsTheGroup) };
        }
        let has_an_operator = Workload::owning(&job.meta).is_some_and(|owner| owner.is_an_operators());
        let fails_at_once = surely_fails && self.times == 1 && !has_an_operator && !self.is_a_group;
        self.resumption = if fails_at_once { Resumption::Never } else { Resumption::Perhaps };
        if has_an_operator && self.is_a_group {
            let fails = if surely_fails { "fails" } else { "may fail" };
            failure = Failure::maybe(format!(
                "job/{} {fails}, and may not be restarted: {}",
                job.meta.name, failure.why
            ));
        }
        if self.early_success != EarlySuccess::Impossible {
            failure.certainty = failure.certainty.max(Certainty::Likely);
        }
        self.add_a_failure(failure);
    }

    fn add_a_failure(&mut self, failure: Failure) {
        if self.failure.as_ref().is_none_or(|known| failure.certainty < known.certainty) {
            self.failure = Some(failure);
        }
    }

    /// The pods that may stop though they are not evicted, and so may free their room.
    pub fn other_pods_that_may_stop(&self) -> &[&'a Pod] {
        if self.loss == Loss::OnlyItsTasks || self.members.len() == 1 { &[] } else { &self.members }
    }
}

/// A Job's pod is judged by its Job.
fn failure_of_a_group(group: &Group, evicted: &EvictedPod) -> Option<Failure> {
    let pod = evicted.pod;
    if evicted.workload.kind == WorkloadKind::Job
        || evicted.workload.has_replicas()
        || group.may_be_migrated()
    {
        return None;
    }
    let is_bare = evicted.workload.kind == WorkloadKind::BarePod;
    if group.is_led_by(pod) && is_bare {
        let why = format!("nothing recreates {}, which leads it", pod.meta.name);
        return Some(if evicted.surely_goes() { Failure::certain(why) } else { Failure::maybe(why) });
    }
    if group.is_led_by(pod) {
        return Some(Failure::maybe(format!(
            "{} leads it, and its owner may not start it again",
            pod.meta.name
        )));
    }
    if group.loss_of(pod) == Loss::OnlyItsTasks {
        return None;
    }
    if is_bare {
        return Some(Failure::maybe("its pods have no controller"));
    }
    (pod.restart_policy == RestartPolicy::Never).then(|| Failure::maybe("its restartPolicy is Never"))
}

fn count_lost_pods(lost: &[&LostPod], cx: &Context) -> LostPods {
    let mut counts = LostPods { surely: 0, at_most: 0, most_of_one_index: 0 };
    let landings = lost.first().map(|one| waves_of_suitable_nodes(one.evicted.pod, cx)).unwrap_or_default();
    for one in lost {
        let repeats = landings.iter().filter(|wave| cx.order.may_follow(**wave, one.wave)).count();
        counts.surely += usize::from(one.evicted.surely_goes());
        counts.at_most += 1 + repeats;
        counts.most_of_one_index = counts.most_of_one_index.max(1 + repeats);
    }
    counts
}

/// The wave of each drained node on which a new pod like this one could land, the last first.
fn waves_of_suitable_nodes(pod: &Pod, cx: &Context) -> Vec<usize> {
    let filter = NodeFilter::without_volumes(pod);
    let mut found = Vec::new();
    if cx.order.waves.len() == 1 {
        return found;
    }
    for (wave, nodes) in cx.order.waves.iter().enumerate().rev() {
        let suitable = nodes.iter().filter(|node| filter.as_ref().is_none_or(|filter| filter.suits(node)));
        found.extend(suitable.map(|_| wave));
        if found.len() > MOST_REPEATS {
            break;
        }
    }
    found
}
