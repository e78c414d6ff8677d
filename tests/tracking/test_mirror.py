"""Whatever happens to the store or to the study, each trial ends up in MLflow once."""

import os
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

import pytest
from servers import free_port, wait_until
from support import STEPPED, result_of, tiny

from pipeline.core import Sizes
from pipeline.tracking import Mirror, Store, _mirror
from pipeline.trial import Point, TrialSpec

pytest_plugins = ["stores"]

STUDY = tiny(**STEPPED)[0]
SPECS = [TrialSpec("search", 60, Sizes(h, 1, 1, 20, 8), None, 0.1) for h in range(1, 5)]
RESULTS = [result_of(spec, 0.1 * place) for place, spec in enumerate(SPECS, 1)]
CURVE = tuple(Point(step, 3, 0.2, 1 / step) for step in (1, 2, 3))
PASSWORD = "hunter2"


class Proxy(ThreadingHTTPServer):
    """Passes requests on to the server, except that those whose path has `only` in it meet the `fault`."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = server.uri.removeprefix("http://")
        self.store = Store.named(f"http://me:{PASSWORD}@127.0.0.1:{self.server_port}")
        self.fault, self.only = None, ""
        self.held, self.released = [], Event()

    def release(self):
        """Let the server have the requests that were held, though nobody waits for their answers."""
        self.released.set()
        wait_until(lambda: not self.held)


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.fault if proxy.only in self.path else None
        if fault == "500":
            self.answer(500, f"{proxy.store.uri} is out of order".encode())
        elif fault == "slow":
            proxy.held.append(self)
            proxy.released.wait()
            self.forward(body)
            proxy.held.remove(self)
        elif fault != "down":
            self.forward(body)

    do_GET = do_POST = do_PUT = relay

    def forward(self, body):
        with closing(HTTPConnection(self.server.target)) as connection:
            connection.request(self.command, self.path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            self.answer(response.status, response.read())

    def answer(self, status, body):
        with suppress(ConnectionError):
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(body)


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        Thread(target=proxy.serve_forever, args=[0.02]).start()
        yield proxy
        proxy.released.set()
        proxy.shutdown()


@pytest.fixture
def study_id():
    return uuid4().hex


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(_mirror, "_LONGEST_PAUSE", 0.1)


def finish(store, study_id, results=RESULTS):
    """One start of a study that meets no fault."""
    warnings = []
    mirror = Mirror(store, STUDY, study_id, warnings.append)
    mirror.update(results)
    mirror.close({}, [], "FINISHED")
    assert (mirror.is_whole, warnings) == (True, [])


def runs_of(store, study_id, where=""):
    client = store.client()
    experiment = client.get_experiment_by_name("tiny")
    query = " and ".join(filter(None, [f"tags.study_id = '{study_id}'", where]))
    return client.search_runs([experiment.experiment_id], query) if experiment else []


def ended_trials(store, study_id):
    return runs_of(store, study_id, "tags.level = 'trial' and attributes.status = 'FINISHED'")


def assert_mirrored(store, study_id, results=RESULTS):
    runs = {run.info.run_id: run for run in runs_of(store, study_id)}
    assert "RUNNING" not in {run.info.status for run in runs.values()}
    assert len(runs) == 1 + len(STUDY.sample_sizes) + len(results)
    trials = {run.data.tags["trial_key"]: run.data for run in runs.values() if "trial_key" in run.data.tags}
    assert trials.keys() == {result.key for result in results}
    for result in results:
        trial = trials[result.key]
        assert result.metrics.items() <= trial.metrics.items()
        assert (trial.params["h"], trial.tags["status"]) == (str(result.h), "complete")
        size = runs[trial.tags["mlflow.parentRunId"]]
        assert (size.info.run_name, runs[size.data.tags["mlflow.parentRunId"]].info.run_name) == ("n=60", "tiny")


def assert_one_warning(warnings, capfd):
    assert len(warnings) == 1
    assert "No result is lost" in warnings[0]
    assert PASSWORD not in warnings[0]
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "only"), [("down", ""), ("500", "runs/update"), ("slow", "runs/create")])
def test_the_mirror_catches_up_while_the_study_runs(fault, only, proxy, server, study_id, monkeypatch, capfd):
    warnings, links = [], []
    mirror = Mirror(proxy.store, STUDY, study_id, warnings.append, links.append)
    mirror.update(RESULTS[:1])
    wait_until(lambda: ended_trials(server, study_id))

    proxy.fault, proxy.only = fault, only
    with monkeypatch.context() as impatient:
        impatient.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1" if fault == "slow" else "20")
        mirror.update(RESULTS[:2])
        wait_until(lambda: warnings and (proxy.held or fault != "slow"))
        mirror.update(RESULTS)
    proxy.fault = None
    wait_until(lambda: len(ended_trials(server, study_id)) == len(RESULTS))

    proxy.release()
    assert bool(runs_of(server, study_id, "tags.level = 'trial' and attributes.status = 'RUNNING'")) == (
        fault == "slow"
    )
    mirror.close({}, [], "FINISHED")
    assert mirror.is_whole
    assert_mirrored(server, study_id)
    assert_one_warning(warnings, capfd)
    assert links == [mirror.link]
    assert (study_id in mirror.link, PASSWORD in mirror.link) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["refused", "500", "slow"])
def test_the_study_ends_without_its_store_and_the_next_start_catches_up(
    fault, proxy, server, study_id, monkeypatch, capfd
):
    proxy.fault, proxy.only, warnings = fault, "runs/create", []
    store = Store.named(f"http://me:{PASSWORD}@127.0.0.1:{free_port()}") if fault == "refused" else proxy.store
    mirror = Mirror(store, STUDY, study_id, warnings.append)
    mirror.update(RESULTS[:1])
    wait_until(lambda: warnings or proxy.held)
    mirror.update(RESULTS)
    with monkeypatch.context() as impatient:
        impatient.setattr(_mirror, "_PATIENCE", 0.2)
        mirror.close({}, [], "FINISHED")
    assert not mirror.is_whole
    assert ("too slow" in warnings[0]) == (fault == "slow")  # so nothing waited for the request that is still held

    proxy.release()
    mirror._thread.join()
    finish(server, study_id)
    assert_mirrored(server, study_id)
    assert_one_warning(warnings, capfd)


@pytest.mark.slow
def test_a_stopped_study_ends_its_runs_before_it_has_caught_up(proxy, server, study_id, monkeypatch):
    mirror = Mirror(proxy.store, STUDY, study_id, pytest.fail)
    mirror.update(RESULTS[:1])
    wait_until(lambda: ended_trials(server, study_id))
    proxy.fault, proxy.only = "slow", "runs/create"
    mirror.update(RESULTS)
    wait_until(lambda: proxy.held)
    monkeypatch.setattr(_mirror, "_TO_CATCH_UP", 0.1)
    monkeypatch.setattr(_mirror, "_TO_END", 120)
    Thread(target=lambda: wait_until(lambda: mirror._is_hurried) and proxy.release()).start()
    mirror.close({}, [], "KILLED")
    assert not mirror.is_whole
    assert sorted(run.info.status for run in runs_of(server, study_id)) == 2 * ["FINISHED"] + 3 * ["KILLED"]


def test_trials_that_were_cut_short_leave_no_run_behind(store):
    again, never_again, interrupted, _ = SPECS

    def n_running():
        return len(runs_of(store, "id", "tags.status = 'running' and metrics.`curve/root_l2` > 0"))

    killed = Mirror(store, STUDY, "id", pytest.fail)  # and never closed
    for spec in (again, never_again):
        killed.follow(spec, CURVE[:2])
    wait_until(lambda: n_running() == 2)

    resumed = Mirror(store, STUDY, "id", pytest.fail)
    for spec, length, expected in ((again, 2, 1), (again, 1, 1), (interrupted, 1, 2)):  # the second lost its worker
        resumed.follow(spec, CURVE[:length])
        wait_until(lambda expected=expected: resumed._curves == {} and n_running() == expected)
    resumed.update(results := [result_of(again, 0.1, curve=CURVE)])
    resumed.follow(again, CURVE[:2])  # overtaken by its result
    wait_until(lambda: resumed._curves == {})
    resumed.close({}, [], "FINISHED")

    assert_mirrored(store, "id", results)
    history = store.client().get_metric_history(ended_trials(store, "id")[0].info.run_id, "curve/root_l2")
    assert sorted((point.step, point.value) for point in history) == [(1, 1.0), (2, 1 / 2), (3, 1 / 3)]


def test_a_trial_that_the_journal_lost_or_redid_loses_its_run(store):
    finish(store, "id")
    finish(store, "namesake", RESULTS[2:])
    before = {run.info.run_id for run in ended_trials(store, "id")}
    results = [*RESULTS[:2], result_of(SPECS[2], 0.7)]
    finish(store, "id", results)
    assert_mirrored(store, "id", results)
    assert len(before & {run.info.run_id for run in ended_trials(store, "id")}) == 2
    assert_mirrored(store, "namesake", RESULTS[2:])


@pytest.mark.parametrize("level", ["study", "experiment"])
def test_what_was_deleted_in_the_ui_comes_back(level, store):
    finish(store, "id", RESULTS[:1])
    if level == "experiment":
        store.client().delete_experiment(runs_of(store, "id")[0].info.experiment_id)
    for run in runs_of(store, "id", f"tags.level = '{level}'"):
        store.client().delete_run(run.info.run_id)
    finish(store, "id", RESULTS[:1])
    assert_mirrored(store, "id", RESULTS[:1])


def test_a_store_that_is_deleted_while_the_study_runs_is_made_again(store):
    mirror = Mirror(store, STUDY, "id", pytest.fail)
    mirror.update(RESULTS[:1])
    wait_until(lambda: mirror._n_written)
    store.file.unlink()
    mirror.update(RESULTS)
    mirror.close({}, [], "FINISHED")
    assert_mirrored(store, "id")


RACE = """
import multiprocessing, mlflow.store.tracking.sqlalchemy_store, pipeline.tracking._runs, test_mirror
store = test_mirror.Store.named("sqlite:///runs/mlflow.db")
for name in "ab":
    multiprocessing.get_context("fork").Process(target=test_mirror.finish, args=(store, name)).start()
"""


def test_two_processes_fill_a_new_store():
    """Their studies have one name, so both make the file, and then both make the experiment."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([os.fspath(Path(__file__).parent), *sys.path])}
    race = subprocess.run([sys.executable, "-c", RACE], env=environment, capture_output=True, text=True, timeout=600)
    assert (race.returncode, race.stdout, race.stderr) == (0, "", "")
    for name in "ab":
        assert_mirrored(Store.named("sqlite:///runs/mlflow.db"), name)
