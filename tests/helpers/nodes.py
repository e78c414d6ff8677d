"""A Ray cluster on loopback, as a process of its own. It takes a command a line, and answers with a line of JSON.

add CPUS GPUS    start a node, the first of which is the head
kill NODE        kill -9 all that runs on it
"""

import json
import sys
from contextlib import suppress

import psutil
from ray.cluster_utils import Cluster
from servers import free_port


def add(cpus, gpus):
    options = {"dashboard_agent_listen_port": free_port(), "object_store_memory": 2**27}
    if not cluster.head_node:
        options |= {"include_dashboard": sys.argv[1] == "dashboard", "dashboard_port": free_port()}
        options |= {"gcs_server_port": free_port()}
    node = cluster.add_node(num_cpus=int(cpus), num_gpus=int(gpus), **options)
    nodes[node.node_id[:8]] = node
    return {"node": node.node_id[:8], "address": cluster.address, "url": f"http://{cluster.head_node.webui_url}"}


def kill(name):
    raylet = psutil.Process(nodes[name].all_processes["raylet"][0].process.pid)
    for process in [raylet, *raylet.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    cluster.worker_nodes.remove(nodes[name])
    return {}


if __name__ == "__main__":
    cluster, nodes = Cluster(), {}
    for line in sys.stdin:
        command, *arguments = line.split()
        print(json.dumps({"add": add, "kill": kill}[command](*arguments)), flush=True)
