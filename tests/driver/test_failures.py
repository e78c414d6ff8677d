"""Trials that raise, diverge, are too large or kill their worker, on real Ray."""

import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from support import SPLINES, assert_recorded_once, hardmax, mlflow_runs, write_config

from pipeline.learners import Spline
from pipeline.study import prepare

pytestmark = pytest.mark.ray


def run_with_faults(monkeypatch, heads, **changes):
    marker = Path("died").absolute()

    class Faulty:  # defined here, so that it travels to the workers by value
        def fit(self, data, sizes, seed, device, monitor):
            if sizes.n_heads == 2:
                raise RuntimeError("two is\nno good")
            if sizes.n_heads == 4 or (sizes.n_heads == 5 and not marker.exists()):
                marker.touch()
                os._exit(1)
            if sizes.n_heads == 3:
                return Mock(decision_function=lambda x: np.full(len(x), np.nan))
            return Spline(inputs=((0, 0),)).fit(data, sizes, seed)

    def prepare_with_faults(config, copy):
        study, runner = prepare(config)
        return study, replace(runner, learner=Faulty())

    monkeypatch.setattr("pipeline.cli._run.prepare", prepare_with_faults)
    space = SPLINES["space"] | {"h": heads, "L_n": 10**6}
    done = hardmax("run", write_config(sizes=[100], space=space, theorem=False, **changes))
    return done, assert_recorded_once("runs/tiny", Path("runs/mlflow.db").absolute())


def test_failures_are_recorded_and_a_small_grid_goes_on_to_its_end(monkeypatch, tmp_path):
    search = {"sampler": "grid", "trials": 50}
    done, trials = run_with_faults(monkeypatch, heads=[2, 3, 5, 10**5], search=search)
    search = trials[trials.phase == "search"].set_index("h")
    assert done.returncode == 0, done.stderr
    assert search.status.to_dict() == {2: "failed", 3: "failed", 5: "complete", 10**5: "stopped"}
    assert search.note[10**5].startswith("skipped: one fit is estimated at")
    assert search.note[2] == "RuntimeError: two is no good"
    assert "diverged" in search.note[3]
    assert Path("died").exists()
    assert trials[trials.phase == "refit"].h.tolist() == [5, 5]
    runs = mlflow_runs(tmp_path / "runs/mlflow.db")[1]
    assert sorted(run.data.params["h"] for run in runs if run.info.status == "FAILED") == ["2", "3"]


def test_if_all_fail_the_exit_code_is_1(monkeypatch):
    monkeypatch.setattr("pipeline.cluster._tune._RETRIES", 1)
    done, trials = run_with_faults(monkeypatch, heads=[2, 4])
    assert (done.returncode, trials.status.tolist()) == (1, ["failed", "failed"])
    assert "its worker died 2 times" in trials.set_index("h").note[4]
    assert "2 of 2 trials failed" in done.stdout
