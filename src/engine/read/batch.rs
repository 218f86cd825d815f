//! Turns what decisions asked for into as few requests as will answer it.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, LocalBoxStream, StreamExt};

use crate::cluster::{Cluster, ClusterError, Listing};
use crate::snapshot::{Kind, Operator, Query, Requirement, Selector};

const PARALLEL_READS: usize = 16;
/// The pods of so few nodes are always listed node by node.
const FEW_NODES: usize = 8;
/// Some servers scan every pod to find one node's, and others have an index. This bounds the waste on both.
const PODS_FOR_A_REQUEST: usize = 1000;
/// In one request, whose address must stay short enough for a proxy.
const MOST_SELECTORS: usize = 64;

type Listings<'c> = LocalBoxStream<'c, (Result<Listing, ClusterError>, Query)>;

/// The answers, as they come. Where it is cheaper, one list of all pods answers every question about pods.
pub(super) fn read_all(cluster: &Cluster, queries: BTreeSet<Query>) -> Listings<'_> {
    let (pods, others): (Vec<_>, Vec<_>) = queries.iter().cloned().partition(|query| query.kind == Kind::Pod);
    let nodes = pods.iter().filter(|query| query.node.is_some()).count();
    if nodes <= FEW_NODES {
        return one_by_one(cluster, queries.into_iter().collect());
    }
    let pods = async move {
        match cluster.pods_at_once(&pods, nodes * PODS_FOR_A_REQUEST).await {
            Some(listings) => stream::iter(listings.into_iter().map(Ok).zip(pods)).boxed_local(),
            None => one_by_one(cluster, pods),
        }
    };
    stream::select(stream::once(pods).flatten(), one_by_one(cluster, others)).boxed_local()
}

fn one_by_one(cluster: &Cluster, queries: Vec<Query>) -> Listings<'_> {
    let read = move |query: Query| async move { (cluster.read(&query).await, query) };
    stream::iter(queries).map(read).buffer_unordered(PARALLEL_READS).boxed_local()
}

/// Many questions about single objects become one list, and several about one node's pods become
/// one, since a server may scan every pod for each.
pub(super) fn batch(queries: BTreeSet<Query>) -> BTreeSet<Query> {
    let mut groups: BTreeMap<Query, Vec<Query>> = BTreeMap::new();
    for query in queries {
        groups
            .entry(Query { namespace: None, name: None, node: None, ..query.clone() })
            .or_default()
            .push(query);
    }
    let limit = |wide: &Query| match wide.kind {
        Kind::Pod if wide.labels.is_empty() => usize::MAX,
        Kind::Lease => usize::MAX,
        Kind::Generic => 1,
        Kind::Node => 4 * PARALLEL_READS,
        _ => PARALLEL_READS,
    };
    let choose = |(wide, narrow): (Query, Vec<Query>)| {
        if narrow.len() > limit(&wide) || narrow.contains(&wide) { vec![wide] } else { narrow }
    };
    let whole_node = |query: Query| match (query.kind, &query.node) {
        (Kind::Pod, Some(node)) => Query::all(Kind::Pod).on(node),
        _ => query,
    };
    join_selectors(groups.into_iter().flat_map(choose).map(whole_node))
}

/// Each of many budgets asks for its own pods. Selectors on the same keys in one namespace become one.
fn join_selectors(queries: impl Iterator<Item = Query>) -> BTreeSet<Query> {
    let (mut joined, mut alike) = (BTreeSet::new(), BTreeMap::<_, Vec<Query>>::new());
    for query in queries {
        let terms = query.labels.0.iter().filter(|term| term.operator == Operator::In);
        let keys: BTreeSet<_> = terms.map(|term| term.key.clone()).collect();
        match query {
            Query { kind: Kind::Pod, name: None, node: None, .. } if !keys.is_empty() => {
                alike.entry((query.namespace.clone(), keys)).or_default().push(query);
            }
            other => drop(joined.insert(other)),
        }
    }
    for ((namespace, keys), queries) in alike {
        joined.extend(queries.chunks(MOST_SELECTORS).flat_map(|some| {
            let term = |key: &String| {
                let terms = some.iter().flat_map(|query| &query.labels.0);
                let own = terms.filter(|term| term.key == *key && term.operator == Operator::In);
                let values: BTreeSet<_> = own.flat_map(|term| term.values.iter().cloned()).collect();
                Requirement { key: key.clone(), operator: Operator::In, values: values.into_iter().collect() }
            };
            let labels = Selector(keys.iter().map(term).collect());
            match some {
                [_, _, _, ..] => {
                    vec![Query { namespace: namespace.clone(), labels, ..Query::all(Kind::Pod) }]
                }
                few => few.to_vec(),
            }
        }));
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn for_each_node(count: usize, query: &Query) -> BTreeSet<Query> {
        (0..count).map(|number| query.clone().on(&format!("gpu-{number}"))).collect()
    }

    #[test]
    fn many_reads_of_labelled_pods_become_one_list() {
        let drivers = Query::all(Kind::Pod).labelled(Selector::exists("driver"));
        assert_eq!(batch(for_each_node(500, &drivers)), [drivers.clone()].into());
        assert_eq!(batch(for_each_node(3, &drivers)).len(), 3);
    }

    #[test]
    fn the_pods_of_many_budgets_are_read_in_a_few_lists_that_answer_each() {
        let selector = |job| format!("app=train,job=j{job},!spare").parse().unwrap();
        let asked: BTreeSet<_> =
            (0..200).map(|job| Query::all(Kind::Pod).within("ml").labelled(selector(job))).collect();
        let read = batch(asked.clone());
        assert_eq!(read.len(), 4);
        assert!(asked.iter().all(|query| read.iter().any(|wide| wide.covers(query))));
    }

    #[test]
    fn one_nodes_pods_are_read_once() {
        let pods = Query::all(Kind::Pod).on("gpu-1");
        let labelled = ["driver", "validator"].map(|key| pods.clone().labelled(Selector::exists(key)));
        assert_eq!(batch(labelled.into()), [pods].into());
    }

    #[test]
    fn the_pods_of_many_nodes_stay_queries_of_their_own() {
        assert!(batch(for_each_node(500, &Query::all(Kind::Pod))).iter().all(|query| query.node.is_some()));
    }
}
