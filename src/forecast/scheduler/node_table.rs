//! Every node, with its pods and the room that they leave.

use std::ops::Index;

use foldhash::{HashMap, HashSet};
use jiff::SignedDuration;

use crate::snapshot::{Gap, GapCause, Kind, Node, Pod, Query, Resources, Selector, View};

/// A pod that is terminating for longer than this past its grace period may keep its room for good.
const TIME_TO_TERMINATE: SignedDuration = SignedDuration::from_mins(2);

/// A node's place in the [`NodeTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::forecast) struct NodeId(usize);

#[derive(Clone)]
pub(in crate::forecast) struct NodeEntry<'a> {
    pub node: &'a Node,
    /// Those that will still be there once the terminating ones are gone.
    pub pods: Vec<&'a Pod>,
    pub free: Resources,
}

pub(in crate::forecast) struct NodeTable<'a> {
    entries: Vec<NodeEntry<'a>>,
    ids: HashMap<&'a str, NodeId>,
    /// The pods that have no node yet, and may get one.
    pub queued: Vec<&'a Pod>,
    /// The other pods that have no node. They get one only if room is freed.
    pub refused: Vec<&'a Pod>,
    /// Selects the pods that some anti-affinity avoids only in namespaces with certain labels. Those are not read.
    pub avoided_by_namespace: HashSet<&'a Selector>,
}

impl<'a> NodeEntry<'a> {
    /// What the node will be like once this pod has left it.
    pub fn remove(&mut self, pod: &Pod) {
        let Some(position) = self.pods.iter().position(|other| std::ptr::eq(*other, pod)) else { return };
        self.pods.swap_remove(position);
        if let Some(needs) = &pod.needs {
            self.free.join(&needs.requests, i64::saturating_add);
        }
    }
}

impl<'a> NodeTable<'a> {
    pub fn read(view: &View<'a>) -> Result<Self, Gap> {
        let nodes = view.all::<Node>(Kind::Node).complete();
        let pods = view.pods_for_a_forecast(Query::all(Kind::Pod))?;
        let nodes = nodes?;
        if nodes.iter().all(|node| node.allocatable.is_empty()) {
            return Err(inconclusive(Kind::Node, "no node shows how much it has to allocate"));
        }
        let mut table = NodeTable {
            entries: Vec::new(),
            ids: HashMap::default(),
            queued: Vec::new(),
            refused: Vec::new(),
            avoided_by_namespace: HashSet::default(),
        };
        for node in nodes {
            table.ids.insert(node.name(), NodeId(table.entries.len()));
            table.entries.push(NodeEntry { node, pods: Vec::new(), free: node.allocatable.clone() });
        }
        for pod in pods {
            let is_going = pod
                .meta
                .deletion_timestamp
                .is_some_and(|due| view.now().duration_since(due) < TIME_TO_TERMINATE);
            if !pod.is_finished() && !is_going {
                table.add(pod)?;
            }
        }
        Ok(table)
    }

    fn add(&mut self, pod: &'a Pod) -> Result<(), Gap> {
        let Some(needs) = &pod.needs else {
            return Err(inconclusive(Kind::Pod, "some pods do not show what they ask for"));
        };
        let Some(NodeId(index)) = self.id_of(&pod.node) else {
            // A pod of a high priority that has been refused may be waiting for those that it has preempted.
            let may_be_placed = pod.unschedulable.is_empty() || needs.priority > 0;
            if pod.node.is_empty() {
                let list = if may_be_placed { &mut self.queued } else { &mut self.refused };
                list.push(pod);
            }
            return Ok(());
        };
        self.entries[index].free.join(&needs.requests, i64::saturating_sub);
        self.entries[index].pods.push(pod);
        for term in &needs.anti_affinity {
            if term.selects_namespaces_by_label() {
                self.avoided_by_namespace.extend(&term.pods);
            }
        }
        Ok(())
    }

    pub fn id_of(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied()
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.entries.len()).map(NodeId)
    }

    pub fn pods(&self) -> impl Iterator<Item = (NodeId, &'a Pod)> {
        self.ids().flat_map(move |id| self[id].pods.iter().map(move |pod| (id, *pod)))
    }
}

impl<'a> Index<NodeId> for NodeTable<'a> {
    type Output = NodeEntry<'a>;

    fn index(&self, id: NodeId) -> &NodeEntry<'a> {
        &self.entries[id.0]
    }
}

fn inconclusive(kind: Kind, why: &str) -> Gap {
    Gap { kind, cause: GapCause::Inconclusive(why.to_owned()) }
}
