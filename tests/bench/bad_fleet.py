"""The fleet on a bad day.

Every node is queued for a driver upgrade, and all are in one pool. Every second one is cordoned for a
NodeMaintenance, and a tenth are still draining 30 pods each. There are as many Deployments as nodes.
"""

import objects
from cluster import Json
from fleet import CORDON, Fleet, Party, name

PODS_WHILE_DRAINING = 30
MCO = "machineconfiguration.openshift.io"
CONFIG = "rendered-worker-1"
WORKER = "node-role.kubernetes.io/worker"


class BadFleet(Fleet):
    def cordoned(self) -> dict[str, Party]:
        return {name(number): Party.MAINTENANCE for number in range(0, self.size, 2)}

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
        for pod in range(PODS_WHILE_DRAINING if is_draining else 0):
            self.add_trainer(f"trainer-{node}-{pod}", node)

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
