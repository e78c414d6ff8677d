"""The study's files and its winner: artifact stores that lack a package, refuse or are slow, and loading the model."""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import pandas as pd
import pytest
from mirrors import folder_with, mirror_once
from servers import wait_until
from support import ROOT, mlflow_runs, result_of, tiny

from pipeline.core import Sizes
from pipeline.tracking import Ending, Mirror, _mirror
from pipeline.trial import TrialSpec

pytest_plugins = ["stores"]
pytestmark = pytest.mark.usefixtures("threaded")

STUDY = tiny()[0]
RESULTS = [result_of(TrialSpec("search", 60, Sizes(2, 1, 1, 20, 8)), 0.1)]
STORED = ROOT / "tests/stored/v5-table"  # by release 0.5.0
WINNER = min((STORED / "study/models").glob("refit-*"))


class Bucket(BaseHTTPRequestHandler):
    """As much of S3 as an upload needs."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.is_open.wait()
        if not (is_refused := self.server.refuses in self.path):
            self.server.files[self.path] = body
        self.send_response_only(403 if is_refused else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def bucket(store, monkeypatch):
    """It holds the artifacts of the study's experiment."""
    pytest.importorskip("boto3")
    store.client().create_experiment(STUDY.config.name, "s3://bucket/runs")
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.files, server.refuses, server.is_open = {}, "nothing", Event()
        server.is_open.set()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {
            "MLFLOW_S3_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "NO_PROXY": "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test"),
            **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
        }.items():
            monkeypatch.setenv(name, value)
        Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.is_open.set()
        server.shutdown()


def ending(winner=None):
    Path("report.html").write_text("the report")
    return Ending("FINISHED", paths=[Path("report.html").absolute()], winner=winner)


def statuses(store):
    return [run.info.status for run in mlflow_runs(store.file)[1]]


def reports_in(bucket):
    return [body for path, body in bucket.files.items() if path.endswith("/artifacts/report.html")]


@pytest.mark.parametrize(
    ("scheme", "module", "package"),
    [
        ("s3", "boto3", "'.[s3]'"),
        ("gs", "google.cloud.storage", "google-cloud-storage"),
        ("wasbs", "azure.storage.blob", "azure-storage-blob"),
        ("abfss", "azure.storage.filedatalake", "azure-storage-file-datalake"),
        ("sftp", "pysftp", "pysftp"),
    ],
)
def test_a_missing_package_is_named_at_once_and_the_runs_end_without_it(scheme, module, package, store, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("socket.getaddrinfo", pytest.fail)
    store.client().create_experiment(STUDY.config.name, f"{scheme}://me:secret@127.0.0.1/runs")
    with Mirror(store, STUDY, folder_with(RESULTS), "id", (warnings := []).append) as mirror:
        wait_until(lambda: warnings)
        mirror.close(ending(WINNER))
    assert (mirror.is_whole, statuses(store)) == (False, 4 * ["FINISHED"])
    assert [(f"pip install {package}" in text, "secret" in text) for text in warnings] == 2 * [(True, False)]


def test_a_package_that_is_installed_meanwhile_is_used(store, bucket, monkeypatch):
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "boto3", None)
        with Mirror(store, STUDY, folder_with(RESULTS), "id", (warnings := []).append) as mirror:
            wait_until(lambda: warnings)
            without.undo()
            mirror.close(ending())
    assert (mirror.is_whole, len(warnings), reports_in(bucket)) == (True, 1, [b"the report"])


def test_an_upload_that_is_refused_leaves_nothing_open_and_the_next_start_does_it(store, bucket):
    bucket.refuses = "/models/"
    with Mirror(store, STUDY, folder_with(RESULTS), "id", (warnings := []).append) as mirror:
        mirror.close(ending(WINNER))
    client, (run, *_) = mlflow_runs(store.file)
    assert (mirror.is_whole, statuses(store), len(warnings)) == (False, 4 * ["FINISHED"], 1)
    assert "Forbidden" in warnings[0]
    assert [model.status for model in client.search_logged_models([run.info.experiment_id])] == ["FAILED"]

    bucket.refuses = "nothing"
    uri = mirror_once(store, STUDY, "id", RESULTS, ending(WINNER)).model_uri
    assert [model.model_uri for model in client.search_logged_models([run.info.experiment_id])] == [uri]
    assert WINNER.read_bytes() in bucket.files.values()


def test_an_upload_gets_more_time_than_a_slow_store_does(store, bucket, monkeypatch):
    def on_wait(n_trials):
        waits.append(statuses(store))
        if len(waits) == 5:
            bucket.is_open.set()

    def impatient(*arguments):
        """From the upload on, since the runs before it would be left behind."""
        is_last = heard(*arguments)
        if mirror._is_uploading:
            monkeypatch.setattr(_mirror, "_PATIENCE", 0.01)
        return is_last

    waits, heard = [], Mirror._heard
    bucket.is_open.clear()
    monkeypatch.setattr(Mirror, "_heard", impatient)
    monkeypatch.setattr(_mirror, "_BETWEEN_NOTICES", 0.05)
    with Mirror(store, STUDY, folder_with(RESULTS), "id", pytest.fail) as mirror:
        mirror.close(ending(), lambda n_trials: mirror._is_uploading and on_wait(n_trials))
    assert waits[:5] == 5 * [4 * ["FINISHED"]]
    assert (mirror.is_whole, reports_in(bucket)) == (True, [b"the report"])


def test_a_model_that_names_the_installed_package_still_loads():
    """As those do that releases up to 0.5.0 logged."""
    from mlflow.pyfunc import load_model, save_model

    save_model("old", loader_module="pipeline.model._pyfunc", data_path=str(WINNER), pip_requirements=[])
    said = load_model("old").predict(pd.read_csv(STORED / "shops.csv"))
    pd.testing.assert_frame_equal(said, pd.read_csv(STORED / "predictions.csv"), atol=1e-6)


def test_the_signature_lets_whole_numbers_stand_for_fractions():
    from mlflow.pyfunc import load_model, save_model

    from pipeline.model import Model
    from pipeline.tracking._winner import _signature

    signature = _signature(Model.load(WINNER))
    save_model("m", "pipeline.model._pyfunc", str(WINNER), signature=signature, pip_requirements=[])
    frame = pd.read_csv(STORED / "shops.csv").dropna()
    whole = frame.astype(dict.fromkeys(frame.select_dtypes(float), int))
    said = [load_model("m").predict(rows) for rows in (whole, whole.astype(frame.dtypes))]
    pd.testing.assert_frame_equal(*said)
