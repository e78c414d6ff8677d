"""Ray on this machine alone: bound to loopback, and making no outbound request."""

import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from pipeline.cluster._guards import guard, init_quietly, interrupts_deferred, quick_start, shut_down
from pipeline.cluster._reaper import reaper
from pipeline.cluster._slots import NodeResources, refuse_odd_shares, refuse_unmet, slots_on
from pipeline.core import environment
from pipeline.study import Resources
from pipeline.trial import thread_settings


def count_slots(resources: Resources) -> int:
    """How many trials this machine runs at once. It is at least one, or the request is refused."""
    nodes = [NodeResources(_n_cpus(), _n_gpus(resources))]
    refuse_unmet(resources, nodes, "this machine has")
    refuse_odd_shares(resources)
    return slots_on(nodes, resources)


@contextmanager
def local_cluster(resources: Resources) -> Iterator[None]:
    guard(is_local=True)
    # Ray's sockets and logs go here too, and the path of a socket has at most 107 bytes.
    parent = gettempdir() if len(gettempdir()) <= 20 else "/tmp"
    with TemporaryDirectory(prefix="hardmax-", dir=parent, ignore_cleanup_errors=True) as home, reaper(home) as mark:
        # Even with statistics off, Ray asks cloud metadata addresses who hosts it, unless this file is in
        # HOME. Its servers get a private HOME; trials get the real one back.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        for_trials = {"HOME": str(Path.home()), **thread_settings(resources.cpus)}
        try:
            with interrupts_deferred(), environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase(), **mark}):
                init_quietly(
                    Path(home),
                    address="local",
                    num_cpus=_n_cpus(),
                    num_gpus=_n_gpus(resources),
                    include_dashboard=False,
                    runtime_env={"env_vars": for_trials, **quick_start()},
                    _temp_dir=home,
                )
            yield
        finally:
            shut_down()


def _n_cpus() -> int:
    import joblib  # late, as workers import this package too

    return joblib.cpu_count()  # heeds affinity and a container's quota


def _n_gpus(resources: Resources) -> int:
    if not resources.gpus:
        return 0
    import torch

    return torch.cuda.device_count()
