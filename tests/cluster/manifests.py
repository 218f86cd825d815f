"""Workloads for the scenarios. Each is labelled `app=NAME`, and takes further fields of its pods' spec."""

from .cluster import Json
from .images import BUSYBOX_IMAGE, SLEEP_UNTIL_STOPPED


def container(script: str = SLEEP_UNTIL_STOPPED, **fields: object) -> Json:
    return {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], **fields}


def pod_template(name: str, spec: Json) -> Json:
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container()], **spec}}


def pod(name: str, **spec: object) -> Json:
    template = pod_template(name, spec)
    template["metadata"]["name"] = name
    return {"apiVersion": "v1", "kind": "Pod", **template}


def deployment(name: str, replicas: int, **spec: object) -> Json:
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": selector(name), "template": pod_template(name, spec)},
    }


def daemon_set(name: str, **spec: object) -> Json:
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name},
        "spec": {"selector": selector(name), "template": pod_template(name, spec)},
    }


def disruption_budget(name: str, min_available: int) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"minAvailable": min_available, "selector": selector(name)},
    }


def selector(name: str) -> Json:
    return {"matchLabels": {"app": name}}


def affinity_for(*nodes: str) -> Json:
    """Unlike `nodeName`, this leaves the choice to the scheduler, which respects a cordon."""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": list(nodes)}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
