"""Logistic regression on all inputs at once, shrunk towards the constant.

Where many inputs each matter a little and rows are few, no term earns its price, but all of them together do.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import expit, logit

from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._room import Room
from pipeline.learners._grow._sample import Sample
from pipeline.splines import STEP, Composition, Factor, summed

_FEWEST_INPUTS = 12
_ROWS_PER_INPUT = 100  # with more, whatever matters earns its price
_MOST_WORK = 2**35  # rows times inputs squared
_PENALTIES = 10 ** np.arange(3, -2, -0.5)
_NEWTON_STEPS = 8
_CONVERGED = 1e-3
_PRICE = 10.0  # noise variances, so that it never replaces a short model for nothing


def ridge(sample: Sample, room: Room) -> Fit | None:
    """Scored by its leave-one-out deviance, which also chooses the penalty."""
    n_rows, n_inputs = sample.n_rows, len(sample.varying)
    if n_inputs < _FEWEST_INPUTS or n_rows > min(_ROWS_PER_INPUT * n_inputs, _MOST_WORK / n_inputs**2):
        return None
    if not 0 < sample.mean < 1 or not room.holds(_linear(sample, np.ones(1 + n_inputs))):
        return None
    x = np.hstack([inputs[sample.varying] for inputs, _ in sample.parts])
    y, centres, spreads = np.concatenate([y for _, y in sample.parts]), x.mean(axis=1), x.std(axis=1)
    design = np.vstack([np.ones(n_rows), (x - centres[:, None]) / spreads[:, None]])
    least, best = math.inf, np.zeros(len(design))
    for coefficients, left_out in _path(design, y):
        if not (deviance := sample.deviance(left_out, y)) < least:
            break
        least, best = deviance, coefficients
    slopes = best[1:] / spreads
    return Fit(_linear(sample, np.append(best[0] - slopes @ centres, slopes)), sample).scored(least + _PRICE)


def _path(design: np.ndarray, y: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each penalty the coefficients, and each row's probability after one Newton step away from that row."""
    coefficients = np.append(logit(y.mean()), np.zeros(len(design) - 1))
    for penalty in _PENALTIES:
        penalties = np.append(1e-9, np.full(len(design) - 1, penalty))
        for _ in range(_NEWTON_STEPS):
            p = expit(log_odds := coefficients @ design)
            root = cho_factor((design * (p * (1 - p))) @ design.T + np.diag(penalties), lower=True)
            step = cho_solve(root, gradient := design @ (y - p) - penalties * coefficients)
            if step @ gradient < _CONVERGED:
                break
            coefficients = coefficients + step
        reach = np.square(solve_triangular(root[0], design, lower=True)).sum(axis=0)
        yield coefficients, expit(log_odds - (y - p) * reach / (1 - p * (1 - p) * reach))


def _linear(sample: Sample, coefficients: np.ndarray) -> Composition:
    """Spelled out, a logistic reaches 0 and 1. The floor keeps it from being sure of a mistake."""
    model, floor = Composition.constant(sample.seq_len, sample.d_token, 0.0), sample.bounds[0] / 10
    products = [(), *((Factor(variable),) for variable in sample.varying)]
    model = model.with_stage(model.last, summed(zip(products, coefficients.tolist(), strict=True)))
    return model.with_stage(model.new_name, {(): floor, (Factor(model.last, STEP),): 1 - 2 * floor})
