//! Programs that have yet to come to a node, and will then lift its cordon.

use super::*;
use crate::snapshot::UpgradePlan;
use crate::testing::NODE;
use crate::testing::objects::{CURRENT, driver_pod, policy};
use crate::testing::scenes::{Scene, driver_manager_pod};
use crate::testing::{release, take};

fn by_hand() -> Cluster {
    Cluster::new().cordoned_by("kubectl", &[])
}

#[test]
fn driver_manager_lifts_a_cordon_at_the_next_boot_unless_auto_upgrade_is_on() {
    let init_containers = driver_manager_pod(true).init_containers;
    let pod = Pod { init_containers, ..driver_pod(Driver::Gpu, NODE, CURRENT) };
    let on = with_driver(by_hand(), Driver::Gpu, 1).with(pod);
    let off = on.clone().with(policy(Driver::Gpu, |policy| policy.auto_upgrade = Some(false)));
    assert_says(&only(&off, "cordon-at-risk").evidence, "at the node's next boot");
    assert!(codes(&on.annotated("nvidia.com/gpu-driver-upgrade-enabled", "true")).is_empty());
}

#[test]
fn a_plan_is_a_threat_until_it_has_reached_the_node_or_is_kept_off() {
    const LABEL: &str = "plan.upgrade.cattle.io/k3s";
    let plan = UpgradePlan {
        meta: meta(Kind::UpgradePlan, "k3s"),
        cordons: true,
        selector: Some(Selector::exists("k3s")),
        latest_hash: "new".to_owned(),
        ..UpgradePlan::default()
    };
    assert!(codes(&by_hand().with(plan.clone())).is_empty());
    let selected = by_hand().with(plan).labelled("k3s", "");
    let finding = only(&selected.clone().labelled(LABEL, "old"), "cordon-at-risk");
    assert_eq!(commands(&finding), [format!("label node gpu-1 --overwrite {LABEL}=disabled")]);
    for value in ["new", "disabled"] {
        assert!(codes(&selected.clone().labelled(LABEL, value)).is_empty());
    }

    let held = selected.clone().labelled(LABEL, "old").after(take("hw"));
    assert_eq!(held.node().meta.label(LABEL), Some("disabled"));
    assert_eq!(held.after(release("hw")).node().meta.label(LABEL), None);
    let mut server = selected.labelled("node-role.kubernetes.io/control-plane", "true");
    assert_says(&server.run(take("hw")).warnings.concat(), "cannot be told of a hold");
    assert_eq!(server.node().meta.label(LABEL), None);
}

#[test]
fn an_nvsentinel_too_old_to_be_told_is_a_threat() {
    let old = Scene::named("nvsentinel: fault").alone().cordoned_by("kubectl", &[]);
    assert_says(
        &only(&old, "cordon-at-risk").evidence,
        "NVSentinel will lift the cordon when the fault clears",
    );
    assert!(codes(&old.annotated("quarantineHealthEventCordonPreExisting", "True")).is_empty());
}

#[test]
fn rancher_may_lift_a_cordon_but_that_is_not_certain() {
    let cluster = by_hand().labelled("rke.cattle.io/machine", "m");
    let uncordoners = cluster.decide(|view| cluster.assess(&crate::testing::the_node()).uncordoners(view));
    assert!(uncordoners.iter().any(|one| one.name().contains("Rancher")));
    assert!(codes(&cluster).is_empty());
}
