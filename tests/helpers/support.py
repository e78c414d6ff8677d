"""What several test files share."""

import json
import subprocess
import sys
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from servers import wait_until

from pipeline.core import OPEN_SIZES, Mode, write_atomically
from pipeline.study import InProcess, StudyConfig, Vacancy, prepare
from pipeline.trial import TrialResult, TrialSpec

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored"
HARDMAX = [str(Path(sys.executable).with_name("hardmax"))]

TINY = {
    "name": "tiny",
    "task": {"kind": "cross"},
    "sizes": [60, 240],
    "space": {"h": {"low": 1, "high": 8}, "I": 1, "N": [1, 2], "L_n": [20, 60], "d_ff": 8},
    "search": {"trials": 4},
    "profile": False,
    "baselines": [],
    "seeds": 2,
}

SPLINES = {"learner": {"kind": "spline"}, "space": {"h": {"low": 2, "high": 32}, "I": 1, "N": 1, "L_n": 64, "d_ff": 1}}
"""What makes its workers start without PyTorch and Numba."""

STEPPED = {
    "learner": {"kind": "gradient", "steps": 54, "batch_size": 32},
    "space": TINY["space"] | {"learning_rate": {"low": 0.001, "high": 0.1}},
    "search": {"trials": 8, "halving": True},
}
"""What turns the tiny study into one with learning curves."""


def tiny(**changes):
    """A small study and its runner."""
    return prepare(StudyConfig.model_validate(TINY | changes))


def write_config(folder=Path(), **changes):
    path = folder / "study.yaml"
    path.write_text(json.dumps(TINY | changes))
    return path


def write_table(path, rows=300, seed=0):
    """Columns of very different scales, sorted by a label that is `yes` in about a third of the rows."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"width": rng.normal(5000, 800, rows), "depth": rng.exponential(0.01, rows)})
    table["sold"] = np.where(table.width + rng.normal(0, 200, rows) > 5350, "yes", "no")
    table.sort_values("sold").to_csv(path, index=False)
    return path


def shops(rows, seed=0):
    """A frame with a category and missing values, and three classes whose names need care."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"width": rng.integers(3000, 7000, rows), "colour": rng.choice(["red", "green", "blue"], rows)})
    X["depth"] = np.where(rng.random(rows) < 0.1, np.nan, rng.exponential(0.01, rows))
    return X, np.where(X.colour == "red", "we, too", np.where(X.width > 5000, "=big", "small"))


def hardmax(*arguments, on_ray=False):
    """The command, in this process, as another would spend its time on imports. Trials run here too, unless on Ray."""
    from mirrors import on_a_thread

    from pipeline.cli import main

    command = [*HARDMAX, *map(str, arguments)]
    with (
        patch("sys.argv", command),
        patch("pipeline.cli._commands.stop_on_signals"),
        nullcontext()
        if on_ray or "--address" in arguments
        else patch("pipeline.cluster.Cluster", lambda *_: InProcess()),
        nullcontext() if on_ray else on_a_thread(),
        redirect_stdout(out := TextIOWrapper(BytesIO(), write_through=True)),
        redirect_stderr(errors := StringIO()),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return subprocess.CompletedProcess(command, ending.value.code, out.buffer.getvalue().decode(), errors.getvalue())


def fit_within(learner, data, given, seed):
    """With these sizes as upper limits, and the others open."""
    return learner.fit(data, OPEN_SIZES._replace(**given), seed, mode=Mode.at_most)


class Gate:
    """The test's end of tests/helpers/gate.py."""

    def __init__(self):
        self._folder = Path.cwd()
        script = Path(__file__).with_name("gate.py").read_text()
        Path("gate.py").write_text(script.replace('"FOLDER"', repr(str(self._folder))))
        Path("begun").touch()
        self.task = {"kind": "python", "path": "gate.py", "l": 1, "d": 1, "inputs": [[0, 0]], "pairs": [[2, 1]]}
        self._n_seen = 0

    def hold(self, phase, after):
        write_atomically(self._folder / "hold", json.dumps([phase, after]).encode())

    def begun(self):
        return [json.loads(line) for line in (self._folder / "begun").read_text().splitlines()]

    def next_held(self):
        held = wait_until(lambda: [trial for trial in self.begun() if trial["held"]][self._n_seen :])
        self._n_seen += 1
        return held[0]


def result_of(spec: TrialSpec, root_l2, **changes):
    """A made-up record; None makes a failed one."""
    if root_l2 is None:
        return TrialResult.of(spec, status="failed", note="ValueError: no")
    risks = {"excess_risk": root_l2**2, "misclassification_risk": 0.3 + root_l2**2, "brier": 0.2 + root_l2**2}
    usual = {"status": "complete", "root_l2": root_l2, "nnz": 9, "h_used": 2, "seconds": 1.0}
    return TrialResult.of(spec, **usual | risks | changes)


def play(study, results, train, slots=1, stop_after=None):
    """Run the scheduler as Tune would, with `train` in place of the workers, and return all results."""
    from pipeline.search._scheduler import Scheduler  # late, so that the tests of lower packages need no Optuna

    scheduler, results, running = Scheduler(study, results), list(results), []
    while len(results) != stop_after:
        if twins := scheduler.owed_twins():
            result = twins[0][1]
        elif scheduler.is_done:
            break
        else:
            while len(running) < slots and (batch := scheduler.next_batch(Vacancy(slots, slots - len(running)))):
                running.append(list(batch.specs))
            first, *rest = running.pop(0)
            running += [rest] if rest else []
            result = train(first)
        scheduler.finish(result)
        results.append(result)
    return results


def render_report(study, summary, results):
    """The page alone, which is quicker than with its files."""
    from pipeline.report import Findings, _exports, _pages, _plots

    findings = Findings(study, summary, results)
    plots = _plots.draw(_plots.of_a_study(findings), findings, with_files=False)
    return _pages.study_page(findings, plots, _exports.of_a_study(findings))


def report_on(paths, out, as_json):
    """As `hardmax report`, but it prints and raises."""
    from pipeline import driver
    from pipeline.cli._output import warn
    from pipeline.cli._terminal import print_report

    print_report(driver.report_on(paths, out, warn), as_json)


def mlflow_runs(database):
    from mlflow import MlflowClient

    client = MlflowClient(database if "://" in str(database) else f"sqlite:///{database}")
    return client, client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])


def assert_recorded_once(folder, database, retried=0):
    """In the journal, trials.csv and MLflow alike, with nothing left running. Gives the table.

    The journal has one more line for each retry.
    """
    import optuna
    from optuna.storages.journal import JournalFileBackend

    storage = optuna.storages.JournalStorage(JournalFileBackend(f"{folder}/journal.log"))
    studies = [optuna.load_study(study_name=name, storage=storage) for name in optuna.get_all_study_names(storage)]
    in_journal = [trial for study in studies for trial in study.trials]
    study_id = json.loads(Path(folder, "study.json").read_text())["id"]
    runs = [run for run in mlflow_runs(database)[1] if run.data.tags["study_id"] == study_id]
    in_mlflow = [run.data.tags["trial_key"] for run in runs if "trial_key" in run.data.tags]
    trials = pd.read_csv(f"{folder}/trials.csv", dtype={"node": str}).set_index("key")
    assert len(in_journal) == len(trials) + retried
    assert sorted({trial.user_attrs["key"] for trial in in_journal}) == sorted(in_mlflow) == sorted(trials.index)
    assert trials.index.is_unique
    assert all(trial.state.is_finished() for trial in in_journal)
    assert "RUNNING" not in {run.info.status for run in runs}
    return trials
