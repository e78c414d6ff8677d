"""`tracking.runs: setting`: one run for the seeds of a setting, in SQLite and through a server."""

from statistics import fmean
from uuid import uuid4

import pandas as pd
import pytest
from mirrors import FINISHED, folder_with, mirror_once
from servers import wait_until
from support import SPLINES, STEPPED, hardmax, mlflow_runs, result_of, tiny, write_config

from pipeline.core import Sizes
from pipeline.tracking import Ending, Mirror, _follower, _mirror
from pipeline.trial import Point, TrialResult, TrialSpec

pytest_plugins = ["stores"]
pytestmark = pytest.mark.usefixtures("threaded")

BY_SETTING = {"tracking": {"runs": "setting"}}
STUDY = tiny(**STEPPED, **BY_SETTING, seeds=3)[0]
SIZES = Sizes(2, 1, 1, 20, 8)
REFIT = "refit-n60-h2-I1-N1-L20-ff8"
CURVE = tuple(Point(step, 3, 0.2, 1 / step) for step in (1, 2, 3))


def refit(seed, root_l2, **changes):
    return result_of(TrialSpec("refit", 60, SIZES, seed), root_l2, **changes)


class Logged:
    """One study's runs in a store."""

    def __init__(self, store):
        self.store, self.id, self._client = store, uuid4().hex, store.client()

    def mirror(self, results, study=STUDY):
        mirror_once(self.store, study, self.id, results)
        return self.runs()

    def runs(self):
        runs = [run for run in mlflow_runs(self.store.uri)[1] if run.data.tags["study_id"] == self.id]
        keyed = [(run.data.tags.get("setting_key") or run.data.tags.get("trial_key"), run) for run in runs]
        by_key = {key: run for key, run in keyed if key}
        assert len(by_key) == sum(bool(key) for key, _ in keyed)
        return by_key

    def history(self, run, name):
        return sorted((point.step, point.value) for point in self._client.get_metric_history(run.info.run_id, name))


@pytest.fixture(params=["store", pytest.param("server", marks=pytest.mark.slow)])
def logged(request):
    return Logged(request.getfixturevalue(request.param))


def test_seeds_are_steps_their_mean_is_the_metric_and_phases_stay_apart(logged):
    skipped = TrialResult.skipped(TrialSpec("search", 60, SIZES._replace(n_heads=8), skip_note="too long"), "cpu")
    results = [
        *(refit(seed, score, h_used=h) for seed, score, h in ((2, 0.6, 1), (0, 0.1, 1), (1, 0.2, 2))),
        *(result_of(TrialSpec("profile", 60, SIZES, seed), 0.9) for seed in range(3)),
        *(result_of(TrialSpec.of_baseline("spline", 60, seed), 0.5, h=seed + 1) for seed in range(2)),
        result_of(TrialSpec("search", 60, SIZES), 0.7, status="stopped"),
        skipped,
    ]
    runs = logged.mirror(results)
    shown = {
        run.info.run_name: (run.data.tags["evaluated_on"], run.data.metrics.get("root_l2"), run.info.status)
        for run in runs.values()
    }
    assert shown == {
        f"refit n=60 {SIZES}": ("test", pytest.approx(0.3), "FINISHED"),
        f"profile n=60 {SIZES}": ("validation", pytest.approx(0.9), "FINISHED"),
        "baseline n=60 spline": ("test", 0.5, "FINISHED"),
        f"search n=60 {SIZES}": ("validation", 0.7, "KILLED"),
        f"search n=60 {skipped.sizes}": ("validation", None, "KILLED"),
    }
    run = runs[REFIT]
    assert logged.history(run, "seeds/root_l2") == [(0, 0.1), (1, 0.2), (2, 0.6)]
    assert (run.data.tags["seeds"], run.data.tags["cap_binding"], run.data.metrics["n_complete"]) == ("0 1 2", "h", 3)
    assert (run.data.params["h"], {"seed", "data_seed"} & run.data.params.keys()) == ("2", set())
    assert "h" not in runs["baseline-n60-spline"].data.params
    assert runs[skipped.key].data.tags["mlflow.note.content"] == "too long"


def test_more_seeds_extend_a_run_and_a_retry_replaces_it(logged):
    results = [refit(0, 0.1), refit(1, None)]
    first = logged.mirror(results)[REFIT]
    assert (first.info.status, first.data.tags["failed_seeds"], first.data.tags["status"]) == ("FAILED", "1", "failed")
    assert "ValueError: no" in first.data.tags["mlflow.note.content"]
    assert [first.data.metrics[name] for name in ("root_l2", "seconds", "n_complete", "n_failed")] == [0.1, 1, 1, 1]

    results.append(refit(2, 0.3))
    for _ in range(2):
        extended = logged.mirror(results)[REFIT]
        assert (extended.info.run_id, extended.info.status) == (first.info.run_id, "FAILED")
        assert logged.history(extended, "seeds/root_l2") == [(0, 0.1), (2, 0.3)]
        assert logged.history(extended, "root_l2") == [(2, 0.1), (3, pytest.approx(0.2))]

    results[1] = refit(1, 0.8)
    retried = logged.mirror(results)[REFIT]
    assert (retried.info.status, "failed_seeds" in retried.data.tags) == ("FINISHED", False)
    assert logged.history(retried, "seeds/root_l2") == [(0, 0.1), (1, 0.8), (2, 0.3)]
    assert retried.data.metrics["root_l2"] == pytest.approx(0.4)

    assert logged.mirror(results[1:])[REFIT].data.metrics["root_l2"] == pytest.approx(0.55)  # the journal lost one


def test_a_seed_shows_while_it_runs_and_leaves_nothing_if_it_is_cut_short(logged):
    done, running = refit(0, 0.1, curve=CURVE), TrialSpec("refit", 60, SIZES, 1)
    folder = folder_with([done])
    for ending in (None, Ending("FAILED"), FINISHED):  # the first is killed
        with Mirror(logged.store, STUDY, folder, logged.id, pytest.fail) as mirror:
            mirror.follow(running, CURVE[:2])
            mirror.follow(TrialSpec("refit", 240, SIZES, int(ending is FINISHED)), CURVE[:1])
            wait_until(
                lambda: mirror._n_handled and [run.info.status for run in logged.runs().values()].count("RUNNING") == 2
            )
            if ending is FINISHED:
                folder.write_results([done, result_of(running, 0.3, curve=CURVE)])
            if ending:
                mirror.close(ending)
        if ending:
            (run,) = logged.runs().values()
            assert (run.info.status, run.data.tags["status"]) == ("FINISHED", "complete")
            assert len(logged.history(run, "curve/root_l2/seed0")) == 3
            assert len(logged.history(run, "curve/root_l2/seed1")) == (3 if ending is FINISHED else 0)
    assert run.data.metrics["root_l2"] == pytest.approx(0.2)


def test_a_setting_waits_for_its_other_seeds_but_not_for_long(store, monkeypatch):
    logged, search = Logged(store), result_of(TrialSpec("search", 60, SIZES), 0.7)
    monkeypatch.setattr("pipeline.tracking._trial_runs._LONGEST_WAIT", 600)
    with Mirror(store, STUDY, folder_with([refit(0, 0.1), search]), logged.id, pytest.fail):
        assert list(wait_until(logged.runs)) == [search.key]
        monkeypatch.setattr("pipeline.tracking._trial_runs._LONGEST_WAIT", 0)
        wait_until(lambda: REFIT in logged.runs())


def test_a_study_that_is_stopped_ends_its_runs_before_it_deletes_those_of_another_kind(store, monkeypatch):
    logged, results = Logged(store), [refit(seed, 0.1) for seed in range(3)]
    by_trial = logged.mirror(results, tiny(**STEPPED, seeds=3)[0])
    with monkeypatch.context() as at_once:
        at_once.setattr(_follower._Follower, "_keep_up", lambda follower: follower._closing.wait())
        at_once.setattr(_follower, "_TO_CATCH_UP", 0)
        at_once.setattr(_mirror, "_TO_END", 120)
        with Mirror(store, STUDY, folder_with(results), logged.id, pytest.fail) as mirror:
            mirror.close(Ending("KILLED"))
    assert (mirror.is_whole, logged.runs().keys()) == (False, by_trial.keys())
    assert "RUNNING" not in {run.info.status for run in mlflow_runs(store.uri)[1]}
    assert list(logged.mirror(results)) == [REFIT]


def test_the_key_may_change_on_a_folder_and_nothing_is_counted_twice(store):
    logged, config = Logged(store), write_config(**SPLINES, sizes=[60], search={"trials": 1}, theorem=False)

    def run(*flags):
        done = hardmax("run", config, "--tracking-uri", store.uri, *flags)
        assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
        client, runs = mlflow_runs(store.uri)
        logged.id = runs[0].data.tags["study_id"]
        views = client.get_experiment(runs[0].info.experiment_id).tags.values()
        return done.stderr, logged.runs(), any("n_complete" in view for view in views)

    _, by_trial, has_its_view = run()
    assert not has_its_view
    said, by_setting, has_its_view = run("--set", "tracking.runs=setting")
    assert ('tracking.runs was "trial" and is now "setting"' in said, "trials done" in said) == (True, False)
    trials = pd.read_csv("runs/tiny/trials.csv")
    means = {run.data.tags["phase"]: run.data.metrics["root_l2"] for run in by_setting.values()}
    assert means == pytest.approx(trials.groupby("phase").root_l2.apply(fmean).to_dict())
    assert (len(by_setting), has_its_view) == (2, True)
    _, again, has_its_view = run()
    assert (again.keys(), has_its_view) == (by_trial.keys(), False)
    assert again.keys() == set(trials.key)
