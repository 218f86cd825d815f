//! One pass of the upgrade controller for one node, a chosen edge, or passes until a state is reached.

use jiff::Timestamp;

use super::{choose_driver, effects, mind_the_controller, unfit};
use crate::diagnose::Verdict;
use crate::plan::{Hint, Lock, Sentence, Verb, WarningCode};
use crate::rules::upgrade::{Choice, Driver, Edge, EvictionKind, Guard, GuardCheck, Pass, SideEffect, State};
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
                (has_moved || target != State::Done) && state == target
                    || (state != first && state == State::Failed)
            }
        };
        if is_over {
            return self.arrival(driver, node, cx);
        }
        if self.current.replace(state) != Some(state) {
            (self.evictor, self.evicting_since) = (Evictor::default(), None);
        }
        self.evictor.absorb(cx);

        let mut pass = Pass::of(driver, node, cx.view).map_err(|why| unfit(driver, node, why))?;
        mind_the_controller(driver, &pass.policy, cx)?;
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
        let stays = |why: &str| format!("{} stays in {}: {why}", pass.node.name(), pass.state);
        let report = match waits_for {
            Some(check) => Report { countdown: check.countdown.clone(), ..Report::new(stays(&check.seen)) },
            None => Report::new(stays("no controller moves a node out of it")),
        };
        match self.goal {
            Goal::Until(target) => report.then(format!("follow the route to {target}")),
            _ => report,
        }
    }

    /// The pass has done all that it can, and the node has not moved.
    fn standstill(&self, pass: &Pass, choice: Choice) -> Flow {
        if pass.state == State::Done {
            return Ok(Report::new(format!(
                "stays in upgrade-done: {}",
                choice.waits_for.map(|check| check.seen).unwrap_or_default()
            )));
        }
        let mut report = self.waiting(pass, choice.waits_for.as_ref());
        let driver = pass.driver.flag();
        if let Some(edge) = pass.way_out()? {
            report = report.hint(
                Hint::on(Verb::Step, &self.node)
                    .with("--to", edge.to.name())
                    .with("--driver", driver)
                    .to("to take the way out"),
            );
        } else if pass.state == State::Failed {
            report = report.hint(Hint::on(Verb::Retry, &self.node).with("--driver", driver));
        } else {
            report = report.hint(Hint::why(&self.node));
        }
        Err(if matches!(self.goal, Goal::Until(_)) {
            Stop::wait(report)
        } else {
            Stop::end(Ending::Waiting, report)
        })
    }

    fn arrival(&self, driver: Driver, node: &Node, cx: &mut Context) -> Flow {
        let (state, title) = (driver.state(node), driver.title());
        let report = match &self.taken {
            Some((to, why))
                if *to == State::Failed
                    && !matches!(self.goal, Goal::To(State::Failed) | Goal::Until(State::Failed)) =>
            {
                let report = Report::new(format!("the {title} of {} failed: {why}", node.name()));
                return Err(Stop::failed(report.hint(Hint::why(&self.node))));
            }
            _ if state == State::Failed && matches!(self.goal, Goal::Until(target) if target != state) => {
                return Err(Stop::failed(
                    Report::new(format!("the {title} of {} failed", node.name())).hint(Hint::why(&self.node)),
                ));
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
