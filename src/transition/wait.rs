//! Waits until a node meets a condition. It never writes.

use std::str::FromStr;

use super::turn::{Context, Flow};
use super::upgrade::choose_driver;
use super::{Caller, Report, Stop};
use crate::diagnose::Verdict;
use crate::plan::Hint;
use crate::rules::drain::pods_left;
use crate::rules::maintenance;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{MaintenancePhase, ObjectRef};
use crate::words::{count, join, some_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WaitCondition {
    Free,
    /// No claim but the caller's own hold.
    Released,
    State(State),
    MaintenanceReady,
    /// It is cordoned, and has no pod that a drain would remove.
    Drained,
    Ready,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadCondition {
    #[error("no such state; the states are {}", join(State::NAMED))]
    State,
    #[error("the conditions are free, released, drained, ready, state=STATE and maintenance-ready")]
    Other,
}

impl FromStr for WaitCondition {
    type Err = BadCondition;

    fn from_str(text: &str) -> Result<Self, BadCondition> {
        match (text, text.strip_prefix("state=")) {
            ("free", _) => Ok(WaitCondition::Free),
            ("released", _) => Ok(WaitCondition::Released),
            ("drained", _) => Ok(WaitCondition::Drained),
            ("ready", _) => Ok(WaitCondition::Ready),
            ("maintenance-ready", _) => Ok(WaitCondition::MaintenanceReady),
            (_, Some(state)) => State::named(state).map(WaitCondition::State).ok_or(BadCondition::State),
            _ => Err(BadCondition::Other),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Wait {
    pub node: ObjectRef,
    pub condition: WaitCondition,
    pub caller: Caller,
    pub driver: Option<Driver>,
}

impl Wait {
    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(super) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?;
        let name = node.name();
        let (met, unmet) = match self.condition {
            WaitCondition::Free | WaitCondition::Released => return self.claims(cx),
            WaitCondition::State(wanted) => {
                let driver = choose_driver(self.driver, node, cx.view)?;
                let state = driver.state(node);
                (
                    (state == wanted).then(|| format!("is in {state}")),
                    format!("{name} is in {state}, not in {wanted}"),
                )
            }
            WaitCondition::Ready => {
                (node.is_ready().then(|| "is Ready".to_owned()), format!("{name} is not Ready"))
            }
            WaitCondition::Drained => match &pods_left(node, cx.view)?[..] {
                _ if !node.bit.on => (None, format!("{name} is not cordoned, so pods may come")),
                [] => (Some("is drained".to_owned()), String::new()),
                pods => {
                    let names = some_of(pods.iter().map(|pod| pod.meta.reference()));
                    (None, format!("{name} has {} left: {names}", count(pods.len(), "pod")))
                }
            },
            WaitCondition::MaintenanceReady => {
                let all = maintenance::on_node(name, cx.view).complete()?;
                let phases =
                    join(all.iter().map(|found| format!("{} is {:?}", found.meta.reference(), found.phase)));
                let ready = all.iter().find(|found| found.phase == MaintenancePhase::Ready);
                let unmet = if all.is_empty() { format!("{name} has no NodeMaintenance") } else { phases };
                (ready.map(|found| format!("has {} Ready", found.meta.reference())), unmet)
            }
        };
        met.map(Report::new).ok_or_else(|| Stop::wait(Report::new(unmet).hint(Hint::why(&self.node))))
    }

    fn claims(&self, cx: &mut Context) -> Flow {
        let assessment = cx.assess(&self.node)?;
        let own = (self.condition == WaitCondition::Released).then(|| self.caller.claim());
        let others: Vec<_> =
            assessment.claims.iter().filter(|claim| Some(&claim.id) != own.as_ref()).collect();
        if others.is_empty() {
            // A script goes on to work on the node, so a kind that could hide a holder is no yes.
            if let Some(gap) = assessment.gaps.first() {
                let question = format!("whether anyone holds {}", self.node.name);
                return Err(Stop::refused(Report::cannot_tell(&question, gap)));
            }
            return Ok(Report::new(if own.is_some() { "is released by all others" } else { "is free" }));
        }
        let ids = join(others.iter().map(|claim| &claim.id));
        let report = Report::new(format!("{} is {}: {ids}", self.node.name, assessment.verdict));
        let hint = match assessment.verdict {
            Verdict::Orphaned => Hint::reset(&self.node).to("since nobody is left to release it"),
            _ => Hint::why(&self.node),
        };
        Err(Stop::wait(report.citing(others).hint(hint)))
    }
}
