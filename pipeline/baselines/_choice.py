"""Choosing a size on validation data."""

import math

import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset
from pipeline.learners import MAX_SPLINE_SIZE, Classifier, Spline

_SIZES_PER_DOUBLING = 4
_PATIENCE = 3
_BRIER_MARGIN = 0.02


def size_grid(largest: int) -> list[int]:
    steps = math.ceil(_SIZES_PER_DOUBLING * math.log2(largest))
    return sorted({round(size) for size in np.geomspace(1, largest, steps + 1)})


def losses(estimates: Float[np.ndarray, "*candidate sample"], validation: Dataset) -> Float[np.ndarray, " *candidate"]:
    """The squared L2 error where the posterior is known, else the Brier score."""
    target = validation.y if validation.posterior is None else validation.posterior
    return np.square(estimates.clip(0, 1) - target).mean(axis=-1)


def best_spline(learner: Spline, training: Dataset, validation: Dataset) -> Classifier:
    fits: list[Classifier] = []
    scores: list[float] = []
    for size in size_grid(min(len(training), MAX_SPLINE_SIZE)):
        fit = learner.fit_at_most(training, size)
        if fits and fit.nnz == fits[-1].nnz:
            continue
        fits.append(fit)
        scores.append(float(losses(fit.decision_function(validation.x), validation)))
        # At twice the least squared L2 error, the variance alone exceeds it, and only grows from there.
        margin = _BRIER_MARGIN if validation.posterior is None else min(scores)
        if min(scores[-_PATIENCE:]) > min(scores) + margin:
            break
    return fits[np.argmin(scores)]
