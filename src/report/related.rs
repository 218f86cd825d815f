//! What an object that is linked to a node or a pool says.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnose::{Fact, Related, Via, Weight};
use crate::words::some_of;

#[derive(Serialize, JsonSchema)]
pub(crate) struct RelatedItem {
    /// Such as `nodeclaim/default-x7k2p`.
    pub object: String,
    pub namespace: Option<String>,
    pub via: Via,
    /// Text from the cluster.
    pub says: String,
    pub since: Option<Timestamp>,
    /// How often it happened, if it is from an Event.
    pub events: Option<u32>,
}

impl RelatedItem {
    /// Such as `pod/db-0 (shop)`.
    pub fn name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{} ({namespace})", self.object),
            None => self.object.clone(),
        }
    }

    /// Of a node that is in service and well, only what is wrong is news.
    pub(super) fn all(related: &Related, is_in_trouble: bool) -> Vec<Self> {
        let item = |fact: &Fact| RelatedItem {
            object: fact.object.path(),
            namespace: fact.object.namespace(),
            via: fact.via,
            says: fact.says.clone(),
            since: fact.since,
            events: fact.times,
        };
        related
            .facts
            .iter()
            .filter(|fact| is_in_trouble || fact.weight >= Weight::Waiting)
            .map(item)
            .collect()
    }

    pub(super) fn unread(related: &Related) -> Option<String> {
        let parts = related.unread.iter().map(|(why, kinds)| format!("{} ({why})", some_of(kinds)));
        let parts: Vec<_> = parts.take(3).collect();
        (!parts.is_empty()).then(|| format!("Not searched for related objects: {}.", parts.join("; ")))
    }
}
