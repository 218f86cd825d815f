//! What all the drains of one command share.

use super::census::Census;
use super::node_table::NodeTable;
use super::open_nodes::OpenNodes;
use crate::snapshot::{Gap, View};

pub(in crate::forecast) struct Fleet<'a> {
    pub table: NodeTable<'a>,
    pub(super) open_nodes: OpenNodes<'a>,
    pub(super) census: Census<'a>,
    /// A pod of this priority has no pod to preempt.
    pub(super) lowest_priority: i32,
}

impl<'a> Fleet<'a> {
    pub fn read(view: &View<'a>) -> Result<Self, Gap> {
        let table = NodeTable::read(view)?;
        let priorities = table.pods().filter_map(|(_, pod)| Some(pod.needs.as_ref()?.priority));
        let lowest_priority = priorities.min().unwrap_or_default();
        Ok(Fleet { open_nodes: OpenNodes::new(&table), census: Census::default(), lowest_priority, table })
    }
}
