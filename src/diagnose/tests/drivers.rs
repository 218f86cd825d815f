//! Driver trouble outside an orderly upgrade, and failed upgrades in bulk.

use super::*;
use crate::testing::NODE;
use crate::testing::objects::{CURRENT, driver_pod, node, pod};
use crate::testing::scenes::{GPU_STATE, OFED_STATE};

fn cannot_unload() -> Cluster {
    let mut driver = failing(driver_pod(Driver::Gpu, NODE, CURRENT), "CrashLoopBackOff");
    driver.init_containers = std::mem::take(&mut driver.containers);
    driver.init_containers[0].name = "k8s-driver-manager".to_owned();
    with_driver(Cluster::new(), Driver::Gpu, 1).labelled(GPU_STATE, "upgrade-done").with(driver)
}

#[test]
fn the_gpu_pods_that_pin_the_old_driver_are_named() {
    let done = Pod { requests_gpu: true, phase: PodPhase::Succeeded, ..pod("done") };
    let cluster = cannot_unload().with(pod("web")).with(done);
    let finding = only(&cluster, "upgrade-stalled");
    assert_says(&commands(&finding)[0], "-c k8s-driver-manager");
    let finding = only(&cluster.with(Pod { requests_gpu: true, ..pod("training") }), "upgrade-stalled");
    assert_says(&finding.evidence, "; pod/training (default) keeps the old driver loaded");
    assert_eq!(commands(&finding), ["describe pod training -n default"]);
}

#[test]
fn a_driver_manager_that_keeps_failing_threatens_an_admins_cordon() {
    assert_eq!(codes(&cannot_unload().cordoned_by("kubectl", &[])), ["upgrade-stalled", "cordon-at-risk"]);
}

#[test]
fn a_driver_pod_that_crashes_at_install_is_reported() {
    for (driver, label) in [(Driver::Gpu, GPU_STATE), (Driver::Ofed, OFED_STATE)] {
        let pod = failing(driver_pod(driver, NODE, CURRENT), "CrashLoopBackOff");
        let logs = format!("logs {} -n default --previous", pod.meta.name);
        let unlabelled = with_driver(Cluster::new(), driver, 1).with(pod);
        for cluster in [unlabelled.clone(), unlabelled.labelled(label, "upgrade-done")] {
            let finding = only(&cluster, "upgrade-stalled");
            assert_says(&finding.evidence, "keeps crashing outside any upgrade");
            assert_eq!(commands(&finding), [logs.as_str()]);
        }
    }
}

#[test]
fn forty_failed_upgrades_with_three_causes_are_three_findings_with_a_bulk_command_each() {
    let mut cluster = with_driver(Cluster::new(), Driver::Gpu, 40);
    let mut names: [Vec<String>; 3] = Default::default();
    for number in 0..40 {
        let name = format!("node-{number:02}");
        let mut failed = node(&name);
        failed.meta.labels.set(GPU_STATE, Some("upgrade-failed"));
        failed.bit = Cluster::new().cordoned_by("gpu-operator", &[GPU_STATE]).node().bit.clone();
        let pod = match number % 3 {
            0 => failing(driver_pod(Driver::Gpu, &name, CURRENT), "CrashLoopBackOff"),
            1 => failing(driver_pod(Driver::Gpu, &name, CURRENT), "ImagePullBackOff"),
            _ => driver_pod(Driver::Gpu, &name, "old"),
        };
        cluster = cluster.with(failed).with(pod);
        names[number % 3].push(name);
    }
    assert_eq!(codes(&cluster), ["upgrade-failed"; 3]);
    for (finding, names) in findings(&cluster).iter().zip(names) {
        let mut retries = commands(finding);
        retries.retain(|command| command.starts_with("nodemaint") && !command.contains("--abort"));
        assert_eq!(retries.len(), 1);
        assert_says(&retries[0], &format!("nodemaint retry {} --driver gpu", names.join(" ")));
    }
}
