"""The share of a small trial's time that is not the fit: taking its data, and scoring it.

python benchmarks/small_trials.py

Trials of n = 250 run in turn, as on one worker, on a table of a million rows and on a synthetic task.
"""

import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pipeline.core import Sizes
from pipeline.model import fit_model
from pipeline.study import StudyConfig, prepare
from pipeline.trial import TrialSpec

N_SAMPLES = 250
HEADS = (2, 3, 4, 6, 8, 11, 16, 23, 32, 45)


def write_table(path, n_rows=10**6, n_columns=8):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, n_columns))
    posterior = 1 / (1 + np.exp(-2 * np.sin(2 * x[:, 0]) - x[:, 1] * x[:, 2]))
    pd.DataFrame(x).add_prefix("x").assign(y=(rng.random(n_rows) < posterior).astype(int)).to_parquet(path)


def timed(runner, specs):
    """The CPU seconds of each trial, and of its fits."""
    fitting = []

    def timed_fit(*arguments):
        start = time.process_time()
        model = fit_model(*arguments)
        fitting[-1] += time.process_time() - start
        return model

    with patch("pipeline.trial._runner.fit_model", timed_fit):
        for spec in specs:
            fitting.append(0.0)
            start = time.process_time()
            assert runner.run(spec).result.status == "complete"
            yield time.process_time() - start, fitting[-1]


def measure(name, task):
    _, runner = prepare(StudyConfig.model_validate({"name": "small", "task": task, "sizes": [N_SAMPLES]}))
    runner.warm_up()
    settings = [Sizes(h, 2, 4, 8 * h, 128) for h in HEADS]
    phases = {
        "search": [TrialSpec("search", N_SAMPLES, sizes) for sizes in settings * 2],
        "refit": [TrialSpec("refit", N_SAMPLES, sizes, seed) for seed in range(5) for sizes in settings],
    }
    for phase, specs in phases.items():
        whole, fits = map(fmean, zip(*timed(runner, specs), strict=True))
        print(f"{name}, {phase}: {1000 * whole:.0f} ms a trial, of which {1 - fits / whole:.0%} is data and scoring")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, threadpool_limits(1):
        write_table(path := Path(folder, "table.parquet"))
        measure("a million rows", {"kind": "file", "path": str(path), "label": "y"})
        measure("rough", {"kind": "rough", "draws": 5})
