//! `status` and `doctor` for a weekly review: filters, columns, and the GPUs that are out of service.

use crate::support::*;

const DAY: i64 = 24 * 3600;

pub fn fleet() -> Cluster {
    let cluster = Cluster::new();
    let gpus = json!({"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": "8"}});
    let gpu_node =
        |name| node(name).label("example.com/rack", &format!("rack-of-{name}")).status(gpus.clone());
    cluster.add_all([
        gpu_node("free"),
        gpu_node("fixing"),
        gpu_node("old").cordoned_by("kubectl").cordoned_since(30 * DAY),
        gpu_node("undated").cordoned_by("mystery"),
    ]);
    cluster.orphaned_node("lost");
    for name in ["nm-1", "nm-2"] {
        cluster.node_in_maintenance(name, "example.com");
        cluster.patch_status(Kind::Node, name, gpus.clone());
    }
    cluster.run("cordon fixing old --holder hw-team --reason fan --for 5d --yes").success();
    cluster
}

#[test]
fn filters_narrow_the_list_and_leave_the_totals() {
    let cluster = fleet();
    for (flags, wanted) in [
        ("--verdict orphaned,unverified", &["lost", "undated"][..]),
        ("--verdict free", &["free"]),
        ("--holder hw-team", &["fixing", "old"]),
        ("--holder manual --holder maintenance", &["nm-1", "nm-2", "old"]),
        ("--holder mystery", &["undated"]),
        ("--holder hw", &[]),
        ("--older-than 7d", &["old"]),
        ("--older-than 7d --verdict orphaned", &[]),
    ] {
        let status = cluster.run(&format!("status {flags} -o json")).success();
        assert_eq!(status.column("name"), wanted, "{flags}");
        assert_eq!(status.json()["nodeCount"], 7);
    }
    let old = cluster.run("status --older-than 7d").success();
    old.stdout_has("1 node matches the filter").stderr_has("age is not known").stderr_has("undated");
    cluster.run("status --verdict stuck").code(2).says("orphaned");
}

#[test]
fn a_watch_keeps_to_its_filter_and_shows_a_node_that_leaves_it() {
    let cluster = fleet();
    let mut watch = cluster.nodemaint("status -w --holder hw-team").spawn();
    watch.wait_for("fixing");
    cluster.cordon_as("kubectl", "free");
    cluster.run("uncordon fixing --holder hw-team --yes").success();
    watch.wait_until("its second row", |output| output.stdout.matches("fixing").count() == 2);
    assert!(watch.so_far().stdout.lines().all(|line| !line.starts_with("free")));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_watch_shows_a_node_once_it_is_old_enough() {
    let cluster = Cluster::new();
    cluster.add_all([
        node("aging").cordoned_by("kubectl").cordoned_since(50),
        node("old").cordoned_by("kubectl").cordoned_since(DAY),
    ]);
    cluster.nodemaint("status -w --older-than 1m").spawn().wait_for("aging");
}

#[test]
fn labels_users_and_expiries_are_columns() {
    let cluster = fleet();
    let wide = cluster.run("status fixing -o wide -L example.com/rack,absent").success();
    let row = |start: &str| wide.stdout.lines().find(|line| line.starts_with(start)).unwrap();
    for (header, cell) in
        [("USER", "operator"), ("EXPIRES", "in "), ("RACK", "rack-of-fixing"), ("ABSENT", "<none>")]
    {
        assert!(row("fixing")[row("NAME").find(header).unwrap()..].starts_with(cell), "{header}\n{wide}");
    }
    let item = cluster.run("status fixing -o json -L example.com/rack,absent").item("fixing");
    assert_eq!(item["labels"], json!({"example.com/rack": "rack-of-fixing"}));
}

#[test]
fn gpus_out_of_service_are_counted_for_each_holder() {
    let cluster = fleet();
    let by_holder = json!({"hold/hw-team": 16, "maintenance": 16, "manual": 8, "program/mystery": 8});
    let gpus = cluster.run("status -o json").json()["gpus"].clone();
    assert_eq!(gpus, json!({"total": 48, "outOfService": 40, "lost": 0, "byHolder": by_holder}));
    cluster.run("status").stdout_has("GPUs out of service: 40 of 48, held by hold/hw-team (16)");
}

#[test]
fn an_ignored_code_is_neither_listed_nor_a_failure_and_hides_no_other() {
    let sandbox = Sandbox::new();
    let codes = |flags: &str| sandbox.run(&format!("doctor --demo -o json {flags}")).column("code");
    let all = codes("");
    for ignored in &all {
        let mut wanted: Vec<_> = all.iter().filter(|code| *code != ignored).cloned().collect();
        let mut left = codes(&format!("--ignore {ignored}"));
        wanted.sort();
        left.sort();
        assert_eq!(left, wanted);
    }
    let none = sandbox.run(&format!("doctor --demo --ignore {}", all.join(","))).success();
    none.stdout_has(&format!("No findings. --ignore leaves out {} findings.", all.len()));
    sandbox.run("doctor --demo --ignore long-cordons").code(2).says("long-cordon");
}
