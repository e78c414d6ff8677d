"""The pooled tasks at n = 4,000: the default classifier beside a softmax Transformer and a CNN, both tuned.

python benchmarks/pooled.py [encoder] [transformer] [cnn] [lengths] [unseen] [--out FOLDER] [--functions NAME...]

Figures are root L2 errors against the true posterior on 20,000 rows, over that of the best constant. They are of one
data set, at l = 32 and on one thread; `lengths` gives the encoder's at l = 8, 32 and 128.
`unseen` gives the encoder's on functions that were written after the learner, and have changed nothing in it.

The rivals get 2,000 more labelled rows, on which their settings and their last epoch are chosen. For each function the
Transformer has 42 s of CPU time and the CNN 20 s, both times --effort. So their figures vary with the machine.

Each figure is kept in FOLDER and is not measured again, so parts can run apart, and the same command resumes. Delete a
part's files to repeat it. The table shows all that the folder holds.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
from networks import CNN, Transformer, predict, tuned
from posteriors import UNSEEN_POOLED, of_unseen_pooled
from threadpoolctl import threadpool_limits

from pipeline import SparseEncoderClassifier
from pipeline.core import Dataset, write_atomically
from pipeline.tasks._pooled import FUNCTIONS, PooledTask

N, N_VALIDATION, N_TEST = 4000, 2000, 20_000
LENGTH, LENGTHS = 32, (8, 32, 128)
RIVALS = {"transformer": (Transformer, 42), "cnn": (CNN, 20)}
PARTS = {side: [(side, LENGTH)] for side in ("encoder", *RIVALS)} | {"lengths": [("encoder", l) for l in LENGTHS]}
PARTS["unseen"] = [("unseen", LENGTH)]


def draw(function, seq_len, n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, seq_len, 2))
    m = (
        of_unseen_pooled(function, x)
        if function in UNSEEN_POOLED
        else PooledTask(kind="pooled", function=function, l=seq_len).posterior(x)
    )
    return Dataset(x, (rng.random(n) < m).astype(float), m)


def measure(side, seq_len, function, effort):
    training, test = draw(function, seq_len, N, 1000), draw(function, seq_len, N_TEST, 1002)
    start = time.process_time()
    if side not in RIVALS:
        model = SparseEncoderClassifier(random_state=0).fit(training.x, training.y)
        figures = {"seconds": time.process_time() - start, "nonzeros": model.encoder_.nnz}
        estimate = model.predict_proba(test.x)[:, 1]
    else:
        kind, seconds = RIVALS[side]
        run = tuned(kind, training, draw(function, seq_len, N_VALIDATION, 1001), seconds * effort)
        figures = {"seconds": time.process_time() - start, "epochs": run.epochs, "setting": run.setting}
        figures["nonzeros"] = sum(int(weights.count_nonzero()) for weights in run.best.parameters())
        estimate = predict(run.best, test.x)
    return figures | {"error": np.sqrt(np.mean((estimate - test.posterior) ** 2)) / test.posterior.std()}


def file(folder, side, seq_len, function):
    return folder / f"{side}-{seq_len}-{function}.json"


def stored(folder, side, seq_len, key):
    files = {function: file(folder, side, seq_len, function) for function in (*FUNCTIONS, *UNSEEN_POOLED)}
    return {function: json.loads(path.read_text())[key] for function, path in files.items() if path.exists()}


def print_table(columns, functions=FUNCTIONS):
    """A column is its figures by function, and their format. It gets a mean once it is whole."""
    print(f"\n| function | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name in functions:
        cells = (format(values[name], form) if name in values else "" for values, form in columns.values())
        print(f"| {name} | {' | '.join(cells)} |")
    means = (
        format(geometric_mean(values.values()), form) if len(values) == len(functions) else ""
        for values, form in columns.values()
    )
    print(f"| geometric mean | {' | '.join(means)} |")


def report(folder):
    columns = {}
    for side in ("encoder", *RIVALS):
        columns[side] = stored(folder, side, LENGTH, "error"), ".3f"
        columns[f"{side}'s nonzeros"] = stored(folder, side, LENGTH, "nonzeros"), ",.0f"
    print_table(columns)
    errors = {seq_len: stored(folder, "encoder", seq_len, "error") for seq_len in LENGTHS}
    shortest, longest = errors[LENGTHS[0]], errors[LENGTHS[-1]]
    if growth := {name: longest[name] / shortest[name] for name in longest if name in shortest}:
        print_table({f"l = {seq_len}": (errors[seq_len], ".3f") for seq_len in LENGTHS} | {"growth": (growth, ".2f")})
    if unseen := stored(folder, "unseen", LENGTH, "error"):
        print_table(
            {"encoder": (unseen, ".3f"), "nonzeros": (stored(folder, "unseen", LENGTH, "nonzeros"), ",.0f")},
            UNSEEN_POOLED,
        )
    seconds = {side: sum(stored(folder, side, LENGTH, "seconds").values()) for side in ("encoder", *RIVALS)}
    print(f"\nCPU time of the fits at l = {LENGTH}:", ", ".join(f"{side} {s:,.0f} s" for side, s in seconds.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    parser.add_argument("--out", type=Path, default=Path("runs/pooled"), metavar="FOLDER")
    parser.add_argument("--functions", nargs="*", choices=FUNCTIONS, default=FUNCTIONS, metavar="NAME")
    parser.add_argument("--effort", type=float, default=1, metavar="X")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    given.out.mkdir(parents=True, exist_ok=True)
    for side, seq_len in (fit for part in given.parts or PARTS for fit in PARTS[part]):
        for function in UNSEEN_POOLED if side == "unseen" else given.functions:
            if not (path := file(given.out, side, seq_len, function)).exists():
                figures = measure(side, seq_len, function, given.effort)
                write_atomically(path, json.dumps(figures).encode())
                print(f"{side}, {function}, l = {seq_len}: {figures['error']:.3f}", flush=True)
    report(given.out)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
