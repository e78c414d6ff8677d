"""Checks the Triton kernel against the dense reference on a GPU, then times it. Exits with 1 if a check fails.

python benchmarks/gpu.py
TRITON_INTERPRET=1 python benchmarks/gpu.py    a rehearsal without a GPU, at toy sizes; its times mean nothing
"""

import os
import sys
import time
from dataclasses import replace

import numpy as np
import torch
from encoders import (
    BLOCK,
    SIZES,
    DenseEncoder,
    forward,
    forward_and_backward,
    live_weights,
    median_seconds,
    random_inputs,
)

from pipeline import SparseEncoder
from pipeline.core import Sizes
from pipeline.encoder import Block
from pipeline.encoder.reference import dense_forward
from pipeline.engine import _passes

SLICE = 2048  # sequences that the dense pass takes at once: enough to fill a card, and little enough to fit on it


def main():
    torch.set_num_threads(1)
    if os.environ.get("TRITON_INTERPRET") == "1":
        _passes.runner_for = _passes._gpu_runner
        device, large, long_block, batches, rounds = "cpu", Sizes(1, 1, 1, 30, 1), Block(5, 2), [2], 1
        small = large
    elif torch.cuda.is_available():
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
        device, large, long_block, batches, rounds = "cuda", SIZES, Block(128, 2), [256, 4096, 65_536], 3
        small = Sizes(n_heads=8, n_copies=2, n_layers=4, max_nonzeros=1500, d_ff=18)
    else:
        sys.exit("PyTorch finds no CUDA device; to rehearse without one, set TRITON_INTERPRET=1")

    weights, few, many = live_weights(large, BLOCK), batches[0] + 1, batches[-1] // 4 + 1
    # One layer of signs on small integers: the arithmetic is exact, and ties are the rule.
    signs = live_weights(large._replace(n_layers=1, max_nonzeros=large.max_nonzeros // large.n_layers), BLOCK)
    signs, integers = replace(signs, values=np.sign(signs.values)), (2 * random_inputs(few, BLOCK)).round()
    passed = [
        check("float64", weights, random_inputs(few, BLOCK).double(), device, 1e-9),
        check("ties", signs, integers.double(), device, 0),
        check("float32", signs, integers, device, 1e-5),
        check("long", live_weights(small, long_block), random_inputs(few // 8 + 1, long_block).double(), device, 1e-9),
        check("many tiles", live_weights(small, BLOCK), random_inputs(many, BLOCK).double(), device, 1e-9),
    ]
    if not all(passed):
        sys.exit(1)
    compare_speed(weights, batches, rounds, device)


def check(name, weights, x, device, tolerance):
    """Values and both gradients, relative to the largest of each. A race may also make a second run differ."""
    encoder, x = SparseEncoder(weights).to(device, x.dtype), x.to(device).requires_grad_()
    dense = {name: torch.tensor(array, device=device, requires_grad=True) for name, array in encoder.to_dense().items()}
    upstream = torch.arange(len(x)).to(x) % 5 - 2

    def engine():
        f = encoder(x)
        return f, *torch.autograd.grad(f, (x, encoder.values), upstream)

    f = dense_forward(dense, x)
    x_grad, *grads = torch.autograd.grad(f, (x, *dense.values()), upstream)
    expected = f, x_grad, torch.cat([grad[array != 0] for grad, array in zip(grads, dense.values(), strict=True)])
    actual = engine()
    error = torch.stack([(a - b).abs().max() / b.abs().max() for a, b in zip(actual, expected, strict=True)]).max()
    repeats = all(map(torch.equal, actual, engine()))
    passed = bool(error <= tolerance) and repeats
    print(f"{name:11} error {error:.0e}, {'repeats' if repeats else 'DOES NOT REPEAT'}: {'ok' if passed else 'FAILED'}")
    return passed


def compare_speed(weights, batches, rounds, device):
    engine, on_cpu = SparseEncoder(weights).to(device, torch.float32), SparseEncoder(weights).float()
    dense = DenseEncoder(on_cpu.to_dense()).to(device)
    print(f"\n{engine}, float32. Microseconds per sequence, and the ratio to the first column.")
    print(f"{'':20} {'batch':>6} {'engine':>18} {'dense':>18} {'dense, TF32':>18} {'engine, one core':>18}")
    for title, job in (("forward", forward), ("forward and backward", forward_and_backward)):
        for batch in batches:
            x = random_inputs(batch, BLOCK)
            seconds = [
                per_sequence(job, engine, x.to(device), rounds),
                per_sequence(job, dense, x[:SLICE].to(device), rounds),
                per_sequence(job, dense, x[:SLICE].to(device), rounds, precision="high"),
                per_sequence(job, on_cpu, x[:SLICE], rounds),
            ]
            print(f"{title:20} {batch:6}", *(f"{taken * 1e6:9.2f} {taken / seconds[0]:7.1f}x" for taken in seconds))
    print("The targets for the forward pass are 100x dense and 20x one core.")


def per_sequence(job, encoder, x, rounds, precision="highest"):
    def clock():
        if x.is_cuda:
            torch.cuda.synchronize()
        return time.perf_counter()

    torch.set_float32_matmul_precision(precision)
    return median_seconds({"job": job(encoder, x)}, rounds, clock)["job"] / len(x)


if __name__ == "__main__":
    main()
