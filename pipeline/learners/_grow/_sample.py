"""The training data as `grow` reads it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.core import Dataset
from pipeline.learners._grow._backend import ROWS_AT_ONCE, Backend, Batch, labels_and_weights
from pipeline.learners._grow._contrasts import Contrasts
from pipeline.learners._grow._numba_backend import NumbaBackend
from pipeline.learners._grow._threads import Threads

_SCANNED_BATCHES = 32  # the search for candidates reads no more; their ranking and the refinement read all
_FEW_BATCHES = 16
SUREST = 0.005  # the least probability that a fit is scored by; less where a class is rare


@dataclass(frozen=True)
class Sample:
    """The training rows, shuffled and cut into batches so that nothing of size rows times parameters is ever held."""

    batches: list[Batch]
    seq_len: int
    d_token: int
    spreads: dict[int, float]  # each input's standard deviation
    varying: list[int]
    contrasts: Contrasts
    host: NumbaBackend  # for what is estimated from the first batch alone
    backend: Backend  # for sums over all
    penalty_scale: float = 1.0  # multiplies the complexity penalty of every fit on this sample

    @classmethod
    def of(
        cls, data: Dataset, rng: np.random.Generator, device: str = "cpu", threads: Threads | None = None
    ) -> "Sample":
        x, threads = data.x.reshape(len(data), -1), threads or Threads()
        parts = np.array_split(rng.permutation(len(x)), -(-len(x) // ROWS_AT_ONCE))

        def batch(place: int) -> Batch:
            inputs = np.ascontiguousarray(x[parts[place]].T, dtype=np.float64)
            weights = None if data.weights is None else data.weights[parts[place]]
            return Batch(inputs, data.y[parts[place]].astype(np.float64), weights)

        batches = threads.map(batch, len(parts))
        deviations = x.std(axis=0) if len(batches) <= _FEW_BATCHES else _pooled_deviations(batches, threads)
        spreads = dict(enumerate((deviations + 1e-9).tolist()))
        first = batches[0].inputs
        varying = [v for v, row in enumerate(first) if any((one.inputs[v] != row[0]).any() for one in batches)]
        contrasts = Contrasts(batches, varying)
        host = NumbaBackend(batches, contrasts, threads)
        sample = cls(batches, data.x.shape[1], data.x.shape[2], spreads, varying, contrasts, host, host)
        if device == "cpu":
            return sample
        from pipeline.learners._grow._torch_backend import TorchBackend  # late: a fit on the CPU needs no PyTorch

        return replace(sample, backend=TorchBackend(batches, varying, sample.n_scanned, device))

    def head(self, n_batches: int) -> "Sample":
        return replace(self, batches=self.batches[:n_batches])

    @property
    def is_small(self) -> bool:
        """Whether a scan is one running sum, on one thread. The results in the docs rest on how that rounds."""
        return len(self.batches) <= _FEW_BATCHES

    @property
    def n_scanned(self) -> int:
        """The batches from which candidates are proposed."""
        return min(len(self.batches), _SCANNED_BATCHES)

    @cached_property
    def n_rows(self) -> int:
        return sum(len(batch.y) for batch in self.batches)

    @cached_property
    def mean(self) -> float:
        y, weights = labels_and_weights(self.batches)
        return float(np.average(y, weights=weights))

    @property
    def bounds(self) -> tuple[float, float]:
        """The range to which probabilities are clipped for the deviance."""
        surest = min(SUREST, max(min(self.mean, 1 - self.mean) / 20, 1e-9))
        return surest, 1 - surest


def _pooled_deviations(batches: list[Batch], threads: Threads) -> np.ndarray:
    """Each input's standard deviation, from the variances within and between the batches."""

    def moments(place: int) -> tuple[np.ndarray, np.ndarray]:
        return batches[place].inputs.mean(axis=1), batches[place].inputs.var(axis=1)

    means, variances = np.swapaxes(threads.map(moments, len(batches)), 0, 1)
    counts = [len(batch.y) for batch in batches]
    between = np.square(means - np.average(means, 0, counts))
    return np.sqrt(np.average(variances + between, 0, counts))
