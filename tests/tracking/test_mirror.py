"""Whatever happens to the store, the study or the mirror, each trial ends up in MLflow once."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Thread
from uuid import uuid4

import psutil
import pytest
from filelock import FileLock
from mirrors import FINISHED, folder_with, mirror_once
from proxies import PASSWORD
from servers import PIPES, descendants, free_port, started, wait_until
from support import STEPPED, result_of, tiny

from pipeline.core import Sizes
from pipeline.tracking import Ending, Mirror, Store, _follower, _mirror
from pipeline.trial import Point, TrialSpec

pytest_plugins = ["stores"]

STUDY = tiny(**STEPPED)[0]
SPECS = [TrialSpec("search", 60, Sizes(h, 1, 1, 20, 8), None, 0.1) for h in range(1, 5)]
RESULTS = [result_of(spec, 0.1 * place) for place, spec in enumerate(SPECS, 1)]
CURVE = tuple(Point(step, 3, 0.2, 1 / step) for step in (1, 2, 3))
IMPORTS_TESTS = os.environ | {"PYTHONPATH": os.pathsep.join([os.fspath(Path(__file__).parent), *sys.path])}


@pytest.fixture
def study_id():
    return uuid4().hex


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(_follower, "_LONGEST_PAUSE", 0.1)


@pytest.fixture
def folder():
    return folder_with(RESULTS[:1])


@pytest.fixture
def start(folder):
    """Gives a mirror of the folder, which lasts as long as the test."""
    with ExitStack() as stack:
        yield lambda store, study_id, *listeners: stack.enter_context(
            Mirror(store, STUDY, folder, study_id, *listeners)
        )


def finish(store, study_id, results=RESULTS):
    mirror_once(store, STUDY, study_id, results)


def mirrors_of(process):
    return [child for child in descendants(process) if "pipeline.tracking._follower" in " ".join(child.cmdline())]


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
def test_the_mirror_catches_up_while_the_study_runs(
    fault, only, proxy, server, study_id, threaded, start, folder, monkeypatch, capfd
):
    warnings, links = [], []
    mirror = start(proxy.store, study_id, warnings.append, links.append)
    wait_until(lambda: ended_trials(server, study_id))

    proxy.fault, proxy.only = fault, only
    with monkeypatch.context() as impatient:
        impatient.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1" if fault == "slow" else "20")
        folder.write_results(RESULTS[:2])
        wait_until(lambda: warnings and (proxy.held or fault != "slow"))
        folder.write_results(RESULTS)
    proxy.fault = None
    wait_until(lambda: len(ended_trials(server, study_id)) == len(RESULTS))

    proxy.release()
    assert bool(runs_of(server, study_id, "tags.level = 'trial' and attributes.status = 'RUNNING'")) == (
        fault == "slow"
    )
    mirror.close(FINISHED)
    assert mirror.is_whole
    assert_mirrored(server, study_id)
    assert_one_warning(warnings, capfd)
    assert links == [mirror.link]
    assert (study_id in mirror.link, PASSWORD in mirror.link) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["refused", "500", "slow"])
def test_the_study_ends_without_its_store_and_the_next_start_catches_up(
    fault, proxy, server, study_id, threaded, folder, monkeypatch, capfd
):
    proxy.fault, proxy.only, warnings = fault, "runs/create", []
    store = Store.named(f"http://me:{PASSWORD}@127.0.0.1:{free_port()}") if fault == "refused" else proxy.store
    with Mirror(store, STUDY, folder, study_id, warnings.append) as mirror, monkeypatch.context() as impatient:
        wait_until(lambda: warnings or proxy.held)
        impatient.setattr(_mirror, "_PATIENCE", 0.2)
        mirror.close(FINISHED)
    assert not mirror.is_whole
    assert ("too slow" in warnings[0]) == (fault == "slow")  # so nothing waited for the request that is still held

    proxy.release()
    with FileLock(folder.path / ".mirror.lock"):
        finish(server, study_id)
    assert_mirrored(server, study_id)
    assert_one_warning(warnings, capfd)


@pytest.mark.slow
def test_a_stopped_study_ends_its_runs_before_it_has_caught_up(
    proxy, server, study_id, threaded, start, folder, monkeypatch
):
    monkeypatch.setattr(_follower, "_TO_CATCH_UP", 0)
    monkeypatch.setattr(_mirror, "_TO_END", 120)
    hear = _follower._Follower.hear
    monkeypatch.setattr(
        _follower._Follower, "hear", lambda *heard: (hear(*heard), Thread(target=proxy.release).start())
    )
    mirror = start(proxy.store, study_id, pytest.fail)
    wait_until(lambda: ended_trials(server, study_id))
    proxy.fault, proxy.only = "slow", "runs/create"
    folder.write_results(RESULTS)
    wait_until(lambda: proxy.held)
    mirror.close(Ending("KILLED"))
    assert not mirror.is_whole
    assert sorted(run.info.status for run in runs_of(server, study_id)) == 2 * ["FINISHED"] + 3 * ["KILLED"]


def test_trials_that_were_cut_short_leave_no_run_behind(store, threaded):
    again, never_again, interrupted, _ = SPECS
    folder = folder_with([])

    def running():
        runs = runs_of(store, "id", "tags.status = 'running' and metrics.`curve/root_l2` > 0")
        return {run.data.tags["trial_key"] for run in runs}

    with Mirror(store, STUDY, folder, "id", pytest.fail) as killed:  # and never closed
        for spec in (again, never_again):
            killed.follow(spec, CURVE[:2])
        wait_until(lambda: len(running()) == 2)

    with Mirror(store, STUDY, folder, "id", pytest.fail) as resumed:
        resumed.follow(again, CURVE[:2])
        wait_until(lambda: running() == {again.key})
        resumed.follow(again, CURVE[:1])  # it lost its worker
        resumed.follow(interrupted, CURVE[:1])
        wait_until(lambda: running() == {again.key, interrupted.key})
        folder.write_results(results := [result_of(again, 0.1, curve=CURVE)])
        wait_until(lambda: running() == {interrupted.key})
        resumed.follow(again, CURVE[:2])  # overtaken by its result
        resumed.follow(never_again, CURVE[:1])
        wait_until(lambda: running() == {interrupted.key, never_again.key})
        resumed.close(FINISHED)

    assert_mirrored(store, "id", results)
    history = store.client().get_metric_history(ended_trials(store, "id")[0].info.run_id, "curve/root_l2")
    assert sorted((point.step, point.value) for point in history) == [(1, 1.0), (2, 1 / 2), (3, 1 / 3)]


def test_a_trial_that_the_journal_lost_or_redid_loses_its_run(store, threaded):
    finish(store, "id")
    finish(store, "namesake", RESULTS[2:])
    before = {run.info.run_id for run in ended_trials(store, "id")}
    results = [*RESULTS[:2], result_of(SPECS[2], 0.7)]
    finish(store, "id", results)
    assert_mirrored(store, "id", results)
    assert len(before & {run.info.run_id for run in ended_trials(store, "id")}) == 2
    assert_mirrored(store, "namesake", RESULTS[2:])


@pytest.mark.parametrize("level", ["study", "experiment"])
def test_what_was_deleted_in_the_ui_comes_back(level, store, threaded):
    finish(store, "id", RESULTS[:1])
    if level == "experiment":
        store.client().delete_experiment(runs_of(store, "id")[0].info.experiment_id)
    for run in runs_of(store, "id", f"tags.level = '{level}'"):
        store.client().delete_run(run.info.run_id)
    finish(store, "id", RESULTS[:1])
    assert_mirrored(store, "id", RESULTS[:1])


def test_a_store_that_is_deleted_while_the_study_runs_is_made_again(store, threaded, start, folder):
    mirror = start(store, "id", pytest.fail)
    wait_until(lambda: mirror._n_handled)
    store.file.unlink()
    folder.write_results(RESULTS)
    mirror.close(FINISHED)
    assert_mirrored(store, "id")


RACE = """
import multiprocessing, mlflow.store.tracking.sqlalchemy_store, pipeline.tracking._runs, mirrors, test_mirror
store = test_mirror.Store.named("sqlite:///runs/mlflow.db")
with mirrors.on_a_thread():
    for name in "ab":
        multiprocessing.get_context("fork").Process(target=test_mirror.finish, args=(store, name)).start()
"""


def test_two_processes_fill_a_new_store():
    """Their studies have one name, so both make the file, and then both make the experiment."""
    race = subprocess.run([sys.executable, "-c", RACE], env=IMPORTS_TESTS, capture_output=True, text=True, timeout=600)
    assert (race.returncode, race.stdout, race.stderr) == (0, "", "")
    for name in "ab":
        assert_mirrored(Store.named("sqlite:///runs/mlflow.db"), name)


@pytest.mark.slow
def test_a_mirror_that_is_killed_within_a_write_is_replaced(proxy, server, study_id, start, folder, monkeypatch, capfd):
    """The server makes the run that the first one asked for only after the second has compared."""
    Path("pipeline.py").write_text("raise SystemExit('a script of the user, which the mirror may not import')")
    home, warnings = os.environ["HOME"], []
    mirror = start(proxy.store, study_id, warnings.append)
    wait_until(lambda: ended_trials(server, study_id))
    (first,) = mirrors_of(psutil.Process())
    assert PASSWORD not in " ".join([*first.cmdline(), *first.environ().values()])
    if sys.platform == "linux":
        assert max(os.getpriority(os.PRIO_PROCESS, thread.id) for thread in first.threads()) == 19

    proxy.fault, proxy.only = "slow", "runs/create"
    folder.write_results(RESULTS)
    wait_until(lambda: proxy.held)
    proxy.fault = None
    monkeypatch.setenv("HOME", "/as-while-ray-starts")
    first.kill()
    wait_until(lambda: len(ended_trials(server, study_id)) == len(RESULTS))
    (second,) = mirrors_of(psutil.Process())
    assert (second.environ()["HOME"], second.environ()["MLFLOW_DISABLE_TELEMETRY"]) == (home, "true")

    proxy.release()
    mirror.close(FINISHED)
    assert (mirror.is_whole, warnings, capfd.readouterr(), second.is_running()) == (True, [], ("", ""), False)
    assert_mirrored(server, study_id)


def test_a_mirror_that_cannot_start_costs_one_warning(store, start, monkeypatch, capfd):
    Path("broken").write_text("#!/bin/sh\necho Traceback; echo ImportError: no MLflow >&2; exit 1")
    Path("broken").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(Path("broken").absolute()))
    mirror = start(store, "id", (warnings := []).append)
    mirror.close(FINISHED)
    assert not mirror.is_whole
    assert "keeps dying: ImportError: no MLflow" in warnings[0]
    assert_one_warning(warnings, capfd)


DRIVER = """
import sys, time, test_mirror
from test_mirror import *
with Mirror(Store.named(sys.argv[1]), STUDY, folder_with(RESULTS), "id", print) as mirror:
    wait_until(lambda: mirror._n_handled)
    print("mlflow" in sys.modules, flush=True)
    time.sleep(600)
"""


@pytest.mark.slow
def test_the_driver_imports_no_mlflow_and_its_mirror_dies_with_it(store):
    with started(sys.executable, "-c", DRIVER, store.uri, env=IMPORTS_TESTS, **PIPES) as driver:
        assert driver.stdout.readline() == "False\n"
        assert mirrors_of(driver)
        driver.kill()
        wait_until(lambda: not descendants(driver), 10)


def test_a_mirror_writes_nothing_while_an_earlier_one_lives(store, threaded, start, folder):
    with FileLock(folder.path / ".mirror.lock"):
        mirror = start(store, "id", pytest.fail)
        (closing := Thread(target=mirror.close, args=[FINISHED])).start()
        closing.join(1)
        assert not runs_of(store, "id")
    closing.join()
    assert_mirrored(store, "id", RESULTS[:1])
