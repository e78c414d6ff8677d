"""The additive model as a rival of the search: its log-odds with a link that the encoder can hold, and its score."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pipeline.core import Dataset
from pipeline.learners._additive import deviance, fit_additive
from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._fit import Fit
from pipeline.splines import EXPONENTIAL_RANGE, Composition, Product, summed, with_exponential

OPTIMISM = 0.5
"""The share of its complexity penalty by which a searched model's deviance is higher on new rows."""
OPTIMISM_OF_A_CLASS = 0.25
"""The same among several classes. It is less, as a boundary is paid for by the classes on both of its sides."""

_PENALTY_PER_LOG_ROW, _FREE_ROWS = 3.5, 60
_PENALTY_PER_TERM = 0.05  # cross-validation does not see that the variances were tuned on its rows
_SCALES, _SHIFTS = 0.85 ** np.arange(14), np.array([0, -2, 2, -4, 4, -6, 6])  # the first wins a tie
_MARGIN = 1.0  # at each end of the exponential's range, for new rows that reach further than the training rows


class Shrunken(NamedTuple):
    models: list[Composition]  # one for two classes, and otherwise one for each
    penalty: float  # what cross-validation adds to the training rows' deviance, and a little for its length


def additive_rival(best: Fit, data: Dataset, budget: SizeBudget, seed: int) -> list[Fit]:
    """Of two classes, if there is one. Its score differs from the search's best as their deviances on new rows do."""
    scale = best.sample.penalty_scale
    if not (additive := shrunken(data, budget, seed, scale * best.score)):
        return []
    fit = Fit(additive.models[0], best.sample)
    return [fit.scored(fit.scaled_deviance + additive.penalty / scale + (1 - OPTIMISM) * best.penalty)]


def shrunken(data: Dataset, budget: SizeBudget, seed: int, rival_deviance: float) -> Shrunken | None:
    """None where the sizes are too small for it, or it is far behind the rival."""
    _, seq_len, d_token = data.x.shape

    def linked(terms: Sequence[Product], coefficients: np.ndarray) -> Composition:
        model = Composition.constant(seq_len, d_token, 0.0, logistic=data.n_classes == 2)
        model = model.with_stage(model.last, summed(zip(terms, coefficients.tolist(), strict=True)))
        return model if model.logistic else with_exponential(model)

    def allows(terms: Sequence[Product]) -> bool:
        return budget.allows(linked(terms, np.ones(len(terms))))

    if not allows([]) or not (additive := fit_additive(data, allows, seed, rival_deviance)):
        return None
    coefficients = additive.coefficients.copy()
    if data.n_classes > 2:
        targets = data.y[additive.rows, None] == np.arange(data.n_classes)
        scale, shift = _scale_and_shift(additive.log_odds, targets, data.row_weights[additive.rows])
        coefficients *= scale
        coefficients[additive.terms.index(())] += shift
    models = [linked(additive.terms, own) for own in coefficients.T]
    # The more rows on which a short model ties with it, the likelier that the short one is the truth.
    for_length = _PENALTY_PER_LOG_ROW * math.log(max(len(data) / _FREE_ROWS, 1))
    return Shrunken(models, additive.optimism + for_length + _PENALTY_PER_TERM * len(additive.terms))


def _scale_and_shift(log_odds: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Those with which the log-odds lose least by being clipped to the range of the exponential.

    The scale is 1 unless the classes are so well separated that two would often tie at an end of the range.
    """

    def clipped(scale: float, shift: float) -> float:
        return deviance((scale * log_odds + shift).clip(_MARGIN - EXPONENTIAL_RANGE, -_MARGIN), targets, weights)

    shifts = _SHIFTS - EXPONENTIAL_RANGE / 2
    return min(product(_SCALES.tolist(), shifts.tolist()), key=lambda pair: round(clipped(*pair), 1))
