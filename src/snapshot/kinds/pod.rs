//! A pod.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Shape, Tree, fields, mask, record, records};
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::images::images;
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{env, variant};
use crate::snapshot::read_needs::{POD_SPEC, needs};
use crate::snapshot::{Image, Meta, Needs, Node};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pod {
    pub meta: Meta,
    /// `spec.nodeName`; empty while unbound.
    pub node: String,
    pub phase: PodPhase,
    /// The `Ready` condition, which is what disruption budgets go by.
    pub ready_condition: bool,
    /// When that condition last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_changed_at: Option<Timestamp>,
    /// The scheduler's message, while it finds no node.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unschedulable: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unschedulable_since: Option<Timestamp>,
    pub tolerates_the_cordon: bool,
    #[serde(skip_serializing_if = "RestartPolicy::is_always")]
    pub restart_policy: RestartPolicy,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    pub has_empty_dir: bool,
    /// A container (not an init container) has a limit or request that [`Pod::is_gpu_resource`].
    pub requests_gpu: bool,
    /// Names of its ResourceClaims: `spec.resourceClaims[].resourceClaimName` and
    /// `status.resourceClaimStatuses[].resourceClaimName`.
    pub resource_claims: Vec<String>,
    /// Names of its PersistentVolumeClaims.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volume_claims: Vec<String>,
    /// `None` if its spec cannot be read so far, and in a snapshot file that was saved without them.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Needs::deserialize_shared")]
    pub needs: Option<Arc<Needs>>,
    /// From `status.containerStatuses`.
    pub containers: Vec<Container>,
    /// One for each of `spec.initContainers` or `status.initContainerStatuses`, joined by name.
    pub init_containers: Vec<Container>,
    /// The first non-empty value, init containers first, of each variable that some actor reads.
    pub env: BTreeMap<String, String>,
    /// Only of a driver's pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl Pod {
    /// A healthy pod is scheduled, pulled and ready within this time.
    pub const USUAL_START: SignedDuration = SignedDuration::from_mins(10);
    /// The kubelet's retries get past a busy registry, or a Secret that comes late, within this time.
    const TIME_FOR_RETRIES: SignedDuration = SignedDuration::from_mins(5);

    pub fn is_gpu_resource(name: &str) -> bool {
        name.starts_with("nvidia.com/gpu") || name.starts_with("nvidia.com/mig-")
    }

    /// An empty key or effect matches any.
    pub fn toleration_covers_the_cordon(key: &str, effect: &str) -> bool {
        matches!(key, "" | Node::CORDON_TAINT) && matches!(effect, "" | "NoSchedule")
    }

    /// The container that waits for a reason which no amount of waiting ends.
    pub fn failing_container(&self) -> Option<&Container> {
        const LASTING: [&str; 5] = [
            "CrashLoopBackOff",
            "ImagePullBackOff",
            "ErrImagePull",
            "InvalidImageName",
            "CreateContainerConfigError",
        ];
        self.init_containers
            .iter()
            .chain(&self.containers)
            .find(|one| LASTING.contains(&one.waiting.as_str()))
    }

    /// The container that keeps crashing. The answer is the same while it waits, runs or has just ended.
    pub fn crash_loop(&self, now: Timestamp) -> Option<&Container> {
        if self.is_finished() {
            return None;
        }
        let started = self.start_time.or(self.meta.creation_timestamp);
        let age = started.map_or(SignedDuration::ZERO, |time| now.duration_since(time));
        self.init_containers.iter().chain(&self.containers).find(|one| one.keeps_crashing(age, now))
    }

    /// The container that keeps crashing or cannot start. Findings go by this, since it does not come and go.
    pub fn lasting_failure(&self, now: Timestamp) -> Option<ContainerFailure<'_>> {
        if let Some(container) = self.crash_loop(now) {
            return Some(ContainerFailure { container, reason: "CrashLoopBackOff" });
        }
        let container = self.failing_container()?;
        let reason = match container.waiting.as_str() {
            // Its first few crashes are no loop yet.
            "CrashLoopBackOff" => return None,
            "InvalidImageName" => "InvalidImageName",
            _ if self
                .unready_since()
                .is_some_and(|time| now.duration_since(time) < Pod::TIME_FOR_RETRIES) =>
            {
                return None;
            }
            // The kubelet alternates between the two.
            "ErrImagePull" => "ImagePullBackOff",
            reason => reason,
        };
        Some(ContainerFailure { container, reason })
    }

    /// It has not been ready for a short while, and nothing shows that it will stay so.
    pub fn is_starting(&self, now: Timestamp) -> bool {
        if self.ready_condition || self.is_finished() || !self.unschedulable.is_empty() {
            return false;
        }
        let is_recent = |time: Timestamp| now.duration_since(time) < Pod::USUAL_START;
        for container in self.init_containers.iter().chain(&self.containers) {
            let failure = container.failure.as_ref().filter(|failure| !failure.is_from_a_reboot());
            let has_just_failed = failure.and_then(|failure| failure.time).is_some_and(is_recent);
            // One restart may be a matter of the order in which things came up.
            if has_just_failed && container.restarts > 1 {
                return false;
            }
        }
        self.lasting_failure(now).is_none() && self.unready_since().is_some_and(is_recent)
    }

    /// For a pod that is not ready.
    fn unready_since(&self) -> Option<Timestamp> {
        self.ready_changed_at.or(self.start_time).or(self.meta.creation_timestamp)
    }

    /// The scheduler's message, without its notes on the remedies that it tried.
    pub fn why_unschedulable(&self) -> &str {
        let mut message = self.unschedulable.as_str();
        for note in [" preemption:", " no new claims to deallocate"] {
            message = message.split_once(note).map_or(message, |(before, _)| before);
        }
        message
    }

    /// Ready as the upgrade controller means it.
    pub fn is_ready(&self) -> bool {
        self.phase == PodPhase::Running
            && !self.containers.is_empty()
            && self.containers.iter().all(|container| container.ready)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    pub fn is_running_or_pending(&self) -> bool {
        matches!(self.phase, PodPhase::Running | PodPhase::Pending)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ContainerFailure<'a> {
    pub container: &'a Container,
    /// The kubelet's name for it, which is the same in every phase of a loop.
    reason: &'a str,
}

/// Completes "the pod ...". A pod in a crash loop may be running just now.
impl fmt::Display for ContainerFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason {
            "CrashLoopBackOff" => f.write_str("keeps crashing"),
            reason => write!(f, "is in {reason}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum PodPhase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum RestartPolicy {
    #[default]
    Always,
    OnFailure,
    Never,
}

impl RestartPolicy {
    pub fn named(name: &[u8]) -> Self {
        match name {
            b"OnFailure" => RestartPolicy::OnFailure,
            b"Never" => RestartPolicy::Never,
            _ => RestartPolicy::Always,
        }
    }

    /// Under any other policy, the pod has a piece of work to do, and then ends.
    pub fn is_always(&self) -> bool {
        *self == RestartPolicy::Always
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub ready: bool,
    pub restarts: u32,
    /// `state.terminated` with exit code 0.
    pub completed: bool,
    /// `state.running.startedAt`.
    pub running_since: Option<Timestamp>,
    /// `state.waiting.reason`.
    pub waiting: String,
    /// How it last ended, unless that went well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Termination>>,
}

impl Container {
    /// A container that has restarted this often is failing, and not starting.
    pub const MANY_RESTARTS: u32 = 3;
    /// A container that has run for this long is in no loop.
    const STEADY_RUN: SignedDuration = SignedDuration::from_mins(15);

    pub fn has_started(&self) -> bool {
        self.running_since.is_some() || self.completed || self.failure.is_some() || self.restarts > 0
    }

    fn keeps_crashing(&self, pod_age: SignedDuration, now: Timestamp) -> bool {
        if self.restarts < Container::MANY_RESTARTS {
            return false;
        }
        if self.waiting == "CrashLoopBackOff" {
            return true;
        }
        let Some(failure) = &self.failure else { return false };
        let Some(failed_at) = failure.time else { return false };
        if failure.is_from_a_reboot() || now.duration_since(failed_at) >= Container::STEADY_RUN {
            return false;
        }
        // The count never starts again, so an old pod has gathered restarts that belong to no loop.
        let restarts_daily = i64::from(self.restarts) > pod_age.as_hours() / 24;
        let Some(last_run) = failure.run_time() else { return restarts_daily };
        if last_run >= Container::STEADY_RUN {
            return false;
        }
        let this_run = self.running_since.map_or(SignedDuration::ZERO, |time| now.duration_since(time));
        let has_outlasted_the_last_run = this_run > last_run * 2 + SignedDuration::from_mins(1);
        restarts_daily || !has_outlasted_the_last_run
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Termination {
    pub exit_code: i64,
    pub reason: String,
    /// The last lines of the termination message. A log's tail can hold a secret, so it is never saved.
    #[serde(skip)]
    pub message: String,
    /// When the run that ended so had begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
    pub time: Option<Timestamp>,
}

impl Termination {
    /// `None` for an exit code of 0.
    pub fn of(
        exit_code: i64,
        reason: &str,
        message: &str,
        started: Option<Timestamp>,
        time: Option<Timestamp>,
    ) -> Option<Box<Self>> {
        let message = mask(message);
        let lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
        let mut last: Vec<String> =
            lines.rev().take(2).map(|line| line.chars().take(300).collect()).collect();
        last.reverse();
        let failure =
            Termination { exit_code, reason: reason.to_owned(), message: last.join(" "), started, time };
        (exit_code != 0).then(|| failure.into())
    }

    /// The runtime did not see the container end, as when the machine went down under it.
    fn is_from_a_reboot(&self) -> bool {
        matches!(self.reason.as_str(), "Unknown" | "ContainerStatusUnknown")
    }

    fn run_time(&self) -> Option<SignedDuration> {
        let started = self.started?;
        // A container that could not be started at all has the start time 0.
        if started == Timestamp::UNIX_EPOCH {
            return Some(SignedDuration::ZERO);
        }
        Some(self.time?.duration_since(started).max(SignedDuration::ZERO))
    }
}

const TERMINATED: Shape = record!["exitCode", "reason", "message", "startedAt", "finishedAt"];

const STATUSES: Shape = records![
    "name", "ready", "restartCount",
    "state": record![
        "running": record!["startedAt"], "waiting": record!["reason"], "terminated": TERMINATED,
    ],
    "lastState": record!["terminated": TERMINATED],
];

impl KindView for Pod {
    const FIELDS: Fields = fields![
        "spec": POD_SPEC,
    "status": record![
            "phase", "startTime", "conditions": CONDITIONS, "containerStatuses": STATUSES, "initContainerStatuses": STATUSES,
            "resourceClaimStatuses": records!["resourceClaimName"],
        ],
    ];
    const NODE: Option<fn(&Self) -> &str> = Some(|pod| &pod.node);
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let (spec, status) = (object.at("spec"), object.at("status"));
        let claim_name = |claim| Tree::at(claim, "resourceClaimName").text();
        let mut resource_claims = spec.at("resourceClaims").each(claim_name)?;
        resource_claims.extend(status.at("resourceClaimStatuses").each(claim_name)?);
        resource_claims.retain(|name| !name.is_empty());
        let conditions = status.at("conditions").each(condition)?;
        let is =
            |kind: &str, status: &str| conditions.iter().find(|one| one.kind == kind && one.status == status);
        let unscheduled = is("PodScheduled", "False");
        let tolerates =
            |one: &Tree| Pod::toleration_covers_the_cordon(one.at("key").peek(), one.at("effect").peek());
        let mut volume_claims =
            spec.at("volumes").each(|one| one.at("persistentVolumeClaim.claimName").text())?;
        volume_claims.retain(|name| !name.is_empty());
        Ok(Pod {
            volume_claims,
            needs: needs(spec, meta.is_a_daemons()).ok(),
            meta,
            unschedulable: unscheduled.map(|one| one.message.clone()).unwrap_or_default(),
            unschedulable_since: unscheduled.and_then(|one| one.since),
            tolerates_the_cordon: spec.at("tolerations").items()?.iter().any(tolerates),
            restart_policy: RestartPolicy::named(spec.at("restartPolicy").peek().as_bytes()),
            start_time: status.at("startTime").time_if_shown()?,
            finalizers: object.at("metadata.finalizers").each(Tree::text)?,
            node: spec.at("nodeName").text()?,
            phase: variant(status.at("phase"))?,
            ready_condition: is("Ready", "True").is_some(),
            ready_changed_at: conditions.iter().find(|one| one.kind == "Ready").and_then(|ready| ready.since),
            has_empty_dir: spec
                .at("volumes")
                .each(|volume| volume.at("emptyDir").is_present())?
                .contains(&true),
            requests_gpu: spec.at("containers").each(requests_gpu)?.contains(&true),
            resource_claims,
            containers: status.at("containerStatuses").each(container)?,
            init_containers: init_containers(object)?,
            env: env(spec)?,
            images: images(spec)?,
        })
    }
}

fn requests_gpu(container: &Tree) -> Read<'_, bool> {
    let resources = container.at("resources");
    let mut named = resources.at("limits").strings()?.chain(resources.at("requests").strings()?);
    Ok(named.any(|(name, _)| Pod::is_gpu_resource(name)))
}

fn container(status: &Tree) -> Read<'_, Container> {
    let ended = match status.at("state.terminated") {
        Tree::Null => status.at("lastState.terminated"),
        ended => ended,
    };
    let (reason, message) = (ended.at("reason").peek(), ended.at("message").peek());
    Ok(Container {
        failure: Termination::of(
            ended.at("exitCode").integer()?,
            reason,
            message,
            ended.at("startedAt").time_if_shown()?,
            ended.at("finishedAt").time_if_shown()?,
        ),
        name: status.at("name").text()?,
        ready: status.at("ready").flag()?,
        restarts: status.at("restartCount").count()?,
        completed: status.at("state.terminated").optional(|end| end.at("exitCode").integer())? == Some(0),
        running_since: status.at("state.running.startedAt").time()?,
        waiting: status.at("state.waiting.reason").text()?,
    })
}

fn init_containers(pod: &Tree) -> Read<'_, Vec<Container>> {
    let mut reported = pod.at("status.initContainerStatuses").each(container)?;
    let mut containers = pod.at("spec.initContainers").each(|declared| {
        let name = declared.at("name").text()?;
        Ok(match reported.iter().position(|status| status.name == name) {
            Some(at) => reported.remove(at),
            None => Container { name, ..Container::default() },
        })
    })?;
    containers.append(&mut reported);
    Ok(containers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::objects::pod;
    use crate::testing::{minutes_ago, now};

    const YEAR: i64 = 365 * 24 * 60;

    /// It failed after a run from `started` to `ended` minutes ago, and has been running since.
    fn restarted(restarts: u32, reason: &str, started: i64, ended: i64) -> Container {
        Container {
            ready: true,
            restarts,
            running_since: Some(minutes_ago(ended)),
            failure: Termination::of(1, reason, "", Some(minutes_ago(started)), Some(minutes_ago(ended))),
            ..Container::default()
        }
    }

    fn loops(age_in_minutes: i64, container: Container) -> bool {
        let start_time = Some(minutes_ago(age_in_minutes));
        Pod { start_time, containers: vec![container], ..pod("agent") }.crash_loop(now()).is_some()
    }

    #[test]
    fn a_crash_loop_shows_while_it_runs_ends_and_waits() {
        for age in [5, YEAR] {
            let running = restarted(3, "Error", 1, 0);
            let ended = Container { ready: false, running_since: None, ..running.clone() };
            let waiting = Container { waiting: "CrashLoopBackOff".to_owned(), ..ended.clone() };
            for phase in [running, ended, waiting] {
                assert!(loops(age, phase.clone()), "{phase:?}");
            }
        }
    }

    #[test]
    fn a_start_that_is_tried_again_has_failed_only_after_five_minutes() {
        let has_failed = |reason: &str, minutes| {
            let containers = vec![Container { waiting: reason.to_owned(), ..Container::default() }];
            let ready_changed_at = Some(minutes_ago(minutes));
            Pod { ready_changed_at, containers, ..pod("driver") }.lasting_failure(now()).is_some()
        };
        for reason in ["ErrImagePull", "ImagePullBackOff", "CreateContainerConfigError"] {
            assert!(!has_failed(reason, 4), "{reason}");
            assert!(has_failed(reason, 5), "{reason}");
        }
        assert!(has_failed("InvalidImageName", 0));
    }

    #[test]
    fn few_restarts_old_failures_and_reboots_are_no_crash_loop() {
        assert!(!loops(5, restarted(2, "Error", 1, 0)));
        assert!(!loops(60, restarted(9, "Error", 17, 16)));
        assert!(!loops(YEAR, restarted(3, "Error", 9000, 2)));
        assert!(!loops(10, restarted(3, "Unknown", 3, 2)));
        // It failed once after a boot, and has run well since.
        assert!(!loops(YEAR, restarted(4, "Error", 2, 2)));
    }
}
