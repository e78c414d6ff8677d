"""Seeded random encoders, and the comparison with the dense reference that every kernel must pass."""

import numpy as np
import torch

from pipeline import SparseEncoder
from pipeline.encoder import Architecture, Block
from pipeline.encoder.reference import dense_forward


def random_case(seed, *, integers=False, seq_len=None, density=None):
    """Dense weights and inputs. Small integers make ties, and exact arithmetic keeps them tied."""
    rng = np.random.default_rng(seed)
    l, d, h, I, N, d_ff, d_k = rng.integers(1, [5, 4, 4, 3, 3 if integers else 4, 5, 4]).tolist()
    block = Block(seq_len or l, d)
    shapes = Architecture(block.seq_len, d, N, h, I * block.width, d_ff, d_k).shapes
    density = density or rng.choice([0.03, 0.1, 0.3])

    def draw(shape, scale):
        return rng.integers(-1, 2, shape).astype(float) if integers else rng.normal(0, scale, shape)

    weights = {name: np.array(draw(shape, 0.4) * (rng.random(shape) < density)) for name, shape in shapes.items()}
    weights["w"] = draw(shapes["w"], 1) * (rng.random(shapes["w"]) < 0.5)
    return weights, draw((rng.integers(1, 80), block.seq_len, d), 1)


def positional_case(seed, seq_len, *, n_layers=2, batch=9):
    """Small integers, in rows that read only the one, only the position, or the token too. Some write to one-hots."""
    rng, block = np.random.default_rng(seed), Block(seq_len, 2)
    shapes = Architecture(seq_len, 2, n_layers, n_heads=4, d_v=block.width, d_ff=3, d_k=3).shapes
    weights = {name: np.zeros(shape) for name, shape in shapes.items()}
    one_hots = block.one_hot(0) + np.arange(seq_len)
    starts = np.arange(4) * block.width
    written = np.concatenate([starts + block.a, starts + block.b, starts[1:] + one_hots[-1]])

    def fill(row, *sources):
        for columns in sources:
            chosen = rng.choice(columns, rng.choice([1, 1 + len(columns) // 2]))
            row[chosen] = rng.choice([-2, -1, 1, 1, 2], len(chosen))

    sources = [[[block.one]], [one_hots], [[0, 1]], [[0, 1], one_hots, written]]
    for layer, head in np.ndindex(n_layers, 4):
        reach = rng.choice([2, 4])
        for row in range(rng.integers(1, 4)):
            fill(weights["W_Q"][layer, head, row], *sources[rng.integers(reach if row < 2 else 4)])
            fill(weights["W_K"][layer, head, row], *sources[rng.integers(1, reach) if row < 2 else 0])
        for column in written[written // block.width == head]:
            fill(weights["W_V"][layer, head, column % block.width], *sources[rng.integers(4)])
    for layer, unit in np.ndindex(n_layers, 3):
        fill(weights["W_1"][layer, unit], *sources[rng.integers(4)])
        fill(weights["W_2"][layer, :, unit], written)
    for position in rng.choice(seq_len, seq_len):
        fill(weights["w"][position], written, [0, one_hots[position], one_hots[0]])
    weights["b_1"][:], weights["b"][...] = rng.integers(-1, 2, shapes["b_1"]), 1
    return weights, rng.integers(-2, 3, (batch, seq_len, 2)).astype(float)


def assert_matches_reference(weights, x, tolerance=1e-9, device="cpu"):
    dense = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
    encoder = SparseEncoder.from_dense(weights).to(device)
    x_dense, x_sparse = (torch.tensor(x, requires_grad=True) for _ in range(2))
    upstream = torch.arange(len(x)).to(x_dense) % 5 - 2
    expected, actual = dense_forward(dense, x_dense), encoder(x_sparse)
    expected.backward(upstream)
    actual.backward(upstream.to(device))
    on_support = torch.cat([tensor.grad[tensor != 0] for tensor in dense.values()])
    for ours, theirs in ((actual, expected), (encoder.values.grad, on_support), (x_sparse.grad, x_dense.grad)):
        torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=tolerance * (1 + theirs.abs().sum().item()))


def last_wins(q, k, v):
    """`hard_attention` with the opposite rule for ties."""
    score, j_hat = (q @ k.flip(-2).mT).max(dim=-1, keepdim=True)
    return score * v.flip(-2).take_along_dim(j_hat, dim=-2)
