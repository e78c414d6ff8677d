"""The training data as `grow` reads it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.core import Dataset

_ROWS_AT_ONCE = 4096
SCANNED_BATCHES = 32  # the search for candidates reads no more; their ranking and the refinement read all
_SUREST = 0.005  # the least probability that a fit is scored by; less where a class is rare
_WORTH_A_DEVICE = 2**25  # multiply-adds; a smaller product is done before its factors would have arrived


class Batch(NamedTuple):
    inputs: np.ndarray  # [input, sample]
    y: np.ndarray


@dataclass(frozen=True)
class Sample:
    """The training rows, shuffled and cut into batches so that nothing of size rows times parameters is ever held."""

    batches: list[Batch]
    seq_len: int
    d_token: int
    spreads: dict[int, float]  # each input's standard deviation
    varying: list[int]
    device: str
    penalty_scale: float = 1.0  # multiplies the complexity penalty of every fit on this sample

    @classmethod
    def of(cls, data: Dataset, rng: np.random.Generator, device: str = "cpu") -> "Sample":
        x = data.x.reshape(len(data), -1)
        batches = [
            Batch(np.ascontiguousarray(x[rows].T, dtype=np.float64), data.y[rows].astype(np.float64))
            for rows in np.array_split(rng.permutation(len(x)), -(-len(x) // _ROWS_AT_ONCE))
        ]
        spreads = dict(enumerate((x.std(axis=0) + 1e-9).tolist()))
        varying = np.flatnonzero(x.min(axis=0) < x.max(axis=0)).tolist()
        return cls(batches, data.x.shape[1], data.x.shape[2], spreads, varying, device)

    def head(self, n_batches: int) -> "Sample":
        return replace(self, batches=self.batches[:n_batches])

    @cached_property
    def n_rows(self) -> int:
        return sum(len(y) for _, y in self.batches)

    @cached_property
    def mean(self) -> float:
        return sum(float(y.sum()) for _, y in self.batches) / self.n_rows

    @property
    def bounds(self) -> tuple[float, float]:
        """The range to which probabilities are clipped for the deviance."""
        surest = min(_SUREST, max(min(self.mean, 1 - self.mean) / 20, 1e-9))
        return surest, 1 - surest

    def deviance(self, f: np.ndarray, y: np.ndarray) -> float:
        return -2 * float(np.log1p(-abs(y - f.clip(*self.bounds))).sum())

    def dots(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The dot product of each row on the left with each on the right, on the device if they are large."""
        if self.device == "cpu" or left.size * len(right) < _WORTH_A_DEVICE:
            return left @ right.T
        import torch

        there = torch.from_numpy(left).to(self.device)
        return (there @ (there if right is left else torch.from_numpy(right).to(self.device)).T).numpy(force=True)

    @cached_property
    def sorted_inputs(self) -> np.ndarray:
        return np.sort(self.batches[0].inputs, axis=1)

    @cached_property
    def contrasts(self) -> list[np.ndarray]:
        """Standardised features for screening: for each scanned batch, [trend or bend, varying input, sample].

        They are taken of ranks, so that a skewed column counts like any other.
        """
        contrasts = []
        for inputs, _ in self.batches[:SCANNED_BATCHES]:
            ranks = np.array([np.searchsorted(self.sorted_inputs[v], inputs[v]) for v in self.varying], np.float32)
            trend = _standardised(ranks)
            contrasts.append(np.array([trend, _standardised(abs(trend))]))
        return contrasts


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1e-6)
