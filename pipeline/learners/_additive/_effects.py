"""The effects of which an additive model is the sum. Each is a few hinge terms with a prior on their coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from typing import Self

import numpy as np
from jaxtyping import Float

from pipeline.splines import LINE, RISE, Factor, Product

Inputs = Float[np.ndarray, "sample input"]

_NEAREST_KNOTS = 1e-3  # standard deviations; nearer ones would need huge coefficients that cancel
_REACH = 0.3  # the share of an input's knots over which a curve's slope stays alike
_ROUGHNESS = 0.25  # what a single interval's slope varies on its own, as a share of the smooth part


class Kind(IntEnum):
    """Effects of one kind are expected to be of about one size."""

    indicator = 0
    line = 1
    curve = 2
    pair = 3


@dataclass(frozen=True)
class Effect:
    """Features whose coefficients are independent under the prior, and have the same variance.

    Each feature is a weighted sum of the terms, the first of which is the constant.
    """

    kind: Kind
    terms: Sequence[Product]
    weights: Float[np.ndarray, "term feature"]

    @property
    def n_features(self) -> int:
        return self.weights.shape[1]

    @property
    def input(self) -> int:
        return self.terms[1][0].variable

    def __call__(self, x: Inputs) -> Float[np.ndarray, "sample feature"]:
        return values_of(self.terms, x) @ self.weights

    def times(self, other: Self) -> "Effect":
        terms = [first + second for first, second in product(self.terms, other.terms)]
        return Effect(Kind.pair, terms, np.kron(self.weights, other.weights))


def values_of(terms: Sequence[Product], x: Inputs) -> Float[np.ndarray, "sample term"]:
    values = np.ones((len(terms), len(x)))
    for row, term in zip(values, terms, strict=True):
        for variable, shape, knot, *_ in term:
            row *= x[:, variable] if shape == LINE else np.maximum(x[:, variable] - knot, 0)
    return values.T


def knots_of(values: np.ndarray, n_intervals: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Weighted quantiles, from the least value to the largest. A frequent value counts for one interval at most."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) > n_intervals + 1:
        counts = np.bincount(places, weights)
        shares = np.minimum(counts, counts.sum() / n_intervals)
        ranks = np.cumsum(shares) - shares / 2
        among = np.interp(np.linspace(ranks[0], ranks[-1], n_intervals + 1), ranks, np.arange(len(ranks)))
        distinct = distinct[np.unique(among.round().astype(int))]
    return distinct[np.diff(distinct, prepend=-np.inf) > _NEAREST_KNOTS * values.std()]


def main_effects(x: Inputs, variable: int, knots: np.ndarray) -> list[Effect]:
    """A straight line, and a curve if there are knots to bend at."""
    line, values = [(), (Factor(variable),)], x[:, variable]
    if np.isin(values, knots[[0, -1]]).all():
        # Not standardised: a rare category is no likelier to have a large effect than a common one.
        return [Effect(Kind.indicator, line, np.array([[-values.mean()], [1]]) * 2 / np.ptp(knots))]
    straight = Effect(Kind.line, line, np.array([[-values.mean()], [1]]) / values.std())
    return [straight, _curve(x, variable, knots, _ROUGHNESS)] if len(knots) > 2 else [straight]


def coarse_curve(x: Inputs, variable: int, knots: np.ndarray, n_intervals: int) -> Effect:
    """One side of a pair. Its knots are among the main effect's, so that the two share hidden units."""
    kept = np.unique(np.linspace(0, len(knots) - 1, n_intervals + 1).round().astype(int))
    return _curve(x, variable, knots[kept], 0) if len(kept) > 2 else main_effects(x, variable, knots)[0]


def _curve(x: Inputs, variable: int, knots: np.ndarray, roughness: float) -> Effect:
    """A polyline of mean 0 and prior variance 1, which rises alike over neighbouring intervals.

    The intervals hold equal shares of the rows, so the prior is the same for an input and for its logarithm.
    """
    n = len(knots) - 1
    places = np.arange(n) / n
    covariance = np.exp(-abs(places[:, None] - places) / _REACH) + roughness * n * np.eye(n)
    slopes = np.linalg.cholesky(covariance) / np.diff(knots)[:, None]
    terms = [(Factor(variable),), *((Factor(variable, RISE, knot),) for knot in knots[1:-1].tolist())]
    bends = np.diff(slopes, axis=0, prepend=0)
    features = values_of(terms, x) @ bends
    weights = np.vstack([-features.mean(axis=0), bends]) / np.sqrt(features.var(axis=0).sum())
    return Effect(Kind.curve, [(), *terms], weights)
