//! The state machine of a whole run: events in, actions out. `state/track.rs` moves one node.

mod track;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::lease::{RENEW_EVERY, Rivals};
use super::node::Detour;
use super::protocol::Survey;
use super::schedule::{RunQueue, Schedule};
use super::{NodeEnd, NodeResult, RunAction, RunCounts, RunEvent, RunOptions, RunPlan, RunResult, RunStage};
use crate::claim::rollout::RolloutNote;
use crate::snapshot::{Gap, Kind, Node, View};
use crate::transition::{Ending, Report};
use crate::words::{agree, count, some_of, span};
use track::{NodeState, Position};

/// More nodes than this are followed by one watch of all nodes.
const MOST_WATCHED_BY_NAME: usize = 8;
/// From the look that admits a node to its cordon. After that, all is asked again.
const LONGEST_ADMISSION: SignedDuration = SignedDuration::from_secs(30);

pub(crate) struct RunState {
    /// In the order in which they were named.
    nodes: Vec<NodeState>,
    places: BTreeMap<String, usize>,
    cx: RunContext,
    done_before: usize,
    rivals: Rivals,
    started: Timestamp,
    /// `--start-within`, by the server's clock.
    last_start: Option<Timestamp>,
    renewed: Timestamp,
    /// When a node was last at work. `--timeout` counts from then.
    last_busy: Timestamp,
    /// Of the last look with a free place, unless a node has moved since.
    schedule: Option<Schedule>,
    /// An obstacle comes and goes with each node that ends, and is told of once.
    told: BTreeSet<String>,
    outage: Option<String>,
}

/// What every node's moves depend on, and add to.
struct RunContext {
    options: Arc<RunOptions>,
    now: Timestamp,
    actions: Vec<RunAction>,
    /// With the latest counts.
    rollout: RolloutNote,
    is_interrupted: bool,
    is_aborted: bool,
    /// Counted at once, before the node's last writes.
    failures: usize,
    /// From then on an outage is sat out, since to give up would leave work half done.
    has_held_a_node: bool,
    has_left_a_lease: bool,
    /// Until then one gate runs at a time, so that one which cannot be run fails once.
    has_a_working_gate: bool,
    fatal: Option<String>,
}

impl RunContext {
    /// Why no further node is to be begun, whatever the time and the budgets.
    fn brake(&self) -> Option<&'static str> {
        match () {
            () if self.is_interrupted => Some("interrupted"),
            () if self.fatal.is_some() => Some("the gate cannot be run"),
            () if (1..=self.failures).contains(&self.options.max_failures) => {
                Some("--max-failures is reached")
            }
            () => None,
        }
    }

    fn has_passed(&self, since: Timestamp, limit: Option<SignedDuration>) -> bool {
        limit.is_some_and(|limit| self.now.duration_since(since) >= limit)
    }
}

impl RunState {
    /// `now` is by the server's clock here, and may drift from it in later calls.
    pub fn new(plan: RunPlan, now: Timestamp) -> Self {
        let RunPlan { options, nodes, done, .. } = plan;
        let mut state = RunState {
            places: nodes.iter().enumerate().map(|(at, node)| (node.name().to_owned(), at)).collect(),
            nodes: nodes.into_iter().map(|node| NodeState::new(node, now)).collect(),
            done_before: done,
            rivals: Rivals::default(),
            started: now,
            last_start: options.start_within.and_then(|window| now.checked_add(window).ok()),
            renewed: now,
            last_busy: now,
            schedule: None,
            told: BTreeSet::new(),
            outage: None,
            cx: RunContext {
                now,
                actions: Vec::new(),
                rollout: options.rollout.clone(),
                is_interrupted: false,
                is_aborted: false,
                failures: 0,
                has_held_a_node: false,
                has_left_a_lease: false,
                has_a_working_gate: !options.has_a_gate,
                fatal: None,
                options,
            },
        };
        for node in &mut state.nodes {
            if let Some(Detour::LeftOut(why)) = node.run.detour.take() {
                node.leave_out(&why);
            }
        }
        state
    }

    pub fn on(&mut self, event: RunEvent, now: Timestamp) -> Vec<RunAction> {
        self.cx.now = now;
        match event {
            RunEvent::Tick => {}
            RunEvent::Woke => {
                self.rivals.start_over(now);
                self.nodes.iter_mut().for_each(NodeState::distrust_what_was_read);
            }
            RunEvent::Surveyed(survey) => self.take_in(*survey),
            RunEvent::Outage(why) => {
                self.rivals.start_over(now);
                if self.outage.replace(why.clone()).is_none() {
                    self.cx.actions.push(RunAction::Warn(format!("{why}; trying again")));
                }
            }
            RunEvent::StageEnded { node, outcome, met_an_outage } => {
                let name = node.name().to_owned();
                self.with(&name, |state, cx| state.stage_ended(*node, *outcome, met_an_outage, cx));
            }
            RunEvent::Exited { node, exit } => self.with(&node, |state, cx| state.exited(exit, cx)),
            RunEvent::Inspected { run, local } => self.rivals.note_local(&run, local),
            RunEvent::Interrupted => self.interrupt(),
            RunEvent::Aborted => (self.cx.is_interrupted, self.cx.is_aborted) = (true, true),
        }
        self.advance();
        std::mem::take(&mut self.cx.actions)
    }

    fn with(&mut self, name: &str, change: impl FnOnce(&mut NodeState, &mut RunContext)) {
        if let Some(state) = self.places.get(name).and_then(|at| self.nodes.get_mut(*at)) {
            change(state, &mut self.cx);
        }
    }

    fn interrupt(&mut self) {
        let commands = self.nodes.iter().filter(|node| node.position == Position::Command).count();
        let comes_back = |node: &&NodeState| {
            matches!(node.position, Position::Verify | Position::Stage { stage: RunStage::AwaitReturn, .. })
        };
        let what = match (commands, self.nodes.iter().filter(comes_back).count()) {
            (0, 0) => None,
            (0, nodes) => {
                Some(format!("{} may come back. Ctrl-C again stops the wait", count(nodes, "node")))
            }
            _ => Some(format!(
                "{} may finish. Ctrl-C again stops {}",
                count(commands, "running command"),
                agree(commands, "it", "them")
            )),
        };
        if let (false, Some(what)) = (std::mem::replace(&mut self.cx.is_interrupted, true), what) {
            self.cx
                .actions
                .push(RunAction::Say(format!("Interrupted: no further node is begun, and {what}.")));
        }
    }

    /// Starts whatever is due.
    fn advance(&mut self) {
        let counts = self.counts();
        (self.cx.rollout.done, self.cx.rollout.failed) = (counts.done, counts.failed + counts.unfinished);
        for node in &mut self.nodes {
            node.advance(&mut self.cx);
            if let Some(end) = node.news() {
                (self.last_busy, self.schedule) = (self.cx.now, None);
                self.cx.actions.push(RunAction::Announce(Box::new(end)));
            }
        }
        let held = self.nodes.iter().filter(|node| node.is_under_way() && node.run.is_held);
        if self.cx.has_passed(self.renewed, Some(RENEW_EVERY)) && held.clone().next().is_some() {
            self.renewed = self.cx.now;
            let names = held.map(|node| node.run.name().to_owned()).collect();
            self.cx.actions.push(RunAction::Renew(self.cx.rollout.clone(), names));
        }
    }

    /// The driver calls this whenever it has fresh nodes or has handled an event, and passes the result straight back.
    pub fn survey(&self, view: &View) -> Result<RunEvent, Gap> {
        let options = &*self.cx.options;
        if self.nodes.len() > MOST_WATCHED_BY_NAME || !options.budgets.is_empty() {
            view.all::<Node>(Kind::Node).complete()?;
        } else {
            let found: Vec<_> = self.nodes.iter().map(|node| view.node(node.run.name()).known()).collect();
            found.into_iter().try_for_each(|node| node.map(drop))?;
        }
        let runs = |wanted: fn(&NodeState) -> bool| {
            self.nodes.iter().filter(move |node| wanted(node)).map(|node| &node.run)
        };
        let under_way: Vec<_> = runs(NodeState::is_under_way).collect();
        let most = if self.cx.has_a_working_gate { options.max_parallel } else { 1 };
        let queue = RunQueue {
            options,
            free_places: most.saturating_sub(under_way.len()),
            waiting: self
                .nodes
                .iter()
                .filter_map(|node| Some((&node.run, node.is_due(self.cx.now)?)))
                .collect(),
            under_way,
            failed: runs(NodeState::uses_a_budget_for_good).collect(),
            rivals: &self.rivals,
            now: self.cx.now,
        };
        let is_open = queue.free_places > 0 && !queue.waiting.is_empty() && self.why_not_begin().is_none();
        let is_lifted = |name| view.node(name).found().is_some_and(|node| !node.bit.on);
        let at_risk = runs(NodeState::needs_a_guard).filter(|run| run.is_at_risk(view));
        let rooms =
            runs(NodeState::awaits_room).map(|run| Ok((run.name().to_owned(), queue.room_for(run, view)?)));
        Ok(RunEvent::Surveyed(Box::new(Survey {
            time: view.now(),
            at_risk: at_risk.map(|run| (run.name().to_owned(), is_lifted(run.name()))).collect(),
            rooms: rooms.collect::<Result<_, Gap>>()?,
            schedule: is_open.then(|| queue.schedule(view)).transpose()?,
        })))
    }

    fn take_in(&mut self, Survey { time, schedule, at_risk, rooms }: Survey) {
        if self.outage.take().is_some() {
            self.cx.actions.push(RunAction::Say("The API server answers again.".to_owned()));
        }
        at_risk
            .into_iter()
            .for_each(|(name, is_lifted)| self.with(&name, |node, cx| node.guard(is_lifted, cx)));
        rooms.into_iter().for_each(|(name, room)| self.with(&name, |node, cx| node.hear_of(room, cx)));
        self.schedule = schedule;
        let Some(mut schedule) = self.schedule.take() else { return };
        for (run, renewed) in &schedule.renewals {
            self.rivals.note_renewal(run, *renewed, self.cx.now);
            self.cx.actions.push(RunAction::Inspect(run.clone()));
        }
        let not_after = time.checked_add(LONGEST_ADMISSION).ok().into_iter().chain(self.last_start).min();
        for admission in std::mem::take(&mut schedule.begin) {
            self.with(&admission.node.clone(), |node, cx| node.admit(admission, not_after, cx));
        }
        // While nodes are at work, a wait is no news.
        let is_idle = !self.nodes.iter().any(NodeState::is_under_way);
        let news =
            schedule.obstacles.iter().filter(|obstacle| is_idle && self.told.insert((*obstacle).clone()));
        self.cx.actions.extend(news.map(|obstacle| RunAction::Say(format!("Waiting: {obstacle}"))));
        let mut waiting = self.nodes.iter().filter(|node| node.is_due(time).is_some());
        if is_idle && waiting.all(|node| schedule.left_out.contains_key(node.run.name())) {
            schedule.left_out.iter().for_each(|(name, why)| self.with(name, |node, _| node.leave_out(why)));
        }
        self.schedule = Some(schedule);
    }

    fn why_not_begin(&self) -> Option<&'static str> {
        let is_late = self.cx.has_passed(self.started, self.cx.options.start_within);
        self.cx.brake().or(is_late.then_some("--start-within has passed"))
    }

    /// Why no node can move for now, if that is so.
    pub fn obstacle(&self) -> Option<String> {
        let deferred = some_of(self.nodes.iter().filter_map(NodeState::deferral));
        let scheduled = self.schedule.as_ref().and_then(|schedule| schedule.obstacles.first().cloned());
        self.outage.clone().or(scheduled).or(Some(deferred).filter(|deferred| !deferred.is_empty()))
    }

    pub fn counts(&self) -> RunCounts {
        let mut counts = RunCounts { done: self.done_before, ..RunCounts::default() };
        for node in &self.nodes {
            *match node.position {
                Position::Queued { .. } | Position::Over(NodeResult::NotBegun) => &mut counts.waiting,
                Position::Over(NodeResult::Done) => &mut counts.done,
                Position::Over(NodeResult::Failed) => &mut counts.failed,
                Position::Over(NodeResult::Unfinished) => &mut counts.unfinished,
                Position::Over(NodeResult::LeftOut) => &mut counts.left_out,
                _ => &mut counts.running,
            } += 1;
        }
        counts
    }

    /// Each node under way, with what is being done to it.
    pub fn under_way(&self) -> Vec<(String, String)> {
        let doing = |node: &NodeState| Some((node.run.name().to_owned(), node.activity()?));
        self.nodes.iter().filter_map(doing).collect()
    }

    pub fn is_in_an_outage(&self) -> bool {
        self.outage.is_some()
    }

    /// Whether it would leave no work half done to give up now.
    pub fn has_touched_nothing(&self) -> bool {
        !self.cx.has_held_a_node && self.counts().running == 0
    }

    /// `None` while the run goes on.
    pub fn result(&self) -> Option<RunResult> {
        let (counts, timeout) = (self.counts(), self.cx.options.timeout);
        let is_stuck = self.schedule.as_ref().is_some_and(|schedule| schedule.is_stuck);
        let why_not = match self.why_not_begin() {
            _ if counts.running > 0 => return None,
            Some(why) => why.to_owned(),
            None if counts.waiting == 0 => String::new(),
            None if is_stuck => "the nodes that failed use up the budget".to_owned(),
            None if self.cx.has_passed(self.last_busy, timeout) => {
                format!("timed out after {}: {}", span(timeout.unwrap_or_default()), self.obstacle()?)
            }
            None => return None,
        };
        let end = |node: &NodeState| {
            node.end().unwrap_or_else(|| {
                let mut outcome = node.outcome.clone();
                outcome.end(
                    Ending::Waiting,
                    Report::new(format!("{} was not begun: {why_not}", node.run.name())),
                );
                NodeEnd { result: NodeResult::NotBegun, why: why_not.clone(), outcome }
            })
        };
        let fatal = self.cx.fatal.clone().filter(|_| !self.cx.has_held_a_node);
        let has_left_a_lease = self.cx.has_left_a_lease;
        let (nodes, has_restarted) = (self.nodes.iter().map(end).collect(), self.cx.options.restart);
        Some(RunResult { nodes, counts, fatal, has_left_a_lease, has_restarted })
    }
}

impl RunStage {
    /// A slow drain must not hold up a repair or a release, so those run apart from it.
    pub fn may_be_slow(self) -> bool {
        matches!(self, RunStage::Take | RunStage::Prepare)
    }
}
