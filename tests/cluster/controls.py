"""Does to a node what the real world would. Its commands do not wait for Kubernetes to notice.

Examples:
  # Have `run` reboot each node, and return before the node goes down, as ssh would
  kubectl nodemaint run n1 n2 --reason test --reboot -- sh -c 'cluster reboot $NODE --down-for 10 --no-wait'

  # Seven of eight GPUs fail
  cluster gpus n1 1 --unhealthy 7

  # Join a fourth node
  cluster power-on n4
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from . import commands
from .cluster import Cluster
from .errors import ClusterError, Interrupted, raise_on_stop_signals
from .folder import FOLDER_VARIABLE, StateFolder
from .gpus import set_gpus
from .node import Node
from .service import Service

SERVICE_ACTIONS = {"start": Service.start, "stop": Service.stop, "kill": Service.kill, "restart": Service.restart}
LINK_ACTIONS = {"cut": Node.cut_link, "restore": Node.restore_link}


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("cluster", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    subparsers = parser.add_subparsers(dest="control", required=True, metavar="COMMAND")

    def add_control(name: str, purpose: str) -> argparse.ArgumentParser:
        control = subparsers.add_parser(name, help=purpose, description=purpose)
        control.add_argument("node", metavar="NODE", help="n1 to n9")
        return control

    add_control("power-on", "boot a node; a new one joins the cluster")
    add_control("power-off", "kill every process of a node")

    reboot = add_control("reboot", "power a node off and on")
    reboot.add_argument("--after", type=whole_number, default=0, metavar="SECONDS", help="stay up this long first")
    reboot.add_argument("--down-for", type=whole_number, default=0, metavar="SECONDS", help="stay off this long")
    reboot.add_argument("--no-wait", action="store_true", help="return at once, and reboot in the background")

    for service in ("kubelet", "containerd"):
        daemon = add_control(service, f"start, stop, kill or restart its {service}")
        daemon.add_argument("action", choices=SERVICE_ACTIONS)

    link = add_control("link", "cut or restore its network cable")
    link.add_argument("action", choices=LINK_ACTIONS)

    gpus = add_control("gpus", "set the GPUs that its device plugin reports")
    gpus.add_argument("healthy", type=whole_number, metavar="HEALTHY", help="how many work")
    gpus.add_argument("--unhealthy", type=whole_number, default=0, metavar="N", help="how many more have failed")
    gpus.add_argument(
        "--delay", type=whole_number, default=0, metavar="SECONDS", help="register this long after each kubelet start"
    )
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> None:
    if FOLDER_VARIABLE not in os.environ:
        raise ClusterError("no cluster is in sight; run this inside `python3 -m tests.cluster shell`")
    cluster = Cluster(StateFolder(Path(os.environ[FOLDER_VARIABLE])))
    node = cluster.node(arguments.node)
    match arguments.control:
        case "power-on":
            node.power_on()
        case "power-off":
            node.power_off()
        case "reboot" if arguments.no_wait:
            reboot_in_background(node, arguments.after, arguments.down_for)
        case "reboot":
            time.sleep(arguments.after)
            node.reboot(arguments.down_for)
        case "kubelet":
            SERVICE_ACTIONS[arguments.action](node.kubelet)
        case "containerd":
            SERVICE_ACTIONS[arguments.action](node.containerd)
        case "link":
            LINK_ACTIONS[arguments.action](node)
        case "gpus":
            set_gpus(cluster, node.name, arguments.healthy, arguments.unhealthy, arguments.delay)


def reboot_in_background(node: Node, after: int, down_for: int) -> None:
    node.expect_on()
    reboot = ["cluster", "reboot", node.name, f"--after={after}", f"--down-for={down_for}"]
    # It shares no stream and no process group with its caller, who might otherwise wait for it or stop it.
    with open(node.folder.log("reboots"), "a") as log:
        subprocess.Popen(
            commands.in_network(node.folder, reboot),
            env=commands.environment(node.folder),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def main() -> None:
    arguments = parse_arguments()
    raise_on_stop_signals()
    # The cluster's users must be able to read a new node's files.
    os.umask(0o022)
    try:
        run(arguments)
    except (ClusterError, OSError) as error:
        sys.exit(f"error: {error}")
    except Interrupted as interruption:
        sys.exit(interruption.exit_code)


if __name__ == "__main__":
    main()
