//! Where a node's driver upgrades stand.

use schemars::JsonSchema;
use serde::Serialize;

use crate::rules::upgrade::{Driver, Outlook, Versions};
use crate::snapshot::{Node, View};

/// Where one driver's upgrade is on its way.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RouteItem {
    pub driver: Driver,
    pub state: String,
    #[serde(flatten)]
    pub versions: Versions,
    /// The states to come, if nothing fails.
    pub ahead: Vec<&'static str>,
    /// What keeps it from the next.
    pub blocked_by: Option<String>,
}

impl RouteItem {
    pub fn all<'a>(node: &'a Node, view: &View<'a>) -> Vec<Self> {
        let item = |driver: Driver| {
            let Outlook { ahead, blocked_by } = view.optional(|| Outlook::of(driver, node, view))?;
            let state = node.meta.label(driver.state_label()).unwrap_or(driver.state(node).name()).to_owned();
            Some(RouteItem {
                driver,
                state,
                versions: Versions::of(driver, node, view),
                ahead: ahead.iter().map(|state| state.name()).collect(),
                blocked_by,
            })
        };
        Driver::ALL.into_iter().filter_map(item).collect()
    }
}
