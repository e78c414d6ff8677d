"""Log-log slopes over n, beside the theorem's exponents."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from pipeline.analysis._bootstrap import (
    Bootstrap,
    Interval,
    error_of_slope,
    half_width_from_scatter,
    log_slope,
    t_interval,
)
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._series import Figure, figure, mean_error
from pipeline.analysis._verdicts import FEWEST_SEEDS, MARGIN, Verdict, in_words, judge, shortfall, tolerance
from pipeline.study import Study

_LOG_POWERS = {"h": 0, "L_n": 2, "root_l2": 3, "excess_risk": 3}  # of ln n, in Theorem 1
_NEAR, _FAR = 2, 10  # the places of t = 0.01 and t = 0.05 in a task's margin


class Judged(Interval):
    verdict: str
    verdict_code: Verdict
    obstacle: str | None
    """A precondition that failed, whatever the slope is compared with."""


class LocalSlope(Interval):
    between: tuple[int, int]


class AgainstMargin(Judged):
    theory: float
    tolerance: float


class Slope(Judged):
    theory: float | None
    tolerance: float
    theory_with_logs: float | None
    """The slope of the theorem's whole expression over these sizes."""
    verdict_with_logs: str
    verdict_with_logs_code: Verdict
    against_margin: AgainstMargin | None
    """For the excess risk. Hardly anything fails to be faster than an upper bound, while this test is sharp."""
    without_smallest: Judged
    values: dict[int, Interval]
    """What was fitted, by n."""
    local: list[LocalSlope]


def slopes(study: Study, evidence: Sequence[Evidence]) -> dict[str, Slope]:
    return {name: _slope(name, study, {one.n_samples: figure(name, one) for one in evidence}) for name in _LOG_POWERS}


def rival_slopes(study: Study, evidence: Sequence[Evidence]) -> dict[str, Interval]:
    """Of the root L2 error of the theorem's setting and of each baseline, over the sizes at which they ran."""
    rivals = {"theorem": [one.fresh("theorem", one.prescribed) for one in evidence]}
    rivals |= {name: [one.of_baseline(name) for one in evidence] for name in study.config.baselines or ()}
    bootstrap = Bootstrap.of(study)
    fits = {
        name: _fit({some[0].n_samples: mean_error("root_l2", some, bootstrap) for some in trials if some})
        for name, trials in rivals.items()
    }
    return {name: fit for name, fit in fits.items() if fit.estimate is not None}


def _slope(name: str, study: Study, figures: Mapping[int, Figure]) -> Slope:
    fitted = {n: one for n, one in figures.items() if one.value is not None}
    theory = with_logs = None
    if study.facts.bayes_risk is not None:
        constraint = study.config.task.constraint
        theory = constraint.growth_exponent if name in ("h", "L_n") else constraint.rate_exponent
        if len(sizes := list(fitted) if fitted else list(figures)) > 1:
            with_logs = theory + _LOG_POWERS[name] * float(log_slope({n: np.log([n]) for n in sizes})[0])
    against_logs = _judged(name, study, figures, with_logs or theory)
    return Slope(
        **dict(_judged(name, study, figures, theory)),
        theory=theory,
        tolerance=tolerance(name),
        theory_with_logs=with_logs,
        verdict_with_logs=against_logs.verdict,
        verdict_with_logs_code=against_logs.verdict_code,
        against_margin=_against_margin(study, figures, theory) if name == "excess_risk" and theory else None,
        without_smallest=_judged(name, study, dict(list(figures.items())[1:]), theory),
        values={n: _level(one) for n, one in fitted.items()},
        local=[LocalSlope(between=pair, **dict(_fit(fitted, pair))) for pair in pairwise(fitted)],
    )


def _against_margin(study: Study, figures: Mapping[int, Figure], theory: float) -> AgainstMargin | None:
    """If P(|m - 1/2| <= t) rises like t, an error of e in m costs about e² in risk. Other margins get no verdict."""
    shares = study.facts.margin
    if (
        not shares
        or not shares[_NEAR]
        or not 0.75 <= np.log(shares[_FAR] / shares[_NEAR]) / np.log(_FAR / _NEAR) <= 1.25
    ):
        return None
    judged = _judged(MARGIN, study, figures, 2 * theory)
    if judged.verdict_code.has_no_theory:
        return None
    return AgainstMargin(**dict(judged), theory=2 * theory, tolerance=tolerance(MARGIN))


def _fit(figures: Mapping[int, Figure], over: Sequence[int] = ()) -> Interval:
    """Over these sizes, or else over all."""
    known = {n: one.value for n, one in figures.items() if one.value is not None}
    values = {n: known[n] for n in over or known}
    if len(values) < 2:
        return Interval()
    least_half = half_width_from_scatter(known, values) if any(figures[n].holds_luck for n in values) else 0.0
    other_error = error_of_slope({n: figures[n].other_error for n in values})
    return t_interval(log_slope(values), min(figures[n].n_units for n in values), least_half, other_error)


def _level(one: Figure) -> Interval:
    """Symmetric on the log scale, as the plots are."""
    assert one.value is not None
    with np.errstate(divide="ignore"):
        logs = t_interval(np.log(one.value), one.n_units, other_error=one.other_error)
    low, high = (None if end is None else float(np.exp(end)) for end in (logs.low, logs.high))
    return Interval(estimate=float(one.value[0]), low=low, high=high)


def _judged(name: str, study: Study, figures: Mapping[int, Figure], theory: float | None) -> Judged:
    slope = _fit(figures)
    obstacle = _obstacle(figures, slope)
    if theory is None or not study.config.task.within_constraint:
        code = Verdict.unknown_smoothness
    elif study.config.space.departs_from_the_paper:
        code = Verdict.other_variant
    elif study.config.task.kind == "worst_case":
        code = Verdict.task_sets_rate
    elif not study.config.task.exact:
        code = Verdict.smoother_task
    else:
        code = Verdict.not_identifiable if obstacle else judge(name, slope, theory)
    words = in_words(code, name, [n for n, one in figures.items() if one.value is not None], obstacle)
    return Judged(**dict(slope), verdict=words, verdict_code=code, obstacle=obstacle)


def _obstacle(figures: Mapping[int, Figure], slope: Interval) -> str | None:
    begun = {n: one for n, one in figures.items() if one.value is not None or one.obstacle}
    n_units = min((one.n_units for one in begun.values() if one.value is not None), default=FEWEST_SEEDS)
    if lack := shortfall(list(begun), n_units):
        return lack
    if first := next((one.obstacle for one in begun.values() if one.obstacle), None):
        places = [f"{n:,}" for n, one in begun.items() if one.obstacle == first]
        return first if len(places) == len(begun) else f"{first} at n = {'; '.join(places)}"
    return "the seeds give no interval, as too many are zero or all are equal" if slope.low is None else None
