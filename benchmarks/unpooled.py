"""What looking for pooled terms costs on tasks that have none: the error and the CPU time, with it over without.

python benchmarks/unpooled.py
"""

import time
from itertools import product
from statistics import geometric_mean

import numpy as np
import torch
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from pipeline.core import OPEN_SIZES, Mode
from pipeline.learners import Grow
from pipeline.model import fit_model
from pipeline.tasks import Task

TASKS = [{"kind": "cross"}, {"kind": "smooth"}, {"kind": "rough", "p": 1, "K": 1}, {"kind": "rough", "p": 2, "K": 2}]
N_SAMPLES, SEEDS = 4000, 2


def measure(source, pooling, seed):
    training, test = source.training(N_SAMPLES, seed), source.validation(seed)
    start = time.process_time()
    model = fit_model(training, Grow(pooling=pooling), OPEN_SIZES, Mode.at_most, seed)
    seconds = time.process_time() - start
    return np.sqrt(np.mean((model.decision_function(test).clip(0, 1) - test.posterior) ** 2)), seconds


if __name__ == "__main__":
    torch.set_num_threads(1)
    Grow(pooling=True).warm_up("cpu")
    with threadpool_limits(1):
        for l in (4, 32):
            sources = [TypeAdapter(Task).validate_python(task | {"l": l}).open(0) for task in TASKS]
            pairs = product(sources, range(SEEDS))
            ratios = [np.divide(measure(source, True, seed), measure(source, False, seed)) for source, seed in pairs]
            for name, each in zip(("root L2 error", "time"), np.transpose(ratios), strict=True):
                print(f"l = {l}, {name}: {geometric_mean(each):.2f} in geometric mean, and at most {max(each):.2f}")
