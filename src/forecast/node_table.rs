//! Every node with its pods and its free room, and the nodes that are open to a pod on that score.
//!
//! One table serves every drain of a command, and finds open nodes only as far as they are asked for. So a
//! forecast for each of thousands of nodes scans the fleet about once.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::leavers::Leavers;
use crate::snapshot::{
    Gap, GapCause, Kind, Needs, Node, NodeChoice, Operator, Pod, Resources, Selector, Toleration, View,
};

pub(super) struct NodeTable<'a> {
    pub nodes: Vec<&'a Node>,
    places: HashMap<&'a str, usize>,
    /// Those that will still be there once the terminating ones are gone.
    pub pods: Vec<Vec<&'a Pod>>,
    pub free: Vec<Resources>,
    /// The pods that the scheduler has yet to look at.
    pub queued: Vec<&'a Pod>,
    /// The pods that some anti-affinity keeps away, if their namespace has labels that are not read.
    pub maybe_avoided: HashSet<&'a Selector>,
    by_label: RefCell<HashMap<&'a str, HashMap<&'a str, Vec<usize>>>>,
    scans: RefCell<HashMap<Wants<'a>, Rc<RefCell<Scan>>>>,
}

/// What a pod needs, and where its volumes are.
type Wants<'a> = (&'a Needs, Vec<&'a NodeChoice>);

/// Why a node is not open to a pod. A later one tells more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Misfit {
    Selector,
    Volume,
    Cordon,
    Taint,
    Port,
    Lacks(String),
}

#[derive(Default)]
struct Scan {
    /// `None` stands for all nodes.
    candidates: Option<Vec<usize>>,
    next: usize,
    open: Vec<usize>,
    misfits: BTreeMap<Misfit, usize>,
}

pub(super) fn tolerates(tolerations: &[Toleration], node: &Node) -> bool {
    let mut taints = node.taints.iter().filter(|taint| taint.keeps_pods_off());
    taints.all(|taint| tolerations.iter().any(|one| one.covers(&taint.key, &taint.value, &taint.effect)))
}

impl<'a> NodeTable<'a> {
    pub fn read(view: &View<'a>) -> Result<Self, Gap> {
        let (nodes, all_pods) =
            (view.all::<Node>(Kind::Node).complete(), view.all::<Pod>(Kind::Pod).complete());
        let (nodes, all_pods) = (nodes?, all_pods?);
        let places: HashMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (node.name(), at)).collect();
        let mut table = NodeTable {
            pods: vec![Vec::new(); nodes.len()],
            free: nodes.iter().map(|node| node.allocatable.clone()).collect(),
            queued: Vec::new(),
            by_label: RefCell::default(),
            scans: RefCell::default(),
            nodes,
            places,
            maybe_avoided: HashSet::new(),
        };
        let unsaid = |kind, why: &str| Gap { kind, cause: GapCause::Inconclusive(why.to_owned()) };
        if table.nodes.iter().all(|node| node.allocatable.is_empty()) {
            return Err(unsaid(Kind::Node, "no node shows how much it has to allocate"));
        }
        let is_going = |pod: &Pod| {
            pod.meta.deletion_timestamp.is_some_and(|due| view.now().duration_since(due).as_mins() < 2)
        };
        for pod in all_pods.into_iter().filter(|pod| !pod.is_finished() && !is_going(pod)) {
            let needs = pod
                .needs
                .as_ref()
                .ok_or_else(|| unsaid(Kind::Pod, "some pods do not show what they ask for"))?;
            match table.place_of(&pod.node) {
                Some(at) => {
                    table.free[at].join(&needs.requests, i64::saturating_sub);
                    table.pods[at].push(pod);
                    let terms = needs
                        .anti_affinity
                        .iter()
                        .filter(|term| term.namespace_selector.as_ref().is_some_and(|one| !one.is_empty()));
                    table.maybe_avoided.extend(terms.flat_map(|term| &term.pods));
                }
                None => {
                    // One of a higher priority may be waiting for the pods that it has preempted.
                    let may_be_placed = pod.unschedulable.is_empty() || needs.priority > 0;
                    table.queued.extend((pod.node.is_empty() && may_be_placed).then_some(pod));
                }
            }
        }
        Ok(table)
    }

    pub fn place_of(&self, node: &str) -> Option<usize> {
        self.places.get(node).copied()
    }

    pub fn label(&self, at: usize, key: &str) -> Option<&'a str> {
        self.nodes[at].meta.label(key)
    }

    /// By all that does not depend on where other workloads are.
    pub fn misfit(&self, group: &Leavers<'a>, needs: &Needs, at: usize) -> Option<Misfit> {
        let node = self.nodes[at];
        let admits = |choice: &NodeChoice| choice.admits(node.name(), &node.meta.labels);
        let lacks = |(name, amount): &(&str, i64)| *amount > 0 && *amount > self.free[at].get(name);
        let mut ports = self.pods[at].iter().flat_map(|pod| &pod.needs).flat_map(|needs| &needs.host_ports);
        Some(match () {
            () if !admits(&needs.nodes) => Misfit::Selector,
            () if !group.volumes.iter().all(|(_, volume)| admits(volume)) => Misfit::Volume,
            () if node.bit.on && !group.pod.tolerates_the_cordon => Misfit::Cordon,
            () if !tolerates(&needs.tolerations, node) => Misfit::Taint,
            () if !needs.host_ports.is_empty()
                && ports.any(|used| needs.host_ports.iter().any(|own| own.collides_with(used))) =>
            {
                Misfit::Port
            }
            () => Misfit::Lacks(needs.requests.iter().find(lacks)?.0.to_owned()),
        })
    }

    fn scan(&self, group: &Leavers<'a>, needs: &'a Needs) -> Rc<RefCell<Scan>> {
        let volumes: Vec<_> = group.volumes.iter().map(|(_, volume)| *volume).collect();
        let new = || {
            let choices = volumes.iter().copied().chain([&needs.nodes]);
            let candidates = choices.filter_map(|choice| self.named_by(choice)).min_by_key(Vec::len);
            Rc::new(RefCell::new(Scan { candidates, ..Scan::default() }))
        };
        Rc::clone(self.scans.borrow_mut().entry((needs, volumes.clone())).or_insert_with(new))
    }

    /// The few nodes that a choice can match, if it names them by a label.
    fn named_by(&self, choice: &'a NodeChoice) -> Option<Vec<usize>> {
        const FEW: usize = 64;
        let only_term = if let [term] = &choice.terms[..] { &term.labels.0[..] } else { &[] };
        let term = choice.labels.0.iter().chain(only_term).find(|term| term.operator == Operator::In)?;
        let mut by_label = self.by_label.borrow_mut();
        let by_value = by_label.entry(&term.key).or_insert_with(|| {
            let mut by_value = HashMap::<_, Vec<_>>::new();
            for at in 0..self.nodes.len() {
                self.label(at, &term.key)
                    .into_iter()
                    .for_each(|value| by_value.entry(value).or_default().push(at));
            }
            by_value
        });
        let named = term.values.iter().filter_map(|value| by_value.get(value.as_str())).flatten().copied();
        let named: std::collections::BTreeSet<_> = named.take(FEW + 1).collect();
        (named.len() <= FEW).then(|| named.into_iter().collect())
    }

    /// The nodes that have no [`Misfit`], the drained ones among them.
    pub fn open_to<'t>(
        &'t self,
        group: &'t Leavers<'a>,
        needs: &'a Needs,
    ) -> impl Iterator<Item = usize> + use<'t, 'a> {
        let scan = self.scan(group, needs);
        (0..).map_while(move |wanted| {
            let scan = &mut *scan.borrow_mut();
            while scan.open.len() <= wanted {
                let at = match &scan.candidates {
                    Some(candidates) => *candidates.get(scan.next)?,
                    None => Some(scan.next).filter(|at| *at < self.nodes.len())?,
                };
                scan.next += 1;
                match self.misfit(group, needs, at) {
                    Some(misfit) => *scan.misfits.entry(misfit).or_default() += 1,
                    None => scan.open.push(at),
                }
            }
            scan.open.get(wanted).copied()
        })
    }

    /// Of the nodes that [`NodeTable::open_to`] has passed over, but for the pod's own.
    pub fn worst_misfit(&self, group: &Leavers<'a>, needs: &'a Needs) -> Option<Misfit> {
        let own = self.place_of(&group.pod.node).and_then(|at| self.misfit(group, needs, at));
        let scan = self.scan(group, needs);
        let scan = scan.borrow();
        let mut others =
            scan.misfits.iter().filter(|(misfit, nodes)| **nodes > usize::from(own.as_ref() == Some(misfit)));
        let unseen = if group.volumes.is_empty() { Misfit::Selector } else { Misfit::Volume };
        others.next_back().map(|(misfit, _)| misfit.clone()).or(scan.candidates.is_some().then_some(unseen))
    }
}
