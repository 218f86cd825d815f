//! What is being examined: the whole cluster, or one node with its pool.

use std::collections::{BTreeSet, HashMap};

use super::{CHECKS, Finding};
use crate::claim::Subject;
use crate::diagnose::{Assessment, Related, Search};
use crate::plan::Hint;
use crate::snapshot::{Kind, Maintenance, Node, ObjectRef, Pool, View};

pub(super) struct Scope<'a, 'v> {
    pub view: &'v View<'a>,
    pub nodes: Vec<Assessment<'a>>,
    pub pools: Vec<Assessment<'a>>,
    pub maintenances: Vec<&'a Maintenance>,
    /// `nodes` are all there are, so queues and limits can be judged.
    pub is_whole: bool,
    /// `None` where only a claim's own pods are looked at, since the question comes again and again.
    pub search: Option<Search<'a, 'v>>,
    /// Where the checks so far have found work that will not end by itself.
    stuck: BTreeSet<ObjectRef>,
}

impl<'a, 'v> Scope<'a, 'v> {
    pub fn whole(nodes: Vec<&'a Node>, view: &'v View<'a>) -> Self {
        let scope = Scope::new(nodes, view.all(Kind::Pool).items, view);
        Scope {
            maintenances: view.all(Kind::Maintenance).items,
            is_whole: true,
            search: Some(Search::new(view, true)),
            ..scope
        }
    }

    /// `None` for a node that waits in a queue, which only the whole cluster explains.
    pub fn around(node: &'a Node, view: &'v View<'a>) -> Option<Self> {
        use crate::rules::maintenance;
        use crate::rules::pool::pool_of;
        use crate::rules::upgrade::{Driver, State};

        let maintenances = maintenance::on_node(node.name(), view).items;
        let is_queued = Driver::ALL.iter().any(|driver| driver.state(node) == State::UpgradeRequired)
            || maintenances.iter().any(|found| !found.has_begun());
        let pools = Vec::from_iter(pool_of(node, view).found());
        (!is_queued).then(|| Scope {
            maintenances,
            search: Some(Search::new(view, false)),
            ..Scope::new(vec![node], pools, view)
        })
    }

    /// Whether the work on the node will not end by itself.
    pub fn finds_stuck(node: &'a Node, view: &'v View<'a>) -> bool {
        let mut scope = Scope {
            maintenances: crate::rules::maintenance::on_node(node.name(), view).items,
            ..Scope::new(vec![node], Vec::new(), view)
        };
        scope.findings();
        scope.is_stuck(node.name())
    }

    fn new(nodes: Vec<&'a Node>, pools: Vec<&'a Pool>, view: &'v View<'a>) -> Self {
        let nodes = nodes.into_iter().map(|node| Assessment::of(Subject::Node(node), view)).collect();
        let pools = pools.into_iter().map(|pool| Assessment::of(Subject::Pool(pool), view)).collect();
        Scope {
            view,
            nodes,
            pools,
            maintenances: Vec::new(),
            is_whole: false,
            search: None,
            stuck: BTreeSet::new(),
        }
    }

    /// In the order of the checks.
    pub fn findings(&mut self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for check in CHECKS {
            let mut found = (check.find)(self);
            found.retain(|finding| !finding.is_too_recent);
            if check.stops_work {
                self.stuck.extend(found.iter().flat_map(|finding| finding.about.iter().cloned()));
            }
            findings.extend(found);
        }
        if self.search.is_some() {
            self.put_repairs_first(&mut findings);
        }
        findings
    }

    /// No finding leads with freeing a node that is unwell.
    fn put_repairs_first(&self, findings: &mut [Finding]) {
        let by_name: HashMap<&str, &Assessment> =
            self.each_node().map(|(node, one)| (node.name(), one)).collect();
        for finding in findings {
            let nodes: Vec<_> = finding.fixes.iter().flat_map(Hint::subjects).cloned().collect();
            for node in nodes.iter().filter(|subject| subject.kind == Kind::Node) {
                let Some(assessment) = by_name.get(node.name.as_str()) else { continue };
                let fixes = assessment.after_the_repair(finding.fixes.clone(), self.view);
                if fixes != finding.fixes {
                    finding.replace_fixes(fixes);
                }
            }
        }
    }

    pub fn related(&self, assessment: &Assessment<'a>) -> Related {
        self.search.as_ref().map(|search| search.around(assessment)).unwrap_or_default()
    }

    pub fn is_stuck(&self, node: &str) -> bool {
        self.stuck.contains(&ObjectRef::node(node))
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
