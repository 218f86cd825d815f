//! Objects of kinds that nodemaint has no model of.

use crate::support::*;

/// Its CRDs are installed for as long as this lives.
struct Fixer<'c>(&'c Cluster);

fn admin(cluster: &Cluster, command: &str, input: &Value) {
    cluster.kubectl(command).stdin(input.to_string()).user(&User::admin()).run().success();
}

impl<'c> Fixer<'c> {
    fn install(cluster: &'c Cluster, kinds: impl IntoIterator<Item = String>) -> Self {
        let crd = |kind: String| {
            let (plural, schema) = (
                kind.to_lowercase() + "s",
                json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
            );
            json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.fixer.example.com"), "labels": {"of": "fixer"}},
                "spec": {
                    "group": "fixer.example.com", "scope": "Cluster", "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": "v7", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
                },
            })
        };
        let crds = Vec::from_iter(kinds.into_iter().map(crd));
        admin(cluster, "create -f -", &json!({"apiVersion": "v1", "kind": "List", "items": crds}));
        admin(cluster, "wait crd -l of=fixer --for condition=Established", &Value::Null);
        Fixer(cluster)
    }

    fn fails_on(&self, name: &str, message: &str) {
        self.0.add(node(name).cordoned_by("fixer"));
        let failed =
            json!({"type": "Failed", "status": "True", "message": message, "lastTransitionTime": ago(7200)});
        let repair = json!({
            "apiVersion": "fixer.example.com/v7", "kind": "Repair", "metadata": {"name": format!("job-{}", name.len())},
            "spec": {"nodeName": name, "password": "hunter2"}, "status": {"conditions": [failed]},
        });
        admin(self.0, "create -f -", &repair);
    }
}

impl Drop for Fixer<'_> {
    fn drop(&mut self) {
        admin(self.0, "delete crd -l of=fixer", &Value::Null);
    }
}

#[test]
fn an_unknown_programs_object_is_quoted_live_from_a_dump_and_from_a_snapshot() {
    let cluster = Cluster::new();
    let fixer = Fixer::install(&cluster, ["Repair".to_owned()]);
    fixer.fails_on("n1", "the BMC \u{1b}[2J does not answer");
    let as_admin = |command: &str| cluster.nodemaint(command).user(&User::admin()).run();
    eventually("discovery has the kind", || as_admin("why n1").mentions("repair/job-2"));
    let saved = as_admin("snapshot").success().never_says("hunter2").stdout;
    cluster.sandbox().write("saved.json", saved);
    let listed =
        cluster.kubectl("get nodes,repairs -o yaml --show-managed-fields").user(&User::admin()).run();
    cluster.sandbox().write("dump.yaml", listed.success().stdout);
    for source in ["", "-f saved.json", "-f dump.yaml"] {
        let why =
            as_admin(&format!("why n1 {source}")).success().says("does not answer").never_says("\u{1b}");
        why.says("kubectl describe repair.fixer.example.com job-2");
        assert_eq!(as_admin(&format!("why n1 {source} -o json")).item("n1")["related"][0]["via"], "name");
        as_admin(&format!("doctor {source}")).code(5).says("claim-stalled").says("does not answer");
    }

    // The released roles may read no such kind.
    cluster.run("why n1").success().says("you may not list them").never_says("does not answer");
    cluster.run("doctor").success();
    let proxy = cluster.proxy();
    proxy.on(When::request("GET", "/repairs").always(), Fault::CutBefore);
    let output = cluster.nodemaint("why n1").user(&User::admin()).via(&proxy).run();
    output.success().says("Not searched for related objects: repair.fixer.example.com");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_related_kind_is_tried_again_as_any_other_and_one_that_stalls_is_given_up() {
    let cluster = Cluster::new();
    let fixer = Fixer::install(&cluster, ["Repair".to_owned()]);
    fixer.fails_on("n1", "the BMC is dead");
    let why = cluster.nodemaint("why n1").user(&User::admin());
    eventually("discovery has the kind", || why.clone().run().mentions("the BMC is dead"));
    let list = || When::request("GET", "/repairs");
    // The pause is longer than a kind may stall.
    for fault in [Fault::Throttle(9), Fault::Status(503), Fault::Status(410), Fault::CutInBody, Fault::Stall]
    {
        let proxy = cluster.proxy();
        proxy.on(list(), fault);
        why.clone().via(&proxy).run().success().says("the BMC is dead");
    }
    for (fault, tries) in [(Fault::Stall, 2), (Fault::Status(403), 1), (Fault::Throttle(3600), 1)] {
        let proxy = cluster.proxy();
        proxy.on(list().always(), fault);
        why.clone().via(&proxy).run().success().says("Not searched for related objects");
        assert_eq!(proxy.fired(), tries, "{fault:?}");
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_requests_are_bounded_however_many_kinds_and_stuck_nodes_there_are() {
    let cluster = Cluster::new();
    let fixer =
        Fixer::install(&cluster, (0..50).map(|at| format!("NodeThing{at}")).chain(["Repair".to_owned()]));
    let requests = |command: &str| {
        let proxy = cluster.proxy();
        cluster.nodemaint(command).user(&User::admin()).via(&proxy).run();
        proxy.requests().len()
    };
    let mut counts = Vec::new();
    for length in 1..=24 {
        fixer.fails_on(&"n".repeat(length), "it broke");
        counts.extend((length % 12 == 0).then(|| requests("doctor")));
    }
    assert!(requests("why n") <= 80 && counts[1] <= counts[0], "{counts:?}");
}

#[test]
fn gpus_that_are_lost_or_that_dra_offers_are_counted() {
    let cluster = Cluster::new();
    cluster.add_all([gpu_node("short"), node("dra").cordoned_by("kubectl")]);
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": ago(7200)});
    cluster.patch_status(
        Kind::Node,
        "short",
        json!({"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": "7"}, "conditions": [ready]}),
    );
    let slice = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "dra"},
        "spec": {
            "driver": "gpu.example.com", "nodeName": "dra", "devices": [{"name": "a"}, {"name": "b"}],
            "pool": {"name": "dra", "generation": 1, "resourceSliceCount": 1},
        },
    });
    admin(&cluster, "create -f -", &slice);
    let status = cluster.nodemaint("status").user(&User::admin()).run();
    admin(&cluster, "delete resourceslice dra", &Value::Null);
    status
        .success()
        .says("1 of 2 nodes needs attention; 1 more is out of service")
        .says("GPUs out of service: 3 of 10")
        .says("1 lost");
    cluster.run("doctor").code(5).says("node-unusable").says("it offers 7 of its 8 nvidia.com/gpu");
}
