"""A default `SparseEncoderClassifier` beside default boosting on five stratified 80/20 splits, on one thread.

python benchmarks/files.py magic04.data ItalyPowerDemand_TRAIN.ts+ItalyPowerDemand_TEST.ts ... [--first-seed 0]

Each file is read as it is. Two that are joined by + are pooled. With --reading nothing is fitted, and only the
reading is timed, as the median CPU time of three rounds.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from pipeline import SparseEncoderClassifier
from pipeline.files import FLAGS, Reading, read_pair, read_samples


def read(name):
    first, *second = map(Path, name.split("+"))
    return read_pair(first, *second, Reading(), FLAGS)[0] if second else read_samples(first, Reading(), FLAGS)


def timed(model, X, y, training, test):
    start = time.process_time()
    model.fit(X[training], y[training])
    return time.process_time() - start, 1 - model.score(X[test], y[test])


def reading_time(name):
    rounds = []
    for _ in range(3):
        start, samples = time.process_time(), read(name)
        rounds.append(time.process_time() - start)
    return f"{Path(name).name} {samples.cells.shape}: {np.median(rounds):.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--reading", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.reading:
        print(*map(reading_time, arguments.files), sep="\n")
        return
    SparseEncoderClassifier().fit([[0], [1]] * 20, [0, 1] * 20)  # loads the kernels
    for name in arguments.files:
        samples, figures, nonzeros = read(name), [], []
        X, y = samples.cells, samples.labels
        for seed in range(arguments.first_seed, arguments.first_seed + 5):
            rows = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=seed)
            encoder, boosting = (
                SparseEncoderClassifier(random_state=seed),
                HistGradientBoostingClassifier(random_state=seed),
            )
            figures.append([timed(encoder, X, y, *rows), timed(boosting, X.reshape(len(X), -1), y, *rows)])
            nonzeros.append(sum(one.nnz for one in encoder.encoders_))
        seconds, errors = np.transpose(figures)
        print(
            f"{Path(name).name} {X.shape}, {len(samples.classes)} classes: {min(nonzeros)} to {max(nonzeros)} nonzeros"
        )
        for which, error, time_ in zip(("encoder", "boosting"), errors, seconds, strict=True):
            print(f"  {which:8}  mean test error {error.mean():6.2%}  median fit {np.median(time_):.1f} s", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
