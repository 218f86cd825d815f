"""Cordons that nobody is left to lift."""

import json

from .. import manifests
from ..checks import expect, expect_equal, expect_text
from ..cluster import Cluster
from ..gpus import set_gpus, wait_for_gpus
from ..scenario import scenario_on_cluster


@scenario_on_cluster(nodes=2)
def an_orphan_is_reset_and_takes_pods_again(cluster: Cluster) -> None:
    set_gpus(cluster, "n1", healthy=8)
    wait_for_gpus(cluster, "n1", healthy=8)
    leave_orphan(cluster, "n1")
    cluster.kubectl("cordon", "n2", "--context=bob")
    needs_a_gpu = manifests.container(resources={"limits": {"nvidia.com/gpu": 1}})
    cluster.apply(manifests.pod("trainer", containers=[needs_a_gpu]))
    cluster.wait_until_unschedulable("trainer")

    cluster.nodemaint("reset", "--all", "--yes")

    expect_equal("the orphan's verdict", cluster.verdict("n1"), "free")
    expect(cluster.is_cordoned("n2"), "reset lifted a person's cordon")
    [trainer] = cluster.wait_for_ready_pods(1, "--selector=app=trainer")
    expect_equal("the trainer's node", trainer["spec"]["nodeName"], "n1")


@scenario_on_cluster(nodes=2)
def reset_all_leaves_an_orphan_that_is_short_of_gpus(cluster: Cluster) -> None:
    set_gpus(cluster, "n1", healthy=1, unhealthy=7)
    set_gpus(cluster, "n2", healthy=8)
    wait_for_gpus(cluster, "n1", healthy=1, unhealthy=7)
    wait_for_gpus(cluster, "n2", healthy=8)
    leave_orphan(cluster, "n1")
    leave_orphan(cluster, "n2")

    reset = cluster.attempt("kubectl", "nodemaint", "reset", "--all", "--yes")

    expect(cluster.is_cordoned("n1"), "reset --all freed a node with 1 healthy GPU of 8")
    expect_text(reset.stdout + reset.stderr, "n1")
    expect(not cluster.is_cordoned("n2"), "reset --all did not free the healthy orphan beside it")


def leave_orphan(cluster: Cluster, node: str) -> None:
    """Writes what the GPU operator leaves when it ends an upgrade and forgets the uncordon."""
    patch = {
        "metadata": {"labels": {"nvidia.com/gpu-driver-upgrade-state": "upgrade-done"}},
        "spec": {"unschedulable": True},
    }
    as_operator = ["--context=robot", "--field-manager=gpu-operator"]
    cluster.kubectl("patch", "node", node, f"--patch={json.dumps(patch)}", *as_operator)
    expect_equal(f"the verdict of {node}", cluster.verdict(node), "orphaned")
