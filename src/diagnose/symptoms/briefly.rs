//! A symptom in the few words that a headline or a table has room for.

use jiff::Timestamp;

use super::symptom::{Problem, Symptom};
use crate::words::age;

impl Symptom {
    /// Completes "gpu-1 ...", as in "has been unwell for 3d".
    pub fn in_short(&self, now: Timestamp) -> String {
        let duration = self.since.map(|since| age(now, since));
        match (&self.problem, duration) {
            (Problem::BeingDeleted(_) | Problem::MachineBeingDeleted, _) => "is being deleted".to_owned(),
            (Problem::EarlierMachineBeingDeleted, _) => {
                "shares its name with one whose deletion never finished".to_owned()
            }
            (Problem::NotReady(_), Some(duration)) => format!("has not been Ready for {duration}"),
            (Problem::NotReady(_), None) => "is not Ready".to_owned(),
            (Problem::KeepsRebooting(_), _) => "keeps rebooting".to_owned(),
            (Problem::KeepsComingBack(recurrence), _) => {
                format!(
                    "has had {} {} times in {}",
                    recurrence.kind,
                    recurrence.times,
                    age(now, recurrence.first)
                )
            }
            (Problem::LacksDevices(_), _) => "is short of devices".to_owned(),
            (Problem::FaultTaint(_), _) => "has a taint that keeps pods off".to_owned(),
            (Problem::Degraded, _) => "is degraded".to_owned(),
            (Problem::FailedRun { .. }, _) => "may be left half done by a run".to_owned(),
            (Problem::Reported(_), _) => "may not be fit for work".to_owned(),
            (Problem::BadCondition(_), Some(duration)) => format!("has been unwell for {duration}"),
            (Problem::BadCondition(_), None) => "is unwell".to_owned(),
        }
    }

    /// What its source says, for a row that names the source.
    pub fn quote(&self) -> String {
        match &self.problem {
            Problem::BadCondition(condition)
                if condition.is_true() && !condition.message.trim().is_empty() =>
            {
                format!("{}: {}", condition.kind, condition.message.trim())
            }
            Problem::NotReady(message) if !message.trim().is_empty() => {
                format!("not Ready: {}", message.trim())
            }
            Problem::MachineBeingDeleted => "being deleted, and the node goes with it".to_owned(),
            Problem::EarlierMachineBeingDeleted => {
                "it is of the earlier node, and may cordon or delete this one".to_owned()
            }
            _ => self.to_string(),
        }
    }
}
