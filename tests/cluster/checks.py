"""Checks and waits. Unlike `assert`, these say what was expected, and Python never leaves them out."""

import time
from collections.abc import Callable
from typing import TypeVar

from .errors import ClusterError

T = TypeVar("T")

# Only a failure takes this long, so the limit can allow for a very busy machine.
PATIENCE_SECONDS = 180


def expect(holds: bool, failure: str) -> None:
    if not holds:
        raise ClusterError(failure)


def expect_equal(what: str, found: T, expected: T) -> None:
    expect(found == expected, f"{what}: expected {expected!r}, but found {found!r}")


def expect_text(text: str, part: str) -> None:
    expect(part in text, f"expected {part!r} in:\n{text}")


def wait_until(
    what: str, is_true: Callable[[], bool], *, seconds: float = PATIENCE_SECONDS, interval: float = 0.5
) -> None:
    deadline = time.monotonic() + seconds
    while not is_true():
        if time.monotonic() > deadline:
            raise ClusterError(f"waited {seconds:g} s in vain until {what}")
        time.sleep(interval)
