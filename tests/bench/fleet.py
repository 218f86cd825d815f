"""The benchmark's fleet, and what is true of it."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum

import objects
from cluster import Api, Json

GPU = "gpu-operator"
DRIVER = "nvidia-driver-daemonset"
DAEMON_SETS = f"/apis/apps/v1/namespaces/{GPU}/daemonsets"
ORPHAN_KEY = "nodewright.nvidia.com/cordon_retired"
CORDON: Json = {"spec": {"unschedulable": True}}


class Party(Enum):
    """Who has cordoned a node, with the verdict that follows."""

    ORPHAN = ("skyhook/retired", "orphaned")
    PERSON = ("manual", "held")
    UPGRADE = ("upgrade/gpu", "held")
    MAINTENANCE = ("maintenance/", "held")
    STRANGER = ("program/mystery", "unverified")

    def __init__(self, claim: str, verdict: str) -> None:
        self.claim, self.verdict = claim, verdict


def name(number: int) -> str:
    return f"gpu-{number:05}"


def party(number: int) -> Party | None:
    """One node in fifty. The orphans among them are also among the tenth that `reset` is timed on."""
    chosen = list(Party)[number // 50 % len(Party)]
    return chosen if number % 50 == (0 if chosen is Party.ORPHAN else 1) else None


def in_parallel(work: Callable[[int], None], numbers: Iterable[int]) -> None:
    pool = ThreadPoolExecutor(8)
    try:
        list(pool.map(work, numbers))
    finally:
        pool.shutdown(cancel_futures=True)


class Fleet:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.size = len(api.node_names())

    def cordoned(self) -> dict[str, Party]:
        return {name(number): found for number in range(self.size) if (found := party(number))}

    def tenth(self) -> range:
        return range(0, self.size, 10)

    def grow(self, size: int) -> None:
        if self.size == 0:
            self.install_operators()
        driver = objects.owner(
            "DaemonSet", DRIVER, self.api.read(f"{DAEMON_SETS}/{DRIVER}")["metadata"]["uid"]
        )
        in_parallel(lambda number: self.add_node(number, driver), range(self.size, size))
        self.api.write(
            "PATCH", f"{DAEMON_SETS}/{DRIVER}/status", {"status": {"desiredNumberScheduled": size}}
        )
        self.size = size

    def orphan_a_tenth(self) -> None:
        in_parallel(lambda number: self.set_orphaned(number, True), self.tenth())

    def restore(self) -> None:
        in_parallel(lambda number: self.set_orphaned(number, party(number) is Party.ORPHAN), self.tenth())

    def set_orphaned(self, number: int, orphaned: bool) -> None:
        patch = {
            "metadata": {"annotations": {ORPHAN_KEY: "true" if orphaned else None}},
            "spec": {"unschedulable": orphaned or None},
        }
        self.patch_node(number, patch, "manager")

    def patch_node(self, number: int, patch: Json, manager: str) -> None:
        self.api.write("PATCH", f"/api/v1/nodes/{name(number)}", patch, manager)

    def add_node(self, number: int, driver: Json) -> None:
        node = name(number)
        self.api.write("POST", "/api/v1/nodes", objects.node(node, number), "kubelet")
        self.add_driver_pod(node, driver, "current")
        self.add_trainer(f"trainer-{node}", node)
        match party(number):
            case Party.ORPHAN:
                self.set_orphaned(number, True)
            case Party.PERSON:
                self.patch_node(number, CORDON, "kubectl")
            case Party.UPGRADE:
                self.patch_node(
                    number, {"metadata": {"labels": {objects.STATE_LABEL: "drain-required"}}, **CORDON}, GPU
                )
            case Party.MAINTENANCE:
                self.add_maintenance(node)
                self.patch_node(number, CORDON, "manager")
            case Party.STRANGER:
                self.patch_node(number, CORDON, "mystery")

    def add_driver_pod(self, node: str, driver: Json, revision: str) -> None:
        pods = f"/api/v1/namespaces/{GPU}/pods"
        labels = {**objects.DRIVER_LABELS, "controller-revision-hash": revision}
        self.api.write("POST", pods, objects.pod(f"{DRIVER}-{node}", node, labels, driver))
        self.api.write("PATCH", f"{pods}/{DRIVER}-{node}/status", objects.running_status(), "kubelet")

    def add_trainer(self, pod: str, node: str) -> None:
        trainer = objects.pod(pod, node, {"app": "trainer"}, objects.owner("ReplicaSet", "trainer", "1"))
        self.api.write("POST", "/api/v1/namespaces/default/pods", trainer)

    def add_maintenance(self, node: str, phase: str = "Ready") -> None:
        maintenance = {
            "apiVersion": "maintenance.nvidia.com/v1alpha1",
            "kind": "NodeMaintenance",
            "metadata": {
                "name": f"repair-{node}",
                "finalizers": ["maintenance.nvidia.com/finalizer"],
                "annotations": {"maintenance.nvidia.com/node-initial-state.unschedulable": "false"},
            },
            "spec": {"nodeName": node, "requestorID": "repair.example.com", "cordon": True, "drainSpec": {}},
            "status": {"conditions": [objects.condition("Ready", phase == "Ready", phase)]},
        }
        self.api.write(
            "POST", "/apis/maintenance.nvidia.com/v1alpha1/namespaces/default/nodemaintenances", maintenance
        )

    def install_operators(self) -> None:
        self.add_kind("nvidia.com", "v1", "ClusterPolicy", "clusterpolicies", "Cluster")
        self.add_kind("maintenance.nvidia.com", "v1alpha1", "NodeMaintenance", "nodemaintenances", "Namespaced")
        self.add_kind("nodewright.nvidia.com", "v1alpha1", "NodeWright", "nodewrights", "Cluster")
        self.add_controller(GPU, GPU, "53822513.nvidia.com")
        self.add_controller(
            "maintenance-operator", "maintenance-operator-controller-manager", "a9620a8f.nvidia.com"
        )
        policy = {
            "apiVersion": "nvidia.com/v1",
            "kind": "ClusterPolicy",
            "metadata": {"name": "cluster-policy"},
            "spec": {
                "driver": {
                    "upgradePolicy": {"autoUpgrade": True, "maxParallelUpgrades": 0, "maxUnavailable": "25%"}
                }
            },
        }
        self.api.write("POST", "/apis/nvidia.com/v1/clusterpolicies", policy)
        self.api.write("POST", DAEMON_SETS, objects.workload(DRIVER, objects.DRIVER_LABELS))
        metadata = {
            "name": f"{DRIVER}-current",
            "labels": {**objects.DRIVER_LABELS, "controller-revision-hash": "current"},
            "ownerReferences": [
                objects.owner(
                    "DaemonSet", DRIVER, self.api.read(f"{DAEMON_SETS}/{DRIVER}")["metadata"]["uid"]
                )
            ],
        }
        revision = {"metadata": metadata, "revision": 1, "data": {}}
        self.api.write("POST", f"/apis/apps/v1/namespaces/{GPU}/controllerrevisions", revision)

    def add_kind(self, group: str, version: str, kind: str, plural: str, scope: str) -> None:
        crd = objects.crd(group, version, kind, plural, scope)
        self.api.write("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        self.api.wait_for(f"/apis/{group}/{version}/{plural}")

    def add_controller(self, namespace: str, component: str, lease: str) -> None:
        self.api.write("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        deployments = f"/apis/apps/v1/namespaces/{namespace}/deployments"
        labels = {"app.kubernetes.io/component": component}
        self.api.write("POST", deployments, objects.workload(namespace, labels))
        leader, pods = f"{namespace}-5d9c-x7k2p", f"/api/v1/namespaces/{namespace}/pods"
        replica_set = objects.owner("ReplicaSet", f"{namespace}-5d9c", "uid-of-a-replica-set")
        self.api.write("POST", pods, objects.pod(leader, "control-plane", labels, replica_set))
        self.api.write("PATCH", f"{pods}/{leader}/status", objects.running_status())
        status = {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}
        self.api.write("PATCH", f"{deployments}/{namespace}/status", {"status": status})
        # Nobody renews it, so it lasts a week.
        spec = {
            "holderIdentity": f"{leader}_1",
            "renewTime": objects.NOW.replace("Z", ".000000Z"),
            "leaseDurationSeconds": 604800,
        }
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self.api.write("POST", leases, {"metadata": {"name": lease}, "spec": spec})
