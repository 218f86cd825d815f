//! One entry of a timeline.

use jiff::Timestamp;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub(crate) struct Moment {
    pub time: Timestamp,
    /// False if it is only known to have happened no later than `time`.
    pub exact: bool,
    pub what: String,
    /// Where the time was read.
    pub source: String,
}

impl Moment {
    /// `None` if nothing recorded the time.
    pub fn at(time: Option<Timestamp>, source: &str, what: impl Into<String>) -> Option<Self> {
        Some(Moment { time: time?, exact: true, what: what.into(), source: source.to_owned() })
    }
}
