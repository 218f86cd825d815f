"""Plays the GPU operator: its objects are real, and the scenario makes the writes of its upgrade controller."""

import json

from . import manifests
from .checks import wait_until
from .cluster import Cluster, Json, name_of

STATE_LABEL = "nvidia.com/gpu-driver-upgrade-state"
VALIDATOR_LABEL = "nvidia.com/gpu.deploy.operator-validator"
DRIVER = "nvidia-driver-daemonset"
VALIDATOR = "nvidia-operator-validator"
AS_OPERATOR = ("--context=robot", "--field-manager=gpu-operator")


def install(cluster: Cluster, nodes: list[str]) -> None:
    """The operator's own pod starts on the first node, and may move to any other."""
    cluster.apply(cluster_policy_definition())
    cluster.kubectl("wait", "crd/clusterpolicies.nvidia.com", "--for=condition=Established")
    for node in nodes:
        set_labels(cluster, node, {STATE_LABEL: "upgrade-done", VALIDATOR_LABEL: "true"})
    operator = manifests.deployment(
        "gpu-operator", replicas=1, containers=[manifests.slow_container()], affinity=manifests.preferring(nodes[0])
    )
    operator["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/component"] = "gpu-operator"
    validator = manifests.daemon_set(VALIDATOR, nodeSelector={VALIDATOR_LABEL: "true"})
    cluster.apply(cluster_policy(), operator, driver("1"), validator)
    cluster.wait_for_ready_pods(2 * len(nodes) + 1, f"--selector=app in (gpu-operator,{DRIVER},{VALIDATOR})")


def upgrade(cluster: Cluster, node: str) -> None:
    """Takes a queued node through every state. The validator is off the node while the new driver starts."""
    set_state(cluster, node, "cordon-required")
    patch_node(cluster, node, {"spec": {"unschedulable": True}})
    for state in ("wait-for-jobs-required", "pod-deletion-required", "drain-required"):
        set_state(cluster, node, state)
    cluster.kubectl("drain", node, "--ignore-daemonsets", "--context=robot")
    set_state(cluster, node, "pod-restart-required")
    on_node = f"--field-selector=spec.nodeName={node}"
    [old_pod] = cluster.pods(on_node, f"--selector=app={DRIVER}")
    cluster.kubectl("delete", "pod", name_of(old_pod))
    set_labels(cluster, node, {VALIDATOR_LABEL: "false"})
    cluster.wait_for_ready_pods(1, on_node, f"--selector=app={DRIVER}")
    wait_until("the old validator is gone", lambda: not cluster.pods(on_node, f"--selector=app={VALIDATOR}"))
    set_labels(cluster, node, {VALIDATOR_LABEL: "true", STATE_LABEL: "validation-required"})
    cluster.wait_for_ready_pods(1, on_node, f"--selector=app={VALIDATOR}")
    set_state(cluster, node, "uncordon-required")
    patch_node(cluster, node, {"spec": {"unschedulable": False}})
    set_state(cluster, node, "upgrade-done")


def set_state(cluster: Cluster, node: str, state: str) -> None:
    set_labels(cluster, node, {STATE_LABEL: state})


def set_labels(cluster: Cluster, node: str, labels: dict[str, str]) -> None:
    patch_node(cluster, node, {"metadata": {"labels": labels}})


def patch_node(cluster: Cluster, node: str, patch: Json) -> None:
    cluster.kubectl("patch", "node", node, f"--patch={json.dumps(patch)}", *AS_OPERATOR)


def driver(version: str) -> Json:
    container = manifests.slow_container(env=[{"name": "DRIVER_VERSION", "value": version}])
    daemon_set = manifests.daemon_set(DRIVER, containers=[container])
    labels = {"app": DRIVER, "app.kubernetes.io/component": "nvidia-driver"}
    daemon_set["metadata"]["labels"] = labels
    daemon_set["spec"]["template"]["metadata"]["labels"] = labels
    daemon_set["spec"]["updateStrategy"] = {"type": "OnDelete"}
    return daemon_set


def cluster_policy() -> Json:
    policy = {"autoUpgrade": True, "maxUnavailable": "25%", "podDeletion": {}, "drain": {"enable": True}}
    return {
        "apiVersion": "nvidia.com/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "cluster-policy"},
        "spec": {"driver": {"upgradePolicy": policy}},
    }


def cluster_policy_definition() -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "clusterpolicies.nvidia.com"},
        "spec": {
            "group": "nvidia.com",
            "scope": "Cluster",
            "names": {"kind": "ClusterPolicy", "plural": "clusterpolicies"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
