//! The scheduler: from one snapshot to the nodes that may begin, and to those that must give way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::budgets::{BudgetGroup, BudgetUser, Usage};
use super::eligibility::{Eligibility, Hindrance};
use super::lease::{Predecessor, Rivals};
use super::{NodeRun, RunOptions};
use crate::claim::Ledger;
use crate::claim::rollout::RunPhase;
use crate::snapshot::{Gap, Node, View};
use crate::words::some_of;

/// Where a run stands.
pub(super) struct RunQueue<'q> {
    pub options: &'q RunOptions,
    /// How many more nodes may begin.
    pub free_places: usize,
    /// The nodes that have not begun, in the order in which they were named. Each is with whether it is due.
    pub waiting: Vec<(&'q NodeRun, bool)>,
    pub under_way: Vec<&'q NodeRun>,
    pub failed: Vec<&'q NodeRun>,
    pub rivals: &'q Rivals,
    pub now: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    pub begin: Vec<Admission>,
    /// Each with why. They are left out only once nothing else is left to do.
    pub left_out: BTreeMap<String, String>,
    /// Why a free place stays free, if it is not just for this run's own nodes under way.
    pub obstacles: Vec<String>,
    /// This run's own failed nodes keep every other from beginning, so waiting is of no use.
    pub is_stuck: bool,
    /// The last renewal of each other run that has one of the waiting nodes.
    pub renewals: BTreeMap<String, Timestamp>,
}

#[derive(Debug)]
pub(super) struct Admission {
    pub node: String,
    pub predecessor: Option<Predecessor>,
    /// False if no command is to run there.
    pub needs_the_gate: bool,
    pub has_a_hold: bool,
}

/// What the budgets say once a node's cordon shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    Enough,
    /// The cordon does not show yet, or those who overshot together with it have yet to give way.
    NotYet,
    GiveWay,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Idle,
    /// It has pods or a budget to wait for.
    Busy,
    /// It is not Ready, and so may keep its place for ever.
    Last,
}

struct Candidate<'a> {
    rank: Rank,
    node: &'a Node,
    run: &'a NodeRun,
    is_due: bool,
    predecessor: Option<Predecessor>,
}

/// The order among runs that have taken a node and begun nothing on it. `None` for any other node.
fn place_in_line(node: &Node) -> Option<(Timestamp, &str)> {
    let ledger = Ledger::of(&node.meta).ok()?;
    let [hold] = &ledger.holds[..] else { return None };
    (hold.run.is_some() && hold.phase == Some(RunPhase::Waiting)).then(|| (hold.since, node.name()))
}

impl<'q> RunQueue<'q> {
    fn usage<'v: 'q>(&self, view: &View<'v>) -> Result<Usage<'q>, Gap> {
        let mut usage = self.options.budgets.usage(view)?;
        self.failed.iter().for_each(|run| usage.add(run.name(), &run.labels, BudgetUser::Failed));
        Ok(usage)
    }

    /// A view that shows the hold also shows every cordon that came before it. Nobody goes on while a budget
    /// is overshot, and all but the first in line give way.
    pub fn room_for<'v: 'q>(&self, run: &NodeRun, view: &View<'v>) -> Result<Room, Gap> {
        let usage = self.usage(view)?;
        let Some(node) = view.node(run.name()).found().filter(|node| run.own_hold_on(node).is_some()) else {
            return Ok(Room::NotYet);
        };
        let own_place = place_in_line(node);
        let is_behind = |name| {
            view.node(name).found().and_then(place_in_line).is_some_and(|place| Some(place) > own_place)
        };
        let is_taken = |group: &BudgetGroup<'q>| {
            usage.users(*group).filter(|(name, _)| *name != node.name() && !is_behind(name)).count()
                >= group.most
        };
        Ok(match usage.full_without(node) {
            full if full.is_empty() => Room::Enough,
            full if full.iter().any(is_taken) => Room::GiveWay,
            _ => Room::NotYet,
        })
    }

    pub fn schedule<'v: 'q>(&self, view: &View<'v>) -> Result<Schedule, Gap> {
        let (mut schedule, mut usage) = (Schedule::default(), self.usage(view)?);
        for run in &self.under_way {
            let labels = view.node(run.name()).found().map_or(&run.labels, |node| &node.meta.labels);
            usage.add(run.name(), labels, BudgetUser::Ours);
        }
        let candidates = self.candidates(view, &mut schedule)?;
        let mut may_yet_go = !schedule.obstacles.is_empty() || !schedule.begin.is_empty();
        let (mut others_go_first, mut full) = (false, BTreeSet::new());
        for Candidate { rank, node, run, is_due, predecessor } in candidates {
            if schedule.begin.len() >= self.free_places {
                schedule.obstacles.clear();
                return Ok(schedule);
            }
            let groups = usage.full_for(node);
            let has_failed = |(_, user): &(&str, BudgetUser)| *user == BudgetUser::Failed;
            may_yet_go |=
                groups.iter().all(|group| usage.users(*group).filter(has_failed).count() < group.most);
            if groups.is_empty() && is_due && !(rank == Rank::Last && others_go_first) {
                let (needs_the_gate, has_a_hold) = (!run.has_succeeded_on(node), run.hold_on(node).is_some());
                schedule.begin.push(Admission {
                    node: node.name().to_owned(),
                    predecessor,
                    needs_the_gate,
                    has_a_hold,
                });
                usage.add(node.name(), &node.meta.labels, BudgetUser::Ours);
            }
            // Ready nodes that wait for a budget do not hold up the last ones once all else is at rest,
            // since those may be what uses it up.
            let is_at_rest = self.under_way.is_empty() && schedule.begin.is_empty();
            others_go_first |= rank != Rank::Last && (groups.is_empty() || !is_at_rest);
            full.extend(groups);
        }
        schedule.is_stuck = !full.is_empty() && !may_yet_go && self.under_way.is_empty();
        full.retain(|group| usage.users(*group).any(|(_, user)| user != BudgetUser::Ours));
        schedule.obstacles.extend(full.into_iter().map(|group| usage.explain(group, view)));
        Ok(schedule)
    }

    /// The waiting nodes that are ours to take, best first. The others are noted in `schedule`.
    fn candidates<'v: 'q>(
        &self,
        view: &View<'v>,
        schedule: &mut Schedule,
    ) -> Result<Vec<Candidate<'q>>, Gap> {
        let (mut candidates, mut leased, mut busy) = (Vec::new(), Vec::new(), Vec::new());
        self.options.pod_wait.iter().for_each(|wait| wait.look_at_all(view));
        for &(run, is_due) in &self.waiting {
            let name = run.name();
            let open = match run.eligibility(view)? {
                // Its first stage says so, and takes it off a pool's hold.
                Eligibility::Needless(_) => {
                    let admission = Admission {
                        node: name.to_owned(),
                        predecessor: None,
                        needs_the_gate: false,
                        has_a_hold: false,
                    };
                    schedule
                        .begin
                        .extend((is_due && schedule.begin.len() < self.free_places).then_some(admission));
                    continue;
                }
                Eligibility::Open(node) => Ok((node, None)),
                Eligibility::Blocked(obstacle) => Err(obstacle),
                Eligibility::Leased(node, rival) => {
                    let renewed = *schedule
                        .renewals
                        .entry(rival.id.clone())
                        .or_insert_with(|| rival.last_renewal(view));
                    let Some(from) =
                        self.rivals.ended(&rival.id, self.now).filter(|from| renewed <= from.renewed)
                    else {
                        leased.push(name);
                        continue;
                    };
                    run.obstacle_to_a_takeover(node, &from, view).map_or(Ok((node, Some(from))), Err)
                }
            };
            match open {
                Ok((node, predecessor)) => {
                    let rank = match &self.options.pod_wait {
                        _ if !node.is_ready() || run.planned_symptom.is_some() => Rank::Last,
                        Some(wait) if wait.is_busy(name, view) => Rank::Busy,
                        _ if run.must_wait => Rank::Busy,
                        _ => Rank::Idle,
                    };
                    candidates.push(Candidate { rank, node, run, is_due, predecessor });
                }
                Err(Hindrance::Passing(why)) => busy.push(format!("{name} ({why})")),
                Err(Hindrance::Lasting(why)) => drop(schedule.left_out.insert(name.to_owned(), why)),
            }
        }
        let takeover = "this run takes over if that one is silent for 30s";
        schedule
            .obstacles
            .extend((!leased.is_empty()).then(|| format!("another run has {}; {takeover}", some_of(leased))));
        schedule
            .obstacles
            .extend((!busy.is_empty()).then(|| format!("others are at work on {}", some_of(busy))));
        candidates.sort_by_key(|candidate| candidate.rank);
        Ok(candidates)
    }
}
