//! Finds the nodes that pass a filter, and only as many as are asked for.
//!
//! What is found is kept for the whole command. So a forecast for each of thousands of nodes scans the fleet about
//! once for each filter.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::node_filter::NodeFilter;
use super::node_table::{NodeId, NodeTable};
use crate::snapshot::{NodeChoice, Operator};

/// A label that more nodes than this share does not narrow a search enough to be worth a list of its own.
const FEW_NODES: usize = 64;
/// Under `--each`, one of the nearest nodes may be the one that is drained.
const NEAREST_KEPT: usize = 2;

type NodesByValue<'a> = HashMap<&'a str, Vec<NodeId>>;

pub(super) struct OpenNodes<'a> {
    all: Rc<[NodeId]>,
    by_label: RefCell<HashMap<&'a str, NodesByValue<'a>>>,
    searches: RefCell<HashMap<NodeFilter<'a>, Rc<Search<'a>>>>,
}

/// The search for the nodes of one filter.
pub(super) struct Search<'a> {
    pub filter: NodeFilter<'a>,
    /// The nodes whose labels may suit it.
    pub candidates: Rc<[NodeId]>,
    progress: RefCell<Progress>,
    nearest: OnceCell<Vec<NodeId>>,
}

#[derive(Default)]
struct Progress {
    candidates_seen: usize,
    open: Vec<NodeId>,
}

impl<'a> OpenNodes<'a> {
    pub fn new(table: &NodeTable<'a>) -> Self {
        OpenNodes { all: table.ids().collect(), by_label: RefCell::default(), searches: RefCell::default() }
    }

    pub fn search(&self, filter: &NodeFilter<'a>, table: &NodeTable<'a>) -> Rc<Search<'a>> {
        if let Some(search) = self.searches.borrow().get(filter) {
            return Rc::clone(search);
        }
        let choices = filter.volumes.iter().copied().chain([filter.selection]);
        let fewest = choices.filter_map(|choice| self.named_by(choice, table)).min_by_key(BTreeSet::len);
        let search = Rc::new(Search {
            filter: filter.clone(),
            candidates: fewest.map_or_else(|| Rc::clone(&self.all), Rc::from_iter),
            progress: RefCell::default(),
            nearest: OnceCell::new(),
        });
        self.searches.borrow_mut().insert(filter.clone(), Rc::clone(&search));
        search
    }

    /// The nodes that a choice can match, if it names a few by the values of a label.
    fn named_by(&self, choice: &'a NodeChoice, table: &NodeTable<'a>) -> Option<BTreeSet<NodeId>> {
        let only_term = if let [term] = &choice.terms[..] { &term.labels.0[..] } else { &[] };
        let requirement = choice.labels.0.iter().chain(only_term).find(|one| one.operator == Operator::In)?;
        let mut by_label = self.by_label.borrow_mut();
        let by_value =
            by_label.entry(&requirement.key).or_insert_with(|| nodes_by_value(&requirement.key, table));
        let named = requirement.values.iter().filter_map(|value| by_value.get(value.as_str())).flatten();
        let named: BTreeSet<NodeId> = named.copied().take(FEW_NODES + 1).collect();
        (named.len() <= FEW_NODES).then_some(named)
    }
}

fn nodes_by_value<'a>(key: &str, table: &NodeTable<'a>) -> NodesByValue<'a> {
    let mut by_value = NodesByValue::default();
    for id in table.ids() {
        if let Some(value) = table[id].node.meta.label(key) {
            by_value.entry(value).or_default().push(id);
        }
    }
    by_value
}

impl<'a> Search<'a> {
    /// The nodes that pass the filter now, the drained ones among them.
    pub fn open_nodes<'s>(&'s self, table: &'s NodeTable<'a>) -> impl Iterator<Item = NodeId> + use<'s, 'a> {
        (0..).map_while(|number| self.open_node(number, table))
    }

    fn open_node(&self, number: usize, table: &NodeTable<'a>) -> Option<NodeId> {
        let mut progress = self.progress.borrow_mut();
        while progress.open.len() <= number {
            let id = *self.candidates.get(progress.candidates_seen)?;
            progress.candidates_seen += 1;
            if self.filter.passes(&table[id]) {
                progress.open.push(id);
            }
        }
        progress.open.get(number).copied()
    }

    /// Of the candidates that are `in_service`, the one that is nearest to passing the filter.
    pub fn nearest_node(&self, table: &NodeTable<'a>, in_service: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let kept = self.nearest.get_or_init(|| {
            let mut nodes = self.candidates.to_vec();
            nodes.sort_by_cached_key(|id| self.filter.distance(&table[*id]));
            nodes.into_iter().take(NEAREST_KEPT).collect()
        });
        kept.iter().copied().find(|id| in_service(*id)).or_else(|| {
            let others = self.candidates.iter().copied().filter(|id| in_service(*id));
            others.min_by_key(|id| self.filter.distance(&table[*id]))
        })
    }
}
