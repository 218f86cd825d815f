"""Times nodemaint against kubectl on a fleet of its own, and prints a Markdown table.

    cargo build --release && python3 tests/bench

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

import cluster
import relay
from cluster import Api, BenchError
from fleet import Fleet
from rows import ROWS, Bench, Sample

LATENCY_MS = 50


@dataclass(frozen=True)
class Result:
    row: str
    nodes: int
    latency_ms: int
    ours: Sample
    theirs: Sample


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 tests/bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    release = Path(__file__).resolve().parents[2] / "target/release/kubectl-nodemaint"
    parser.add_argument("--binary", type=Path, default=release, help="default: the release build")
    parser.add_argument("--nodes", type=int, nargs="+", metavar="N", help="fleet sizes; default: 500 5000")
    parser.add_argument(
        "--runs", type=int, default=3, help="turns for each median; 0 only builds the fleet; default: 3"
    )
    parser.add_argument(
        "--only",
        choices=ROWS,
        action="append",
        metavar="ROW",
        help=f"one of {', '.join(ROWS)}; may be repeated",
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
    if arguments.runs and not arguments.binary.is_file():
        parser.error(f"there is no {arguments.binary}: run `cargo build --release`, or pass --binary")
    if arguments.runs and "dump" in (arguments.only or ROWS) and not shutil.which("jq"):
        parser.error("the dump row needs jq on PATH")
    return arguments


def print_table(results: list[Result]) -> None:
    print(
        "| command | nodes | added latency | time | memory | requests | against | its time | its memory | ratio | target | |"
    )
    print("|---|--:|--:|--:|--:|--:|---|--:|--:|--:|---|---|")
    largest = max(result.nodes for result in results)
    for result in sorted(results, key=lambda result: list(ROWS).index(result.row)):
        row, ours, theirs = ROWS[result.row], result.ours, result.theirs
        ratio = ours.seconds / theirs.seconds
        target = f"{row.most_ratio:g}" + (f", {row.most_mebibytes} MiB" if row.most_mebibytes else "")
        is_met = ratio <= row.most_ratio and ours.mebibytes <= (row.most_mebibytes or ours.mebibytes)
        judgement = f"{target} | {'met' if is_met else 'missed'}" if result.nodes == largest else " | "
        print(
            f"| `{row.command}` | {result.nodes:,} | {result.latency_ms} ms | {ours.seconds:.2f} s | {ours.mebibytes:.0f} MiB "
            f"| {ours.requests} | `{row.rival}` | {theirs.seconds:.2f} s | {theirs.mebibytes:.0f} MiB | {ratio:.2f} | {judgement} |"
        )


def print_growth(results: list[Result]) -> None:
    sizes = sorted({result.nodes for result in results})
    if len(sizes) < 2:
        return
    ours = {(result.row, result.nodes): result.ours for result in results if result.latency_ms == 0}
    most = sizes[-1] / sizes[0]
    print(
        f"\n| from {sizes[0]:,} to {sizes[-1]:,} nodes | time | memory | requests | target | |\n|---|--:|--:|--:|---|---|"
    )
    for row in dict.fromkeys(result.row for result in results):
        small, large = ours[row, sizes[0]], ours[row, sizes[-1]]
        time, memory = large.seconds / small.seconds, large.mebibytes / small.mebibytes
        print(
            f"| `{ROWS[row].command}` | x{time:.1f} | x{memory:.1f} | {small.requests} to {large.requests} "
            f"| x{most:g} | {'met' if max(time, memory) <= most else 'missed'} |"
        )


def run(arguments: argparse.Namespace, stack: ExitStack) -> None:
    tools = cluster.find_tools()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nodemaint-bench-")))
    api = (
        Api.from_kubeconfig(arguments.kubeconfig)
        if arguments.kubeconfig
        else stack.enter_context(cluster.start(tools, folder))
    )
    fleet = Fleet(api)
    sizes = sorted(set(arguments.nodes or ([fleet.size] if fleet.size else [500, 5000])))
    if sizes[0] < fleet.size:
        raise BenchError(f"that cluster has {fleet.size} nodes already, and a fleet only grows")
    ports = (
        {0: api.port}
        if arguments.no_latency
        else {0: api.port, LATENCY_MS: relay.start(api.port, LATENCY_MS / 1000)}
    )
    kubeconfigs = {
        ms: api.write_kubeconfig(folder / f"kubeconfig-{ms}ms", port) for ms, port in ports.items()
    }
    results = []
    for size in sizes:
        print(f"building {size:,} nodes", file=sys.stderr)
        fleet.grow(size)
        for latency_ms, kubeconfig in kubeconfigs.items():
            if arguments.runs == 0 or (latency_ms and size != sizes[-1]):
                continue
            print(f"measuring with {latency_ms} ms added", file=sys.stderr)
            rows = [row for row in arguments.only or ROWS if row != "dump" or latency_ms == 0]
            bench = Bench(
                arguments.binary.resolve(), tools / "kubectl", kubeconfig, folder, fleet, arguments.runs
            )
            results += [Result(row, size, latency_ms, *pair) for row, pair in bench.measure(rows).items()]
    if results:
        print_table(results)
        print_growth(results)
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
