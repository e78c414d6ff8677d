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
    """The classes' shares of the training rows, and so the majority class."""

    shares: Float[np.ndarray, " *label"]
    nnz = heads_used = 1

    @classmethod
    def fit(cls, training: Dataset, n_classes: int) -> "Constant":
        return cls(np.average(_targets(training.y, n_classes), axis=0, weights=training.weights))

    def decision_function(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        return np.full((len(x), *self.shares.shape), self.shares)


@dataclass(frozen=True)
class Neighbours(_NoEncoder):
    """The mean label of the k nearest rows. Every input counts in the distance, so the irrelevant ones do harm."""

    rows: Float[np.ndarray, "row input"]
    targets: Float[np.ndarray, "row *label"]
    k: int

    @classmethod
    def fit(cls, training: Dataset, validation: Dataset, n_classes: int) -> "Neighbours":
        stored = cls(_flat(training.x), _targets(training.y, n_classes), k=1)
        validation = validation.take(np.arange(min(len(validation), _CHOOSING_SAMPLES)))
        ks = np.array(size_grid(len(training)))
        columns = stored.targets.reshape(len(training), -1).T
        orders = (part.argsort() for part in stored._distances(validation.x))
        sums = np.hstack([[column[order].cumsum(axis=1)[:, ks - 1] for column in columns] for order in orders])
        truths = _targets(validation.y, n_classes).reshape(len(validation), -1).T
        each = [losses((one / ks).T, replace(validation, y=y)) for one, y in zip(sums, truths, strict=True)]
        return replace(stored, k=int(ks[np.sum(each, axis=0).argmin()]))

    @property
    def nnz(self) -> int:
        return len(self.rows)

    @property
    def heads_used(self) -> int:
        return self.k

    def decision_function(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        nearest = (part.argpartition(self.k - 1)[:, : self.k] for part in self._distances(x))
        return np.concatenate([self.targets[rows].mean(axis=1) for rows in nearest])

    def _distances(self, x: Tokens) -> Iterator[Float[np.ndarray, "part row"]]:
        """Half of each squared distance, less a constant for each sample.

        In many inputs the best k is in the thousands, where scikit-learn's trees and heaps are slow.
        """
        halved_norms, step = np.square(self.rows).sum(axis=1) / 2, max(1, _DISTANCES_AT_ONCE // self.targets.size)
        for start in range(0, len(x), step):
            yield halved_norms - _flat(x[start : start + step]) @ self.rows.T


def _targets(y: Float[np.ndarray, " row"], n_classes: int) -> Float[np.ndarray, "row *label"]:
    return y if n_classes == 2 else (y[:, None] == np.arange(n_classes)).astype(float)


def _flat(x: Tokens) -> Float[np.ndarray, "sample input"]:
    return x.reshape(len(x), -1).astype(np.float32)
