"""Runs a user's commands, such as kubectl and the plugin. They run as root, and share only the cluster's network."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import host
from .checks import PATIENCE_SECONDS, expect
from .errors import ClusterError
from .folder import FOLDER_VARIABLE, StateFolder
from .machine import init_pid

# These would lead a command to the contributor's own clusters, settings or journal.
FOREIGN_PREFIXES = ("KUBE", "NODEMAINT_", "XDG_")


def in_network(folder: StateFolder, command: Sequence[str]) -> list[str]:
    return [host.program("nsenter"), f"--target={init_pid(folder)}", "--net", "--", *command]


def environment(folder: StateFolder) -> dict[str, str]:
    variables = {}
    for name, value in os.environ.items():
        if not name.startswith(FOREIGN_PREFIXES) and not name.lower().endswith("_proxy"):
            variables[name] = value
    variables[FOLDER_VARIABLE] = str(folder.path)
    variables["HOME"] = str(folder.home)
    variables["KUBECONFIG"] = str(folder.kubeconfig)
    variables["PATH"] = f"{folder.bin}:{os.environ.get('PATH', host.SYSTEM_PATH)}"
    return variables


@dataclass(frozen=True)
class Result:
    command: str
    exit_code: int
    stdout: str
    stderr: str

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.stdout}{self.stderr}(exit {self.exit_code})"

    def expect_success(self) -> "Result":
        expect(self.exit_code == 0, f"a command failed:\n{self}")
        return self


class RunningCommand:
    """Its output goes to files, so that a scenario can read it meanwhile, and no full pipe stops it."""

    def __init__(self, folder: StateFolder, command: Sequence[str], stdin: str = "") -> None:
        self.command = shlex.join(command)
        self.streams = Path(tempfile.mkdtemp(prefix=".command-", dir=folder.home))
        (self.streams / "stdin").write_text(stdin)
        with (
            open(self.streams / "stdin") as input_file,
            open(self.streams / "stdout", "w") as output_file,
            open(self.streams / "stderr", "w") as error_file,
        ):
            # nsenter becomes the command, so `process` can be used to signal it.
            self.process = subprocess.Popen(
                in_network(folder, command),
                env=environment(folder),
                cwd=folder.home,
                stdin=input_file,
                stdout=output_file,
                stderr=error_file,
                start_new_session=True,
            )

    def is_running(self) -> bool:
        return self.process.poll() is None

    def stdout(self) -> str:
        return (self.streams / "stdout").read_text(errors="replace")

    def stderr(self) -> str:
        return (self.streams / "stderr").read_text(errors="replace")

    def expect_running(self) -> None:
        if not self.is_running():
            raise ClusterError(f"a command ended too early:\n{self.wait()}")

    def wait(self, seconds: float = PATIENCE_SECONDS) -> Result:
        try:
            exit_code = self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise ClusterError(f"a command did not end within {seconds:g} s:\n{self.kill()}") from None
        return Result(self.command, exit_code, self.stdout(), self.stderr())

    def kill(self) -> Result:
        self.process.kill()
        return self.wait()
