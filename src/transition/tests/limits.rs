//! Where the evidence is thin, no cordon is lifted; and an override goes no further than it says.

use crate::diagnose::Verdict;
use crate::rules::upgrade::{Driver, Mark};
use crate::snapshot::{GapCause, Kind, Maintenance, MaintenancePhase, Query};
use crate::testing::objects::node_maintenance;
use crate::testing::scenes::{GPU_STATE, OFED_STATE, Scene, driver_manager_pod};
use crate::testing::{Cluster, caller, release, reset, take, the_node};
use crate::transition::{Caller, Ending, Leave, Release, RequestorId};

fn overriding(caller: Caller, ids: &[&str]) -> Release {
    Release::new(the_node(), caller, ids.iter().map(|id| (*id).to_owned()).collect())
}

fn anyone() -> Caller {
    Caller::new("admin", None)
}

#[test]
fn a_label_of_an_uninstalled_operator_does_not_make_a_shared_names_cordon_an_orphan() {
    let cluster = Cluster::new().labelled(OFED_STATE, "upgrade-required").cordoned_by("manager", &[]);
    assert_eq!(cluster.summary(), "unverified: program/manager unverified");
    assert!(cluster.after(reset()).is_cordoned());
}

#[test]
fn a_maintenance_that_never_cordons_explains_no_cordon() {
    let quiet =
        Maintenance { cordon: false, ..node_maintenance("ops.example.com", MaintenancePhase::Ready, None) };
    let mut cluster = Cluster::new().with(quiet.clone()).cordoned_by("manager", &[]).after(take("a"));
    cluster.snapshot.remove(&quiet.meta.reference());
    assert_eq!(cluster.after(release("a")).summary(), "unverified: program/manager unverified");
}

#[test]
fn overriding_a_controller_leaves_the_cordon_that_it_found() {
    let cluster = Scene::named("gpu: at work").alone().annotated(Driver::Gpu.key(Mark::WasCordoned), "true");
    let mut cluster = cluster.cordoned_by("manager", &[]);
    assert_eq!(cluster.run(overriding(anyone(), &["upgrade/gpu"])).ending, Ending::Refused);
    assert!(!cluster.after(overriding(anyone(), &["upgrade/gpu", "program/manager"])).is_cordoned());
}

#[test]
fn only_a_real_claims_id_goes_past_an_unreadable_kind() {
    let mut cluster = Cluster::new().after(take("a")).unreadable(Kind::Maintenance);
    assert_eq!(cluster.run(overriding(caller("a"), &["typo"])).ending, Ending::Refused);
    assert!(!cluster.after(overriding(caller("a"), &["hold/a"])).is_cordoned());
}

#[test]
fn an_override_of_the_cordons_owner_lifts_it_beside_a_program_without_a_claim() {
    let cluster = Cluster::new().with(driver_manager_pod(false)).cordoned_by("kubectl", &[]);
    assert!(!cluster.after(overriding(anyone(), &["manual"])).is_cordoned());
}

#[test]
fn ending_a_runtime_required_cordon_clears_its_annotation_too() {
    let key = "nodewright.nvidia.com/runtimeRequiredCordon";
    let cluster = Cluster::new().annotated(key, "true").cordoned_by("manager", &[key]);
    assert_eq!(cluster.after(overriding(anyone(), &["skyhook-runtime-required"])).summary(), "free");
}

#[test]
fn an_unknown_requestor_is_not_removed_while_it_may_be_the_upgrade() {
    let cluster = Cluster::new().annotated(Driver::Ofed.key(Mark::RequestorMode), "true");
    let cluster = cluster.with(node_maintenance("my.ofed", MaintenancePhase::Ready, Some(false)));
    let leave = Leave::new(the_node(), RequestorId::listed("my.ofed"), anyone(), Vec::new());
    assert_eq!(cluster.unreadable(Kind::Deployment).run(leave).ending, Ending::Refused);
}

#[test]
fn a_kind_that_a_dump_lacks_makes_unverified_only_what_depends_on_it() {
    let without = |kind| {
        let mut cluster = Cluster::new()
            .with_operator(Driver::Gpu)
            .labelled(GPU_STATE, "upgrade-done")
            .cordoned_by("gpu-operator", &[]);
        cluster.snapshot.forget(kind);
        cluster.snapshot.record(Query::all(kind), Some(GapCause::NotInDump));
        cluster.verdict()
    };
    assert_eq!(without(Kind::UpgradePlan), Verdict::Orphaned);
    assert_eq!(without(Kind::Deployment), Verdict::Unverified);
}
