"""What the cluster needs of the machine that it runs on."""

import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

from .errors import ClusterError

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

PACKAGE_OF_PROGRAM = {
    "ip": "iproute2",
    "mount": "mount",
    "nsenter": "util-linux",
    "setpriv": "util-linux",
    "unshare": "util-linux",
}


def check_requirements() -> None:
    if sys.platform != "linux":
        raise ClusterError("the cluster is made of Linux namespaces; run it in a Linux virtual machine")
    if os.geteuid() != 0:
        raise ClusterError("only root can make the cluster's namespaces; run this again with sudo")
    for program, package in PACKAGE_OF_PROGRAM.items():
        if not shutil.which(program, path=SYSTEM_PATH):
            raise ClusterError(f"there is no `{program}`; install the package {package}")
    check_temporary_folder()


def check_temporary_folder() -> None:
    temporary = Path(tempfile.gettempdir()).resolve()
    for folder in [temporary, *temporary.parents]:
        if not folder.stat().st_mode & stat.S_IXOTH:
            raise ClusterError(
                f"the cluster runs as a user of its own, who may not enter {folder}; "
                "set TMPDIR to a folder that every user can reach"
            )


def program(name: str) -> str:
    """The full path, since a contributor's PATH may lack the system's folders."""
    return shutil.which(name, path=SYSTEM_PATH) or name
