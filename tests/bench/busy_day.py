"""Forecasts on a busy fleet: ten pods on each node, in workloads of five that avoid sharing a node."""

import json
from dataclasses import dataclass

import objects
from cluster import Json
from fleet import Fleet, name
from timing import Sample, Timer, expect, judge, summarize

PODS_ON_A_NODE = 10
REPLICAS = 5
PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


class BusyFleet(Fleet):
    """The first workload of every hundredth node has a budget that allows nothing."""

    def blocked(self) -> list[str]:
        return [name(number) for number in range(self.size) if number % 100 < REPLICAS]

    def add_node(self, number: int, driver: Json) -> None:
        node = name(number)
        self.api.write("POST", "/api/v1/nodes", objects.node(node, number), "kubelet")
        for slot in range(PODS_ON_A_NODE):
            app = f"app-{number // REPLICAS}-{slot}"
            selector = {"matchLabels": {"app": app}}
            apart = [{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]
            pod = objects.pod(f"{app}-{number}", node, {"app": app}, objects.owner("ReplicaSet", app, app))
            pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": str(1 + slot), "memory": "16Gi"}}
            pod["spec"]["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
            self.api.write("POST", PODS, pod)
            if slot == 0:
                # Only a running pod counts for a budget. The others stay Pending on their node, to save time.
                self.api.write("PATCH", f"{PODS}/{app}-{number}/status", objects.running_status(), "kubelet")
            if slot == 0 and number % 100 == 0:
                spec = {"maxUnavailable": 0, "selector": selector}
                self.api.write("POST", BUDGETS, {"metadata": {"name": app}, "spec": spec})
                counts = dict.fromkeys(("expectedPods", "currentHealthy", "desiredHealthy"), REPLICAS)
                self.api.write("PATCH", f"{BUDGETS}/{app}/status", {"status": {"observedGeneration": 1, **counts}})


@dataclass
class BusyDay(Timer):
    fleet: BusyFleet

    def measure(self) -> dict[str, Sample]:
        runs = range(self.runs)
        checks = [self.nodemaint("check", "--all", "--each", "-o", "json", exit_code=5) for _ in runs]
        items = json.loads(checks[0].output)["items"]
        expect("check", {node for item in items for node in item["nodes"]}, self.fleet.blocked())
        dump = self.folder / "busy.json"
        dump.unlink(missing_ok=True)
        self.nodemaint("snapshot", "--pods", str(dump))
        from_the_dump = ("check", "--all", "--each", "-o", "json", "-f", str(dump))
        offline = [self.nodemaint(*from_the_dump, exit_code=5) for _ in runs]
        rows = json.loads(offline[0].output)["items"]
        expect("check -f", [json.dumps(row) for row in rows], [json.dumps(row) for row in items])
        plan = ("drain", name(REPLICAS), "--reason", "bench", "--dry-run")
        return {
            "kubectl get pods -A": summarize([self.kubectl("get", "pods", "-A") for _ in runs]),
            "check --all --each": summarize(checks),
            "check --all --each -f": summarize(offline),
            "drain NODE --dry-run": summarize([self.nodemaint(*plan) for _ in runs]),
        }


def print_table(by_size: dict[int, dict[str, Sample]]) -> None:
    (few, small), (many, large) = min(by_size.items()), max(by_size.items())
    listing = large["kubectl get pods -A"].seconds
    most = {"check --all --each": 1.0, "check --all --each -f": 1.0, "drain NODE --dry-run": 0.5}
    print(f"\n| on {many:,} nodes | time | MiB | ratio | CPU, over that on {few:,} | |")
    print("|---|--:|--:|--:|--:|---|")
    for command, sample in large.items():
        ratio, growth = sample.seconds / listing, sample.cpu_seconds / small[command].cpu_seconds
        is_met = ratio <= most.get(command, 1) and sample.mebibytes <= 256 and growth <= 1.2 * many / few
        verdict = judge(is_met) if command in most else ""
        print(
            f"| `{command}` | {sample.seconds:.2f} s | {sample.mebibytes:.0f} "
            f"| {ratio:.2f} | x{growth:.1f} | {verdict} |"
        )
