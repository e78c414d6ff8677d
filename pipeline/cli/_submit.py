"""`hardmax submit`: check the study here, send it, and see it through its first seconds."""

import os
from collections.abc import Iterable
from pathlib import Path

from pipeline.cli._job import exit_code, last_words
from pipeline.cli._job_spec import FILE, Flags, JobSpec, Tag, read_line
from pipeline.cli._output import as_typed, job_command, say
from pipeline.cluster import Jobs
from pipeline.core import INTERRUPTED
from pipeline.study import Suite, prepare, usual_folder
from pipeline.tracking import Store

_LOGIN = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")


def submit_suite(
    suite: Suite,
    address: str | None,
    out: Path | None,
    flags: Flags,
    follow: bool,
) -> int:
    """Prints the job's id, and then the link to MLflow. Returns the exit code."""
    for config in suite.configs.values():
        prepare(config)
    if flags.tracking_uri and "://" not in flags.tracking_uri:  # whether the rest will do, only the head can tell
        Store.named(flags.tracking_uri)
    sources = {member: config.files for member, config in suite.configs.items()}
    paths = {path for own in sources.values() for path in own.values()}
    uploads = {path: Path("data", str(place), path.name) for place, path in enumerate(paths)}
    job_spec = JobSpec(
        name=suite.name,
        configs={member: config.model_dump(mode="json") for member, config in suite.configs.items()},
        copies={member: {key: uploads[path] for key, path in own.items()} for member, own in sources.items()},
        out=out or usual_folder(suite.name),
        flags=flags,
        tracking_environment=_tracking_environment(),
        command=as_typed(),
    )
    files = {upload.as_posix(): path.read_bytes() for path, upload in uploads.items()}
    jobs = Jobs(address)
    job_id = jobs.submit(suite.name, job_spec.out, "job drive", files | {FILE: job_spec.model_dump_json().encode()})
    print(job_id, flush=True)
    try:
        _relay(jobs.follow(job_id), follow)
    except KeyboardInterrupt:
        say(f"The job goes on. To stop it: {job_command('stop', job_id, address)}")
        return INTERRUPTED
    job = jobs.find(job_id)
    if code := exit_code(job):
        say(f"The job {job.state}." if follow else last_words(jobs, job), style="red")
        return code
    if not job.is_over:
        say(f"To see how it goes: {job_command('status', job_id, address)}")
    say(f"To bring it home: {job_command('fetch', job_id, address)}")
    return 0


def _relay(lines: Iterable[str], follow: bool) -> None:
    """The driver names MLflow once the cluster and the study's folder have passed their checks."""
    has_link = False
    for tag, text in map(read_line, lines):
        if tag is Tag.link and not has_link:
            has_link = True
            print(text, flush=True)
        elif follow or tag in (Tag.store, Tag.warning):
            say(text)
        if tag in (Tag.link, Tag.store) and not follow:
            return


def _tracking_environment() -> dict[str, str]:
    """A file on this machine is of no use to the head."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    server = {"MLFLOW_TRACKING_URI": uri} if uri.startswith(("http://", "https://")) else {}
    return server | {name: os.environ[name] for name in _LOGIN if name in os.environ}
