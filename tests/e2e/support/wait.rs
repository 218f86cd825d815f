//! Time in tests.

use std::time::{Duration, Instant};

/// How long anything may take before it counts as a hang. Generous, since cores are shared.
pub(super) const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `check` holds, and fails the test if it never does.
#[track_caller]
pub fn eventually(what: &str, check: impl FnMut() -> bool) {
    assert!(holds_within(PATIENCE, check), "waited {PATIENCE:?} in vain until {what}");
}

pub(super) fn holds_within(limit: Duration, mut check: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !check() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
    true
}

/// The time `seconds` ago (ahead, if negative), in RFC 3339.
pub fn ago(seconds: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds))
}
