"""The engine on encoders of pooled terms, beside the predictions of aeon's MiniRocket. Both have one thread.

python benchmarks/engine_pooled.py [--lengths 32 128 427 1000] [--classes 6] [--nonzeros 10000]

Each class has one float64 encoder of random filters with 9 taps. A filter is pooled by its maximum, its minimum and its
shares above 4 thresholds. The classes have the same filters, as a ridge fit's do, and then filters of their own.
`series.py --help` says how to install aeon.
"""

import argparse
import time
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from encoders import median_seconds

from pipeline.engine import Inference
from pipeline.splines import (
    Composition,
    Factor,
    Filter,
    Packing,
    Pool,
    Pooled,
    Pooling,
    Tap,
    compile_weights,
    footprint,
)

BATCH = 100
TAPS = 9
THRESHOLDS = 4


def random_terms(filter_seed, class_seed, l, n_filters):
    rng, hinges = np.random.default_rng(filter_seed), []
    coefficients = np.random.default_rng([class_seed, 1]).normal(0, 0.01, (n_filters, 2 + THRESHOLDS))
    dilations = np.geomspace(1, max(1, (l - 1) // (TAPS - 1)), 6).astype(int)
    for largest, smallest, *of_shares in coefficients.tolist():
        offsets = np.arange(TAPS) * rng.choice(dilations)
        one = Filter(tuple((Tap(offset, 0), rng.normal()) for offset in offsets.tolist()))
        yield largest, Pooled(Pool.max, one, wraps=True)
        yield smallest, Pooled(Pool.max, one.scaled(-1.0), wraps=True)
        for share, threshold in zip(of_shares, rng.normal(size=THRESHOLDS).tolist(), strict=True):
            hinges += [(share, one.scaled(1.0, -threshold)), (-share, one.scaled(1.0, -threshold - 0.5))]
    yield 1.0, Pooled(Pool.sum, hinges=tuple(hinges), wraps=True)


def random_encoder(filter_seed, class_seed, l, n_filters):
    coefficients, terms = zip(*random_terms(filter_seed, class_seed, l, n_filters), strict=True)
    pooling = Pooling(l, 1, dict(enumerate(terms, start=l)))
    stage = {(): 0.5} | {(Factor(variable),): one for variable, one in enumerate(coefficients, start=l)}
    model = Composition(l + len(terms), 1, {l + len(terms): stage})
    n_heads = footprint(model, Packing(pooling)).n_heads
    return compile_weights(model, footprint(model, Packing(pooling, n_heads)), pooling)


def most_filters(l, max_nonzeros):
    fewer, more = (random_encoder(0, 0, l, count).nnz for count in (50, 60))
    return 50 + (max_nonzeros - fewer) * 10 // (more - fewer)


def measure(l, n_classes, max_nonzeros):
    from aeon.classification.convolution_based import MiniRocketClassifier

    x = np.random.default_rng(0).normal(size=(BATCH, l, 1))
    by_channel = np.ascontiguousarray(x.transpose(0, 2, 1))
    rival = MiniRocketClassifier(n_jobs=1, random_state=0).fit(by_channel[:30], np.arange(30) % n_classes)
    n_filters = most_filters(l, max_nonzeros)
    shared, apart = (tuple(random_encoder(k * own, k, l, n_filters) for k in range(n_classes)) for own in (0, 1))
    jobs = {
        "MiniRocket": partial(rival.predict, by_channel),
        "shared filters": partial(Inference(shared), x),
        "  with lowering": lambda: Inference(shared)(x),
        "own filters": partial(Inference(apart), x),
        "one class": partial(Inference(shared[0]), x),
    }
    seconds = median_seconds(jobs, 3, time.process_time)
    print(f"l = {l}: {n_classes} encoders of {n_filters} filters and {shared[0].nnz} nonzeros, on {BATCH} series")
    for name, taken in seconds.items():
        print(f"  {name:15} {taken / BATCH * 1e3:7.3f} ms a series {taken / seconds['MiniRocket']:6.2f}x", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lengths", type=int, nargs="+", default=[32, 128, 427, 1000])
    parser.add_argument("--classes", type=int, default=6)
    parser.add_argument("--nonzeros", type=int, default=10_000)
    options = parser.parse_args()
    if not find_spec("aeon"):
        parser.error("aeon is not installed; see `series.py --help`")
    torch.set_num_threads(1)
    for length in options.lengths:
        measure(length, options.classes, options.nonzeros)
