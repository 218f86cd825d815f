"""Times nodemaint against kubectl on fleets of its own, and prints Markdown tables.

    cargo build --release && python3 tests/bench && python3 tests/bench --day bad

Needs Python 3.10, jq, and the etcd, kube-apiserver and kubectl that `cargo test` installs.
A wrong answer is exit 1. A missed target is only reported.
"""

import argparse
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import bad_day
import busy_day
import cluster
import growth
import relay
import rollout_day
from bad_fleet import BadFleet
from calm_day import CONTEXTS, ROWS, Bench
from cluster import Api, BenchError
from fleet import Fleet
from timing import Sample, judge

LATENCY_MS = 50
FLEETS = {"calm": Fleet, "bad": BadFleet, "busy": busy_day.BusyFleet, "rollout": Fleet}


@dataclass(frozen=True)
class Result:
    row: str
    nodes: int
    latency_ms: int
    ours: Sample
    theirs: Sample

    @property
    def ratio(self) -> float:
        return self.ours.seconds / self.theirs.seconds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 tests/bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    release = Path(__file__).resolve().parents[2] / "target/release/kubectl-nodemaint"
    parser.add_argument("--binary", type=Path, default=release, help="default: the release build")
    parser.add_argument("--day", choices=FLEETS, default="calm", help="default: calm")
    parser.add_argument("--nodes", type=int, nargs="+", metavar="N", help="fleet sizes; default: 500 5000")
    parser.add_argument(
        "--runs", type=int, default=3, help="turns for each median; 0 only builds the fleet; default: 3"
    )
    parser.add_argument(
        "--only",
        choices=ROWS,
        action="append",
        metavar="ROW",
        help=f"on a calm day, one of {', '.join(ROWS)}; may be repeated",
    )
    parser.add_argument(
        "--only-growth", action="store_true", help="on a bad day, only status, doctor and why, live and from a dump"
    )
    parser.add_argument(
        "--max-parallel", type=int, nargs="+", metavar="N", help="on the day of a rollout, a row for each; default: 8"
    )
    parser.add_argument(
        "--no-latency",
        action="store_true",
        help=f"do not repeat the largest fleet with {LATENCY_MS} ms added",
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument(
        "--keep", action="store_true", help="then print the KUBECONFIG, and stay up until interrupted"
    )
    place.add_argument(
        "--kubeconfig", type=Path, help="use the cluster of a run with --keep, by default at its size"
    )
    arguments = parser.parse_args()
    if arguments.runs < 0 or min(arguments.nodes or [1]) < 1:
        parser.error("--runs must be 0 or more, and --nodes 1 or more")
    if arguments.only_growth and arguments.day != "bad":
        parser.error("--only-growth needs --day bad")
    if arguments.max_parallel and (arguments.day != "rollout" or min(arguments.max_parallel) < 1):
        parser.error("--max-parallel needs --day rollout, and must be 1 or more")
    if arguments.day == "rollout" and min(arguments.nodes or [500]) < rollout_day.FEWEST_NODES:
        parser.error(f"--day rollout needs {rollout_day.FEWEST_NODES} nodes or more")
    if arguments.runs and not arguments.binary.is_file():
        parser.error(f"there is no {arguments.binary}: run `cargo build --release`, or pass --binary")
    needs_jq = arguments.runs and arguments.day == "calm" and "dump" in (arguments.only or ROWS)
    if needs_jq and not shutil.which("jq"):
        parser.error("the dump row needs jq on PATH")
    return arguments


def judgement(result: Result) -> str:
    """The last two cells of its row."""
    row = ROWS[result.row]
    if row.most_ratio is None or (result.latency_ms and not row.has_a_target_far_away):
        return " | "
    target = f"{row.most_ratio:g}" + (f", {row.most_mebibytes} MiB" if row.most_mebibytes else "")
    is_small = row.most_mebibytes is None or result.ours.mebibytes <= row.most_mebibytes
    return f"{target} | {judge(is_small and result.ratio <= row.most_ratio)}"


def print_table(results: list[Result]) -> None:
    print(
        "| command | nodes | added latency | time | memory | requests "
        "| against | its time | its memory | ratio | target | |"
    )
    print("|---|--:|--:|--:|--:|--:|---|--:|--:|--:|---|---|")
    largest = max(result.nodes for result in results)
    for result in sorted(results, key=lambda result: list(ROWS).index(result.row)):
        row, ours, theirs = ROWS[result.row], result.ours, result.theirs
        print(
            f"| `{row.command}` | {result.nodes:,} | {result.latency_ms} ms "
            f"| {ours.seconds:.2f} s | {ours.mebibytes:.0f} MiB | {ours.requests} "
            f"| `{row.rival}` | {theirs.seconds:.2f} s | {theirs.mebibytes:.0f} MiB "
            f"| {result.ratio:.2f} | {judgement(result) if result.nodes == largest else ' | '} |"
        )


def calm_rows(arguments: argparse.Namespace, latency_ms: int, size: int, sizes: list[int]) -> list[str]:
    """With latency added: many contexts on the smallest fleet, and what needs a server on the largest."""
    rows = arguments.only or list(ROWS)
    of_one_cluster = [row for row in rows if row != "contexts"]
    if latency_ms == 0:
        return of_one_cluster
    far = [row for row in of_one_cluster if row != "dump" and size == sizes[-1]]
    return far + [row for row in rows if row == "contexts" and size == sizes[0]]


def run(arguments: argparse.Namespace, stack: ExitStack) -> None:
    tools = cluster.find_tools()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nodemaint-bench-")))
    api = (
        Api.from_kubeconfig(arguments.kubeconfig)
        if arguments.kubeconfig
        else stack.enter_context(cluster.start(tools, folder))
    )
    fleet = FLEETS[arguments.day](api)
    sizes = sorted(set(arguments.nodes or ([fleet.size] if fleet.size else [500, 5000])))
    if sizes[0] < fleet.size:
        raise BenchError(f"that cluster has {fleet.size} nodes already, and a fleet only grows")
    ports = {0: api.port}
    if not arguments.no_latency:
        ports[LATENCY_MS] = relay.start(api.port, LATENCY_MS / 1000)
    kubeconfigs = {
        ms: api.write_kubeconfig(folder / f"kubeconfig-{ms}ms", port, CONTEXTS) for ms, port in ports.items()
    }
    binary, kubectl, runs = arguments.binary.resolve(), tools / "kubectl", arguments.runs
    results, costs, figures, forecasts = [], {}, {}, {}
    rollouts = []
    for size in sizes:
        print(f"building {size:,} nodes", file=sys.stderr)
        fleet.grow(size)
        if runs == 0:
            continue
        if arguments.day == "rollout":
            rollout = rollout_day.RolloutDay(binary, kubectl, kubeconfigs[0], folder, runs, fleet)
            rollouts += [rollout.measure(parallel) for parallel in arguments.max_parallel or [8]]
            continue
        if isinstance(fleet, busy_day.BusyFleet):
            forecasts[size] = busy_day.BusyDay(binary, kubectl, kubeconfigs[0], folder, runs, fleet).measure()
            continue
        if isinstance(fleet, BadFleet):
            costs[size] = growth.Questions(binary, kubectl, kubeconfigs[0], folder, runs, fleet).measure()
            if not arguments.only_growth:
                day = bad_day.BadDay(binary, kubectl, kubeconfigs[0], folder, runs, fleet)
                figures[size] = day.measure(applies=size == sizes[-1])
            continue
        for latency_ms, kubeconfig in kubeconfigs.items():
            print(f"measuring with {latency_ms} ms added", file=sys.stderr)
            bench = Bench(binary, kubectl, kubeconfig, folder, runs, fleet)
            pairs = bench.measure(calm_rows(arguments, latency_ms, size, sizes))
            results += [Result(row, size, latency_ms, *pair) for row, pair in pairs.items()]
    if results:
        print_table(results)
    if costs:
        growth.print_table(costs)
    if figures:
        bad_day.print_tables(figures)
    if forecasts:
        busy_day.print_table(forecasts)
    if rollouts:
        rollout_day.print_table(rollouts)
    if arguments.keep:
        for latency_ms, kubeconfig in kubeconfigs.items():
            print(f"KUBECONFIG={kubeconfig}  # {latency_ms} ms added", flush=True)
        signal.pause()


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            run(arguments, stack)
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


main()
