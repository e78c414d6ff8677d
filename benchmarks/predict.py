"""`hardmax predict` on a million rows, beside pandas reading the same file and the engine running the same rows.

python benchmarks/predict.py [--rows 1000000]

All three run in this process, so that imports do not count. The whole command is timed too, and so is one for ten rows.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from pipeline.cli._predict import predict_file
from pipeline.files import Reading, from_frame
from pipeline.model import Model

HARDMAX = [sys.executable, "-m", "pipeline"]


def write_table(path, n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, 10))
    score = (
        x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + abs(x[:, 3]) + x[:, 4:].sum(axis=1) / 3 + rng.logistic(0, 0.3, n_rows)
    )
    table = pd.DataFrame(x.round(4), columns=[f"column {k}" for k in range(10)])
    table.assign(label=np.where(score > 1, "yes", "no")).to_csv(path, index=False)


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def whole_command():
    start, peak = time.perf_counter(), 0
    command = psutil.Popen([*HARDMAX, "predict", "model", "rows.csv", "--out", "said.csv"])
    while command.poll() is None:
        peak = max(peak, command.memory_info().rss)
        time.sleep(0.05)
    return f"the whole command: {time.perf_counter() - start:.1f} s and {peak / 1e9:.2f} GB"


def ten_rows():
    """CPU time of whole processes, as medians of five rounds."""

    def cpu_seconds(*command):
        before = sum(os.times()[2:4])
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return sum(os.times()[2:4]) - before

    write_table("ten.csv", 10)
    commands = [sys.executable, "-c", "import pandas"], [*HARDMAX, "predict", "model", "ten.csv"]
    pandas, ours = np.median([[cpu_seconds(*command) for command in commands] for _ in range(5)], axis=0)
    return f"ten rows take {ours:.2f} s of CPU, {ours / pandas:.1f} times as much as importing pandas"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    write_table("training.csv", 5000)
    write_table("rows.csv", n_rows)
    subprocess.run([*HARDMAX, "fit", "training.csv", "--out", "model", "--test-share", "0"], check=True)
    model = Model.load(Path("model"))
    samples = from_frame(pd.read_csv("rows.csv"), model.layout)
    x = model.preprocessor(samples.cells, samples.layout)
    actions = {
        "pandas.read_csv": lambda: pd.read_csv("rows.csv"),
        "the engine": lambda: model.classifier.decision_function(x),
        "predict": lambda: predict_file(Path("model"), Path("rows.csv"), Reading(), Path("said.csv")),
    }
    rounds = [[seconds(action) for action in actions.values()] for _ in range(6)][1:]
    reading, engine, predicting = times = [median(column) for column in zip(*rounds, strict=True)]
    assert len(pd.read_csv("said.csv")) == n_rows
    for name, time_ in zip(actions, times, strict=True):
        print(f"{name}: {time_:.2f} s")
    print(f"predict, less the engine, takes {(predicting - engine) / reading:.2f} times as long as pandas")
    print(whole_command())
    print(ten_rows())


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        main()
