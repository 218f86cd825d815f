//! The promises of the harness, on which every other test rests.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use crate::support::*;

#[test]
fn a_lease_gets_an_empty_cluster_whatever_the_last_one_left() {
    let cluster = Cluster::new();
    cluster.orphaned_node("orphan");
    cluster.upgrading_node("upgrading").set_validator("upgrading", false);
    cluster.failed_upgrade_node("failed").set_pod("failed", DriverPod::ManagerCrashing);
    cluster.install(DriverOperator::ofed().requestor_mode().dead()).manage("orphan", "", DriverPod::Stale);
    cluster.nodewright_node("tuned");
    cluster.rebooting_node("rebooting");
    cluster.pool_with_nodes("worker", &["member"]);
    cluster.start_rollout("worker", "member");
    cluster.finish_rollout("worker");
    cluster.delete(Kind::Maintenance, &cluster.node_in_maintenance("serviced", "example.com"));
    cluster.add_all([pod("apps/slow", "orphan").slow_to_stop().gpu(), budget("apps/web", "web", 0)]);
    cluster.add(pod("stuck", "orphan").finalizer("example.com/stuck").env("A", "b"));
    assert_eq!(cluster.node("upgrading").bit_writer(), Some("gpu-operator"));

    // Another test may lease this server first; whichever comes to us has been wiped the same way.
    drop(cluster);
    let cluster = Cluster::new();
    for kind in Kind::read() {
        assert_eq!(cluster.ids(kind), [""; 0], "{kind:?}");
    }
}

#[test]
fn two_clusters_of_one_test_are_independent_and_one_may_lack_the_crds() {
    let (full, plain) = (Cluster::new(), Cluster::without_crds());
    full.free_nodes(&["n1"]);
    assert!(!plain.exists(Kind::Node, "n1"));
    for kind in Kind::custom() {
        assert!(full.request("GET", &kind.collection(), &Value::Null).is_ok());
        assert_eq!(plain.request("GET", &kind.collection(), &Value::Null).unwrap_err().code, 404);
    }
}

#[test]
fn the_pod_builders_make_what_kubectl_drain_tells_apart() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    cluster.add_all([pod("web", "n1"), pod("static", "n1").mirror(), cluster.daemon_pod("agent", "n1")]);
    cluster.add_all([
        pod("bare", "n1").bare(),
        pod("cache", "n1").empty_dir(),
        pod("done", "n1").bare().succeeded(),
    ]);
    let drain = cluster.kubectl("drain n1 --ignore-daemonsets");
    drain.clone().run().code(1).says("default/bare").says("default/cache").never_says("default/done");
    drain.args(["--force", "--delete-emptydir-data"]).run().success();
    assert_eq!(cluster.pods_on("n1"), ["default/agent", "default/static"]);
}

#[test]
fn the_operating_role_is_the_reading_role_plus_writes() {
    let set = |role| shipped_rules(role).iter().map(Value::to_string).collect::<BTreeSet<_>>();
    let (read, operate) = (set("nodemaint-read"), set("nodemaint-operate"));
    let is_read =
        |rule: &&String| ["\"get\"", "\"list\"", "\"watch\""].iter().any(|verb| rule.contains(verb));
    assert_eq!(operate.iter().filter(is_read).cloned().collect::<BTreeSet<_>>(), read);
    for kind in Kind::read() {
        for verb in ["get", "list"] {
            assert!(read.contains(&rule(&[verb], kind).to_string()), "{verb} {kind:?}");
        }
    }
}

#[test]
fn users_have_their_rights_and_no_more_and_the_audit_log_names_them() {
    let cluster = Cluster::new();
    let can = |user: &User, what: &str| cluster.kubectl(&format!("auth can-i {what}")).user(user).run().exit;
    assert_eq!(can(&User::operator(), "patch daemonsets/kured -n kube-system"), Some(0));
    assert_eq!(can(&User::operator(), "patch daemonsets/other -n kube-system"), Some(1));
    assert_eq!(can(&User::reader(), "patch nodes"), Some(1));
    let blind = cluster.operator_blind_to(Kind::Skyhook);
    assert_eq!((can(&blind, "list skyhooks"), can(&blind, "list nodewrights")), (Some(1), Some(0)));

    cluster.clear_audit();
    let files = cluster.client_certificate("certified", READERS);
    let mut config = cluster.kubeconfig(&User::operator());
    config["users"][0]["user"] = json!({"client-certificate": files.certificate, "client-key": files.key});
    cluster.kubectl("get nodes").kubeconfig(config).run().success();
    let seen = cluster.audit().into_iter().find(|request| request.resource == "nodes").unwrap();
    assert_eq!((seen.user.as_str(), seen.verb.as_str(), seen.code), ("certified", "list", 200));
    assert!(seen.groups.contains(&READERS.to_owned()) && seen.user_agent.starts_with("kubectl/"), "{seen:?}");
}

#[test]
fn objects_survive_a_restart_and_continue_tokens_do_not_survive_a_compaction() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2"]);
    cluster.unchanged_by(|| cluster.restart_apiserver());
    let page = cluster.request("GET", "/api/v1/nodes?limit=1", &Value::Null).unwrap();
    let next = format!("/api/v1/nodes?limit=1&continue={}", page["metadata"]["continue"].as_str().unwrap());
    cluster.compact();
    assert_eq!(cluster.request("GET", &next, &Value::Null).unwrap_err().code, 410);
}

fn send(proxy: &Proxy, user: &User, line: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(proxy.url().trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let headers =
        format!("authorization: Bearer {}\r\ncontent-type: application/merge-patch+json", user.token);
    write!(stream, "{line} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream
}

/// What comes until `end` does, or until the connection closes.
fn read_until(stream: &mut TcpStream, end: &str) -> String {
    let (mut text, mut byte) = (String::new(), [0]);
    while !text.ends_with(end) && stream.read(&mut byte).unwrap() == 1 {
        text.push(byte[0].into());
    }
    text
}

#[test]
fn the_proxy_faults_only_the_chosen_write_and_passes_credentials_on() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let proxy = cluster.proxy();
    proxy.on(When::write(2), Fault::Throttle(7)).on(When::write(3), Fault::CutAfter);
    let cordon = |user: User| {
        let mut stream = send(&proxy, &user, "PATCH /api/v1/nodes/n1", r#"{"spec":{"unschedulable":true}}"#);
        read_until(&mut stream, "\r\n\r\n")
    };
    assert!(cordon(User::reader()).starts_with("HTTP/1.1 403"));
    assert!(cordon(User::operator()).contains("retry-after: 7"));
    assert!(!cluster.node("n1").is_cordoned());
    assert_eq!(cordon(User::operator()), "");
    assert!(cluster.node("n1").is_cordoned());
    assert_eq!((proxy.writes().len(), proxy.fired()), (3, 2));
}

#[test]
fn the_proxy_shrinks_pages_runs_hooks_and_streams_a_watch_until_it_is_dropped() {
    let cluster = Cluster::new();
    let proxy = cluster.proxy();
    proxy.page_size(1).before(When::read_of(Kind::Node), |api, _| api.free_nodes(&["n1", "n2"]));
    let page =
        read_until(&mut send(&proxy, &User::reader(), "GET /api/v1/nodes?limit=500", ""), "\r\n0\r\n\r\n");
    assert!(page.contains("\"continue\"") && page.contains("\"n1\"") && !page.contains("\"n2\""), "{page}");

    let mut watch = send(&proxy, &User::reader(), "GET /api/v1/nodes?watch=true", "");
    assert!(read_until(&mut watch, "ADDED").ends_with("ADDED"));
    cluster.cordon_as("kubectl", "n2");
    assert!(read_until(&mut watch, "MODIFIED").ends_with("MODIFIED"));
    proxy.drop_connections();
    assert!(!read_until(&mut watch, "\r\n0\r\n\r\n").ends_with("\r\n0\r\n\r\n"));
}

#[test]
fn a_terminal_takes_answers_and_turns_ctrl_c_into_a_signal() {
    let script = r#"test -t 0 && printf 'name? '; read name; echo "hello $name"; read never"#;
    let mut terminal = Sandbox::new().shell(script).terminal();
    terminal.expect("name?").send_line("node").expect("hello node").send(keys::CTRL_C);
    assert_eq!(terminal.wait().signal, Some(Signal::INT.as_raw()));
}

/// Runs a copy of this test as a second test binary, and kills that in mid-test.
#[test]
fn a_killed_test_binary_leaves_no_server_and_no_folder() {
    const VICTIM: &str = "NODEMAINT_E2E_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        let cluster = Cluster::without_crds();
        println!("\nserving {} until killed", cluster.url());
        eventually("the outer test kills this one", || false);
    }
    let sandbox = Sandbox::new();
    let temp = sandbox.path("temp");
    std::fs::create_dir(&temp).unwrap();
    let mut victim = sandbox
        .shell(
            r#"exec "$0" --exact harness::a_killed_test_binary_leaves_no_server_and_no_folder --nocapture"#,
        )
        .arg(std::env::current_exe().unwrap())
        .env(VICTIM, "1")
        .env("TMPDIR", &temp)
        .env("KUBEBUILDER_ASSETS", tool("etcd").parent().unwrap())
        .spawn();
    victim.wait_for("until killed");
    let stdout = victim.so_far().stdout;
    let address = stdout.split_whitespace().find_map(|word| word.strip_prefix("https://")).unwrap();
    let is_empty = |folder: &Path| folder.read_dir().unwrap().next().is_none();
    assert!(TcpStream::connect(address).is_ok() && !is_empty(&temp));

    victim.signal(Signal::KILL);
    eventually("its server and its folder are gone", || {
        TcpStream::connect(address).is_err() && is_empty(&temp)
    });
}
