"""A rollout over a tenth of a calm fleet, one node of each rack at a time."""

import sys
import uuid
from collections import Counter
from dataclasses import dataclass

import objects
from fleet import Fleet, name
from timing import Sample, Timer, expect, judge, summarize

# No node in the racks of this batch is cordoned, so `--per` waits for nobody else.
BATCH = "5"
FEWEST_NODES = 10 * objects.NODES_IN_A_RACK
MOST_LISTS = 3
MOST_REQUESTS_FOR_A_NODE = 25
MOST_MEBIBYTES = 200


@dataclass(frozen=True)
class Rollout:
    fleet_size: int
    selected: int
    max_parallel: int
    sample: Sample


@dataclass
class RolloutDay(Timer):
    fleet: Fleet

    def selected(self) -> list[str]:
        return [name(number) for number in range(self.fleet.size) if objects.batch(number) == BATCH]

    def measure(self, max_parallel: int) -> Rollout:
        print(f"  run over {len(self.selected())} nodes, {max_parallel} at a time", file=sys.stderr)
        samples = [self.roll_out(max_parallel) for _ in range(self.runs)]
        return Rollout(self.fleet.size, len(self.selected()), max_parallel, summarize(samples))

    def roll_out(self, max_parallel: int) -> Sample:
        ran = self.folder / "ran"
        ran.write_text("")
        flags = [
            f"--selector={objects.BATCH_LABEL}={BATCH}",
            f"--per={objects.RACK_LABEL}",
            f"--max-parallel={max_parallel}",
            # A new reason makes it a new job, which continues no earlier turn.
            f"--reason=bench {uuid.uuid4()}",
            # There are no kubelets to wait for.
            "--settle=0",
            "--yes",
        ]
        # It costs as little as `true`, and shows how often it ran.
        sample = self.nodemaint("run", *flags, "--", "sh", "-c", 'echo "$NODE" >>"$0"', str(ran))
        expect("run's commands", Counter(ran.read_text().split()).items(), [(node, 1) for node in self.selected()])
        expect("run's releases", self.fleet.api.node_names("spec.unschedulable%3Dtrue"), self.fleet.cordoned())
        return sample


def print_table(rollouts: list[Rollout]) -> None:
    print("\n| `run --per` over | at a time | time | lists of all nodes | requests a node | memory |")
    print("|---|--:|--:|--:|--:|--:|")
    print(f"| the target | | | {MOST_LISTS} | {MOST_REQUESTS_FOR_A_NODE} | {MOST_MEBIBYTES} MiB |")
    for rollout in rollouts:
        sample = rollout.sample
        requests = sample.requests / rollout.selected
        print(
            f"| {rollout.selected:,} of {rollout.fleet_size:,} nodes | {rollout.max_parallel} | {sample.seconds:.1f} s "
            f"| {sample.lists_of_all_nodes}, {judge(sample.lists_of_all_nodes <= MOST_LISTS)} "
            f"| {requests:.1f}, {judge(requests <= MOST_REQUESTS_FOR_A_NODE)} "
            f"| {sample.mebibytes:.0f} MiB, {judge(sample.mebibytes <= MOST_MEBIBYTES)} |"
        )
