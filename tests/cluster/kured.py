"""Plays kured: its DaemonSet is real, and the scenario makes its writes."""

import json
from datetime import datetime, timezone

from . import manifests
from .cluster import Cluster

LOCK = "weave.works/kured-node-lock"
AS_KURED = ("--context=robot", "--field-manager=kured")


def install(cluster: Cluster, **pod_spec: object) -> None:
    cluster.apply(manifests.daemon_set("kured", **pod_spec))


def take(cluster: Cluster, node: str) -> None:
    now = datetime.now(timezone.utc).isoformat()
    lock = {"nodeID": node, "metadata": {"unschedulable": False}, "created": now, "TTL": 0}
    cluster.kubectl("annotate", "daemonset/kured", f"{LOCK}={json.dumps(lock)}", *AS_KURED)
    set_cordon(cluster, node, True)


def release(cluster: Cluster, node: str) -> None:
    set_cordon(cluster, node, False)
    cluster.kubectl("annotate", "daemonset/kured", f"{LOCK}-", *AS_KURED)


def set_cordon(cluster: Cluster, node: str, is_on: bool) -> None:
    cluster.kubectl("patch", "node", node, f"--patch={json.dumps({'spec': {'unschedulable': is_on}})}", *AS_KURED)
