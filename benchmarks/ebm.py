"""The default fit against InterpretML's ExplainableBoostingClassifier (EBM), by cross-validation on the same folds.

python benchmarks/ebm.py TABLE... [--splits SMALL LARGE] [--models encoder ebm] [--out DIR]

A table is a CSV file with a header and the label last. EBM needs `pip install interpret-core`. Both models have their
defaults and one core. The splits are the first so many of repeated 5-fold cross-validation, for tables under and over
1,500 rows. EBM takes minutes on a large one. Each split's result is kept in DIR, so the same command resumes.
"""

import argparse
import json
import time
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold
from threadpoolctl import threadpool_limits

FOLDS = 5
SMALL = 1500  # rows


def encoder():
    from pipeline import SparseEncoderClassifier

    return SparseEncoderClassifier(random_state=0, device="cpu")


def ebm():
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=1)


MODELS = {"encoder": encoder, "ebm": ebm}


def folds(table, counts):
    frame = pd.read_csv(table)
    x, y = frame.iloc[:, :-1], pd.factorize(frame.iloc[:, -1], sort=True)[0]
    count = counts[len(y) >= SMALL]
    splits = islice(RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=count, random_state=0).split(x, y), count)
    return [(x.iloc[train], y[train], x.iloc[test], y[test]) for train, test in splits]


def measured(model, x, y, x_test, y_test):
    start = time.process_time()
    model.fit(x, y)
    seconds, p = time.process_time() - start, model.predict_proba(x_test)
    return {
        "classes": p.shape[1],
        "error": 100 * float(np.mean(p.argmax(axis=1) != y_test)),
        "log loss": log_loss(y_test, p, labels=range(p.shape[1])),
        "seconds": seconds,
        "nonzeros": max((one.nnz for one in getattr(model, "encoders_", ())), default=0),
    }


def results(tables, counts, names, out):
    for table in tables:
        for place, fold in enumerate(folds(table, counts)):
            for name in names:
                if not (file := out / f"{name}-{table.stem}-{place}.json").exists():
                    file.write_text(json.dumps(measured(MODELS[name](), *fold)))
                yield {"table": table.stem, "fold": place, "model": name} | json.loads(file.read_text())


def summary(means):
    """Over tables: the mean difference of errors, and ratios of log loss and of time in geometric mean."""
    ours, theirs = (means.xs(name, axis=1, level="model") for name in MODELS)
    ratios = np.log(ours[["log loss", "seconds"]] / theirs[["log loss", "seconds"]])
    gaps = ours["error"] - theirs["error"]
    return (
        f"{len(means)} tables: error {gaps.mean():+.2f} points (standard error {gaps.sem():.2f}), "
        f"log loss {np.exp(ratios['log loss'].mean()):.3f}x, time {np.exp(ratios['seconds'].mean()):.2f}x "
        f"(at most {np.exp(ratios['seconds'].max()):.2f}x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--splits", nargs=2, type=int, default=(15, 5))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--out", type=Path, default=Path("runs/ebm"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # of rare classes
    with threadpool_limits(1):
        if "encoder" in given.models:
            encoder().fit(*folds(given.tables[0], (1, 1))[0][:2])  # loads the kernels
        each = pd.DataFrame(results(given.tables, given.splits, given.models, given.out))
    means = each.pivot_table(["error", "log loss", "seconds"], ["classes", "table"], "model")
    print(means.assign(nonzeros=each.groupby(["classes", "table"])["nonzeros"].max()).round(3).to_string())
    if len(given.models) == len(MODELS):
        for kind, some in means.groupby(lambda row: "Two classes" if row[0] == 2 else "More classes"):
            print(f"{kind}, {summary(some)}")


if __name__ == "__main__":
    main()
