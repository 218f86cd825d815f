"""Finds what a cluster has left on the machine. It does not look the way the keeper does, so that it checks it."""

import os
from contextlib import suppress
from pathlib import Path

from .checks import expect
from .folder import FOLDER_VARIABLE, StateFolder
from .processes import all_processes


class Footprint:
    """Knows a cluster by its folder and its users, so that another cluster at the same time does not count."""

    def __init__(self, folder: StateFolder) -> None:
        """Make it while the cluster exists."""
        self.path = folder.path
        self.user_ids = folder.user_ids
        expect(self.processes() != [], "the check for leftovers does not even see the running cluster")

    def expect_nothing_left(self) -> None:
        left = self.leftovers()
        expect(left == [], "the cluster has left behind:\n" + "\n".join(left))

    def leftovers(self) -> list[str]:
        folders = [f"folder {self.path}"] if self.path.exists() else []
        return [*self.processes(), *self.mounts(), *self.cgroups(), *folders]

    def processes(self) -> list[str]:
        found = []
        for process in all_processes():
            user_id = process.user_id()
            is_inside = user_id is not None and user_id in self.user_ids
            is_command = f"{FOLDER_VARIABLE}={self.path}" in process.environment()
            if is_inside or is_command:
                found.append(f"process {process.pid}: {process.command_line()}")
        return found

    def mounts(self) -> list[str]:
        lines = Path("/proc/self/mountinfo").read_text().splitlines()
        return [f"mount {line}" for line in lines if self.path.name in line]

    def cgroups(self) -> list[str]:
        """A cgroup belongs to the user who made it."""
        found = []
        for cgroup, _children, _files in os.walk("/sys/fs/cgroup"):
            # Other programs' cgroups come and go.
            with suppress(FileNotFoundError):
                if os.stat(cgroup).st_uid in self.user_ids:
                    found.append(f"cgroup {cgroup}")
        return found
