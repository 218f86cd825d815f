"""Every command that takes -l, on a bad day. A write is measured as its plan, and two of them for real."""

import json
import re
import sys
from dataclasses import dataclass, field

from bad_fleet import WORKER, BadFleet
from fleet import name
from growth import MOST_GROWTH
from timing import Sample, Timer, expect, judge, summarize

MOST_REQUESTS_OF_WHY = 30
BATCHES = (10, 40)
PODS_IN_A_BATCH = 5
JOURNAL_BYTES = 100_000_000

# Each command, with its exit code.
READS = {"status": 0, "doctor": 5, "why": 0, "requestors list": 0, "wait --for free --timeout 1ms": 4}
PLANS = {
    "reset": 0,
    "cordon --reason fan": 0,
    "cordon --reason fan --pause-pool": 0,
    "drain --reason fan": 0,
    "uncordon --holder firmware": 0,
    "run --reason fan -- true": 0,
    "requestors add --requestor bench.example.com": 0,
    "requestors remove --requestor repair.example.com": 0,
    "step": 4,
    "retry": 0,
    "skip": 0,
    "unskip": 0,
}
# The most time beside `kubectl get nodes`, and the most MiB.
TARGETS = {"status": (0.35, 64), "doctor": (1, 128)}


@dataclass
class Figures:
    commands: dict[str, Sample] = field(default_factory=dict)
    get_nodes: Sample | None = None
    # Those with a target, of the whole cluster.
    unfiltered: dict[str, Sample] = field(default_factory=dict)
    why_of_one: Sample | None = None
    history: Sample | None = None
    # The requests of a command that is applied to so many nodes.
    applied: dict[tuple[str, int], int] = field(default_factory=dict)


@dataclass
class BadDay(Timer):
    fleet: BadFleet

    def on_every_node(self, command: str, by_label: bool = True) -> Sample:
        words, _, program = command.partition(" -- ")
        arguments = words.split() + (["-l", WORKER] if by_label else [])
        # growth.py measures the JSON of `why`.
        arguments += ["-o", "json"] if command != "why" else []
        arguments += ["--dry-run"] if command in PLANS else []
        arguments += ["--", program] if program else []
        sample = self.nodemaint(*arguments, exit_code=(READS | PLANS)[command])
        everyone = [name(number) for number in range(self.fleet.size)]
        if command == "why":
            expect(command, re.findall(r"^(\S+) is (?:in service|held)", sample.output, re.MULTILINE), everyone)
            return sample
        answer = json.loads(sample.output)
        if command == "status":
            expect(command, [item["name"] for item in answer["items"]], self.fleet.cordoned())
        elif command == "doctor":
            expect(command, [any(item["code"] == "no-upgrade-slot" for item in answer["items"])], [True])
        elif command == "requestors list":
            expect(command, [item["node"] for item in answer["items"]], self.fleet.cordoned())
        elif command == "reset":
            # Every claim on this fleet is live.
            expect(command, [result["object"] for result in answer["results"]], [])
        else:
            expect(command, [result["object"].removeprefix("node/") for result in answer["results"]], everyone)
        return sample

    def apply(self, command: str, count: int) -> int:
        """Holds some nodes that nobody has cordoned, gives them back, and returns the requests of the first."""
        numbers = range(1, 2 * count, 2)
        selector = f"kubernetes.io/hostname in ({','.join(map(name, numbers))})"
        is_a_drain = command.startswith("drain")
        for number in numbers if is_a_drain else []:
            for pod in range(PODS_IN_A_BATCH - 1):
                self.fleet.add_trainer(f"trainer-{name(number)}-{pod}", name(number))
        sample = self.nodemaint(*command.split(), "--reason", "fan", "-l", selector, "--yes")
        wanted = [*self.fleet.cordoned(), *map(name, numbers)]
        expect(command, self.fleet.api.node_names("spec.unschedulable%3Dtrue"), wanted)
        self.nodemaint("uncordon", "-l", selector, "--yes")
        for number in numbers if is_a_drain else []:
            self.fleet.add_trainer(f"trainer-{name(number)}", name(number))
        return sample.requests

    def history(self) -> Sample:
        """Repeats the journal that `apply` has left until it is long, and lists it."""
        [journal] = self.folder.glob(".local/state/kubectl-nodemaint/journal/*.jsonl")
        entries = [json.loads(line) for line in journal.read_text().splitlines()]
        last = max(entry["id"] for entry in entries)
        with open(journal, "w") as file:
            rounds = 0
            while file.tell() < JOURNAL_BYTES:
                file.writelines(json.dumps(entry | {"id": entry["id"] + rounds * last}) + "\n" for entry in entries)
                rounds += 1
        samples = [self.nodemaint("history") for _ in range(self.runs)]
        ids = re.findall(r"^\d+", samples[0].output, re.MULTILINE)
        expect("history", [int(found) for found in ids], range(1, rounds * last + 1))
        return summarize(samples)

    def measure(self, applies: bool) -> Figures:
        figures = Figures()
        self.kubectl("get", "node", name(0))
        turns = [
            [self.kubectl("get", "nodes"), *(self.on_every_node(command, by_label=False) for command in TARGETS)]
            for _ in range(self.runs)
        ]
        figures.get_nodes, *ours = (summarize(list(samples)) for samples in zip(*turns, strict=True))
        figures.unfiltered = dict(zip(TARGETS, ours, strict=True))
        figures.why_of_one = self.nodemaint("why", name(1))
        for command in READS | PLANS:
            print(f"  {command}", file=sys.stderr)
            figures.commands[command] = summarize([self.on_every_node(command) for _ in range(self.runs)])
        for command in ("drain --grace-period 0", "cordon --pause-pool") if applies else ():
            for count in (count for count in BATCHES if 2 * count <= self.fleet.size):
                figures.applied[command, count] = self.apply(command, count)
        figures.history = self.history() if figures.applied else None
        return figures


def print_tables(by_size: dict[int, Figures]) -> None:
    (few, small), (many, large) = min(by_size.items()), max(by_size.items())
    most = MOST_GROWTH * many / few
    print(f"\n| with `-l`, from {few:,} to {many:,} nodes | CPU | MiB | requests | most growth | x{most:g} |")
    print("|---|--:|--:|--:|--:|---|")
    for command, after in large.commands.items():
        before = small.commands[command]
        growth = max(
            after.cpu_seconds / before.cpu_seconds, after.mebibytes / before.mebibytes, after.requests / before.requests
        )
        print(
            f"| `{command}` | {before.cpu_seconds:.2f} to {after.cpu_seconds:.2f} s "
            f"| {before.mebibytes:.0f} to {after.mebibytes:.0f} | {before.requests} to {after.requests} "
            f"| x{growth:.1f} | {judge(growth <= most)} |"
        )
    assert large.get_nodes and large.why_of_one
    print(f"\n| on {many:,} nodes | measured | target | |\n|---|---|---|---|")
    print(f"| `kubectl get nodes` | {large.get_nodes.seconds:.2f} s; {large.get_nodes.mebibytes:.0f} MiB | | |")
    for command, (most_ratio, most_mebibytes) in TARGETS.items():
        for flag, ours in (("", large.unfiltered[command]), (" -l", large.commands[command])):
            ratio = ours.seconds / large.get_nodes.seconds
            is_met = ratio <= most_ratio and ours.mebibytes <= most_mebibytes
            print(
                f"| `{command}{flag}` | {ours.seconds:.2f} s, or {ratio:.2f} of that; {ours.mebibytes:.0f} MiB "
                f"| {most_ratio:g}; {most_mebibytes} MiB | {judge(is_met)} |"
            )
    why = large.why_of_one
    first_pages = why.requests - why.later_pages
    print(
        f"| `why` of one queued node | {first_pages} requests, and {why.later_pages} for further pages "
        f"| {MOST_REQUESTS_OF_WHY} | {judge(first_pages <= MOST_REQUESTS_OF_WHY)} |"
    )
    for (command, count), requests in large.applied.items():
        limit = count * (15 + 2 * PODS_IN_A_BATCH)
        target = f"{limit} | {judge(requests <= limit)}" if command.startswith("drain") else " | "
        print(f"| `{command}`, applied to {count} nodes | {requests} requests | {target} |")
    if large.history:
        print(
            f"| `history`, a journal of {JOURNAL_BYTES // 1_000_000} MB "
            f"| {large.history.seconds:.2f} s; {large.history.mebibytes:.0f} MiB | | |"
        )
