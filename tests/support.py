"""What several test files share."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.study import StudyConfig, prepare
from pipeline.trial import TrialResult, TrialSpec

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

STEPPED = {
    "learner": {"kind": "gradient", "steps": 54, "batch_size": 32},
    "space": TINY["space"] | {"learning_rate": {"low": 0.001, "high": 0.1}},
    "search": {"trials": 8, "halving": True},
}
"""What turns the tiny study into one with learning curves."""


def tiny(**changes):
    """A small study and its setup."""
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


def hardmax(*arguments, cwd=None):
    command = [*HARDMAX, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)


def result_of(spec: TrialSpec, root_l2, **changes):
    """A made-up record; None makes a failed one."""
    if root_l2 is None:
        return TrialResult.of(spec, status="failed", note="ValueError: no")
    risks = {"excess_risk": root_l2**2, "misclassification_risk": 0.3 + root_l2**2, "brier": 0.2 + root_l2**2}
    usual = {"status": "complete", "root_l2": root_l2, "nnz": 9, "h_used": 2, "seconds": 1.0}
    return TrialResult.of(spec, **usual | risks | changes)


def play(study, results, train, slots=1, stop_after=None):
    """Run the agenda as Tune would, with `train` in place of the workers, and return all results."""
    from pipeline.search._agenda import Agenda  # late, so that the tests of lower rooms need no Optuna

    agenda, results, running = Agenda(study, results), list(results), []
    while len(results) != stop_after:
        if twins := agenda.owed_twins():
            result = twins[0][1]
        elif agenda.is_done:
            break
        else:
            while len(running) < slots and (spec := agenda.start_next()):
                running.append(spec)
            result = train(running.pop(0))
        agenda.finish(result)
        results.append(result)
    return results


def mlflow_runs(database):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{database}")
    return client, client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
