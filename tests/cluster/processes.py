"""Reads the machine's processes from /proc. Any of them may end at any moment."""

import os
from dataclasses import dataclass
from pathlib import Path

# Places in /proc/PID/stat, counted from the field after the program's name.
STATE_FIELD = 0
START_TIME_FIELD = 19


@dataclass(frozen=True)
class Process:
    pid: int

    def read(self, name: str) -> str:
        """A file of the process, or nothing if it has ended."""
        try:
            return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")
        except OSError:
            return ""

    def start_time(self) -> str | None:
        """Tells a process from a later one with the same id. It is None once the process has ended."""
        fields = self.read("stat").rpartition(")")[2].split()
        if not fields or fields[STATE_FIELD] == "Z":
            return None
        return fields[START_TIME_FIELD]

    def user_id(self) -> int | None:
        for line in self.read("status").splitlines():
            if line.startswith("Uid:"):
                return int(line.split()[1])
        return None

    def network_namespace(self) -> str | None:
        try:
            return os.readlink(f"/proc/{self.pid}/ns/net")
        except OSError:
            return None

    def command_line(self) -> str:
        return self.read("cmdline").replace("\0", " ").strip()

    def environment(self) -> list[str]:
        return self.read("environ").split("\0")


def all_processes() -> list[Process]:
    return [Process(int(name)) for name in os.listdir("/proc") if name.isdigit()]
