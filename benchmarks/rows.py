"""The time and memory of `grow` at fixed sizes, as the rows grow tenfold. Linux only.

python benchmarks/rows.py [--task nested]

Each fit has a process of its own. Memory is that process's peak, with Python, PyTorch and the data.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from posteriors import FAMILIAR

SIZES = {"n_heads": 32, "n_copies": 2, "n_layers": 6, "max_nonzeros": 300, "d_ff": 32}


def measure(task, n, seed):
    from pipeline import SparseEncoderClassifier

    for rows in (1000, n):  # the first loads the kernels
        data = FAMILIAR[task].draw(rows, seed)
        start = time.perf_counter()
        SparseEncoderClassifier(**SIZES, random_state=seed).fit(data.x, data.y)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=FAMILIAR, default="nested")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print("     rows  seconds  ratio     GB  ratio")
    before = None
    for n in (10**4, 10**5, 10**6):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            runs = [pool.submit(measure, arguments.task, n, seed).result() for seed in range(arguments.seeds)]
        seconds, memory = now = [median(figures) for figures in zip(*runs, strict=True)]
        ratios = [f"{a / b:5.1f}" for a, b in zip(now, before, strict=True)] if before else [" " * 5] * 2
        print(f"{n:9,}  {seconds:7.1f}  {ratios[0]}  {memory:5.2f}  {ratios[1]}", flush=True)
        before = now


if __name__ == "__main__":
    main()
