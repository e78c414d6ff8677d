"""A default `SparseEncoderClassifier` beside default boosting on five stratified 80/20 splits, on one thread.

python benchmarks/splits.py magic04.data spambase.data
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from pipeline import SparseEncoderClassifier
from pipeline.study import load_config, prepare


def rows_of(table):
    study, setup = prepare(load_config(str(table.absolute())))
    parts = [setup.source.training(study.facts.max_samples, 0), setup.source.validation(0), setup.source.test()]
    return np.concatenate([part.x[:, 0] for part in parts]), np.concatenate([part.y for part in parts])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    for table in parser.parse_args().tables:
        X, y = rows_of(table)
        figures, nonzeros = np.empty((5, 2, 2)), []
        for seed, row in enumerate(figures):
            X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
            models = SparseEncoderClassifier(random_state=seed), HistGradientBoostingClassifier(random_state=seed)
            for cell, model in zip(row, models, strict=True):
                start = time.perf_counter()
                model.fit(X_train, y_train)
                cell[:] = time.perf_counter() - start, 1 - model.score(X_test, y_test)
            nonzeros.append(models[0].encoder_.nnz)
        seconds, errors = np.median(figures[:, :, 0], axis=0), figures[:, :, 1].mean(axis=0)
        print(f"{table.name}, {len(y):,} rows: {min(nonzeros)} to {max(nonzeros)} nonzeros")
        for name, error, time_ in zip(("encoder", "boosting"), errors, seconds, strict=True):
            print(f"  {name:8}  mean test error {error:6.2%}  median fit {time_:.1f} s", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
