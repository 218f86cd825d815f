//! Turns what decisions asked for into as few requests as will answer it.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, LocalBoxStream, StreamExt};

use crate::cluster::{Cluster, ClusterError, Listing};
use crate::snapshot::{Kind, Query};

const PARALLEL_READS: usize = 16;
/// The pods of so few nodes are always listed node by node.
const FEW_NODES: usize = 8;
/// Some servers scan every pod to find one node's, and others have an index. This bounds the waste on both.
const PODS_FOR_A_REQUEST: usize = 1000;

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
        groups.entry(Query::all(query.kind).labelled(query.labels.clone())).or_default().push(query);
    }
    let limit = |wide: &Query| match wide.kind {
        Kind::Pod if wide.labels.is_empty() => usize::MAX,
        Kind::Lease => usize::MAX,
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
    groups.into_iter().flat_map(choose).map(whole_node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Selector;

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
