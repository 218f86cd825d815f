"""A throwaway Kubernetes cluster with real kubelets. It needs root, and changes nothing outside its namespaces.

Examples:
  # Try the plugin by hand
  sudo python3 -B -m tests.cluster shell

  # Run one command beside a cluster of two nodes
  sudo python3 -B -m tests.cluster shell --nodes 2 -- kubectl nodemaint status

  # Run the scenarios that have "drain" in their name
  sudo python3 -B -m tests.cluster scenarios drain
"""

import argparse
import os
import sys
from pathlib import Path

from . import host, runner, shell, tools
from .checks import expect
from .errors import ClusterError, Interrupted, raise_on_stop_signals
from .lifecycle import CHECKOUT
from .network import NODE_NAMES
from .scenario import Setup


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m tests.cluster", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    subparsers = parser.add_subparsers(dest="task", required=True)
    shell_parser = subparsers.add_parser("shell", help="start a cluster, and remove it when a shell or a command ends")
    scenarios_parser = subparsers.add_parser("scenarios", help="run the scenarios, each on a cluster of its own")
    debug_build = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/kubectl-nodemaint"
    for subparser in (shell_parser, scenarios_parser):
        subparser.add_argument("--binary", type=Path, default=debug_build, help="the plugin; default: the debug build")
    node_counts = range(1, len(NODE_NAMES) + 1)
    shell_parser.add_argument("--nodes", type=int, choices=node_counts, default=3, metavar="N", help="default: 3")
    shell_parser.add_argument("command", nargs="*", metavar="COMMAND", help="after --, what to run instead of a shell")
    scenarios_parser.add_argument("words", nargs="*", metavar="WORD", help="run only those with a WORD in their name")
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> int:
    host.check_requirements()
    plugin = arguments.binary.resolve()
    is_program = plugin.is_file() and os.access(plugin, os.X_OK)
    expect(is_program, f"there is no program {plugin}; run `cargo build`, or pass --binary")
    if arguments.task == "shell":
        return shell.run(tools.install(), plugin, arguments.nodes, arguments.command)
    scenarios = runner.select(arguments.words)
    return runner.run(scenarios, Setup(tools.install(), plugin))


def main() -> None:
    arguments = parse_arguments()
    raise_on_stop_signals()
    # The cluster's users must be able to read its programs and its configuration.
    os.umask(0o022)
    try:
        sys.exit(run(arguments))
    except (ClusterError, OSError) as error:
        sys.exit(f"error: {error}")
    except Interrupted as interruption:
        sys.exit(interruption.exit_code)


main()
