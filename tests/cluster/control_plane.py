"""Starts etcd, the API server, the controllers and the scheduler."""

from . import users
from .checks import wait_until
from .folder import StateFolder
from .machine import Machine
from .network import API_SERVER_ADDRESS, BRIDGE, PREFIX_LENGTH, SERVICE_RANGE

BOOT_SCRIPT = f"""
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
ip link set lo up
ip link add {BRIDGE} address 02:00:00:00:01:00 type bridge
ip address add {API_SERVER_ADDRESS}/{PREFIX_LENGTH} dev {BRIDGE}
ip link set {BRIDGE} up
"""


def start(folder: StateFolder) -> None:
    machine = Machine(folder)
    machine.run_script(BOOT_SCRIPT)
    users.write_kubeconfig(folder, folder.kubeconfig, users.CONTEXTS)
    etcd = machine.start_daemon("etcd", "etcd", f"--data-dir={folder.disks}/etcd", "--unsafe-no-fsync")
    api_server = machine.start_daemon("api-server", *api_server_command(folder))

    def api_server_is_ready() -> bool:
        machine.expect_running("etcd", etcd)
        machine.expect_running("api-server", api_server)
        return machine.succeeds("kubectl", f"--kubeconfig={folder.kubeconfig}", "get", "--raw=/readyz")

    wait_until("the API server is ready", api_server_is_ready)
    machine.start_daemon("controller-manager", *controller_manager_command(folder))
    machine.start_daemon("scheduler", *scheduler_command(folder))


def api_server_command(folder: StateFolder) -> list[str]:
    certificate = users.certificate(folder)
    # The server makes its serving key before it looks for the service accounts' key, so one key does for both.
    key = certificate.with_suffix(".key")
    return [
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={API_SERVER_ADDRESS}",
        f"--service-cluster-ip-range={SERVICE_RANGE}",
        f"--cert-dir={certificate.parent}",
        f"--token-auth-file={users.write_tokens(folder.config / 'tokens.csv')}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://localhost",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction",
        "--allow-privileged",
        # Nothing resolves the nodes' names.
        "--kubelet-preferred-address-types=InternalIP",
        # Only a mutating policy can keep a program from lifting a hold.
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]


def controller_manager_command(folder: StateFolder) -> list[str]:
    certificate = users.certificate(folder)
    kubeconfig = users.write_kubeconfig(folder, folder.config / "controller-manager.json", ["controller-manager"])
    return [
        "kube-controller-manager",
        f"--kubeconfig={kubeconfig}",
        "--controllers=*,bootstrapsigner,tokencleaner",
        "--use-service-account-credentials",
        f"--service-account-private-key-file={certificate.with_suffix('.key')}",
        f"--root-ca-file={certificate}",
        "--secure-port=0",
        "--flex-volume-plugin-dir=/run/volume-plugins",
        # It keeps a Lease as in a real cluster, but must not lose it when the machine is busy.
        "--leader-elect-lease-duration=10m",
        "--leader-elect-renew-deadline=5m",
    ]


def scheduler_command(folder: StateFolder) -> list[str]:
    kubeconfig = users.write_kubeconfig(folder, folder.config / "scheduler.json", ["scheduler"])
    return ["kube-scheduler", f"--kubeconfig={kubeconfig}", "--secure-port=0", "--leader-elect=false"]
