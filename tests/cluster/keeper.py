"""The process that makes a cluster's folder and namespaces, and removes them again.

It prints the folder's path, and then waits for the end of its input. The harness holds the other end of that pipe,
so the cluster goes when the harness does, even after `kill -9`.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import STOP_SIGNALS, ClusterError
from .folder import USER_IDS_PER_CLUSTER, StateFolder
from .host import SYSTEM_PATH
from .processes import Process, all_processes

# These ids lie above those that useradd and systemd hand out.
FIRST_USER_IDS = range(0x7000_0000, 0x7F00_0000, USER_IDS_PER_CLUSTER)

# When the first process of a PID namespace ends, the kernel kills all the others. This one ends with its input.
# Until then the shell waits for `cat`, and so reaps orphans. /proc is still the machine's, and tells its id there.
INIT_SCRIPT = 'read -r pid rest </proc/self/stat; echo "$pid"; cat >/dev/null; exit'

MOUNT_CACHE_SCRIPT = 'mount --bind -o ro "$1" "$2" && shift 2 && exec "$@"'


def main(cache: Path) -> None:
    for signal_number in STOP_SIGNALS:
        # A signal must not cut the cleanup short. Unlike SIG_IGN, a handler is not inherited.
        signal.signal(signal_number, lambda _number, _frame: None)
    with state_folder() as folder, namespaces(folder, cache):
        # If the harness has gone already, there is nobody to tell.
        with suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), f"{folder.path}\n".encode())
        sys.stdin.read()


@contextmanager
def state_folder() -> Iterator[StateFolder]:
    folder = StateFolder(Path(tempfile.mkdtemp(prefix="nodemaint-cluster-")).resolve())
    try:
        folder.lay_out(unused_first_user_id())
        yield folder
    finally:
        shutil.rmtree(folder.path)


def unused_first_user_id() -> int:
    """Each cluster gets users of its own, since the kernel counts keys and file watches by user."""
    taken = {process.user_id() for process in all_processes()}
    return random.choice([first for first in FIRST_USER_IDS if first not in taken])


@contextmanager
def namespaces(folder: StateFolder, cache: Path) -> Iterator[None]:
    command = init_command(folder, cache)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env={"PATH": SYSTEM_PATH}, cwd="/", text=True) as launcher:
        assert launcher.stdout is not None
        announced = launcher.stdout.readline()
        if not announced:
            raise ClusterError("the kernel refused new namespaces; a container must be privileged to make them")
        init = Process(int(announced))
        for id_map in ("uid_map", "gid_map"):
            Path(f"/proc/{init.pid}/{id_map}").write_text(f"0 {folder.user_ids.start} {len(folder.user_ids)}")
        folder.init_record.write_text(f"{init.pid} {init.start_time()}")

        # While this file is open, no other namespace can get the same name.
        with open(f"/proc/{init.pid}/ns/net") as network:
            try:
                yield
            finally:
                # This closes the input of the first process, and waits until all in its namespace have ended.
                launcher.communicate()
                kill_commands_in(os.readlink(f"/proc/self/fd/{network.fileno()}"))


def init_command(folder: StateFolder, cache: Path) -> list[str]:
    # The cluster's users may not be able to reach the cache, so root mounts it for them, in a private namespace.
    mount_cache = ["unshare", "--mount", "sh", "-c", MOUNT_CACHE_SCRIPT, "sh", str(cache), str(folder.tools.root)]
    # As a user without rights, the cluster cannot change the machine. Some distributions ask for one capability to
    # make a user namespace, and entering that namespace drops it.
    user = folder.user_ids.start
    leave_root = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    keep_capability = ["--inh-caps=+sys_admin", "--ambient-caps=+sys_admin"]
    unshare = ["unshare", "--user", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork"]
    return [*mount_cache, *leave_root, *keep_capability, *unshare, "sh", "-c", INIT_SCRIPT]


def kill_commands_in(network_namespace: str) -> None:
    """A user's commands share only the cluster's network, so the kernel does not end them with the rest."""
    while True:
        commands = [process for process in all_processes() if process.network_namespace() == network_namespace]
        if not commands:
            return
        for command in commands:
            with suppress(ProcessLookupError):
                os.kill(command.pid, signal.SIGKILL)
        time.sleep(0.05)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except (ClusterError, OSError) as error:
        sys.exit(f"error: {error}")
