"""The fleet on a bad day.

Every node is queued for a driver upgrade, and all are in one pool. Every second one is cordoned for a
NodeMaintenance, and a tenth are still draining 30 pods each, under a disruption budget of their own that allows
nothing. There are as many Deployments as nodes.
"""

from datetime import datetime, timedelta, timezone

import objects
from cluster import Json
from fleet import CORDON, Fleet, Party, name

PODS_WHILE_DRAINING = 30
MCO = "machineconfiguration.openshift.io"
CONFIG = "rendered-worker-1"
WORKER = "node-role.kubernetes.io/worker"
# `doctor` does not yet blame a younger cordon for using up the upgrade's slots.
AN_HOUR_AGO = (datetime.now(timezone.utc) - timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
CORDON_TAINT = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": AN_HOUR_AGO}


class BadFleet(Fleet):
    def cordoned(self) -> dict[str, Party]:
        return {name(number): Party.MAINTENANCE for number in range(0, self.size, 2)}

    def draining(self) -> list[str]:
        return [name(number) for number in self.tenth()]

    def add_node(self, number: int, driver: Json) -> None:
        node, is_draining = name(number), number % 10 == 0
        body = objects.node(node, number)
        body["metadata"]["labels"] |= {objects.STATE_LABEL: "upgrade-required", WORKER: ""}
        body["metadata"]["annotations"] |= {
            f"{MCO}/currentConfig": CONFIG,
            f"{MCO}/desiredConfig": CONFIG,
            f"{MCO}/state": "Done",
        }
        self.api.write("POST", "/api/v1/nodes", body, "kubelet")
        self.add_driver_pod(node, driver, "outdated")
        service = objects.workload(f"service-{number}", {"app": f"service-{number}"})
        self.api.write("POST", "/apis/apps/v1/namespaces/default/deployments", service)
        if number % 2:
            self.add_trainer(f"trainer-{node}", node)
            return
        self.add_maintenance(node, "Draining" if is_draining else "Ready")
        self.patch_node(number, CORDON, "manager")
        self.patch_node(number, {"spec": {"taints": [CORDON_TAINT]}}, "kube-controller-manager")
        if is_draining:
            self.add_pinned_job(node)

    def add_pinned_job(self, node: str) -> None:
        job = f"job-{node}"
        labels = {"app": "trainer", "job": job}
        pods, budgets = "/api/v1/namespaces/default/pods", "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
        for pod in (f"trainer-{node}-{number}" for number in range(PODS_WHILE_DRAINING)):
            self.api.write("POST", pods, objects.pod(pod, node, labels, objects.owner("ReplicaSet", "trainer", "1")))
            # No budget protects a pod that is Pending.
            self.api.write("PATCH", f"{pods}/{pod}/status", objects.running_status(), "kubelet")
        spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"job": job}}}
        self.api.write("POST", budgets, {"metadata": {"name": job}, "spec": spec})
        # No controller runs that would count the pods.
        counts = dict.fromkeys(("expectedPods", "currentHealthy", "desiredHealthy"), PODS_WHILE_DRAINING)
        status = {"observedGeneration": 1, "disruptionsAllowed": 0, **counts}
        self.api.write("PATCH", f"{budgets}/{job}/status", {"status": status})

    def install_operators(self) -> None:
        super().install_operators()
        self.add_kind(MCO, "v1", "MachineConfigPool", "machineconfigpools", "Cluster")
        pool = {
            "apiVersion": f"{MCO}/v1",
            "kind": "MachineConfigPool",
            "metadata": {"name": "worker"},
            "spec": {"nodeSelector": {"matchLabels": {WORKER: ""}}, "configuration": {"name": CONFIG}},
            "status": {"configuration": {"name": CONFIG}},
        }
        self.api.write("POST", f"/apis/{MCO}/v1/machineconfigpools", pool)
