"""The harness's own controls. A scenario that breaks a node proves nothing unless the node really breaks."""

from .. import host
from ..checks import expect, expect_equal, wait_until
from ..cluster import Cluster
from ..gpus import wait_for_gpus
from ..scenario import scenario_on_cluster


@scenario_on_cluster(nodes=1)
def each_control_does_what_it_says(cluster: Cluster) -> None:
    routes = cluster.attempt(host.program("ip"), "route").expect_success().stdout
    expect_equal("the routes", [line.split()[0] for line in routes.splitlines()], ["10.200.0.0/24"])

    control(cluster, "gpus", "n1", "8")
    wait_for_gpus(cluster, "n1", healthy=8)

    control(cluster, "kubelet", "n1", "stop")
    expect(not kubelet_answers(cluster), "a stopped kubelet answers")
    control(cluster, "gpus", "n1", "3", "--unhealthy=1")
    control(cluster, "kubelet", "n1", "start")
    wait_for_gpus(cluster, "n1", healthy=3, unhealthy=1)

    control(cluster, "link", "n1", "cut")
    expect(not kubelet_answers(cluster), "a kubelet answers over a cut link")
    control(cluster, "link", "n1", "restore")
    wait_until("the kubelet answers again", lambda: kubelet_answers(cluster))

    control(cluster, "containerd", "n1", "kill")
    expect(not containerd_answers(cluster), "a killed containerd answers")
    cluster.node("n1").kubelet.expect_running()
    control(cluster, "containerd", "n1", "start")
    wait_until("containerd answers again", lambda: containerd_answers(cluster))


@scenario_on_cluster(nodes=1)
def the_command_of_a_run_can_reboot_its_node(cluster: Cluster) -> None:
    old_boot_id = cluster.boot_id("n1")
    reboot = 'cluster reboot "$NODE" --down-for 3 --no-wait'

    cluster.nodemaint("run", "n1", "--reason=test", "--reboot", "--settle=0", "--yes", "--", "sh", "-c", reboot)

    expect(cluster.boot_id("n1") != old_boot_id, "the run ended before its node had rebooted")
    expect_equal("the verdict after the run", cluster.verdict("n1"), "free")


def control(cluster: Cluster, *arguments: str) -> None:
    cluster.attempt("cluster", *arguments).expect_success()


def kubelet_answers(cluster: Cluster) -> bool:
    health = "--raw=/api/v1/nodes/n1/proxy/healthz/ping"
    return cluster.attempt("kubectl", "get", health, "--request-timeout=3s").exit_code == 0


def containerd_answers(cluster: Cluster) -> bool:
    return cluster.node("n1").machine.succeeds("ctr", "--connect-timeout=1s", "version")
