"""The training data as `grow` reads it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.core import Dataset

_ROWS_AT_ONCE = 4096
_WORTH_A_DEVICE = 2**25  # multiply-adds; a smaller product is done before its factors would have arrived


class Part(NamedTuple):
    inputs: np.ndarray  # [input, sample]
    y: np.ndarray


class Sample:
    """In parts, so that nothing of size rows times parameters need ever be held, and in an order drawn by chance."""

    def __init__(self, data: Dataset, rng: np.random.Generator, device: str = "cpu") -> None:
        self.device = device
        self.n_rows = len(data)
        self.mean = float(data.y.mean())
        self.parts = []
        for rows in np.array_split(rng.permutation(self.n_rows), -(-self.n_rows // _ROWS_AT_ONCE)):
            inputs = np.ascontiguousarray(data.x[rows].reshape(len(rows), -1).T, dtype=np.float64)
            self.parts.append(Part(inputs, data.y[rows].astype(np.float64)))
        self.seq_len, self.d_token = data.x.shape[1:]
        self.spreads = dict(enumerate((self.parts[0].inputs.std(axis=1) + 1e-9).tolist()))
        self.varying: list[int] = np.flatnonzero(data.x.min(axis=0) < data.x.max(axis=0)).tolist()

    def dots(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Of each row on the left with each on the right. These are the heavy products."""
        if self.device == "cpu" or left.size * len(right) < _WORTH_A_DEVICE:
            return left @ right.T
        import torch

        there = torch.from_numpy(left).to(self.device)
        return (there @ (there if right is left else torch.from_numpy(right).to(self.device)).T).numpy(force=True)

    @cached_property
    def sorted_inputs(self) -> np.ndarray:
        return np.sort(self.parts[0].inputs, axis=1)

    @cached_property
    def contrasts(self) -> list[np.ndarray]:
        """For each part [trend or bend, varying input, sample], of mean zero and length one per sample.

        They are taken of ranks, so that a skewed column counts like any other.
        """
        contrasts = []
        for inputs, _ in self.parts:
            ranks = np.array([np.searchsorted(self.sorted_inputs[v], inputs[v]) for v in self.varying], np.float32)
            trend = _standardised(ranks)
            contrasts.append(np.array([trend, _standardised(abs(trend))]))
        return contrasts


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1e-6)
