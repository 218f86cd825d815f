//! Queues a failed or finished upgrade again, or gives one up while the old driver still runs.

use super::{auto_upgrade_is_off, choose_driver, effects, skip, unfit};
use crate::claim::Ledger;
use crate::plan::{Draft, Hint, Verb, WarningCode};
use crate::rules::controller::Liveness;
use crate::rules::upgrade::{Driver, EDGES, EvictionKind, Mark, Pass, State, Unfit};
use crate::snapshot::{Node, ObjectRef, View};
use crate::transition::holds::Lift;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Caller, Left, Report, Stop, Targets};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Remedy {
    Queue,
    /// Delete the up-to-date driver pod too, which no upgrade would.
    RestartPod,
    /// Give the node back with its old driver, skipped.
    Abort,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Retry {
    node: ObjectRef,
    driver: Option<Driver>,
    remedy: Remedy,
    caller: Caller,
    /// It was selected for having failed, so it is left alone if it has recovered since.
    only_if_failed: bool,
    restarted: bool,
    queued: bool,
    lift: Lift,
}

impl Retry {
    pub fn new(node: ObjectRef, driver: Option<Driver>, remedy: Remedy, caller: Caller) -> Self {
        Retry {
            node,
            driver,
            remedy,
            caller,
            only_if_failed: false,
            restarted: false,
            queued: false,
            lift: Lift::default(),
        }
    }

    /// One for each failed upgrade, on the first `max` of the targets that have one.
    pub fn of_failed(
        targets: &Targets,
        only: Option<Driver>,
        remedy: Remedy,
        max: Option<usize>,
        caller: &Caller,
        view: &View,
    ) -> Result<Vec<Retry>, Stop> {
        let caller = caller.clone().selecting(targets);
        let of_node = |node: &Node| {
            let has_failed = |driver: &Driver| {
                driver.state(node) == State::Failed && only.is_none_or(|only| only == *driver)
            };
            let retry = |driver| Retry::new(node.meta.reference(), Some(driver), remedy, caller.clone());
            let retries = Driver::ALL.into_iter().filter(has_failed).map(retry);
            retries.map(|retry| Retry { only_if_failed: true, ..retry }).collect::<Vec<_>>()
        };
        let nodes = targets.resolve_some(view)?.into_iter().filter_map(|subject| subject.node());
        let failed = nodes.map(of_node).filter(|retries| !retries.is_empty());
        Ok(failed.take(max.unwrap_or(usize::MAX)).flatten().collect())
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?;
        let driver = *self.driver.insert(choose_driver(self.driver, node, cx.view)?);
        let (state, name) = (driver.state(node), node.name());
        self.lift.look_again(&self.node, &self.caller, cx)?;
        if self.queued {
            return Ok(self.report(driver, node));
        }
        if self.only_if_failed && state != State::Failed {
            let report = Report::new(format!("is in {state} now, and is left alone"));
            return Ok(report.leaving(Left::Untouched, format!("it is in {state} now")));
        }
        if self.only_if_failed && self.remedy != Remedy::Abort && node.bit.on {
            cx.warn(
                WarningCode::Disruption,
                "a cordoned node needs no slot, so these upgrades all start at once; --max limits how many",
            );
        }
        let pass = match Pass::of(driver, node, cx.view) {
            // The pod that --restart-pod deleted may not have been replaced yet.
            Err(Unfit::NoDriverPod(_)) if self.remedy == Remedy::RestartPod => None,
            pass => Some(pass.map_err(|why| unfit(driver, node, why))?),
        };
        if let Some(pass) = pass.as_ref().filter(|pass| !pass.policy.auto_upgrade) {
            return Err(auto_upgrade_is_off(&pass.policy, "no controller would start the upgrade"));
        }
        let has_own_skip = skip::add_unnamed(driver, node, &self.caller, cx).is_empty();
        if state == State::UpgradeRequired && (self.remedy != Remedy::Abort || has_own_skip) {
            return Ok(Report::new("is in upgrade-required already"));
        }
        let has_edge = EDGES.iter().any(|edge| edge.from == state && edge.to == State::UpgradeRequired);
        let (applies, takes) = match self.remedy {
            Remedy::Queue => {
                (has_edge && state != State::NodeMaintenance, "retry takes a failed or finished upgrade")
            }
            Remedy::RestartPod => (false, "--restart-pod takes only a failed upgrade"),
            Remedy::Abort => (
                !state.is_at_rest() && state != State::Unknown,
                "--abort takes only an upgrade that is queued or under way",
            ),
        };
        if !applies && state != State::Failed {
            let report = Report::new(format!("{name} is in {state}, and {takes}"));
            return Err(Stop::refused(report.hint(Hint::why(&self.node))));
        }

        // On a schedulable node the record is stale, and would strand the cordon to come.
        let stale = if node.bit.on { Draft::default() } else { driver.clear(&[Mark::WasCordoned], node) };
        let queue = driver
            .move_to(State::UpgradeRequired, node)
            .and(driver.clear(&[Mark::WaitStart, Mark::ValidationStart], node))
            .and(stale);
        let draft = match (self.remedy, &pass) {
            (Remedy::Abort, Some(pass)) => {
                queue.and(self.abort(pass, cx)?).because("the upgrade is given up")
            }
            (_, pass) => {
                if let Some(pass) = pass {
                    self.prepare(pass, cx)?;
                }
                // Its NodeMaintenance keeps the record of the cordon.
                let is_requestor = pass
                    .as_ref()
                    .is_some_and(|pass| pass.requestor.is_some() && pass.has(Mark::RequestorMode));
                let record = if is_requestor {
                    Draft::default()
                } else {
                    effects::record_foreign_cordon(driver, node, cx)?
                };
                let skip = skip::add_for_others_holds(driver, node, &self.caller);
                queue.because("it is retried").and(record).and(skip)
            }
        };
        let draft = draft.ending_with(&self.node);
        self.queued = draft.writes().len() == 1;
        self.lift.apply(draft, &[driver.claim_id()])?;
        Ok(self.report(driver, node))
    }

    /// Restarts the pod if that was asked for, and says so when the retry cannot help.
    fn prepare(&mut self, pass: &Pass, cx: &mut Context) -> Flow<()> {
        if pass.driver.is_skipped(pass.node) {
            cx.warn_about(WarningCode::NoEffect, &self.node, |name| {
                format!("{name} is skipped, so it stays queued until it is unskipped or its hold is released")
            });
        }
        match pass.pod.filter(|_| pass.in_sync) {
            Some(_) if self.restarted => {}
            Some(pod) if self.remedy == Remedy::RestartPod => {
                if !pass.node.bit.on {
                    cx.warn_about(WarningCode::Disruption, &self.node, |name| {
                        format!("{name} is schedulable: restarting its driver disrupts any work that uses it")
                    });
                }
                self.restarted = true;
                apply(
                    Draft::default()
                        .delete(&pod.meta)
                        .because("no upgrade restarts a pod that is up to date"),
                )?;
            }
            Some(pod) => cx.warn_about(WarningCode::NoEffect, &pod.meta.reference(), |pod| {
                format!(
                    "a retry will not restart the driver's {pod}, since it is up to date{}",
                    if pass.state == State::Failed { "; --restart-pod deletes it" } else { "" }
                )
            }),
            None => {
                if self.remedy == Remedy::RestartPod && !self.restarted {
                    cx.warn(WarningCode::NoEffect, "the driver pod is outdated, so it is left for the upgrade to restart once the node is empty");
                }
                let kind = if pass.policy.drain_enabled || pass.driver == Driver::Ofed {
                    EvictionKind::Drain
                } else {
                    EvictionKind::GpuPods
                };
                let evicts = pass.policy.drain_enabled || pass.driver == Driver::Gpu;
                if let Some(cause) = pass
                    .eviction(kind)
                    .ok()
                    .filter(|_| evicts)
                    .and_then(|eviction| eviction.obstruction(cx.view))
                {
                    cx.warn(WarningCode::PodInTheWay, format!("the upgrade will fail again while this remains: {cause}; --abort gives the node back instead"));
                }
            }
        }
        Ok(())
    }

    fn abort(&self, pass: &Pass, cx: &mut Context) -> Flow<Draft> {
        let (driver, node) = (pass.driver, pass.node);
        if !pass.runs_the_old_driver() {
            let report = Report::new(format!(
                "the old driver no longer runs on {}, so there is nothing to go back to",
                node.name()
            ));
            return Err(Stop::refused(report.hint(Hint::why(&self.node))));
        }
        let is_moving = !matches!(pass.state, State::Failed | State::UpgradeRequired);
        if is_moving && matches!(driver.controller().liveness(cx.view), Liveness::Alive) {
            cx.warn(WarningCode::ControllerMayInterfere, format!("{} is running, and a step that it has begun may still move the node; check with status afterwards",
                driver.controller().name
            ));
        }
        effects::release_maintenance(node, &self.caller, cx)?;
        let mut ledger = Ledger::of(&node.meta).unwrap_or_default();
        let cordon = if ledger.is_held() {
            ledger.labels.remove(driver.skip_label());
            ledger.forget(&driver.claim_id());
            ledger.store(&node.meta).worded("leave the cordon to the holds")
        } else if pass.has(Mark::RequestorMode) {
            Draft::default()
        } else {
            effects::leave_the_node(driver, node, &self.caller, cx)?
        };
        let lifts = cordon.writes().iter().any(|write| write.bit() == Some(false));
        // While the cordon stays, the record keeps the queued upgrade from taking it for its own.
        let record = if node.bit.on && !lifts && !pass.has(Mark::RequestorMode) {
            driver
                .set(Mark::WasCordoned, node)
                .because("the cordon stays, and the next upgrade must not lift it")
        } else {
            driver.clear(&[Mark::WasCordoned], node)
        };
        Ok(skip::add_unnamed(driver, node, &self.caller, cx)
            .and(cordon)
            .and(record)
            .and(driver.clear(&[Mark::RequestorMode], node)))
    }

    fn report(&self, driver: Driver, node: &Node) -> Report {
        match self.remedy {
            Remedy::Abort => {
                let cordon = if node.bit.on { "; it is still cordoned" } else { "" };
                let unskip = Hint::on_node(Verb::Unskip, node.name()).with("--driver", driver.flag());
                let mut report = Report::new(format!("given back with its old driver, skipped{cordon}"));
                report.hints.extend(node.bit.on.then(|| Hint::why(&self.node)));
                report.hint(unskip.to("when it may be upgraded"))
            }
            _ if self.restarted => Report::new("moved to upgrade-required; its driver pod is being replaced"),
            _ => Report::new("moved to upgrade-required"),
        }
    }
}
