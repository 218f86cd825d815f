"""However the harness is stopped, its cluster leaves nothing behind. Every other scenario checks the normal end."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import host
from ..checks import PATIENCE_SECONDS, expect, expect_equal, wait_until
from ..errors import ClusterError
from ..folder import StateFolder
from ..images import BUSYBOX_IMAGE
from ..leftovers import Footprint
from ..lifecycle import python_command
from ..scenario import Setup, scenario
from ..shell import STARTING

# Leaves as much to clean up as it can: a pod, a reboot that is yet to come, and a process in a session of its own.
BUSY_SCRIPT = f"""
kubectl run busy --image={BUSYBOX_IMAGE}
kubectl wait pod/busy --for=condition=Ready --timeout={PATIENCE_SECONDS}s
cluster reboot n1 --after 3600 --no-wait
setsid --fork sleep 3600
touch "$HOME/busy"
sleep 3600
"""


@dataclass(frozen=True)
class Harness:
    process: subprocess.Popen[str]
    folder: StateFolder
    footprint: Footprint

    def wait_for_file(self, path: Path) -> None:
        def exists() -> bool:
            if self.process.poll() is not None:
                raise ClusterError(f"the harness ended by itself:\n{self.process.communicate()[1]}")
            return path.exists()

        wait_until(f"there is a file {path}", exists, interval=0.05)

    def wait_until_busy(self) -> None:
        self.wait_for_file(self.folder.home / "busy")

    def expect_clean_end(self, stopped_by: signal.Signals) -> None:
        expect_equal("the exit code", self.process.wait(PATIENCE_SECONDS), 128 + stopped_by)
        self.footprint.expect_nothing_left()
        _, errors = self.process.communicate()
        expect("Traceback" not in errors, f"the harness crashed:\n{errors}")


@scenario
def ctrl_c_during_the_start_leaves_nothing(setup: Setup) -> None:
    with started_harness(setup) as harness:
        harness.wait_for_file(harness.folder.log("n1-containerd"))
        # A terminal signals the whole process group.
        os.killpg(harness.process.pid, signal.SIGINT)
        harness.expect_clean_end(signal.SIGINT)


@scenario
def sigterm_leaves_nothing(setup: Setup) -> None:
    with started_harness(setup) as harness:
        harness.wait_until_busy()
        harness.process.terminate()
        harness.expect_clean_end(signal.SIGTERM)


@scenario
def kill_9_leaves_nothing(setup: Setup) -> None:
    with started_harness(setup) as harness:
        harness.wait_until_busy()
        harness.process.kill()
        # The harness cannot wait for the cleanup this time.
        wait_until("nothing of the cluster is left", lambda: harness.footprint.leftovers() == [])


@contextmanager
def started_harness(setup: Setup) -> Iterator[Harness]:
    # The kernel kills it when the runner dies, so that `kill -9` of the runner leaves nothing either.
    harness = [host.program("setpriv"), "--pdeathsig=KILL", *python_command("__main__")]
    shell = [*harness, "shell", f"--binary={setup.plugin}", "--nodes=1"]
    with subprocess.Popen(
        [*shell, "--", "sh", "-ec", BUSY_SCRIPT],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert process.stderr is not None
            first_line = process.stderr.readline().rstrip("\n")
            expect(first_line.startswith(STARTING), f"the harness did not start: {first_line}")
            folder = StateFolder(Path(first_line.removeprefix(STARTING)))
            yield Harness(process, folder, Footprint(folder))
        finally:
            process.terminate()
