//! One requestor of one NodeMaintenance.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::Item;
use crate::programs::requestor::{RequestorStatus, Role, Work, requestor_statuses};
use crate::snapshot::{Gap, Kind, Maintenance, View};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RequestorItem {
    pub node: String,
    pub requestor: String,
    pub role: Role,
    /// The NodeMaintenance's namespace and name.
    pub namespace: String,
    pub maintenance: String,
    pub phase: String,
    pub deleting: bool,
    pub created: Option<Timestamp>,
    /// Null if that cannot be told.
    pub at_work: Option<bool>,
    pub evidence: String,
}

impl Item for RequestorItem {
    const LIST: &'static str = "RequestorList";

    fn name(&self) -> Option<String> {
        Some(format!("{}/{}", Kind::Maintenance.qualified(), self.maintenance))
    }
}

impl RequestorItem {
    /// The error is that the NodeMaintenances cannot be read.
    pub fn all(wanted: impl Fn(&Maintenance) -> bool, view: &View) -> Result<Vec<Self>, Gap> {
        let all = view.all::<Maintenance>(Kind::Maintenance);
        if let Some(gap) = all.gap.filter(|_| all.items.is_empty()) {
            return Err(gap);
        }
        let of = |found| {
            requestor_statuses(found, view)
                .into_iter()
                .map(move |standing| RequestorItem::of(found, standing))
        };
        Ok(all.items.into_iter().filter(|found| wanted(found)).flat_map(of).collect())
    }

    fn of(found: &Maintenance, standing: RequestorStatus) -> Self {
        let (at_work, evidence) = match standing.work {
            Work::Ongoing(what) => (Some(true), what),
            Work::Over(why) => (Some(false), why),
            Work::Presumed => (None, "no known program has this id, so it counts as a person".to_owned()),
            Work::Unread(gap) => (None, gap.to_string()),
        };
        RequestorItem {
            node: found.node.clone(),
            requestor: standing.id.to_owned(),
            role: standing.role,
            namespace: found.meta.namespace.clone(),
            maintenance: found.meta.name.clone(),
            phase: format!("{:?}", found.phase),
            deleting: found.is_terminating(),
            created: found.meta.creation_timestamp,
            at_work,
            evidence,
        }
    }
}
