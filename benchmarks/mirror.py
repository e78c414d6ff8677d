"""How many fits a second the mirror writes to SQLite, beside a loop over MLflow's client. The fits are made up.

python benchmarks/mirror.py [--fits 10000]

The clock starts once the mirror's process has opened the store, and stops when all runs have ended.
"""

import argparse
import random
import time
from contextlib import closing
from pathlib import Path
from sqlite3 import connect
from tempfile import TemporaryDirectory

from pipeline.core import Sizes
from pipeline.study import StudyConfig, StudyFolder, prepare
from pipeline.tracking import Ending, Mirror, Store
from pipeline.trial import TrialResult, TrialSpec

SIZES = [250, 500, 1000, 2000, 4000]
RISKS = ("misclassification_risk", "excess_risk", "excess_risk_se", "root_l2", "brier", "train_mse", "bayes_risk")


def study_of(**keys):
    keys |= {"name": "benchmark", "task": {"kind": "cross"}, "sizes": SIZES}
    return prepare(StudyConfig.model_validate(keys))[0]


def made_up(count, seeds=1):
    """Search trials, or else refits on so many seeds."""
    rng = random.Random(0)
    for i in range(count // seeds):
        sizes = Sizes(rng.randint(1, 64), 1, rng.randint(1, 4), 20 + i, 64)
        for seed in range(seeds):
            spec = (
                TrialSpec("refit", SIZES[i % 5], sizes, seed) if seeds > 1 else TrialSpec("search", SIZES[i % 5], sizes)
            )
            figures = {name: rng.random() for name in RISKS}
            yield TrialResult.of(spec, status="complete", nnz=20, h_used=1, seconds=1, finished_at=1.7e9 + i, **figures)


def count_runs(store):
    with closing(connect(store.file)) as database:
        return database.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()[0]


def mirrored(store, path, fits, runs, seeds):
    """Fits a second."""
    folder, study = StudyFolder(path), study_of(seeds=seeds, tracking={"runs": runs})
    results = list(made_up(fits, seeds))
    folder.write_results(results[:seeds])
    with Mirror(store, study, folder, "benchmark", print) as mirror:
        while not count_runs(store):
            time.sleep(0.1)
        folder.write_results(results)
        start = time.perf_counter()
        mirror.close(Ending("FINISHED"))
        seconds = time.perf_counter() - start
    assert count_runs(store) == 1 + len(SIZES) + len(results) // (seeds if runs == "setting" else 1)
    return (len(results) - seeds) / seconds


def through_the_client(store, path, fits):
    """With the metrics alone, and so with less to write than the mirror has."""
    client = store.client()
    from mlflow.entities import Metric

    experiment_id, results = client.create_experiment("benchmark"), list(made_up(fits))
    start = time.perf_counter()
    for result in results:
        run_id = client.create_run(experiment_id).info.run_id
        client.log_batch(run_id, [Metric(name, value, 0, 0) for name, value in result.metrics.items()])
        client.set_terminated(run_id)
    return fits / (time.perf_counter() - start)


def rate(writer, *arguments):
    with TemporaryDirectory() as folder:
        (store := Store.named(f"sqlite:///{folder}/mlflow.db")).client()
        return writer(store, Path(folder), *arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=10_000)
    fits = parser.parse_args().fits
    print(f"MLflow's client: {(plain := rate(through_the_client, 300)):.0f} fits a second", flush=True)
    for runs, seeds in (("trial", 1), ("setting", 1), ("setting", 20)):
        ours = rate(mirrored, fits, runs, seeds)
        print(f"runs: {runs}, seeds: {seeds}: {ours:.0f} fits a second, {ours / plain:.0f} times as many", flush=True)


if __name__ == "__main__":
    main()
