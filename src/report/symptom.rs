//! One thing that is wrong with a node.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnose::{Problem, Symptom};

#[derive(Serialize, JsonSchema)]
pub(crate) struct SymptomItem {
    pub code: SymptomCode,
    pub message: String,
    /// The object that shows it, as KIND/NAME.
    pub source: String,
    /// Null if nothing dates it.
    pub since: Option<Timestamp>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SymptomCode {
    BeingDeleted,
    NotReady,
    Degraded,
    BadCondition,
    FaultTaint,
    LacksDevices,
    FailedRun,
    KeepsRebooting,
    /// A known or declared program shows that the node is not fit for work.
    Reported,
}

impl SymptomItem {
    pub fn of(symptom: &Symptom) -> Self {
        let code = match symptom.problem {
            Problem::BeingDeleted(_) | Problem::MachineBeingDeleted => SymptomCode::BeingDeleted,
            Problem::NotReady(_) => SymptomCode::NotReady,
            Problem::Degraded => SymptomCode::Degraded,
            Problem::BadCondition(_) | Problem::KeepsComingBack(_) => SymptomCode::BadCondition,
            Problem::FaultTaint(_) => SymptomCode::FaultTaint,
            Problem::LacksDevices(_) => SymptomCode::LacksDevices,
            Problem::FailedRun { .. } => SymptomCode::FailedRun,
            Problem::KeepsRebooting(_) => SymptomCode::KeepsRebooting,
            Problem::Reported(_) | Problem::EarlierMachineBeingDeleted => SymptomCode::Reported,
        };
        SymptomItem {
            code,
            message: symptom.to_string(),
            source: symptom.source.path(),
            since: symptom.since,
        }
    }
}
