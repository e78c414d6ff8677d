"""The estimate of a fit's time and memory against real trials, none of which set its constants. Linux only.

python benchmarks/cost.py [--learner grow]

Each trial has a process of its own. Time is CPU time, and memory is that process's peak.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

ROUGH = "{{kind: rough, p: {}, K: {}, l: {}, d: {}}}".format

# The learner, the task, n, and h, I, N, L_n and d_ff, or None for the theorem's.
CASES = [
    ("grow", ROUGH(2, 1, 4, 2), 500, (6, 1, 1, 512, 64)),
    ("grow", ROUGH(2, 1, 4, 2), 32_000, (20, 2, 4, 1024, 64)),
    ("grow", ROUGH(2, 1, 4, 2), 32_000, None),
    ("grow", ROUGH(1, 1, 4, 2), 8000, None),
    ("grow", ROUGH(1, 2, 4, 2), 2000, None),
    ("grow", ROUGH(2, 2, 4, 2), 8000, (96, 1, 2, 2048, 128)),
    ("grow", ROUGH(2, 2, 4, 2), 4000, (48, 3, 6, 100, 64)),
    ("grow", ROUGH(1, 1, 2, 64), 8000, (24, 1, 2, 512, 64)),
    ("grow", ROUGH(1, 1, 64, 4), 4000, (12, 2, 4, 512, 64)),
    ("grow", "{kind: two_level}", 1000, (10, 3, 6, 512, 64)),
    ("grow", "{kind: friedman}", 8000, (32, 2, 4, 1024, 128)),
    ("grow", "{kind: cross}", 128_000, (8, 1, 2, 512, 64)),
    ("gradient", "{kind: cross}", 1000, (6, 2, 2, 64, 16)),
    ("gradient", "{kind: friedman}", 8000, (24, 1, 3, 1024, 32)),
    ("gradient", ROUGH(1, 1, 8, 4), 4000, (8, 1, 2, 256, 16)),
    ("gradient", ROUGH(2, 2, 4, 2), 250, None),
    ("spline", ROUGH(2, 1, 4, 2), 128_000, (24, 1, 1, 4096, 1)),
    ("spline", ROUGH(2, 2, 4, 2), 32_000, (100, 1, 1, 4096, 1)),
    ("spline", ROUGH(2, 3, 4, 2), 8000, (512, 1, 1, 4096, 1)),
]


def measure(learner, task, n, sizes):
    from pipeline.core import Sizes
    from pipeline.study import load_config, prepare
    from pipeline.trial import TrialSpec

    study, runner = prepare(load_config("quick", [f"task={task}", f"learner={{kind: {learner}}}"]))
    sizes = Sizes(*sizes) if sizes else study.prescription(n)
    runner.warm_up()
    start = time.process_time()
    result = runner.run(TrialSpec("refit", n, sizes, seed=0)).result
    seconds = time.process_time() - start
    assert result.status == "complete", result.note
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return sizes, study.cost(n, sizes), (seconds, gigabytes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learner", choices=sorted({case[0] for case in CASES}))
    only = parser.parse_args().learner
    print(f"{'learner':8} {'n':>7}  {'sizes':36} {'estimate':>16} {'measured':>16}  task")
    ratios = {}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for learner, task, n, given in (case for case in CASES if only in (None, case[0])):
            sizes, *costs = pool.submit(measure, learner, task, n, given).result()
            figures = " ".join(f"{seconds:6.2f} s {gigabytes:4.2f} GB" for seconds, gigabytes in costs)
            print(f"{learner:8} {n:7,}  {sizes!s:36} {figures}  {task}", flush=True)
            for name, estimate, measured in zip(("time", "memory"), *costs, strict=True):
                ratios.setdefault(f"{learner}, {name}", []).append(estimate / measured)
    print("\nEstimate over measurement: least, median, greatest")
    for name, values in ratios.items():
        print(f"{name:17} {min(values):5.2f} {median(values):5.2f} {max(values):5.2f}")


if __name__ == "__main__":
    main()
