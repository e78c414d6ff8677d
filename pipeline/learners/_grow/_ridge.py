"""Logistic regression on all inputs at once, with a ridge penalty of strength alpha.

Where many inputs each matter a little and rows are few, no single term gains its complexity penalty, but all of them
together do.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import expit, logit

from pipeline.learners._grow._backend import deviance, labels_and_weights
from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._sample import Sample
from pipeline.splines import STEP, Composition, Factor, summed

_FEWEST_INPUTS = 12
_ROWS_PER_INPUT = 100  # with more, the search finds whatever matters
_MOST_WORK = 2**35  # rows times inputs squared
_ALPHAS = 10 ** np.arange(3, -2, -0.5)
_NEWTON_STEPS = 8
_CONVERGED = 1e-3
_COMPLEXITY_PENALTY = 10.0  # noise variances, so that it never replaces a short model for nothing


def ridge(sample: Sample, budget: SizeBudget) -> Fit | None:
    """The regression as a fit, or None where it is not worth trying or exceeds the budget.

    Its leave-one-out deviance chooses alpha, and is the basis of its score.
    """
    n_rows, n_inputs = sample.n_rows, len(sample.varying)
    if n_inputs < _FEWEST_INPUTS or n_rows > min(_ROWS_PER_INPUT * n_inputs, _MOST_WORK / n_inputs**2):
        return None
    if not 0 < sample.mean < 1 or not budget.allows(_linear(sample, np.ones(1 + n_inputs))):
        return None
    x = np.hstack([batch.inputs[sample.varying] for batch in sample.batches])
    (y, weights), centres, spreads = labels_and_weights(sample.batches), x.mean(axis=1), x.std(axis=1)
    design = np.vstack([np.ones(n_rows), (x - centres[:, None]) / spreads[:, None]])
    least, best = math.inf, np.zeros(len(design))
    for coefficients, left_out in _path(design, y, weights):
        if not (score := deviance(left_out, y, sample.bounds, weights)) < least:
            break
        least, best = score, coefficients
    slopes = best[1:] / spreads
    model = _linear(sample, np.append(best[0] - slopes @ centres, slopes))
    return Fit(model, sample).scored(least + _COMPLEXITY_PENALTY)


def _path(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each alpha the coefficients, and each row's leave-one-out probability, approximated by one Newton step."""
    w = 1 if weights is None else weights
    coefficients = np.append(logit(np.average(y, weights=weights)), np.zeros(len(design) - 1))
    for alpha in _ALPHAS:
        alphas = np.append(1e-9, np.full(len(design) - 1, alpha))
        for _ in range(_NEWTON_STEPS):
            p = expit(log_odds := coefficients @ design)
            root = cho_factor((design * (w * p * (1 - p))) @ design.T + np.diag(alphas), lower=True)
            step = cho_solve(root, gradient := design @ (w * (y - p)) - alphas * coefficients)
            if step @ gradient < _CONVERGED:
                break
            coefficients = coefficients + step
        reach = w * np.square(solve_triangular(root[0], design, lower=True)).sum(axis=0)
        yield coefficients, expit(log_odds - (y - p) * reach / (1 - p * (1 - p) * reach))


def _linear(sample: Sample, coefficients: np.ndarray) -> Composition:
    """The regression as a composition. Spelled out, a logistic reaches 0 and 1, so a floor keeps it from certainty."""
    model, floor = Composition.constant(sample.seq_len, sample.d_token, 0.0), sample.bounds[0] / 10
    products = [(), *((Factor(variable),) for variable in sample.varying)]
    model = model.with_stage(model.last, summed(zip(products, coefficients.tolist(), strict=True)))
    return model.with_stage(model.new_name, {(): floor, (Factor(model.last, STEP),): 1 - 2 * floor})
