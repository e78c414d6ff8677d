"""The default classifier beside aeon's MiniRocket, on the splits of the UCR and UEA archives and on one thread.

python benchmarks/series.py FOLDER [--sides encoder minirocket] [--sets NAME...] [--seeds N] [--out FOLDER]

FOLDER has pairs such as GunPoint_TRAIN.ts and GunPoint_TEST.ts. Both sides get the same arrays, padded to the longest
training series. Errors and nonzeros are means over the seeds. Times are medians of CPU time, after a fit and a
prediction that load the kernels; predicting is of the whole test file.

aeon is no dependency of this project. Install it apart, as its own pins would change this environment:

    pip install --no-deps --target /tmp/aeon aeon==1.6.0 deprecated wrapt
    PYTHONPATH=/tmp/aeon python benchmarks/series.py FOLDER

With --out each side's figures are kept in that folder and are not measured again. The table shows all that it holds.
"""

import argparse
import json
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, geometric_mean, median

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pipeline import SparseEncoderClassifier
from pipeline.core import write_atomically
from pipeline.files import FLAGS, Reading, read_pair

SIDES = ("encoder", "minirocket")


def fit_and_predict(side, seed, x, y, x_test):
    """The predictions, and the figures that need no test labels. x is [sample, l, d]."""
    if side == "encoder":
        model = SparseEncoderClassifier(device="cpu", random_state=seed)
    else:
        from aeon.classification.convolution_based import MiniRocketClassifier

        model = MiniRocketClassifier(n_jobs=1, random_state=seed)
        x, x_test = (np.ascontiguousarray(part.transpose(0, 2, 1)) for part in (x, x_test))
    start = time.process_time()
    model.fit(x, y)
    fitted = time.process_time()
    predictions = model.predict(x_test)
    figures = {"fit": fitted - start, "predict": time.process_time() - fitted}
    if side == "encoder":
        figures["nonzeros"] = fmean(encoder.nnz for encoder in model.encoders_)
    else:
        ridge = np.atleast_2d(model.pipeline_[-1].coef_)
        figures["nonzeros"] = np.count_nonzero(ridge) / len(ridge)
    return predictions, figures


@cache
def warm_up(side, is_univariate):
    """MiniRocket has other kernels for several channels."""
    x = np.random.default_rng(0).normal(size=(150, 32, 1 if is_univariate else 2))
    y = np.arange(len(x)) % 3
    x[np.arange(len(x)), y] += 5  # a constant classifier would not load every kernel
    fit_and_predict(side, 0, x, y, x)


def measure(side, folder, name, n_seeds):
    samples, n = read_pair(folder / f"{name}_TRAIN.ts", folder / f"{name}_TEST.ts", Reading(), FLAGS)
    x, y, runs = samples.cells, samples.labels, []
    warm_up(side, x.shape[2] == 1)
    for seed in range(n_seeds):
        predictions, figures = fit_and_predict(side, seed, x[:n], y[:n], x[n:])
        runs.append(figures | {"error": 100 * np.mean(predictions != y[n:])})
    summaries = {"error": fmean, "nonzeros": fmean, "fit": median, "predict": median}
    return {key: summary(run[key] for run in runs) for key, summary in summaries.items()}


def report(results):
    """`results` is by side, and then by set. For two classes, the nonzeros are those of the one encoder or ridge."""
    print("| set | side | test error, % | nonzeros a class | fit, s | predict, s |\n" + "|---" * 6 + "|")
    for name in sorted({name for sets in results.values() for name in sets}):
        for side in SIDES:
            if one := results[side].get(name):
                print(
                    "| {} | {} | {error:.1f} | {nonzeros:,.0f} | {fit:.3f} | {predict:.3f} |".format(name, side, **one)
                )
    for side, sets in results.items():
        if sets:
            print(f"{side}: mean error {fmean(one['error'] for one in sets.values()):.2f}% on {len(sets)} sets")
    ours, theirs = (results[side] for side in SIDES)
    for key in ("fit", "predict"):
        if ratios := [ours[name][key] / theirs[name][key] for name in ours if name in theirs]:
            print(
                f"{key}: {geometric_mean(ratios):.2f}x MiniRocket's time in geometric mean, at most {max(ratios):.2f}x"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="by default all")
    parser.add_argument("--seeds", type=int, default=3, metavar="N")
    parser.add_argument("--out", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    names = sorted(path.name.removesuffix("_TRAIN.ts") for path in given.folder.glob("*_TRAIN.ts"))
    names = [name for name in names if (given.folder / f"{name}_TEST.ts").exists()]
    if absent := set(given.sets or names or ["NAME"]) - set(names):
        parser.error("{} has no pair of {name}_TRAIN.ts and {name}_TEST.ts".format(given.folder, name=min(absent)))
    if given.out:
        given.out.mkdir(parents=True, exist_ok=True)
    results = {side: {} for side in SIDES}
    for side in reversed(SIDES):  # a lack of aeon shows before the encoder has taken its time
        for name in names:
            path = given.out and given.out / f"{side}-{name}.json"
            if path and path.exists():
                results[side][name] = json.loads(path.read_text())
            elif side in given.sides and name in (given.sets or names):
                if side == "minirocket" and not find_spec("aeon"):
                    parser.error("aeon is not installed; see --help, or give --sides encoder")
                results[side][name] = measure(side, given.folder, name, given.seeds)
                if path:
                    write_atomically(path, json.dumps(results[side][name]).encode())
    report(results)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
