//! Drains empty one node at a time. Between two looks at all of them, a round reads only the node whose turn it is.

use std::time::Duration;

use tokio::time::Instant;

use super::job::Job;
use super::{Reader, Stale};
use crate::plan::Lock;
use crate::transition::Operation;

/// How long the cordons of the waiting nodes go unchecked, unless checking is slow.
const UNCHECKED: Duration = Duration::from_secs(15);
/// Checking takes at most this share of the time.
const ONE_PART_IN: u32 = 20;

#[derive(Default)]
pub(super) struct DrainQueue {
    /// When all jobs next take a turn. `None` while they do anyway.
    next_check: Option<Instant>,
}

impl DrainQueue {
    /// Chooses the jobs of the next round, and forgets what they must read again. The last round `took` so long.
    pub fn prepare(&mut self, jobs: &mut [Job], took: Duration, reader: &mut Reader) {
        let is_waiting = |job: &Job| job.is_queued && !job.is_over;
        if self.next_check.is_none() && jobs.iter().any(is_waiting) {
            self.next_check = Some(Instant::now() + UNCHECKED.max(took * ONE_PART_IN));
        }
        if self.next_check.is_none_or(|check| check <= Instant::now()) {
            self.next_check = None;
            jobs.iter_mut().for_each(|job| job.is_queued = false);
            return reader.forget(Stale::All);
        }
        if jobs.iter().all(|job| job.is_over || !job.locks.contains(&Lock::Evictions))
            && let Some(next) = jobs.iter_mut().find(|job| is_waiting(job))
        {
            next.is_queued = false;
        }
        let at_work = jobs.iter().filter(|job| !job.is_queued && !job.is_over);
        let writes_other_kinds = |job: &Job| match &job.operation {
            Operation::Drain(drain) => drain.rules().surges,
            other => matches!(other, Operation::PausePool(_)),
        };
        if at_work.clone().any(writes_other_kinds) {
            return reader.forget(Stale::All);
        }
        reader.forget(Stale::NodesAndPods(at_work.map(|job| job.operation.subject()).collect()));
    }
}
