"""The additive model as a rival of the search: its log-odds with a link that the encoder can hold, and its score."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core import Dataset
from pipeline.learners._additive import fit_additive
from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._fit import Fit
from pipeline.splines import Composition, Product, summed, with_exponential

OPTIMISM = 0.5
"""The share of its complexity penalty by which a searched model's deviance is higher on new rows."""
OPTIMISM_OF_A_CLASS = 0.25
"""The same among several classes. It is less, as a boundary is paid for by the classes on both of its sides."""

_PENALTY_PER_LOG_ROW, _FREE_ROWS = 3.5, 60
_PENALTY_PER_TERM = 0.05  # cross-validation does not see that the variances were tuned on its rows
_FLOOR_IN_ROWS = 0.25
_WIDEST_RANGE = 20.0  # of the log-odds under the exponential; below exp(-20.7) a class's estimate is clipped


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

    def log_odds(terms: Sequence[Product], coefficients: np.ndarray) -> Composition:
        model = Composition.constant(seq_len, d_token, 0.0, logistic=data.n_classes == 2)
        return model.with_stage(model.last, summed(zip(terms, coefficients.tolist(), strict=True)))

    def allows(terms: Sequence[Product]) -> bool:
        model = log_odds(terms, np.ones(len(terms)))
        return budget.allows(model if model.logistic else with_exponential(model, _WIDEST_RANGE))

    if not allows([]) or not (additive := fit_additive(data, allows, seed, rival_deviance)):
        return None
    models = [log_odds(additive.terms, own) for own in additive.coefficients.T]
    if data.n_classes > 2:
        low, high = _telling_range(additive.log_odds, _FLOOR_IN_ROWS / len(data))
        models = [with_exponential(model.with_term(model.last, (), -high), high - low) for model in models]
    # The more rows on which a short model ties with it, the likelier that the short one is the truth.
    for_length = _PENALTY_PER_LOG_ROW * math.log(max(len(data) / _FREE_ROWS, 1))
    return Shrunken(models, additive.optimism + for_length + _PENALTY_PER_TERM * len(additive.terms))


def _telling_range(log_odds: np.ndarray, floor: float) -> tuple[float, float]:
    """Clipping the log-odds to it leaves the softmax of these rows as it is, but for probabilities below the floor.

    The likeliest class is far above its lower end, and all others are far below its upper end.
    """
    second, first = np.sort(log_odds, axis=1)[:, -2:].T
    low, high = np.quantile(first, 0.01) + np.log(floor), np.quantile(second, 0.99) - np.log(floor)
    low = min(low, high + np.log(floor))  # where the classes lie far apart, the ends would cross
    excess = max(high - low - _WIDEST_RANGE, 0)
    return float(low + excess / 2), float(high - excess / 2)
