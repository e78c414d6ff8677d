"""`hardmax run` on a table with every default, beside gradient boosting on the very same rows.

python benchmarks/table.py magic04.data [--seed 0]
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from sklearn.ensemble import HistGradientBoostingClassifier

from pipeline.core import derive_seed
from pipeline.study import load_config, prepare


def boosting_error(study, source, n_samples):
    errors, test = [], source.test()
    for seed in range(study.config.seeds):
        training = source.training(n_samples, derive_seed(study.config.seed, "fresh", seed))
        model = HistGradientBoostingClassifier(random_state=seed).fit(training.x[:, 0], training.y)
        errors.append(1 - model.score(test.x[:, 0], test.y))
    return fmean(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table, override = str(arguments.table.absolute()), f"seed={arguments.seed}"

    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pipeline", "run", table, "--set", override, "--json"]
        start = time.perf_counter()
        summary = json.loads(subprocess.check_output([*command, "--tracking-uri", "sqlite:///mlflow.db"], cwd=folder))
        print(f"the study took {time.perf_counter() - start:.0f} s")

    study, setup = prepare(load_config(table, [override]))
    print("     n  nonzeros  test error  boosting")
    for row in summary["sizes"]:
        n, best = row["n_samples"], row["best"]
        boosting = boosting_error(study, setup.source, n)
        print(f"{n:6}  {best['nnz']:8.0f}  {best['misclassification_risk']:10.2%}  {boosting:8.2%}")


if __name__ == "__main__":
    main()
