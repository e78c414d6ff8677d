"""The encoder on the rough tasks, beside a spline that is told the active inputs and its best size.

python benchmarks/rough.py [--sizes 4000 16000] [--trials 20] [--repeats 1]

The encoder's sizes are searched as in a study, in this process, and the winner is refitted on five fresh data sets.
The spline, a tensor product of quadratic B-splines, is fitted on those same sets at every size, and keeps the size
that is best on the test data.
"""

import argparse

import numpy as np
import optuna
from scipy.interpolate import BSpline
from threadpoolctl import threadpool_limits

from pipeline.core import derive_seed
from pipeline.search._scheduler import Scheduler
from pipeline.study import StudyConfig, Vacancy, prepare


def basis(x, task, per_input):
    knots = np.r_[-1, -1, np.linspace(-1, 1, per_input - 1), 1, 1]
    first, *second = (BSpline.design_matrix(u, knots, 2).toarray() for u in (x[:, 0, 0], x[:, -1, -1])[: task.order])
    return (first[:, :, None] * second[0][:, None, :]).reshape(len(x), -1) if second else first


def spline_error(task, trainings, test):
    """The least root L2 error of any size, and that size."""
    errors = {}
    for per_input in range(3, 64 if task.order == 1 else 17):
        at_test, squares = basis(test.x, task, per_input), []
        for training in trainings:
            design = basis(training.x, task, per_input)
            coefficients = np.linalg.lstsq(design.T @ design, design.T @ training.y)[0]
            squares.append(np.mean(((at_test @ coefficients).clip(0, 1) - test.posterior) ** 2))
        errors[per_input**task.order] = np.sqrt(np.mean(squares))
    return min((error, size) for size, error in errors.items())


def run(study, runner):
    scheduler, results = Scheduler(study, []), []
    while batch := scheduler.next_batch(Vacancy()):
        for spec in batch.specs:
            results.append(runner.run(spec).result)
            scheduler.finish(results[-1])
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[4000, 16000])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=1, help="data sets over which a search trial is averaged")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print("p  K       n  encoder   spline  ratio  spline's size  the winner")
    for p, K in [(1, 1), (2, 1), (1, 2), (2, 2)]:
        config = {"name": "rough", "task": {"kind": "rough", "p": p, "K": K}, "sizes": arguments.sizes}
        config |= {"search": {"trials": arguments.trials, "repeats": arguments.repeats}}
        config |= {"theorem": False, "profile": False, "baselines": []}
        study, runner = prepare(StudyConfig.model_validate(config))
        results, test = run(study, runner), runner.source.test().take(np.arange(20_000))
        for n in study.sample_sizes:
            refits = [result for result in results if result.phase == "refit" and result.n_samples == n]
            encoder = np.sqrt(np.mean([result.root_l2**2 for result in refits]))
            trainings = [runner.source.training(n, derive_seed(0, "fresh", result.seed)) for result in refits]
            spline, size = spline_error(study.config.task, trainings, test)
            row = f"{p}  {K}  {n:6}  {encoder:7.4f}  {spline:7.4f}  {encoder / spline:5.2f}  {size:13}"
            print(f"{row}  {refits[0].sizes}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
