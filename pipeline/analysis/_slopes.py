"""Log-log slopes over n, and what may be said of them. docs/method.md gives the reasons."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy import stats

from pipeline.analysis._outcomes import Comparison
from pipeline.study import Study

TOLERANCE = 0.035  # about half the gap between the rates of neighbouring (p, K)
_FEWEST_SIZES = 5
_FEWEST_SEEDS = 5
_NARROWEST_SPAN = 16

# The slopes of h and L_n follow what the winners use, because a cap that is not reached could be anything.
_MEASURED = {"h": "h_used", "L_n": "nnz", "root_l2": "root_l2", "excess_risk": "excess_risk"}


class Slope(BaseModel):
    estimate: float | None
    low: float | None
    high: float | None
    theory: float | None
    verdict: str


def slopes(study: Study, comparisons: Sequence[Comparison]) -> dict[str, Slope]:
    return {name: _slope(name, study, comparisons) for name in _MEASURED}


def fit_slope(n: Sequence[int], values: Sequence[float]) -> tuple[float | None, float | None, float | None]:
    """The least-squares slope of log value on log n, and its 95% t interval where there are three points.

    Each size has a search and data of its own, so the scatter about the line holds the luck of both.
    """
    if len(n) < 2 or min(values) <= 0:
        return None, None, None
    x, y = np.log(n) - np.log(n).mean(), np.log(values) - np.log(values).mean()
    slope = float(x @ y / (x @ x))
    if (freedom := len(n) - 2) == 0:
        return slope, None, None
    half = float(stats.t.ppf(0.975, freedom) * np.sqrt(((y - slope * x) ** 2).sum() / freedom / (x @ x)))
    return slope, slope - half, slope + half


def judge(low: float, high: float, theory: float) -> str:
    """By equivalence. Whether the interval holds the exponent says little: finite-n bias exceeds the noise."""
    if theory - TOLERANCE <= low and high <= theory + TOLERANCE:
        return f"Matches the exponent within ±{TOLERANCE} in this range of n"
    if high < theory - TOLERANCE:
        return "Decays faster than the bound's power; compatible with an upper bound"
    if low > theory + TOLERANCE:
        return "Decays more slowly in this range; this does not contradict Theorem 1"
    return "Inconclusive"


def _slope(name: str, study: Study, comparisons: Sequence[Comparison]) -> Slope:
    measured = [row for row in comparisons if getattr(row.best, _MEASURED[name], None) is not None]
    values = [getattr(row.best, _MEASURED[name]) for row in measured]
    estimate, low, high = fit_slope([row.n_samples for row in measured], values)
    task, is_size = study.config.task, name in ("h", "L_n")
    if study.facts.bayes_risk is None:
        return Slope(estimate=estimate, low=low, high=high, theory=None, verdict="No verdict: p and K are unknown")
    theory = task.constraint.growth_exponent if is_size else task.constraint.rate_exponent
    if not task.exact:
        verdict = "No verdict: the task is smoother than its (p, K)"
    elif obstacle := _obstacle(measured, values):
        verdict = f"Not identifiable: {obstacle}"
    elif is_size:
        verdict = "Not identifiable: a search alone does not show how flat the optimum is"
    else:
        assert low is not None
        assert high is not None
        verdict = judge(low, high, theory)
    return Slope(estimate=estimate, low=low, high=high, theory=theory, verdict=verdict)


def _obstacle(measured: Sequence[Comparison], values: Sequence[float]) -> str | None:
    if len(measured) < _FEWEST_SIZES or measured[-1].n_samples < _NARROWEST_SPAN * measured[0].n_samples:
        return f"too few sizes ({_FEWEST_SIZES} over a factor of {_NARROWEST_SPAN} are needed)"
    if any(row.best and len(row.best.trials) < _FEWEST_SEEDS for row in measured):
        return f"too few seeds ({_FEWEST_SEEDS} are needed)"
    if min(values) <= 0:
        return "it is exactly zero at some size"
    if any(row.edges for row in measured):
        return "a winner is at the edge of the space"
    return None
