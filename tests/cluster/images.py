"""Builds the container images, since the cluster can pull none."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

from .tools import Tools

# Has busybox's programs, and `device-plugin`.
BUSYBOX_IMAGE = "test.invalid/busybox:1"
PAUSE_IMAGE = "test.invalid/pause:1"

# A container's first process ignores SIGTERM unless it has a handler.
SLEEP_UNTIL_STOPPED = "trap 'exit 0' TERM; while true; do sleep 3600 & wait; done"

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def write_archive(tools: Tools, path: Path) -> None:
    """Writes one image under both names, as `docker save` would."""
    layer = build_layer(tools)
    config = {
        "architecture": ARCHITECTURES.get(platform.machine(), platform.machine()),
        "os": "linux",
        "config": {"Cmd": ["sh", "-c", SLEEP_UNTIL_STOPPED], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX_IMAGE, PAUSE_IMAGE], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        add_file(archive, "layer.tar", layer)
        add_file(archive, "config.json", json.dumps(config).encode())
        add_file(archive, "manifest.json", json.dumps(manifest).encode())


def build_layer(tools: Tools) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as layer:
        layer.addfile(entry("bin", tarfile.DIRTYPE))
        layer.addfile(entry("tmp", tarfile.DIRTYPE))
        add_file(layer, "bin/device-plugin", tools.device_plugin.read_bytes())
        add_file(layer, "bin/busybox", tools.busybox.read_bytes())
        for program in subprocess.check_output([tools.busybox, "--list"], text=True).split():
            if program != "busybox":
                link = entry(f"bin/{program}", tarfile.SYMTYPE)
                link.linkname = "busybox"
                layer.addfile(link)
    return content.getvalue()


def add_file(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    file = entry(name, tarfile.REGTYPE)
    file.size = len(content)
    archive.addfile(file, io.BytesIO(content))


def entry(name: str, kind: bytes) -> tarfile.TarInfo:
    info = tarfile.TarInfo(name)
    info.type = kind
    info.mode = 0o755
    return info
