"""Trials that raise, diverge or lose their worker, on real Ray."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import mlflow_runs, write_config

from pipeline.cli._run import run_suite
from pipeline.fit import Grow
from pipeline.study import prepare

pytestmark = pytest.mark.ray


def run_with_faults(monkeypatch, heads):
    marker = Path("died").absolute()

    class Faulty:  # defined here, so that it travels to the workers by value
        def fit(self, data, sizes, seed, device, monitor):
            if sizes.n_heads == 2:
                raise RuntimeError("two is\nno good")
            if sizes.n_heads == 4:
                os._exit(1)
            if sizes.n_heads == 5 and not marker.exists():
                marker.touch()
                os._exit(1)
            classifier = Grow().fit(data, sizes, seed)
            if sizes.n_heads == 3:
                classifier.weights.values[:] = np.nan
            return classifier

    def prepare_with_faults(config):
        study, setup = prepare(config)
        return study, replace(setup, learner=Faulty())

    monkeypatch.setattr("pipeline.cli._run.prepare", prepare_with_faults)
    space = {"h": heads, "I": 1, "N": 2, "L_n": 60, "d_ff": 8}
    code = run_suite(str(write_config(sizes=[100], space=space, theorem=False)), [], None, None, as_json=False)
    return code, pd.read_csv("runs/tiny/trials.csv")


def test_failures_are_recorded_and_the_study_goes_on(monkeypatch, tmp_path):
    code, trials = run_with_faults(monkeypatch, heads=[2, 3, 5])
    search = trials[trials.phase == "search"].set_index("h")
    assert (code, search.status.to_dict()) == (0, {2: "failed", 3: "failed", 5: "complete"})
    assert search.note[2] == "RuntimeError: two is no good"
    assert "diverged" in search.note[3]
    assert Path("died").exists()
    assert trials[trials.phase == "refit"].h.tolist() == [5, 5]
    failed = [
        run.data.params["h"] for run in mlflow_runs(tmp_path / "runs/mlflow.db")[1] if run.info.status == "FAILED"
    ]
    assert sorted(failed) == ["2", "3"]


def test_if_all_fail_the_exit_code_is_1(monkeypatch, capsys):
    code, trials = run_with_faults(monkeypatch, heads=[2, 4])
    assert (code, trials.status.tolist()) == (1, ["failed", "failed"])
    assert "its worker died 4 times" in trials.set_index("h").note[4]
    assert "2 of 2 trials failed" in capsys.readouterr().out
