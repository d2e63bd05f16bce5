"""A real Ray cluster on loopback. It runs in a process of its own, since Ray reads its environment on import."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# With no TPU stated, Ray looks for one, and on finding it asks the cloud's metadata service for its kind.
NODE = {"resources": {"TPU": 0}, "object_store_memory": 80_000_000, "dashboard_agent_listen_port": 0}
HEAD = {"num_cpus": 0, "gcs_server_port": 0, "include_dashboard": False, "no_monitor": True}
QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}


@dataclass(frozen=True)
class Cluster:
    address: str
    environment: dict  # for whoever connects
    folder: Path  # each worker node keeps its files in the folder of its name
    keeper: subprocess.Popen

    def kill(self, node):
        print(node, file=self.keeper.stdin, flush=True)

    def logs(self):
        return b"".join(path.read_bytes() for path in self.folder.glob("ray/session_2*/logs/**/*.*") if path.is_file())


@contextmanager
def ray_cluster(**nodes):
    """A head, and for each name a worker node with that environment and room for one job."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        environment = {
            # On any system: use loopback, rather than find this machine's address by way of a public one.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": folder,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
        }
        command = [sys.executable, "-P", __file__, folder, json.dumps(nodes)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | environment, start_new_session=True, **pipes) as keeper:
            try:
                address = keeper.stdout.readline().strip()
                assert address, "The cluster did not start."
                yield Cluster(address, environment, Path(folder), keeper)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(keeper.pid, signal.SIGKILL)


def keep(folder, environments):
    """Starts the nodes, prints the address, and then kills each node that is named on standard input."""
    from unittest.mock import patch

    from ray import cluster_utils

    cluster, nodes = cluster_utils.Cluster(), {}
    # Even with dashboard and statistics off, this server asks the clouds' metadata services where it is, and
    # reports to Ray's makers that statistics are off. Nothing here needs it.
    with patch("ray._private.node.Node.start_api_server"):
        cluster.add_node(**NODE, **HEAD, _system_config=QUICK_TO_NOTICE)
    for name, environment in environments.items():
        (folder / name).mkdir()
        with patch.dict(os.environ, environment, TRIVET_DATA_DIR=str(folder / name), TMPDIR=str(folder / name)):
            nodes[name] = cluster.add_node(**NODE)
    print(cluster.address, flush=True)  # noqa: T201
    for line in sys.stdin:
        cluster.remove_node(nodes[line.strip()], allow_graceful=False)


if __name__ == "__main__":
    keep(Path(sys.argv[1]), json.loads(sys.argv[2]))
