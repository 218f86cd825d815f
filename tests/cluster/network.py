"""The cluster's network: one bridge, which joins the control plane and the nodes, and leads nowhere else."""

BRIDGE = "switch"
API_SERVER_ADDRESS = "10.200.0.1"
API_SERVER_URL = f"https://{API_SERVER_ADDRESS}:6443"
PREFIX_LENGTH = 24
SERVICE_RANGE = "10.96.0.0/24"

NODE_NAMES = [f"n{number}" for number in range(1, 10)]


def node_number(name: str) -> int:
    return NODE_NAMES.index(name) + 1


def node_address(name: str) -> str:
    return f"10.200.0.{10 + node_number(name)}"


def node_hardware_address(name: str) -> str:
    """It is fixed, so that the neighbours' caches are still right after a reboot."""
    return f"02:00:00:00:00:{node_number(name):02x}"


def pod_range(name: str) -> str:
    return f"10.201.{node_number(name)}.0/24"
