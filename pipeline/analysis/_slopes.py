"""Log-log slopes over n, beside the theorem's exponents."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from pipeline.analysis._bootstrap import (
    Interval,
    error_of_slope,
    half_width_from_scatter,
    log_slope,
    t_interval,
)
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._series import Figure, error_ratio, figure, mean_error
from pipeline.analysis._verdicts import (
    FEWEST_SEEDS,
    MARGIN,
    SIZES,
    Verdict,
    in_words,
    judge,
    shortfall,
    side,
    tolerance,
)
from pipeline.study import Study

_LOG_POWERS = {"h": 0, "d_ff": 0, "terms": 0, "L_n": 2, "root_l2": 3, "excess_risk": 3}  # of ln n, in Theorem 1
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
    figures = {name: {one.n_samples: figure(name, one) for one in evidence} for name in _quantities(study, evidence)}
    if study.takes_worst_case and (doubt := _doubt_about_the_family(study, evidence)):
        worst = figures["excess_risk"]
        worst |= {n: one._replace(obstacle=one.obstacle or doubt) for n, one in worst.items()}
    return {name: _slope(name, study, by_size) for name, by_size in figures.items()}


def _quantities(study: Study, evidence: Sequence[Evidence]) -> list[str]:
    """Where h counts real heads, the terms are what the proof's h stands for."""
    has_terms = any(one.profiles and one.winner and one.winner.terms is not None for one in evidence)
    applies = {"d_ff": study.profiling.along != "h", "terms": has_terms and study.config.learner.h_counts == "head"}
    return [name for name in _LOG_POWERS if applies.get(name, True)]


def _doubt_about_the_family(study: Study, evidence: Sequence[Evidence]) -> str:
    constant = rival_slopes("excess_risk", evidence).get("constant", Interval())
    where = side(constant, study.config.task.constraint.rate_exponent, tolerance("excess_risk"))
    return "" if where else "the constant is not shown to fail on this family"


def rival_slopes(name: str, evidence: Sequence[Evidence]) -> dict[str, Interval]:
    """Of this error of the theorem's setting and of each baseline, over the sizes at which they ran."""
    figures: dict[str, dict[int, Figure]] = defaultdict(dict)
    for one in evidence:
        for rival, trials in one.rivals.items():
            figures[rival][one.n_samples] = mean_error(name, trials, one.bootstrap)
    return {rival: fit for rival, by_size in figures.items() if (fit := fitted_slope(by_size)).estimate is not None}


def error_ratios(evidence: Evidence) -> dict[str, Interval]:
    """Each rival's root L2 error over the best setting's. In a worst case they have different posteriors."""
    rivals = {} if evidence.study.takes_worst_case else evidence.rivals
    ratios = {name: error_ratio(trials, evidence.refits, evidence.bootstrap) for name, trials in rivals.items()}
    return {name: level(ratio) for name, ratio in ratios.items() if ratio.value is not None}


def _slope(name: str, study: Study, figures: Mapping[int, Figure]) -> Slope:
    fitted = {n: one for n, one in figures.items() if one.value is not None}
    theory = with_logs = None
    if study.facts.bayes_risk is not None:
        constraint = study.config.task.constraint
        theory = constraint.growth_exponent if name in SIZES else constraint.rate_exponent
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
        values={n: level(one) for n, one in fitted.items()},
        local=[LocalSlope(between=pair, **dict(fitted_slope(fitted, pair))) for pair in pairwise(fitted)],
    )


def _against_margin(study: Study, figures: Mapping[int, Figure], theory: float) -> AgainstMargin | None:
    """If P(|m - 1/2| <= t) rises like t, an error of e in m costs about e² in risk. Other margins get no verdict."""
    shares = study.facts.margin
    if (
        not shares
        or study.takes_worst_case
        or not shares[_NEAR]
        or not 0.75 <= np.log(shares[_FAR] / shares[_NEAR]) / np.log(_FAR / _NEAR) <= 1.25
    ):
        return None
    judged = _judged(MARGIN, study, figures, 2 * theory)
    if judged.verdict_code.has_no_theory:
        return None
    return AgainstMargin(**dict(judged), theory=2 * theory, tolerance=tolerance(MARGIN))


def fitted_slope(figures: Mapping[int, Figure], over: Sequence[int] = ()) -> Interval:
    """Over these sizes, or else over all."""
    known = {n: one.value for n, one in figures.items() if one.value is not None}
    values = {n: known[n] for n in over or known}
    if len(values) < 2:
        return Interval()
    least_half = half_width_from_scatter(known, values) if any(figures[n].holds_luck for n in values) else 0.0
    other_error = error_of_slope({n: figures[n].other_error for n in values})
    return t_interval(log_slope(values), min(figures[n].n_units for n in values), least_half, other_error)


def level(one: Figure) -> Interval:
    """Symmetric on the log scale, as the plots are."""
    assert one.value is not None
    with np.errstate(divide="ignore"):
        logs = t_interval(np.log(one.value), one.n_units, other_error=one.other_error)
    low, high = (None if end is None else float(np.exp(end)) for end in (logs.low, logs.high))
    return Interval(estimate=float(one.value[0]), low=low, high=high)


def _judged(name: str, study: Study, figures: Mapping[int, Figure], theory: float | None) -> Judged:
    slope = fitted_slope(figures)
    obstacle = _obstacle(figures, slope)
    if theory is None or not study.config.task.within_constraint:
        code = Verdict.unknown_smoothness
    elif study.config.space.departs_from_the_paper:
        code = Verdict.other_variant
    elif study.config.task.sets_its_rate:
        code = Verdict.task_sets_rate
    elif study.takes_worst_case and name != "excess_risk":
        code = Verdict.other_quantity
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
