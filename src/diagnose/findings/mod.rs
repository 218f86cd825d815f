//! What is wrong with a cluster, causes first. A file for each system makes its findings.

mod claims;
mod controllers;
mod drains;
mod finding;
mod maintenance;
mod pools;
mod rollouts;
#[cfg(test)]
mod tests;
mod upgrades;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use finding::{Code, Finding, Severity};

use super::Assessment;
use crate::claim::Subject;
use crate::plan::{Hint, HintKind};
use crate::rules::pool::pool_of;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Gap, GapCause, Kind, Maintenance, Node, ObjectRef, Pool, View};
use crate::words::join;

/// What is being examined.
struct Scope<'a, 'v> {
    view: &'v View<'a>,
    nodes: Vec<Assessment<'a>>,
    pools: Vec<Assessment<'a>>,
    maintenances: Vec<&'a Maintenance>,
    /// `nodes` are all there are, so queues and limits can be judged.
    is_whole: bool,
}

/// A cause, followed by the findings that it explains.
pub(crate) type Group = Vec<Finding>;

pub(crate) struct Diagnosis {
    /// The most severe first; then those that block the most.
    pub groups: Vec<Group>,
}

impl Diagnosis {
    /// The error is that the nodes themselves cannot be read.
    pub fn of_cluster(view: &View) -> Result<Self, Gap> {
        let nodes = view.all::<Node>(Kind::Node).complete()?;
        let (mut findings, gaps) = view.noting_gaps(|| {
            let (pools, maintenances) = (view.all(Kind::Pool).items, view.all(Kind::Maintenance).items);
            Scope::new(view, nodes, pools, maintenances, true).findings()
        });
        findings.extend(unreadable(&gaps));
        Ok(Diagnosis::grouping(findings))
    }

    /// The findings that touch one node or pool. The fleet is read only if the subject waits on it.
    pub fn around(subject: Subject, view: &View) -> Self {
        let local = |node: &Node| {
            let maintenances = crate::rules::maintenance::on_node(node.name(), view).items;
            let is_queued = Driver::ALL.iter().any(|driver| driver.state(node) == State::UpgradeRequired)
                || maintenances.iter().any(|found| !found.has_begun());
            let node = view.node(node.name()).found().filter(|_| !is_queued)?;
            let pools = pool_of(node, view).found().into_iter().collect();
            Some(Diagnosis::grouping(Scope::new(view, vec![node], pools, maintenances, false).findings()))
        };
        let diagnosis =
            view.optional(|| subject.node().and_then(local).or_else(|| Diagnosis::of_cluster(view).ok()));
        diagnosis.unwrap_or(Diagnosis { groups: Vec::new() }).touching(&[subject.reference()])
    }

    pub fn touching(mut self, subjects: &[ObjectRef]) -> Self {
        self.groups.retain(|group| {
            group.iter().any(|finding| subjects.iter().any(|subject| finding.touches(subject)))
        });
        self
    }

    /// A finding joins the group of the first one that is about something it is due to.
    fn grouping(mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| finding.code);
        let mut groups: Vec<Group> = Vec::new();
        let mut group_of: BTreeMap<ObjectRef, usize> = BTreeMap::new();
        for finding in findings {
            let at =
                finding.due_to.iter().find_map(|cause| group_of.get(cause).copied()).unwrap_or(groups.len());
            if at == groups.len() {
                groups.push(Vec::new());
            }
            for subject in &finding.about {
                group_of.entry(subject.clone()).or_insert(at);
            }
            groups[at].push(finding);
        }
        groups.sort_by_cached_key(|group| {
            std::cmp::Reverse((group.iter().map(|finding| finding.severity).max(), victims(group).len()))
        });
        Diagnosis { groups }
    }
}

/// The fixes of a cause and of what it explains, but for those that only point back at it.
pub(crate) fn remedies(group: &Group) -> impl Iterator<Item = &Hint> {
    let fixes =
        group.iter().enumerate().flat_map(|(at, finding)| finding.fixes.iter().map(move |hint| (at, hint)));
    fixes.filter(move |(at, hint)| *at == 0 || hint.kind != HintKind::Why).map(|(_, hint)| hint)
}

/// The nodes that wait behind a cause.
pub(crate) fn victims(group: &Group) -> BTreeSet<&str> {
    group.iter().flat_map(|finding| &finding.victims).map(String::as_str).collect()
}

impl<'a, 'v> Scope<'a, 'v> {
    fn new(
        view: &'v View<'a>,
        nodes: Vec<&'a Node>,
        pools: Vec<&'a Pool>,
        maintenances: Vec<&'a Maintenance>,
        is_whole: bool,
    ) -> Self {
        let nodes = nodes.into_iter().map(|node| Assessment::of(Subject::Node(node), view)).collect();
        let pools = pools.into_iter().map(|pool| Assessment::of(Subject::Pool(pool), view)).collect();
        Scope { view, nodes, pools, maintenances, is_whole }
    }

    fn each_node(&self) -> impl Iterator<Item = (&'a Node, &Assessment<'a>)> {
        self.nodes.iter().filter_map(|assessment| Some((assessment.subject.node()?, assessment)))
    }

    /// Later checks ask which nodes the earlier ones found stuck.
    fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<_> =
            self.nodes.iter().chain(&self.pools).flat_map(|one| claims::findings(one, self.view)).collect();
        findings.extend(drains::findings(self));
        findings.extend(upgrades::findings(self));
        findings.extend(maintenance::findings(self));
        let stuck: BTreeSet<String> = findings
            .iter()
            .filter(|finding| finding.code.stops_work())
            .flat_map(|finding| &finding.about)
            .filter(|subject| subject.kind == Kind::Node)
            .map(|node| node.name.clone())
            .collect();
        findings.extend(pools::findings(self, &stuck));
        if self.is_whole {
            findings.extend(rollouts::findings(self, &stuck));
            findings.extend(maintenance::queue(self, &stuck));
            findings.extend(maintenance::medik8s_without_a_node(self.view));
            findings.extend(controllers::abandoned_locks(self));
        }
        findings.extend(controllers::down(self));
        findings
    }
}

/// What a dump lacks is one finding; each denied or failed read is one of its own.
fn unreadable(gaps: &[Gap]) -> Vec<Finding> {
    let (missing, denied): (Vec<&Gap>, Vec<&Gap>) =
        gaps.iter().partition(|gap| gap.cause == GapCause::NotInDump);
    let finding =
        |gap: &Gap, evidence: String| Finding::new(Code::Unreadable, None, evidence).fix(Hint::close(gap));
    let lacks = missing.first().map(|gap| {
        finding(gap, format!("the dump lacks {}", join(missing.iter().map(|gap| gap.kind.qualified()))))
    });
    denied.into_iter().map(|gap| finding(gap, gap.to_string())).chain(lacks).collect()
}
