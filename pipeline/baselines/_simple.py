"""The two baselines that are told nothing about the task."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from pipeline.baselines._choice import losses, size_grid
from pipeline.core import Dataset, Tokens

_CHOOSING_SAMPLES = 1000
_DISTANCES_AT_ONCE = 2**22


class _NoEncoder:
    note = ""
    encoders = ()


@dataclass(frozen=True)
class Constant(_NoEncoder):
    mean: float
    nnz = heads_used = 1

    def regress(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        return np.full(len(x), self.mean)


@dataclass(frozen=True)
class Neighbours(_NoEncoder):
    """The mean label of the k nearest rows. Every input counts in the distance, so the irrelevant ones do harm."""

    rows: Float[np.ndarray, "row input"]
    labels: Float[np.ndarray, " row"]
    k: int

    @classmethod
    def fit(cls, training: Dataset, validation: Dataset) -> "Neighbours":
        stored = cls(_flat(training.x), training.y, k=1)
        validation = validation.take(np.arange(min(len(validation), _CHOOSING_SAMPLES)))
        ks = np.array(size_grid(len(training)))
        sums = [training.y[part.argsort()].cumsum(axis=1)[:, ks - 1] for part in stored._distances(validation.x)]
        return replace(stored, k=int(ks[losses((np.concatenate(sums) / ks).T, validation).argmin()]))

    @property
    def nnz(self) -> int:
        return len(self.rows)

    @property
    def heads_used(self) -> int:
        return self.k

    def regress(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        nearest = (part.argpartition(self.k - 1)[:, : self.k] for part in self._distances(x))
        return np.concatenate([self.labels[rows].mean(axis=1) for rows in nearest])

    def _distances(self, x: Tokens) -> Iterator[Float[np.ndarray, "part row"]]:
        """Half of each squared distance, less a constant for each sample.

        In many inputs the best k is in the thousands, where scikit-learn's trees and heaps are slow.
        """
        halved_norms, step = np.square(self.rows).sum(axis=1) / 2, max(1, _DISTANCES_AT_ONCE // len(self.rows))
        for start in range(0, len(x), step):
            yield halved_norms - _flat(x[start : start + step]) @ self.rows.T


def _flat(x: Tokens) -> Float[np.ndarray, "sample input"]:
    return x.reshape(len(x), -1).astype(np.float32)
