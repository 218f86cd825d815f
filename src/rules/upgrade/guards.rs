//! Evaluates the table's guards, and says what each one saw.

use jiff::{SignedDuration, Timestamp};

use super::{DIGEST, Driver, EvictionKind, Guard, Mark, Pass, Slots, validators};
use crate::rules::controller::unix_time;
use crate::snapshot::{Gap, MaintenancePhase, Pod, Selector};
use crate::words::{count, some_of, span};

/// Fixed upstream.
pub(super) const VALIDATION_SECONDS: u32 = 600;
/// Upstream takes a container for failing once it has restarted more often than this.
const RESTART_LIMIT: u32 = 10;

pub(crate) struct GuardCheck {
    pub met: bool,
    /// The fact behind the answer, as a clause.
    pub seen: String,
    /// Such as "times out in 4m", for a wait that has begun.
    pub countdown: Option<String>,
}

impl GuardCheck {
    pub fn with_countdown(&self) -> String {
        match &self.countdown {
            Some(countdown) => format!("{} ({countdown})", self.seen),
            None => self.seen.clone(),
        }
    }
}

fn check(met: bool, seen: impl Into<String>) -> Result<GuardCheck, Gap> {
    Ok(GuardCheck { met, seen: seen.into(), countdown: None })
}

fn names(pods: &[&Pod]) -> String {
    some_of(pods.iter().map(|pod| format!("{}/{}", pod.meta.namespace, pod.meta.name)))
}

impl Pass<'_, '_> {
    pub fn check(&self, guard: Guard) -> Result<GuardCheck, Gap> {
        let plain = |met| check(met, guard.describe());
        let keeps_cordon = self.has(Mark::WasCordoned) && !self.has(Mark::RequestorMode);
        match guard {
            Guard::Gpu => plain(self.driver == Driver::Gpu),
            Guard::Ofed => plain(self.driver == Driver::Ofed),
            Guard::InPlace => plain(self.requestor.is_none()),
            Guard::RequestorMode => plain(self.requestor.is_some()),
            Guard::BeganInPlace => plain(!self.has(Mark::RequestorMode)),
            Guard::BeganAsRequestor => plain(self.has(Mark::RequestorMode)),
            Guard::KeepsCordon => plain(keeps_cordon),
            Guard::LiftsCordon => plain(!keeps_cordon),
            Guard::RestartOnly => plain(self.is_restart_only()),
            Guard::NoJobSelector => plain(self.job_selector().is_empty()),
            Guard::DrainOn => plain(self.policy.drain_enabled),
            Guard::DrainOff => plain(!self.policy.drain_enabled),
            Guard::Outdated => self.outdated(),
            Guard::NotSkipped if self.driver.is_skipped(self.node) => {
                check(false, format!("the node has the label {}=true", self.driver.skip_label()))
            }
            Guard::NotSkipped => check(true, ""),
            Guard::SlotFree => self.slot(),
            Guard::JobsDone => self.jobs(),
            Guard::JobsTimedOut => self.timed_out(Mark::WaitStart, self.job_seconds(), "the wait for jobs"),
            Guard::GpuPodsGone => self.evicted(EvictionKind::GpuPods),
            Guard::GpuEvictionFailed => self.eviction_failed(EvictionKind::GpuPods),
            Guard::Drained => self.evicted(EvictionKind::Drain),
            Guard::DrainFailed => self.eviction_failed(EvictionKind::Drain),
            Guard::MaintenanceReady => self.maintenance_is(Some(MaintenancePhase::Ready)),
            Guard::MaintenanceGone => self.maintenance_is(None),
            Guard::PodCurrent => check(self.in_sync, self.sync()),
            Guard::PodStale => check(self.pod.is_some() && !self.in_sync, self.sync()),
            Guard::PodReady => self.readiness(Pod::is_ready),
            Guard::PodFailing => self.readiness(|pod| {
                let mut containers = pod.containers.iter().chain(&pod.init_containers);
                containers.any(|container| !container.ready && container.restarts > RESTART_LIMIT)
            }),
            Guard::Validated => self.validation(|all, unready| all > 0 && unready == 0),
            Guard::ValidatorNotFailing if self.driver == Driver::Ofed => check(true, ""),
            Guard::ValidatorNotFailing => self.validation(|_, unready| unready == 0),
            Guard::ValidatorExists => self.validation(|all, _| all > 0),
            Guard::ValidationTimedOut => {
                self.timed_out(Mark::ValidationStart, VALIDATION_SECONDS, "validation")
            }
        }
    }

    fn is_restart_only(&self) -> bool {
        let digests = self
            .pod
            .and_then(|pod| pod.env.get(DIGEST))
            .zip(self.daemonset.and_then(|set| set.env.get(DIGEST)));
        !self.has(Mark::Requested)
            && !self.has(Mark::SafeLoad)
            && digests.is_some_and(|(own, wanted)| own == wanted)
    }

    fn outdated(&self) -> Result<GuardCheck, Gap> {
        if self.has(Mark::Requested) {
            check(true, "an upgrade was requested")
        } else if self.has(Mark::SafeLoad) {
            check(true, "the driver waits for a safe load")
        } else {
            check(self.daemonset.is_some() && !self.in_sync, self.sync())
        }
    }

    fn sync(&self) -> String {
        match self.pod {
            None => "the node has no driver pod".to_owned(),
            Some(pod) if pod.meta.deletion_timestamp.is_some() => {
                format!("driver pod {} is terminating", pod.meta.name)
            }
            Some(pod) if self.daemonset.is_none() => {
                format!("driver pod {} belongs to no DaemonSet", pod.meta.name)
            }
            Some(pod) if self.in_sync => format!("driver pod {} is up to date", pod.meta.name),
            Some(pod) => format!("driver pod {} is outdated", pod.meta.name),
        }
    }

    fn readiness(&self, test: impl Fn(&Pod) -> bool) -> Result<GuardCheck, Gap> {
        let Some(pod) = self.pod else { return check(false, self.sync()) };
        let mut containers = pod.init_containers.iter().chain(&pod.containers);
        let seen = match containers.find(|container| !container.ready && !container.completed) {
            _ if pod.is_ready() => "it is ready".to_owned(),
            Some(container) if container.restarts > 0 || !container.waiting.is_empty() => {
                let state = if container.waiting.is_empty() { "not ready" } else { &container.waiting };
                let restarts = count(container.restarts as usize, "restart");
                format!("driver pod {} is not ready ({}: {state}, {restarts})", pod.meta.name, container.name)
            }
            _ => format!("driver pod {} is not ready", pod.meta.name),
        };
        check(test(pod), seen)
    }

    fn slot(&self) -> Result<GuardCheck, Gap> {
        if self.node.bit.on {
            return check(true, "a cordoned node needs no slot");
        }
        let slots = Slots::of(self.driver, &self.policy, self.view)?;
        if slots.free > 0 { check(true, "a slot is free") } else { check(false, slots.shortage()) }
    }

    fn job_selector(&self) -> &str {
        self.policy.jobs.as_ref().map_or("", |jobs| &jobs.pod_selector)
    }

    fn job_seconds(&self) -> u32 {
        self.policy.jobs.as_ref().map_or(0, |jobs| jobs.timeout_seconds)
    }

    /// Whether the state's wait has a limit, and so a timer.
    pub fn is_timed(&self, mark: Mark) -> bool {
        mark != Mark::WaitStart || self.job_seconds() > 0
    }

    fn jobs(&self) -> Result<GuardCheck, Gap> {
        let selector = match self.job_selector().parse::<Selector>() {
            Ok(selector) => selector,
            Err(error) => return check(false, format!("waitForCompletion.podSelector is invalid: {error}")),
        };
        let mut jobs = self.view.pods_on(self.node.name()).complete()?;
        jobs.retain(|pod| pod.is_running_or_pending() && selector.matches(&pod.meta.labels));
        if jobs.is_empty() {
            return check(true, format!("no pod with {selector} is running"));
        }
        let limit = self.time_left(self.started(Mark::WaitStart), self.job_seconds());
        let seen = format!("pods with {selector} have yet to finish: {}", names(&jobs));
        Ok(GuardCheck { met: false, seen, countdown: Some(limit) })
    }

    fn started(&self, mark: Mark) -> Option<Timestamp> {
        unix_time(self.node.meta.annotation(self.driver.key(mark))?)
    }

    fn time_left(&self, since: Option<Timestamp>, seconds: u32) -> String {
        let elapsed = since.map_or(SignedDuration::ZERO, |since| self.view.now().duration_since(since));
        match SignedDuration::from_secs(seconds.into()).saturating_sub(elapsed) {
            _ if seconds == 0 => "no timeout".to_owned(),
            left if left.is_negative() => "timed out".to_owned(),
            left => format!("times out in {}", span(left)),
        }
    }

    fn timed_out(&self, mark: Mark, seconds: u32, what: &str) -> Result<GuardCheck, Gap> {
        let since = self.started(mark);
        let over = |since| self.view.now().duration_since(since).as_secs() > i64::from(seconds);
        check(seconds > 0 && since.is_some_and(over), format!("{what}: {}", self.time_left(since, seconds)))
    }

    fn evicted(&self, kind: EvictionKind) -> Result<GuardCheck, Gap> {
        let eviction = self.eviction(kind)?;
        let noun = if kind == EvictionKind::GpuPods { "GPU pod" } else { "pod to drain" };
        if eviction.is_done() {
            return check(true, format!("no {noun} is left"));
        }
        let seconds = eviction.timeout.map_or(0, |timeout| timeout.as_secs().try_into().unwrap_or(u32::MAX));
        let countdown = self.evicting_since.map(|since| self.time_left(Some(since), seconds));
        let seen = eviction
            .obstruction(self.view)
            .unwrap_or_else(|| format!("{} must go first", names(&eviction.pods)));
        Ok(GuardCheck { met: false, seen, countdown })
    }

    fn eviction_failed(&self, kind: EvictionKind) -> Result<GuardCheck, Gap> {
        let eviction = self.eviction(kind)?;
        if let Some(cause) = eviction.impasse().or_else(|| self.eviction_error.clone()) {
            return check(true, cause);
        }
        match self.evicting_since.zip(eviction.timeout) {
            Some((since, timeout)) if self.view.now().duration_since(since) >= timeout => {
                let left = eviction
                    .obstruction(self.view)
                    .unwrap_or_else(|| format!("{} did not go", names(&eviction.pods)));
                check(true, format!("the eviction timed out after {}: {left}", span(timeout)))
            }
            _ => check(false, "the eviction has not failed"),
        }
    }

    fn maintenance_is(&self, wanted: Option<MaintenancePhase>) -> Result<GuardCheck, Gap> {
        let found = self.maintenance()?;
        let seen = found.map_or("its NodeMaintenance is gone".to_owned(), |found| {
            format!("{} is {:?}", found.meta.reference(), found.phase)
        });
        check(found.map(|found| found.phase) == wanted, seen)
    }

    /// `test` gets the number of validator pods, and of those that are not ready.
    fn validation(&self, test: impl Fn(usize, usize) -> bool) -> Result<GuardCheck, Gap> {
        let all = validators(self.node.name(), self.view)?;
        let unready: Vec<_> = all.iter().copied().filter(|pod| !pod.is_ready()).collect();
        let seen = match (&all[..], &unready[..]) {
            ([], _) => "the node has no validator pod".to_owned(),
            (_, []) => "the validator is ready".to_owned(),
            _ => format!("validator {} is not ready", names(&unready)),
        };
        let since = self.started(Mark::ValidationStart).filter(|_| !unready.is_empty());
        let countdown = since.map(|since| self.time_left(Some(since), VALIDATION_SECONDS));
        Ok(GuardCheck { met: test(all.len(), unready.len()), seen, countdown })
    }
}
