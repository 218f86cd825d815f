"""A daemon of a node. Nothing starts it again by itself, but a boot."""

import signal
from dataclasses import dataclass

from .checks import expect
from .errors import ClusterError
from .machine import Machine


@dataclass(frozen=True)
class Service:
    machine: Machine
    name: str
    command: list[str]

    @property
    def pid_file(self) -> str:
        # A node gets an empty /run at each boot.
        return f"/run/{self.name}.pid"

    def pid(self) -> int | None:
        """None unless it is running."""
        recorded = self.machine.attempt("cat", self.pid_file).stdout
        if recorded and self.machine.is_running(int(recorded)):
            return int(recorded)
        return None

    def start(self) -> None:
        expect(self.pid() is None, f"{self.name} is running already")
        pid = self.machine.start_daemon(self.name, *self.command)
        self.machine.run_script('echo "$1" >"$2"', str(pid), self.pid_file)

    def stop(self) -> None:
        self.end(signal.SIGTERM)

    def kill(self) -> None:
        self.end(signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def end(self, how: signal.Signals) -> None:
        pid = self.pid()
        if pid is not None:
            self.machine.end(pid, how)

    def expect_running(self) -> None:
        if self.pid() is None:
            raise ClusterError(f"{self.name} has stopped. Its log ends:\n{self.machine.end_of_log(self.name)}")
