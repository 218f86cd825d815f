//! What the loss of some pods does to a Job.

use super::Effect;
use crate::rules::workload::Workload;
use crate::snapshot::{BatchJob, Kind, Lookup, Query, View};
use crate::words::{age, count};

pub(super) struct JobFate {
    pub effect: Effect,
    pub is_certain: bool,
    pub why: String,
}

/// `None` if the Job is gone. A pod that is deleted, and not evicted, gets no `DisruptionTarget` condition.
pub(super) fn job_fate(workload: &Workload, pods: usize, is_evicted: bool, view: &View) -> Option<JobFate> {
    let job = match view
        .first::<BatchJob>(Query::all(Kind::Job).within(&workload.namespace).named(&workload.name))
    {
        Lookup::Found(job) => job,
        Lookup::Absent => return None,
        Lookup::Unknown(gap) => {
            return Some(JobFate { effect: Effect::Unknown, is_certain: false, why: gap.to_string() });
        }
    };
    let rules = job.failure_rules.iter().filter(|rule| is_evicted || rule.is_on_exit_codes);
    // The first rule that matches decides, and nothing tells the exit code beforehand.
    let mut actions: Vec<&str> =
        rules.clone().take_while(|rule| rule.is_on_exit_codes).map(|rule| &*rule.action).collect();
    let last = rules.clone().find(|rule| !rule.is_on_exit_codes).map_or("Count", |rule| &rule.action);
    actions.push(last);
    let outcomes: Vec<_> = actions.iter().map(|action| fails(job, action, pods)).collect();
    let failure = outcomes.iter().rev().flatten().next();
    let is_certain = outcomes.iter().all(|one| one.is_some() == failure.is_some())
        && job.backoff_limit_per_index.is_none_or(|limit| limit == 0 || job.failed < limit);
    let has_run = job
        .start_time
        .map(|start| format!("; it has run for {}", age(view.now(), start)))
        .unwrap_or_default();
    let (effect, why) = match failure {
        Some(why) if is_certain || job.backoff_limit_per_index.is_some() => (Effect::JobFails, why.clone()),
        Some(why) => (Effect::JobFails, format!("{why}, depending on the exit code")),
        None => (Effect::JobRestarts, format!("the work of {} begins anew", count(pods, "pod"))),
    };
    Some(JobFate { effect, is_certain, why: why + &has_run })
}

/// Why the Job fails, if it does.
fn fails(job: &BatchJob, action: &str, pods: usize) -> Option<String> {
    match (action, job.backoff_limit_per_index) {
        ("Ignore", _) => None,
        ("FailJob" | "FailIndex", _) => Some(format!("its podFailurePolicy says {action}")),
        (_, Some(limit)) => (job.failed >= limit).then(|| format!("backoffLimitPerIndex is {limit}")),
        (_, None) => (job.failed as usize + pods > job.backoff_limit as usize).then(|| match job.failed {
            0 => format!("backoffLimit is {}", job.backoff_limit),
            failed => format!("backoffLimit is {}, and {failed} failed before", job.backoff_limit),
        }),
    }
}
