"""What an eviction does to a Job, where a real kubelet reports how the pod ends."""

import json

from .. import manifests
from ..checks import expect, expect_equal, wait_until
from ..cluster import Cluster, Json, name_of
from ..scenario import scenario_on_cluster


def on_disruption(action: str) -> Json:
    condition = {"type": "DisruptionTarget", "status": "True"}
    return {"rules": [{"action": action, "onPodConditions": [condition]}]}


ON_SIGTERM = {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [143]}}]}
POLICIES: dict[str, Json] = {
    "no-retry": {"backoffLimit": 0},
    "retries": {"backoffLimit": 6},
    "per-index": {"backoffLimitPerIndex": 0, "completionMode": "Indexed", "completions": 1},
    "awaits-no-retry": {"backoffLimit": 0, "podReplacementPolicy": "Failed"},
    "awaits-retries": {"backoffLimit": 6, "podReplacementPolicy": "Failed"},
    "ignores": {"backoffLimit": 0, "podFailurePolicy": on_disruption("Ignore")},
    "counts": {"backoffLimit": 0, "podFailurePolicy": on_disruption("Count")},
    "fails": {"backoffLimit": 6, "podFailurePolicy": on_disruption("FailJob")},
    "by-exit-code": {"backoffLimit": 6, "podFailurePolicy": ON_SIGTERM},
}


def job(name: str, policy: Json, exit_code: int) -> Json:
    script = f"trap 'exit {exit_code}' TERM; while true; do sleep 3600 & wait; done"
    pod: Json = {"containers": [manifests.container(script)], "restartPolicy": "Never"}
    spec = {**policy, "template": manifests.pod_template(name, pod)}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


@scenario_on_cluster(nodes=2)
def an_evicted_job_ends_as_forecast_or_was_a_maybe(cluster: Cluster) -> None:
    drained, spare = (name_of(node) for node in cluster.get("nodes")["items"])
    cluster.kubectl("cordon", spare)
    jobs = [job(f"{name}-{code}", policy, code) for name, policy in POLICIES.items() for code in (0, 143)]
    for code in (0, 143):
        jobs.append(job(f"no-grace-{code}", POLICIES["no-retry"], code))
        jobs[-1]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0
    cluster.apply(*jobs)
    cluster.wait_for_ready_pods(len(jobs))
    jobs.append(job("never-starts", POLICIES["no-retry"], 0))
    jobs[-1]["spec"]["template"]["spec"]["containers"][0]["image"] = "NOT/A/NAME"
    cluster.apply(jobs[-1])
    wait_until("the kubelet refuses the image", lambda: "InvalidImageName" in json.dumps(cluster.get("pods")))
    cluster.kubectl("uncordon", spare)
    wait_until("the spare node takes pods", lambda: not cluster.get("node", spare)["spec"].get("taints"))

    check = cluster.attempt("kubectl", "nodemaint", "check", drained, "--output=json")
    rows = {row["workload"].removeprefix("job/"): row for row in json.loads(check.stdout)["items"]}
    expect_equal("the Jobs that have a row", set(rows), {name_of(one) for one in jobs})
    cluster.nodemaint("drain", drained, "--reason=replace a fan", "--yes")

    wait_until("each Job has ended or has a new pod", lambda: None not in outcomes(cluster).values())
    found = outcomes(cluster)
    wrong = {name: found[name] for name, row in rows.items() if row["certain"] and row["effect"] != found[name]}
    expect_equal("the Jobs that did not end as was certain", wrong, {})
    unannounced = [name for name, row in rows.items() if found[name] == "job-fails" and row["effect"] != "job-fails"]
    expect_equal("the Jobs that failed unannounced", unannounced, [])
    expect(rows["no-retry-143"]["likely"], "a Job with no retry should fail the gate")
    expect(rows["never-starts"]["certain"], "the row of a Job whose pod cannot start should be certain")
    expect_equal("a Job that awaits an exit with 0", found["awaits-no-retry-0"], "complete")


def outcomes(cluster: Cluster) -> dict[str, str | None]:
    """What has become of each Job, in the words of a forecast. None while that is open."""
    found: dict[str, str | None] = {}
    for one in cluster.get("jobs")["items"]:
        conditions = {condition["type"] for condition in one["status"].get("conditions", [])}
        if "Failed" in conditions:
            found[name_of(one)] = "job-fails"
        elif "Complete" in conditions:
            found[name_of(one)] = "complete"
        else:
            found[name_of(one)] = "job-restarts" if one["status"].get("active") else None
    return found
