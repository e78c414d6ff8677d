"""One study against another: whether their errors fall alike, and how far apart they end."""

import math

from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._summary import Summary
from pipeline.analysis._verdicts import ERROR_TOLERANCE, Verdict, in_words, side

_VERDICTS = {
    0: (Verdict.matches, f"The same slope within ±{ERROR_TOLERANCE}"),
    -1: (Verdict.decays_faster, "Decays faster in this range"),
    1: (Verdict.decays_slower, "Decays more slowly in this range"),
    None: (Verdict.inconclusive, "Inconclusive"),
}


class Contrast(BaseModel):
    """Of root L2 errors. The studies are taken as independent."""

    slope_difference: Interval
    verdict: str
    verdict_code: Verdict
    n_samples: int | None
    """The largest size that both have."""
    error_ratio: Interval


def contrast(summary: Summary, reference: Summary) -> Contrast:
    ours, theirs = summary.slopes["root_l2"], reference.slopes["root_l2"]
    apart = difference(ours, theirs)
    if not ours.values or not theirs.values:
        code, verdict = Verdict.unknown_smoothness, "No verdict: a study has no L2 errors"
    elif summary.worst_case or reference.worst_case:
        code, verdict = Verdict.other_quantity, in_words(Verdict.other_quantity, "root_l2", [])
    elif ours.values.keys() != theirs.values.keys():
        code, verdict, apart = (
            Verdict.not_identifiable,
            "Not identifiable: the studies have different sizes",
            Interval(),
        )
    elif obstacle := ours.obstacle or theirs.obstacle:
        code, verdict = Verdict.not_identifiable, f"Not identifiable: {obstacle}"
    else:
        code, verdict = _VERDICTS[side(apart, 0, ERROR_TOLERANCE)]
    n = max(ours.values.keys() & theirs.values.keys(), default=None)
    ratio = _exp(difference(_log(ours.values[n]), _log(theirs.values[n]))) if n else Interval()
    return Contrast(slope_difference=apart, verdict=verdict, verdict_code=code, n_samples=n, error_ratio=ratio)


def difference(first: Interval, second: Interval) -> Interval:
    if first.estimate is None or second.estimate is None:
        return Interval()
    estimate = first.estimate - second.estimate
    if first.high is None or second.high is None:
        return Interval(estimate=estimate)
    half = math.hypot(first.high - first.estimate, second.high - second.estimate)
    return Interval(estimate=estimate, low=estimate - half, high=estimate + half)


def _log(interval: Interval) -> Interval:
    return Interval(**{name: math.log(value) for name, value in interval if value})


def _exp(interval: Interval) -> Interval:
    return Interval(**{name: math.exp(value) for name, value in interval if value is not None})
