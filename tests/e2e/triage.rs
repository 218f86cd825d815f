//! Who holds this node? The commands that only read, live and from a snapshot.

use crate::support::*;

/// Such as `held: hold/operator active, manual active`.
fn summary(item: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let claims = item["claims"].as_array().unwrap().iter();
    let mut claims: Vec<_> = claims.map(|claim| text(&claim["id"]) + " " + &text(&claim["state"])).collect();
    claims.sort();
    format!("{}: {}", text(&item["verdict"]), claims.join(", ")).trim_end_matches(": ").to_owned()
}

/// The verdict and claims of a node or an `mcp/POOL`, as [`summary`] words them.
#[track_caller]
pub fn standing(cluster: &Cluster, subject: &str) -> String {
    summary(&cluster.run(&format!("why {subject} -o json")).success().items()[0])
}

const FLEET: [(&str, &str); 10] = [
    ("by-hand", "held: manual active"),
    ("exposed", "exposed: hold/repair active"),
    ("frozen-1", "free"),
    ("mystery", "unverified: program/mystery-controller unverified"),
    ("orphan", "orphaned: skyhook/retired orphaned"),
    ("rebooting", "held: kured active"),
    ("serviced", "held: maintenance/default/nvidia-operator-serviced active"),
    ("tuned", "held: skyhook/tuning active"),
    ("upgrading", "held: upgrade/gpu active"),
    ("worker-1", "held: mco active"),
];

fn fleet() -> Cluster {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("by-hand");
    cluster.unverified_node("mystery");
    cluster.orphaned_node("orphan");
    cluster.rebooting_node("rebooting");
    cluster.nodewright_node("tuned");
    cluster.upgrading_node("upgrading");
    let shared = cluster.node_in_maintenance("serviced", "ops.example.com");
    cluster.patch(Kind::Maintenance, &shared, json!({"spec": {"additionalRequestors": ["hw.example.com"]}}));
    cluster.pool_with_nodes("worker", &["worker-1"]);
    cluster.start_rollout("worker", "worker-1");
    cluster.add_all([pool("frozen").paused_by("kubectl-patch"), node("frozen-1").in_pool("frozen")]);
    cluster.free_nodes(&["exposed"]);
    cluster.run("cordon exposed --holder repair --reason 'bad fan' --yes").success();
    cluster.uncordon_as("kubectl", "exposed");
    cluster
}

#[test]
fn a_reader_learns_who_holds_each_node_and_pool_and_changes_nothing() {
    let cluster = fleet();
    let read = |arguments: &str| cluster.nodemaint(arguments).user(&User::reader()).run().success();
    cluster.unchanged_by(|| {
        let status = read("status --all -o json");
        for (name, expected) in FLEET {
            assert_eq!(summary(&status.item(name)), expected, "{name}");
            assert_eq!(standing(&cluster, name), expected, "{name}");
        }
        assert_eq!(status.item("worker-1")["pool"], "worker");
        assert_eq!(status.item("upgrading")["upgrades"][0]["state"], "pod-restart-required");
        assert_eq!(status.json()["unread"], Value::Null);

        let requestors = read("requestors list -o json");
        assert_eq!(requestors.column("requestor"), ["ops.example.com", "hw.example.com"]);
        assert_eq!(requestors.column("role"), ["owner", "additional"]);
        assert_eq!(requestors.column("node"), ["serviced"; 2]);
        assert_eq!(read("requestors list orphan -o json").items().len(), 0);

        let pools = read("pool list -o json");
        assert_eq!(summary(&pools.item("frozen")), "held: manual active");
        assert_eq!(summary(&pools.item("worker")), "free");
        assert_eq!(pools.item("worker")["updating"], 1);

        read("status").stdout_has("pod-restart-required").stdout_has("frozen").never_says("frozen-1");
        read("why orphan").stdout_has("skyhook/retired").says("nodemaint reset orphan");
        read("requestors list").stdout_has("hw.example.com");
        read("pool list").stdout_has("1 updating");
    });
}

#[test]
fn every_format_gives_the_same_nodes() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["idle"]);
    cluster.add(node("a").label("rack", "1").cordoned_by("kubectl"));
    cluster.upgrading_node("b");
    let status = |arguments: &str| cluster.run(&format!("status {arguments}")).success();

    assert_eq!(status("-o name").stdout, "node/a\nnode/b\n");
    assert_eq!(status("-o json").column("name"), ["a", "b"]);
    assert_eq!(status("-l rack=1 -o name").stdout, "node/a\n");
    assert_eq!(status("node/idle -o name").stdout, "node/idle\n");
    assert_eq!(
        serde_yaml::from_str::<Value>(&status("a -o yaml").stdout).unwrap(),
        status("a -o json").json()
    );
    status("-o wide").stdout_has("in-place");
}

#[test]
fn a_missing_crd_is_no_error_and_proves_that_its_program_is_gone() {
    let cluster = Cluster::without_crds();
    cluster.hand_cordoned_node("by-hand");
    cluster.orphaned_node("orphan");

    let status = cluster.run("status -o json").success();
    assert_eq!((status.stderr.as_str(), &status.json()["unread"]), ("", &Value::Null));
    assert_eq!(summary(&status.item("by-hand")), "held: manual active");
    assert_eq!(standing(&cluster, "orphan"), "orphaned: skyhook/retired orphaned");
    for list in ["requestors list", "pool list"] {
        assert_eq!(cluster.run(&format!("{list} -o json")).success().items().len(), 0);
        assert_eq!(cluster.run(list).success().stderr_has("No resources found").stdout, "");
    }
}

#[test]
fn a_denied_kind_gives_a_partial_answer_that_says_what_is_missing() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("by-hand");
    cluster.orphaned_node("orphan");
    for kind in [Kind::NodeWright, Kind::Maintenance] {
        let blind = cluster.operator_blind_to(kind);
        let run = |arguments: &str| cluster.nodemaint(arguments).user(&blind).run();
        let status = run("status -o json").success().stderr_has(kind.plural());
        assert_eq!(status.item("by-hand")["verdict"], "held");
        assert_eq!(status.item("orphan")["verdict"], "unverified");
        assert_eq!(status.json()["unread"][0]["resource"], kind.qualified());
        run("why orphan").success().stdout_has("unverified").says(kind.plural());
        cluster.unchanged_by(|| run("reset orphan --yes").code(3).stderr_has(kind.plural()));
    }
}

#[test]
fn a_list_of_a_denied_kind_fails_instead_of_looking_empty() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    for (kind, list) in
        [(Kind::Node, "status"), (Kind::Maintenance, "requestors list"), (Kind::Pool, "pool list")]
    {
        let output = cluster.nodemaint(list).user(&cluster.operator_blind_to(kind)).run();
        output.code(1).stderr_has(kind.plural()).never_says("No resources found");
    }
}

/// Nobody can wait on a file, so that is suggested only live.
fn drop_waits(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !item["command"].as_str().is_some_and(|line| line.contains(" wait ")));
            items.iter_mut().for_each(drop_waits);
        }
        Value::Object(fields) => fields.values_mut().for_each(drop_waits),
        _ => {}
    }
}

/// Ages move on between two runs, and a suggested command repeats `-f`.
fn comparable(output: &Output) -> String {
    let is_age = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.ends_with(['s', 'm', 'h'])
            && word.chars().all(|c| c.is_ascii_digit() || "smh".contains(c))
    };
    let mut answer = output.json();
    drop_waits(&mut answer);
    let text = format!("{answer:#}").replace(" -f saved.json", "");
    let pieces = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    pieces.filter(|piece| !is_age(piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()))).collect()
}

#[track_caller]
fn assert_same_answer(one: &Output, other: &Output) {
    assert!(!one.items().is_empty(), "an empty answer proves nothing\n{one}");
    let (first, second) = (comparable(one), comparable(other));
    let difference = first.lines().zip(second.lines()).find(|(a, b)| a != b);
    assert!(first == second && one.exit == other.exit, "they differ at {difference:?}\n{one}\n{other}");
}

#[test]
fn paging_does_not_change_an_answer() {
    let cluster = fleet();
    let proxy = cluster.proxy();
    proxy.page_size(3);
    let status = cluster.nodemaint("status --all -o json");
    assert_same_answer(&status.clone().run().success(), &status.via(&proxy).run());
    let requests = proxy.requests();
    let later_pages = requests.iter().filter(|page| page.is_about(Kind::Node) && page.is_a_later_page());
    assert_eq!(later_pages.count(), 3);
}

#[test]
fn a_snapshot_gives_the_answers_of_the_cluster_without_the_cluster() {
    let cluster = fleet();
    cluster.failed_upgrade_node("failed");
    cluster.nodemaint("snapshot saved.json").user(&User::reader()).run().success();
    let whys =
        FLEET.iter().map(|(name, _)| *name).chain(["failed", "mcp/frozen"]).map(|name| format!("why {name}"));
    for question in
        ["status --all", "doctor", "requestors list", "pool list"].map(String::from).into_iter().chain(whys)
    {
        let saved = cluster.sandbox().run(&format!("{question} -o json -f saved.json"));
        assert_same_answer(&cluster.run(&format!("{question} -o json")), &saved);
    }
}

#[test]
fn a_snapshot_remembers_what_was_denied() {
    let cluster = Cluster::new();
    cluster.orphaned_node("orphan");
    let blind = cluster.operator_blind_to(Kind::NodeWright);
    let saved = cluster.nodemaint("snapshot").user(&blind).run().success().stderr_has("nodewrights");
    let status = cluster.sandbox().nodemaint("status -o json -f -").stdin(saved.stdout).run().success();
    assert_eq!(status.stderr_has("nodewrights").item("orphan")["verdict"], "unverified");
}

#[test]
fn a_snapshot_holds_no_foreign_annotation_or_environment_value() {
    let cluster = Cluster::new();
    cluster.install(DriverOperator::ofed().requestor_mode());
    let gpu = cluster.upgrading_node("n1");
    cluster.replace(gpu.pod("n1", DriverPod::Starting).env("LICENSE_KEY", "private-1"));
    cluster.add_all([
        pod("web", "n1").env("PASSWORD", "private-2"),
        kured().env("SLACK_HOOK", "private-3"),
        maintenance("n1", "ops.example.com"),
        pool("worker"),
    ]);
    let operator = deployment("gpu-operator/second", json!({"app.kubernetes.io/component": "gpu-operator"}));
    cluster.add(operator.env("TOKEN", "private-4"));
    for kind in Kind::read() {
        for id in cluster.ids(kind) {
            cluster.annotate(kind, &id, "example.com/note", "private-5");
            cluster.annotate(kind, &id, "kubectl.kubernetes.io/last-applied-configuration", "private-6");
        }
    }
    let saved =
        cluster.run("snapshot").success().stdout_has("nvidia-driver-daemonset-n1").stdout_has("kured");
    saved.stdout_has(Driver::REQUESTOR_ID).never_says("private-").never_says(&User::operator().token);
}

#[test]
fn control_characters_from_the_cluster_never_reach_the_terminal() {
    const NOISY: &str = "red\x1b[31m\x07\r\u{9b}\u{202e}end";
    let cluster = Cluster::new();
    let hold = json!({"holder": NOISY, "reason": NOISY, "user": "someone\x1b[2J", "since": ago(60)});
    let holds = json!({"version": 1, "holds": [hold]}).to_string();
    cluster.add_all([
        node("n1").cordoned_with("kubectl-nodemaint", "kubectl-nodemaint/holds", &holds),
        pool("worker").paused_with("kubectl-nodemaint", "kubectl-nodemaint/holds", &holds),
        maintenance("n1", "ops.example.com").joined_by(NOISY),
    ]);
    for command in
        ["status", "why n1", "requestors list", "pool list", "uncordon n1", "cordon n1 --reason x --dry-run"]
    {
        for format in ["", "-o wide", "-o json", "-o yaml"] {
            let output = cluster.run(&format!("{command} {format}")).says("[31m");
            let is_clean =
                !['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}'].iter().any(|c| output.mentions(&c.to_string()));
            output.check(is_clean, "no raw control character");
        }
    }
    assert_eq!(cluster.run("status -o json").item("n1")["holds"][0]["reason"], NOISY);
}
