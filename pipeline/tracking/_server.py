"""The MLflow UI, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from tempfile import TemporaryFile
from typing import NamedTuple

from pipeline.core import InputError
from pipeline.tracking._links import EXPERIMENTS, START, Links
from pipeline.tracking._store import Store
from pipeline.tracking._views import view_tag

_HOST = "127.0.0.1"


class Server(NamedTuple):
    link: str
    process: subprocess.Popen


@contextmanager
def serve(store: Store, port: int) -> Iterator[Server]:
    """A server that already answers, and its link to the newest study's runs."""
    if not (folder := store.artifact_root):
        raise InputError(f"--tracking-uri: {store.redact(store.uri)} is a server already; open it in a browser")
    if store.file and not store.file.is_file():
        raise InputError(f"there are no runs in {store.file}; start with `hardmax run`, or give --tracking-uri")
    _refuse_taken(port)
    link = f"http://{_HOST}:{port}/{_newest_runs(store)}"
    store.gather_statistics()
    # One worker and no job runner: by default MLflow starts sixteen processes.
    command = [sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    settings["MLFLOW_SQLALCHEMYSTORE_POOL_RECYCLE"] = "60"  # only a new connection reads a growing store's statistics
    folder.mkdir(parents=True, exist_ok=True)  # as its working directory, which it imports from and writes to
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, cwd=folder, env=os.environ | settings, stdout=log, stderr=log) as process,
    ):
        try:
            while not _answers(port):
                if process.poll() is not None:
                    log.seek(0)
                    raise ChildProcessError(f"the MLflow server did not start:\n{store.redact(log.read())[-2000:]}")
                time.sleep(0.2)
            yield Server(link, process)
        finally:
            process.terminate()


def _newest_runs(store: Store) -> str:
    try:
        client = store.client()
        experiments = {experiment.experiment_id: experiment.tags for experiment in client.search_experiments()}
        studies = client.search_runs([*experiments], "tags.level = 'study'", max_results=1)  # the newest comes first
    except Exception as error:
        reason = store.redact(str(error)).partition("\n")[0]
        raise InputError(f"--tracking-uri: the store does not open ({reason}); check the URI") from None
    if not studies:
        return EXPERIMENTS
    links = Links(studies[0].info.experiment_id, studies[0].data.tags["study_id"])
    tags = experiments[links.experiment_id]  # older releases saved fewer views, or none
    saved = (links.table(view) for view in (START, "trials") if view_tag(links.study_id, view) in tags)
    return next(saved, links.nested())


def _refuse_taken(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(f"--port: cannot listen on {port} ({os.strerror(error.errno or 0)}); choose another") from None


def _answers(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)  # not urllib, which would ask a proxy
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
