//! What the nodes and pools themselves say was done to them.

use schemars::JsonSchema;
use serde::Serialize;

use super::Item;
use crate::claim::history::{self, HistoryEntry};
use crate::snapshot::{Kind, Meta, ObjectRef, View};
use crate::transition::{Stop, find};

#[derive(Serialize, JsonSchema)]
pub(crate) struct SharedItem {
    /// Only with `--contexts` or `--all-contexts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Such as `node/gpu-1`.
    pub object: String,
    #[serde(flatten)]
    pub entry: HistoryEntry,
}

impl Item for SharedItem {
    const LIST: &'static str = "SharedHistoryList";

    fn name(&self) -> Option<String> {
        Some(self.object.clone())
    }

    fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }
}

#[derive(Default)]
pub(crate) struct SharedHistory {
    /// Oldest first.
    pub items: Vec<SharedItem>,
    /// One for each object whose history could not be read in full.
    pub warnings: Vec<String>,
}

impl SharedHistory {
    /// Of the named objects, or else of every node and pool.
    pub fn of(names: &[ObjectRef], view: &View) -> Result<Self, Stop> {
        let objects: Vec<&Meta> = if names.is_empty() {
            let (nodes, pools) = (view.all(Kind::Node), view.all(Kind::Pool));
            nodes.items.into_iter().chain(pools.items).collect()
        } else {
            let found: Vec<_> = names.iter().map(|name| Ok(find(name, view)?.meta())).collect();
            found.into_iter().collect::<Result<_, Stop>>()?
        };
        let mut all = SharedHistory::default();
        for meta in objects {
            let (object, (entries, fault)) = (meta.reference().path(), history::read(meta));
            all.warnings.extend(fault.map(|fault| format!("entries of {object} may be missing: {fault}")));
            all.items.extend(entries.into_iter().map(|entry| SharedItem {
                context: None,
                object: object.clone(),
                entry,
            }));
        }
        all.items.sort_by_key(|item| item.entry.time);
        Ok(all)
    }
}
