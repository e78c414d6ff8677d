"""A running cluster, joined from one of its nodes. Workers get this very code, and need only its dependencies."""

import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.cluster._guards import TOKEN_ADVICE, guard, init_quietly, quick_start, refuse_other_ray, shut_down
from pipeline.cluster._jobs import PACKAGE, STUDY_KEY
from pipeline.cluster._slots import NodeResources
from pipeline.core import InputError, redact
from pipeline.study import Resources
from pipeline.trial import thread_settings

_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"
_ELSEWHERE = "From outside the cluster, use hardmax submit --address http://HOST:8265"


@contextmanager
def attached(address: str, resources: Resources) -> Iterator[None]:
    guard(is_local=False)
    import ray

    address = _find_head() if address == "auto" else address
    _refuse_unreachable(address)
    _leave_the_upload_on_the_head()
    code = {"py_modules": [str(PACKAGE)], "excludes": ["__pycache__"], **quick_start()}
    with TemporaryDirectory(prefix="hardmax-") as empty:
        try:
            init_quietly(Path(empty), address=address, runtime_env=code | {"env_vars": thread_settings(resources.cpus)})
        except ray.exceptions.AuthenticationError:
            raise InputError(f"--address: {TOKEN_ADVICE}") from None
        except (ConnectionError, RuntimeError, ValueError) as error:
            _refuse_other_head(address)
            reason = redact(" ".join(str(error).split()))[:300]
            raise InputError(f"--address: cannot join the cluster at {address} ({reason}). {_ELSEWHERE}") from None
        else:
            yield
        finally:
            shut_down()  # also after a refusal, which can leave a connection that outlasts the cluster


def live_nodes() -> list[NodeResources]:
    import ray

    offers = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    return [NodeResources(offer.get("CPU", 0), offer.get("GPU", 0), node) for node, offer in offers.items()]


def _find_head() -> str:
    from ray._private.services import get_ray_address_from_environment

    if os.environ.get("RAY_ADDRESS", "").startswith("http"):  # that is for jobs
        del os.environ["RAY_ADDRESS"]
    try:
        return get_ray_address_from_environment("auto", None)
    except ConnectionError:
        raise InputError(f"--address: this machine is in no Ray cluster; run `ray start` first. {_ELSEWHERE}") from None


def _refuse_unreachable(address: str) -> None:
    """Ray itself would try for minutes."""
    parts = re.fullmatch(r"\[?([^/@\s]+?)\]?:(\d{1,5})", address)
    if not parts or parts[2] == "8265":
        raise InputError(f"--address: give auto, or the head's HOST:PORT such as head:6379. {_ELSEWHERE}")
    try:
        socket.create_connection((parts[1], int(parts[2])), timeout=5).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"--address: nothing answers at {address} ({error}); is the head running?") from None


def _refuse_other_head(address: str) -> None:
    """Ray compares versions before it joins a cluster, but its error has no type of its own and names no fix."""
    import ray
    from ray._common.usage.usage_lib import get_cluster_metadata
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    version = ray.__version__
    with suppress(Exception):  # the caller reports the first fault
        version = (get_cluster_metadata(GcsClient(address=address)) or {})["ray_version"]
    refuse_other_ray(version, "the cluster's head")
    if version != ray.__version__:
        raise InputError(
            f"the cluster's head has Ray {version}, and this machine {ray.__version__}; "
            f"here, run: pip install 'ray[tune,default]=={version}'"
        )


def _leave_the_upload_on_the_head() -> None:
    """Ray would copy a submitted job's files to every node. They hold a login, and data that workers get anyway."""
    config = json.loads(os.environ.get(_JOB_CONFIG, "{}"))
    if STUDY_KEY in config.get("metadata", ()):
        os.environ[_JOB_CONFIG] = json.dumps(config | {"runtime_env": {}})
