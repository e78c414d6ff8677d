"""The Triton kernel against the dense reference, for gpu.py. For the checks of a rehearsal, Triton interprets it."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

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
from gpu_checks import agreement, repetition

from pipeline import SparseEncoder
from pipeline.core import Sizes
from pipeline.encoder import Block
from pipeline.encoder.reference import dense_forward
from pipeline.engine import _passes

SLICE = 2048  # sequences that the dense pass takes at once: enough to fill a card, and little enough to fit on it
TOY = Sizes(1, 1, 1, 30, 1)


def engine(bench):
    large, small = bench.size((SIZES, Sizes(8, 2, 4, 1500, 18)), (TOY, TOY))
    batches, long_block = bench.size(([256, 4096, 65_536], Block(128, 2)), ([2], Block(5, 2)))
    weights, few, many = live_weights(large, BLOCK), batches[0] + 1, batches[-1] // 4 + 1
    # One layer of signs on small integers: the arithmetic is exact, and ties are the rule.
    signs = live_weights(large._replace(n_layers=1, max_nonzeros=large.max_nonzeros // large.n_layers), BLOCK)
    signs, integers = replace(signs, values=np.sign(signs.values)), (2 * random_inputs(few, BLOCK)).round()
    cases = {
        "float64": (weights, random_inputs(few, BLOCK).double(), 1e-9),
        "ties": (signs, integers.double(), 0),
        "float32": (signs, integers, 1e-5),
        "long": (live_weights(small, long_block), random_inputs(few // 8 + 1, long_block).double(), 1e-9),
        "many tiles": (live_weights(small, BLOCK), random_inputs(many, BLOCK).double(), 1e-9),
    }
    with patch.object(_passes, "runner_for", _passes._gpu_runner) if bench.is_rehearsal else nullcontext():
        for name, case in cases.items():
            yield from check(bench, name, *case)
    yield from compare_speed(bench, weights, batches)


def check(bench, name, weights, x, tolerance):
    """Values and both gradients. A race may also make a second run differ."""
    encoder, x = SparseEncoder(weights).to(bench.device, x.dtype), x.to(bench.device).requires_grad_()
    dense = {key: torch.tensor(array, device=x.device, requires_grad=True) for key, array in encoder.to_dense().items()}
    upstream = torch.arange(len(x)).to(x) % 5 - 2

    def both_passes():
        f = encoder(x)
        return f, *torch.autograd.grad(f, (x, encoder.values), upstream)

    f = dense_forward(dense, x)
    x_grad, *grads = torch.autograd.grad(f, (x, *dense.values()), upstream)
    expected = f, x_grad, torch.cat([grad[array != 0] for grad, array in zip(grads, dense.values(), strict=True)])
    runs = both_passes(), both_passes()
    yield agreement(f"{name}: as the dense reference", runs[0], expected, tolerance)
    flat = (torch.cat([part.flatten() for part in run]).numpy(force=True) for run in runs)
    yield repetition(f"{name}: repeats", *flat)


def compare_speed(bench, weights, batches):
    """In float32. The targets are for the forward pass on the largest batch."""
    on_device, on_cpu = SparseEncoder(weights).to(bench.device, torch.float32), SparseEncoder(weights).float()
    dense = DenseEncoder(on_cpu.to_dense()).to(bench.device)
    for title, job in (("forward", forward), ("both passes", forward_and_backward)):
        for batch in batches:
            x, is_judged = random_inputs(batch, BLOCK), (job, batch) == (forward, batches[-1])
            ours = microseconds(bench, job, on_device, x.to(bench.device))
            rivals = {
                "dense": (microseconds(bench, job, dense, x[:SLICE].to(bench.device)), 100),
                "dense, TF32": (microseconds(bench, job, dense, x[:SLICE].to(bench.device), "high"), None),
                "one core": (microseconds(bench, job, on_cpu, x[:SLICE]), 20),
            }
            for rival, (theirs, target) in rivals.items():
                check = f"{title} of {batch:,} against {rival}"
                yield bench.speed(check, ours, theirs, "us a sequence", target if is_judged else None)


def microseconds(bench, job, encoder, x, precision="highest"):
    torch.set_float32_matmul_precision(precision)
    rounds, least = bench.size((3, 0.1), (1, 0))
    return 1e6 * median_seconds({"job": job(encoder, x)}, rounds, bench.clock, least)["job"] / len(x)
