//! `--contexts` and `--all-contexts`, on two real API servers.

use crate::support::*;

/// A context, a cluster and a user of one name for each pair of an endpoint and a login.
pub fn kubeconfig(entries: &[(&str, Value, Value)]) -> Value {
    let each = |entry: &dyn Fn(&(&str, Value, Value)) -> Value| entries.iter().map(entry).collect::<Value>();
    json!({
        "clusters": each(&|(name, endpoint, _)| json!({"name": name, "cluster": endpoint})),
        "users": each(&|(name, _, login)| json!({"name": name, "user": login})),
        "contexts": each(&|(name, ..)| json!({"name": name, "context": {"cluster": name, "user": name}})),
    })
}

pub fn entry<'a>(name: &'a str, cluster: &Cluster, user: &User) -> (&'a str, Value, Value) {
    (
        name,
        json!({"server": cluster.url(), "certificate-authority": cluster.ca_file()}),
        json!({"token": user.token}),
    )
}

/// Each has a `gpu-1`: orphaned in the east, held in the west.
fn east_and_west() -> (Cluster, Cluster, Value) {
    let (east, west) = (Cluster::new(), Cluster::new());
    east.orphaned_node("gpu-1");
    west.free_nodes(&["gpu-1", "gpu-2"]);
    west.run("cordon gpu-1 --reason fan --yes").success();
    let config =
        kubeconfig(&[entry("prod-east", &east, &User::reader()), entry("prod-west", &west, &User::reader())]);
    (east, west, config)
}

#[test]
fn a_node_of_one_name_in_two_clusters_is_two_rows() {
    let (east, _west, config) = east_and_west();
    let run = |arguments: &str| east.nodemaint(arguments).kubeconfig(config.clone()).run();
    for flag in
        ["--all-contexts", "--contexts prod-east,prod-west", "--contexts 'prod-*' --contexts prod-east"]
    {
        let status = run(&format!("status {flag} -o json")).success();
        assert_eq!(status.column("context"), ["prod-east", "prod-west"]);
        assert_eq!(status.column("name"), ["gpu-1", "gpu-1"]);
        assert_eq!(status.column("verdict"), ["orphaned", "held"]);
        assert_eq!(status.json()["nodeCount"], 3);
    }
    run("status --all-contexts")
        .success()
        .stdout_has("1 of 3 nodes in 2 contexts needs attention; 1 more is out of service as planned.")
        .stdout_has("Next: kubectl nodemaint why gpu-1 --context prod-east");
    assert_eq!(run("status --all-contexts -o name").stdout, "prod-east node/gpu-1\nprod-west node/gpu-1\n");
    assert_eq!(run("doctor --all-contexts -o json").code(5).column("context"), ["prod-east"]);
    run("doctor --all-contexts").code(5).stdout_has("kubectl nodemaint reset gpu-1 --context prod-east");
    assert_eq!(run("history --shared --all-contexts -o json").success().column("context"), ["prod-west"]);

    assert_eq!(run("status gpu-2 --all-contexts -o json").success().column("context"), ["prod-west"]);
    assert_eq!(run("history gpu-2 --shared --all-contexts -o json").success().items().len(), 0);
    run("status gpu-1 gpu-9 --all-contexts").code(1).stdout_has("prod-west").stderr_has("has node/gpu-9");
}

#[test]
fn a_cluster_that_fails_is_one_line_and_hides_no_other() {
    let (east, west, _) = east_and_west();
    let (stalled, reader) = (west.proxy(), User::reader());
    stalled.on(When::any().always(), Fault::Stall);
    let through_the_proxy = ("west", json!({"server": stalled.url()}), json!({}));
    let check = |broken: Option<(&str, Value, Value)>, why: &str| {
        let config = kubeconfig(&Vec::from_iter(broken.into_iter().chain([entry("east", &east, &reader)])));
        let run = |command| {
            let arguments = format!("{command} --contexts west,east --request-timeout 3s");
            east.nodemaint(&arguments).kubeconfig(config.clone()).run().code(1)
        };
        let status = run("status").stdout_has("in 1 of 2 contexts").stdout_has("gpu-1").stderr_has(why);
        assert!(
            status.stderr.starts_with("error: context west: ") && status.stderr.lines().count() == 1,
            "{status}"
        );
        let doctor = run("doctor -o json");
        assert_eq!(doctor.column("code"), ["orphaned-claim"]);
        assert!(
            doctor.json()["contexts"][0]["error"].is_string()
                && doctor.json()["contexts"][1]["error"].is_null()
        );
    };
    check(Some(through_the_proxy), "did not answer within 3s");
    let lists_of_nodes = stalled.requests().iter().filter(|request| request.is_about(Kind::Node)).count();
    assert_eq!(lists_of_nodes, 2, "one for each command: a server that never answered gets no second try");
    check(Some(entry("west", &west, &User::expired())), "rejected your credentials");
    check(Some(entry("west", &west, &User::nobody())), "may not list nodes");
    check(None, "no such context");
    west.stop_apiserver();
    check(Some(entry("west", &west, &reader)), "cannot reach");
    west.start_apiserver();
}

#[test]
fn a_partial_answer_names_its_context() {
    let (east, west, _) = east_and_west();
    let blind = west.operator_blind_to(Kind::Maintenance);
    let config = kubeconfig(&[entry("east", &east, &User::reader()), entry("west", &west, &blind)]);
    let status = east.nodemaint("status --all-contexts -o json").kubeconfig(config).run().success();
    assert_eq!(status.json()["unread"][0]["context"], "west");
    status.stderr_has("context west: the answer may be partial");
}

#[test]
fn credential_plugins_prompt_one_at_a_time() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-1");
    let credential = json!({"kind": "ExecCredential", "status": {"token": User::reader().token}});
    let script = format!(
        "#!/bin/sh\nmkdir prompting || exit 1\nprintf 'Password for %s: ' \"$1\" >&2\nread -r _\nrmdir prompting\necho '{credential}'\n"
    );
    cluster.sandbox().executable("login", &script);
    let entries = ["a", "b"].map(|name| {
        (
            name,
            entry(name, &cluster, &User::reader()).1,
            json!({"exec": {"command": "login", "args": [name]}}),
        )
    });
    let mut terminal = cluster.nodemaint("status --all-contexts").kubeconfig(kubeconfig(&entries)).terminal();
    terminal.expect("Logging in to a").expect("Password for a:").send_line("");
    terminal.expect("Logging in to b").expect("Password for b:").send_line("");
    terminal.wait().success().says("Nobody holds gpu-1");
}

#[test]
fn what_is_for_one_cluster_is_refused_before_any_request() {
    let cluster = Cluster::new();
    for (arguments, message) in [
        ("status --all-contexts --context e2e", "leave out --context"),
        ("--token secret status --all-contexts", "leave out --token"),
        ("doctor --contexts e2e --demo", "leave out -f or --demo"),
        ("status --all-contexts -w", "cannot be used with"),
        ("status --contexts ''", "--contexts is empty"),
        ("history --all-contexts", "add --shared"),
        ("reset --all --all-contexts", "--all-contexts"),
    ] {
        cluster.run(arguments).code(2).stderr_has(message);
    }
    assert_eq!(cluster.audit().len(), 0);
}

#[test]
fn dumps_of_two_clusters_are_never_merged_in_silence() {
    let (east, west, _) = east_and_west();
    let save = |cluster: &Cluster, file: &str, what: &str| {
        east.sandbox().write(file, cluster.kubectl(what).run().success().stdout);
    };
    save(&east, "east.json", "nodemaint snapshot");
    save(&east, "east.yaml", "get nodes -o yaml --show-managed-fields");
    save(&west, "west.json", "nodemaint snapshot");
    save(&west, "gpu-2.yaml", "get node gpu-2 -o yaml");
    east.run("status -f east.json -f west.json").code(1).says("two clusters").says("node/gpu-1");
    east.run("status -f east.json -f gpu-2.yaml").success().stderr_has("no node in common");
    east.run("status -f east.json -f east.yaml").success().never_says("cluster");
}

#[test]
fn two_contexts_of_one_cluster_count_once() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    let mut config = cluster.kubeconfig(&User::operator());
    let twin = json!({"name": "twin", "context": config["contexts"][0]["context"]});
    config["contexts"].as_array_mut().unwrap().push(twin);
    let output = cluster.nodemaint("status --contexts e2e,twin -o json").kubeconfig(config).run().success();
    assert_eq!(output.says("twin is left out").items().len(), 1);
}

#[test]
fn a_lone_cluster_that_fails_is_down_for_prometheus() {
    let cluster = Cluster::new();
    for command in ["status", "doctor"] {
        let failed = cluster.nodemaint(&format!("{command} -o prometheus")).user(&User::expired()).run();
        failed.code(1).stdout_has(&format!("nodemaint_{command}_up 0"));
    }
}
