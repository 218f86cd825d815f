//! `--max-unavailable` and `--per`. They count every unavailable node, whoever caused it.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::snapshot::{Gap, Kind, Node, View};
use crate::transition::{Report, Stop};
use crate::words::{join, some_of};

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
pub(in crate::transition) struct BudgetGroup<'a> {
    /// A label's key and value. `None` is the selected nodes.
    domain: Option<(&'a str, Option<&'a str>)>,
    pub most: usize,
}

/// The unavailable nodes of each group, each with who or what makes it so, unless this run is at work on it.
pub(in crate::transition) struct Usage<'a> {
    budgets: &'a Budgets,
    users: BTreeMap<BudgetGroup<'a>, BTreeMap<&'a str, Option<String>>>,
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

    fn groups_of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = BudgetGroup<'a>> {
        let most = self.max_unavailable.filter(|_| self.selected.contains(node.name()));
        let domain = |per: &'a PerLabel| BudgetGroup {
            domain: Some((&per.key, node.meta.label(&per.key))),
            most: per.most,
        };
        most.map(|most| BudgetGroup { domain: None, most }).into_iter().chain(self.per.iter().map(domain))
    }

    /// The nodes `under_way` count whether or not their cordons show yet.
    pub(in crate::transition) fn usage<'a, 'v: 'a>(
        &'a self,
        under_way: &BTreeSet<String>,
        view: &View<'v>,
    ) -> Result<Usage<'a>, Gap> {
        let mut usage = Usage { budgets: self, users: BTreeMap::new() };
        if self.is_empty() {
            return Ok(usage);
        }
        for node in view.all::<Node>(Kind::Node).complete()? {
            if under_way.contains(node.name()) {
                usage.reserve(node);
            } else if self.groups_of(node).next().is_some()
                && let Some(why) = why_unavailable(node, view)
            {
                usage.add(node, Some(why));
            }
        }
        Ok(usage)
    }
}

fn why_unavailable<'a>(node: &'a Node, view: &View<'a>) -> Option<String> {
    let assessment = Assessment::of(Subject::Node(node), view);
    let mut causes: Vec<_> = assessment.holders().map(|claim| claim.id.to_string()).collect();
    if causes.is_empty() && node.bit.on {
        causes.push("an orphaned cordon".to_owned());
    }
    if assessment.ledger.active().any(|hold| hold.failure.is_some()) {
        causes.push("failed".to_owned());
    }
    if !node.is_ready() {
        causes.push("not Ready".to_owned());
    }
    (!causes.is_empty()).then(|| join(causes))
}

impl<'a> Usage<'a> {
    fn add(&mut self, node: &'a Node, why: Option<String>) {
        for group in self.budgets.groups_of(node) {
            self.users.entry(group).or_default().insert(node.name(), why.clone());
        }
    }

    /// Counts the node as one that this run is at work on.
    pub fn reserve(&mut self, node: &'a Node) {
        self.add(node, None);
    }

    /// Whether all that use the group's budget are this run's nodes under way.
    pub fn is_only_ours(&self, group: BudgetGroup<'a>) -> bool {
        self.users.get(&group).into_iter().flatten().all(|(_, why)| why.is_none())
    }

    /// The groups that have no room for the node. One that is unavailable already needs none.
    pub fn full_for(&self, node: &'a Node) -> Vec<BudgetGroup<'a>> {
        let is_full = |group: &BudgetGroup<'a>| {
            self.users
                .get(group)
                .is_some_and(|users| users.len() >= group.most && !users.contains_key(node.name()))
        };
        self.budgets.groups_of(node).filter(is_full).collect()
    }

    pub fn users(&self, group: BudgetGroup<'a>) -> impl Iterator<Item = &'a str> {
        self.users.get(&group).into_iter().flat_map(|users| users.keys().copied())
    }

    pub fn explain(&self, group: BudgetGroup<'a>) -> String {
        let budget = match group.domain {
            None => format!("--max-unavailable {}", group.most),
            Some((key, Some(value))) => format!("the budget of {} for {key}={value}", group.most),
            Some((key, None)) => format!("the budget of {} for nodes without {key}", group.most),
        };
        let users = || self.users.get(&group).into_iter().flatten();
        let others = some_of(users().filter_map(|(node, why)| Some(format!("{node} ({})", why.as_ref()?))));
        let ours = users().any(|(_, why)| why.is_none()).then(|| "this run".to_owned());
        let users: Vec<_> =
            Some(others).filter(|others| !others.is_empty()).into_iter().chain(ours).collect();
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
