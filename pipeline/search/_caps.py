"""The default sampler's model of the scores: a Gaussian process that knows that sizes are caps.

Usually only one of h and L_n binds, and the other could be anything larger. So most of a space is plateaus, on
which a general sampler spends its trials fitting one model again and again. Here each setting is first moved to
the heads and nonzeros that it is expected to use, which folds a plateau into a point.

A setting is a row of logarithms, in the order of `Setting.by_symbol`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtr, softmax

from pipeline.core import Setting
from pipeline.study import Range, Space

Rows = Float[np.ndarray, "setting dimension"]

_H, _I, _N, _L = range(4)

# Distances, in logarithms, over which the score changes markedly: with the nonzeros alone, and with h, I, N, L_n,
# d_ff and the learning rate together. They are the same for every task, as twenty trials could not estimate them.
_CAPACITY_LENGTH = 1.0
_LENGTHS = np.array([2.0, 2.0, 3.0, 2.0, 3.0, 1.5])
# These two are weighed by how well they explain the scores.
_STRETCHES = (1.0, 2.0)
_NOISES = (0.01, 0.1)  # as shares of the scores' variance

_N_CANDIDATES = 256  # anywhere, and as many again near the best trials
_N_LEADERS = 3
_MOST_MODELLED = 200  # the best trials; time grows with the cube


class Tried(NamedTuple):
    setting: Setting
    loss: float | None  # the logarithm of the score; None while the trial runs
    h_used: int | None = None
    nnz: int | None = None

    def covers(self, other: Setting) -> bool:
        """Whether `other` differs only in caps that this fit left idle, and so should give the same model."""
        own, theirs = self.setting.sizes, other.sizes
        if self._leaves_idle_heads(min(own.n_heads, theirs.n_heads)):
            theirs = theirs._replace(n_heads=own.n_heads)
        if self._leaves_idle_nonzeros(min(own.max_nonzeros, theirs.max_nonzeros)):
            theirs = theirs._replace(max_nonzeros=own.max_nonzeros)
        return Setting(theirs, other.learning_rate) == self.setting

    def idle(self) -> tuple[bool, bool]:
        """Of h and L_n."""
        sizes = self.setting.sizes
        return self._leaves_idle_heads(sizes.n_heads), self._leaves_idle_nonzeros(sizes.max_nonzeros)

    def _leaves_idle_heads(self, cap: int) -> bool:
        return self.h_used is not None and self.h_used < cap

    def _leaves_idle_nonzeros(self, cap: int) -> bool:
        """A cap that binds is seldom met exactly, as a term takes up to a dozen nonzeros."""
        return self.nnz is not None and 1.1 * self.nnz + 12 <= cap


def propose(space: Space, tried: Sequence[Tried], rng: np.random.Generator) -> Setting | None:
    """The candidate of greatest expected improvement that no trial covers, if there is one."""
    finished = sorted((trial for trial in tried if trial.loss is not None), key=lambda trial: trial.loss or 0)
    modelled = finished[:_MOST_MODELLED] + [trial for trial in tried if trial.loss is None]
    settings = np.log([list(trial.setting.by_symbol().values()) for trial in modelled])
    candidates = _candidates(space, settings[: min(len(finished), _N_LEADERS)], rng)
    known, unknown = (_as_used(rows, settings, modelled) for rows in (settings, np.log(candidates)))
    improvement = _expected_improvement(known, _standardized(modelled), unknown)
    for row in candidates[np.argsort(-improvement, kind="stable")].tolist():
        setting = Setting.from_symbols(dict(zip(space.dimensions(), row, strict=True)))
        if not any(trial.covers(setting) for trial in tried):
            return setting
    return None


def _candidates(space: Space, leaders: Rows, rng: np.random.Generator) -> Float[np.ndarray, "setting dimension"]:
    """Points of the space, as they are and not as logarithms."""
    near = leaders[rng.integers(len(leaders), size=_N_CANDIDATES)]
    near += rng.normal(0, 0.7, near.shape) * (rng.random(near.shape) < 0.5)
    columns = []
    for wanted, dimension, axis in zip(near.T, space.dimensions().values(), space.axes().values(), strict=True):
        if isinstance(dimension, Range):
            anywhere = rng.uniform(np.log(dimension.low - 0.5), np.log(dimension.high + 0.5), _N_CANDIDATES)
            columns.append(np.exp([*anywhere, *wanted]).round().clip(dimension.low, dimension.high))
        else:
            values = np.array(axis, dtype=float)
            nearest = values[abs(np.log(values) - wanted[:, None]).argmin(axis=1)]
            columns.append(np.concatenate([rng.choice(values, _N_CANDIDATES), nearest]))
    return np.column_stack(columns)


def _as_used(rows: Rows, settings: Rows, tried: Sequence[Tried]) -> Rows:
    """The rows with h lowered to what their L_n pays for, and L_n to what their h can spend.

    Each rate of exchange is read from the most similar trials in which that cap was idle.
    """
    used, lowered = np.log([(trial.h_used or 1, trial.nnz or 1) for trial in tried]), rows.copy()
    idle: Bool[np.ndarray, "trial 2"] = np.array([trial.idle() for trial in tried])
    for place, (cap, other) in enumerate([(_H, _L), (_L, _H)]):
        if (witnesses := idle[:, place]).any():
            apart = (rows[:, None] - settings[witnesses]) ** 2
            similarity = softmax(-(8 * apart[..., _I] + 2 * apart[..., _N] + apart[..., other]), axis=1)
            exchange = similarity @ (used[witnesses, place] - settings[witnesses, other])
            lowered[:, cap] = np.minimum(rows[:, cap], rows[:, other] + exchange)
    return lowered


def _standardized(tried: Sequence[Tried]) -> Float[np.ndarray, " trial"]:
    """A failure counts as the worst trial. A running one counts as average, which sends the next one elsewhere."""
    losses = np.array([np.nan if trial.loss is None else trial.loss for trial in tried])
    if not len(finite := losses[np.isfinite(losses)]):
        return np.zeros(len(losses))
    losses = np.nan_to_num(losses, nan=finite.mean(), posinf=finite.max() + 0.1)
    return (losses - losses.mean()) / (losses.std() + 1e-9)


def _expected_improvement(
    known: Rows, losses: Float[np.ndarray, " trial"], unknown: Rows
) -> Float[np.ndarray, " setting"]:
    improvements, evidences = [], []
    for stretch in _STRETCHES:
        among, across = _covariance(known, known, stretch), _covariance(unknown, known, stretch)
        for noise in _NOISES:
            precision = np.linalg.inv(among + noise * np.eye(len(known)))
            weights = across @ precision
            spread = np.sqrt((1 - (weights * across).sum(axis=1)).clip(min=1e-9))
            z = (losses.min() - weights @ losses) / spread
            improvements.append(spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)))
            evidences.append((np.linalg.slogdet(precision)[1] - losses @ precision @ losses) / 2)
    return softmax(evidences) @ np.array(improvements)


def _covariance(a: Rows, b: Rows, stretch: float) -> Float[np.ndarray, "a b"]:
    """Half of the variance is put down to capacity alone, so that a trial also speaks for other shapes of its size."""
    apart = (a[:, None] - b) ** 2 / stretch**2
    return (_matern(apart[..., _L] / _CAPACITY_LENGTH**2) + _matern(apart @ _LENGTHS[: a.shape[1]] ** -2)) / 2


def _matern(squared_distance: np.ndarray) -> np.ndarray:
    r = np.sqrt(5 * squared_distance)
    return (1 + r + r**2 / 3) * np.exp(-r)
