//! `run` takes the nodes of one group together.

use super::{asking, roomy};
use crate::support::*;

/// Two training jobs, each with a worker on two nodes that are not neighbours by name. `idle` has no pod.
fn two_groups() -> Cluster {
    let cluster = Cluster::new();
    cluster.add_all(["idle", "n1", "n2", "n3", "n4"].map(|name| roomy(name, 8).label("rack", name)));
    for (job, node) in [("gpt", "n1"), ("bert", "n2"), ("gpt", "n3"), ("bert", "n4")] {
        let owner = json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": job, "uid": job}});
        let worker = asking(&format!("{job}-{node}"), node, job, "1").owned_by(&Object(owner));
        cluster.add(worker.spec(json!({"restartPolicy": "OnFailure"})));
    }
    cluster
}

const RUN: &str = "run idle n1 n2 n3 n4 --drain --settle 0 --reason firmware";

#[test]
fn the_nodes_of_a_group_are_out_together_where_the_budgets_allow() {
    let cluster = two_groups();
    let plan = |flags: &str| cluster.run(&format!("{RUN} {flags} --dry-run -- true")).success();
    plan("--max-parallel 2").says("both pods stop").never_says("2 times");
    plan("--max-parallel 1").says("2 times, as its nodes drain in turn");
    plan("--max-parallel 2 --max-unavailable 1").says("2 times, as its nodes drain in turn");

    // A command ends only once that of its group's other node has begun.
    let script = r#"touch $NODE.begun
        case $NODE in n1) other=n3;; n3) other=n1;; n2) other=n4;; n4) other=n2;; *) other=$NODE;; esac
        until test -e $other.begun; do sleep 0.1; done"#;
    cluster.sandbox().write("together.sh", script);
    cluster.run(&format!("{RUN} --max-parallel 2 --command-timeout 30s --yes -- sh together.sh")).success();
}
