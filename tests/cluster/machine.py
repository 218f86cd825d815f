"""Runs programs inside the cluster's namespaces."""

import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .checks import PATIENCE_SECONDS, wait_until
from .errors import ClusterError
from .folder import StateFolder
from .host import SYSTEM_PATH
from .processes import Process


def init_pid(folder: StateFolder) -> int:
    """The first process of the cluster, as long as it is still that very process."""
    try:
        pid, start_time = folder.init_record.read_text().split()
    except OSError:
        raise ClusterError(f"there is no cluster in {folder.path}") from None
    if Process(int(pid)).start_time() != start_time:
        raise ClusterError(f"the cluster in {folder.path} has ended")
    return int(pid)


@dataclass(frozen=True)
class Machine:
    """The control plane's namespaces, or those of a node within them.

    Every process id here is one of the machine's own PID namespace, so no signal can reach anything outside.
    """

    folder: StateFolder
    node_init_pid: int | None = None

    def run(self, *command: str | Path) -> str:
        result = self.attempt(*command)
        if result.returncode != 0:
            raise ClusterError(f"`{shlex.join(map(str, command))}` failed in the cluster:\n{result.stderr}")
        return result.stdout

    def succeeds(self, *command: str | Path) -> bool:
        return self.attempt(*command).returncode == 0

    def run_script(self, script: str, *arguments: str | Path) -> str:
        return self.run("sh", "-euc", script, "sh", *arguments)

    def start_daemon(self, log_name: str, *command: str | Path) -> int:
        """Leaves the program to the machine's first process, so that it outlives its caller. Returns its id."""
        with open(self.folder.log(log_name), "a") as log:
            result = self.attempt("sh", "-c", '"$@" >&2 & echo $!', "sh", *command, stderr=log)
        if result.returncode != 0:
            raise ClusterError(f"could not start {log_name}:\n{self.end_of_log(log_name)}")
        return int(result.stdout)

    def is_running(self, pid: int) -> bool:
        return self.succeeds("test", "-e", f"/proc/{pid}")

    def end(self, pid: int, how: signal.Signals) -> None:
        self.run_script('kill "-$1" "$2"', str(how.value), str(pid))
        wait_until(f"process {pid} has ended", lambda: not self.is_running(pid), interval=0.1)

    def expect_running(self, log_name: str, pid: int) -> None:
        if not self.is_running(pid):
            raise ClusterError(f"{log_name} has stopped. Its log ends:\n{self.end_of_log(log_name)}")

    def end_of_log(self, log_name: str) -> str:
        return "\n".join(self.folder.log(log_name).read_text(errors="replace").splitlines()[-10:])

    def attempt(
        self, *command: str | Path, stderr: IO[str] | int = subprocess.PIPE
    ) -> subprocess.CompletedProcess[str]:
        environment = {"PATH": f"{self.folder.tools.search_path}:{SYSTEM_PATH}", "HOME": "/run", "TMPDIR": "/run"}
        # Nothing may kill nsenter, neither Ctrl-C nor a timeout. Its child would pass to the real machine's first
        # process, and the cluster could not end until that had reaped it.
        process = subprocess.Popen(
            [*self.enter_command(), *command],
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )
        try:
            output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise ClusterError(f"`{shlex.join(map(str, command))}` did not end in the cluster") from None
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def enter_command(self) -> list[str]:
        shared = ["--net", "--mount", "--pid", "--uts", "--ipc"]
        command = ["nsenter", f"--target={init_pid(self.folder)}", "--user", "--cgroup", *shared]
        if self.node_init_pid is not None:
            command += ["nsenter", f"--target={self.node_init_pid}", *shared]
        return command
