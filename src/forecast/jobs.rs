//! Whether a Job fails by the pods that a command takes from it.

use jiff::Timestamp;

use super::effect::Certainty;
use crate::snapshot::{BatchJob, Container, Pod};
use crate::words::count;

/// How many pods a Job loses over a whole command.
#[derive(Clone, Copy, Debug)]
pub(super) struct LostPods {
    pub surely: usize,
    /// With the new pods that may land on a node which is drained later.
    pub at_most: usize,
    /// How often the pod of one index may be lost.
    pub most_of_one_index: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Failure {
    pub certainty: Certainty,
    pub why: String,
    /// Only the evicted pods' indexes fail. The Job's other pods go on, and it fails once they have ended.
    pub spares_the_others: bool,
}

impl Failure {
    pub fn maybe(why: impl Into<String>) -> Self {
        Failure { certainty: Certainty::Maybe, why: why.into(), spares_the_others: false }
    }

    pub fn certain(why: impl Into<String>) -> Self {
        Failure { certainty: Certainty::Certain, why: why.into(), spares_the_others: false }
    }

    fn of_an_index(self) -> Self {
        Failure { spares_the_others: true, ..self }
    }

    fn depending(self, on_what: &str) -> Self {
        Failure { certainty: Certainty::Maybe, why: format!("{}, {on_what}", self.why), ..self }
    }
}

/// When an evicted pod can exit with 0 and so count as a success, though its work was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EarlySuccess {
    /// No container has started, and none is about to.
    Impossible,
    /// The Job's controller takes about a second to count the pod as failed. A kubelet sends SIGTERM before that,
    /// also to a pod with no grace period.
    WithinASecond,
    /// The Job's controller waits for the exit code.
    WithinTheGracePeriod,
}

impl EarlySuccess {
    pub fn of(job: &BatchJob, pod: &Pod, now: Timestamp) -> Self {
        if goes_by_the_exit_code(job) {
            EarlySuccess::WithinTheGracePeriod
        } else if pod.is_starting(now) || pod.containers.iter().any(Container::has_started) {
            EarlySuccess::WithinASecond
        } else {
            EarlySuccess::Impossible
        }
    }
}

fn goes_by_the_exit_code(job: &BatchJob) -> bool {
    job.awaits_the_exit || !job.failure_rules.is_empty()
}

/// `None` if the Job surely goes on. A pod that is deleted, and not evicted, gets no `DisruptionTarget` condition.
pub(super) fn failure_of(job: &BatchJob, lost: LostPods, is_evicted: bool) -> Option<Failure> {
    let outcomes: Vec<Option<Failure>> =
        possible_actions(job, is_evicted).into_iter().map(|action| failure_by(action, job, lost)).collect();
    let failure = outcomes.iter().flatten().next_back()?.clone();
    if outcomes.contains(&None) {
        Some(failure.depending("depending on the exit code"))
    } else if goes_by_the_exit_code(job) {
        Some(failure.depending("unless the pod exits with 0"))
    } else {
        Some(failure)
    }
}

/// The first rule that matches decides, and nothing tells the exit code beforehand.
fn possible_actions(job: &BatchJob, is_evicted: bool) -> Vec<&str> {
    let mut actions = Vec::new();
    for rule in &job.failure_rules {
        if rule.is_on_exit_codes {
            actions.push(rule.action.as_str());
        } else if is_evicted {
            actions.push(&rule.action);
            return actions;
        }
    }
    actions.push("Count");
    actions
}

fn failure_by(action: &str, job: &BatchJob, lost: LostPods) -> Option<Failure> {
    match (action, job.backoff_limit_per_index) {
        ("Ignore", _) => None,
        ("FailJob", _) => Some(Failure::maybe("its podFailurePolicy says FailJob")),
        ("FailIndex", _) => Some(Failure::maybe("its podFailurePolicy says FailIndex").of_an_index()),
        (_, Some(limit)) => {
            failure_of_an_index(job, limit as usize, lost).or_else(|| failure_by_count(job, lost))
        }
        (_, None) => failure_by_count(job, lost),
    }
}

/// The Job does not say at which indexes its earlier failures were.
fn failure_of_an_index(job: &BatchJob, limit: usize, lost: LostPods) -> Option<Failure> {
    let why = format!("backoffLimitPerIndex is {limit}");
    if limit == 0 && lost.surely > 0 {
        return Some(Failure::certain(why).of_an_index());
    }
    (job.failed as usize + lost.most_of_one_index > limit).then(|| Failure::maybe(why).of_an_index())
}

fn failure_by_count(job: &BatchJob, lost: LostPods) -> Option<Failure> {
    let retries_left = job.backoff_limit.saturating_sub(job.failed) as usize;
    let mut why = format!("backoffLimit is {}", job.backoff_limit);
    if job.failed > 0 {
        why += &format!(", with {} used", job.failed);
    }
    if lost.surely > retries_left {
        if retries_left > 0 {
            why += &format!(", and it loses {}", count(lost.surely, "pod"));
        }
        return Some(Failure::certain(why));
    }
    if lost.at_most <= retries_left {
        return None;
    }
    if lost.most_of_one_index > 1 && retries_left > 0 {
        why += ", and a new pod may be evicted again";
    }
    Some(Failure::maybe(why))
}
