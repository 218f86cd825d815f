"""Runs scenarios one after another, and counts those that fail."""

import importlib
import pkgutil
import sys
import time
import traceback

from . import scenarios
from .checks import expect
from .errors import ClusterError
from .scenario import ALL_SCENARIOS, Scenario, Setup


def select(words: list[str]) -> list[Scenario]:
    """Every scenario that has one of the words in its name, or all of them if there is no word."""
    # No list of modules is kept, so none can be forgotten.
    for module in pkgutil.iter_modules(scenarios.__path__):
        importlib.import_module(f"{scenarios.__name__}.{module.name}")
    if not words:
        return ALL_SCENARIOS
    names = [full_name(scenario) for scenario in ALL_SCENARIOS]
    for word in words:
        is_known = any(word in name for name in names)
        expect(is_known, f"no scenario has {word!r} in its name. There are:\n" + "\n".join(names))
    return [scenario for scenario in ALL_SCENARIOS if any(word in full_name(scenario) for word in words)]


def full_name(scenario: Scenario) -> str:
    module = scenario.__module__.rpartition(".")[2]
    return f"{module}.{scenario.__name__}"


def run(selected: list[Scenario], setup: Setup) -> int:
    """Returns the exit code."""
    failed = 0
    for scenario in selected:
        started = time.monotonic()
        outcome = "ok"
        if not passes(scenario, setup):
            outcome = "FAILED"
            failed += 1
        print(f"{outcome:6} {full_name(scenario)} ({time.monotonic() - started:.0f} s)", flush=True)
    print(f"{len(selected) - failed} passed, {failed} failed")
    return 1 if failed else 0


def passes(scenario: Scenario, setup: Setup) -> bool:
    try:
        scenario(setup)
    except ClusterError as error:
        print(f"error: {error}")
        print_lines_in_scenario(error)
        return False
    except Exception:  # noqa: BLE001
        # A bug in one scenario must not hide the results of the others.
        traceback.print_exc(file=sys.stdout)
        return False
    return True


def print_lines_in_scenario(error: Exception) -> None:
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename.startswith(scenarios.__path__[0]):
            print(f"  at {frame.filename}:{frame.lineno}: {frame.line}")
