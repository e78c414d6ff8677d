"""Ray on this machine alone: bound to loopback, and making no outbound request.

Ray reads its settings when it is imported, so nothing may import it before `guard` has run.
"""

import logging
import math
import os
import secrets
import signal
import site
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from unittest.mock import patch

import joblib

from pipeline.core import InputError
from pipeline.study import Resources
from pipeline.trial import thread_settings

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",  # or a head may still report that reporting is off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, keeps Ray from swapping 127.0.0.1 for the LAN address
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or under `uv run` it uploads the working directory
    "RAY_AUTH_MODE": "token",
}
_LEAST_SHARE = {"cpus": 0.1, "gpus": 0.01}


def guard() -> None:
    os.environ.update(_SETTINGS)
    # Other users of this machine can reach loopback too.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))


def count_slots(resources: Resources) -> int:
    """How many trials this machine runs at once. Ray would wait for ever on a request that it cannot meet."""
    slots = []
    for name, wanted, present in (("cpus", resources.cpus, _n_cpus()), ("gpus", resources.gpus, _n_gpus(resources))):
        if wanted > present:
            fix = f"lower it to {present}"
            raise InputError(f"resources.{name}: a trial asks for {wanted:g}, but this machine has {present}; {fix}")
        if wanted and (wanted < _LEAST_SHARE[name] or (wanted > 1 and not wanted.is_integer())):
            fix = f"give a whole number, or a fraction from {_LEAST_SHARE[name]} to 1"
            raise InputError(f"resources.{name}: got {wanted:g}; {fix}")
        if name == "gpus" and 0 < wanted < 1:  # a share cannot be pieced together from what two cards have left
            slots.append(present * _how_many(wanted, within=1))
        elif wanted:
            slots.append(_how_many(wanted, within=present))
    return min(slots)


def _how_many(share: float, within: int) -> int:
    return math.floor(round(within / share, 9))  # 7 / 0.14 comes out a hair below 50


@contextmanager
def local_cluster(resources: Resources) -> Iterator[None]:
    guard()
    import ray

    on_termination = signal.getsignal(signal.SIGTERM)
    # Ray's sockets and logs go here too, and the path of a socket has at most 107 bytes.
    parent = gettempdir() if len(gettempdir()) <= 20 else "/tmp"
    with TemporaryDirectory(prefix="hardmax-", dir=parent, ignore_cleanup_errors=True) as home:
        # Even with statistics off, Ray asks cloud metadata addresses who hosts it, unless this file is in
        # HOME. Its servers get a private HOME; trials get the real one back.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        real_home = str(Path.home())
        try:
            # Workers import first from the folder Ray starts in, where a user may well have a pipeline.py.
            with chdir(home), patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
                ray.init(
                    address="local",
                    num_cpus=_n_cpus(),
                    num_gpus=_n_gpus(resources),
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    runtime_env={"env_vars": {"HOME": real_home, **thread_settings(resources.cpus)}},
                    _temp_dir=home,
                )
            signal.signal(signal.SIGTERM, on_termination)  # Ray's handler would abort with a stack dump
            yield
        finally:
            ray.shutdown()


def _n_cpus() -> int:
    return joblib.cpu_count()  # heeds affinity and a container's quota


def _n_gpus(resources: Resources) -> int:
    if not resources.gpus:
        return 0
    import torch

    return torch.cuda.device_count()
