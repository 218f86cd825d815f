"""Who may log in to the API server. Each login is its own token, since only root can reach the server."""

import json
from pathlib import Path

from .folder import StateFolder
from .network import API_SERVER_URL, NODE_NAMES

# The contexts of the user's kubeconfig. The policies count `robot` as a program, and the others as people.
CONTEXTS = ["admin", "alice", "bob", "robot"]

USER_AND_GROUP_OF_LOGIN = {
    "admin": ("admin", "system:masters"),
    "alice": ("alice", "system:masters"),
    "bob": ("bob", "system:masters"),
    "robot": ("system:serviceaccount:ops:robot", "system:masters"),
    "controller-manager": ("system:kube-controller-manager", "system:authenticated"),
    "scheduler": ("system:kube-scheduler", "system:authenticated"),
    **{node: (f"system:node:{node}", "system:nodes") for node in NODE_NAMES},
}


def write_tokens(path: Path) -> Path:
    lines = [f"{login},{user},{login},{group}\n" for login, (user, group) in USER_AND_GROUP_OF_LOGIN.items()]
    path.write_text("".join(lines))
    return path


def certificate(folder: StateFolder) -> Path:
    """The API server makes this itself when it starts, and its key beside it."""
    return folder.disks / "certificates/apiserver.crt"


def write_kubeconfig(folder: StateFolder, path: Path, logins: list[str]) -> Path:
    cluster = {"server": API_SERVER_URL, "certificate-authority": str(certificate(folder))}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": logins[0],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": login, "user": {"token": login}} for login in logins],
        "contexts": [{"name": login, "context": {"cluster": "test", "user": login}} for login in logins],
    }
    path.write_text(json.dumps(config))
    return path
