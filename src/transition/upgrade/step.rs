//! One pass of the upgrade controller for one node, a chosen edge, or passes until a state is reached.

use jiff::Timestamp;

use super::{choose_driver, dead_end, effects, mind_the_controller, unfit};
use crate::diagnose::Verdict;
use crate::plan::{Hint, Lock, Sentence, Verb, WarningCode};
use crate::rules::upgrade::{
    Choice, DeadEnd, Driver, Edge, EvictionKind, Guard, GuardCheck, Pass, SideEffect, State, Unfit, Versions,
    a_pod_is_on_its_way,
};
use crate::snapshot::{Node, ObjectRef};
use crate::transition::evict::Evictor;
use crate::transition::holds::Lift;
use crate::transition::turn::{Context, Flow};
use crate::transition::{Caller, Ending, Left, Removal, Report, Stop};
use crate::words::join;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Goal {
    OnePass,
    /// Take the edge to this state, waiving its guards.
    To(State),
    Until(State),
}

impl Goal {
    pub fn of(to: Option<State>, until: Option<State>) -> Self {
        to.map(Goal::To).or(until.map(Goal::Until)).unwrap_or(Goal::OnePass)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    node: ObjectRef,
    driver: Option<Driver>,
    goal: Goal,
    caller: Caller,
    /// The state in which the node was found, and the one for which `evictor` works.
    first: Option<State>,
    current: Option<State>,
    evictor: Evictor,
    evicting_since: Option<Timestamp>,
    /// What the last edge that we took did, and why.
    taken: Option<(State, String)>,
    /// As they were first seen. The old one is hard to tell once the old pod is gone.
    versions: Versions,
    /// The node had failed, and we have waited for its new driver pod.
    awaited_a_recovery: bool,
    lift: Lift,
}

impl Step {
    pub fn new(node: ObjectRef, driver: Option<Driver>, goal: Goal, caller: Caller) -> Self {
        let evictor = Evictor::default();
        Step {
            node,
            driver,
            goal,
            caller,
            first: None,
            current: None,
            evictor,
            evicting_since: None,
            taken: None,
            versions: Versions::default(),
            awaited_a_recovery: false,
            lift: Lift::default(),
        }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub fn takes_many_steps(&self) -> bool {
        matches!(self.goal, Goal::Until(_))
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?;
        let driver = *self.driver.insert(choose_driver(self.driver, node, cx.view)?);
        let state = driver.state(node);
        let first = *self.first.get_or_insert(state);
        self.lift.look_again(&self.node, &self.caller, cx)?;
        let has_moved = state != first || self.taken.is_some();
        let is_over = match self.goal {
            Goal::OnePass => has_moved,
            Goal::To(target) => has_moved || state == target,
            Goal::Until(target) => {
                let has_arrived = state == target && (has_moved || target != State::Done);
                has_arrived || (state == State::Failed && self.took_an_edge_to(State::Failed))
            }
        };
        if is_over {
            let report = self.arrival(driver, node, cx)?;
            return Ok(Report { versions: self.versions.clone(), ..report });
        }
        if self.current.replace(state) != Some(state) {
            (self.evictor, self.evicting_since) = (Evictor::default(), None);
        }
        self.evictor.absorb(cx);

        let mut pass = Pass::of(driver, node, cx.view).map_err(|why| self.no_pass(driver, node, why, cx))?;
        mind_the_controller(driver, &pass.policy, cx)?;
        self.tell_the_versions(&pass, cx)?;
        pass.evicting_since = self.evicting_since;
        if self.evictor.started() {
            let failure = |pod: &&_| self.evictor.failure(pod).map(str::to_owned);
            pass.eviction_error = cx.view.pods_on(node.name()).items.iter().find_map(failure);
        }
        let choice = match self.goal {
            Goal::OnePass => pass.choose()?,
            Goal::To(target) => waive(&pass, target)?,
            Goal::Until(target) => self.follow(&pass, target, cx)?,
        };
        if let Some(edge) = choice.edge {
            // Failing after an eviction's timeout is part of the pass that the user confirmed.
            let was_announced = matches!(self.goal, Goal::Until(_)) || self.evictor.started();
            self.take(edge, &choice, &pass, cx).map_err(|stop| {
                stop.map_plan(|plan| {
                    plan.was_announced = was_announced;
                    plan.locks.extend(edge.guards.contains(&Guard::SlotFree).then_some(Lock::UpgradeSlot));
                })
            })?;
        }
        self.standstill(&pass, choice)
    }

    fn took_an_edge_to(&self, state: State) -> bool {
        self.taken.as_ref().is_some_and(|(to, _)| *to == state)
    }

    /// No pass sees a failed node between two driver pods, but the second one may end the failure.
    fn no_pass(&mut self, driver: Driver, node: &Node, why: Unfit, cx: &Context) -> Stop {
        let may_recover = matches!(why, Unfit::NoDriverPod(_))
            && driver.state(node) == State::Failed
            && a_pod_is_on_its_way(driver, cx.view) == Ok(true);
        match self.goal {
            Goal::Until(target) if may_recover => {
                self.awaited_a_recovery = true;
                let message =
                    format!("{} stays in {}: its driver pod is being replaced", node.name(), State::Failed);
                Stop::wait(Report::new(message).then(format!("follow the route to {target}")))
            }
            _ => unfit(driver, node, why),
        }
    }

    /// Looks the versions up once there is an upgrade, and adds them to the plan.
    fn tell_the_versions<'a>(&mut self, pass: &Pass<'a, '_>, cx: &mut Context<'a, '_>) -> Flow<()> {
        let is_idle = pass.state.is_at_rest() && !pass.check(Guard::Outdated)?.met;
        if is_idle || self.versions != Versions::default() {
            return Ok(());
        }
        self.versions = Versions::of(pass.driver, pass.node, cx.view);
        if self.versions != Versions::default() {
            let words = |name: &str| {
                format!("The {} {}.", pass.driver.title(), self.versions.clause(name).unwrap_or_default())
            };
            cx.notices.notes.push(Sentence::about(&self.node, words));
        }
        Ok(())
    }

    fn take(&mut self, edge: &Edge, choice: &Choice, pass: &Pass, cx: &mut Context) -> Flow<()> {
        let seen: Vec<_> = choice.reasons.iter().filter(|reason| !reason.is_empty()).collect();
        let reason = if seen.is_empty() { format!("it follows {}", edge.from) } else { join(seen) };
        let draft = effects::changes(edge, pass, &self.caller, cx)?.because(&reason);
        let is_last = draft.writes().len() == 1;
        if is_last && (!edge.stays() || edge.effects.contains(&SideEffect::DeleteDriverPod)) {
            self.taken = Some((edge.to, reason));
        }
        self.lift.apply(draft, &[pass.driver.claim_id()])?;

        let kind = match edge.effects.last() {
            Some(SideEffect::EvictGpuPods) => EvictionKind::GpuPods,
            Some(SideEffect::DrainNode) => EvictionKind::Drain,
            _ => return Ok(()),
        };
        let eviction = pass.eviction(kind)?;
        if let Some(obstruction) = eviction.obstruction(cx.view).filter(|_| !self.evictor.started()) {
            let then = if eviction.timeout.is_some() {
                "the step waits for the policy's timeout, and then fails"
            } else {
                "the step waits"
            };
            cx.warn(WarningCode::PodInTheWay, format!("{obstruction}; {then}"));
        }
        self.evicting_since.get_or_insert(cx.view.now());
        self.evictor.evict(
            &eviction.pods,
            Removal::default(),
            &format!("the {} is in {}", pass.driver.title(), edge.from),
            cx,
        )?;
        let report = Report {
            blockers: self.evictor.blockers(&eviction.pods, cx),
            ..self.waiting(pass, choice.waits_for.as_ref())
        };
        Err(Stop::wait(report))
    }

    /// The controller's choice, or the way out of a dead end, as long as `target` lies ahead.
    fn follow(&self, pass: &Pass, target: State, cx: &mut Context) -> Flow<Choice> {
        let route = pass.route()?;
        let arrival = route.iter().position(|edge| edge.to == target);
        let is_there = route.is_empty() && pass.state == target;
        let may_fail = target == State::Failed && !pass.state.is_at_rest();
        if arrival.is_none() && !is_there && !may_fail {
            let ahead =
                if route.is_empty() { "nothing".to_owned() } else { join(route.iter().map(|edge| edge.to)) };
            let report = format!(
                "{target} is not ahead of {}: it is in {}, and then comes {ahead}",
                pass.node.name(),
                pass.state
            );
            return Err(Stop::refused(Report::new(report)));
        }
        if let Some(arrival) = arrival.filter(|_| self.taken.is_none() && self.first == Some(pass.state)) {
            let end = route[..arrival].iter().position(|edge| edge.to == State::Failed).unwrap_or(arrival);
            let states: Vec<_> = route[..=end].iter().map(|edge| edge.to.name()).collect();
            let route = |name: &str| format!("Route for {name}: {} -> {}", pass.state, states.join(" -> "));
            cx.notices.notes.push(Sentence::about(&self.node, route));
        }
        Ok(match pass.way_out()? {
            Some(edge) => Choice {
                edge: Some(edge),
                waits_for: None,
                reasons: vec![format!("no controller leaves {}", pass.state)],
            },
            None => pass.choose()?,
        })
    }

    fn waiting(&self, pass: &Pass, waits_for: Option<&GuardCheck>) -> Report {
        let versions = self.versions.short().map(|short| format!(" ({short})")).unwrap_or_default();
        let why = waits_for.map_or("no controller moves a node out of it", |check| &check.seen);
        let report = Report {
            countdown: waits_for.and_then(|check| check.countdown.clone()),
            versions: self.versions.clone(),
            ..Report::new(format!("{} stays in {}{versions}: {why}", pass.node.name(), pass.state))
        };
        match self.goal {
            Goal::Until(target) => report.then(format!("follow the route to {target}")),
            _ => report,
        }
    }

    /// The pass has done all that it can, and the node has not moved.
    fn standstill(&mut self, pass: &Pass, choice: Choice) -> Flow {
        if pass.state == State::Done {
            return Ok(Report::new(format!(
                "stays in upgrade-done: {}",
                choice.waits_for.map(|check| check.seen).unwrap_or_default()
            )));
        }
        let mut report = self.waiting(pass, choice.waits_for.as_ref());
        if self.takes_many_steps() {
            if let Some(dead_end) = self.dead_end(pass)? {
                return Err(dead_end::stop(dead_end, pass, report));
            }
            self.awaited_a_recovery = pass.state == State::Failed;
        }
        let driver = pass.driver.flag();
        if let Some(edge) = pass.way_out()? {
            report = report.hint(
                Hint::on(Verb::Step, &self.node)
                    .with("--to", edge.to.name())
                    .with("--driver", driver)
                    .to("to take the way out"),
            );
        } else if pass.state == State::Failed {
            report.hints = dead_end::after_a_failure(pass);
        } else {
            report = report.hint(Hint::why(&self.node));
        }
        Err(if matches!(self.goal, Goal::Until(_)) {
            Stop::wait(report)
        } else {
            Stop::end(Ending::Waiting, report)
        })
    }

    /// A validator that is not ready may be why the upgrade failed. One that follows a new driver gets its time.
    fn dead_end<'a>(&self, pass: &Pass<'a, '_>) -> Flow<Option<DeadEnd<'a>>> {
        Ok(match pass.dead_end()? {
            Some(DeadEnd::Failed) if self.awaited_a_recovery && pass.validator_is_starting()? => None,
            dead_end => dead_end,
        })
    }

    fn arrival<'a>(&self, driver: Driver, node: &'a Node, cx: &mut Context<'a, '_>) -> Flow {
        let (state, title) = (driver.state(node), driver.title());
        let report = match &self.taken {
            Some((to, why))
                if *to == State::Failed
                    && !matches!(self.goal, Goal::To(State::Failed) | Goal::Until(State::Failed)) =>
            {
                let hints = match Pass::of(driver, node, cx.view) {
                    Ok(pass) => dead_end::after_a_failure(&pass),
                    Err(_) => vec![Hint::why(&self.node)],
                };
                let report = Report::new(format!("the {title} of {} failed: {why}", node.name()));
                return Err(Stop::failed(Report { hints, versions: self.versions.clone(), ..report }));
            }
            Some((to, _)) if Some(*to) == self.first && !matches!(self.goal, Goal::Until(_)) => {
                Report::new(format!("stays in {to}; its driver pod is being replaced"))
            }
            Some((to, _)) if *to == state || !matches!(self.goal, Goal::Until(_)) => {
                Report::new(format!("moved to {to}"))
            }
            _ if self.first == Some(state) => Report::new(format!("is in {state} already")),
            _ => Report::new(format!("was moved to {state} by someone else")),
        };
        if state != State::Done || !node.bit.on {
            return Ok(report);
        }
        let assessment = cx.assess(&self.node)?;
        let is_being_lifted = assessment.claims.iter().any(|claim| claim.lifts_after_cleanup);
        let (rest, why) = match assessment.holders().next() {
            _ if is_being_lifted => (
                "until the maintenance operator lifts it".to_owned(),
                "the maintenance operator uncordons it".to_owned(),
            ),
            Some(holder) => (format!("for {}", assessment.holder_ids()), holder.sentence()),
            None => ("as its record asked".to_owned(), "the upgrade had found the node cordoned".to_owned()),
        };
        let report =
            Report::new(format!("{}; stays cordoned {rest}", report.message)).leaving(Left::BitOn, why);
        let is_stranded = assessment.verdict == Verdict::Orphaned && !is_being_lifted;
        Ok(if is_stranded { report.hint(Hint::reset(&self.node)) } else { report })
    }
}

/// The edge to `target` that needs the least waived.
fn waive(pass: &Pass, target: State) -> Flow<Choice> {
    let edges = pass.edges(pass.state)?;
    let mut options = Vec::new();
    for edge in edges.iter().filter(|edge| edge.to == target) {
        options.push((pass.unmet(edge.guards)?, *edge));
    }
    let Some((unmet, edge)) = options.into_iter().min_by_key(|(unmet, _)| unmet.len()) else {
        let mut legal: Vec<_> = edges.iter().filter(|edge| !edge.stays()).map(|edge| edge.to).collect();
        legal.sort_unstable();
        legal.dedup();
        let report = Report::new(format!(
            "{} cannot go from {} to {target}, only to {}",
            pass.node.name(),
            pass.state,
            join(legal)
        ));
        return Err(Stop::refused(report.hint(Hint::ours(Verb::States).to("to see every edge"))));
    };
    let reason = if unmet.is_empty() {
        "--to asks for it; no check is skipped".to_owned()
    } else {
        format!("waived: {}", join(unmet))
    };
    Ok(Choice { edge: Some(edge), waits_for: None, reasons: vec![reason] })
}
