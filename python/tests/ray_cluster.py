"""A local Ray with two worker nodes, which talks to nothing else."""

import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray reports even that statistics are off. What is no URL fails before any socket is opened.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    # Despite its name, this keeps every node on 127.0.0.1 on any system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # By default workers yield to every other process, and starve on a busy machine.
    "RAY_worker_niceness": "0",
}


@contextlib.contextmanager
def two_nodes():
    """If Ray has been imported already, `SETTINGS` must have been in the environment then."""
    with (
        tempfile.TemporaryDirectory(prefix="ray") as home,
        mock.patch.dict(os.environ, SETTINGS, HOME=home, RAY_TMPDIR=home),
    ):
        # Without this file Ray asks cloud metadata addresses where it runs, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        import ray
        from ray.cluster_utils import Cluster

        node = {"node_ip_address": "127.0.0.1", "object_store_memory": 2**30}
        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=0, include_dashboard=False, **node)
            for _ in range(2):
                cluster.add_node(num_cpus=1, **node)
            os.environ["RAY_ADDRESS"] = cluster.address
            ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
