"""The engine on a CPU, in float32. Ratios are of one thread each, on the same weights and inputs.

python benchmarks/engine.py speed      against dense and sparse PyTorch, and the machine's multiply-add limit
python benchmarks/engine.py deep       time and peak memory at Theorem 2's depth
python benchmarks/engine.py long       l = 128
python benchmarks/engine.py threads    one thread against all
"""

import argparse
import resource
import sys
import time
from functools import partial

import numpy as np
import torch
from encoders import (
    BLOCK,
    SIZES,
    CsrEncoder,
    DenseEncoder,
    forward,
    forward_and_backward,
    live_weights,
    median_difference,
    median_seconds,
    random_inputs,
)
from numba import njit

from pipeline import SparseEncoder
from pipeline.core import Sizes
from pipeline.encoder import Block
from pipeline.engine._lanes import VECTOR_BYTES, multiply_add, splat, sum_lanes

BATCH = 256
ALL_THREADS = torch.get_num_threads()


def speed(clock):
    weights, x = live_weights(SIZES, BLOCK), random_inputs(BATCH, BLOCK)
    encoder = describe(SparseEncoder(weights).float(), x)
    arrays = encoder.to_dense()
    dense = DenseEncoder(arrays)
    others = {"dense": dense, "CSR": CsrEncoder(arrays, False), "CSR, empty rows left out": CsrEncoder(arrays, True)}
    for name, other in others.items():
        print(f"  median difference from {name}: {median_difference(encoder(x[:16]), other(x[:16])):.0e}")

    jobs = {name: forward(model, x) for name, model in ({"engine": encoder} | others).items()}
    report("forward", median_seconds(jobs, 3, clock), encoder, x)
    jobs = {"engine": forward_and_backward(encoder, x), "dense": forward_and_backward(dense, x)}
    report("forward and backward", median_seconds(jobs, 3, clock), encoder, x)
    print(f"the machine's limit: {multiply_add_seconds(clock) * 1e9:.3f} ns per multiply-add")

    def from_scratch():
        forward_and_backward(SparseEncoder(weights).float(), x[:1])()

    print(f"building and lowering both passes: {median_seconds({0: from_scratch}, 5, clock)[0] * 1e3:.1f} ms")


def deep(clock):
    x = random_inputs(BATCH, BLOCK)
    for max_nonzeros in (27_879, 528_768):  # of Theorems 1 and 2, for n = 128,000 and p = K = 2
        sizes = Sizes(n_heads=51, n_copies=12, n_layers=108, max_nonzeros=max_nonzeros, d_ff=104)
        alone(describe(SparseEncoder(live_weights(sizes, BLOCK)).float(), x), x, clock)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"peak memory of the whole process, with PyTorch and the drawing of the weights: {peak / 1e6:.0f} MB\n")


def long(clock):
    block = Block(seq_len=128, d_token=2)
    x = random_inputs(64, block)
    alone(describe(SparseEncoder(live_weights(SIZES, block)).float(), x), x, clock)

    # The dense weights of that encoder would take 90 GB, so the comparison is on a smaller one.
    smaller, x = SIZES._replace(n_heads=8, n_copies=2, max_nonzeros=3_417, d_ff=18), x[:16]
    print()
    encoder = describe(SparseEncoder(live_weights(smaller, block)).float(), x)
    dense = DenseEncoder(encoder.to_dense())
    print(f"  median difference from dense: {median_difference(encoder(x[:2]), dense(x[:2])):.0e}")
    report("forward", median_seconds({"engine": forward(encoder, x), "dense": forward(dense, x)}, 3, clock), encoder, x)


def threads(_):
    def on(count, job):
        torch.set_num_threads(count)
        job()

    x = random_inputs(16 * BATCH, BLOCK)
    encoder = describe(SparseEncoder(live_weights(SIZES, BLOCK)).float(), x)
    for title, job in (("forward", forward(encoder, x)), ("forward and backward", forward_and_backward(encoder, x))):
        jobs = {f"{count} thread(s)": partial(on, count, job) for count in (ALL_THREADS, 1)}
        report(title, median_seconds(jobs, 9), encoder, x)


def describe(encoder, x):
    (f := encoder(x)).sum().backward()
    assert f.isfinite().all()
    print(f"{encoder} on {len(x)} sequences\n  {encoder.values.grad.count_nonzero()} of the nonzeros have a gradient")
    return encoder


def alone(encoder, x, clock):
    for title, job in (("forward", forward), ("forward and backward", forward_and_backward)):
        report(title, median_seconds({"engine": job(encoder, x)}, 5, clock), encoder, x)


def report(title, seconds, encoder, x):
    """Ratios are to the first."""
    print(title)
    first = next(iter(seconds.values()))
    for name, taken in seconds.items():
        each = taken / (encoder.nnz * x.shape[0] * x.shape[1])
        print(f"  {name:25} {taken * 1e3:9.2f} ms {each * 1e9:9.3f} ns per nonzero and token {taken / first:8.1f}x")


def multiply_add_seconds(clock):
    """The better of a loop that touches no memory and a large matrix product."""

    @njit
    def in_registers(start, repeats):
        total, half = splat(start[0], start), splat(0.5, start)
        for _ in range(repeats):
            total = multiply_add(total, half, half)
        return sum_lanes(total)

    matrix, count = torch.ones(1024, 1024), 1024**3
    jobs = {
        "loop": lambda: in_registers(np.ones(1, np.float32), count // (VECTOR_BYTES // 4)),
        "product": lambda: matrix @ matrix,
    }
    return min(median_seconds(jobs, 5, clock).values()) / count


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, deep, long, threads)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, default="speed")
    parser.add_argument("--cpu-time", action="store_true", help="count this process's time only, on a busy machine")
    options = parser.parse_args()
    torch.set_num_threads(1)
    parts[options.part](time.process_time if options.cpu_time else time.perf_counter)
