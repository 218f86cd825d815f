"""Nodes and pods as heavy as those of a GPU cluster."""

import hashlib
from datetime import datetime, timezone

from cluster import Json

STATE_LABEL = "nvidia.com/gpu-driver-upgrade-state"
RACK_LABEL = "example.com/rack"
NODES_IN_A_RACK = 5
BATCH_LABEL = "example.com/batch"
DRIVER_LABELS = {"app": "nvidia-driver-daemonset", "app.kubernetes.io/component": "nvidia-driver"}
IMAGE = "example.invalid/image:1"
NOW = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def condition(kind: str, holds: bool, reason: str) -> Json:
    return {
        "type": kind,
        "status": str(holds),
        "reason": reason,
        "message": reason,
        "lastTransitionTime": NOW,
    }


def image(number: int) -> Json:
    name = f"example.invalid/team-{number % 7}/service-{number}"
    return {
        "names": [f"{name}@sha256:{digest(name)}", f"{name}:v1.{number}"],
        "sizeBytes": 7_654_321 * (number + 1),
    }


def batch(number: int) -> str:
    """Each batch is every tenth rack."""
    return str(number // NODES_IN_A_RACK % 10)


def node(name: str, number: int) -> Json:
    """95 labels and 50 images. With the managedFields that the server adds, about 20 KB of JSON."""
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": f"zone-{number % 3}",
        "nvidia.com/gpu.present": "true",
        RACK_LABEL: f"rack-{number // NODES_IN_A_RACK}",
        BATCH_LABEL: batch(number),
        STATE_LABEL: "upgrade-done",
        **{f"feature.node.kubernetes.io/cpu-cpuid.FLAG{flag}": "true" for flag in range(65)},
        **{f"nvidia.com/gpu.property-{key}": str(key * 128) for key in range(23)},
    }
    annotations = {
        "nvidia.com/gpu-driver-upgrade-enabled": "true",
        "nfd.node.kubernetes.io/feature-labels": ",".join(f"cpu-cpuid.FLAG{flag}" for flag in range(65)),
    }
    resources = {"cpu": "128", "memory": "1Ti", "pods": "110", "nvidia.com/gpu": "8"}
    pressures = [
        condition(f"{what}Pressure", False, f"KubeletHasNo{what}Pressure")
        for what in ("Memory", "Disk", "PID")
    ]
    return {
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"providerID": f"metal://{digest(name)[:24]}"},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [*pressures, condition("Ready", True, "KubeletReady")],
            "addresses": [{"type": "Hostname", "address": name}],
            "nodeInfo": {
                "machineID": digest(name)[:32],
                "bootID": digest(name)[32:],
                "kubeletVersion": "v1.34.3",
            },
            "images": [image((number + offset * 3) % 200) for offset in range(50)],
        },
    }


def owner(kind: str, name: str, uid: str) -> Json:
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": True}


def pod(name: str, node_name: str, labels: dict[str, str], controller: Json) -> Json:
    return {
        "metadata": {"name": name, "labels": labels, "ownerReferences": [controller]},
        "spec": {"nodeName": node_name, "containers": [{"name": "main", "image": IMAGE}]},
    }


def running_status() -> Json:
    state = {"running": {"startedAt": NOW}}
    container = {
        "name": "main",
        "image": IMAGE,
        "imageID": "",
        "ready": True,
        "restartCount": 0,
        "state": state,
    }
    return {
        "status": {
            "phase": "Running",
            "conditions": [condition("Ready", True, "")],
            "containerStatuses": [container],
        }
    }


def workload(name: str, labels: dict[str, str]) -> Json:
    """A Deployment or a DaemonSet."""
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": IMAGE}]}}
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }


def crd(group: str, version: str, kind: str, plural: str, scope: str) -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    return {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": scope,
            "versions": versions,
        },
    }
