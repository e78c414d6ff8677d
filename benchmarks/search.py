"""How many trials a sampler needs to do as well as 60 random ones, on a stored table of real fits.

python benchmarks/search.py [--samplers caps tpe gp] [--seeds 30] [--slots 1]
python benchmarks/search.py --rebuild      # after a change to `grow`; the same command again resumes it

The replay is the product's own scheduler and samplers. Only the training is replaced, by a look-up.
"""

import argparse
import csv
import itertools
import time
from pathlib import Path

import numpy as np
import optuna
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from pipeline.core import SYMBOLS, Setting
from pipeline.search._caps import Tried
from pipeline.search._scheduler import Scheduler
from pipeline.study import Space, Study, StudyConfig, Vacancy, prepare
from pipeline.trial import TrialResult, TrialSpec

# The default space, with its two ranges in steps of a factor of two: 432 points.
SPACE = Space(h=[2, 4, 8, 16, 32, 64], L_n=[16, 32, 64, 128, 256, 512, 1024, 2048])
SETTINGS = sorted(map(SPACE.point, range(SPACE.n_points)))
COLUMNS = ["task", "n", *SYMBOLS, "h_used", "nnz", "root_l2"]
RANDOM_TRIALS, TRIALS = 60, 30


def config_of(task, sizes, **more):
    return StudyConfig.model_validate({"name": task, "task": {"kind": task}, "sizes": sizes, "space": SPACE} | more)


def read(path):
    """By task, size and setting."""
    table = {}
    for row in csv.DictReader(path.read_text().splitlines()):
        fit = Tried(Setting.from_symbols(row), np.log(float(row["root_l2"])), int(row["h_used"]), int(row["nnz"]))
        table.setdefault(row["task"], {}).setdefault(int(row["n"]), {})[fit.setting] = fit
    return table


def rebuild(path, tasks, sizes):
    """Into a draft, which takes the table's place when it is whole."""
    threadpool_limits(1)
    if not (draft := path.with_suffix(".draft")).exists():
        draft.write_text(",".join(COLUMNS) + "\n")
    table = read(draft)
    for task, n in itertools.product(tasks, sizes):
        runner, start = prepare(config_of(task, sizes))[1], time.process_time()
        for setting in sorted(set(SETTINGS) - table.get(task, {}).get(n, {}).keys()):
            result = runner.run(TrialSpec.of("search", n, setting)).result
            assert result.status == "complete", result.note
            with draft.open("a") as file:
                print(task, n, *setting.sizes, result.h_used, result.nnz, f"{result.root_l2:.5f}", sep=",", file=file)
        print(f"{task}, n = {n}: {time.process_time() - start:.0f} s", flush=True)
    draft.replace(path)


def replay(study, scores, slots):
    """For each size, the best score after each trial, as the logarithm of its ratio to the table's best."""
    scheduler, running, losses = Scheduler(study, []), [], {n: [] for n in scores}
    while any(len(found) < study.n_search_trials(n) for n, found in losses.items()):
        while len(running) < slots and (batch := scheduler.next_batch(Vacancy(slots, slots - len(running)))):
            running += batch.specs
        spec = running.pop(0)
        fit = scores[spec.n_samples][SPACE.nearest(spec.setting)]  # the theorem's own trials only hold a slot
        scheduler.finish(
            TrialResult.of(spec, status="complete", root_l2=np.exp(fit.loss), nnz=fit.nnz, h_used=fit.h_used)
        )
        if spec.phase == "search":
            losses[spec.n_samples].append(fit.loss)
    return [np.minimum.accumulate(losses[n]) - min(fit.loss for fit in scores[n].values()) for n in scores]


def regrets(table, search, seeds, slots):
    """An array by task and size, seed and trial."""
    found = []
    for task, scores in table.items():
        facts = prepare(config_of(task, list(scores)))[0].facts
        studies = [Study(config_of(task, list(scores), search=search, seed=seed), facts) for seed in range(seeds)]
        found += list(np.swapaxes([replay(study, scores, slots) for study in studies], 0, 1))
    return np.array(found)


def trials_to_reach(curve, level):
    return str(np.argmax(curve <= level) + 1) if curve[-1] <= level else f">{len(curve)}"


def compare(table, samplers, seeds, slots):
    at_random = regrets(table, {"sampler": "random", "trials": RANDOM_TRIALS}, seeds, slots)
    levels = at_random[..., -1]
    shown = Table("sampler", "start", "after 10", "after 20", "trials to match", "by task and size", box=None)
    shown.add_row("random", "", *(f"{np.expm1(at_random[..., k - 1].mean()):.1%}" for k in (10, 20)), "60")
    for sampler, warm in itertools.product(samplers, (True, False)):
        found = regrets(table, {"sampler": sampler, "trials": TRIALS, "warm_start": warm}, seeds, slots)
        mean = found.mean(axis=(0, 1))
        by_cell = map(trials_to_reach, np.median(found, axis=1), np.median(levels, axis=1))
        after = (f"{np.expm1(mean[k - 1]):.1%}" for k in (10, 20))
        shown.add_row(
            sampler, "warm" if warm else "cold", *after, trials_to_reach(mean, levels.mean()), " ".join(by_cell)
        )
    print(f"{RANDOM_TRIALS} random trials end {np.expm1(levels.mean()):.1%} above the table's best root L2 error.")
    print(f"Geometric means over tasks, sizes and {seeds} seeds; the last column compares medians over seeds.")
    Console(width=120).print(shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--table", type=Path, default=Path(__file__).with_suffix(".csv"))
    parser.add_argument("--samplers", nargs="+", default=["caps", "tpe"], choices=["caps", "tpe", "gp"])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--slots", type=int, default=1, help="trials that run at once")
    parser.add_argument("--rebuild", action="store_true", help="make the table anew, by real fits")
    parser.add_argument("--tasks", nargs="+", default=["rough", "friedman", "nested"], help="with --rebuild")
    parser.add_argument("--sizes", nargs="+", type=int, default=[250, 1000], help="with --rebuild")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if arguments.rebuild:
        rebuild(arguments.table, arguments.tasks, sorted(arguments.sizes))
        return
    table = read(arguments.table)
    print("; ".join(f"{task} at n = {', '.join(map(str, by_size))}" for task, by_size in table.items()))
    compare(table, arguments.samplers, arguments.seeds, arguments.slots)


if __name__ == "__main__":
    main()
