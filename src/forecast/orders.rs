//! Tries every order of evictions, and every node that the scheduler could choose for each replacement.
//!
//! A step is allowed if it could happen at any moment of the drain, while old pods may still be there. An end is
//! one where nothing could happen once they are gone. That takes in more ends than there are, and never fewer.

use std::collections::{BTreeMap, HashSet};

use super::bounds::Relocation;
use super::leavers::headroom;
use super::neighbours::{Presence, SpreadRule};
use crate::rules::workload::Workload;
use crate::snapshot::PodDisruptionBudget;

/// One group in a search.
pub(super) struct Player {
    pub group: usize,
    /// Of the search's nodes.
    pub nodes: Vec<usize>,
    /// It has a place that matters to no other player.
    pub can_go_elsewhere: bool,
    /// It is sure to fit, and only takes others' room.
    pub is_a_bystander: bool,
}

/// In how many of the ends something is so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum How {
    #[default]
    Never,
    Sometimes,
    Always,
}

/// What becomes of a workload.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Prospect {
    /// A replacement stays Pending.
    pub pending: How,
    /// A budget keeps a pod on its node.
    pub blocked: How,
}

/// For each player: its pods that have yet to be evicted, those that wait for a node, and those on each place.
type Layout = Vec<u16>;
const WAITING: usize = 0;
const PENDING: usize = 1;
const PLACED: usize = 2;

/// A [`Presence`] in small numbers.
struct DomainCounts {
    /// For each place, its domain, and whether pods there are counted.
    places: Vec<Option<(usize, bool)>>,
    staying: Vec<u32>,
    /// Each with the place of its old pods.
    players: Vec<(usize, Option<usize>)>,
}

struct SpreadTally {
    tally: DomainCounts,
    /// For each domain: whether it is one to spread over, and whether a cordon's taint may end that.
    domains: Vec<(bool, bool)>,
    least_elsewhere: u32,
    /// With too few domains, the least count is taken as 0: for sure, and once the taints are there.
    has_too_few_domains: [bool; 2],
    /// `maxSkew`, less the pod itself.
    allowance: i64,
}

#[derive(Default)]
struct Seat {
    size: u16,
    is_replaced: bool,
    /// The players under its budget, and how many more of their pods may be missing.
    budget: Option<(Vec<usize>, i64)>,
    /// For each resource that it asks for: what each player asks, and what each place has.
    resources: Vec<(Vec<i64>, Vec<i64>)>,
    apart: Vec<DomainCounts>,
    together: Vec<DomainCounts>,
    may_be_first: bool,
    spread: Vec<SpreadTally>,
}

/// Which old pods a count takes in.
#[derive(Clone, Copy, PartialEq)]
enum OldPods {
    /// Those that a budget keeps for now.
    Waiting,
    /// Any that may not have been evicted yet.
    Unreplaced,
    /// Terminating ones too.
    All,
}

pub(super) struct Orders<'p> {
    players: &'p [Player],
    seats: Vec<Seat>,
    /// The search's nodes, and then the drained ones.
    is_ready: Vec<bool>,
    width: usize,
}

impl<'p> Orders<'p> {
    pub fn new<'a>(drain: &Relocation<'a, '_>, players: &'p [Player], nodes: &[usize]) -> Self {
        let (table, mut places) = (drain.table, nodes.to_vec());
        let home = |player: &Player| table.place_of(&drain.groups[player.group].pod.node);
        places.extend(players.iter().filter_map(home).collect::<std::collections::BTreeSet<_>>());
        let tally = |pods: &Presence<'a>, is_counted: &dyn Fn(usize) -> bool| {
            let mut domains: Vec<&str> = places.iter().filter_map(|at| pods.domain(table, *at)).collect();
            domains.sort_unstable();
            domains.dedup();
            let number =
                |at: &usize| Some((domains.binary_search(&pods.domain(table, *at)?).ok()?, is_counted(*at)));
            let counted =
                players.iter().enumerate().filter(|(_, player)| pods.groups.contains(&player.group));
            let tally = DomainCounts {
                places: places.iter().map(number).collect(),
                staying: domains.iter().map(|domain| pods.staying(domain)).collect(),
                players: counted
                    .map(|(at, player)| (at, places.iter().position(|at| Some(*at) == home(player))))
                    .collect(),
            };
            (tally, domains)
        };
        let spread = |rule: &SpreadRule<'a>| {
            let (tally, names) = tally(&rule.pods, &|at| rule.domains.has_node[at]);
            let may_vanish = |name: &&str| {
                let drained = drain
                    .drained
                    .iter()
                    .filter(|at| rule.domains.has_node[**at] && rule.pods.domain(table, **at) == Some(name));
                rule.spread.honors_taints && rule.domains.sizes.get(name) == Some(&(drained.count() as u32))
            };
            let lasting = rule.domains.sizes.keys().filter(|name| !may_vanish(name)).count();
            let drained =
                drain.drained.iter().filter_map(|at| rule.pods.domain(table, *at)).filter(may_vanish);
            let mut left_out: Vec<_> = names.iter().copied().chain(drained).collect();
            left_out.sort_unstable();
            left_out.dedup();
            SpreadTally {
                domains: names
                    .iter()
                    .map(|name| (rule.domains.sizes.contains_key(name), may_vanish(name)))
                    .collect(),
                least_elsewhere: rule.least(&left_out, |domain| rule.pods.staying(domain)),
                has_too_few_domains: [
                    rule.has_too_few_domains(),
                    lasting < rule.spread.min_domains as usize || left_out.len() > names.len(),
                ],
                allowance: i64::from(rule.spread.max_skew) - i64::from(rule.counts_itself),
                tally,
            }
        };
        let seat = |player: &Player| {
            let (group, rules) = (&drain.groups[player.group], &drain.neighbours[player.group]);
            let shares = |budget: &PodDisruptionBudget| {
                let is_under = |at: &usize| {
                    drain.groups[players[*at].group].budget.is_some_and(|other| std::ptr::eq(other, budget))
                };
                ((0..players.len()).filter(is_under).collect(), headroom(budget))
            };
            let resource = |(name, _): (&str, i64)| {
                let asks = players
                    .iter()
                    .map(|other| drain.groups[other.group].needs.map_or(0, |needs| needs.requests.get(name)));
                (asks.collect(), nodes.iter().map(|at| table.free[*at].get(name)).collect())
            };
            let asked = group
                .needs
                .into_iter()
                .flat_map(|needs| needs.requests.iter())
                .filter(|(_, amount)| *amount > 0);
            let seat = Seat {
                size: group.pods.len().try_into().unwrap_or(u16::MAX),
                is_replaced: group.needs.is_some() || group.doubt.is_some(),
                budget: group.budget.map(shares),
                resources: asked.map(resource).collect(),
                ..Seat::default()
            };
            let each =
                |all: &[std::rc::Rc<Presence<'a>>]| all.iter().map(|pods| tally(pods, &|_| true).0).collect();
            if player.is_a_bystander {
                return seat;
            }
            Seat {
                apart: each(&rules.apart),
                together: each(&rules.together),
                may_be_first: rules.may_be_first && !rules.together.iter().any(|pods| pods.has_any_staying()),
                spread: rules.spread.iter().map(spread).collect(),
                ..seat
            }
        };
        let seats = players.iter().map(seat).collect();
        let is_ready = nodes.iter().map(|at| table.nodes[*at].is_ready()).collect();
        Orders { players, seats, is_ready, width: PLACED + nodes.len() }
    }

    fn row<'b>(&self, layout: &'b Layout, player: usize) -> &'b [u16] {
        &layout[player * self.width..][..self.width]
    }

    /// By domain. The old pod of `moving` has been evicted.
    fn counts(&self, tally: &DomainCounts, layout: &Layout, old: OldPods, moving: usize) -> Vec<u32> {
        let mut counts = tally.staying.clone();
        for (player, home) in &tally.players {
            let (row, seat) = (self.row(layout, *player), &self.seats[*player]);
            let old_pods = match old {
                OldPods::Waiting => row[WAITING],
                OldPods::Unreplaced if seat.is_replaced => {
                    row[WAITING] + row[PENDING] - u16::from(*player == moving)
                }
                OldPods::Unreplaced | OldPods::All => seat.size,
            };
            for (place, pods) in
                row[PLACED..].iter().copied().enumerate().chain(home.map(|home| (home, old_pods)))
            {
                if let Some((domain, true)) = tally.places[place] {
                    counts[domain] += u32::from(pods);
                }
            }
        }
        counts
    }

    /// The places where a replacement fits: at some moment, or with `is_at_the_end` for good.
    fn places(&self, layout: &Layout, player: usize, is_at_the_end: bool) -> Vec<usize> {
        let (seat, mut places) = (&self.seats[player], self.players[player].nodes.clone());
        let count_at = |tally: &DomainCounts, counts: &[u32], place: usize| {
            tally.places[place].map(|(domain, _)| counts[domain])
        };
        places.retain(|place| !is_at_the_end || self.is_ready[*place]);
        for (asks, free) in &seat.resources {
            let used = |place: usize| {
                let each = asks
                    .iter()
                    .enumerate()
                    .map(|(other, ask)| ask.saturating_mul(self.row(layout, other)[PLACED + place].into()));
                each.fold(asks[player], i64::saturating_add)
            };
            places.retain(|place| used(*place) <= free[*place]);
        }
        for tally in &seat.apart {
            let counts = self.counts(tally, layout, OldPods::Waiting, player);
            places.retain(|place| count_at(tally, &counts, *place).unwrap_or_default() == 0);
        }
        let counts_of =
            |old| Vec::from_iter(seat.together.iter().map(|tally| self.counts(tally, layout, old, player)));
        let is_first =
            seat.may_be_first && counts_of(OldPods::Waiting).concat().iter().all(|count| *count == 0);
        // A pod that its own old pods have turned away is not tried again when those go, but only minutes later.
        let old = if is_at_the_end && !is_first { OldPods::Waiting } else { OldPods::All };
        for (tally, counts) in seat.together.iter().zip(counts_of(old)) {
            let may_join = |count| count > 0 || (is_first && !is_at_the_end);
            places.retain(|place| count_at(tally, &counts, *place).is_some_and(may_join));
        }
        for rule in &seat.spread {
            let own = self.counts(&rule.tally, layout, OldPods::Waiting, player);
            let others = if is_at_the_end {
                own.clone()
            } else {
                self.counts(&rule.tally, layout, OldPods::Unreplaced, player)
            };
            let spread_over = others
                .iter()
                .zip(&rule.domains)
                .filter(|(_, (counts, may_vanish))| *counts && (is_at_the_end || !may_vanish));
            let least = match rule.has_too_few_domains[usize::from(is_at_the_end)] {
                true => 0,
                false => spread_over.map(|(count, _)| *count).fold(rule.least_elsewhere, u32::min),
            };
            let is_within = |count: u32| i64::from(count) - i64::from(least) <= rule.allowance;
            places.retain(|place| count_at(&rule.tally, &own, *place).is_some_and(is_within));
        }
        places
    }

    fn may_evict(&self, layout: &Layout, player: usize) -> bool {
        let missing = |other: &usize| {
            let (row, seat) = (self.row(layout, *other), &self.seats[*other]);
            i64::from(if seat.is_replaced { row[PENDING] } else { seat.size - row[WAITING] })
        };
        self.row(layout, player)[WAITING] > 0
            && self.seats[player]
                .budget
                .as_ref()
                .is_some_and(|(under, headroom)| under.iter().map(missing).sum::<i64>() < *headroom)
    }

    /// The layouts that one step leads to, and whether the drain can end here.
    fn steps(&self, layout: &Layout) -> (Vec<Layout>, bool) {
        let (mut next, mut can_end) = (Vec::new(), true);
        for (at, (player, seat)) in self.players.iter().zip(&self.seats).enumerate() {
            let mut step = |from: usize, to: Option<usize>| {
                let mut layout = layout.clone();
                layout[at * self.width + from] -= 1;
                to.into_iter().for_each(|to| layout[at * self.width + to] += 1);
                next.push(layout);
            };
            if self.may_evict(layout, at) {
                step(WAITING, seat.is_replaced.then_some(PENDING));
                can_end = false;
            }
            if self.row(layout, at)[PENDING] == 0 {
                continue;
            }
            self.places(layout, at, false).into_iter().for_each(|place| step(PENDING, Some(PLACED + place)));
            if player.can_go_elsewhere {
                step(PENDING, None);
            }
            can_end = can_end && !player.can_go_elsewhere && self.places(layout, at, true).is_empty();
        }
        (next, can_end)
    }

    /// By workload, for each player. `None` if there are more layouts than `allowance`, which it counts down.
    pub fn try_all<'w>(
        &self,
        workloads: &[&'w Workload],
        allowance: &mut usize,
    ) -> Option<BTreeMap<&'w Workload, Prospect>> {
        let mut start = vec![0; self.width * self.seats.len()];
        for (at, seat) in self.seats.iter().enumerate() {
            match (&seat.budget, seat.is_replaced) {
                (Some(_), _) => start[at * self.width + WAITING] = seat.size,
                (None, true) => start[at * self.width + PENDING] = seat.size,
                (None, false) => {}
            }
        }
        let (mut seen, mut open, mut prospects) =
            (HashSet::from([start.clone()]), vec![start], BTreeMap::new());
        while let Some(layout) = open.pop() {
            *allowance = allowance.checked_sub(1)?;
            let (next, can_end) = self.steps(&layout);
            open.extend(next.into_iter().filter(|layout| seen.insert(layout.clone())));
            for workload in workloads.iter().filter(|_| can_end) {
                let how = |column: usize| {
                    let mut own = (0..workloads.len()).filter(|at| workloads[*at] == *workload);
                    if own.any(|at| self.row(&layout, at)[column] > 0) { How::Always } else { How::Never }
                };
                let (pending, blocked) = (how(PENDING), how(WAITING));
                let so_far = prospects.entry(*workload).or_insert(Prospect { pending, blocked });
                let join = |so_far: How, now: How| if so_far == now { now } else { How::Sometimes };
                *so_far = Prospect {
                    pending: join(so_far.pending, pending),
                    blocked: join(so_far.blocked, blocked),
                };
            }
        }
        Some(prospects)
    }
}
