"""How many trials one driver gets through, on real Ray, Optuna and MLflow. The trials only sleep.

python benchmarks/throughput.py [stock] [busy] [growth]

Each study has a process and a SQLite store of its own. Starting Ray, the store and the first worker is not timed.
"""

import math
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pipeline.cluster import Cluster
from pipeline.cluster._local import local_cluster
from pipeline.driver import Request
from pipeline.driver._running import _StudyRun
from pipeline.study import Resources, StudyConfig, StudyFolder, Suite, prepare
from pipeline.tracking import Mirror, Store
from pipeline.trial import Finished, TrialResult, TrialRunner

CORES = os.cpu_count()
RISKS = (
    *("root_l2", "misclassification_risk", "excess_risk", "excess_risk_se", "bayes_risk"),
    *("brier", "validation_brier", "train_mse", "train_mse_gap"),
)


class Reading(NamedTuple):
    trials: int
    seconds: float
    cpu: float  # of all the driver's threads

    @classmethod
    def now(cls, trials):
        return cls(trials, time.time(), time.process_time())

    def since(self, earlier):
        return Reading(*(late - early for late, early in zip(self, earlier, strict=True)))


def made_up_trial(sleep):
    def trial(h, L_n):  # defined here, so that it travels to the workers by value
        start, used = time.time(), min(h, L_n // 4)
        time.sleep(sleep)
        risks = dict.fromkeys(RISKS, 0.1 + math.log(used / 12) ** 2 / 100)
        return risks | {"h_used": used, "nnz": 4 * used, "seconds": time.time() - start}

    return trial


def hardmax(store, trials, sampler, workers=CORES, sleep=0.0):
    """From the first result until MLflow has the last; and all results, with their worker as the node."""
    trial, readings = made_up_trial(sleep), []

    class Sleeper(TrialRunner):
        def run(self, spec, on_curve):
            figures = trial(spec.sizes.n_heads, spec.sizes.max_nonzeros)
            return Finished(TrialResult.of(spec, status="complete", node=str(os.getpid()), **figures))

        def warm_up(self):
            pass

    class Timed(Mirror):
        def update(self, results):
            if results and not readings:
                readings.append(Reading.now(len(results)))
            super().update(results)

    keys = {"name": "benchmark", "task": {"kind": "cross"}, "sizes": [1000], "resources": {"cpus": CORES / workers}}
    keys |= {"search": {"sampler": sampler, "trials": trials}, "seeds": 1, "profile": False, "baselines": []}
    (study, runner), folder = prepare(StudyConfig.model_validate(keys | {"theorem": False})), StudyFolder(Path("study"))
    with folder.claimed(study) as study_id:
        run = _StudyRun(
            Request(Suite("", {}), folder.path, store, Cluster()), folder, study, study_id, lambda event: None
        )
        run._mirror = mirror = Timed(store, study, study_id, sys.exit)
        run._train(Sleeper(**vars(runner)))
        search = run._search
        mirror.update(search.results)
        mirror.close({}, [], "FINISHED")
    assert mirror.is_whole
    return Reading.now(len(search.results)).since(readings[0]), search.results


def stock(store, trials):
    """OptunaSearch and MLflowLoggerCallback on reused actors, with the same space and metrics."""
    readings = []
    with local_cluster(Resources()):
        from optuna.samplers import TPESampler
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback
        from ray.tune.search.optuna import OptunaSearch

        class Timer(tune.Callback):
            def on_trial_complete(self, *arguments, **info):
                readings.append(Reading.now(len(readings) + 1))

        trial = made_up_trial(0.0)
        space = {"h": tune.lograndint(2, 65), "I": tune.choice([1, 2, 3]), "N": tune.choice([2, 4, 8])}
        tune.Tuner(
            lambda config: trial(config["h"], config["L_n"]),
            param_space=space | {"L_n": tune.lograndint(16, 2049), "d_ff": 128},
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(metric="root_l2", mode="min", sampler=TPESampler(seed=0)),
                num_samples=trials,
                reuse_actors=True,
                max_concurrent_trials=CORES,  # or it would start one at a time
            ),
            run_config=tune.RunConfig(
                storage_path=Path("tune").absolute(),
                verbose=0,
                callbacks=[MLflowLoggerCallback(store.uri, experiment_name="benchmark"), Timer()],
            ),
        ).fit()
    ours = store.client().get_experiment_by_name("benchmark").experiment_id
    assert len(store.client().search_runs([ours], "metrics.root_l2 > 0", max_results=trials + 1)) == trials
    return readings[-1].since(readings[0]), []


def in_a_new_folder(study, arguments):
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        (store := Store.named("sqlite:///mlflow.db")).client()
        return study(store, *arguments)


def measure(study, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(in_a_new_folder, study, arguments).result()


def against_stock(trials=300, rounds=3):
    rates = {"stock": [], "hardmax": []}
    for _ in range(rounds):
        for name, arguments in {"stock": (stock, trials), "hardmax": (hardmax, trials, "tpe")}.items():
            took, _ = measure(*arguments)
            rates[name].append(took.trials / took.seconds)
    for name, each in rates.items():
        print(f"{name}: {median(each):.1f} empty trials a second ({min(each):.1f} to {max(each):.1f})")
    print(f"ratio: {median(rates['hardmax']) / median(rates['stock']):.2f}")


def busy_share(results):
    """From when the last worker began its first trial until the search's last trial began."""
    spans = sorted((one.finished_at - one.seconds, one.finished_at, one.node) for one in results)
    first = {worker: begin for begin, _, worker in reversed(spans)}
    start, end = max(first.values()), spans[-2][0]  # the very last is the winner's refit
    return sum(max(min(stop, end) - max(begin, start), 0) for begin, stop, _ in spans) / (end - start), len(first)


def busy_workers():
    for workers in (2, 4, 8, 16):
        _, results = measure(hardmax, 100 + 50 * workers, "caps", workers, 0.5)
        busy, seen = busy_share(results)
        print(f"{workers} workers, of which {seen} ran, with trials of 0.5 s: busy {busy / workers:.1%} of the time")


def growth():
    costs = []
    for trials in (500, 5000):
        took, _ = measure(hardmax, trials, "caps")
        costs.append(1000 * took.cpu / took.trials)
        print(f"{trials} trials: {costs[-1]:.1f} ms of CPU each, {took.trials / took.seconds:.1f} a second")
    print(f"ratio: {costs[1] / costs[0]:.2f}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {"stock": against_stock, "busy": busy_workers, "growth": growth}
    for part in [parts[name] for name in sys.argv[1:] or parts]:
        part()
