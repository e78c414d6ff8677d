"""Test functions for learners. Inputs are uniform on [-1, 1], and `x[k]` is the k-th of a sample's l * d numbers.

`grow` was developed on `FAMILIAR` and on others of the same families. `FURTHER` was written before that work, and not
fitted during it, but both helped to set the screening for pooled terms.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import abs, cos, exp, maximum, minimum, pi, sin, sqrt, tanh, where
from scipy.special import expit

from pipeline.core import Dataset
from pipeline.tasks._formulas import FormulaTask
from pipeline.tasks._pooled import PooledTask


class Posterior(NamedTuple):
    formula: Callable[[np.ndarray], np.ndarray]
    shape: tuple[int, int] = (4, 2)

    def draw(self, n, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, (n, *self.shape))
        m = self.formula(x.reshape(n, -1).T)
        assert 0 <= m.min() <= m.max() <= 1
        return Dataset(x, (rng.random(n) < m).astype(float), m)


def shipped(kind):
    return Posterior(lambda x: FormulaTask(kind=kind).posterior(x.T.reshape(-1, 4, 2)))


def dot(weights, x):
    return np.array(weights) @ x[: len(weights)]


FAMILIAR = {
    **{kind: shipped(kind) for kind in ("cross", "additive", "friedman", "nested")},
    "three-way product": Posterior(lambda x: expit(9 * x[1] * x[2] * x[7])),
    "maximum": Posterior(lambda x: expit(4 * (maximum(maximum(x[0], x[3]), x[5]) - 0.5))),
    "hard gate": Posterior(lambda x: 0.5 + 0.4 * where(x[2] > 0.2, x[4], -x[7])),
    "rising ridge": Posterior(lambda x: 0.5 + 0.42 * tanh(dot([1.5, -1, 0, 1.2, 0.7, 0, -1.4, 0.9], x))),
    "waving ridge": Posterior(lambda x: 0.5 + 0.4 * cos(dot([1.8, 0, -1.5, 1.2, 0, 1.6, -1], x))),
    "two ridges": Posterior(lambda x: expit(2 * sin(2 * (x[0] + x[3] - x[4])) + 2 * abs(x[1] - x[6] + x[7]) - 1.6)),
    "product of waves": Posterior(lambda x: 0.5 + 0.45 * sin(pi * x[0]) * cos(pi * x[5])),
    "product of sums": Posterior(lambda x: expit(3 * (x[0] + x[3] ** 2 - 0.3) * (abs(x[4]) - x[7] - 0.5))),
    "bump": Posterior(lambda x: 0.1 + 0.8 * exp(-1.5 * ((x[0] - 0.2) ** 2 + x[3] ** 2 + (x[6] + 0.3) ** 2))),
    "5 of 64": Posterior(lambda x: expit(3 * x[5] * x[40] + 1.5 * sin(3 * x[17]) + 2 * abs(x[62]) - 1 + x[28]), (8, 8)),
    "3 of 64, product": Posterior(lambda x: 0.5 + 0.48 * tanh(5 * x[9] * x[30] * x[51]), (16, 4)),
}

FURTHER = {
    "two triples": Posterior(lambda x: expit(6 * x[0] * x[2] * x[5] - 5 * x[1] * x[4] * x[6])),
    "soft gate": Posterior(lambda x: expit(3 * (expit(6 * x[1]) * sin(2 * x[3]) + expit(-6 * x[1]) * x[6] * x[4]))),
    "min and max": Posterior(lambda x: 0.5 + 0.22 * (maximum(x[0], x[5]) + minimum(x[2], -x[7]))),
    "checkerboard": Posterior(lambda x: where((x[1] > 0.1) ^ (x[6] > -0.2), 0.8, 0.25)),
    "folded ridge": Posterior(lambda x: expit(2.5 * abs(dot([0.8, -0.6, 0.5, 0, -0.9, 0.4, 0.7, -0.5], x)) - 2)),
    "ring": Posterior(lambda x: 0.5 + 0.4 * cos(5 * sqrt(x[2] ** 2 + x[7] ** 2))),
    "ratio": Posterior(lambda x: expit(2 * (x[0] - x[3]) / (0.4 + x[5] ** 2))),
    "wave times ridge": Posterior(lambda x: 0.5 + 0.45 * sin(2 * x[0] + 1.5 * x[2]) * tanh(2 * (x[5] - x[6]))),
    "inner product": Posterior(lambda x: expit(2.5 * (x[0] * x[4] + x[1] * x[5] - x[2] * x[6] - x[3] * x[7]))),
    "4 of 64, nested": Posterior(lambda x: 0.5 + 0.42 * sin(2 * (x[3] * x[44] + x[21] - x[58] ** 2)), (8, 8)),
}


def of_a_motif(n_samples, seed):
    """Sequences of 32 tokens, whose labels depend on the best match of three neighbours."""
    rng = np.random.default_rng(seed)
    m = PooledTask(kind="pooled", function="motif").posterior(x := rng.uniform(-1, 1, (n_samples, 32, 2)))
    return Dataset(x, (rng.random(n_samples) < m).astype(float), m)


def of_waves(n_samples, seed):
    """Noisy waves of 128 points. The faster ones are the second class, so many weak features matter."""
    rng = np.random.default_rng(seed)
    frequency, phase = rng.uniform(0.2, 0.6, (n_samples, 1)), rng.uniform(0, 2 * np.pi, (n_samples, 1))
    x = np.sin(frequency * np.arange(128) + phase) + rng.normal(0, 0.3, (n_samples, 128))
    m = expit(40 * (frequency[:, 0] - 0.4))
    return Dataset(x[..., None], (rng.random(n_samples) < m).astype(float), m)


_N_REFERENCE = 50_000  # rows, which come first


def _at_largest(keys, values):
    return values[np.arange(len(keys)), keys.argmax(axis=1)]


def _standard(values):
    return (values - values[:_N_REFERENCE].mean()) / values[:_N_REFERENCE].std()


# Of the two channels a and b, each [sample, position]. These were written after the search for pooled terms.
UNSEEN_POOLED = {
    "sum of cubes": lambda a, b: (a**3 - 0.5 * b).sum(1),
    "sum of minima": lambda a, b: minimum(a, 0.6 * b + 0.2).sum(1),
    "lagged products": lambda a, b: (a[:, :-5] * a[:, 5:]).sum(1),
    "curvature": lambda a, b: abs(b[:, :-2] - 2 * b[:, 1:-1] + b[:, 2:]).max(1),
    "wide motif": lambda a, b: (1.1 * b[:, :-9] + 0.6 * a[:, 3:-6] - b[:, 6:-3] + 0.8 * a[:, 9:]).min(1),
    "before the trough": lambda a, b: _at_largest(-b[:, 2:], a[:, :-2] + 0.5 * b[:, :-2]),
    "either motif": lambda a, b: maximum((a[:, :-1] - b[:, 1:]).max(1), (b[:, :-3] + a[:, 3:]).max(1)),
    "selection times sum": lambda a, b: _at_largest(b, a) * _standard(a.clip(0).sum(1)),
    "gated minimum": lambda a, b: (b[:, 17] > 0.2) * _standard((a[:, :-1] * b[:, 1:]).min(1)),
    "ratio": lambda a, b: abs(a).sum(1) / (b**2).sum(1),
    "bumps": lambda a, b: exp(-6 * ((a - 0.2) ** 2 + b**2)).sum(1),
    "peak and two inputs": lambda a, b: _standard((a - 0.8 * b).max(1)) + sin(3 * a[:, 4]) + b[:, 30],
}


def of_unseen_pooled(name, x):
    """The posterior. Its log-odds have a standard deviation of 2 on a fixed reference sample."""
    reference = np.random.default_rng(0).uniform(-1, 1, (_N_REFERENCE, *x.shape[1:]))
    values = UNSEEN_POOLED[name](*np.concatenate([reference, x]).transpose(2, 0, 1))
    return expit(2 * _standard(values)[len(reference) :])
