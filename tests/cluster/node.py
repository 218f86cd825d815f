"""A node: namespaces of its own, with a kubelet and containerd in them, and a disk that outlasts a reboot."""

import json
import signal
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import network, node_config
from .checks import expect, wait_until
from .folder import StateFolder
from .machine import Machine
from .service import Service

BOOT_SCRIPT = Path(__file__).with_name("boot_node.sh")

# The node's first process notes its id while /proc is still the control plane's. Then it only reaps orphans.
INIT_SCRIPT = """
read -r pid rest </proc/self/stat
mount -t proc proc /proc
echo "$pid" >"$1.new"
mv "$1.new" "$1"
sleep infinity
exit
"""


@dataclass(frozen=True)
class Node:
    """Keeps nothing in memory, so that a scenario and a command that it starts can both work the same node."""

    folder: StateFolder
    name: str

    def __post_init__(self) -> None:
        names = network.NODE_NAMES
        expect(self.name in names, f"there can be no node {self.name!r}; the names are {names[0]} to {names[-1]}")

    @property
    def config(self) -> Path:
        return self.folder.config / self.name

    @property
    def disk(self) -> Path:
        return self.folder.disks / self.name

    @property
    def init_pid_file(self) -> Path:
        return self.folder.disks / f"{self.name}.pid"

    @property
    def control_plane(self) -> Machine:
        return Machine(self.folder)

    @property
    def machine(self) -> Machine:
        return Machine(self.folder, self.init_pid())

    @property
    def containerd(self) -> Service:
        command = ["containerd", f"--config={self.config}/containerd.toml"]
        return Service(self.machine, f"{self.name}-containerd", command)

    @property
    def kubelet(self) -> Service:
        command = [
            "kubelet",
            f"--config={self.config}/kubelet.json",
            f"--kubeconfig={self.config}/kubeconfig.json",
            f"--node-ip={network.node_address(self.name)}",
        ]
        return Service(self.machine, f"{self.name}-kubelet", command)

    def is_on(self) -> bool:
        return self.init_pid_file.exists()

    def expect_on(self) -> None:
        expect(self.is_on(), f"{self.name} is off, or has not joined; start it with: cluster power-on {self.name}")

    def init_pid(self) -> int:
        self.expect_on()
        return int(self.init_pid_file.read_text())

    def power_on(self) -> None:
        """Boots the node with a new boot id. At its first boot, it joins the cluster."""
        expect(not self.is_on(), f"{self.name} is on already")
        if not self.config.exists():
            node_config.write(self.folder, self.name, self.config)
            (self.config / "machine-id").write_text(f"{uuid.uuid4().hex}\n")
        (self.config / "boot-id").write_text(f"{uuid.uuid4()}\n")
        self.make_namespaces()
        self.attach_cable()
        address = f"{network.node_address(self.name)}/{network.PREFIX_LENGTH}"
        self.machine.run_script(BOOT_SCRIPT.read_text(), self.name, address, self.disk, self.config)
        self.containerd.start()
        self.load_images()
        self.kubelet.start()

    def power_off(self) -> None:
        """Pulls the plug: every process of the node dies at once."""
        pid = self.init_pid()
        self.init_pid_file.unlink()
        # The kernel would remove the cable too, but perhaps not before the next boot needs its name.
        self.control_plane.run("ip", "link", "delete", self.name)
        self.control_plane.end(pid, signal.SIGKILL)

    def reboot(self, down_seconds: float = 0) -> None:
        self.power_off()
        time.sleep(down_seconds)
        self.power_on()

    def cut_link(self) -> None:
        self.expect_on()
        self.control_plane.run("ip", "link", "set", self.name, "down")

    def restore_link(self) -> None:
        self.expect_on()
        self.control_plane.run("ip", "link", "set", self.name, "up")

    def add_static_pod(self, name: str, pod: Mapping[str, object]) -> None:
        # The kubelet ignores hidden files, so it never reads half a pod.
        hidden = self.config / f"static-pods/.{name}.json"
        hidden.write_text(json.dumps(pod))
        hidden.rename(hidden.with_name(f"{name}.json"))

    def make_namespaces(self) -> None:
        unshare = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork"]
        log_name = f"{self.name}-init"
        pid = self.control_plane.start_daemon(log_name, *unshare, "sh", "-ec", INIT_SCRIPT, "sh", self.init_pid_file)

        def has_started() -> bool:
            self.control_plane.expect_running(log_name, pid)
            return self.is_on()

        wait_until(f"{self.name} has its namespaces", has_started, interval=0.1)

    def attach_cable(self) -> None:
        node_end = ["name", "eth0", "address", network.node_hardware_address(self.name), "netns", str(self.init_pid())]
        self.control_plane.run("ip", "link", "add", self.name, "type", "veth", "peer", *node_end)
        self.control_plane.run("ip", "link", "set", self.name, "master", network.BRIDGE, "up")

    def load_images(self) -> None:
        def containerd_answers() -> bool:
            self.containerd.expect_running()
            return self.machine.succeeds("ctr", "--connect-timeout=1s", "version")

        wait_until(f"containerd answers on {self.name}", containerd_answers, interval=0.1)
        self.machine.run("ctr", "--namespace=k8s.io", "images", "import", self.folder.images)
