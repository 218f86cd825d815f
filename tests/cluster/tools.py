"""Installs the cluster's programs into a cache, once. Nothing is installed on the machine itself."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .errors import ClusterError

# The end-to-end tests use the same release, so the installer downloads the servers only once.
KUBERNETES_VERSION = "1.34.3"
CONDA_PACKAGES = ["etcd", *(f"kubernetes-{part}={KUBERNETES_VERSION}" for part in ("server", "client", "node"))]
DEBIAN_PACKAGES = ["busybox-static", "containernetworking-plugins", "runc"]
GO_PACKAGE = "go-nocgo=1.26"
DEVICE_PLUGIN_SOURCE = Path(__file__).resolve().with_name("device_plugin.go")


@dataclass(frozen=True)
class Tools:
    """Where each program is, in the cache or in a mount of it."""

    root: Path

    @property
    def kubernetes(self) -> Path:
        return self.root / "kubernetes"

    @property
    def debian(self) -> Path:
        return self.root / "debian"

    @property
    def device_plugin(self) -> Path:
        return self.root / "device-plugin/device-plugin"

    @property
    def kubectl(self) -> Path:
        return self.kubernetes / "bin/kubectl"

    @property
    def network_plugins(self) -> Path:
        return self.debian / "usr/lib/cni"

    @property
    def busybox(self) -> Path:
        # Newer distributions have moved it to /usr.
        moved = self.debian / "usr/bin/busybox"
        return moved if moved.exists() else self.debian / "bin/busybox"

    @property
    def search_path(self) -> str:
        return f"{self.kubernetes}/bin:{self.debian}/usr/bin:{self.debian}/usr/sbin"


def install() -> Tools:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    tools = Tools(cache.resolve() / "nodemaint-cluster")
    tools.root.mkdir(parents=True, exist_ok=True)
    source_digest = hashlib.sha256(DEVICE_PLUGIN_SOURCE.read_bytes()).hexdigest()
    with open(tools.root / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install_once(tools.kubernetes, " ".join(CONDA_PACKAGES), install_kubernetes)
        install_once(tools.debian, " ".join(["containerd=1", *DEBIAN_PACKAGES]), unpack_debian_packages)
        install_once(tools.device_plugin.parent, source_digest, build_device_plugin)
    return tools


def install_once(folder: Path, recipe: str, install_into: Callable[[Path], None]) -> None:
    receipt = folder / "receipt"
    if receipt.exists() and receipt.read_text() == recipe:
        return
    print(f"Installing {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    install_into(folder)
    # The receipt is written last, so that an interrupted install is done again.
    receipt.write_text(recipe)


def install_kubernetes(folder: Path) -> None:
    install_from_conda_forge(folder, CONDA_PACKAGES)


def install_from_conda_forge(prefix: Path, packages: list[str]) -> None:
    for installer in ("micromamba", "mamba", "conda"):
        if shutil.which(installer):
            channel = ["--override-channels", "--channel", "conda-forge"]
            run([installer, "create", "--yes", "--quiet", *channel, "--prefix", str(prefix), *packages])
            return
    raise ClusterError(
        "installing Kubernetes needs micromamba, mamba or conda on PATH; "
        'if sudo hides yours, use: sudo env "PATH=$PATH" python3 ...'
    )


def unpack_debian_packages(folder: Path) -> None:
    if not shutil.which("apt-get"):
        raise ClusterError("containerd is fetched with apt-get, and there is none; use a Debian machine")
    # With lists of its own, apt changes nothing on the machine.
    downloads = folder / "downloads"
    (downloads / "lists/partial").mkdir(parents=True)
    own_lists = ["-o", f"Dir::State::Lists={downloads}/lists", "-o", f"Dir::Cache={downloads}"]
    run(["apt-get", *own_lists, "--quiet=2", "update"])
    containerd = f"containerd={usable_containerd_version(own_lists)}"
    run(["apt-get", *own_lists, "--quiet=2", "download", containerd, *DEBIAN_PACKAGES], folder=downloads)
    for package in downloads.glob("*.deb"):
        run(["dpkg", "--extract", str(package), str(folder)])
    shutil.rmtree(downloads)


def usable_containerd_version(apt_options: list[str]) -> str:
    """From version 2 on, containerd cannot run without cgroups that it may write."""
    # Each line is "name | version | source", and the newest is first.
    for line in run(["apt-cache", *apt_options, "madison", "containerd"]).splitlines():
        version = line.split("|")[1].strip()
        if version.startswith("1."):
            return version
    raise ClusterError("apt offers no containerd 1.x; check that `apt-get update` works, or use Debian 12")


def build_device_plugin(folder: Path) -> None:
    compiler = folder / "go"
    install_from_conda_forge(compiler, [GO_PACKAGE])
    # The image has no C library, so the program must be static.
    settings = ["CGO_ENABLED=0", "GOTOOLCHAIN=local", f"GOCACHE={compiler}/cache", f"HOME={compiler}"]
    build = [f"{compiler}/bin/go", "build", "-ldflags=-s", "-o", "device-plugin", str(DEVICE_PLUGIN_SOURCE)]
    run(["env", "--ignore-environment", *settings, *build], folder=folder)
    shutil.rmtree(compiler)


def run(command: list[str], folder: Path | None = None) -> str:
    result = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise ClusterError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout
