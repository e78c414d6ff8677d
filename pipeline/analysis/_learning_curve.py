"""Real data has no known Bayes risk, so its Brier scores are fitted by floor + scale * n^exponent."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from pipeline.analysis._bootstrap import Bootstrap, Interval, Resampled, resamples, t_interval
from pipeline.analysis._evidence import Evidence
from pipeline.trial import TrialResult

_FEWEST_SIZES = 4  # one more than the parameters
_EXPONENTS = np.linspace(-2, -0.02, 397)


class LearningCurve(BaseModel):
    """The floor is where this model's curve would level off, and not the Bayes risk."""

    floor: Interval = Interval()
    exponent: Interval = Interval()
    scale: float | None = None
    resamples_test_data: bool = False
    obstacle: str | None = None
    """Why there is no fit."""


def learning_curve(evidence: Sequence[Evidence]) -> LearningCurve:
    refits = {one.n_samples: one.refits for one in evidence if one.refits}
    if len(refits) < _FEWEST_SIZES:
        return LearningCurve(obstacle=f"a curve with a free floor needs {_FEWEST_SIZES} sizes")
    has_blocks = all(trial.brier_blocks for trials in refits.values() for trial in trials)
    scores = np.column_stack([_brier(trials, evidence[0].bootstrap, has_blocks) for trials in refits.values()])
    floor, scale, exponent = _fit(np.array(list(refits), dtype=float), scores)
    if scale[0] <= 0:
        return LearningCurve(obstacle="the Brier score does not fall with n")
    if exponent[0] in _EXPONENTS[[0, -1]]:
        return LearningCurve(obstacle="no power of n between -2 and 0 describes the Brier scores")
    fewest = min(map(len, refits.values()))
    level = t_interval(floor, fewest)
    return LearningCurve(
        floor=level.model_copy(update={"low": level.low and max(level.low, 0.0)}),
        exponent=t_interval(exponent, fewest),
        scale=float(scale[0]),
        resamples_test_data=has_blocks,
    )


def _brier(trials: Sequence[TrialResult], bootstrap: Bootstrap, has_blocks: bool) -> Resampled:
    """With the seeds resampled, and the blocks of test rows too."""
    mean = bootstrap.mean({trial.seed or 0: trial.value("brier") for trial in trials})
    if not has_blocks:
        return mean
    blocks = np.mean([trial.brier_blocks for trial in trials], axis=0)
    return mean + (resamples(len(blocks), stream=1) - 1) @ blocks / len(blocks)


def _fit(n: np.ndarray, scores: np.ndarray) -> tuple[Resampled, Resampled, Resampled]:
    """Least squares for each resample. Given the exponent the rest is linear, with the floor held at 0 or more."""
    powers = n ** _EXPONENTS[:, None]  # [exponent, size]
    centred = powers - powers.mean(axis=1, keepdims=True)
    scale = scores @ centred.T / (centred**2).sum(axis=1)  # [resample, exponent]
    floor = scores.mean(axis=1, keepdims=True) - scale * powers.mean(axis=1)
    scale, floor = np.where(floor < 0, scores @ powers.T / (powers**2).sum(axis=1), scale), floor.clip(min=0)
    loss = sum((floor + scale * powers[:, size] - scores[:, [size]]) ** 2 for size in range(len(n)))
    rows, best = np.arange(len(scores)), np.argmin(loss, axis=1)
    return floor[rows, best], scale[rows, best], np.where(np.isfinite(scores).all(axis=1), _EXPONENTS[best], np.nan)
