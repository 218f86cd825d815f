"""A throwaway etcd and kube-apiserver on loopback, and a small client for them."""

import http.client
import json
import os
import secrets
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CONTEXT = "nodemaint-bench"
TOOLS = ("etcd", "kube-apiserver", "kubectl")


class BenchError(Exception):
    """Ends the benchmark with one message."""


def find_tools() -> Path:
    """KUBEBUILDER_ASSETS, or else the folder that the end-to-end tests have installed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    receipts = sorted(cache.glob("nodemaint-e2e/*/installed"), reverse=True)
    given = os.environ.get("KUBEBUILDER_ASSETS")
    for folder in [given] if given else [receipt.read_text() for receipt in receipts]:
        if all((Path(folder) / tool).is_file() for tool in TOOLS):
            return Path(folder).resolve()
    raise BenchError(f"run `cargo test` once, or set KUBEBUILDER_ASSETS to a folder with {', '.join(TOOLS)}")


class Api:
    """Each thread keeps a connection of its own."""

    def __init__(self, port: int, authority: Path, token: str) -> None:
        self.port, self.authority, self.token = port, authority, token
        self.local = threading.local()

    @classmethod
    def from_kubeconfig(cls, path: Path) -> "Api":
        """Takes only a kubeconfig of the benchmark's own, since it goes on to cordon nodes."""
        try:
            config = json.loads(path.read_text())
            cluster = config["clusters"][0]["cluster"]
            host, port = cluster["server"].rsplit(":", 1)
            if config["current-context"] == CONTEXT and host == "https://127.0.0.1":
                return cls(
                    int(port), Path(cluster["certificate-authority"]), config["users"][0]["user"]["token"]
                )
        except (OSError, ValueError, LookupError, TypeError):
            pass
        raise BenchError(f"{path} is not a kubeconfig that --keep printed")

    def write_kubeconfig(self, path: Path, port: int, contexts: int) -> Path:
        """Every context leads to this one server."""
        names = [CONTEXT, *(f"{CONTEXT}-{number}" for number in range(1, contexts))]
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": {"token": self.token}}],
            "contexts": [{"name": name, "context": {"cluster": CONTEXT, "user": CONTEXT}} for name in names],
        }
        path.write_text(json.dumps(config))
        return path

    def send(
        self, method: str, path: str, body: Json | None = None, accept: str = "application/json"
    ) -> bytes:
        # The server closes a connection that has been idle for 90 s, as during a slow rival's turn.
        is_stale = time.monotonic() - getattr(self.local, "used", float("-inf")) > 30
        self.local.used = time.monotonic()
        if is_stale:
            trust = ssl.create_default_context(cafile=self.authority)
            self.local.connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=120, context=trust
            )
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": accept,
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        self.local.connection.request(method, path, body and json.dumps(body).encode(), headers)
        response = self.local.connection.getresponse()
        answer: bytes = response.read()
        if response.status >= 300:
            raise BenchError(f"{method} {path}: HTTP {response.status} {answer[:500]!r}")
        return answer

    def read(self, path: str) -> Json:
        found: Json = json.loads(self.send("GET", path))
        return found

    def write(self, method: str, path: str, body: Json, manager: str = "bench") -> None:
        # The answer is not looked at, and protobuf costs the server least.
        accept = "application/vnd.kubernetes.protobuf, application/json"
        self.send(method, f"{path}?fieldManager={manager}", body, accept)

    def node_names(self, field_selector: str = "") -> set[str]:
        accept = "application/json;as=Table;g=meta.k8s.io;v=v1"
        table = self.send(
            "GET", f"/api/v1/nodes?includeObject=None&fieldSelector={field_selector}", accept=accept
        )
        return {row["cells"][0] for row in json.loads(table)["rows"] or []}

    def wait_for(self, path: str) -> None:
        deadline = time.monotonic() + 120
        while True:
            try:
                self.send("GET", path)
                return
            except (OSError, http.client.HTTPException, BenchError) as error:
                self.local = threading.local()
                if time.monotonic() > deadline:
                    raise BenchError(f"the API server does not serve {path}: {error}") from error
                time.sleep(0.2)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


@contextmanager
def running(program: Path, flags: str, folder: Path) -> Iterator[None]:
    with open(folder / f"{program.name}.log", "wb") as log:
        process = subprocess.Popen([str(program), *flags.split()], cwd=folder, env={}, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def start(tools: Path, folder: Path) -> Iterator[Api]:
    """The watch cache and priority and fairness are on, as in a real cluster."""
    port, client_port, peer_port = free_ports(3)
    clients, peers = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    api = Api(port, folder / "apiserver.crt", secrets.token_hex(16))
    (folder / "tokens.csv").write_text(f"{api.token},bench,bench,system:masters\n")
    etcd = f"""--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients} --advertise-client-urls={clients}
        --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"""
    # The server makes its own serving key before it looks for the service accounts' key.
    apiserver = f"""--etcd-servers={clients} --secure-port={port} --bind-address=127.0.0.1 --cert-dir=.
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://localhost
        --service-account-key-file=apiserver.key --service-account-signing-key-file=apiserver.key
        --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"""
    with running(tools / "etcd", etcd, folder), running(tools / "kube-apiserver", apiserver, folder):
        try:
            api.wait_for("/readyz")
            api.wait_for("/api/v1/namespaces/default")
        except BenchError as error:
            raise BenchError(f"{error}\n{(folder / 'kube-apiserver.log').read_text()[-2000:]}") from error
        yield api
