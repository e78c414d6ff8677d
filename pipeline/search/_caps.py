"""The default sampler's model of the scores: a Gaussian process that knows that sizes are caps.

Usually only one of h and L_n binds, and the other could be anything larger. So most of a space is plateaus, on
which a general sampler spends its trials fitting one model again and again. Here the settings that should give a
known model are passed over, and the others are moved to what they are expected to use, which folds a plateau into
a point.

A setting is a row of logarithms, in the order of `Setting.by_symbol`.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtr, softmax

from pipeline.core import Setting, Sizes
from pipeline.study import Range, Space

Rows = Float[np.ndarray, "setting dimension"]
Values = Float[np.ndarray, " setting"]

_H, _I, _N, _L = range(4)

# The prior. Twenty trials could not estimate it, so it is the same for every task. Lengths are in logarithms, and
# losses in standard deviations of those seen.
_CAPACITY_LENGTH = 0.5
_LENGTHS = np.array([1.0, 1.0, 1.0, 1.0, 3.0, 1.5, *[0.7] * 4])  # of the sizes, the learning rate and the variant
_NOISE = 0.03
_ROOM_BONUS = 0.3  # too few stages or layers can rule a task out, while too many cost little once L_n is given
_LAYER_PRICE = 6  # about the fewest nonzeros that put a layer to work; a stage takes twice that

_N_CANDIDATES = 256  # anywhere, and as many again near the best trials
_N_LEADERS = 3


class Tried(NamedTuple):
    setting: Setting
    loss: float | None  # the logarithm of the score; None while the trial runs
    h_used: int | None = None
    nnz: int | None = None

    def idle(self, sizes: Sizes) -> tuple[bool, bool]:
        """Whether the fit leaves this h unused, and this L_n. A term takes up to a dozen nonzeros."""
        if self.h_used is None or self.nnz is None:
            return False, False
        return self.h_used < sizes.n_heads, 1.1 * self.nnz + 12 <= sizes.max_nonzeros


def propose(space: Space, tried: Sequence[Tried], rng: np.random.Generator) -> Setting | None:
    """The candidate of greatest expected improvement, if any should give a new model. Some trial has finished."""
    finished = sorted((trial for trial in tried if trial.loss is not None), key=lambda trial: trial.loss or 0)
    modelled = finished + [trial for trial in tried if trial.loss is None]
    settings = np.log([_values(trial.setting) for trial in modelled])
    candidates = _candidates(space, settings[: min(len(finished), _N_LEADERS)], rng)
    if not len(candidates := candidates[~_are_known(candidates, tried)]):
        return None
    known, unknown = (_as_used(rows, settings, modelled) for rows in (settings, np.log(candidates)))
    best = candidates[_expected_improvement(known, _standardized(modelled), unknown).argmax()]
    return Setting.from_symbols(dict(zip(space.dimensions(), best.tolist(), strict=True)))


def _values(setting: Setting) -> list[float]:
    return list(setting.by_symbol().values())


def _candidates(space: Space, leaders: Rows, rng: np.random.Generator) -> Rows:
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


def _are_known(candidates: Rows, tried: Sequence[Tried]) -> Bool[np.ndarray, " setting"]:
    """Whether each should give a model that some trial gave.

    A fit stands for all caps from what it used up to its own, and beyond where its own was idle. What it used of I,
    N and d_ff is not recorded, but is no more than the least with which any trial came out the same.
    """
    lows, highs = (np.array([_values(trial.setting) for trial in tried], dtype=float) for _ in range(2))
    alike: dict[object, list[int]] = defaultdict(list)
    for place, trial in enumerate(tried):
        if trial.nnz is not None:
            lows[place, [_H, _L]] = trial.h_used, trial.nnz
            highs[place, np.compress(trial.idle(trial.setting.sizes), [_H, _L])] = np.inf
            alike[trial.loss, trial.nnz, trial.setting.learning_rate].append(place)
    for places in alike.values():
        lows[places] = lows[places].min(axis=0)
    inside = np.ones((len(tried), len(candidates)), bool)
    for low, size, high in zip(lows.T, candidates.T, highs.T, strict=True):
        inside &= (low[:, None] <= size) & (size <= high[:, None])
    return np.asarray(inside.any(axis=0))


def _as_used(rows: Rows, settings: Rows, tried: Sequence[Tried]) -> Rows:
    """The rows with h lowered to what their L_n pays for, L_n to what their h can spend, and N and I likewise.

    The rates of exchange between h and L_n are read from the most similar trials in which one of them was idle.
    """
    used, lowered = np.log([(trial.h_used or 1, trial.nnz or 1) for trial in tried]), rows.copy()
    idle = np.array([trial.idle(trial.setting.sizes) for trial in tried])
    for place, (cap, other) in enumerate([(_H, _L), (_L, _H)]):
        if (witnesses := idle[:, place]).any():
            apart = (rows[:, None] - settings[witnesses]) ** 2
            similarity = softmax(-(8 * apart[..., _I] + 2 * apart[..., _N] + apart[..., other]), axis=1)
            exchange = similarity @ (used[witnesses, place] - settings[witnesses, other])
            lowered[:, cap] = np.minimum(rows[:, cap], rows[:, other] + exchange)
    layers = lowered[:, _L] - np.log(_LAYER_PRICE)
    lowered[:, _N] = np.minimum(rows[:, _N], layers).clip(min=0)
    lowered[:, _I] = np.min([rows[:, _I], rows[:, _N], layers - np.log(2)], axis=0).clip(min=0)
    return lowered


def _standardized(tried: Sequence[Tried]) -> Values:
    """A failure counts as the worst trial. A running one counts as average, which sends the next one elsewhere."""
    losses = np.array([np.nan if trial.loss is None else trial.loss for trial in tried])
    if not len(finite := losses[np.isfinite(losses)]):
        return np.zeros(len(losses))
    losses = np.nan_to_num(losses, nan=finite.mean(), posinf=finite.max() + 0.1)
    distinct = np.unique(losses)  # a model that was met twice is no more typical for that
    return (losses - distinct.mean()) / (distinct.std() + 1e-9)


def _expected_improvement(known: Rows, losses: Values, unknown: Rows) -> Values:
    room, room_of_unknown = (rows[:, _I] + rows[:, _N] for rows in (known, unknown))
    prior, prior_of_unknown = (_ROOM_BONUS * (room.mean() - own) for own in (room, room_of_unknown))
    across = _covariance(unknown, known)
    weights = np.linalg.solve(_covariance(known, known) + _NOISE * np.eye(len(known)), across.T).T
    spread = np.sqrt((1 - (weights * across).sum(axis=1)).clip(min=1e-9))
    z = (losses.min() - prior_of_unknown - weights @ (losses - prior)) / spread
    return spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def _covariance(a: Rows, b: Rows) -> Float[np.ndarray, "a b"]:
    """Half of the variance is put down to capacity alone, so that a trial also speaks for other shapes of its size."""
    apart = (a[:, None] - b) ** 2
    return (_matern(apart[..., _L] / _CAPACITY_LENGTH**2) + _matern(apart @ _LENGTHS[: a.shape[1]] ** -2)) / 2


def _matern(squared_distance: np.ndarray) -> np.ndarray:
    r = np.sqrt(5 * squared_distance)
    return (1 + r + r**2 / 3) * np.exp(-r)
