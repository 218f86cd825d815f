"""Gives nodes GPUs, through a real device plugin: see device_plugin.go."""

import json

from . import manifests
from .checks import wait_until
from .cluster import Cluster, Json

RESOURCE = "nvidia.com/gpu"
NODE_LABEL = "nvidia.com/gpu.present"
SETTINGS_FOLDER = "/var/lib/gpus"
SOCKET_FOLDER = "/var/lib/kubelet/device-plugins"


def set_gpus(cluster: Cluster, name: str, healthy: int, unhealthy: int = 0, delay_seconds: int = 0) -> None:
    """The plugin waits for the delay before each registration. The numbers outlast a reboot.

    This works on a node that is off too, so that a GPU can be missing at the next boot.
    """
    node = cluster.node(name)
    cluster.kubectl("label", "node", name, f"{NODE_LABEL}=true", "--overwrite")
    settings = json.dumps({"healthy": healthy, "unhealthy": unhealthy, "delaySeconds": delay_seconds})
    # The plugin reads the file at any moment, so it is replaced in one step.
    script = 'mkdir -p "$1"; echo "$2" >"$1/new.json"; mv "$1/new.json" "$1/settings.json"'
    node.control_plane.run_script(script, node.disk / SETTINGS_FOLDER.removeprefix("/var/"), settings)
    # Applied by the server, it cannot conflict with a command that does the same for another node.
    cluster.kubectl("apply", "--server-side", "--filename=-", stdin=json.dumps(device_plugin()))


def wait_for_gpus(cluster: Cluster, name: str, healthy: int, unhealthy: int = 0) -> None:
    def are_reported() -> bool:
        status = cluster.get("node", name)["status"]
        reported = (status["allocatable"].get(RESOURCE), status["capacity"].get(RESOURCE))
        return reported == (str(healthy), str(healthy + unhealthy))

    wait_until(f"{name} reports {healthy} of {healthy + unhealthy} GPUs", are_reported)


def device_plugin() -> Json:
    volumes = []
    mounts = []
    for name, path in (("settings", SETTINGS_FOLDER), ("sockets", SOCKET_FOLDER)):
        volumes.append({"name": name, "hostPath": {"path": path, "type": "Directory"}})
        mounts.append({"name": name, "mountPath": path})
    daemon_set = manifests.daemon_set(
        "device-plugin",
        containers=[manifests.container("exec device-plugin", volumeMounts=mounts)],
        volumes=volumes,
        nodeSelector={NODE_LABEL: "true"},
        tolerations=[{"operator": "Exists"}],
    )
    daemon_set["metadata"]["namespace"] = "kube-system"
    return daemon_set
