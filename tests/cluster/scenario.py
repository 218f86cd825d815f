"""What a scenario is: a function that raises an error unless the rule in its name holds."""

import functools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import lifecycle
from .cluster import Cluster
from .errors import ClusterError
from .leftovers import Footprint
from .tools import Tools

TRANSCRIPT_LINES_SHOWN = 60


@dataclass(frozen=True)
class Setup:
    tools: Tools
    plugin: Path


Scenario = Callable[[Setup], None]

# Importing a module of the package `scenarios` adds to this.
ALL_SCENARIOS: list[Scenario] = []


def scenario(function: Scenario) -> Scenario:
    """Adds a scenario that starts its cluster itself."""
    ALL_SCENARIOS.append(function)
    return function


def scenario_on_cluster(nodes: int) -> Callable[[Callable[[Cluster], None]], Scenario]:
    """Adds a scenario that gets a new cluster, which it may leave in any state."""

    def add(function: Callable[[Cluster], None]) -> Scenario:
        @functools.wraps(function)
        def run_on_new_cluster(setup: Setup) -> None:
            with checked_cluster(setup, nodes) as cluster:
                function(cluster)

        return scenario(run_on_new_cluster)

    return add


@contextmanager
def checked_cluster(setup: Setup, nodes: int) -> Iterator[Cluster]:
    with lifecycle.empty_cluster(setup.tools) as cluster:
        footprint = Footprint(cluster.folder)
        try:
            lifecycle.boot(cluster, setup.tools, setup.plugin, nodes)
            yield cluster
        except Exception:
            print_evidence(cluster)
            raise
    footprint.expect_nothing_left()


def print_evidence(cluster: Cluster) -> None:
    """The cluster is about to go, and in CI only the output remains."""
    transcript = cluster.folder.log("commands")
    if transcript.exists():
        print("The last commands:", *transcript.read_text().splitlines()[-TRANSCRIPT_LINES_SHOWN:], sep="\n")
    # The cluster itself may be what failed, and that error must not hide the first.
    with suppress(ClusterError):
        print(cluster.attempt("kubectl", "get", "nodes,pods", "--all-namespaces", "--output=wide"))
        print(cluster.attempt("kubectl", "events", "--all-namespaces", "--types=Warning"))
    kept = tempfile.mkdtemp(prefix="nodemaint-logs-")
    shutil.copytree(cluster.folder.logs, kept, dirs_exist_ok=True)
    print(f"The cluster's logs are kept in {kept}")
