"""Gives a contributor a cluster, for as long as a shell or one command runs."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from . import commands, lifecycle
from .cluster import Cluster
from .errors import Interrupted
from .images import BUSYBOX_IMAGE
from .tools import Tools
from .users import CONTEXTS

# A contributor's start-up files could point KUBECONFIG at a real cluster.
SHELL = ["env", r"PS1=(test cluster) \W \$ ", "bash", "--norc", "--noprofile"]

SECONDS_TO_END_AFTER_A_SIGNAL = 3

STARTING = "Starting a cluster in "

WELCOME = f"""\
kubectl and the plugin now lead to this cluster. `cluster --help` says what you can do to its nodes.
The contexts are {", ".join(CONTEXTS)}. The only image is {BUSYBOX_IMAGE}.
Leave the shell to remove it all."""


def run(tools: Tools, plugin: Path, node_count: int, command: list[str]) -> int:
    """Returns the exit code of the command, or of the shell if there is no command."""
    with lifecycle.empty_cluster(tools) as cluster:
        print(f"{STARTING}{cluster.folder.path}", file=sys.stderr)
        lifecycle.boot(cluster, tools, plugin, node_count)
        if not command:
            print(WELCOME, file=sys.stderr)
        return run_in_foreground(cluster, command or SHELL)


def run_in_foreground(cluster: Cluster, command: list[str]) -> int:
    process = subprocess.Popen(commands.in_network(cluster.folder, command), env=commands.environment(cluster.folder))
    try:
        status = process.wait()
    except Interrupted:
        # Ctrl-C reaches the command too, and it may have something to say before the cluster goes.
        with suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS_TO_END_AFTER_A_SIGNAL)
        raise
    # A negative status is a signal, which shells report as 128 plus its number.
    return status if status >= 0 else 128 - status
