"""`drain --surge`, with a readiness probe that a real kubelet runs."""

from .. import manifests
from ..checks import expect_equal, wait_until
from ..cluster import Cluster, name_of
from ..observers import ReadyPodsWatch
from ..scenario import scenario_on_cluster

# The scenario makes this file, so that it decides when a pod is ready.
READY_FILE = "/tmp/ready"


@scenario_on_cluster(nodes=2)
def a_surge_keeps_a_ready_pod_at_every_moment(cluster: Cluster) -> None:
    probe = {"exec": {"command": ["test", "-e", READY_FILE]}, "periodSeconds": 1, "timeoutSeconds": 30}
    cluster.apply(manifests.deployment("web", replicas=1, containers=[manifests.container(readinessProbe=probe)]))
    make_ready(cluster, wait_for_pod(cluster, "status.phase=Running"))
    [old_pod] = cluster.wait_for_ready_pods(1, "--selector=app=web")
    old_node = old_pod["spec"]["nodeName"]
    cluster.kubectl("rollout", "status", "deployment/web")
    watch = ReadyPodsWatch(cluster, "web")

    drain = cluster.start("kubectl", "nodemaint", "drain", old_node, "--surge", "--reason=replace a fan", "--yes")
    new_name = wait_for_pod(cluster, f"status.phase=Running,spec.nodeName!={old_node}")
    # A drain that took a running pod for a ready one would evict the old pod in this time.
    wait_until("the new pod has failed its probe five times", lambda: failed_probes(cluster, new_name) >= 5)
    drain.expect_running()
    make_ready(cluster, new_name)
    drain.wait().expect_success()

    expect_equal("the fewest ready pods during the surge", watch.fewest_ready(), 1)
    [new_pod] = cluster.pods("--selector=app=web")
    expect_equal("the pod that is left", name_of(new_pod), new_name)

    # A plain drain has a gap, which shows that the watch can see one.
    cluster.nodemaint("drain", new_pod["spec"]["nodeName"], "--reason=replace a fan", "--yes")
    expect_equal("the fewest ready pods without --surge", watch.fewest_ready(), 0)


def wait_for_pod(cluster: Cluster, fields: str) -> str:
    selectors = ["--selector=app=web", f"--field-selector={fields}"]
    wait_until(f"there is a pod with {fields}", lambda: cluster.pods(*selectors) != [])
    return name_of(cluster.pods(*selectors)[0])


def make_ready(cluster: Cluster, pod: str) -> None:
    cluster.kubectl("exec", pod, "--", "touch", READY_FILE)


def failed_probes(cluster: Cluster, pod: str) -> int:
    events = cluster.get("events", f"--field-selector=involvedObject.name={pod},reason=Unhealthy")["items"]
    return sum(event["count"] for event in events)
