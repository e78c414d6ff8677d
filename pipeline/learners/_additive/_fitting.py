"""Choosing an additive model's effects, and writing its log-odds as a sum of hinge terms."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize_scalar

from pipeline.core import Dataset
from pipeline.learners._additive._effects import Effect, Inputs, Kind, coarse_curve, knots_of, main_effects
from pipeline.learners._additive._regression import Regression, deviance, probabilities
from pipeline.splines import Product

_MOST_INTERVALS = 16  # of one input's curve
_INTERVALS_IN_ALL = 400
_PAIR_INTERVALS = 3, 8  # on each side, at least and at most
_PAIR_FEATURES = 800  # in all pairs
_PAIRED_INPUTS = 48
_LEAST_GAIN, _LEAST_FEATURE_GAIN = 3.0, 0.025  # in the held-out deviance
_FIRST_VARIANCE = 2.0  # of the log-odds, from which that of the main effects is tuned
_FIRST_PAIR_SHARE = 0.1  # of the main effects' variance, from which that of the pairs is tuned
_FIRST_ROUNDS, _ROUNDS, _PAIR_ROUNDS = 2, 20, 6  # at most
_LEAST_SHARE_BEFORE_PAIRS = 0.3  # of what the rival explains, which a first fit must
_FIRST_SHORTFALL = 0.2  # what a first fit may lack of that without pairs, where the rival explains all
_DOUBT_WEIGHT = 1.5  # in placing the knots, of the rows on which a first fit is in doubt against all rows alike
_NEGLIGIBLE = 1.0  # the deviance that the effects which are dropped may explain together
_MOST_ROWS = 2**15
_MOST_WORK = 2**37  # rows times features squared times classes
_FEWEST_ROWS = 16
_LOG_SCALE_SPREAD = 0.3  # of the prior on the factor that calibrates the log-odds

Allows = Callable[[Sequence[Product]], bool]
"""Whether log-odds with these terms fit within the sizes."""


class AdditiveModel(NamedTuple):
    terms: list[Product]
    coefficients: Float[np.ndarray, "term label"]
    """Of the log-odds. Those of several classes are near 0 where classes compete."""
    rows: np.ndarray
    """Those that it was fitted to."""
    log_odds: Float[np.ndarray, "row label"]
    optimism: float
    """By how much the training rows' deviance is lower than cross-validation finds it."""


def fit_additive(data: Dataset, allows: Allows, seed: int, rival_deviance: float) -> AdditiveModel | None:
    """None if not even a line in each input is allowed, or if a first fit is too far behind the rival to go on.

    Only a table's has pairs. In a sequence, positions interact through pooled terms.
    """
    x, n_labels = data.x.reshape(len(data), -1), 1 if data.n_classes == 2 else data.n_classes
    n_features = x.shape[1] + min(_INTERVALS_IN_ALL, _MOST_INTERVALS * x.shape[1])
    most_rows = min(_MOST_ROWS, _MOST_WORK // (n_labels * n_features**2))
    rows, has_pairs = np.random.default_rng(seed).permutation(len(data))[:most_rows], data.x.shape[1] == 1
    if len(rows) < _FEWEST_ROWS or not np.ptp(data.y[rows]):
        return None
    x, targets = np.asfortranarray(x[rows], np.float64), data.y[rows, None] == np.arange(data.n_classes)[-n_labels:]
    constant = _Fit(x, [], Regression.constant(1.0 * targets, data.row_weights[rows]))
    if not (effects := _main_effects_within(x, allows)[1]):
        return None
    first = constant.extended(effects, _FIRST_VARIANCE).tuned(_FIRST_ROUNDS).regression
    own, rivals = 1 - np.array([first.deviance, rival_deviance * len(rows) / len(data)]) / constant.regression.deviance
    if own < rivals * (_LEAST_SHARE_BEFORE_PAIRS if has_pairs else 1 - _FIRST_SHORTFALL * max(rivals, 0) ** 2):
        return None
    doubt = ((p := probabilities(first.log_odds)) * (1 - p)).mean(axis=1)
    fit = _best_fit(constant, 1 + _DOUBT_WEIGHT * doubt / doubt.mean(), allows, has_pairs)
    # Pruning keeps the effects that suit these rows, so a cross-validation after it would flatter the model.
    return lean.model(rows, fit.calibration) if (lean := fit.pruned()).effects else None


def _best_fit(constant: "_Fit", knot_weights: np.ndarray, allows: Allows, has_pairs: bool) -> "_Fit":
    """Of lines, of curves, or of those with pairs. Knots lie closer together among the rows that weigh more."""
    knots, effects = _main_effects_within(constant.x, allows, knot_weights)
    fit = constant.extended(effects, _FIRST_VARIANCE).tuned(_ROUNDS)
    if 0 < len(straight := np.flatnonzero(fit.regression.kinds != Kind.curve)) < len(fit.effects):
        fit = _chosen(fit.only(straight).tuned(_FIRST_ROUNDS), fit)
    if has_pairs and (pairs := _pairs_within(fit, knots, allows)):
        paired = fit.extended(pairs, _FIRST_PAIR_SHARE * fit.regression.variances.sum())
        fit = _chosen(fit, paired.tuned(_PAIR_ROUNDS))
    return fit


class _Calibration(NamedTuple):
    scale: float  # of the log-odds
    deviance: float  # of the held-out rows, at that scale


@dataclass(frozen=True)
class _Fit:
    """A regression with a group of coefficients for each effect."""

    x: Inputs
    effects: list[Effect]
    regression: Regression

    def extended(self, more: list[Effect], variance: float) -> "_Fit":
        """With further effects, which start with this prior variance between them."""
        features, kinds = [effect(self.x) for effect in more], [effect.kind for effect in more]
        return _Fit(self.x, self.effects + more, self.regression.with_groups(features, kinds, variance / len(more)))

    def tuned(self, most_rounds: int) -> "_Fit":
        return _Fit(self.x, self.effects, self.regression.tuned(most_rounds))

    def pruned(self) -> "_Fit":
        """Without the effects that are shrunken to nearly nothing. They would only lengthen the formula."""
        weakest_first = np.argsort(strengths := self.regression.strengths)
        return self.only(np.sort(weakest_first[np.cumsum(strengths[weakest_first]) > _NEGLIGIBLE]))

    def only(self, kept: np.ndarray) -> "_Fit":
        return _Fit(self.x, [self.effects[place] for place in kept], self.regression.only(kept))

    @cached_property
    def calibration(self) -> _Calibration:
        """Temperature scaling. Laplace's approximation shrinks too hard where the classes are nearly separable."""
        regression = self.regression
        held_out = regression.held_out_log_odds()

        def penalised(log_scale: float) -> float:
            loss = deviance(np.exp(log_scale) * held_out, regression.targets, regression.weights)
            return loss + (log_scale / _LOG_SCALE_SPREAD) ** 2

        best = minimize_scalar(penalised, bounds=(-1.2, 1.2), method="bounded")
        return _Calibration(float(np.exp(best.x)), float(best.fun))

    def model(self, rows: np.ndarray, calibration: _Calibration) -> AdditiveModel:
        scale, held_out_deviance = calibration
        regression = self.regression.solved(scale)
        coefficients = regression.centred_coefficients()
        sums: dict[Product, np.ndarray] = {(): coefficients[0]}
        for group, effect in enumerate(self.effects):
            own = effect.weights @ coefficients[1:][regression.groups == group]
            sums |= {term: sums.get(term, 0) + row for term, row in zip(effect.terms, own, strict=True)}
        log_odds, optimism = regression.design @ coefficients, held_out_deviance - regression.deviance
        return AdditiveModel(list(sums), np.array(list(sums.values())), rows, log_odds, optimism)


def _chosen(smaller: _Fit, larger: _Fit) -> _Fit:
    """The larger must gain a little for each feature, since its variances were tuned on the held-out rows too."""
    needed = _LEAST_GAIN + _LEAST_FEATURE_GAIN * (len(larger.regression.groups) - len(smaller.regression.groups))
    return larger if larger.calibration.deviance < smaller.calibration.deviance - needed else smaller


def _main_effects_within(
    x: Inputs, allows: Allows, weights: np.ndarray | None = None
) -> tuple[dict[int, np.ndarray], list[Effect]]:
    """With the knots of each input that varies. More rows get more, unless inputs are many or the sizes small."""
    n_curves = int(((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0).sum())
    most = min(round(1.2 * len(x) ** (1 / 3)), _MOST_INTERVALS, _INTERVALS_IN_ALL // max(n_curves, 1))
    for n_intervals in _halved(max(most, 1)):
        knots = {
            place: own for place, values in enumerate(x.T) if len(own := knots_of(values, n_intervals, weights)) > 1
        }
        effects = [effect for variable, own in knots.items() for effect in main_effects(x, variable, own)]
        if allows(_terms_of(effects)):
            return knots, effects
    return {}, []


def _pairs_within(fit: _Fit, knots: dict[int, np.ndarray], allows: Allows) -> list[Effect]:
    """Those of the inputs with the strongest main effects.

    Screening the pairs themselves would pick those that fit the noise best, and the held-out deviance could not tell.
    """
    strengths = 1 + np.bincount([effect.input for effect in fit.effects], fit.regression.strengths, fit.x.shape[1])
    strongest = sorted(knots, key=lambda variable: -strengths[variable])[:_PAIRED_INPUTS]
    ranked = sorted(combinations(strongest, 2), key=lambda pair: -strengths[pair[0]] * strengths[pair[1]])
    # Two categories of one column never meet, so their product would add nothing.
    meeting = [(a, b) for a, b in ranked if not _exclude_each_other(fit.x[:, a], fit.x[:, b])]
    affordable = math.isqrt(_MOST_WORK // fit.regression.targets.size) - len(fit.regression.groups)
    most_features = max(0, min(_PAIR_FEATURES, len(fit.x), affordable))
    n_intervals = int(np.clip(math.isqrt(most_features // max(len(meeting), 1)), *_PAIR_INTERVALS))
    sides = {variable: coarse_curve(fit.x, variable, knots[variable], n_intervals) for variable in strongest}
    sizes = accumulate(sides[a].n_features * sides[b].n_features for a, b in meeting)
    n_pairs = sum(size <= most_features for size in sizes)
    pairs = [sides[a].times(sides[b]) for a, b in meeting[:n_pairs]]
    return next((pairs[:n] for n in _halved(n_pairs) if allows(_terms_of(fit.effects + pairs[:n]))), [])


def _exclude_each_other(first: np.ndarray, second: np.ndarray) -> bool:
    return not ((first > first.min()) & (second > second.min())).any()


def _terms_of(effects: Sequence[Effect]) -> list[Product]:
    return list(dict.fromkeys(term for effect in effects for term in effect.terms))


def _halved(count: int) -> Iterator[int]:
    return (count >> shift for shift in range(count.bit_length()))
