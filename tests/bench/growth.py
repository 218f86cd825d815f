"""How the cost of the questions grows with the fleet on a bad day, live and from a dump."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from bad_fleet import WORKER, BadFleet
from fleet import name
from timing import Sample, Timer, expect, judge, summarize

# Times the growth of the fleet.
MOST_GROWTH = 1.2
# Each command, with its exit code.
QUESTIONS = {"status": 0, "doctor": 5, "why -l": 0, "why -l -o json": 0}
ANSWER = "answer"


@dataclass(frozen=True)
class Cost:
    sample: Sample
    output_bytes: int


# By command, and by where it reads.
Costs = dict[tuple[str, str], Cost]


@dataclass
class Questions(Timer):
    fleet: BadFleet

    def matches(self, pattern: str) -> Iterator[str]:
        """Line by line, since an answer that grows with the square of the fleet is too large to hold."""
        search = re.compile(pattern).findall
        with open(self.folder / ANSWER, encoding="utf-8") as file:
            for line in file:
                yield from search(line)

    def check(self, command: str) -> None:
        if command == "status":
            expect(command, set(self.matches(r"^gpu-\d+")), self.fleet.cordoned())
        elif command == "doctor":
            expect(command, set(self.matches(r"no-upgrade-slot|drain-blocked")), ["no-upgrade-slot", "drain-blocked"])
        else:
            nodes = r'^      "name": "(gpu-\d+)"' if command.endswith("json") else r"^(\S+) is (?:in service|held)"
            expect(command, set(self.matches(nodes)), [name(number) for number in range(self.fleet.size)])
            expect(command, set(self.matches(r"pdb/job-(gpu-\d+)")), self.fleet.draining())

    def ask(self, command: str, source: list[str]) -> Cost:
        arguments = command.replace("-l", f"-l {WORKER}").split() + source
        samples = [self.nodemaint(*arguments, exit_code=QUESTIONS[command], output=ANSWER) for _ in range(self.runs)]
        self.check(command)
        return Cost(summarize(samples), (self.folder / ANSWER).stat().st_size)

    def measure(self) -> Costs:
        dump = str(self.folder / f"snapshot-{self.fleet.size}.json")
        self.nodemaint("snapshot", dump)
        costs = {}
        for command in QUESTIONS:
            for place, source in {"live": [], "dump": ["-f", dump]}.items():
                cost = costs[command, place] = self.ask(command, source)
                print(f"  {command}, {place}: {cost.sample.cpu_seconds:.2f} s of CPU", file=sys.stderr)
        return costs


def print_table(by_size: dict[int, Costs]) -> None:
    (few, small), (many, large) = min(by_size.items()), max(by_size.items())
    most = MOST_GROWTH * many / few
    print(f"\n| from {few:,} to {many:,} nodes | reads | CPU, s | growth | output, kB | growth | MiB | x{most:g} |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for (command, place), after in large.items():
        before = small[command, place]
        cpu, output = after.sample.cpu_seconds / before.sample.cpu_seconds, after.output_bytes / before.output_bytes
        print(
            f"| `{command}` | {place} | {before.sample.cpu_seconds:.2f} to {after.sample.cpu_seconds:.2f} | x{cpu:.1f} "
            f"| {before.output_bytes / 1000:,.0f} to {after.output_bytes / 1000:,.0f} | x{output:.1f} "
            f"| {before.sample.mebibytes:.0f} to {after.sample.mebibytes:.0f} | {judge(max(cpu, output) <= most)} |"
        )
