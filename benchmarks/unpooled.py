"""What looking for pooled terms costs on tasks that have none: the error and the CPU time, with it over without.

python benchmarks/unpooled.py

The functions are those of accuracy.py, as they are and with irrelevant tokens up to l = 32.
"""

import time
from dataclasses import replace
from itertools import product
from statistics import geometric_mean

import numpy as np
import torch
from posteriors import FAMILIAR, FURTHER
from threadpoolctl import threadpool_limits

from pipeline.core import OPEN_SIZES, Mode
from pipeline.learners import Grow

N_SAMPLES, SEEDS = 4000, 2


def drawn(posterior, seq_len, seed):
    data = posterior.draw(N_SAMPLES, seed)
    _, l, d = data.x.shape
    further = np.random.default_rng([seed, 1]).uniform(-1, 1, (N_SAMPLES, max(seq_len - l, 0), d))
    return replace(data, x=np.hstack([data.x, further]))


def measure(training, test, pooling):
    start = time.process_time()
    classifier = Grow(pooling=pooling).fit(training, OPEN_SIZES, 0, mode=Mode.at_most)
    seconds = time.process_time() - start
    return np.sqrt(np.mean((classifier.decision_function(test.x).clip(0, 1) - test.posterior) ** 2)), seconds


if __name__ == "__main__":
    torch.set_num_threads(1)
    Grow(pooling=True).warm_up("cpu")
    with threadpool_limits(1):
        for l in (4, 32):
            ratios = {}
            for (name, posterior), seed in product((FAMILIAR | FURTHER).items(), range(SEEDS)):
                data = drawn(posterior, l, seed), drawn(posterior, l, SEEDS)
                ratios[name, seed] = np.divide(measure(*data, pooling=True), measure(*data, pooling=False))
            for figure, each in zip(("root L2 error", "time"), np.transpose(list(ratios.values())), strict=True):
                worst, _ = list(ratios)[each.argmax()]
                print(f"l = {l}, {figure}: {geometric_mean(each):.2f} in geometric mean; {each.max():.2f} on {worst}")
