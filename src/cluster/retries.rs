//! Which failed requests are worth another try, and when.

use std::time::Duration;

use super::ClusterError;
use super::request_error::{Refusal, RequestError};

/// Only for work that changes nothing.
pub(super) async fn with_retries<T>(
    mut attempt: impl AsyncFnMut() -> Result<T, RequestError>,
) -> Result<T, RequestError> {
    let mut retries = Retries::default();
    loop {
        match attempt().await {
            Err(error) => retries.pause(error).await?,
            success => return success,
        }
    }
}

/// The tries that one request has used up.
#[derive(Default)]
pub(super) struct Retries {
    throttled: u32,
    failed: u32,
    stalled: u32,
}

impl Retries {
    /// As client-go.
    const THROTTLED: u32 = 10;
    const FAILED: u32 = 3;
    /// A server under load asks for up to 32 s.
    pub const LONGEST_PAUSE: Duration = Duration::from_secs(60);

    /// Waits until the request may be sent again, or hands the error back.
    pub async fn pause(&mut self, error: RequestError) -> Result<(), RequestError> {
        tokio::time::sleep(self.next_pause(&error).ok_or(error)?).await;
        Ok(())
    }

    fn next_pause(&mut self, error: &RequestError) -> Option<Duration> {
        let spend = |used: &mut u32, allowed: u32| {
            *used += 1;
            (*used <= allowed).then(|| Duration::from_millis(50 << (*used).min(4)))
        };
        match error {
            RequestError::Refused(Refusal { code: 429, retry_after, .. }) => {
                let backoff = spend(&mut self.throttled, Self::THROTTLED)?;
                Some(retry_after.unwrap_or(backoff)).filter(|pause| *pause <= Self::LONGEST_PAUSE)
            }
            RequestError::Refused(Refusal { code: 500.., .. })
            | RequestError::Cut(_)
            | RequestError::NoAccess(ClusterError::Unreachable { .. }) => {
                spend(&mut self.failed, Self::FAILED)
            }
            RequestError::Stalled(_) => spend(&mut self.stalled, 1),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(error: &RequestError) -> Vec<Duration> {
        let mut retries = Retries::default();
        std::iter::from_fn(|| retries.next_pause(error)).collect()
    }

    fn refused(code: u16, retry_after: Option<u64>) -> RequestError {
        RequestError::Refused(Refusal::new(code, retry_after.map(Duration::from_secs), b""))
    }

    #[test]
    fn throttling_is_retried_at_the_pace_that_the_server_asks_for() {
        assert_eq!(pauses(&refused(429, Some(32))), [Duration::from_secs(32); 10]);
        assert!(pauses(&refused(429, Some(3600))).is_empty());
    }

    #[test]
    fn server_errors_and_cuts_are_retried_for_less_than_a_second() {
        for error in [refused(500, None), refused(503, Some(5)), RequestError::Cut(String::new())] {
            assert_eq!(pauses(&error), [100, 200, 400].map(Duration::from_millis));
        }
    }

    #[test]
    fn a_definite_answer_is_not_retried() {
        for code in [400, 403, 404, 409, 410, 422] {
            assert!(pauses(&refused(code, None)).is_empty());
        }
    }
}
