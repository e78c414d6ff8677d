"""What `hardmax submit` sends to the head, and how the head carries it out.

It travels as a file in the job's upload. Ray shows a job's command and environment in its logs and its dashboard,
so a password may be in neither.

The only way back is the job's log, in which the lines that the client needs are tagged.
"""

import os
import re
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pipeline.cli._output import say
from pipeline.cluster import Cluster, home
from pipeline.core import InputError
from pipeline.events import Advanced, Event, Tracking, Warned
from pipeline.study import StudyConfig, Suite
from pipeline.tracking import Store

FILE = "job_spec.json"


class Tag(StrEnum):
    """What a line of a job's log is about. It stands in brackets at the line's start."""

    progress = auto()
    link = auto()  # to MLflow; this line or a `store` line shows that the study has passed its checks
    store = auto()
    warning = auto()
    end = auto()  # why the study did not succeed


def read_line(line: str) -> tuple[Tag | None, str]:
    tagged = re.fullmatch(rf"\[({'|'.join(Tag)})\] (.*)", line)
    return (Tag(tagged[1]), tagged[2]) if tagged else (None, line)


def as_shown(line: str) -> str:
    """Without its tag, as `hardmax run` would have printed it."""
    tag, text = read_line(line)
    return f"MLflow: {text}" if tag is Tag.link else text


def _write_line(line: str, event: Event | None) -> None:
    tag = {Advanced: Tag.progress, Warned: Tag.warning, type(None): Tag.end}.get(type(event))
    if isinstance(event, Tracking):
        tag, line = (Tag.link, event.place) if event.is_link else (Tag.store, line)
    say(f"[{tag}] {line}" if tag else line)


class Flags(BaseModel):
    tracking_uri: str | None = None
    most_workers: int | None = None
    waits_for_nodes: bool = False
    retry_failed: bool = False
    verbose: bool = False


class JobSpec(BaseModel):
    name: str
    configs: dict[str, dict[str, Any]]
    copies: dict[str, dict[str, Path]]  # of each study's files by their keys, within the upload
    out: Path
    flags: Flags
    tracking_environment: dict[str, str]  # the user's server and login
    command: str


def run_job() -> int:
    """Returns the exit code."""
    try:
        return _run_job()
    except InputError as error:
        _write_line(f"error: {error}", None)
        return 2


def _run_job() -> int:
    from pipeline.cli._run import run_and_show  # slow, and of no use to `submit`
    from pipeline.driver import Request

    job_spec = JobSpec.model_validate_json(Path(FILE).read_bytes())
    copies = {member: {key: path.absolute() for key, path in own.items()} for member, own in job_spec.copies.items()}
    Path(FILE).unlink()  # Ray keeps a job's folder long after the job
    store = _store(job_spec)
    home().mkdir(parents=True, exist_ok=True)
    os.chdir(home())
    suite = Suite(
        job_spec.name, {member: StudyConfig.model_validate(keys) for member, keys in job_spec.configs.items()}
    )
    flags, root = job_spec.flags, home() / os.path.expanduser(job_spec.out)
    cluster = Cluster("auto", flags.most_workers, flags.waits_for_nodes)
    request = Request(suite, root, store, cluster, flags.retry_failed, copies)
    return run_and_show(request, job_spec.command, False, flags.verbose, _write_line)


def _store(job_spec: JobSpec) -> Store:
    """The head knows best how it reaches its own server: the user may come through a tunnel.

    The user's login goes only to a server that the user named.
    """
    login = dict(job_spec.tracking_environment)
    named = login.pop("MLFLOW_TRACKING_URI", None)
    uri = job_spec.flags.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or named
    if uri and uri in (job_spec.flags.tracking_uri, named):
        os.environ.update(login)
    return Store.named(uri)
