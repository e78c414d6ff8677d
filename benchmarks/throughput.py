"""How many fits one driver gets through, on real Ray, Optuna and MLflow. The fits only sleep.

python benchmarks/throughput.py [stock] [busy] [growth] [search]

The study is `six-sizes.yaml` with more seeds, or for `search` one long search, in which the sampler chooses every fit.
Each has a process and a SQLite store of its own. Starting Ray, the store and the first worker is not timed.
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
from unittest.mock import patch

from pipeline.cluster import Cluster
from pipeline.cluster._local import local_cluster
from pipeline.driver import Request
from pipeline.driver._logs import LogFile, logging_to
from pipeline.driver._running import _StudyRun
from pipeline.study import Resources, StudyFolder, load_suite, prepare
from pipeline.tracking import Ending, Store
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
        start, used = time.time(), max(1, min(h, L_n // 4))
        time.sleep(sleep)
        risks = dict.fromkeys(RISKS, 0.1 + math.log(used / 12) ** 2 / 100)
        return risks | {"h_used": used, "nnz": 4 * used, "seconds": time.time() - start}

    return trial


def long_search(trials, sampler):
    space = "space={h: {low: 1, high: 512, log: true}, I: [1, 2, 3], N: 3, L_n: {low: 8, high: 2048, log: true}}"
    others = "sizes=[1000]", "seeds=1", "profile=false", "baselines=[]", "theorem=false"
    return [f"search.trials={trials}", f"search.sampler={sampler}", space, *others]


def hardmax(store, overrides, workers=CORES, sleep=0.0):
    """From the first result until MLflow has the last; and all results, with their worker as the node."""
    trial, readings = made_up_trial(sleep), []

    class Sleeper(TrialRunner):
        def run(self, spec, on_curve):
            figures = trial(spec.sizes.n_heads, spec.sizes.max_nonzeros)
            return Finished(TrialResult.of(spec, status="complete", node=str(os.getpid()), **figures))

        def warm_up(self):
            pass

    class Timed(StudyFolder):
        def append_results(self, results):
            readings[:] = readings or [Reading.now(len(results))]
            super().append_results(results)

    suite = load_suite(
        str(Path(__file__).resolve().with_name("six-sizes.yaml")),
        ["tracking.runs=setting", "limits.seconds=100000", *overrides],
    )
    (study, runner), folder = prepare(suite.configs[""]), Timed(Path("study"))
    with folder.claimed(study) as study_id, logging_to(LogFile(folder.log("study"))):
        run = _StudyRun(Request(suite, folder.path, store, Cluster()), folder, study, study_id, lambda event: None)
        with run._mirror, patch("pipeline.cluster._local._n_cpus", lambda: workers):
            run._train(Sleeper(**vars(runner)))
            run._close_mirror(Ending("FINISHED"))
    assert run._mirror.is_whole
    return Reading.now(len(run._search.results)).since(readings[0]), run._search.results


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


def against_stock(rounds=2):
    sides = {"stock": (stock, 100), "hardmax": (hardmax, ["seeds=40"])}
    sides["hardmax with a run for each fit"] = hardmax, ["seeds=10", "tracking.runs=trial"]
    rates = {name: [] for name in sides}
    for _ in range(rounds):
        for name, arguments in sides.items():
            took, _ = measure(*arguments)
            rates[name].append(took.trials / took.seconds)
    for name, each in rates.items():
        ratio = median(each) / median(rates["stock"])
        print(f"{name}: {median(each):.1f} empty fits a second ({min(each):.1f} to {max(each):.1f}), {ratio:.1f} times")


def print_busy_share(name, overrides, workers=32, sleep=0.15):
    """From when the last worker began its first fit until the study's end."""
    _, results = measure(hardmax, overrides, workers, sleep)
    spans = sorted((one.finished_at - one.seconds, one.finished_at, one.node) for one in results)
    first = {worker: begin for begin, _, worker in reversed(spans)}
    start, end = sorted(first.values())[:workers][-1], max(stop for _, stop, _ in spans)
    busy = sum(max(stop - max(begin, start), 0) for begin, stop, _ in spans) / (end - start) / workers
    print(
        f"{name}: {workers} workers ({len(first)} ran) were busy {busy:.1%} of {end - start:.0f} s, at {sleep} s a fit"
    )


def print_costs(name, studies):
    costs = []
    for overrides in studies:
        took, _ = measure(hardmax, overrides)
        costs.append(1000 * took.cpu / took.trials)
        print(f"{name}, {took.trials} fits: {costs[-1]:.2f} ms of CPU each, {took.trials / took.seconds:.0f} a second")
    print(f"ratio: {costs[-1] / costs[0]:.2f}")


def busy_workers():
    print_busy_share("study", ["seeds=150"])


def growth():
    print_costs("study", [["seeds=42"], ["seeds=430"]])


def searches():
    for sampler in ("random", "caps"):
        print_costs(f"{sampler} search", [long_search(trials, sampler) for trials in (1000, 5000)])


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {"stock": against_stock, "busy": busy_workers, "growth": growth, "search": searches}
    for part in [parts[name] for name in sys.argv[1:] or parts]:
        part()
