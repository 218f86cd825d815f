"""The configuration files of a node. The kubelet's timings are the defaults, since the scenarios test against them."""

import json
from pathlib import Path

from . import users
from .folder import StateFolder
from .images import PAUSE_IMAGE
from .network import pod_range


def write(folder: StateFolder, name: str, config: Path) -> None:
    (config / "cni").mkdir(parents=True)
    (config / "static-pods").mkdir()
    (config / "cni/pods.conflist").write_text(json.dumps(pod_network(name)))
    (config / "containerd.toml").write_text(containerd(folder, config))
    (config / "kubelet.json").write_text(json.dumps(kubelet(config)))
    users.write_kubeconfig(folder, config / "kubeconfig.json", [name])


def pod_network(name: str) -> dict[str, object]:
    # The addresses in use are kept under /run, so that a reboot frees them.
    addresses = {"type": "host-local", "subnet": pod_range(name), "dataDir": "/run/pod-addresses"}
    bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "ipam": addresses}
    return {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}


def containerd(folder: StateFolder, config: Path) -> str:
    return f"""
version = 2

[plugins."io.containerd.internal.v1.opt"]
path = "/run/containerd-opt"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
# A user namespace has no right to any of these.
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{folder.tools.network_plugins}"
conf_dir = "{config}/cni"
"""


def kubelet(config: Path) -> dict[str, object]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "staticPodPath": f"{config}/static-pods",
        "volumePluginDir": "/run/volume-plugins",
        # The kubelet may change neither the kernel's settings nor its cgroups.
        "featureGates": {"KubeletInUserNamespace": True},
        "oomScoreAdj": 0,
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "makeIPTablesUtilChains": False,
        # The real machine's swap and disk must not make a node unwell.
        "failSwapOn": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "1Mi"},
        # Nothing answers there, but without an address every pod gets a warning.
        "clusterDNS": ["10.96.0.10"],
        "resolvConf": "",
        # The API server has no client certificate to show when it asks for logs.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
