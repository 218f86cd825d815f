"""Holds under the admission policies."""

import json

from .. import manifests
from ..checks import expect, expect_equal, expect_text, wait_until
from ..cluster import Cluster, is_ready, verdict_in
from ..observers import sample_every_second
from ..scenario import scenario_on_cluster


@scenario_on_cluster(nodes=1)
def a_hold_survives_a_reboot_under_the_policies(cluster: Cluster) -> None:
    cluster.attempt("bash", "-o", "pipefail", "-c", "kubectl nodemaint policy | kubectl apply -f -").expect_success()
    cluster.nodemaint("cordon", "n1", "--context=alice", "--holder=hw-team", "--reason=replace a fan", "--yes")
    wait_until("the API server applies both policies", lambda: policies_apply(cluster))
    cluster.apply(manifests.pod("waiting"))
    cluster.wait_until_unschedulable("waiting")

    with sample_every_second(cluster, "kubectl", "nodemaint", "status", "n1", "--output=json") as samples:
        old_boot_id = cluster.boot_id("n1")
        cluster.node("n1").reboot()
        wait_until("n1 reports a new boot", lambda: cluster.boot_id("n1") != old_boot_id)
        wait_until("n1 is Ready", lambda: is_ready(cluster.get("node", "n1")))

        # Many programs uncordon their node when it comes back. They must get no error, and have no effect.
        by_program = cluster.kubectl("uncordon", "n1", "--context=robot")
        expect_equal("the errors of a program's uncordon", by_program.stderr, "")
        expect(cluster.is_cordoned("n1"), "a program lifted the hold")

        by_person = cluster.attempt("kubectl", "uncordon", "n1", "--context=bob")
        expect_text(by_person.stderr, "hw-team")
        expect(cluster.is_cordoned("n1"), "a person lifted the hold")
    expect_equal("the verdicts meanwhile", {verdict_in(sample) for sample in samples}, {"held"})
    expect_equal("the waiting pod's node", cluster.get("pod", "waiting")["spec"].get("nodeName"), None)

    cluster.nodemaint("uncordon", "n1", "--context=alice", "--holder=hw-team", "--yes")
    expect(not cluster.is_cordoned("n1"), "the release left the cordon on")
    expect_equal("the verdict after the release", cluster.verdict("n1"), "free")
    cluster.wait_for_ready_pods(1, "--selector=app=waiting")


def policies_apply(cluster: Cluster) -> bool:
    """The server needs a moment to load a new policy."""
    uncordon = ["patch", "node", "n1", '--patch={"spec":{"unschedulable":false}}', "--dry-run=server", "--output=json"]
    by_person = cluster.attempt("kubectl", *uncordon, "--context=bob")
    after_program = json.loads(cluster.kubectl(*uncordon, "--context=robot").stdout)
    return by_person.exit_code != 0 and after_program["spec"].get("unschedulable") is True
