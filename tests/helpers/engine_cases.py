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
