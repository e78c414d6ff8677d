"""What `hardmax submit` sends to the head, and how the head carries it out.

It travels as a file in the job's upload. Ray shows a job's command and environment in its logs and its dashboard,
so a password may be in neither.
"""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pipeline.cluster import Cluster, home
from pipeline.study import StudyConfig, Suite
from pipeline.tracking import Store

FILE = "order.json"


class Order(BaseModel):
    name: str
    configs: dict[str, dict[str, Any]]
    copies: dict[str, dict[str, Path]]  # of each study's files by their keys, within the upload
    out: Path
    tracking_uri: str | None  # as given by the flag
    tracking_environment: dict[str, str]  # the user's server and login
    most_workers: int | None
    waits_for_nodes: bool
    command: str


def carry_out() -> int:
    from pipeline.cli._run import Request, run_suite  # slow, and of no use to `submit`

    order = Order.model_validate_json(Path(FILE).read_bytes())
    copies = {member: {key: path.absolute() for key, path in own.items()} for member, own in order.copies.items()}
    Path(FILE).unlink()  # Ray keeps a job's folder long after the job
    store = _store(order)
    home().mkdir(parents=True, exist_ok=True)
    os.chdir(home())
    suite = Suite(order.name, {member: StudyConfig.model_validate(keys) for member, keys in order.configs.items()})
    root, cluster = home() / os.path.expanduser(order.out), Cluster("auto", order.most_workers, order.waits_for_nodes)
    return run_suite(Request(suite, root, store, cluster, order.command, copies=copies))


def _store(order: Order) -> Store:
    """The head knows best how it reaches its own server: the user may come through a tunnel.

    The user's login goes only to a server that the user named.
    """
    login = dict(order.tracking_environment)
    named = login.pop("MLFLOW_TRACKING_URI", None)
    uri = order.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or named
    if uri and uri in (order.tracking_uri, named):
        os.environ.update(login)
    return Store.named(uri)
