"""Starts a cluster, and has it removed afterwards."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import control_plane, images
from .checks import expect, wait_until
from .cluster import Cluster, name_of
from .folder import StateFolder
from .network import NODE_NAMES
from .tools import Tools

CHECKOUT = Path(__file__).resolve().parents[2]


def python_command(module: str) -> list[str]:
    """Runs a module of this package from any folder, and leaves no file of root's in the checkout."""
    return ["env", f"PYTHONPATH={CHECKOUT}", sys.executable, "-B", "-m", f"tests.cluster.{module}"]


@contextmanager
def empty_cluster(tools: Tools) -> Iterator[Cluster]:
    """A state folder and namespaces, in which nothing runs yet."""
    command = [*python_command("keeper"), str(tools.root)]
    pipe = subprocess.PIPE
    # In a session of its own, the keeper is safe from what kills the harness's process group.
    # Leaving this block closes its input, and waits until it has cleaned up.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd="/", text=True, start_new_session=True) as keeper:
        assert keeper.stdout is not None
        path = keeper.stdout.readline().rstrip("\n")
        expect(path != "", "the cluster could not be made; the reason is above")
        yield Cluster(StateFolder(Path(path)))


def boot(cluster: Cluster, tools: Tools, plugin: Path, node_count: int) -> None:
    """Returns once pods can be made and scheduled."""
    fill_bin_folder(cluster.folder, tools, plugin)
    images.write_archive(tools, cluster.folder.images)
    control_plane.start(cluster.folder)
    cluster.join(*NODE_NAMES[:node_count])
    wait_for_service_account(cluster, "default")


def wait_for_service_account(cluster: Cluster, namespace: str) -> None:
    """Until a controller has made it, the API server refuses the namespace's pods."""

    def exists() -> bool:
        accounts = cluster.get("serviceaccounts", f"--namespace={namespace}")["items"]
        return any(name_of(account) == "default" for account in accounts)

    wait_until(f"the namespace {namespace} has its service account", exists)


def fill_bin_folder(folder: StateFolder, tools: Tools, plugin: Path) -> None:
    (folder.bin / "kubectl").symlink_to(tools.kubectl)
    (folder.bin / "kubectl-nodemaint").symlink_to(plugin)
    controls = folder.bin / "cluster"
    controls.write_text(f'#!/bin/sh\nexec {shlex.join(python_command("controls"))} "$@"\n')
    controls.chmod(0o755)
