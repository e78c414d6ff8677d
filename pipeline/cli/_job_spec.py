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

FILE = "job_spec.json"


class JobSpec(BaseModel):
    name: str
    configs: dict[str, dict[str, Any]]
    copies: dict[str, dict[str, Path]]  # of each study's files by their keys, within the upload
    out: Path
    tracking_uri: str | None  # as given by the flag
    tracking_environment: dict[str, str]  # the user's server and login
    most_workers: int | None
    waits_for_nodes: bool
    command: str


def run_job() -> int:
    from pipeline.cli._run import Request, run_suite  # slow, and of no use to `submit`

    job_spec = JobSpec.model_validate_json(Path(FILE).read_bytes())
    copies = {member: {key: path.absolute() for key, path in own.items()} for member, own in job_spec.copies.items()}
    Path(FILE).unlink()  # Ray keeps a job's folder long after the job
    store = _store(job_spec)
    home().mkdir(parents=True, exist_ok=True)
    os.chdir(home())
    suite = Suite(
        job_spec.name, {member: StudyConfig.model_validate(keys) for member, keys in job_spec.configs.items()}
    )
    root, cluster = (
        home() / os.path.expanduser(job_spec.out),
        Cluster("auto", job_spec.most_workers, job_spec.waits_for_nodes),
    )
    return run_suite(Request(suite, root, store, cluster, job_spec.command, copies=copies))


def _store(job_spec: JobSpec) -> Store:
    """The head knows best how it reaches its own server: the user may come through a tunnel.

    The user's login goes only to a server that the user named.
    """
    login = dict(job_spec.tracking_environment)
    named = login.pop("MLFLOW_TRACKING_URI", None)
    uri = job_spec.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or named
    if uri and uri in (job_spec.tracking_uri, named):
        os.environ.update(login)
    return Store.named(uri)
