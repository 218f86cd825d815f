//! Matches selectors and labels through an index. Each of thousands of pods may ask for its budgets,
//! and each budget for its pods.

use std::collections::{BTreeSet, HashMap};

use super::{Kind, Meta, ObjectRef, Operator, Query, Requirement, Selector, Typed, View};

/// By the text of [`key`].
type Index = HashMap<String, Vec<ObjectRef>>;

/// Without a label, it stands for the whole namespace.
fn key(namespace: &str, label: Option<(&str, &str)>) -> String {
    label.map_or(namespace.to_owned(), |(key, value)| format!("{namespace} {key}={value}"))
}

fn keys_of(meta: &Meta) -> impl Iterator<Item = String> {
    meta.labels.iter().map(Some).chain([None]).map(|label| key(&meta.namespace, label))
}

/// The fewest keys, by `size`, of which every object that `selector` matches has one.
fn keys_for(namespace: &str, selector: &Selector, size: impl Fn(&String) -> usize) -> Vec<String> {
    let keys = |term: &Requirement| -> Vec<String> {
        term.values.iter().map(|value| key(namespace, Some((&term.key, value)))).collect()
    };
    let choices = selector.0.iter().filter(|term| term.operator == Operator::In).map(keys);
    choices
        .min_by_key(|keys| keys.iter().map(&size).sum::<usize>())
        .unwrap_or_else(|| vec![key(namespace, None)])
}

impl<'a> View<'a> {
    /// The objects in the namespace of `selected` whose `selector` matches it, by name.
    pub fn selecting<T: Typed>(
        &self,
        kind: Kind,
        selected: &Meta,
        selector: fn(&T) -> Option<&Selector>,
    ) -> Vec<&'a T> {
        // What cannot be read selects nothing.
        let _ = self.require(Query::all(kind).within(&selected.namespace));
        let index = self.remember(format!("selectors of {kind:?}"), || {
            let all: Vec<_> =
                self.known(kind).filter_map(|(meta, one)| Some((meta, selector(one)?))).collect();
            let mut uses: HashMap<String, usize> = HashMap::new();
            for (meta, selector) in &all {
                let labels =
                    selector.0.iter().flat_map(|term| term.values.iter().map(|value| (&*term.key, &**value)));
                labels.for_each(|label| *uses.entry(key(&meta.namespace, Some(label))).or_default() += 1);
            }
            let mut index = Index::new();
            for (meta, selector) in all {
                for key in
                    keys_for(&meta.namespace, selector, |key| uses.get(key).copied().unwrap_or_default())
                {
                    index.entry(key).or_default().push(meta.reference());
                }
            }
            index
        });
        let matches = |one: &&T| selector(one).is_some_and(|selector| selector.matches(&selected.labels));
        self.filed_under(&index, keys_of(selected)).into_iter().filter(matches).collect()
    }

    /// The objects in `namespace` that `selector` matches and that are `wanted`, by name. `name` stands for `wanted`.
    pub fn selected<T: Typed>(
        &self,
        kind: Kind,
        namespace: &str,
        selector: &Selector,
        (name, wanted): (&str, fn(&T) -> bool),
    ) -> Vec<&'a T> {
        let query = Query::all(kind).within(namespace).labelled(selector.clone());
        let _ = self.require(query.clone());
        let index = self.remember(format!("{name} {kind:?}"), || {
            let mut index = Index::new();
            for (meta, _) in self.known::<T>(kind).filter(|(_, one)| wanted(one)) {
                keys_of(meta).for_each(|key| index.entry(key).or_default().push(meta.reference()));
            }
            index
        });
        let keys = keys_for(namespace, selector, |key| index.get(key).map_or(0, Vec::len));
        self.filed_under(&index, keys)
            .into_iter()
            .filter(|one| query.matches(one))
            .filter_map(T::of)
            .collect()
    }

    fn known<T: Typed + 'a>(&self, kind: Kind) -> impl Iterator<Item = (&'a Meta, &'a T)> {
        self.lookups.borrow_mut().note_kind(kind);
        let objects = self.snapshot.matching(&Query::all(kind)).into_iter();
        objects.filter_map(|object| Some((object.meta(), T::of(object)?)))
    }

    fn filed_under<T: Typed>(&self, index: &Index, keys: impl IntoIterator<Item = String>) -> Vec<&'a T> {
        let names: BTreeSet<_> = keys.into_iter().filter_map(|key| index.get(&key)).flatten().collect();
        names.into_iter().filter_map(|name| T::of(self.snapshot.get(name)?)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};

    use super::*;
    use crate::snapshot::{Pod, PodDisruptionBudget};
    use crate::testing::objects::{meta, pod};
    use crate::testing::{Cluster, for_all};

    #[test]
    fn the_index_finds_what_a_scan_finds() {
        let namespace = || select(vec!["a", "b"]);
        let terms =
            subsequence(vec!["app=db", "app in (db,web)", "tier", "!tier", "tier!=1", "tier=2"], 0..3);
        let labels = subsequence(vec![("app", "db"), ("app", "web"), ("tier", "1"), ("tier", "2")], 0..4);
        let budgets = prop::collection::vec((namespace(), terms), 0..6);
        for_all(
            300,
            (budgets, prop::collection::vec((namespace(), labels, any::<bool>()), 0..6)),
            |(budgets, pods)| {
                let mut cluster = Cluster::new();
                for (at, (namespace, terms)) in budgets.into_iter().enumerate() {
                    let meta = Meta {
                        namespace: namespace.into(),
                        ..meta(Kind::PodDisruptionBudget, &at.to_string())
                    };
                    let selector = terms.join(",").parse().ok();
                    cluster = cluster.with(PodDisruptionBudget { meta, selector, ..Default::default() });
                }
                for (at, (namespace, labels, ready_condition)) in pods.into_iter().enumerate() {
                    let mut pod = Pod { ready_condition, ..pod(&at.to_string()) };
                    pod.meta.namespace = namespace.into();
                    labels.into_iter().for_each(|(key, value)| pod.meta.labels.set(key, Some(value)));
                    cluster = cluster.with(pod);
                }
                let (budgets, pods) = (
                    cluster.all::<PodDisruptionBudget>(Kind::PodDisruptionBudget),
                    cluster.all::<Pod>(Kind::Pod),
                );
                let covers = |budget: &PodDisruptionBudget, pod: &Pod| {
                    budget.meta.namespace == pod.meta.namespace
                        && budget.selector.as_ref().unwrap().matches(&pod.meta.labels)
                };
                cluster.decide(|view| {
                    for pod in &pods {
                        let found = view.selecting(
                            Kind::PodDisruptionBudget,
                            &pod.meta,
                            |one: &PodDisruptionBudget| one.selector.as_ref(),
                        );
                        assert_eq!(
                            found,
                            Vec::from_iter(budgets.iter().copied().filter(|budget| covers(budget, pod)))
                        );
                    }
                    for budget in &budgets {
                        let (namespace, selector) =
                            (&budget.meta.namespace, budget.selector.as_ref().unwrap());
                        let found = view.selected::<Pod>(
                            Kind::Pod,
                            namespace,
                            selector,
                            ("ready", |pod| pod.ready_condition),
                        );
                        let scanned =
                            pods.iter().copied().filter(|pod| pod.ready_condition && covers(budget, pod));
                        assert_eq!(found, Vec::from_iter(scanned));
                    }
                });
            },
        );
    }
}
