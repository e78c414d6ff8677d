"""The features of the inputs that interaction screening multiplies."""

import numpy as np
from jaxtyping import Float

from pipeline.learners._grow._backend import Batch


class Contrasts:
    """A trend and a bend of each varying input. They are of ranks, so that a skewed column counts like any other."""

    def __init__(self, batches: list[Batch], varying: list[int]) -> None:
        self._batches, self._varying = batches, varying
        self._sorted = np.sort(batches[0].inputs, axis=1)
        self._known: dict[int, np.ndarray] = {}

    def median(self, variable: int) -> float:
        return float(self._sorted[variable, self._sorted.shape[1] // 2])

    def of(self, batch: int) -> Float[np.ndarray, "2 varying sample"]:
        """Standardised on that batch, and computed once."""
        if batch not in self._known:
            inputs = self._batches[batch].inputs
            ranks = np.array([np.searchsorted(self._sorted[v], inputs[v]) for v in self._varying], np.float32)
            trend = _standardised(ranks)
            self._known[batch] = np.array([trend, _standardised(abs(trend))])
        return self._known[batch]


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1e-6)
