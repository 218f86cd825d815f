//! One edge of the upgrade's state table.

use schemars::JsonSchema;
use serde::Serialize;

use super::Item;
use crate::rules::upgrade::{Driver, EDGES, Edge, Guard};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EdgeItem {
    pub from: &'static str,
    /// Equal to `from` for what a pass does while the node stays.
    pub to: &'static str,
    /// The kind of upgrade that the edge belongs to.
    pub when: Vec<&'static str>,
    /// What it waits for, which `step --to` waives.
    pub guards: Vec<&'static str>,
    pub effects: Vec<String>,
    /// No controller takes it.
    pub by_hand: bool,
}

impl Item for EdgeItem {
    const LIST: &'static str = "EdgeList";

    fn name(&self) -> Option<String> {
        Some(self.from.to_owned())
    }
}

impl EdgeItem {
    /// In the order in which a pass tries them.
    pub fn all(driver: Option<Driver>) -> Vec<EdgeItem> {
        let foreign: &[Guard] = match driver {
            Some(Driver::Gpu) => &[Guard::Ofed, Guard::RequestorMode, Guard::BeganAsRequestor],
            Some(Driver::Ofed) => &[Guard::Gpu],
            None => &[],
        };
        let describe = |guards: &[Guard]| guards.iter().map(|guard| guard.describe()).collect();
        let item = |edge: &Edge| EdgeItem {
            from: edge.from.name(),
            to: edge.to.name(),
            when: describe(edge.when),
            guards: describe(edge.guards),
            effects: edge.effects.iter().map(|effect| effect.describe()).collect(),
            by_hand: edge.by_hand,
        };
        EDGES.iter().filter(|edge| !edge.when.iter().any(|guard| foreign.contains(guard))).map(item).collect()
    }
}
