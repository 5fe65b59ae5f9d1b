"""Runs a Ray cluster of two nodes on loopback. Prints its address, and stops when its input closes."""

import os
import sys

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

from ray._private.node import Node
from ray.cluster_utils import Cluster

# Even with usage reporting off, the head's API server asks the clouds' metadata addresses where it runs.
# Tasks do not need that process. Reading the attribute first fails if Ray ever renames it.
assert Node.start_api_server
Node.start_api_server = lambda *_, **__: None

cluster = Cluster()
try:
    for _ in range(2):
        cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, no_monitor=True)
    print("address", cluster.address, flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
