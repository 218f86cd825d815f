//! What is being examined: the whole cluster, or some nodes with their pools.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{Check, Finding};
use crate::claim::{ClaimId, Subject};
use crate::diagnose::{Assessment, Fact, Progress, ProgressByClaim, Related, Relevance, Search};
use crate::plan::Hint;
use crate::snapshot::{Kind, Maintenance, Node, Pool, View};

/// For more nodes than this, one list of all Events is cheaper than a few for each.
pub(crate) const FEW_SUBJECTS: usize = 4;

pub(super) struct Scope<'a, 'v> {
    pub view: &'v View<'a>,
    pub nodes: Vec<Assessment<'a>>,
    pub pools: Vec<Assessment<'a>>,
    pub maintenances: Vec<&'a Maintenance>,
    /// `nodes` are all there are, so queues and limits can be judged.
    pub is_whole: bool,
    pub search: Search<'a, 'v>,
    inquiries: HashMap<(Kind, &'a str), OnceCell<Inquiry>>,
    /// For a subject that is not in the scope.
    no_inquiry: Inquiry,
    /// For each node, the checks that have found something about it so far.
    checks_by_node: HashMap<String, Vec<&'static Check>>,
    /// The nodes that wait behind a finding so far.
    victims: BTreeSet<String>,
}

/// What the objects around one node or pool say, and what follows for its claims. It is made once, on demand.
#[derive(Default)]
pub(super) struct Inquiry {
    pub related: Arc<Related>,
    pub progress: ProgressByClaim,
}

impl Inquiry {
    /// For a cordon with no known writer, any object that is about this node alone may be that writer's.
    pub fn record_of_a_stranger(&self, assessment: &Assessment) -> Option<Hint> {
        let has_no_known_writer =
            assessment.holders().any(|claim| matches!(claim.id, ClaimId::UnknownWriter(_)));
        let is_a_record = |fact: &&Fact| {
            let is_about_the_node = fact.relevance > Relevance::Nearby && !fact.is_from_a_pod;
            fact.object.kind == Kind::Generic
                && (fact.holders.iter().any(ClaimId::is_foreign)
                    || (has_no_known_writer && is_about_the_node))
        };
        self.related.facts.iter().find(is_a_record).map(|fact| Hint::describe(&fact.object))
    }
}

impl<'a, 'v> Scope<'a, 'v> {
    pub fn whole(nodes: Vec<&'a Node>, view: &'v View<'a>) -> Self {
        let nodes = nodes.into_iter().map(|node| Assessment::of(Subject::Node(node), view)).collect();
        Scope {
            maintenances: view.all(Kind::Maintenance).items,
            is_whole: true,
            search: Search::new(view, true),
            ..Scope::without_maintenances(nodes, view.all(Kind::Pool).items, view)
        }
    }

    pub fn of(nodes: Vec<Assessment<'a>>, pools: Vec<&'a Pool>, view: &'v View<'a>) -> Self {
        let mut maintenances = Vec::new();
        for node in &nodes {
            maintenances.extend(crate::rules::maintenance::on_node(&node.subject.meta().name, view).items);
        }
        Scope { maintenances, ..Scope::without_maintenances(nodes, pools, view) }
    }

    fn without_maintenances(nodes: Vec<Assessment<'a>>, pools: Vec<&'a Pool>, view: &'v View<'a>) -> Self {
        let pools: Vec<_> = pools.into_iter().map(|pool| Assessment::of(Subject::Pool(pool), view)).collect();
        Scope {
            view,
            maintenances: Vec::new(),
            is_whole: false,
            search: Search::new(view, nodes.len() > FEW_SUBJECTS),
            inquiries: nodes.iter().chain(&pools).map(|one| (key_of(one), OnceCell::new())).collect(),
            no_inquiry: Inquiry::default(),
            checks_by_node: HashMap::new(),
            victims: BTreeSet::new(),
            nodes,
            pools,
        }
    }

    /// Lets the checks that come later know of a finding.
    pub fn note(&mut self, finding: &Finding) {
        for node in finding.about.iter().filter(|subject| subject.kind == Kind::Node) {
            self.checks_by_node.entry(node.name.clone()).or_default().push(finding.check);
        }
        self.victims.extend(finding.victims.iter().cloned());
    }

    pub fn inquiry(&self, assessment: &Assessment<'a>) -> &Inquiry {
        let Some(cell) = self.inquiries.get(&key_of(assessment)) else { return &self.no_inquiry };
        cell.get_or_init(|| {
            let related = self.search.around(assessment);
            let progress = Progress::of_each_claim(assessment, &related, self.view);
            Inquiry { related: Arc::new(related), progress }
        })
    }

    /// `None` if no check has asked for it.
    pub fn inquiry_so_far(&self, assessment: &Assessment<'a>) -> Option<&Inquiry> {
        self.inquiries.get(&key_of(assessment))?.get()
    }

    pub fn related(&self, assessment: &Assessment<'a>) -> &Related {
        &self.inquiry(assessment).related
    }

    /// The checks that have found something about the node so far.
    pub fn checks_on(&self, node: &str) -> &[&'static Check] {
        self.checks_by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// Whether the checks so far have found work on the node that will not end by itself.
    pub fn is_stuck(&self, node: &str) -> bool {
        self.checks_on(node).iter().any(|check| check.stops_work)
    }

    pub fn waits_behind_a_finding(&self, node: &str) -> bool {
        self.victims.contains(node)
    }

    pub fn each_node(&self) -> impl Iterator<Item = (&'a Node, &Assessment<'a>)> {
        self.nodes.iter().filter_map(|assessment| Some((assessment.subject.node()?, assessment)))
    }

    /// What `find` reports for each node and pool.
    pub fn each<F: IntoIterator<Item = Finding>>(
        &self,
        find: impl Fn(&Assessment<'a>, &View<'a>) -> F,
    ) -> Vec<Finding> {
        self.nodes.iter().chain(&self.pools).flat_map(|assessment| find(assessment, self.view)).collect()
    }

    pub fn if_whole<F: IntoIterator<Item = Finding>>(&self, find: impl FnOnce(&Self) -> F) -> Vec<Finding> {
        if self.is_whole { find(self).into_iter().collect() } else { Vec::new() }
    }
}

fn key_of<'a>(assessment: &Assessment<'a>) -> (Kind, &'a str) {
    let meta = assessment.subject.meta();
    (meta.kind, &meta.name)
}
