//! Tells an upgrade that only waits from one that no pass and no controller will move.

use jiff::SignedDuration;

use super::guards::VALIDATION_SECONDS;
use super::{Driver, Pass, Slots, State, a_pod_is_on_its_way, validators};
use crate::rules::controller::Liveness;
use crate::snapshot::{Container, Gap, Node, Pod};

/// The GPU driver's startup probe gives up after 21 minutes.
const LONGEST_DRIVER_START: SignedDuration = SignedDuration::from_mins(25);
const LONGEST_VALIDATION: SignedDuration = SignedDuration::from_secs(VALIDATION_SECONDS as i64);
/// With any value but `true`, the node gets no validator pod.
const DEPLOY_VALIDATOR: &str = "nvidia.com/gpu.deploy.operator-validator";

/// What a person must change before the upgrade can go on.
pub(crate) enum DeadEnd<'a> {
    /// It has failed, and nothing is under way that would end the failure.
    Failed,
    Skipped,
    /// Failed upgrades keep every slot. This node has one of them.
    SlotsAreKept(&'a Node),
    /// A container that never runs never restarts, so no pass calls it failing.
    CannotStart(&'a Pod, &'a Container),
    NoDriverPod,
    /// The timer of the validation begins only with a validator pod.
    NoValidator,
}

impl<'a> Pass<'a, '_> {
    /// `None` if the next pass moves the node, or if what it waits for may come by itself.
    pub fn dead_end(&self) -> Result<Option<DeadEnd<'a>>, Gap> {
        if self.choose()?.edge.is_some_and(|edge| !edge.stays()) {
            return Ok(None);
        }
        Ok(match self.state {
            State::Failed if !self.may_recover() => Some(DeadEnd::Failed),
            State::UpgradeRequired if self.driver.is_skipped(self.node) => Some(DeadEnd::Skipped),
            State::UpgradeRequired => self.failure_in_every_slot()?.map(DeadEnd::SlotsAreKept),
            State::PodRestart => self.new_pod_never_starts(),
            State::Validation if self.validator_never_comes()? => Some(DeadEnd::NoValidator),
            _ => None,
        })
    }

    /// A failure ends by itself once the node has an up-to-date driver pod that is ready.
    fn may_recover(&self) -> bool {
        let Some(pod) = self.pod else { return false };
        if pod.meta.deletion_timestamp.is_some() {
            return self.daemonset.is_some();
        }
        if !self.in_sync {
            return false;
        }
        if !pod.is_ready() {
            return self.is_starting(pod, LONGEST_DRIVER_START);
        }
        // A pass of ours waits for the validator here. One of the operator's does not.
        self.policy.auto_upgrade && matches!(self.driver.controller().liveness(self.view), Liveness::Alive)
    }

    /// Whether a validator is on its way to ready, as it is for a while after a driver has started.
    pub fn validator_is_starting(&self) -> Result<bool, Gap> {
        let all = validators(self.node.name(), self.view)?;
        let has_a_driver = self.in_sync && self.pod.is_some_and(Pod::is_ready);
        Ok(has_a_driver && all.iter().all(|pod| pod.is_ready() || self.is_starting(pod, LONGEST_VALIDATION)))
    }

    /// Whether a label keeps the validator off the node, other than one that a program will put back.
    pub fn validator_is_switched_off(&self) -> bool {
        self.node
            .meta
            .label(DEPLOY_VALIDATOR)
            .is_some_and(|value| value != "true" && !value.contains("paused-for-"))
    }

    /// The pod is young, and has not failed so far.
    fn is_starting(&self, pod: &Pod, longest_start: SignedDuration) -> bool {
        let mut containers = pod.init_containers.iter().chain(&pod.containers);
        let has_failed = pod.is_finished()
            || pod.failing_container().is_some()
            || containers.any(|container| !container.ready && !container.completed && container.restarts > 0);
        let began = pod.start_time.or(pod.meta.creation_timestamp);
        !has_failed && began.is_some_and(|began| self.view.now().duration_since(began) < longest_start)
    }

    fn failure_in_every_slot(&self) -> Result<Option<&'a Node>, Gap> {
        let slots = Slots::of(self.driver, &self.policy, self.view)?;
        let mut failed = Vec::new();
        for holder in slots.holders().into_iter().flat_map(|names| self.view.nodes(names)) {
            if self.driver.state(holder) == State::Failed && self.stays_failed(holder) {
                failed.push(holder);
            }
            if slots.are_used_up_by(failed.len()) {
                return Ok(failed.first().copied());
            }
        }
        Ok(None)
    }

    fn stays_failed(&self, node: &'a Node) -> bool {
        let pass = Pass::of(self.driver, node, self.view);
        pass.is_ok_and(|pass| matches!(pass.dead_end(), Ok(Some(DeadEnd::Failed))))
    }

    fn new_pod_never_starts(&self) -> Option<DeadEnd<'a>> {
        let Some(pod) = self.pod else {
            // A DaemonSet wants no pod on a node that is down, and wants one again when it is back.
            let is_unwanted = self.node.is_ready()
                && self.view.optional(|| a_pod_is_on_its_way(self.driver, self.view)) == Ok(false);
            return is_unwanted.then_some(DeadEnd::NoDriverPod);
        };
        let container = pod.failing_container().filter(|_| self.in_sync)?;
        // A crash loop ends in `upgrade-failed`, and a first pull that fails is tried again at once.
        let may_pass = matches!(container.waiting.as_str(), "CrashLoopBackOff" | "ErrImagePull");
        (!may_pass).then_some(DeadEnd::CannotStart(pod, container))
    }

    fn validator_never_comes(&self) -> Result<bool, Gap> {
        if self.driver != Driver::Gpu || !validators(self.node.name(), self.view)?.is_empty() {
            return Ok(false);
        }
        // A driver that is starting again pauses the validator, and resumes it before it is ready.
        let Some(pod) = self.pod.filter(|pod| pod.is_ready()) else { return Ok(false) };
        let is_kept_off = self.node.meta.label(DEPLOY_VALIDATOR).is_some_and(|value| value != "true");
        let started = pod.containers.iter().filter_map(|container| container.running_since).max();
        let is_overdue =
            started.is_some_and(|time| self.view.now().duration_since(time) > LONGEST_DRIVER_START);
        Ok(is_kept_off || is_overdue)
    }
}
