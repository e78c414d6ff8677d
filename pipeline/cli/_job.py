"""`hardmax job`: status, logs, stop and fetch."""

import json
import re
import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.table import Table

from pipeline.cli._job_spec import Tag, as_shown, read_line
from pipeline.cli._output import say, stdout, warn
from pipeline.cluster import Job, Jobs
from pipeline.core import InputError, clock
from pipeline.study import StudyFolder, take_in, usual_folder


def print_status(address: str | None, job_id: str | None, as_json: bool) -> None:
    """Of one job, or of all."""
    jobs = Jobs(address)
    found = [jobs.find(job_id)] if job_id else jobs.all()
    if as_json:
        records = [job._asdict() | {"message": last_words(jobs, job)} for job in found]
        print(json.dumps(records[0] if job_id else records, indent=2))
        return
    table = Table("job", "study", "state", "started", "ran for", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for job in found:
        started = datetime.fromtimestamp(job.started).strftime("%Y-%m-%d %H:%M")
        table.add_row(job.id, job.study, job.state, started, clock((job.ended or time.time()) - job.started))
    stdout.print(table)
    if job_id:
        print(last_words(jobs, found[0]))


def print_log(address: str | None, job_id: str, follow: bool) -> int:
    jobs = Jobs(address)
    jobs.find(job_id)
    if not follow:
        for line in jobs.log(job_id).splitlines():
            print(as_shown(line))
        return 0
    for line in jobs.follow(job_id):
        print(as_shown(line), flush=True)
    return exit_code(jobs.find(job_id))


def stop_job(address: str | None, job_id: str) -> None:
    jobs = Jobs(address)
    if (job := jobs.find(job_id)).is_over:
        say(f"{job_id} had {job.state} already.")
    else:
        say(last_words(jobs, jobs.stop(job_id)))


def fetch_study(address: str | None, job_id: str, out: Path | None, as_json: bool) -> None:
    jobs = Jobs(address)
    job = jobs.find(job_id)
    target = out or usual_folder(Path(job.folder).name)
    with TemporaryDirectory(prefix="hardmax-") as scratch:
        jobs.download(job, Path(scratch))
        if not (studies := take_in(Path(scratch), target)):
            raise InputError(f"JOB: {job_id} has written no study; it is {job.state}: {last_words(jobs, job)}")
    so_far = "" if job.state == "succeeded" else f", as far as it has come; the job is {job.state}"
    say(f"{target} holds the study{so_far}.")
    from pipeline.cli._terminal import print_report  # these are slow, and of no use to the other commands
    from pipeline.driver import report_on, write_findings

    if studies != [target]:
        for path in studies:
            folder = StudyFolder(path)
            write_findings(folder, folder.read_study(), folder.read_results(), warn)
    print_report(report_on([target], None, warn), as_json)


def exit_code(job: Job) -> int:
    """The driver's verdict on bad input is passed on."""
    return 0 if job.state not in ("failed", "stopped") else 2 if job.exit_code == 2 else 1


def last_words(jobs: Jobs, job: Job) -> str:
    """The line that says most about where a job stands."""
    lines = jobs.log(job.id).splitlines()
    latest = dict(map(read_line, lines))
    if job.state not in ("failed", "stopped") or Tag.end in latest:
        return latest.get(Tag.end) or latest.get(Tag.progress) or "It has reported no progress."
    if job.exit_code == 127 or any(re.match("ModuleNotFoundError|ImportError", line) for line in lines):
        return f"error: {lines[-1]}; `python` on the head's PATH must be one that has hardmax's dependencies"
    cause = (
        read_line(lines[-1])[1]
        if job.exit_code == 1
        else job.message.partition("\n")[0].partition(", last available")[0]
    )
    return f"{cause.rstrip('.')}. Finished trials are kept; to resume, submit the study again."
