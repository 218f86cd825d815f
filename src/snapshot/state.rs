//! What a short status value, such as `DrainFailed` or `yellow`, says of its object.

use heck::ToSnakeCase;

use super::names_a_failure;

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    /// Such as `Failed` or `FirmwareError`.
    Failed,
    /// Such as `Blocked` or `red`. Work may pass through it.
    Troubled,
    /// Such as `skipped` or `Paused`.
    Stopped,
    /// Such as `yellow`.
    Impaired,
    /// Such as `in_progress` or `Pending`.
    UnderWay,
    /// Its words tell nothing.
    Unknown,
    /// Such as `Running` or `complete`.
    Usual,
}

const TROUBLED: &[&str] = &[
    "backoff",
    "broken",
    "corrupt",
    "corrupted",
    "crash",
    "crashed",
    "critical",
    "denied",
    "err",
    "fatal",
    "faulted",
    "faulty",
    "forbidden",
    "insufficient",
    "missing",
    "red",
    "refused",
    "rejected",
    "reverted",
    "unable",
    "unauthorized",
    "unsuccessful",
    "unsupported",
];
/// These are troubles only with their negation, or in two words.
const TROUBLED_PHRASES: &[&str] = &["not_found", "timed_out", "not_allowed", "not_supported", "rolled_back"];
const STOPPED: &[&str] = &[
    "abandoned",
    "aborted",
    "canceled",
    "cancelled",
    "disabled",
    "halted",
    "paused",
    "skipped",
    "stopped",
    "suspended",
];
const IMPAIRED: &[&str] = &["amber", "lost", "offline", "unreachable", "warn", "warning", "yellow"];
const UNDER_WAY: &[&str] = &["pending", "progress", "queued", "scheduled", "started"];
const USUAL: &[&str] = &[
    "active",
    "available",
    "bound",
    "complete",
    "completed",
    "done",
    "green",
    "healthy",
    "idle",
    "ok",
    "online",
    "ready",
    "running",
    "succeeded",
    "success",
];

impl State {
    pub fn of(value: &str) -> State {
        let name = value.to_snake_case();
        // `NoError` names no error.
        let words: Vec<&str> =
            name.split('_').take_while(|word| !matches!(*word, "not" | "no" | "non")).collect();
        let has_one_of = |list: &[&str]| words.iter().any(|word| list.contains(word));
        if names_a_failure(value) {
            let has_failed = words.iter().any(|word| word.starts_with("fail") || word.starts_with("error"));
            return if has_failed { State::Failed } else { State::Troubled };
        }
        if has_one_of(TROUBLED) || TROUBLED_PHRASES.iter().any(|phrase| name.contains(phrase)) {
            State::Troubled
        } else if has_one_of(STOPPED) {
            State::Stopped
        } else if has_one_of(IMPAIRED) {
            State::Impaired
        } else if USUAL.contains(&name.as_str()) {
            State::Usual
        } else if has_one_of(UNDER_WAY) || words.iter().any(|word| word.ends_with("ing")) {
            State::UnderWay
        } else {
            State::Unknown
        }
    }

    pub fn is_bad(self) -> bool {
        self <= State::Impaired
    }

    pub fn is_a_failure(self) -> bool {
        self <= State::Troubled
    }
}

#[cfg(test)]
mod tests {
    use super::State;

    #[test]
    fn a_value_is_judged_by_its_words() {
        for (state, values) in [
            (
                State::Failed,
                &["FirmwareError", "Upgrade-Failed", "erroring", "FlashingFailed", "ProvisioningError"][..],
            ),
            (
                State::Troubled,
                &["blocked", "red", "HEALTH_ERR", "NodeNotFound", "TimedOut", "RolledBack", "Unsuccessful"],
            ),
            (State::Stopped, &["skipped", "Paused", "UpgradeAborted"]),
            (State::Impaired, &["yellow", "HEALTH_WARN"]),
            (
                State::UnderWay,
                &[
                    "in_progress",
                    "Draining",
                    "Upgrade-Started",
                    "CheckingForErrors",
                    "ClearingErrors",
                    "RecoveringFromFailure",
                ],
            ),
            (State::Unknown, &["NoError", "Upgrade-Not-Started", "Required", "NotPaused", "ErrorFree"]),
            (State::Usual, &["Running", "complete"]),
        ] {
            for value in values {
                assert_eq!(State::of(value), state, "{value}");
            }
        }
    }
}
