"""`run` by its default flags, on nodes that really break, reboot and start pods."""

import json
import time
from collections.abc import Callable

from .. import manifests
from ..checks import expect, expect_equal, wait_until
from ..cluster import Cluster, Json, is_ready
from ..commands import RunningCommand
from ..gpus import RESOURCE, set_gpus, wait_for_gpus
from ..observers import ReadyPodsWatch
from ..scenario import scenario_on_cluster

# `--settle` is 45 s. A run that took its node for back would have released it by now.
PAST_SETTLING_SECONDS = 60
EXIT_STOPPED = 4
GPUS = 4


@scenario_on_cluster(nodes=2)
def a_dead_container_runtime_stops_a_rollout_at_its_first_node(cluster: Cluster) -> None:
    run = start_run(cluster, ["n1", "n2"], 'cluster containerd "$NODE" kill')
    wait_until_verifying(cluster, run, "n1")

    def check() -> None:
        expect_equal("the nodes that the command ran on", ran_on(cluster), ["n1"])
        expect_still_verifying(cluster, run, "n1")
        expect(not cluster.is_cordoned("n2"), "n2 is cordoned")

    keep_checking_past_settling(check)
    expect(not is_ready(cluster.get("node", "n1")), "n1 reads Ready without its container runtime")
    stop_with_nothing_done(cluster, run, "n1")
    expect_equal("the nodes that the command ran on", ran_on(cluster), ["n1"])
    expect_equal("the verdict on n2", cluster.verdict("n2"), "free")


@scenario_on_cluster(nodes=2)
def a_node_that_loses_its_gpus_stays_held_even_if_its_kubelet_had_just_restarted(cluster: Cluster) -> None:
    nodes = ["n1", "n2"]
    for node in nodes:
        set_gpus(cluster, node, GPUS)
    for node in nodes:
        wait_for_gpus(cluster, node, GPUS)
    # The run takes n2 while it reports no GPU, which a count at that moment would take for its usual state.
    set_gpus(cluster, "n2", GPUS, delay_seconds=10)
    cluster.node("n2").kubelet.restart()
    wait_until("n2 offers no GPU", lambda: gpus_of(cluster.get("node", "n2")) == 0)

    # Each node has a run of its own, so that the two waits overlap.
    runs = {node: start_run(cluster, [node], 'cluster gpus "$NODE" 0') for node in ("n2", "n1")}
    for node in nodes:
        wait_until_verifying(cluster, runs[node], node)

    def check() -> None:
        for node in nodes:
            expect_still_verifying(cluster, runs[node], node)

    keep_checking_past_settling(check)
    for node in nodes:
        expect_equal(f"the GPUs of {node}", gpus_of(cluster.get("node", node)), 0)
        stop_with_nothing_done(cluster, runs[node], node)


@scenario_on_cluster(nodes=1)
def a_short_reboot_is_waited_for_without_being_announced(cluster: Cluster) -> None:
    set_gpus(cluster, "n1", GPUS)
    wait_for_gpus(cluster, "n1", GPUS)
    # After the boot the GPUs come well after the node itself.
    set_gpus(cluster, "n1", GPUS, delay_seconds=5)
    old_boot_id = cluster.boot_id("n1")
    version = json.loads(cluster.kubectl("get", "--raw=/api/v1/nodes").stdout)["metadata"]["resourceVersion"]
    watch = cluster.start("kubectl", "get", f"--raw=/api/v1/nodes?watch=true&resourceVersion={version}")

    start_run(cluster, ["n1"], 'cluster reboot "$NODE" --down-for 10 --no-wait').wait().expect_success()

    wait_until("the watch shows the release", lambda: at_its_release(watch) is not None)
    released = at_its_release(watch) or {}
    expect(released["status"]["nodeInfo"]["bootID"] != old_boot_id, "n1 was released before it had rebooted")
    expect_equal("the GPUs of n1 at its release", gpus_of(released), GPUS)
    expect_equal("the nodes that the command ran on", ran_on(cluster), ["n1"])
    expect_equal("the verdict after the run", cluster.verdict("n1"), "free")


@scenario_on_cluster(nodes=3)
def two_replicas_have_a_ready_pod_at_every_moment_of_a_rollout(cluster: Cluster) -> None:
    term = {"labelSelector": manifests.selector("web"), "topologyKey": "kubernetes.io/hostname"}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster.apply(manifests.deployment("web", replicas=2, containers=[manifests.slow_container()], affinity=apart))

    for flags in ([], ["--max-parallel=2"]):
        nodes = [pod["spec"]["nodeName"] for pod in cluster.wait_for_ready_pods(2, "--selector=app=web")]
        watch = ReadyPodsWatch(cluster, "web")
        cluster.nodemaint("run", *nodes, "--drain", *flags, "--settle=0", "--reason=test", "--yes", "--", "true")
        expect_equal(f"the fewest ready pods with the flags {flags}", watch.fewest_ready(), 1)


def start_run(cluster: Cluster, nodes: list[str], script: str) -> RunningCommand:
    command = ["sh", "-ec", f'echo "$NODE" >>ran; {script}']
    flags = [f"--reason=test of {' '.join(nodes)}", "--yes", "--output=json"]
    return cluster.start("kubectl", "nodemaint", "run", *nodes, *flags, "--", *command)


def ran_on(cluster: Cluster) -> list[str]:
    return (cluster.folder.home / "ran").read_text().split()


def gpus_of(node: Json) -> int:
    return int(node["status"]["allocatable"].get(RESOURCE, 0))


def phases_on(cluster: Cluster, node: str) -> list[str | None]:
    status = cluster.start("kubectl", "nodemaint", "status", node, "--output=json").wait().expect_success()
    return [hold.get("phase") for hold in json.loads(status.stdout)["items"][0].get("holds", [])]


def wait_until_verifying(cluster: Cluster, run: RunningCommand, node: str) -> None:
    def is_verifying() -> bool:
        run.expect_running()
        return phases_on(cluster, node) == ["verifying"]

    wait_until(f"the command has succeeded on {node}", is_verifying)


def expect_still_verifying(cluster: Cluster, run: RunningCommand, node: str) -> None:
    run.expect_running()
    expect_equal(f"the phases of the holds on {node}", phases_on(cluster, node), ["verifying"])
    expect(cluster.is_cordoned(node), f"{node} is not cordoned")


def keep_checking_past_settling(check: Callable[[], None]) -> None:
    """That nothing happens can only be seen by letting time pass."""
    deadline = time.monotonic() + PAST_SETTLING_SECONDS
    while time.monotonic() < deadline:
        time.sleep(3)
        check()


def stop_with_nothing_done(cluster: Cluster, run: RunningCommand, held_node: str) -> None:
    run.process.terminate()
    result = run.wait()
    expect(result.exit_code == EXIT_STOPPED, f"expected exit {EXIT_STOPPED} after SIGTERM:\n{result}")
    outcomes = [node["outcome"] for node in json.loads(result.stdout)["results"]]
    expect("done" not in outcomes, f"a node is called done:\n{result}")
    expect_equal(f"the verdict on {held_node}", cluster.verdict(held_node), "held")
    expect(cluster.is_cordoned(held_node), f"{held_node} is not cordoned after the run")


def at_its_release(watch: RunningCommand) -> Json | None:
    """The watched node as it was when its cordon was first lifted."""
    watch.expect_running()
    was_cordoned = False
    # Whatever follows the last line break is an event that is still being written.
    for line in watch.stdout().split("\n")[:-1]:
        node: Json = json.loads(line)["object"]
        if node["spec"].get("unschedulable"):
            was_cordoned = True
        elif was_cordoned:
            return node
    return None
