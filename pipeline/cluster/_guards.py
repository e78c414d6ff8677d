"""Ray reads its settings when it is imported, so nothing may import it before `guard` has run."""

import gc
import logging
import os
import secrets
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from socket import gethostname
from typing import Any

from pipeline.core import InputError

RAY_SERIES = "2.61"  # as in pyproject.toml, which has no say where the code arrives with a job

_ANYWHERE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",  # or a head may still report that reporting is off
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or under `uv run` it uploads the working directory
}
_ON_THIS_MACHINE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, keeps Ray from swapping 127.0.0.1 for the LAN address
    "RAY_AUTH_MODE": "token",
}

TOKEN_ADVICE = (
    "the cluster did not accept this machine's token; put the cluster's in RAY_AUTH_TOKEN or ~/.ray/auth_token, "
    "or set RAY_AUTH_MODE=disabled if it has none"
)


def guard(is_local: bool) -> None:
    os.environ.update(_ANYWHERE)
    if is_local:
        os.environ.update(_ON_THIS_MACHINE)
        # Other users of this machine can reach loopback too.
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray

    refuse_other_ray(ray.__version__, gethostname())


def refuse_other_ray(version: str, machine: str) -> None:
    """The guards and the reuse of workers rest on Ray's internals."""
    if not version.startswith(f"{RAY_SERIES}."):
        raise InputError(
            f"{machine} has Ray {version}, but this hardmax works only with Ray {RAY_SERIES}; "
            f"on every node, run: pip install 'ray[tune,default]=={RAY_SERIES}.*'"
        )


def quick_start() -> dict[str, Any]:
    """The part of a runtime environment that spares a new worker the garbage collector's passes over its imports."""

    def import_libraries() -> None:  # nested, so that it travels by value and runs before any of them
        gc.disable()
        with suppress(Exception):  # it recurs when Tune starts the actor, which reports it
            import_module("pipeline.cluster._worker")
        gc.freeze()
        gc.enable()

    return {"worker_process_setup_hook": import_libraries}


def init_quietly(folder: Path, **options: Any) -> None:
    """Workers import first from the folder that Ray starts in. In the user's there may well be a pipeline.py."""
    import ray

    with chdir(folder), _without_rays_signal_handlers():
        ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)


@contextmanager
def _without_rays_signal_handlers() -> Iterator[None]:
    """With them, SIGTERM would abort with a stack dump. Ray's variable for one of them would reach its workers too."""
    from ray._private import ray_constants, utils

    before = utils.set_sigterm_handler, ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER
    utils.set_sigterm_handler, ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = lambda sigterm_handler: None, True
    try:
        yield
    finally:
        utils.set_sigterm_handler, ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = before


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Handlers run at once, but their KeyboardInterrupt comes last. In Ray's start it can be lost with locks held."""
    interrupts: list[KeyboardInterrupt] = []

    def defer(handler: Callable[..., Any], *details: Any) -> None:
        try:
            handler(*details)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)

    with ExitStack() as restoring:
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)):
                restoring.callback(signal.signal, number, handler)
                signal.signal(number, partial(defer, handler))
        yield
    if interrupts:
        raise interrupts[0]


def shut_down() -> None:
    """If another thread's garbage collection frees one of Ray's objects meanwhile, Ray ends this whole process."""
    import ray

    was_enabled = gc.isenabled()
    gc.disable()
    try:
        ray.shutdown()
    finally:
        if was_enabled:
            gc.enable()
