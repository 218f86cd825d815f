use super::*;
use crate::forecast::{Effect, Gate};
use crate::snapshot::{Deployment, ResourceQuota};

fn two_members() -> Cluster {
    let member = |app, node| replica(app, 0, node).labelled("quorum", "yes");
    fleet(&["a", "b", "c"]).with(member("one", "a")).with(member("two", "b"))
}

#[test]
fn the_pods_under_one_budget_are_one_service() {
    assert_eq!(rows(&forecast(&two_members(), "a")), ["replicaset/one outage"]);
    assert_eq!(rows(&forecast(&two_members().with(budget("quorum=yes", 2, 1)), "a")), [""; 0]);
    assert_eq!(rows(&forecast(&two_members().with(budget("quorum=yes", 2, 1)), "a b")), [""; 0]);
    let of_the_namespace = PodDisruptionBudget { selector: Some(Selector::default()), ..budget("all", 2, 1) };
    assert_eq!(rows(&forecast(&two_members().with(of_the_namespace), "a")), ["replicaset/one outage"]);
}

#[test]
fn a_canary_is_no_service_of_its_own() {
    let version = |name: &str, key: &str, node| {
        replica("web", usize::from(node == "a"), node).labelled(key, name).owned_by(
            "apps/v1",
            "ReplicaSet",
            &format!("web-{name}"),
        )
    };
    for (key, wanted) in
        [("rollouts-pod-template-hash", &[][..]), ("track", &["replicaset/web-new maybe outage"])]
    {
        let cluster = fleet(&["a", "b"]).with(version("new", key, "a")).with(version("old", key, "b"));
        assert_eq!(rows(&forecast(&cluster, "a")), wanted);
    }
}

#[test]
fn an_operators_budget_passes_the_gate_until_it_has_seen_a_cordon() {
    let instance = |number, node| replica("db", number, node).owned_by("example.com/v1", "Database", "db");
    let cluster = fleet(&["a", "b"]).with(instance(1, "a").labelled("role", "primary")).with(budget(
        "role=primary",
        1,
        0,
    ));
    assert_eq!(
        rows(&forecast(&cluster, "a")),
        ["database/db likely blocked"],
        "a lone instance cannot hand over"
    );

    let cluster = cluster.with(instance(2, "b"));
    assert_eq!(rows(&forecast(&cluster, "a")), ["database/db maybe blocked"]);
    assert!(Gate::default().passes(&forecast(&cluster, "a")));

    let mut cordoned = machine("a", 8, 8);
    cordoned.bit.on = true;
    assert!(!Gate::default().passes(&forecast(&cluster.with(cordoned), "a")));
}

#[test]
fn the_gate_fails_only_on_its_effects() {
    let forecast = forecast(&two_members(), "a");
    assert!(!Gate::default().passes(&forecast));
    assert!(Gate::on(vec![Effect::Blocked, Effect::NoRoom]).passes(&forecast));
}

fn lone_replica(names: &[&str]) -> Cluster {
    let deployment = Deployment {
        replicas: 1,
        surges: true,
        is_settled: true,
        ..objects::deployment("web", "app", "web")
    };
    let pod =
        replica("web", 0, "a").labelled("pod-template-hash", "1").owned_by("apps/v1", "ReplicaSet", "web-1");
    fleet(names).with(deployment).with(pod)
}

fn with_surge(cluster: &Cluster) -> Forecast {
    let rules = DrainRules { surges: true, ..DrainRules::allowing_all() };
    cluster.decide(|view| Forecast::of(&DrainOrder::together(&nodes("a", view)), &rules, view))
}

#[test]
fn surge_is_promised_only_on_proof_and_tried_in_doubt() {
    assert!(forecast(&lone_replica(&["a", "b"]), "a").consequences[0].can_surge);
    assert_eq!(rows(&with_surge(&lone_replica(&["a", "b"]))), [""; 0]);
    assert_eq!(with_surge(&lone_replica(&["a"])).surges.evicted.len(), 1);

    let mut full = machine("b", 0, 0);
    full.meta.labels.set("karpenter.sh/nodepool", Some("default"));
    let growing = lone_replica(&["a"]).with(full);
    assert!(forecast(&growing, "a").consequences.iter().all(|one| !one.can_surge));
    assert_eq!(rows(&with_surge(&growing)), ["deployment/web maybe blocked"]);
    assert_eq!(with_surge(&growing).surges.restarted.len(), 1);
}

#[test]
fn a_full_quota_rules_out_a_surge() {
    let quota = ResourceQuota {
        meta: meta(Kind::ResourceQuota, "team"),
        left: vec![("pods".to_owned(), 0)],
        is_scoped: false,
    };
    let cluster = lone_replica(&["a", "b"]).with(quota);
    assert!(!forecast(&cluster, "a").consequences[0].can_surge);
    assert!(
        with_surge(&cluster).consequences[0].evidence.ends_with("the quota team would refuse a second pod")
    );
}

#[test]
fn a_quota_that_has_been_lowered_refuses_the_replacement() {
    let quota = |left, is_scoped| ResourceQuota {
        meta: meta(Kind::ResourceQuota, "team"),
        left: vec![("cpu".to_owned(), left)],
        is_scoped,
    };
    let cluster = fleet(&["a", "b"]).with(replica("web", 0, "a")).with(replica("web", 1, "b"));
    assert_eq!(rows(&forecast(&cluster.clone().with(quota(0, false)), "a")), [""; 0]);
    assert_eq!(rows(&forecast(&cluster.clone().with(quota(-1, false)), "a")), ["replicaset/web no-room"]);
    assert_eq!(rows(&forecast(&cluster.with(quota(-1, true)), "a")), ["replicaset/web maybe no-room"]);
}

#[test]
fn a_budget_over_different_programs_makes_no_quorum() {
    let part = |name, node| {
        replica(name, 0, node).labelled("release", "shop").labelled("app.kubernetes.io/name", name)
    };
    let cluster =
        fleet(&["a", "b"]).with(part("db", "a")).with(part("web", "b")).with(budget("release=shop", 2, 1));
    assert_eq!(rows(&forecast(&cluster, "a")), ["replicaset/db outage"]);
}
