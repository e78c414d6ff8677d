"""A default `SparseEncoderClassifier` beside tuned boosting and a tuned perceptron, at n = 4,000 on one thread.

python benchmarks/accuracy.py [--tuned FOLDER]

The rivals are tuned once a task, on 4,000 training and 4,000 validation rows of their own. Then all three are fitted
on five fresh data sets. Figures are medians: of the root L2 error against the posterior, and of a fit's CPU time.
Tuning takes a quarter of an hour; with --tuned its outcome is kept in that folder for the next run.
"""

import argparse
import time
import warnings
from dataclasses import replace
from statistics import geometric_mean

import numpy as np
from joblib import Memory
from posteriors import FAMILIAR, FURTHER
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from pipeline import SparseEncoderClassifier
from pipeline.baselines import tuned_boosting, tuned_mlp

N = 4000
SEEDS = range(1000, 1005)


def tuned(name):
    posterior = (FAMILIAR | FURTHER)[name]
    training, validation = posterior.draw(N, 100), replace(posterior.draw(N, 101), posterior=None)
    return tuned_boosting(training, validation), tuned_mlp(training, validation)


def flat(data):
    return data.x.reshape(len(data), -1)


def fitted(model, training):
    with warnings.catch_warnings(action="ignore"):  # the perceptron stops at its tuned epoch, before it converges
        return clone(model).fit(flat(training), training.y)


def measure(posterior, rivals):
    """[encoder, boosting, perceptron] of median errors, and of median seconds."""
    test, figures = posterior.draw(20_000, 102), np.empty((len(SEEDS), 3, 2))
    for row, seed in zip(figures, SEEDS, strict=True):
        training = posterior.draw(N, seed)
        for cell, rival in zip(row, [None, *rivals], strict=True):
            start = time.process_time()
            if rival:
                model = fitted(rival, training)
            else:
                model = SparseEncoderClassifier(random_state=seed).fit(training.x, training.y)
            seconds = time.process_time() - start
            estimate = model.predict_proba(flat(test) if rival else test.x)[:, 1]
            cell[:] = np.sqrt(np.mean((estimate - test.posterior) ** 2)), seconds
    return np.median(figures, axis=0).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuned", metavar="FOLDER")
    rivals_of = Memory(parser.parse_args().tuned, verbose=0).cache(tuned)
    first = FAMILIAR["nested"].draw(N, 0)
    SparseEncoderClassifier().fit(first.x, first.y)  # loads the kernels
    for title, posteriors in (("familiar", FAMILIAR), ("further", FURTHER)):
        print(f"\n{title:18}  encoder  boosting    MLP  ratio   seconds  boosting  ratio")
        ratios = []
        for name, posterior in posteriors.items():
            errors, seconds = measure(posterior, rivals_of(name))
            ratios.append((errors[0] / min(errors[1:]), seconds[0] / seconds[1]))
            row = f"{name:18}  {errors[0]:7.3f}  {errors[1]:8.3f}  {errors[2]:5.3f}  {ratios[-1][0]:5.2f}"
            print(f"{row}  {seconds[0]:8.2f}  {seconds[1]:8.2f}  {ratios[-1][1]:5.1f}", flush=True)
        for summary in (geometric_mean, max):
            error, speed = map(summary, zip(*ratios, strict=True))
            print(f"{summary.__name__.replace('_', ' '):44}  {error:5.2f}  {speed:25.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
