//! The shared history, and a hold that passes from one person to another.

use crate::support::*;
use crate::triage::standing;

/// With a journal of their own, as on another laptop.
fn colleague(cluster: &Cluster, command: &str) -> Output {
    let state = cluster.sandbox().path("colleague");
    cluster.nodemaint(command).user(&User::colleague()).env("XDG_STATE_HOME", state).run()
}

fn hold(cluster: &Cluster, name: &str) -> Value {
    let text = cluster.node(name).annotation("kubectl-nodemaint/holds").unwrap().to_owned();
    serde_json::from_str::<Value>(&text).unwrap()["holds"][0].clone()
}

#[test]
fn an_override_is_recorded_as_one_in_the_history_the_event_and_the_journal() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    cluster
        .run("uncordon n1 --override manual --reason 'ticket 88' --yes")
        .success()
        .never_says("nobody else");
    cluster.run("snapshot saved.json").success();

    for source in ["", "-f saved.json"] {
        let entries = colleague(&cluster, &format!("history --shared -o json {source}")).success().items();
        let [entry] = &entries[..] else { panic!("{entries:?}") };
        let told = ["user", "action", "overrode", "reason"].map(|field| entry[field].clone());
        assert_eq!(told, [json!("operator"), json!("uncordon"), json!(["manual"]), json!("ticket 88")]);
    }
    // The API server posts Events of its own.
    let ours = cluster.list(Kind::Event).into_iter().find(|event| event["reason"] == "NodemaintUncordon");
    let event = ours.unwrap()["message"].to_string();
    for text in [event, cluster.run("history -o wide").stdout, colleague(&cluster, "why n1 -o wide").stdout] {
        assert!(text.contains("overrode manual") && text.contains("ticket 88"), "{text}");
    }
    colleague(&cluster, "history").says("No resources found");
}

#[test]
fn since_leaves_out_older_entries() {
    let cluster = Cluster::new();
    let old = json!({"version": 1, "entries": [{"time": ago(7200), "user": "last-week", "action": "reset"}]});
    cluster.add(node("n1").annotation(HISTORY, &old.to_string()));
    cluster.run("cordon n1 --reason fan --yes").success();
    assert_eq!(cluster.run("history n1 --shared -o json").column("user"), ["last-week", "operator"]);
    assert_eq!(cluster.run("history n1 --shared --since 1h -o json").column("user"), ["operator"]);
}

#[test]
fn a_colleague_extends_a_hold_and_that_can_be_undone() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    cluster.unchanged_by(|| cluster.run("cordon n1 --for 1h --yes").code(2).says("--reason"));
    cluster.run("cordon n1 --reason 'RMA 4520' --for 14d --yes").success();
    let before = hold(&cluster, "n1");

    let extend = "cordon n1 --holder operator --for 21d --yes";
    colleague(&cluster, extend).success().says("the expiry was");
    let after = hold(&cluster, "n1");
    assert!(["reason", "user", "since"].iter().all(|field| after[field] == before[field]), "{after}");
    assert!(after["changedBy"] == "colleague" && after["expires"].as_str() > before["expires"].as_str());
    cluster.unchanged_by(|| colleague(&cluster, extend).success());

    cluster.unchanged_by(|| cluster.run("undo --yes").code(3));
    colleague(&cluster, "undo --yes").code(3).says("made no change").says("undo 1");
    colleague(&cluster, "undo 1 --yes").success();
    assert_eq!(hold(&cluster, "n1"), before);
}

#[test]
fn an_adopted_cordon_or_hold_ends_with_the_new_hold() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("by-hand");
    cluster.unverified_node("mystery");
    cluster.upgrading_node("upgrading");
    cluster.pool_with_nodes("worker", &["held"]);
    colleague(&cluster, "cordon held --reason 'RMA 4520' --for 1h --pause-pool --yes").success();
    let expires = hold(&cluster, "held")["expires"].clone();

    cluster.unchanged_by(|| {
        cluster.run("cordon upgrading --adopt upgrade/gpu --reason x --yes").code(3);
        cluster.run("cordon by-hand --adopt hold/nobody --reason x --yes").code(3);
    });
    cluster.run("cordon held --adopt hold/colleague --yes").success();
    assert!(hold(&cluster, "held")["reason"] == "RMA 4520" && hold(&cluster, "held")["expires"] == expires);
    assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/operator active");
    cluster.run("cordon mystery --adopt program/mystery-controller --reason x --yes").success();
    cluster.run("cordon by-hand --adopt manual --reason x --yes").success();
    cluster.unchanged_by(|| {
        cluster.run("cordon by-hand --adopt manual --reason x --yes").success();
        cluster.run("undo 3 --yes").code(3).says("adopt");
    });
    for name in ["held", "mystery", "by-hand"] {
        assert_eq!(standing(&cluster, name), "held: hold/operator active");
    }
    assert_eq!(cluster.run("history by-hand --shared -o json").items()[0]["adopted"], json!(["manual"]));

    colleague(&cluster, "uncordon --all --holder operator --yes")
        .success()
        .says("operator took hold/operator");
    assert_eq!(crate::reset::cordoned(&cluster), ["upgrading"]);
    assert!(!cluster.pool("worker").is_paused());
    assert_eq!(cluster.run("history by-hand --shared -o json").items()[1]["takenBy"], "operator");
}

#[test]
fn a_damaged_history_blocks_no_change_and_changes_no_verdict() {
    let cluster = Cluster::new();
    for (name, text) in [("cut", r#"{"version":1,"entr"#), ("newer", r#"{"version":2}"#)] {
        cluster.add(node(name).annotation(HISTORY, text).cordoned_by_nodewright("retired"));
        assert_eq!(standing(&cluster, name), "orphaned: skyhook/retired orphaned");
        cluster.run(&format!("history {name} --shared")).success().stderr_has("may be missing");
    }
    cluster.run("reset --all --yes").success();
    assert!(crate::reset::cordoned(&cluster).is_empty());
    assert_eq!(cluster.run("history --shared -o json").column("object"), ["node/cut"]);
    assert_eq!(cluster.node("newer").annotation(HISTORY), Some(r#"{"version":2}"#));
}

#[test]
fn twenty_writers_at_once_lose_no_entry() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let holders: Vec<_> = (10..30).map(|number| format!("job-{number}")).collect();
    let start = |holder| cluster.nodemaint(&format!("cordon n1 --holder {holder} --reason x --yes")).spawn();
    let running: Vec<_> = holders.iter().map(start).collect();
    running.into_iter().for_each(|process| drop(process.wait().success()));
    let mut recorded = cluster.run("history --shared -o json").column("holder");
    recorded.sort();
    assert_eq!(recorded, holders);
}
