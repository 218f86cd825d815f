//! From which driver version to which an upgrade goes.

use crate::rules::upgrade::{Driver, Versions};
use crate::snapshot::{ControllerRevision, DaemonSet, DriverPolicy, Image, Kind, Node, Pod, Taint};
use crate::testing::objects::{CURRENT, driver_daemonset, driver_pod, meta, policy};
use crate::testing::{Cluster, NODE, minutes_ago};

const OLD: &str = "nvcr.io/nvidia/driver:570.86.15-ubuntu22.04";
const NEW: &str = "nvcr.io/nvidia/driver:580.65.06-ubuntu22.04";
const PINNED: &str = "nvcr.io/nvidia/driver@sha256:5700000000000000";
const LABEL: &str = "nvidia.com/cuda.driver-version.full";

fn images(reference: &str) -> Vec<Image> {
    vec![Image::new("main", reference)]
}

/// A node with no driver pod, whose DaemonSet has the image `wanted`.
fn upgrading(driver: Driver, state: &str, wanted: &str) -> Cluster {
    let mut daemonset = DaemonSet { images: images(wanted), ..driver_daemonset(driver).0 };
    daemonset.meta.labels = driver_pod(driver, NODE, CURRENT).meta.labels;
    Cluster::new().with_operator(driver).with(daemonset).labelled(driver.state_label(), state)
}

fn gpu_pod(revision: &str, image: &str) -> Pod {
    Pod { images: images(image), ..driver_pod(Driver::Gpu, NODE, revision) }
}

fn earlier_revision(revision: i64, image: &str) -> ControllerRevision {
    let meta = meta(Kind::ControllerRevision, &format!("gpu-driver-r{revision}"));
    ControllerRevision { meta, revision, images: images(image) }
}

fn versions(driver: Driver, cluster: &Cluster) -> String {
    cluster.decide(|view| Versions::of(driver, cluster.node(), view)).short().unwrap_or_default()
}

#[test]
fn a_version_is_a_tag_without_its_kernel_and_system() {
    for (driver, image, wanted) in [
        (Driver::Gpu, "mirror:5000/driver:570.86.15-rhcos4.17", "?->570.86.15"),
        (Driver::Gpu, "driver:550.54.15-grid-ubuntu22.04@sha256:ab", "?->550.54.15"),
        (Driver::Gpu, "driver:580-6.8.0-52-generic-ubuntu24.04", "?->580"),
        (Driver::Gpu, "driver:latest", ""),
        (Driver::Gpu, "driver:20260101-ubuntu22.04", ""),
        (Driver::Gpu, "mirror:500/driver", ""),
        (Driver::Gpu, PINNED, ""),
        (Driver::Ofed, "mofed:23.10-0.5.5.0-ubuntu22.04-amd64", "?->23.10-0.5.5.0"),
        (
            Driver::Ofed,
            "doca-driver:25.01-0.6.0.0-0-5.15.0-91-generic-ubuntu22.04-amd64",
            "?->25.01-0.6.0.0-0",
        ),
        (Driver::Ofed, "doca-driver:doca3.1.0-25.07-0.9.7.0-0-rhel9.4-arm64", "?->doca3.1.0-25.07-0.9.7.0-0"),
        (Driver::Ofed, "mofed-5.6-1.0.3.3:ubuntu20.04-amd64", ""),
    ] {
        assert_eq!(versions(driver, &upgrading(driver, "pod-restart-required", image)), wanted, "{image}");
    }
}

#[test]
fn the_old_version_comes_from_the_best_evidence_and_is_never_guessed() {
    let queued = || upgrading(Driver::Gpu, "upgrade-required", NEW);
    let failed = || upgrading(Driver::Gpu, "upgrade-failed", NEW);
    let replaced = || failed().with(gpu_pod(CURRENT, NEW));
    let mut with_a_sidecar = gpu_pod("old", OLD);
    with_a_sidecar.images = vec![Image::new("proxy", "envoy:100.1"), Image::new("nvidia-driver-ctr", OLD)];
    let (whole, half, same) = ("570.86.15->580.65.06", "?->580.65.06", "580.65.06->580.65.06");
    for (name, cluster, wanted) in [
        ("the old pod", queued().with(gpu_pod("old", OLD)).labelled(LABEL, "535.1"), whole),
        ("a sidecar", queued().with(with_a_sidecar), whole),
        ("a digest", queued().with(gpu_pod("old", PINNED)), half),
        ("a digest and a label", queued().with(gpu_pod("old", PINNED)).labelled(LABEL, "570.86.15"), whole),
        ("other settings", failed().with(gpu_pod("old", NEW)).with(earlier_revision(0, OLD)), same),
        ("a request", queued().with(gpu_pod(CURRENT, NEW)).with(earlier_revision(1, OLD)), same),
        ("the new pod alone", replaced(), half),
        ("the old label", replaced().labelled(LABEL, "570.86.15"), whole),
        ("the new label", replaced().labelled(LABEL, "580.65.06"), half),
        ("one revision", replaced().with(earlier_revision(1, OLD)), whole),
        (
            "two that differ",
            replaced().with(earlier_revision(0, "d:550.1")).with(earlier_revision(1, OLD)),
            half,
        ),
        ("no pod", upgrading(Driver::Gpu, "pod-restart-required", NEW).with(earlier_revision(1, OLD)), whole),
    ] {
        assert_eq!(versions(Driver::Gpu, &cluster), wanted, "{name}");
    }
}

#[test]
fn a_label_of_the_new_branch_is_not_the_old_version() {
    let precompiled = "driver:580-6.8.0-52-generic-ubuntu24.04";
    let cluster =
        upgrading(Driver::Gpu, "validation-required", precompiled).with(gpu_pod(CURRENT, precompiled));
    assert_eq!(versions(Driver::Gpu, &cluster.labelled(LABEL, "580.65.06")), "?->580");
}

#[test]
fn a_pod_that_is_older_than_the_cordon_replaced_no_earlier_revision() {
    let mut pod = gpu_pod(CURRENT, NEW);
    pod.meta.creation_timestamp = Some(minutes_ago(60));
    let taint =
        Taint { key: Node::CORDON_TAINT.to_owned(), time_added: Some(minutes_ago(5)), ..Taint::default() };
    let cluster = upgrading(Driver::Gpu, "validation-required", NEW).with(pod).with(earlier_revision(1, OLD));
    let cluster = cluster.cordoned_by("gpu-operator", &[]).edit_node(|node| node.taints = vec![taint]);
    assert_eq!(versions(Driver::Gpu, &cluster), "?->580.65.06");
}

#[test]
fn the_policy_counts_only_where_the_daemonset_shows_no_image() {
    let newer = DriverPolicy { driver_version: "590.44.01".to_owned(), ..policy(Driver::Gpu, |_| {}) };
    for (image, wanted) in
        [(NEW, "570.86.15->580.65.06"), (PINNED, "570.86.15->?"), ("", "570.86.15->590.44.01")]
    {
        let cluster = upgrading(Driver::Gpu, "upgrade-required", image).with(gpu_pod("old", OLD));
        assert_eq!(versions(Driver::Gpu, &cluster.with(newer.clone())), wanted, "{image}");
    }
}
