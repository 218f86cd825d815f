"""A calm fleet: what is timed against what, and how each answer is checked."""

import json
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass

from fleet import Fleet, Party, name
from timing import Sample, Timer, expect, summarize

CONTEXTS = 12
JQ_FILTER = """.items[] | select(.spec.unschedulable)
    | [.metadata.name, (.metadata.managedFields[] | select(.fieldsV1["f:spec"]["f:unschedulable"]) | .manager)]
    | @tsv"""


@dataclass(frozen=True)
class Row:
    command: str
    rival: str
    most_ratio: float | None = None
    most_mebibytes: int | None = None
    # From far away, some rows measure the one API server more than the plugin.
    has_a_target_far_away: bool = True


ROWS = {
    "status": Row("status", "kubectl get nodes", 0.35, 48, has_a_target_far_away=False),
    "doctor": Row("doctor", "kubectl get nodes", 0.5, 96),
    "why": Row("why", "kubectl describe node", 1.5),
    "reset": Row("reset --all", "kubectl uncordon", 0.1),
    "dump": Row("status -f", "jq", 0.5),
    "contexts": Row("status --all-contexts", "a loop of kubectl get nodes"),
}


@dataclass
class Bench(Timer):
    fleet: Fleet

    def measure(self, rows: list[str]) -> dict[str, tuple[Sample, Sample]]:
        """Ours and the rival's figures for each row. The two take turns; a slow rival has only the first."""
        ours = {
            "status": self.status,
            "doctor": self.doctor,
            "why": self.why,
            "reset": self.reset,
            "dump": self.dump,
            "contexts": self.contexts,
        }
        rivals: dict[str, tuple[Callable[[], Sample], int]] = {
            "kubectl get nodes": (self.get_nodes, self.runs),
            "kubectl describe node": (lambda: self.kubectl("describe", "node", self.held_node()), self.runs),
            "kubectl uncordon": (self.uncordon, 1),
            "jq": (self.jq, 1),
            "a loop of kubectl get nodes": (self.loop, self.runs),
        }
        # kubectl's discovery cache is warm, as a user's is.
        self.kubectl("get", "node", name(0))
        results = {}
        for rival, (run_rival, turns) in rivals.items():
            samples: dict[str, list[Sample]] = {row: [] for row in rows if ROWS[row].rival == rival}
            if not samples:
                continue
            print(f"  {', '.join(samples)} against {rival}", file=sys.stderr)
            theirs = []
            try:
                for turn in range(self.runs):
                    if turn < turns:
                        theirs.append(run_rival())
                    for row, taken in samples.items():
                        taken.append(ours[row]())
            finally:
                if "reset" in samples:
                    self.fleet.restore()
            results.update({row: (summarize(taken), summarize(theirs)) for row, taken in samples.items()})
        return results

    def get_nodes(self) -> Sample:
        sample = self.kubectl("get", "nodes")
        cordoned = [line.split()[0] for line in sample.output.splitlines() if "SchedulingDisabled" in line]
        expect("kubectl get nodes", cordoned, self.fleet.cordoned())
        return sample

    def status(self) -> Sample:
        sample = self.nodemaint("status", "-o", "json")
        answer = json.loads(sample.output)
        verdicts = [(item["name"], item["verdict"]) for item in answer["items"]]
        expect("status", verdicts, [(node, party.verdict) for node, party in self.fleet.cordoned().items()])
        expect("status", [answer["nodeCount"]], [self.fleet.size])
        return sample

    def loop(self) -> Sample:
        each = 'for context in $("$0" config get-contexts -o name); do "$0" --context "$context" get nodes; done'
        sample = self.time(["/bin/sh", "-ec", each, str(self.kubectl_path)])
        expect("the loop", [sample.output.count("SchedulingDisabled")], [CONTEXTS * len(self.fleet.cordoned())])
        return sample

    def contexts(self) -> Sample:
        sample = self.nodemaint("status", "--all-contexts", "-o", "json")
        rows = {(item["context"], item["name"]) for item in json.loads(sample.output)["items"]}
        expect("status --all-contexts", [len(rows)], [CONTEXTS * len(self.fleet.cordoned())])
        return sample

    def doctor(self) -> Sample:
        sample = self.nodemaint("doctor", "-o", "json", exit_code=5)
        findings = [item for item in json.loads(sample.output)["items"] if item["code"] == "orphaned-claim"]
        orphans = [node for node, party in self.fleet.cordoned().items() if party is Party.ORPHAN]
        expect("doctor", re.findall(r"gpu-\d{5}", json.dumps(findings)), orphans)
        return sample

    def held_node(self) -> str:
        """One in mid-upgrade if there is one, since that takes the most reads."""
        cordoned = self.fleet.cordoned()
        return next((node for node, party in cordoned.items() if party is Party.UPGRADE), name(0))

    def why(self) -> Sample:
        sample = self.nodemaint("why", self.held_node(), "-o", "json")
        claims = [claim["id"] for claim in json.loads(sample.output)["items"][0]["claims"]]
        expect("why", claims, [self.fleet.cordoned()[self.held_node()].claim])
        return sample

    def on_orphans(self, what: str, run: Callable[[], Sample]) -> Sample:
        self.fleet.orphan_a_tenth()
        sample = run()
        held = [node for node, party in self.fleet.cordoned().items() if party is not Party.ORPHAN]
        expect(what, self.fleet.api.node_names("spec.unschedulable%3Dtrue"), held)
        return sample

    def reset(self) -> Sample:
        return self.on_orphans("reset", lambda: self.nodemaint("reset", "--all", "--yes"))

    def uncordon(self) -> Sample:
        return self.on_orphans(
            "kubectl uncordon", lambda: self.kubectl("uncordon", *map(name, self.fleet.tenth()))
        )

    def dump_file(self) -> str:
        path = self.folder / f"nodes-{self.fleet.size}.json"
        if not path.exists():
            self.time(
                [str(self.kubectl_path), "get", "nodes", "-o", "json", "--show-managed-fields"],
                output=path.name,
            )
        return str(path)

    def dump(self) -> Sample:
        sample = self.nodemaint("status", "-f", self.dump_file(), "-o", "json")
        expect(
            "status -f", [item["name"] for item in json.loads(sample.output)["items"]], self.fleet.cordoned()
        )
        return sample

    def jq(self) -> Sample:
        sample = self.time([shutil.which("jq") or "jq", "-r", JQ_FILTER, self.dump_file()])
        expect("jq", [line.split()[0] for line in sample.output.splitlines()], self.fleet.cordoned())
        return sample
