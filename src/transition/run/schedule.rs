//! The scheduler: from one snapshot to the nodes that may begin, and to those that must give way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::budgets::{BudgetGroup, BudgetUser, Usage};
use super::eligibility::{Eligibility, Unavailable};
use super::job::Standing;
use super::lease::KnownRuns;
use super::options::RunOptions;
use super::stage::Found;
use super::task::NodeTask;
use crate::claim::Ledger;
use crate::claim::rollout::RunPhase;
use crate::snapshot::{Gap, Node, View};
use crate::words::some_of;

/// Where a run stands.
pub(super) struct RunQueue<'q> {
    pub options: &'q RunOptions,
    /// How many more nodes may begin.
    pub free_places: usize,
    /// In the order in which they were named.
    pub queued: Vec<QueuedNode<'q>>,
    pub under_way: Vec<&'q NodeTask>,
    /// Those of `under_way` that only wait for their pods to end.
    pub awaiting_pods: Vec<&'q NodeTask>,
    pub failed: Vec<&'q NodeTask>,
    pub runs: &'q KnownRuns,
}

#[derive(Clone, Copy)]
pub(super) struct QueuedNode<'q> {
    pub task: &'q NodeTask,
    pub is_due: bool,
    /// It has been told "not now" before, and may be again.
    pub was_put_off: bool,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    pub begin: Vec<Start>,
    /// A node that only waits for its pods, in whose place an idle one could begin.
    pub gives_way: Option<String>,
    /// Each with why. They are left out only once nothing else is left to do.
    pub left_out: BTreeMap<String, String>,
    /// Why a free place stays free, if it is not just for this run's own nodes under way.
    pub obstacles: Vec<String>,
    /// This run's own failed nodes keep every other from beginning, so waiting is of no use.
    pub is_stuck: bool,
    /// The other runs that the queued nodes show. Each is with its last renewal, if it has a lease.
    pub other_runs: BTreeMap<String, Option<Timestamp>>,
}

#[derive(Debug)]
pub(super) struct Start {
    pub node: String,
    /// False if no command is to run there.
    pub needs_the_gate: bool,
    pub found: Found,
}

/// What the budgets say of a node that is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BudgetDecision {
    Enough,
    /// Those who overshot together with it have yet to give way.
    NotYet,
    GiveWay,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Idle,
    /// It has pods or a budget to wait for.
    Busy,
    /// It is unwell, and so may keep its place for ever.
    Last,
}

/// The order among runs that have taken a node and begun no command on it. `None` for any other node.
fn place_in_line(node: &Node) -> Option<(bool, Timestamp, &str)> {
    let ledger = Ledger::of(&node.meta).ok()?;
    let hold = ledger.holds.iter().find(|hold| hold.run.is_some())?;
    match hold.phase? {
        RunPhase::Draining => Some((false, hold.since, node.name())),
        RunPhase::Waiting => Some((true, hold.since, node.name())),
        _ => None,
    }
}

impl<'q> RunQueue<'q> {
    fn usage<'v: 'q>(&self, view: &View<'v>) -> Result<Usage<'q>, Gap> {
        let mut usage = self.options.budgets.usage(view)?;
        for task in &self.failed {
            usage.add(task.name(), &task.labels, BudgetUser::Failed);
        }
        Ok(usage)
    }

    /// A view that shows the hold also shows every cordon that came before it. Nobody goes on while a budget
    /// is overshot, and all but the first in line give way.
    pub fn room_for<'v: 'q>(
        &self,
        node: &'v Node,
        found: Found,
        view: &View<'v>,
    ) -> Result<BudgetDecision, Gap> {
        let usage = self.usage(view)?;
        let own_place = place_in_line(node);
        let is_behind = |name: &str| {
            view.node(name).found().and_then(place_in_line).is_some_and(|place| Some(place) > own_place)
        };
        let mut decision = BudgetDecision::Enough;
        for group in usage.full_for(node, found.was_available) {
            let ahead = usage.rivals(group, node.name(), found.was_available).filter(|name| !is_behind(name));
            if ahead.count() >= group.most {
                return Ok(BudgetDecision::GiveWay);
            }
            decision = BudgetDecision::NotYet;
        }
        Ok(decision)
    }

    pub fn schedule<'v: 'q>(&self, view: &View<'v>) -> Result<Schedule, Gap> {
        let mut usage = self.usage(view)?;
        for task in &self.under_way {
            let labels = view.node(task.name()).found().map_or(&task.labels, |node| &node.meta.labels);
            usage.add(task.name(), labels, BudgetUser::Ours);
        }
        let mut round = Round { queue: self, usage, schedule: Schedule::default(), waits: Waits::default() };
        for (rank, queued) in self.ranked(view) {
            let has_a_place = round.schedule.begin.len() < self.free_places;
            let may_get_one =
                rank == Rank::Idle && round.schedule.gives_way.is_none() && !self.awaiting_pods.is_empty();
            if !has_a_place && !may_get_one {
                return Ok(round.schedule);
            }
            round.consider(rank, queued, view)?;
        }
        Ok(round.explained(view))
    }

    /// Best first. It is cheap, so that only the first few of thousands need be assessed.
    fn ranked(&self, view: &View) -> Vec<(Rank, QueuedNode<'q>)> {
        let mut ranked = Vec::new();
        for queued in &self.queued {
            let task = queued.task;
            let is_down = view.node(task.name()).found().is_some_and(|node| !node.is_ready());
            let has_pods = self.options.pod_wait.as_ref().is_some_and(|wait| wait.is_busy(task.name(), view));
            let rank = if is_down || task.symptom.is_some() {
                Rank::Last
            } else if has_pods || task.must_wait {
                Rank::Busy
            } else {
                Rank::Idle
            };
            ranked.push((rank, *queued));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked
    }
}

/// One pass over the queue.
struct Round<'r, 'q> {
    queue: &'r RunQueue<'q>,
    usage: Usage<'q>,
    schedule: Schedule,
    waits: Waits<'q>,
}

/// What keeps the nodes so far from beginning.
#[derive(Default)]
struct Waits<'q> {
    leased: Vec<&'q str>,
    busy: Vec<String>,
    full: BTreeSet<BudgetGroup<'q>>,
    /// Some node is not kept out by failed nodes alone.
    may_end: bool,
    /// A node that is well has yet to have its turn.
    has_a_better_node: bool,
}

impl<'q> Round<'_, 'q> {
    fn has_a_place(&self) -> bool {
        self.schedule.begin.len() < self.queue.free_places
    }

    fn consider<'v: 'q>(&mut self, rank: Rank, queued: QueuedNode<'q>, view: &View<'v>) -> Result<(), Gap> {
        let task = queued.task;
        let name = task.name();
        self.note_other_runs(task, view);
        match task.eligibility(self.queue.runs, view)? {
            Eligibility::Open(node) => self.offer_a_place(rank, queued, node, view),
            // Its first stage says so, and takes it off a pool's hold.
            Eligibility::Needless(_) => {
                self.waits.may_end = true;
                if queued.is_due && self.has_a_place() {
                    let found =
                        view.node(name).found().map(|node| Found::of(task, node, view)).unwrap_or_default();
                    self.schedule.begin.push(Start { node: name.to_owned(), needs_the_gate: false, found });
                }
            }
            // The state folder may yet show that the other run has ended.
            Eligibility::Leased if self.has_an_uninspected_run(task, view) => self.waits.may_end = true,
            Eligibility::Leased => self.waits.leased.push(name),
            Eligibility::Unavailable(Unavailable::Temporary(why)) => {
                self.waits.busy.push(format!("{name} ({why})"))
            }
            Eligibility::Unavailable(Unavailable::Permanent(why)) => {
                self.schedule.left_out.insert(name.to_owned(), why);
            }
        }
        Ok(())
    }

    fn has_an_uninspected_run(&self, task: &NodeTask, view: &View) -> bool {
        let runs = view.node(task.name()).found().map(|node| task.other_runs_on(node)).unwrap_or_default();
        runs.iter().any(|run| self.queue.runs.local(run).is_none())
    }

    fn note_other_runs(&mut self, task: &NodeTask, view: &View) {
        let Some(node) = view.node(task.name()).found() else { return };
        for run in task.other_runs_on(node) {
            self.schedule.other_runs.entry(run).or_default();
        }
        if let Some(runner) = task.hold_on(node).and_then(|hold| hold.run) {
            let renewed = runner.last_renewal(view);
            self.schedule.other_runs.insert(runner.id, Some(renewed));
        }
    }

    fn offer_a_place<'v: 'q>(&mut self, rank: Rank, queued: QueuedNode<'q>, node: &'v Node, view: &View<'v>) {
        let found = Found::of(queued.task, node, view);
        let full = self.usage.full_for(node, found.was_available);
        self.waits.may_end |= full.iter().all(|group| self.usage.failed_in(*group) < group.most);
        let must_wait_for_better = rank == Rank::Last && self.waits.has_a_better_node;
        if self.waits_for_its_companions(queued.task) {
            self.waits.has_a_better_node |= rank != Rank::Last;
        } else if full.is_empty() && queued.is_due && self.has_a_place() && !must_wait_for_better {
            let needs_the_gate = queued.task.standing(node) != Standing::Succeeded;
            self.schedule.begin.push(Start { node: node.name().to_owned(), needs_the_gate, found });
            self.usage.add(node.name(), &node.meta.labels, BudgetUser::Ours);
        } else if rank == Rank::Idle && !queued.was_put_off && self.schedule.gives_way.is_none() {
            let frees_its_room =
                |task: &&&NodeTask| full.iter().all(|group| self.usage.has_room_without(*group, task.name()));
            let waiting = self.queue.awaiting_pods.iter().rfind(frees_its_room);
            self.schedule.gives_way = waiting.map(|task| task.name().to_owned());
        }
        // Nodes that wait for a budget do not hold up the last ones once all else is at rest,
        // since those may be what uses it up.
        let is_at_rest = self.queue.under_way.is_empty() && self.schedule.begin.is_empty();
        self.waits.has_a_better_node |= rank != Rank::Last && (full.is_empty() || !is_at_rest);
        self.waits.full.extend(full);
    }

    /// The nodes of a group begin once there is a place for each, if the nodes under way will soon leave that many.
    fn waits_for_its_companions(&self, task: &NodeTask) -> bool {
        let Some(companions) = &task.companions else { return false };
        let queue = self.queue;
        let is_a_companion = |name: &str| companions.iter().any(|companion| companion == name);
        let mut begun = queue
            .under_way
            .iter()
            .map(|task| task.name())
            .chain(self.schedule.begin.iter().map(|start| &*start.node));
        if begun.any(is_a_companion) {
            return false;
        }
        let wanted = queue.queued.iter().filter(|queued| is_a_companion(queued.task.name())).count();
        let free = queue.free_places.saturating_sub(self.schedule.begin.len());
        let is_slow = |task: &&&NodeTask| {
            task.must_wait || task.symptom.is_some() || queue.awaiting_pods.contains(task)
        };
        let soon_free =
            queue.free_places + queue.under_way.len() - queue.under_way.iter().filter(is_slow).count();
        free < wanted && wanted <= soon_free
    }

    fn explained(mut self, view: &View) -> Schedule {
        if !self.has_a_place() {
            return self.schedule;
        }
        let Waits { leased, busy, full, may_end, .. } = self.waits;
        let obstacles = &mut self.schedule.obstacles;
        if !leased.is_empty() {
            let nodes = some_of(leased);
            obstacles
                .push(format!("another run has {nodes}; this run takes over if that one is silent for 30s"));
        }
        if !busy.is_empty() {
            obstacles.push(format!("others are at work on {}", some_of(busy)));
        }
        self.schedule.is_stuck =
            !full.is_empty() && !may_end && obstacles.is_empty() && self.queue.under_way.is_empty();
        for group in full {
            if self.usage.users(group).any(|(_, user)| user != BudgetUser::Ours) {
                obstacles.push(self.usage.explain(group, view));
            }
        }
        self.schedule
    }
}
