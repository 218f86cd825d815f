"""Workloads for the scenarios. Each is labelled `app=NAME`, and takes further fields of its pods' spec."""

from .cluster import Json
from .images import BUSYBOX_IMAGE, SLEEP_UNTIL_STOPPED


def container(script: str = SLEEP_UNTIL_STOPPED, **fields: object) -> Json:
    return {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], **fields}


def slow_container(**fields: object) -> Json:
    """It takes some seconds to turn ready and to stop, so that a sample falls into each."""
    script = "trap 'sleep 2; exit 0' TERM; while true; do sleep 3600 & wait; done"
    probe = {"exec": {"command": ["sh", "-c", "exit 0"]}, "initialDelaySeconds": 3, "timeoutSeconds": 30}
    return container(script, readinessProbe={**probe, "periodSeconds": 2}, **fields)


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


def preferring(node: str) -> Json:
    preference = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    terms = [{"weight": 100, "preference": preference}]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
