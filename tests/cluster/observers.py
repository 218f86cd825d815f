"""Ways to see what holds all the time, and not only at the end of a scenario."""

import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .checks import expect, wait_until
from .cluster import Cluster, Json, is_ready, name_of
from .commands import Result


@contextmanager
def sample_every_second(cluster: Cluster, *command: str) -> Iterator[list[Result]]:
    """Runs the command before the block, each second during it, and after it. The list grows meanwhile."""
    samples: list[Result] = []
    stop = threading.Event()

    def take_sample() -> None:
        samples.append(cluster.start(*command).wait())

    def take_samples() -> None:
        started = time.monotonic()
        while not stop.wait(started + 1 - time.monotonic()):
            started = time.monotonic()
            take_sample()

    take_sample()
    with ThreadPoolExecutor() as background:
        sampling = background.submit(take_samples)
        try:
            yield samples
        finally:
            stop.set()
        # This raises any error that ended the sampling early.
        sampling.result()
    take_sample()


class ReadyPodsWatch:
    """Follows every change to the pods of `app=NAME` from now on. Unlike polling, it misses no gap, however short."""

    def __init__(self, cluster: Cluster, app: str, namespace: str = "default") -> None:
        self.cluster = cluster
        self.path = f"/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{app}"
        self.first_list = self.list_pods()
        version = self.first_list["metadata"]["resourceVersion"]
        self.watch = cluster.start("kubectl", "get", f"--raw={self.path}&watch=true&resourceVersion={version}")

    def fewest_ready(self) -> int:
        """The lowest number of pods that were ready at one moment, up to now."""
        wait_until("the watch of the pods has caught up", self.has_caught_up)
        counts = []
        for pods in self.history():
            counts.append(sum(1 for pod in pods.values() if is_ready(pod)))
        return min(counts)

    def has_caught_up(self) -> bool:
        self.watch.expect_running()
        return by_name(self.list_pods()) in self.history()

    def history(self) -> list[dict[str, Json]]:
        """The pods at the start, and after each change."""
        pods = by_name(self.first_list)
        history = [dict(pods)]
        # Whatever follows the last line break is an event that is still being written.
        for line in self.watch.stdout().split("\n")[:-1]:
            event = json.loads(line)
            expect(event["type"] != "ERROR", f"the watch of the pods failed: {line}")
            if event["type"] == "DELETED":
                del pods[name_of(event["object"])]
            else:
                pods[name_of(event["object"])] = metadata_and_status(event["object"])
            history.append(dict(pods))
        return history

    def list_pods(self) -> Json:
        result = self.cluster.start("kubectl", "get", f"--raw={self.path}").wait().expect_success()
        found: Json = json.loads(result.stdout)
        return found


def by_name(pod_list: Json) -> dict[str, Json]:
    return {name_of(pod): metadata_and_status(pod) for pod in pod_list["items"]}


def metadata_and_status(pod: Json) -> Json:
    """A pod in an event has a `kind`, and one in a list has none. These parts are the same in both."""
    return {"metadata": pod["metadata"], "status": pod["status"]}
