//! `--max-unavailable` and `--per`. They count every unavailable node, whoever caused it.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::rules::pool::is_mid_update;
use crate::snapshot::{Gap, Kind, Labels, Node, Query, View};
use crate::transition::{Report, Stop};
use crate::words::{first_of, join};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadBudget {
    #[error("a budget of 0 would let no node begin; give at least 1")]
    Zero,
    #[error("expected a number of nodes, or a percentage up to 100%, such as 3 or 10%")]
    Amount,
    #[error("expected a label's key, or KEY=N with a number of nodes, such as topology.kubernetes.io/zone=2")]
    Label,
}

fn positive(text: &str, otherwise: BadBudget) -> Result<usize, BadBudget> {
    match text.parse() {
        Ok(0) => Err(BadBudget::Zero),
        parsed => parsed.map_err(|_| otherwise),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MaxUnavailable {
    Nodes(usize),
    Percent(usize),
}

impl FromStr for MaxUnavailable {
    type Err = BadBudget;

    fn from_str(text: &str) -> Result<Self, BadBudget> {
        let Some(percent) = text.strip_suffix('%') else {
            return positive(text, BadBudget::Amount).map(MaxUnavailable::Nodes);
        };
        match positive(percent, BadBudget::Amount)? {
            percent @ ..=100 => Ok(MaxUnavailable::Percent(percent)),
            _ => Err(BadBudget::Amount),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PerLabel {
    key: String,
    most: usize,
}

impl FromStr for PerLabel {
    type Err = BadBudget;

    fn from_str(text: &str) -> Result<Self, BadBudget> {
        let (key, most) = text.split_once('=').unwrap_or((text, "1"));
        if key.is_empty() {
            return Err(BadBudget::Label);
        }
        Ok(PerLabel { key: key.to_owned(), most: positive(most, BadBudget::Label)? })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Budgets {
    selected: Arc<BTreeSet<String>>,
    max_unavailable: Option<usize>,
    per: Vec<PerLabel>,
}

/// Nodes of which at most `most` may be unavailable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BudgetGroup<'a> {
    /// A label's key and value. `None` is the selected nodes.
    domain: Option<(&'a str, Option<&'a str>)>,
    pub most: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BudgetUser {
    /// This run is at work on it, whether or not its cordon shows yet.
    Ours,
    /// It failed in this run, and counts even if it has been deleted since.
    Failed,
    Other,
}

/// The unavailable nodes of each group.
pub(super) struct Usage<'a> {
    budgets: &'a Budgets,
    users: BTreeMap<BudgetGroup<'a>, BTreeMap<&'a str, BudgetUser>>,
}

impl Budgets {
    pub fn new(
        selected: BTreeSet<String>,
        max_unavailable: Option<MaxUnavailable>,
        per: Vec<PerLabel>,
    ) -> Self {
        let max_unavailable = max_unavailable.map(|most| match most {
            MaxUnavailable::Nodes(nodes) => nodes,
            MaxUnavailable::Percent(percent) => (selected.len() * percent / 100).max(1),
        });
        Budgets { selected: Arc::new(selected), max_unavailable, per }
    }

    /// Among the selected nodes, and for the first label.
    #[cfg(test)]
    pub(super) fn limits(&self) -> (Option<usize>, Option<usize>) {
        (self.max_unavailable, self.per.first().map(|per| per.most))
    }

    pub fn is_empty(&self) -> bool {
        self.max_unavailable.is_none() && self.per.is_empty()
    }

    /// A misspelt label would quietly make all nodes one group.
    pub fn check(&self, view: &View) -> Result<(), Stop> {
        if self.is_empty() {
            return Ok(());
        }
        let nodes = view.all::<Node>(Kind::Node).complete()?;
        let is_unused = |per: &&PerLabel| nodes.iter().all(|node| node.meta.label(&per.key).is_none());
        let Some(PerLabel { key, .. }) = self.per.iter().find(is_unused) else { return Ok(()) };
        let report =
            Report::new(format!("no node has the label {key}, which --per names. Nothing was changed."));
        Err(Stop::failed(report.hint(Hint::look(["get", "nodes", "--show-labels"]).to("to see the labels"))))
    }

    /// For the plan.
    pub fn describe(&self) -> Option<String> {
        let selected =
            self.max_unavailable.map(|most| format!("{most} of the {} selected", self.selected.len()));
        let per = self.per.iter().map(|per| format!("{} for each {}", per.most, per.key));
        let limits = join(selected.into_iter().chain(per));
        (!self.is_empty()).then(|| format!("Nodes that may be unavailable at once: {limits}."))
    }

    fn groups_of<'a>(
        &'a self,
        name: &str,
        labels: &'a Labels,
    ) -> impl Iterator<Item = BudgetGroup<'a>> + use<'a> {
        let most = self.max_unavailable.filter(|_| self.selected.contains(name));
        let domain = |per: &'a PerLabel| BudgetGroup {
            domain: Some((&per.key, labels.get(&per.key))),
            most: per.most,
        };
        most.map(|most| BudgetGroup { domain: None, most }).into_iter().chain(self.per.iter().map(domain))
    }

    /// Of the nodes that the cluster shows to be unavailable.
    pub(super) fn usage<'a, 'v: 'a>(&'a self, view: &View<'v>) -> Result<Usage<'a>, Gap> {
        let mut usage = Usage { budgets: self, users: BTreeMap::new() };
        if self.is_empty() {
            return Ok(usage);
        }
        let is_unavailable = |node: &Node| {
            // The claims of a cordoned node depend on the clock, which would make the census start over.
            let is_claimed =
                || view.node(node.name()).found().is_some_and(|node| why_unavailable(node, view).is_some());
            Ok([node.bit.on || is_claimed()])
        };
        let [unavailable] =
            &*view.census("unavailable".to_owned(), &Query::all(Kind::Node), is_unavailable)?;
        for node in view.nodes(unavailable) {
            usage.add(node.name(), &node.meta.labels, BudgetUser::Other);
        }
        Ok(usage)
    }
}

pub(super) fn why_unavailable<'a>(node: &'a Node, view: &View<'a>) -> Option<String> {
    let assessment = Assessment::of(Subject::Node(node), view);
    let mut causes: Vec<_> = assessment.holders().map(|claim| claim.id.to_string()).collect();
    if causes.is_empty() && node.bit.on {
        causes.push("an orphaned cordon".to_owned());
    }
    if assessment.ledger.active().any(|hold| hold.failure.is_some()) {
        causes.push("failed".to_owned());
    }
    if causes.is_empty() && is_mid_update(node) {
        causes.push("about to be updated".to_owned());
    }
    if !node.is_ready() {
        causes.push("not Ready".to_owned());
    }
    (!causes.is_empty()).then(|| join(causes))
}

impl<'a> Usage<'a> {
    pub fn add(&mut self, name: &'a str, labels: &'a Labels, user: BudgetUser) {
        for group in self.budgets.groups_of(name, labels) {
            self.users.entry(group).or_default().insert(name, user);
        }
    }

    pub fn users(&self, group: BudgetGroup<'a>) -> impl Iterator<Item = (&'a str, BudgetUser)> {
        self.users.get(&group).into_iter().flatten().map(|(name, user)| (*name, *user))
    }

    /// The groups whose budget the other nodes use up.
    pub fn full_without(&self, node: &'a Node) -> Vec<BudgetGroup<'a>> {
        let is_full = |group: &BudgetGroup<'a>| {
            self.users
                .get(group)
                .is_some_and(|users| users.len() - usize::from(users.contains_key(node.name())) >= group.most)
        };
        self.budgets.groups_of(node.name(), &node.meta.labels).filter(is_full).collect()
    }

    /// The groups that have no room for the node. One that is unavailable already needs none.
    pub fn full_for(&self, node: &'a Node) -> Vec<BudgetGroup<'a>> {
        let mut full = self.full_without(node);
        full.retain(|group| self.users.get(group).is_some_and(|users| !users.contains_key(node.name())));
        full
    }

    pub fn explain(&self, group: BudgetGroup<'a>, view: &View) -> String {
        let budget = match group.domain {
            None => format!("--max-unavailable {}", group.most),
            Some((key, Some(value))) => format!("the budget of {} for {key}={value}", group.most),
            Some((key, None)) => format!("the budget of {} for nodes without {key}", group.most),
        };
        let (ours, others): (Vec<_>, Vec<_>) =
            self.users(group).partition(|(_, user)| *user == BudgetUser::Ours);
        let named = others.iter().map(|(name, _)| {
            let why = view.node(name).found().and_then(|node| why_unavailable(node, view));
            format!("{name} ({})", why.as_deref().unwrap_or("failed"))
        });
        let others = (!others.is_empty()).then(|| first_of(others.len(), named));
        let users: Vec<_> =
            others.into_iter().chain((!ours.is_empty()).then(|| "this run".to_owned())).collect();
        format!("{budget} is used up by {}", users.join(" and by "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_rounds_down_to_at_least_one_node() {
        for (text, nodes, most) in [("10%", 59, 5), ("10%", 3, 1), ("100%", 7, 7), ("9", 3, 9)] {
            let selected = (0..nodes).map(|number| format!("n{number}")).collect();
            assert_eq!(Budgets::new(selected, text.parse().ok(), Vec::new()).max_unavailable, Some(most));
        }
    }

    #[test]
    fn a_budget_that_allows_nothing_or_makes_no_sense_is_an_error() {
        assert!(
            ["0", "0%", "101%", "-1", "1.5", ""].iter().all(|text| text.parse::<MaxUnavailable>().is_err())
        );
        assert!(["rack=0", "rack=a", "=1", ""].iter().all(|text| text.parse::<PerLabel>().is_err()));
    }
}
