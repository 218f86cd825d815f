//! The state machine of a whole run: events in, actions out.
//!
//! Each node has a `track`. While it is `held`, it goes through `preparation`, the command and its `comeback`.
//! A `slot` hands its stages to the engine one at a time, and a `verdict` says how it ends.

mod comeback;
mod context;
mod hands;
mod held;
mod preparation;
mod settle;
mod slot;
mod track;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use self::context::{GateHealth, RunContext, Signal};
use self::held::Held;
use self::track::{Position, Remains, Track};
use super::lease::{Elapsed, RENEW_EVERY};
use super::node_result::{NodeResult, RunCounts, RunResult};
use super::plan::RunPlan;
use super::protocol::{RunAction, RunEvent};
use super::rollout::{RolloutProgress, sample_of};
use super::schedule::{RunQueue, Schedule};
use super::stage::CommandOutcome;
use super::survey::{Survey, look_at};
use crate::snapshot::{Gap, Kind, Node, View};
use crate::words::{agree, count, some_of, span};

/// More nodes than this are followed by one watch of all nodes.
const MOST_WATCHED_BY_NAME: usize = 8;
/// From the look that admits a node to its cordon. After that, all is asked again.
const LONGEST_ADMISSION: SignedDuration = SignedDuration::from_secs(30);
/// For the last writes of a run that is told to stop, and for one that only spares the next run a wait.
const CLEANUP_TIMEOUT: SignedDuration = SignedDuration::from_secs(5);

pub(crate) struct RunState {
    /// The planned nodes in the order in which they were named, and then those that were finished earlier.
    tracks: Vec<Track>,
    places: BTreeMap<String, usize>,
    planned: usize,
    /// The selected nodes that have the done label and no record.
    labelled: usize,
    left_elsewhere: Vec<String>,
    cx: RunContext,
    renewed: Elapsed,
    /// When a node last ended. `--timeout` counts from then.
    last_end: Elapsed,
    /// Of the last survey, unless a node has ended since.
    last_survey: Option<Schedule>,
    /// An obstacle comes and goes with each node that ends, and is told of once.
    told: BTreeSet<String>,
    /// Why the nodes that are still queued will not begin. It is empty if there are none.
    ending: Option<String>,
}

impl RunState {
    pub fn new(plan: RunPlan) -> Self {
        let mut cx = RunContext::new(plan.run);
        let (planned, mut tracks) = (plan.nodes.len(), Vec::new());
        for node in plan.nodes {
            let mut track =
                if node.is_held { Track::held_by_an_earlier_run(node.task) } else { Track::new(node.task) };
            if let Some(why) = node.left_out {
                track.leave_out(&why, &mut cx);
            }
            tracks.push(track);
        }
        tracks.extend(plan.finished.into_iter().map(Track::finished_earlier));
        let mut state = RunState {
            places: tracks.iter().enumerate().map(|(at, track)| (track.task.name().to_owned(), at)).collect(),
            tracks,
            planned,
            labelled: plan.skipped,
            left_elsewhere: plan.left_elsewhere,
            cx,
            renewed: Elapsed::ZERO,
            last_end: Elapsed::ZERO,
            last_survey: None,
            told: BTreeSet::new(),
            ending: None,
        };
        state.note_the_progress();
        state
    }

    pub fn on(&mut self, event: RunEvent, now: Elapsed) -> Vec<RunAction> {
        self.cx.now = now;
        match event {
            RunEvent::Tick => {}
            RunEvent::Woke => self.distrust_what_was_read(),
            RunEvent::Surveyed(survey) => self.take_in(*survey),
            RunEvent::Outage(why) => {
                if self.cx.outage.replace(why.clone()).is_none() {
                    self.cx.actions.push(RunAction::Warn(format!("{why}; trying again")));
                }
                self.distrust_what_was_read();
            }
            RunEvent::StageEnded(end) => {
                let name = end.run.subject().name.clone();
                self.with(&name, |track, cx| track.stage_ended(*end, cx));
            }
            RunEvent::Exited { node, exit } => self.with(&node, |track, cx| track.exited(exit, cx)),
            RunEvent::Inspected { run, local } => self.cx.other_runs.note_local(&run, local),
            RunEvent::Collected { node, command } => self.with(&node, |track, cx| {
                track.while_held(cx, |held, hands| {
                    held.collected(&command, hands);
                    Ok(())
                });
            }),
            RunEvent::Interrupted => self.interrupt(),
            RunEvent::Aborted => self.cx.signal = Signal::Aborted,
        }
        self.advance();
        std::mem::take(&mut self.cx.actions)
    }

    fn with(&mut self, name: &str, change: impl FnOnce(&mut Track, &mut RunContext)) {
        if let Some(track) = self.places.get(name).and_then(|at| self.tracks.get_mut(*at)) {
            change(track, &mut self.cx);
        }
    }

    fn held(&self) -> impl Iterator<Item = &Held> {
        self.tracks.iter().filter_map(Track::held)
    }

    fn distrust_what_was_read(&mut self) {
        self.cx.other_runs.start_over(self.cx.now);
        for track in &mut self.tracks {
            track.distrust_what_was_read(&mut self.cx);
        }
    }

    fn interrupt(&mut self) {
        if self.cx.signal != Signal::None {
            return;
        }
        self.cx.signal = Signal::Interrupted;
        let commands = self.held().filter(|held| held.runs_its_command()).count();
        let coming_back = self.held().filter(|held| held.command() == CommandOutcome::Succeeded).count();
        let what = if commands > 0 {
            let them = agree(commands, "it", "them");
            format!("{} may finish. Ctrl-C again stops {them}", count(commands, "running command"))
        } else if coming_back > 0 {
            format!("{} may come back. Ctrl-C again stops the wait", count(coming_back, "node"))
        } else {
            return;
        };
        self.cx.actions.push(RunAction::Say(format!("Interrupted: no further node is begun, and {what}.")));
    }

    /// Starts whatever is due.
    fn advance(&mut self) {
        self.see_to_the_pools();
        self.note_ended_nodes(0);
        let known_actions = self.cx.actions.len();
        for track in &mut self.tracks {
            track.advance(&mut self.cx);
        }
        self.note_ended_nodes(known_actions);
        if self.ending.is_none() {
            self.ending = self.why_it_ends();
        }
        if let Some(why) = &self.ending {
            for track in &mut self.tracks {
                track.give_up(why, &mut self.cx);
            }
        }
        if self.cx.now - self.renewed >= RENEW_EVERY && self.held().next().is_some() {
            self.renewed = self.cx.now;
            let held = self.tracks.iter().filter(|track| track.held().is_some());
            let names = held.map(|track| track.task.name().to_owned()).collect();
            let note = self.cx.run.rollout.note(self.cx.options(), &self.cx.progress);
            self.cx.actions.push(RunAction::Renew(note, names));
        }
    }

    fn note_ended_nodes(&mut self, first_action: usize) {
        if self.cx.actions.iter().skip(first_action).any(|action| matches!(action, RunAction::Announce(_))) {
            self.last_end = self.cx.now;
            self.last_survey = None;
            self.note_the_progress();
        }
    }

    fn note_the_progress(&mut self) {
        let counts = self.counts();
        let mut left: Vec<&str> = self.left_elsewhere.iter().map(String::as_str).collect();
        for track in &self.tracks {
            if track.verdict().is_none_or(|verdict| verdict.result < NodeResult::Skipped) {
                left.push(track.task.name());
            }
        }
        self.cx.progress = RolloutProgress {
            total: counts.total() - counts.skipped,
            done: counts.done,
            failed: counts.failed + counts.unfinished,
            left: sample_of(&left),
        };
    }

    /// A released node keeps its pool paused until another's command has begun there, or none will.
    fn see_to_the_pools(&mut self) {
        let goes_on = self.ending.is_none() && self.cx.why_not_begin().is_none();
        let (mut ahead, mut at_work) = (BTreeSet::new(), BTreeSet::new());
        for track in self.tracks.iter().filter(|track| track.verdict().is_none()) {
            let Some(pool) = &track.task.pool else { continue };
            if track.held().is_some_and(|held| held.command() != CommandOutcome::NotStarted) {
                at_work.insert(pool.clone());
            } else if goes_on {
                ahead.insert(pool.clone());
            }
        }
        for track in &mut self.tracks {
            if track.task.pool.as_ref().is_some_and(|pool| at_work.contains(pool) || !ahead.contains(pool)) {
                track.leave_the_pool(&mut self.cx);
            }
        }
        self.cx.pools_ahead = ahead;
    }

    /// The driver calls this whenever it has fresh nodes or has handled an event, and passes the result straight back.
    pub fn survey(&self, view: &View) -> Result<RunEvent, Gap> {
        let options = self.cx.options();
        if self.tracks.len() > MOST_WATCHED_BY_NAME || !options.budgets.is_empty() {
            view.all::<Node>(Kind::Node).complete()?;
        } else {
            // All are asked for before any gap ends the survey, so that they are read together.
            let nodes: Vec<_> =
                self.tracks.iter().map(|track| view.node(track.task.name()).known()).collect();
            for node in nodes {
                node?;
            }
        }
        if let Some(wait) = &options.pod_wait {
            wait.look_at_all(view);
        }
        let queue = self.queue();
        let mut sights = Vec::new();
        for (at, track) in self.tracks.iter().enumerate() {
            if let Some(question) = track.question() {
                sights.push((at, look_at(&track.task, question, &queue, view)?));
            }
        }
        let may_get_a_place = queue.free_places > 0 || !queue.awaiting_pods.is_empty();
        let is_open = may_get_a_place && !queue.queued.is_empty() && self.may_begin_a_node();
        let schedule = if is_open { queue.schedule(view)? } else { Schedule::default() };
        Ok(RunEvent::Surveyed(Box::new(Survey { time: view.now(), schedule, sights })))
    }

    fn may_begin_a_node(&self) -> bool {
        self.ending.is_none() && self.cx.why_not_begin().is_none()
    }

    fn queue(&self) -> RunQueue<'_> {
        let options = self.cx.options();
        let mut queue = RunQueue {
            options,
            free_places: 0,
            queued: Vec::new(),
            under_way: Vec::new(),
            awaiting_pods: Vec::new(),
            failed: Vec::new(),
            runs: &self.cx.other_runs,
        };
        for track in &self.tracks {
            queue.queued.extend(track.queued(self.cx.now));
            if track.is_under_way() {
                queue.under_way.push(&track.task);
            }
            match &track.position {
                // One that was unavailable before would make no room in a budget.
                Position::Held(held)
                    if held.only_awaits_pods()
                        && (held.found.was_available || options.budgets.is_empty()) =>
                {
                    queue.awaiting_pods.push(&track.task);
                }
                Position::Over { remains: Remains::Unavailable, .. } => queue.failed.push(&track.task),
                _ => {}
            }
        }
        // One node gives way at a time, so that an idle node does not displace several.
        if self.tracks.iter().any(|track| matches!(track.position, Position::Leaving { verdict: None, .. })) {
            queue.awaiting_pods.clear();
        }
        let places = if self.cx.gate == GateHealth::Untried { 1 } else { options.max_parallel };
        queue.free_places = places.saturating_sub(queue.under_way.len());
        queue
    }

    fn take_in(&mut self, survey: Survey) {
        if self.cx.outage.take().is_some() {
            self.cx.actions.push(RunAction::Say("The API server answers again.".to_owned()));
            for track in &mut self.tracks {
                track.finish_leaving(&self.cx);
            }
        }
        for (at, sight) in survey.sights {
            if let Some(track) = self.tracks.get_mut(at) {
                track.see(sight, &mut self.cx);
            }
        }
        let schedule = survey.schedule;
        for (run, renewed) in &schedule.other_runs {
            if let Some(renewed) = renewed {
                self.cx.other_runs.note_renewal(run, *renewed, self.cx.now);
            }
            self.cx.actions.push(RunAction::Inspect(run.clone()));
        }
        if self.may_begin_a_node() {
            self.follow(&schedule, survey.time);
        }
        self.last_survey = Some(schedule);
    }

    /// `time` is that of the survey, by the server's clock.
    fn follow(&mut self, schedule: &Schedule, time: Timestamp) {
        let window_left = self.cx.options().start_within.map(|window| window - self.cx.now);
        let not_after =
            time.checked_add(window_left.unwrap_or(LONGEST_ADMISSION).min(LONGEST_ADMISSION)).ok();
        for start in &schedule.begin {
            self.with(&start.node, |track, cx| track.admit(start, not_after, cx));
        }
        if let Some(name) = &schedule.gives_way {
            self.with(name, |track, cx| {
                let Some(found) = track.held().filter(|held| held.only_awaits_pods()).map(|held| held.found)
                else {
                    return;
                };
                cx.actions.push(RunAction::TellOfAWait(format!(
                    "{name} gives way to an idle node, and goes later"
                )));
                track.give_back_for_now(found, format!("{name} has pods to wait for"), cx);
            });
        }
        // While nodes are at work, a wait is no news.
        if self.tracks.iter().any(Track::is_under_way) {
            return;
        }
        for obstacle in &schedule.obstacles {
            self.cx.has_waited = true;
            if self.told.insert(obstacle.clone()) {
                self.cx.actions.push(RunAction::Say(format!("Waiting: {obstacle}")));
            }
        }
        let mut queued = self.tracks.iter().filter(|track| track.verdict().is_none());
        if queued.all(|track| schedule.left_out.contains_key(track.task.name())) {
            for (name, why) in &schedule.left_out {
                self.with(name, |track, cx| track.leave_out(why, cx));
            }
        }
    }

    /// Why no node can begin for now, if that is so.
    pub fn obstacle(&self) -> Option<String> {
        let scheduled = self.last_survey.as_ref().and_then(|schedule| schedule.obstacles.first().cloned());
        let put_off = some_of(self.tracks.iter().filter_map(Track::why_put_off));
        self.cx.outage.clone().or(scheduled).or(Some(put_off).filter(|why| !why.is_empty()))
    }

    /// Whether something waits for a time that nobody can tell.
    pub fn is_held_up(&self) -> bool {
        self.held().any(Held::is_held_up) || self.obstacle().is_some()
    }

    pub fn counts(&self) -> RunCounts {
        let mut counts = RunCounts { done: self.labelled, ..RunCounts::default() };
        for track in &self.tracks {
            let number = match track.verdict().map(|verdict| verdict.result) {
                None if track.is_under_way() => &mut counts.running,
                None | Some(NodeResult::NotBegun) => &mut counts.waiting,
                Some(NodeResult::Done) => &mut counts.done,
                Some(NodeResult::Skipped) => &mut counts.skipped,
                Some(NodeResult::Failed) => &mut counts.failed,
                Some(NodeResult::Unfinished) => &mut counts.unfinished,
                Some(NodeResult::LeftOut) => &mut counts.left_out,
            };
            *number += 1;
        }
        counts
    }

    /// Each node under way, with what is being done to it.
    pub fn under_way(&self) -> Vec<(String, String)> {
        self.tracks
            .iter()
            .filter_map(|track| Some((track.task.name().to_owned(), track.activity()?)))
            .collect()
    }

    pub fn is_in_an_outage(&self) -> bool {
        self.cx.outage.is_some()
    }

    /// Whether an error of the server or of the credential is to end the run at once.
    pub fn gives_up_on_an_error(&self) -> bool {
        !self.cx.sits_out_outages() && !self.tracks.iter().any(Track::is_under_way)
    }

    fn why_it_ends(&self) -> Option<String> {
        if self.tracks.iter().any(Track::is_under_way) {
            return None;
        }
        if let Some(why) = self.cx.why_not_begin() {
            return Some(why.to_owned());
        }
        // The nodes that were finished earlier are looked at before a run with nothing to do says that all is well.
        let has_looked = self.planned > 0 || self.last_survey.is_some();
        if has_looked && self.tracks.iter().all(|track| track.verdict().is_some()) {
            return Some(String::new());
        }
        if self.last_survey.as_ref().is_some_and(|schedule| schedule.is_stuck) {
            return Some("the nodes that failed use up the budget".to_owned());
        }
        let timeout = self.cx.options().timeout.filter(|limit| self.cx.now - self.last_end >= *limit)?;
        Some(format!("timed out after {}: {}", span(timeout), self.obstacle()?))
    }

    /// `None` while the run goes on.
    pub fn result(&self) -> Option<RunResult> {
        let why_not_begun = self.ending.as_ref()?;
        if self.tracks.iter().any(|track| matches!(track.position, Position::KeepingThePause { .. })) {
            return None;
        }
        let mut nodes = Vec::new();
        for (at, track) in self.tracks.iter().enumerate() {
            let end = track.end(why_not_begun);
            if at < self.planned || end.result != NodeResult::Done {
                nodes.push(end);
            }
        }
        let fatal = match &self.cx.gate {
            GateHealth::Broken(why) if !self.cx.has_written => Some(why.clone()),
            _ => None,
        };
        Some(RunResult {
            nodes,
            counts: self.counts(),
            fatal,
            has_left_a_lease: self.cx.has_left_a_lease,
            has_restarted: self.cx.options().restart && self.cx.has_begun_a_command,
        })
    }
}
