"""The ways in which the harness stops early."""

import signal
from types import FrameType


class ClusterError(Exception):
    """Ends a command, or fails a scenario, with one message."""


class Interrupted(BaseException):
    """A signal asked the harness to stop. It is no Exception, so that no scenario swallows it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.exit_code = 128 + signal_number


STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def raise_on_stop_signals() -> None:
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, raise_interrupted)


def raise_interrupted(signal_number: int, _frame: FrameType | None) -> None:
    raise Interrupted(signal_number)
