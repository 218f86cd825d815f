//! Whether the replacements of one drain find room.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Context;
use super::evictions::headroom;
use super::interruptions::Interruptions;
use super::movers::{Doubt, Mover};
use super::quotas::exceeded_quota;
use super::relief::Relief;
use super::scheduler::{Fleet, NodeFilter, Placing, PodSet, Relocation, SetId};
use crate::programs::group_kinds::Loss;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Kind, Lookup, Node, Pod, StatefulSet};

/// Any of hundreds of pods may be the one that is preempted. Only the likeliest are named.
const MOST_PREEMPTED_WORKLOADS: usize = 10;
/// Under `--each`, every node of a huge group would otherwise place all the group's pods once more.
const MOST_RESTARTING_PODS: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Room {
    Enough,
    /// It depends on the scheduler's choices, or on something that may yet happen.
    Unsure {
        why: String,
    },
    /// At most `places` of the pods can be placed.
    Lacking {
        places: usize,
        why: String,
    },
    Unknown(Doubt),
    /// Nothing replaces the pods.
    NotNeeded,
}

/// The answer for the interchangeable pods of one workload.
pub(super) struct Verdict<'a, 'm> {
    pub movers: Vec<&'m Mover<'a>>,
    pub room: Room,
    /// So many surely find a node that their budget lets all the others go.
    pub satisfies_its_budget: bool,
    /// The pods that they may preempt.
    pub victims: Vec<&'a Pod>,
}

impl<'a, 'm> Verdict<'a, 'm> {
    pub fn first(&self) -> &'m Mover<'a> {
        self.movers[0]
    }

    pub fn pods(&self) -> Vec<&'a Pod> {
        self.movers.iter().flat_map(|mover| &mover.pods).copied().collect()
    }

    fn of_one(mover: &'m Mover<'a>, room: Room) -> Self {
        Verdict { movers: vec![mover], room, satisfies_its_budget: false, victims: Vec::new() }
    }
}

/// One drain of a command.
pub(super) struct Wave<'a, 'm> {
    pub cx: &'m Context<'a, 'm>,
    pub interruptions: &'m Interruptions<'a>,
    pub number: usize,
    pub movers: &'m [Mover<'a>],
    /// Those of the wave before, in a rollout. They have taken room somewhere, and may have to move again.
    pub earlier: &'m [Mover<'a>],
}

impl<'a, 'm> Wave<'a, 'm> {
    pub fn verdicts(&self) -> Vec<Verdict<'a, 'm>> {
        let mut verdicts = Vec::new();
        let needs_the_fleet = self.movers.iter().any(|mover| mover.set.replacement.is_some());
        let fleet = if needs_the_fleet { Some(self.cx.fleet()) } else { None };
        for mover in self.movers {
            let room = match (&mover.set.replacement, &mover.doubt, fleet) {
                (Some(_), _, Some(Ok(_))) => continue,
                (_, Some(doubt), _) => Room::Unknown(doubt.clone()),
                (Some(_), None, Some(Err(gap))) => Room::Unknown(Doubt::Unread(gap.clone())),
                _ => Room::NotNeeded,
            };
            verdicts.push(Verdict::of_one(mover, room));
        }
        if let Some(Ok(fleet)) = fleet {
            let mut placed = self.place(fleet, &[]);
            // A pod that is preempted needs room too, and leaves some.
            let victims: BTreeMap<_, &Pod> =
                placed.iter().flat_map(|one| &one.victims).map(|pod| (pod.meta.reference(), *pod)).collect();
            let victims = Vec::from_iter(victims.into_values());
            if !victims.is_empty() {
                placed = self.place(fleet, &victims);
            }
            self.doubt_room_that_restarting_groups_may_take(&mut placed, &victims, fleet);
            self.doubt_room_that_waiting_pods_may_take(&mut placed, fleet);
            verdicts.extend(placed);
        }
        for verdict in &mut verdicts {
            self.apply_quotas(verdict);
        }
        verdicts
    }

    fn apply_quotas(&self, verdict: &mut Verdict) {
        let mover = verdict.first();
        let Some(quota) = exceeded_quota(mover, &self.cx.quotas) else { return };
        let pods = verdict.pods().len();
        let pod = if mover.surges { "a second pod" } else { "a new pod" };
        // The pods of several workloads give their shares back, and it is open whose new pod comes too late.
        let is_a_rival = |other: &Mover| {
            other.workload != mover.workload && other.workload.namespace == mover.workload.namespace
        };
        let is_open = quota.is_scoped || mover.proviso.is_some() || self.movers.iter().any(is_a_rival);
        verdict.satisfies_its_budget = false;
        match verdict.room {
            Room::Lacking { .. } => {}
            _ if is_open && (quota.is_scoped || !mover.surges) => {
                verdict.room =
                    Room::Unsure { why: format!("the quota {} may refuse {pod}", quota.meta.name) };
            }
            _ => {
                let why = format!("the quota {} would refuse {pod}", quota.meta.name);
                verdict.room = Room::Lacking { places: pods - 1, why };
            }
        }
    }

    fn place(&self, fleet: &Fleet<'a>, victims: &[&'a Pod]) -> Vec<Verdict<'a, 'm>> {
        let movers: Vec<&Mover> = self.movers.iter().chain(self.earlier).collect();
        let mut sets: Vec<PodSet> = movers.iter().map(|mover| mover.set.clone()).collect();
        sets.extend(fleet.table.queued.iter().chain(victims).map(|pod| PodSet::competitor(pod)));
        let evicted_before: Vec<&Pod> = self.earlier.iter().flat_map(|mover| &mover.pods).copied().collect();
        let relocation = Relocation::new(fleet, &self.cx.order.waves[self.number], sets, &evicted_before);
        let relief =
            Relief { cx: self.cx, fleet, interruptions: self.interruptions, wave: self.number, victims };

        let mut by_workload: BTreeMap<(bool, &Workload), Vec<SetId>> = BTreeMap::new();
        for (index, mover) in movers.iter().enumerate() {
            let is_earlier = index >= self.movers.len();
            if !is_earlier || self.may_have_landed_here(mover) {
                by_workload.entry((is_earlier, &mover.workload)).or_default().push(SetId(index));
            }
        }
        let mut verdicts = Vec::new();
        for ((is_earlier, _), ids) in by_workload {
            for alike in relocation.alike(&ids) {
                let placings: Vec<Placing> = alike.iter().filter_map(|id| relocation.placing(*id)).collect();
                if placings.is_empty() {
                    continue;
                }
                let mut verdict =
                    self.judge(alike.iter().map(|id| movers[id.0]).collect(), &alike, &placings, &relief);
                if is_earlier && verdict.room != Room::Enough {
                    verdict.room = Room::Unsure {
                        why: "its new pod may be evicted again, and then lack room".to_owned(),
                    };
                }
                verdict.satisfies_its_budget |= is_earlier;
                verdicts.push(verdict);
            }
        }
        verdicts
    }

    /// The other pods of a group that stops as a whole are placed anew too, and not always where they were.
    fn doubt_room_that_restarting_groups_may_take(
        &self,
        verdicts: &mut [Verdict<'a, 'm>],
        victims: &[&'a Pod],
        fleet: &Fleet<'a>,
    ) {
        let group_of =
            |mover: &Mover<'a>| self.interruptions.of_pod(mover.set.sample).filter(|one| one.is_a_group);
        let is_at_stake =
            |verdict: &Verdict<'a, 'm>| verdict.room == Room::Enough && group_of(verdict.first()).is_none();
        let mut groups = BTreeMap::new();
        for group in self.movers.iter().filter_map(group_of).filter(|group| group.loss == Loss::TheGroup) {
            groups.insert(&group.workload, &group.members);
        }
        let Some(name) = groups.keys().next().map(|workload| workload.path()) else { return };
        if !verdicts.iter().any(is_at_stake) {
            return;
        }
        let drained: BTreeSet<&str> =
            self.cx.order.waves[self.number].iter().map(|node| node.name()).collect();
        let others = groups.into_values().flatten().filter(|pod| !drained.contains(pod.node.as_str()));
        let competitors: Vec<&Pod> =
            victims.iter().chain(others.take(MOST_RESTARTING_PODS)).copied().collect();
        for (verdict, beside_the_groups) in verdicts.iter_mut().zip(self.place(fleet, &competitors)) {
            if is_at_stake(verdict) && beside_the_groups.room != Room::Enough {
                verdict.room = Room::Unsure { why: format!("{name} may take its room while it restarts") };
            }
        }
    }

    /// A group that stops as a whole frees the room of its other pods, and a pod that lacks room may take that.
    fn doubt_room_that_waiting_pods_may_take(&self, verdicts: &mut [Verdict<'a, 'm>], fleet: &Fleet<'a>) {
        let short = verdicts.iter().filter(|one| one.room != Room::Enough).map(|one| one.first().set.sample);
        let waiting: Vec<&Pod> =
            short.chain(fleet.table.queued.iter().chain(&fleet.table.refused).copied()).collect();
        for verdict in verdicts.iter_mut().filter(|one| one.room == Room::Enough) {
            let stopped = self.interruptions.of_pod(verdict.first().set.sample);
            let Some(stopped) = stopped.filter(|stopped| stopped.is_a_group) else { continue };
            let freed =
                stopped.other_pods_that_may_stop().iter().filter_map(|pod| fleet.table.id_of(&pod.node));
            let freed: Vec<&Node> = freed.map(|id| fleet.table[id].node).collect();
            let may_take_it = |pod: &&&Pod| {
                NodeFilter::without_volumes(pod).is_some_and(|filter| {
                    freed.iter().any(|node| node.name() != pod.node && filter.suits(node))
                })
            };
            if let Some(other) = waiting.iter().find(may_take_it) {
                let why = format!(
                    "{} may take the room of its other pods while they restart",
                    Workload::of(other).path()
                );
                verdict.room = Room::Unsure { why };
            }
        }
    }

    fn may_have_landed_here(&self, mover: &Mover) -> bool {
        let Some(replacement) = mover.set.replacement.as_ref().filter(|_| mover.doubt.is_none()) else {
            return false;
        };
        self.cx.order.waves[self.number].iter().any(|node| replacement.filter.suits(node))
    }

    fn judge(
        &self,
        movers: Vec<&'m Mover<'a>>,
        alike: &[SetId],
        placings: &[Placing<'a, '_>],
        relief: &Relief<'a, '_>,
    ) -> Verdict<'a, 'm> {
        let mut verdict =
            Verdict { movers, room: Room::Enough, satisfies_its_budget: false, victims: Vec::new() };
        let pods = verdict.pods();
        let doubt = self.doubt_of(&verdict.movers, relief.fleet);
        if placings.iter().all(|placing| placing.is_sure_to_fit(0)) {
            verdict.room = doubt.map_or_else(|| self.room_of_an_ordered_set(&verdict), Room::Unknown);
            if verdict.room == Room::Enough
                && placings[0].may_preempt()
                && placings[0].may_be_refused_at_first()
            {
                verdict.victims = likeliest(placings[0].victims());
            }
            return verdict;
        }
        let placing = &placings[0];
        let places = placing.most_places(alike);
        let doubt = doubt
            .or_else(|| (places < pods.len() && !placing.fits_where_it_is()).then_some(Doubt::Unexplained));
        if let Some(doubt) = doubt.clone().filter(|doubt| places == pods.len() || !doubt.leaves_a_shortage())
        {
            verdict.room = Room::Unknown(doubt);
            return verdict;
        }
        verdict.victims = likeliest(placing.victims());
        if let Some(budget) = verdict.first().budget.filter(|budget| headroom(budget) < pods.len()) {
            verdict.satisfies_its_budget =
                placings.iter().all(|placing| placing.is_sure_to_fit(headroom(budget)));
        }
        if places == pods.len() {
            verdict.room = Room::Unsure { why: placing.why_room_is_in_doubt() };
            return verdict;
        }
        let why = placing.why_room_is_lacking(alike, places);
        let proviso = verdict.movers.iter().find_map(|mover| mover.proviso);
        verdict.room = if let Some(but) =
            relief.what_may_make_room(placing, pods[0]).or(doubt.map(|doubt| doubt.to_string()))
        {
            Room::Unsure { why: format!("{why}, but {but}") }
        } else if let Some(proviso) = proviso {
            Room::Unsure { why: format!("{proviso}: {why}") }
        } else {
            Room::Lacking { places, why }
        };
        verdict
    }

    fn doubt_of(&self, movers: &[&Mover], fleet: &Fleet) -> Option<Doubt> {
        let labels = &movers[0].set.sample.meta.labels;
        if fleet.table.avoided_by_namespace.iter().any(|pods| pods.matches(labels)) {
            return Some(Doubt::NamespaceSelector);
        }
        movers.iter().find_map(|mover| mover.doubt.clone())
    }

    /// A StatefulSet that keeps to its order creates no pod while one with a lower number is not ready.
    fn room_of_an_ordered_set(&self, verdict: &Verdict) -> Room {
        let workload = &verdict.first().workload;
        if workload.kind != WorkloadKind::StatefulSet {
            return Room::Enough;
        }
        let highest = verdict.pods().into_iter().filter_map(ordinal).max();
        let all = self.cx.services().pods_of(workload).unwrap_or_default();
        let is_in_the_way =
            |pod: &&&Pod| !pod.ready_condition && ordinal(pod).is_some() && ordinal(pod) < highest;
        let Some(unready) = all.iter().find(is_in_the_way) else { return Room::Enough };
        match self.cx.view.first::<StatefulSet>(workload.query(Kind::StatefulSet)) {
            Lookup::Found(set) if !set.is_ordered => Room::Enough,
            Lookup::Unknown(gap) => Room::Unknown(Doubt::Unread(gap)),
            _ => Room::Unsure {
                why: format!("it creates no new pod for as long as {} is not ready", unready.meta.name),
            },
        }
    }
}

fn ordinal(pod: &Pod) -> Option<u32> {
    pod.meta.name.rsplit_once('-')?.1.parse().ok()
}

/// `victims` has the likeliest first.
fn likeliest(mut victims: Vec<&Pod>) -> Vec<&Pod> {
    let mut workloads = BTreeSet::new();
    victims.retain(|pod| {
        let workload = Workload::of(pod);
        let is_named = workloads.len() < MOST_PREEMPTED_WORKLOADS || workloads.contains(&workload);
        if is_named {
            workloads.insert(workload);
        }
        is_named
    });
    victims
}
