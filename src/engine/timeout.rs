//! `--timeout`, which also ends a wait for a server that does not answer.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::words::span;

/// A request that is made at or after the deadline gets this long, so a healthy server has the last word.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("timed out after {}", span((*.0).try_into().unwrap_or_default()))]
pub(crate) struct TimedOut(Duration);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline {
    at: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn from_now(timeout: Option<Duration>) -> Option<Self> {
        Deadline::after(Instant::now(), timeout)
    }

    pub(super) fn after(start: Instant, timeout: Option<Duration>) -> Option<Self> {
        Some(Deadline { at: start.checked_add(timeout?)?, timeout: timeout? })
    }

    pub(super) fn left(self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    /// Never ends if there is no deadline.
    pub(super) async fn passed(deadline: Option<Self>) -> TimedOut {
        let Some(Deadline { at, timeout }) = deadline else { return std::future::pending().await };
        tokio::time::sleep_until(at).await;
        TimedOut(timeout)
    }

    pub(super) fn check(self) -> Result<(), TimedOut> {
        if self.left().is_zero() { Err(TimedOut(self.timeout)) } else { Ok(()) }
    }
}

/// Waits for the server's answer to one request, unless the deadline comes first.
pub(crate) async fn within<T>(
    deadline: Option<Deadline>,
    answer: impl Future<Output = T>,
) -> Result<T, TimedOut> {
    let Some(Deadline { at, timeout }) = deadline else { return Ok(answer.await) };
    timeout_at(at.max(Instant::now() + GRACE), answer).await.map_err(|_| TimedOut(timeout))
}
