"""Studies as Ray jobs, through the head's HTTP port."""

import logging
import os
import secrets
import shlex
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pipeline.cluster import _archive
from pipeline.cluster._guards import TOKEN_ADVICE, guard, refuse_other_ray
from pipeline.core import InputError, did_you_mean, environment, redact

PACKAGE = Path(__file__).parents[1]
STUDY_KEY = "hardmax.study"

_FOLDER_KEY = "hardmax.folder"
_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")
_MAX_MEGABYTES = 100  # Ray's limit for a request
_TIMEOUTS = (5, 300)  # seconds to connect, and to be answered
_POLL = 0.5  # seconds


class Job(NamedTuple):
    id: str
    study: str
    folder: str  # on the head
    state: str  # pending, running, stopped, succeeded or failed
    exit_code: int | None
    started: float
    ended: float | None
    message: str

    @property
    def is_over(self) -> bool:
        return self.state not in ("pending", "running")


class Jobs:
    def __init__(self, address: str | None) -> None:
        """Without an address, the one that Ray's own commands would take from the environment."""
        self._address = address or next(filter(None, map(os.environ.get, _VARIABLES)), "")
        if not self._address.startswith(("http://", "https://")):
            raise InputError("--address: give the URL of the head's dashboard, such as http://127.0.0.1:8265")
        guard(is_local=False)
        from ray.job_submission import JobSubmissionClient

        class Client(JobSubmissionClient):
            def _do_request(self, *arguments: Any, **options: Any) -> Any:
                return super()._do_request(*arguments, **options, timeout=_TIMEOUTS)

        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        # Ray lets the environment overrule its argument.
        with self._explained(InputError), environment(dict.fromkeys(_VARIABLES, self._address)):
            self._client = Client(self._address)

    def submit(self, study: str, folder: Path, arguments: str, files: Mapping[str, bytes]) -> str:
        """Run `hardmax ARGUMENTS` on the head, beside a copy of this package and these files. Gives the job's id."""
        refuse_other_ray(str(self._client._server_ray_version), "the cluster's head")
        sources = (path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        code = {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in sources}
        stem = "".join(filter(lambda character: character.isascii() and character.isalnum(), study))[:24].lower()
        return self._start(
            f"{stem or 'study'}-{secrets.token_hex(3)}",
            f"exec python -m pipeline {arguments}",
            code | dict(files),
            {STUDY_KEY: study, _FOLDER_KEY: str(folder)},
        )

    def all(self) -> list[Job]:
        """Those of hardmax, oldest first."""
        with self._explained():
            listed = self._client.list_jobs()
        ours = [_as_job(one) for one in listed if one.type == "SUBMISSION" and STUDY_KEY in (one.metadata or ())]
        return sorted(ours, key=lambda job: job.started)

    def find(self, job_id: str) -> Job:
        jobs = {job.id: job for job in self.all()}
        if job_id not in jobs:
            fix = (
                did_you_mean(job_id, reversed(jobs)) if jobs else "a head that restarts forgets its jobs; submit again"
            )
            raise InputError(f"JOB: the cluster knows no job {job_id}; {fix}")
        return jobs[job_id]

    def log(self, job_id: str) -> str:
        with self._explained():
            return self._client.get_job_logs(job_id)

    def follow(self, job_id: str) -> Iterator[str]:
        """The log's lines as they come, until the job is over."""
        n_seen, is_over = 0, False
        while not is_over:
            is_over = self._read(job_id).is_over
            *lines, unfinished = self.log(job_id).split("\n")
            yield from lines[n_seen:] + ([unfinished] if is_over and unfinished else [])
            n_seen = len(lines)
            time.sleep(0 if is_over else _POLL)

    def stop(self, job_id: str) -> Job:
        with self._explained():
            self._client.stop_job(job_id)
        return self._wait(job_id)

    def download(self, job: Job, target: Path) -> None:
        """The study's folder, through a second job that prints it."""
        script = {"archive.py": Path(_archive.__file__).read_bytes()}
        command = f"python archive.py {shlex.quote(job.folder)}"
        carrier = self._wait(self._start(f"fetch-{secrets.token_hex(6)}", command, script, {}))
        log = self.log(carrier.id)
        if carrier.state != "succeeded":
            cause = (log.strip() or carrier.message).rpartition("\n")[2][:300]
            raise ChildProcessError(f"the head could not read {job.folder} ({cause}); try again")
        _archive.unpack(log, target)

    def _start(self, job_id: str, command: str, files: Mapping[str, bytes], metadata: dict[str, str]) -> str:
        with TemporaryDirectory(prefix="hardmax-") as folder:
            with zipfile.ZipFile(
                upload := Path(folder, "job.zip"), "w", zipfile.ZIP_DEFLATED, compresslevel=1
            ) as zipped:
                zipped.comment = job_id.encode()  # or two jobs with equal files would share a folder
                for name, content in files.items():
                    zipped.writestr(name, content)
            if (megabytes := upload.stat().st_size / 2**20) >= _MAX_MEGABYTES:
                raise InputError(
                    f"task.path: the data take {megabytes:.0f} MB when compressed, and Ray lets a job send "
                    f"{_MAX_MEGABYTES}; copy them to the head, and use hardmax run --address auto there"
                )
            # Ray would kill a driver three seconds after asking it to stop.
            runtime_env = {"working_dir": str(upload), "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": "30"}}
            with self._explained():
                return self._client.submit_job(
                    entrypoint=command, submission_id=job_id, runtime_env=runtime_env, metadata=metadata
                )

    def _wait(self, job_id: str) -> Job:
        while not (job := self._read(job_id)).is_over:
            time.sleep(_POLL)
        return job

    def _read(self, job_id: str) -> Job:
        with self._explained():
            return _as_job(self._client.get_job_info(job_id))

    @contextmanager
    def _explained(self, kind: type[Exception] = ConnectionError) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(f"--address: {TOKEN_ADVICE}") from None
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            reason = " ".join(str(error).split())[:200]
            problem = f"--address: no Ray dashboard serves jobs at {self._address} ({reason}); is the head running?"
            raise kind(redact(problem, self._address)) from None


def _as_job(details: Any) -> Job:
    metadata = details.metadata or {}
    return Job(
        details.submission_id,
        metadata.get(STUDY_KEY, ""),
        metadata.get(_FOLDER_KEY, ""),
        details.status.value.lower(),
        details.driver_exit_code,
        details.start_time / 1000,
        details.end_time and details.end_time / 1000,
        details.message or "",
    )
