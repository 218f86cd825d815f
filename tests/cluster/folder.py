"""The layout of a cluster's state folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from .tools import Tools

# Names the state folder in the environment of every command that runs beside a cluster.
FOLDER_VARIABLE = "NODEMAINT_CLUSTER"

USER_IDS_PER_CLUSTER = 65536


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @property
    def init_record(self) -> Path:
        """Names the first process of the cluster's namespaces."""
        return self.path / "init"

    @property
    def tools(self) -> Tools:
        """The cache, as the cluster sees it. From outside, this folder is empty."""
        return Tools(self.path / "tools")

    @property
    def config(self) -> Path:
        """What the cluster reads."""
        return self.path / "config"

    @property
    def disks(self) -> Path:
        """What the cluster writes. It may write nowhere else in the state folder."""
        return self.path / "disks"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def home(self) -> Path:
        """The home folder of a user's commands, so that they never see the real one."""
        return self.path / "home"

    @property
    def bin(self) -> Path:
        """What a user's commands find first on PATH."""
        return self.path / "bin"

    @property
    def kubeconfig(self) -> Path:
        return self.path / "kubeconfig"

    @property
    def images(self) -> Path:
        return self.config / "images.tar"

    @property
    def user_ids(self) -> range:
        """The machine's ids for the cluster's users. The first is the cluster's root."""
        first = self.disks.stat().st_uid
        return range(first, first + USER_IDS_PER_CLUSTER)

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def lay_out(self, first_user_id: int) -> None:
        for folder in (self.tools.root, self.config, self.disks, self.logs, self.home, self.bin):
            folder.mkdir()
        os.chown(self.disks, first_user_id, first_user_id)
        # The folder holds keys, so only root and the cluster may enter it.
        os.chown(self.path, 0, first_user_id)
        self.path.chmod(0o750)
