"""What the engine's benchmarks share: random encoders, the PyTorch baselines, and the clock."""

import random
import statistics
import time
import warnings
from collections import Counter

import numpy as np
import torch

from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.encoder.reference import dense_forward, encode

# Theorem 1's sizes for n = 32,000 and p = K = 2, at ten layers.
SIZES = Sizes(n_heads=32, n_copies=11, n_layers=10, max_nonzeros=13_666, d_ff=66)
BLOCK = Block(seq_len=4, d_token=2)


def live_weights(sizes, block, seed=0):
    """Random weights that all reach the output: whatever a head or a hidden unit writes is read out.

    As many heads and units work as half the nonzeros pay for. A read is of a written column half the time.
    """
    rng, shape = random.Random(seed), Architecture.of(sizes, block)
    nowhere_zero = (*range(block.d_token), block.one, block.b)
    given = [column for column in range(shape.d_model) if column % block.width in nowhere_zero]
    share = min(1, sizes.max_nonzeros / 2 / (shape.n_layers * (10 * shape.n_heads + 4 * shape.d_ff)))
    written, rows, places = [], [], []  # a row comes with the number of columns written before it

    def read(name, row, n_written):
        column = written[rng.randrange(n_written)] if n_written and rng.random() < 0.5 else rng.choice(given)
        return name, (*row, column)

    for layer in range(shape.n_layers):
        before = len(written)
        for head in rng.sample(range(shape.n_heads), max(1, int(share * shape.n_heads))):
            rows += [(name, (layer, head, row), before) for name in ("W_Q", "W_K") for row in range(shape.d_k)]
            for row in rng.sample(range(shape.d_v), 3):
                rows.append(("W_V", (layer, head, row), before))
                written.append(head * shape.d_v + row)
        before = len(written)
        for unit in range(max(1, int(share * shape.d_ff))):
            rows.append(("W_1", (layer, unit), before))
            written.append(rng.randrange(shape.d_model))
            places += [("b_1", (layer, unit)), ("W_2", (layer, written[-1], unit))]
    places += [("w", (rng.randrange(block.seq_len), column)) for column in sorted(set(written))] + [("b", ())]
    support = dict.fromkeys(places + [read(*row) for row in rows])
    while len(support) < sizes.max_nonzeros:
        support[read(*rng.choice(rows))] = None

    # Long rows get small weights, or the stream would overflow. A bias of 1 keeps a unit from being always off.
    lengths = Counter((name, index[:-1]) for name, index in support)
    for name, index in support:
        size = rng.uniform(0.1, 0.4) * min(1, 2 / lengths[name, index[:-1]] ** 0.5)
        support[name, index] = 1.0 if name == "b_1" else rng.choice([-size, size])
    return SparseWeights.from_entries(shape, support)


def random_inputs(batch, block):
    return torch.rand(batch, block.seq_len, block.d_token, generator=torch.Generator().manual_seed(0)) * 2 - 1


class DenseEncoder(torch.nn.Module):
    """The reference at its fastest: the mask is applied once, and each layer's gradient is an array of its own."""

    def __init__(self, weights):
        super().__init__()
        arrays = {name: torch.from_numpy(array) for name, array in weights.items()}
        layered = {name: torch.nn.ParameterList(list(arrays[name])) for name in arrays.keys() - {"w", "b"}}
        self.weights = torch.nn.ParameterDict(arrays | layered)

    def forward(self, x):
        return dense_forward(self.weights, x)


class CsrEncoder:
    """The forward pass by PyTorch's sparse products, with the samples along the contiguous axis.

    `trimmed` also leaves out the empty rows of W_V and W_2 and updates the stream in place. Like the engine,
    it then spends nothing in a layer on a column that the layer does not touch.
    """

    def __init__(self, weights, trimmed):
        arrays = {name: torch.from_numpy(array) for name, array in weights.items()}
        _, self.n_heads, self.d_v, self.d_model = arrays["W_V"].shape
        self.trimmed, self.layers, self.b = trimmed, [], arrays["b"]
        with warnings.catch_warnings(action="ignore"):  # "CSR support is in beta"
            self.w = _csr(arrays["w"])
            layered = (arrays[name] for name in ("W_Q", "W_K", "W_V", "W_1", "b_1", "W_2", "b_2"))
            for W_Q, W_K, W_V, W_1, b_1, W_2, b_2 in zip(*layered, strict=True):
                W_V = W_V.flatten(0, 1)
                attended, fed = self._rows(W_V.any(1)), self._rows(W_2.any(1) | (b_2 != 0))
                W_QKV = _csr(torch.cat([W_Q.flatten(0, 1), W_K.flatten(0, 1), W_V[attended]]))
                self.layers.append((W_QKV, attended, _csr(W_1), b_1[:, None], _csr(W_2[fed]), b_2[fed, None], fed))

    def __call__(self, x):
        batch, l, d = x.shape
        z = encode(x, d + l + 4).permute(2, 1, 0).flatten(1).repeat(self.d_model // (d + l + 4), 1)
        for W_QKV, attended, W_1, b_1, W_2, b_2, fed in self.layers:
            qk, v = (W_QKV @ z).view(-1, l, batch).tensor_split([-len(attended)])
            q, k = qk.view(2, self.n_heads, -1, l, batch)
            score, j_hat = (q[:, :, :, None] * k[:, :, None]).sum(dim=1).max(dim=2)
            if self.trimmed:
                head = attended // self.d_v
                z.index_add_(0, attended, (score[head] * v.gather(1, j_hat[head])).flatten(1))
                z.index_add_(0, fed, torch.addmm(b_2, W_2, torch.addmm(b_1, W_1, z).relu_()))
            else:
                v = v.view(self.n_heads, -1, l, batch)
                z.view_as(v).addcmul_(score[:, None], v.gather(2, j_hat[:, None].expand_as(v)))
                z += torch.addmm(b_2, W_2, torch.addmm(b_1, W_1, z).relu_())
        return (self.w @ z).view(l, l, batch).diagonal().sum(dim=1) + self.b

    def _rows(self, in_use):
        return in_use.nonzero()[:, 0] if self.trimmed else torch.arange(len(in_use))


def _csr(matrix):
    """With the 32-bit indices that MKL takes, so that no product has to convert them."""
    csr = matrix.to_sparse_csr()
    return torch.sparse_csr_tensor(csr.crow_indices().int(), csr.col_indices().int(), csr.values(), csr.shape)


def forward(encoder, x):
    return torch.inference_mode()(lambda: encoder(x))


def forward_and_backward(encoder, x):
    def step():
        encoder.zero_grad()
        encoder(x).square().mean().backward()

    return step


def median_seconds(jobs, rounds, clock=time.perf_counter, least=0.1):
    """The jobs take turns, so that they meet the same machine. A turn repeats its job for `least` seconds."""
    seconds = {name: [] for name in jobs}
    for _ in range(1 + rounds):  # the first round warms up
        for name, job in jobs.items():
            start, calls = clock(), 0
            while not calls or clock() - start < least:
                job()
                calls += 1
            seconds[name].append((clock() - start) / calls)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def median_difference(ours, theirs):
    """Not the largest: in float32, rounding alone changes the winner of a few near ties."""
    return float(np.median((ours.cpu() - theirs.cpu()).abs().numpy(force=True)))
