"""What jobs/slurm.sh cannot tell `ray start` by flags. It names this function in RAY_START_HOOK."""

import os
from typing import Any


def configure(parameters: Any, is_head: bool) -> None:
    # Studies have no use for Ray's client server. It takes no port 0, and ends the head if its fixed one is taken.
    parameters.ray_client_server_port = None
    # These reach the workers, and not the head's own servers, which have a HOME that keeps them off the network.
    parameters.env_vars = {**(parameters.env_vars or {}), "HOME": os.environ["HARDMAX_WORKER_HOME"]}
