//! Turns what decisions asked for into as few requests as will answer it.

use std::collections::{BTreeMap, BTreeSet};

use crate::snapshot::{Kind, Query};

pub(super) const PARALLEL_READS: usize = 16;

/// Many questions about single objects become one list, and several about one node's pods become
/// one, since a server may scan every pod for each. All pods of the cluster are never listed.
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
    fn every_pod_of_the_cluster_is_never_listed() {
        assert!(batch(for_each_node(500, &Query::all(Kind::Pod))).iter().all(|query| query.node.is_some()));
    }
}
