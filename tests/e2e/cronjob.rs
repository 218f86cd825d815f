//! docs/deploy/cronjob.yaml, with its service account's token and no kubeconfig.

use serde::Deserialize;

use crate::support::*;

const MANIFEST: &str = include_str!("../../docs/deploy/cronjob.yaml");

/// The arguments of the pod's containers, in the order in which they run.
fn commands() -> Vec<Vec<String>> {
    let cronjob = serde_yaml::Deserializer::from_str(MANIFEST).last().unwrap();
    let pod = &Value::deserialize(cronjob).unwrap()["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    let containers = ["initContainers", "containers"].iter().flat_map(|list| pod[list].as_array().unwrap());
    containers.map(|container| Vec::deserialize(&container["args"]).unwrap()).collect()
}

/// Applies the manifest, and has `container` run each of its commands with the pod's variables. The folder
/// `account` has what the kubelet would mount.
fn frees_only_the_old_orphan(container: impl Fn(&Sandbox, &[(&str, &str)]) -> Invocation) {
    let cluster = Cluster::new();
    let old = node("old").cordoned_with("manager", "nodewright.nvidia.com/cordon_retired", "true");
    cluster.add(old.cordoned_since(7200));
    cluster.orphaned_node("recent");
    let admin = |arguments: &str| cluster.kubectl(arguments).user(&User::admin());
    // The namespace has the server warn of a pod that the restricted standard would refuse.
    admin("apply --warnings-as-errors -f -").stdin(MANIFEST).run().success();
    let may = |right: &str| {
        admin(&format!("auth can-i {right} --as system:serviceaccount:nodemaint:nodemaint")).run().exit
            == Some(0)
    };
    eventually("the bindings are in force", || may("patch nodes") && may("list pods -A"));
    assert!(
        !["delete pods", "create pods --subresource eviction", "get secrets", "delete nodes"]
            .into_iter()
            .any(may)
    );

    let pod = Sandbox::new();
    pod.write("account/token", admin("create token nodemaint -n nodemaint").run().success().stdout);
    pod.write("account/ca.crt", std::fs::read(cluster.ca_file()).unwrap());
    let port = cluster.url().rsplit(':').next().unwrap();
    for arguments in commands() {
        let variables = [("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("KUBERNETES_SERVICE_PORT", port)];
        container(&pod, &variables)
            .args(arguments)
            .run()
            .success()
            .never_says("Warning")
            .never_says("may not");
    }
    assert!(!cluster.node("old").is_cordoned() && cluster.node("recent").is_cordoned());
    cluster.run("history old --shared").stdout_has("system:serviceaccount:nodemaint:nodemaint");
}

#[test]
fn the_manifests_commands_work_with_its_service_account() {
    frees_only_the_old_orphan(|pod, variables| {
        let plain = pod.program(BINARY).env("NODEMAINT_SERVICE_ACCOUNT_DIR", pod.path("account"));
        variables.iter().fold(plain.without_env("HOME"), |run, (name, value)| run.env(name, value))
    });
}

#[test]
#[ignore = "needs the image: .ci/platform-check builds it, and runs this"]
fn the_image_frees_an_orphan_as_the_manifest_runs_it() {
    let [buildah, container] =
        ["NODEMAINT_BUILDAH", "NODEMAINT_CONTAINER"].map(|name| std::env::var(name).expect(name));
    frees_only_the_old_orphan(|pod, variables| {
        let variables: String =
            variables.iter().map(|(name, value)| format!("--env {name}={value} ")).collect();
        let script = format!(
            "mkdir -p -m 777 state && exec {buildah} run --isolation chroot {variables} --env XDG_STATE_HOME=/state \
             --volume $PWD/state:/state --volume $PWD/account:/var/run/secrets/kubernetes.io/serviceaccount:ro \
             {container} -- /kubectl-nodemaint \"$@\""
        );
        pod.shell(&script).arg("container")
    });
}
