"""Runs one command, and measures it."""

import re
import statistics
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from cluster import BenchError


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float
    mebibytes: float
    requests: int
    # The requests for a list's second and later pages, which `requests` includes.
    later_pages: int
    lists_of_all_nodes: int
    output: str = field(default="", repr=False)


def summarize(samples: list[Sample]) -> Sample:
    """The median times, and the most memory and requests."""
    return Sample(
        statistics.median(sample.seconds for sample in samples),
        statistics.median(sample.cpu_seconds for sample in samples),
        max(sample.mebibytes for sample in samples),
        max(sample.requests for sample in samples),
        max(sample.later_pages for sample in samples),
        max(sample.lists_of_all_nodes for sample in samples),
    )


def lists_all_nodes(url: str) -> bool:
    """A paged list counts once. A watch counts if it begins by sending every node."""
    parts = urlsplit(url)
    query = parse_qs(parts.query)
    if parts.path != "/api/v1/nodes" or query.keys() & {"labelSelector", "fieldSelector", "continue"}:
        return False
    return "watch" not in query or "sendInitialEvents" in query or query.get("resourceVersion", ["0"]) == ["0"]


def judge(is_met: bool) -> str:
    return "met" if is_met else "missed"


def expect(what: str, found: Collection[object], wanted: Collection[object]) -> None:
    if wrong := set(found) ^ set(wanted):
        raise BenchError(
            f"wrong answer from {what}: {len(wrong)} differences, such as {sorted(map(str, wrong))[:5]}"
        )


@dataclass
class Timer:
    binary: Path
    kubectl_path: Path
    kubeconfig: Path
    folder: Path
    runs: int

    def time(self, command: list[str], exit_code: int = 0, output: str = "output") -> Sample:
        out, err, report = (self.folder / file for file in (output, "errors", "report"))
        stopwatch = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py")), str(report)]
        env = {"HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig), "PATH": "/usr/bin:/bin"}
        with open(out, "wb") as stdout, open(err, "wb") as stderr:
            subprocess.run(
                stopwatch + command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                check=True,
            )
        code, seconds, cpu_seconds, mebibytes = report.read_text().split()
        log = err.read_text()
        if int(code) != exit_code:
            raise BenchError(f"{' '.join(command[:5])} ended with {code}, not {exit_code}:\n{log[-2000:]}")
        urls = re.findall(r"\b(?:GET|POST|PATCH|DELETE) (https://\S+)", log)
        return Sample(
            float(seconds),
            float(cpu_seconds),
            float(mebibytes),
            len(urls),
            sum("continue=" in url for url in urls),
            sum(lists_all_nodes(url.removesuffix(":")) for url in urls),
            out.read_text() if output == "output" else "",
        )

    def nodemaint(self, *arguments: str, exit_code: int = 0, output: str = "output") -> Sample:
        return self.time([str(self.binary), "--v=6", *arguments], exit_code, output)

    def kubectl(self, *arguments: str) -> Sample:
        return self.time([str(self.kubectl_path), *arguments])
