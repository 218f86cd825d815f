"""`doctor`, asked every second: no alarm for what a healthy cluster passes through, and none that comes and goes."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from .. import gpu_operator, kured, manifests
from ..checks import expect, expect_equal, expect_text, wait_until
from ..cluster import Cluster, Json, is_ready
from ..commands import Result
from ..gpus import RESOURCE, set_gpus, wait_for_gpus
from ..observers import sample_every_second
from ..scenario import scenario_on_cluster

DOCTOR = ("kubectl", "nodemaint", "doctor", "--output=json")
FOUND_SOMETHING = 5

# The first three runs end at once, so that the loop begins soon.
CRASH_EVERY_20_SECONDS = "echo >>/state/runs; [ $(wc -l </state/runs) -le 3 ] || sleep 20; exit 1"


@scenario_on_cluster(nodes=2)
def drains_under_a_budget_are_no_finding(cluster: Cluster) -> None:
    """Both pods are always on the node that is drained, so the second must wait for the first one's replacement."""
    kured.install(cluster)
    web = manifests.deployment("web", replicas=2, containers=[manifests.slow_container()])
    cluster.kubectl("cordon", "n2")
    cluster.apply(web, manifests.disruption_budget("web", min_available=1))
    cluster.wait_for_ready_pods(2, "--selector=app=web")
    cluster.kubectl("uncordon", "n2")

    with no_finding(cluster):
        for _ in range(3):
            kured.take(cluster, "n1")
            cluster.kubectl("drain", "n1", "--ignore-daemonsets", "--context=robot")
            cluster.wait_for_ready_pods(2, "--selector=app=web")
            kured.release(cluster, "n1")

            cluster.nodemaint("drain", "n2", "--reason=test", "--yes")
            cluster.wait_for_ready_pods(2, "--selector=app=web")
            cluster.nodemaint("uncordon", "n2", "--yes")


@scenario_on_cluster(nodes=4)
def reboots_are_no_finding_even_while_an_upgrade_is_queued(cluster: Cluster) -> None:
    """Three nodes reboot once each, since three reboots of one node are a finding."""
    rebooting = ["n1", "n2", "n3"]
    gpu_operator.install(cluster, [*rebooting, "n4"])
    set_gpus(cluster, "n1", healthy=8)
    wait_for_gpus(cluster, "n1", healthy=8)
    gpu_operator.set_state(cluster, "n4", "upgrade-required")

    with no_finding(cluster):
        for node in rebooting:
            cluster.node(node).power_off()
        wait_until("the driver's DaemonSet wants no pod on them", lambda: drivers_wanted(cluster) == 1)
        for node in rebooting:
            cluster.join(node)
        wait_until("the driver's DaemonSet wants its pods again", lambda: drivers_wanted(cluster) == 4)
        cluster.wait_for_ready_pods(5, f"--selector=app in (gpu-operator,{gpu_operator.DRIVER})")
        wait_for_gpus(cluster, "n1", healthy=8)


@scenario_on_cluster(nodes=1)
def restarts_of_a_kubelet_are_no_finding(cluster: Cluster) -> None:
    set_gpus(cluster, "n1", healthy=8, delay_seconds=3)
    wait_for_gpus(cluster, "n1", healthy=8)
    # A young node, or a DaemonSet's young pod, would excuse the missing GPUs by itself.
    cluster.kubectl("delete", "daemonset/device-plugin", "--namespace=kube-system", "--cascade=orphan")
    make_ready_since_long_ago(cluster, "n1")

    with no_finding(cluster):
        for _ in range(3):
            cluster.node("n1").kubelet.restart()
            wait_until("the node offers no GPU", lambda: gpus_offered(cluster, "n1") == "0")
            wait_for_gpus(cluster, "n1", healthy=8)

    set_gpus(cluster, "n1", healthy=7, unhealthy=1)
    cluster.kubectl("delete", "daemonset/device-plugin", "--namespace=kube-system", "--cascade=orphan")
    wait_until("a GPU that is really lost is a finding", lambda: bool(findings_in(cluster.start(*DOCTOR).wait())))


@scenario_on_cluster(nodes=2)
def an_orderly_driver_upgrade_and_joining_nodes_are_no_finding(cluster: Cluster) -> None:
    nodes = ["n1", "n2"]
    gpu_operator.install(cluster, nodes)

    with no_finding(cluster):
        cluster.apply(gpu_operator.driver("2"))
        for node in nodes:
            gpu_operator.set_state(cluster, node, "upgrade-required")
        gpu_operator.upgrade(cluster, "n1")
        for node in ("n3", "n4", "n5"):
            cluster.join(node)
        cluster.wait_for_ready_pods(5, f"--selector=app={gpu_operator.DRIVER}")
        gpu_operator.upgrade(cluster, "n2")


@scenario_on_cluster(nodes=1)
def a_holders_crash_loop_is_the_same_finding_in_every_sample(cluster: Cluster) -> None:
    # Just after a boot, a pod may crash until what it needs is up.
    make_ready_since_long_ago(cluster, "n1")
    container = manifests.container(CRASH_EVERY_20_SECONDS, volumeMounts=[{"name": "state", "mountPath": "/state"}])
    kured.install(cluster, containers=[container], volumes=[{"name": "state", "emptyDir": {}}])
    kured.take(cluster, "n1")
    wait_until("the pod has restarted three times", lambda: restarts_of(cluster, "kured") >= 3)

    with sample_every_second(cluster, *DOCTOR) as samples:
        wait_until("it has run, crashed, waited and started again", lambda: restarts_of(cluster, "kured") >= 4)

    answers: Counter[str] = Counter()
    for sample in samples:
        answers[", ".join(f"{found['code']} on {found['object']}" for found in findings_in(sample))] += 1
    expect_equal("the answers, with their counts", dict(answers), {"claim-stalled on node/n1": len(samples)})


@scenario_on_cluster(nodes=2)
def a_drain_of_a_dead_node_says_so_at_once(cluster: Cluster) -> None:
    cluster.apply(manifests.deployment("web", replicas=1, affinity=manifests.preferring("n1")))
    [pod] = cluster.wait_for_ready_pods(1, "--selector=app=web")
    node = pod["spec"]["nodeName"]
    cluster.node(node).power_off()
    wait_until(f"{node} is not Ready", lambda: not is_ready(cluster.get("node", node)))

    drain = ("kubectl", "nodemaint", "drain", node, "--reason=test", "--yes")
    warning = f"{node} is not Ready, and may be dead"
    expect_text(cluster.attempt(*drain, "--dry-run=client").stderr, warning)
    running = cluster.start(*drain)
    wait_until("the drain says that the node is dead", lambda: warning in running.stderr(), seconds=15)
    running.expect_running()
    running.kill()
    # The flag that it names does end the wait.
    cluster.attempt(*drain, "--skip-wait-for-delete-timeout=1").expect_success()


@contextmanager
def no_finding(cluster: Cluster) -> Iterator[None]:
    with sample_every_second(cluster, *DOCTOR) as samples:
        yield
    alarms: Counter[str] = Counter()
    for sample in samples:
        for found in findings_in(sample):
            alarms[f"{found['code']} on {found['object']}: {found['evidence']}"] += 1
    lines = [f"{times} times: {alarm}" for alarm, times in alarms.items()]
    expect(not alarms, f"doctor had findings, in {len(samples)} samples:\n" + "\n".join(lines))


def findings_in(sample: Result) -> list[Json]:
    expect(sample.exit_code in (0, FOUND_SOMETHING), f"doctor failed:\n{sample}")
    findings: list[Json] = json.loads(sample.stdout)["items"]
    return findings


def make_ready_since_long_ago(cluster: Cluster, node: str) -> None:
    """A kubelet keeps that time for as long as the node stays Ready."""
    patch = {"status": {"conditions": [{"type": "Ready", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}
    cluster.kubectl("patch", "node", node, "--subresource=status", f"--patch={json.dumps(patch)}")


def drivers_wanted(cluster: Cluster) -> int:
    return int(cluster.get("daemonset", gpu_operator.DRIVER)["status"]["desiredNumberScheduled"])


def gpus_offered(cluster: Cluster, node: str) -> str:
    return str(cluster.get("node", node)["status"]["allocatable"].get(RESOURCE))


def restarts_of(cluster: Cluster, app: str) -> int:
    restarts = 0
    for pod in cluster.pods(f"--selector=app={app}"):
        for container in pod["status"].get("containerStatuses", []):
            restarts += container["restartCount"]
    return restarts
