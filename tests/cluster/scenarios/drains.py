"""`drain` beside `kubectl drain`: each gets a node with the same workloads, in a namespace named after the node."""

from dataclasses import dataclass

from .. import manifests
from ..checks import expect, expect_equal, wait_until
from ..cluster import Cluster, Json, name_of
from ..commands import RunningCommand
from ..lifecycle import wait_for_service_account
from ..observers import ReadyPodsWatch
from ..scenario import scenario_on_cluster


@dataclass(frozen=True)
class Drainer:
    node: str
    command: tuple[str, ...]


# Unlike kubectl, the plugin ignores DaemonSets by default. A later flag wins over this one.
OURS = Drainer("n1", ("kubectl", "nodemaint", "drain", "n1", "--reason=test", "--yes", "--ignore-daemonsets=false"))
THEIRS = Drainer("n2", ("kubectl", "drain", "n2"))
DRAINERS = (OURS, THEIRS)
SPARE_NODE = "n3"

EVERY_POD = ["agent", "bare", "scratch", "static", "web", "web"]
FLAG_THAT_APP_NEEDS = {"agent": "--ignore-daemonsets", "bare": "--force", "scratch": "--delete-emptydir-data"}


@scenario_on_cluster(nodes=2)
def a_drain_does_what_kubectl_drain_does(cluster: Cluster) -> None:
    for drainer in DRAINERS:
        start_workloads(cluster, drainer.node)
    for drainer in DRAINERS:
        cluster.wait_for_ready_pods(len(EVERY_POD), f"--namespace={drainer.node}")
        wait_for_budget(cluster, drainer.node)

    for drainer in DRAINERS:
        expect_refusal(cluster, drainer, ["agent", "bare", "scratch"])
        for app in FLAG_THAT_APP_NEEDS:
            expect_refusal(cluster, drainer, [app])

    watches = {drainer: ReadyPodsWatch(cluster, "web", namespace=drainer.node) for drainer in DRAINERS}
    drains = {drainer: cluster.start(*drainer.command, *FLAG_THAT_APP_NEEDS.values()) for drainer in DRAINERS}
    for drainer in DRAINERS:
        wait_until_only_the_budget_blocks(cluster, drainer, drains[drainer])

    # Now the replacements have room, and the budgets allow the last evictions.
    cluster.join(SPARE_NODE)
    for drainer in DRAINERS:
        drains[drainer].wait().expect_success()
        expect_equal(f"the pods that stay on {drainer.node}", apps_on(cluster, drainer.node), ["agent", "static"])
        expect(cluster.is_cordoned(drainer.node), f"{drainer.node} is not cordoned after its drain")
    for drainer in DRAINERS:
        moved = cluster.wait_for_ready_pods(3, f"--namespace={drainer.node}", on_node(SPARE_NODE))
        expect_equal(f"the pods that moved from {drainer.node}", apps_of(moved), ["scratch", "web", "web"])
        expect_equal(f"the fewest ready web pods of {drainer.node}", watches[drainer].fewest_ready(), 1)


def start_workloads(cluster: Cluster, node: str) -> None:
    cluster.kubectl("create", "namespace", node)
    wait_for_service_account(cluster, node)
    here = manifests.affinity_for(node)
    here_or_spare = manifests.affinity_for(node, SPARE_NODE)
    empty_dir = [{"name": "scratch", "emptyDir": {}}]
    cluster.apply(
        manifests.deployment("web", replicas=2, affinity=here_or_spare),
        manifests.disruption_budget("web", min_available=1),
        manifests.deployment("scratch", replicas=1, affinity=here_or_spare, volumes=empty_dir),
        manifests.daemon_set("agent", affinity=here),
        manifests.pod("bare", affinity=here),
        namespace=node,
    )
    static_pod = manifests.pod("static")
    static_pod["metadata"]["namespace"] = node
    cluster.node(node).add_static_pod("static", static_pod)


def wait_for_budget(cluster: Cluster, namespace: str) -> None:
    def allows_one() -> bool:
        return bool(cluster.get("pdb", "web", f"--namespace={namespace}")["status"]["disruptionsAllowed"] == 1)

    wait_until(f"the budget in {namespace} allows a disruption", allows_one)


def expect_refusal(cluster: Cluster, drainer: Drainer, apps: list[str]) -> None:
    """Without the flags that these apps need, a drain names just their pods and those flags, and removes nothing."""
    pods_before = pods_on(cluster, drainer.node)
    flags = [flag for app, flag in FLAG_THAT_APP_NEEDS.items() if app not in apps]
    result = cluster.attempt(*drainer.command, *flags)
    expect(result.exit_code != 0, f"a drain was not refused:\n{result}")

    refusal = refusal_in(result.stderr)
    named_pods = [pod for pod in pods_before if name_of(pod) in refusal]
    expect_equal(f"the pods that `{result.command}` refuses", apps_of(named_pods), apps)
    named_flags = [app for app, flag in FLAG_THAT_APP_NEEDS.items() if flag in refusal]
    expect_equal(f"the pods whose flag `{result.command}` asks for", named_flags, apps)

    pods_after = cluster.ready_pods("--all-namespaces", on_node(drainer.node))
    expect_equal("the pods after a refusal", list(map(name_of, pods_after)), list(map(name_of, pods_before)))
    expect(cluster.is_cordoned(drainer.node), f"{drainer.node} is not cordoned after the refusal")


def refusal_in(stderr: str) -> str:
    """Leaves out the plan and the warnings, which name other pods too."""
    for opening in ("refused:", "error:"):
        if opening in stderr:
            return stderr[stderr.index(opening) :]
    return ""


def wait_until_only_the_budget_blocks(cluster: Cluster, drainer: Drainer, drain: RunningCommand) -> None:
    def is_blocked() -> bool:
        drain.expect_running()
        says_so = "disruption budget" in drain.stderr() or "pdb/web" in drain.stderr()
        return says_so and apps_on(cluster, drainer.node) == ["agent", "static", "web"]

    wait_until(f"the drain of {drainer.node} waits for the budget of the last web pod", is_blocked)


def on_node(node: str) -> str:
    return f"--field-selector=spec.nodeName={node}"


def apps_on(cluster: Cluster, node: str) -> list[str]:
    return apps_of(pods_on(cluster, node))


def pods_on(cluster: Cluster, node: str) -> list[Json]:
    return cluster.pods("--all-namespaces", on_node(node))


def apps_of(pods: list[Json]) -> list[str]:
    return sorted(pod["metadata"]["labels"]["app"] for pod in pods)
