"""The engine's forward pass against dense PyTorch, one thread each, on the same weights and inputs.

python benchmarks/engine.py
"""

import timeit

import numpy as np
import torch

from pipeline import SparseEncoder
from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.encoder.reference import dense_forward

SIZES = Sizes(n_heads=13, n_copies=8, n_layers=10, max_nonzeros=2900, d_ff=28)
BLOCK = Block(seq_len=4, d_token=2)
BATCH = 256  # the dense pass is slower per sequence at 64 and at 1,024
ROUNDS = 9


def live_weights(sizes, block, rng):
    """Random weights in which every head and hidden unit works, and whatever they write is read out."""
    shape = Architecture.of(sizes, block)
    nowhere_zero = (*range(block.d_token), block.one, block.b)
    readable = [column for column in range(shape.d_model) if column % block.width in nowhere_zero]
    written, entries = [], {}
    rows = []  # every row in use, with the columns that it may read

    def put(name, *index):
        entries[name, tuple(map(int, index))] = rng.choice([-1, 1]) * rng.uniform(0.1, 0.4)

    def read(name, *row):
        columns = written if written and rng.random() < 0.5 else readable
        rows.append((name, row, list(columns)))
        put(name, *row, rng.choice(columns))

    for layer in range(shape.n_layers):
        targets = []
        for head in range(shape.n_heads):
            for row in range(shape.d_k):
                read("W_Q", layer, head, row)
                read("W_K", layer, head, row)
            for row in rng.choice(shape.d_v, size=3, replace=False):
                read("W_V", layer, head, row)
                targets.append(head * shape.d_v + row)
        written += targets
        targets = rng.choice(shape.d_model, size=shape.d_ff).tolist()
        for unit, column in enumerate(targets):
            read("W_1", layer, unit)
            entries["b_1", (layer, unit)] = 1.0  # so that no unit is off for every input
            put("W_2", layer, column, unit)
        written += targets
    for column in sorted(set(written)):
        put("w", rng.integers(block.seq_len), column)
    put("b")
    while len(entries) < sizes.max_nonzeros:
        name, row, columns = rows[rng.integers(len(rows))]
        put(name, *row, rng.choice(columns))
    return SparseWeights.from_entries(shape, entries)


def main():
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    dense = {name: torch.tensor(a).float() for name, a in live_weights(SIZES, BLOCK, rng).to_dense().items()}
    encoder = SparseEncoder.from_dense(dense)
    x = torch.tensor(rng.uniform(-1, 1, (BATCH, BLOCK.seq_len, BLOCK.d_token))).float()

    (f := encoder(x)).sum().backward()
    print(f"{encoder}\n{encoder.values.grad.count_nonzero()} of the nonzeros have a gradient")

    with torch.inference_mode():
        print(f"median difference from dense: {(f - dense_forward(dense, x)).abs().median():.1e}")
        dense_times, engine_times = [], []
        for _ in range(ROUNDS):
            dense_times.append(timeit.timeit(lambda: dense_forward(dense, x), number=1))
            engine_times.append(timeit.timeit(lambda: encoder(x), number=100) / 100)
    dense_time, engine_time = np.median(dense_times), np.median(engine_times)
    per_token = engine_time / (encoder.nnz * BATCH * BLOCK.seq_len)
    print(f"dense PyTorch  {dense_time * 1e3:8.1f} ms per {BATCH} sequences")
    print(f"engine         {engine_time * 1e3:8.2f} ms, {per_token * 1e9:.3f} ns per nonzero and token")
    print(f"ratio          {dense_time / engine_time:8.0f}x")


if __name__ == "__main__":
    main()
