"""What a scenario can ask of a running cluster."""

import json
from typing import Any

from .checks import PATIENCE_SECONDS, wait_until
from .commands import Result, RunningCommand
from .folder import StateFolder
from .node import Node

Json = dict[str, Any]


class Cluster:
    def __init__(self, folder: StateFolder) -> None:
        self.folder = folder

    def node(self, name: str) -> Node:
        return Node(self.folder, name)

    def start(self, *command: str, stdin: str = "") -> RunningCommand:
        """Starts a command in the background. It ends with the cluster at the latest."""
        return RunningCommand(self.folder, command, stdin)

    def attempt(self, *command: str, stdin: str = "") -> Result:
        """Runs a command that may fail, and notes it for the report of a failed scenario."""
        result = self.start(*command, stdin=stdin).wait()
        with open(self.folder.log("commands"), "a") as transcript:
            print(result, file=transcript)
        return result

    def kubectl(self, *arguments: str, stdin: str = "") -> Result:
        return self.attempt("kubectl", *arguments, stdin=stdin).expect_success()

    def nodemaint(self, *arguments: str) -> Result:
        return self.kubectl("nodemaint", *arguments)

    def apply(self, *objects: Json, namespace: str = "default") -> None:
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", f"--namespace={namespace}", "--filename=-", stdin=manifest)

    def get(self, *arguments: str) -> Json:
        """It is not noted for the report, since a wait asks many times."""
        result = self.start("kubectl", "get", *arguments, "--output=json").wait().expect_success()
        found: Json = json.loads(result.stdout)
        return found

    def pods(self, *arguments: str) -> list[Json]:
        pods: list[Json] = self.get("pods", *arguments)["items"]
        return pods

    def ready_pods(self, *arguments: str) -> list[Json]:
        return [pod for pod in self.pods(*arguments) if is_ready(pod)]

    def wait_for_ready_pods(self, count: int, *arguments: str) -> list[Json]:
        what = f"`kubectl get pods {' '.join(arguments)}` shows {count} ready"
        wait_until(what, lambda: len(self.ready_pods(*arguments)) == count)
        return self.ready_pods(*arguments)

    def wait_until_unschedulable(self, pod: str) -> None:
        """Returns once the scheduler has tried the pod, and found no node for it."""
        reason = '{.status.conditions[?(@.type=="PodScheduled")].reason}'
        timeout = f"--timeout={PATIENCE_SECONDS}s"
        self.kubectl("wait", f"pod/{pod}", f"--for=jsonpath={reason}=Unschedulable", timeout)

    def is_cordoned(self, node: str) -> bool:
        return bool(self.get("node", node)["spec"].get("unschedulable"))

    def boot_id(self, node: str) -> str:
        return str(self.get("node", node)["status"]["nodeInfo"]["bootID"])

    def verdict(self, node: str) -> str:
        return verdict_in(self.start("kubectl", "nodemaint", "status", node, "--output=json").wait())

    def join(self, *names: str) -> None:
        """Boots new nodes, and waits until they take pods."""
        for name in names:
            self.node(name).power_on()

        def all_take_pods() -> bool:
            for name in names:
                self.node(name).kubelet.expect_running()
            nodes = self.get("nodes")["items"]
            usable = {name_of(node) for node in nodes if is_ready(node) and not node["spec"].get("taints")}
            return usable.issuperset(names)

        wait_until(f"{', '.join(names)} can take pods", all_take_pods)


def name_of(resource: Json) -> str:
    return str(resource["metadata"]["name"])


def is_ready(pod_or_node: Json) -> bool:
    """A pod that is being deleted does not count, since a Service sends it nothing."""
    if "deletionTimestamp" in pod_or_node["metadata"]:
        return False
    for condition in pod_or_node["status"].get("conditions", []):
        if condition["type"] == "Ready":
            return bool(condition["status"] == "True")
    return False


def verdict_in(status: Result) -> str:
    """Reads the answer of `status NODE --output=json`."""
    return str(json.loads(status.expect_success().stdout)["items"][0]["verdict"])
