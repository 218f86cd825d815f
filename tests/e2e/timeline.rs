//! The timeline in `why`.

use crate::support::*;

const DAY: i64 = 24 * 3600;

fn timeline(cluster: &Cluster, name: &str) -> Vec<Value> {
    cluster.run(&format!("why {name} -o json")).success().item(name)["timeline"].as_array().unwrap().clone()
}

#[test]
fn a_timeline_is_exact_only_where_something_recorded_the_time() {
    let cluster = Cluster::new();
    cluster.add(node("dated").cordoned_since(DAY).cordoned_by("kubectl"));
    cluster.hand_cordoned_node("undated");
    let first = &timeline(&cluster, "dated")[0];
    assert_eq!((&first["source"], &first["exact"]), (&json!("taint"), &json!(true)));
    assert_eq!(first["time"], cluster.node("dated")["spec"]["taints"][0]["timeAdded"]);
    let mut guesses = timeline(&cluster, "undated");
    guesses.retain(|moment| moment["exact"] == false);
    assert!(guesses.len() == 1 && guesses[0]["source"] == "managedFields", "{guesses:?}");

    cluster.run("cordon dated --reason 'bad fan' --yes").success();
    let moments = timeline(&cluster, "dated");
    let sources = |moments: Vec<Value>| {
        let telling = moments.into_iter().filter(|moment| moment["what"].to_string().contains("bad fan"));
        telling.map(|moment| moment["source"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(sources(moments), ["history"]);
    cluster.annotate(Kind::Node, "dated", HISTORY, None);
    assert_eq!(sources(timeline(&cluster, "dated")), ["hold", "Event of kubectl-nodemaint"]);
}

#[test]
fn events_of_one_second_stay_in_the_order_in_which_they_came() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let (time, reasons) = (ago(600), ["Rebooted", "Starting", "NodeReady", "Cordoned"]);
    for (number, reason) in reasons.iter().enumerate() {
        cluster.add(Draft::new(Kind::Event, &format!("n1.{number}")).merge(json!({
            "involvedObject": {"kind": "Node", "name": "n1"}, "reason": reason, "message": "seen",
            "firstTimestamp": time, "lastTimestamp": time,
        })));
    }
    cluster.add(Draft::new(Kind::Event, "n1.earlier").merge(json!({
        "involvedObject": {"kind": "Node", "name": "n1", "uid": "of-a-deleted-node"}, "lastTimestamp": ago(DAY),
    })));
    let told: Vec<_> = timeline(&cluster, "n1").iter().take(4).map(|moment| moment["what"].clone()).collect();
    assert_eq!(told, reasons.map(|reason| format!("{reason}: seen")));
}

#[test]
fn a_pools_timeline_has_its_own_events_live_and_in_a_snapshot() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("gpu", &["gpu"]);
    cluster.run("cordon gpu --reason 'of the node' --yes").success();
    cluster.run("pool pause gpu --reason 'of the pool' --yes").success();
    cluster.run("pool unpause gpu --yes").success();
    cluster.run("snapshot saved.json").success();
    for source in ["", "-f saved.json"] {
        let why = cluster.run(&format!("why mcp/gpu -o wide {source}")).success();
        why.stdout_has("of the pool").never_says("of the node");
    }
}
