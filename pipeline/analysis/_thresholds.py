"""I and N as thresholds, from studies that each hold one value. The theorem gives these two sizes no exponent."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._outcomes import edges
from pipeline.analysis._series import Figure, mean_error
from pipeline.analysis._slopes import fitted_slope, level
from pipeline.analysis._verdicts import FEWEST_SEEDS
from pipeline.study import SUFFICIENT, Study
from pipeline.trial import TrialResult

Run = tuple[Study, Sequence[TrialResult]]


class Threshold(BaseModel):
    symbol: str
    task: str
    ratios: dict[int, dict[int, Interval]]
    """By value and n: the squared L2 error on fresh seeds, over the least among the values."""
    growth: dict[int, Interval]
    """By value: the slope of that ratio against n."""
    sufficient: int | None
    """The smallest value whose ratio is within 1.5 at every n."""
    stays_within: bool
    """Whether the intervals of its ratios are too, and a larger value was there to beat it."""
    below_falls_behind: bool
    """Whether the ratio of the value below it is shown to grow with n."""
    at_an_edge: list[int]
    """The values whose best h may lie beyond its range, so that they might have done better."""


def thresholds(runs: Sequence[Run]) -> list[Threshold]:
    """One for each group of finished studies that differ in nothing but the value at which they hold I, or N."""
    found = []
    for symbol, field in (("I", "n_copies"), ("N", "n_layers")):
        groups: dict[str, dict[int, Run]] = {}
        for study, results in runs:
            if study.facts.bayes_risk is not None and isinstance(value := getattr(study.config.space, field), int):
                rest = study.config.model_dump_json(exclude={"name": True, "space": {field}})
                groups.setdefault(rest, {})[value] = study, results
        for group in groups.values():
            if len(group) > 1 and not next(iter(group.values()))[0].takes_worst_case:
                found.append(_threshold(symbol, dict(sorted(group.items()))))
    return [threshold for threshold in found if threshold]


def _threshold(symbol: str, by_value: Mapping[int, Run]) -> Threshold | None:
    """All see the same resamples of their seeds, so the ratios are paired."""
    first = next(iter(by_value.values()))[0]
    ratios: dict[int, dict[int, Figure]] = {value: {} for value in by_value}
    at_an_edge: set[int] = set()
    for n in first.sample_sizes:
        evidence = {value: Evidence(*run, n) for value, run in by_value.items()}
        at_an_edge |= {value for value, one in evidence.items() if "h" in edges(one)}
        errors = [mean_error("root_l2", one.refits, one.bootstrap) for one in evidence.values()]
        squares = np.square([error.value for error in errors if error.value is not None and error.value.all()])
        if len(squares) < len(errors):
            return None
        for value, error, square in zip(by_value, errors, squares, strict=True):
            ratios[value][n] = error._replace(value=square / squares.min(axis=0))
    levels = {value: {n: level(one) for n, one in by_size.items()} for value, by_size in ratios.items()}
    growth = {value: fitted_slope(by_size) for value, by_size in ratios.items()}
    within = (value for value in levels if all((one.estimate or 1) <= SUFFICIENT for one in levels[value].values()))
    sufficient = next(within, None)
    below = max((value for value in levels if value < (sufficient or 0)), default=None)
    # A value that is the least in every resample has no interval, and needs none.
    highs = [one.high or 1 for one in levels[sufficient].values()] if sufficient else []
    has_spread = all(one.n_units >= FEWEST_SEEDS for by_size in ratios.values() for one in by_size.values())
    return Threshold(
        symbol=symbol,
        task=first.facts.description,
        ratios=levels,
        growth=growth,
        sufficient=sufficient,
        stays_within=has_spread and sufficient not in (None, max(by_value)) and max(highs) <= SUFFICIENT,
        below_falls_behind=has_spread and bool(below and (growth[below].low or 0) > 0),
        at_an_edge=sorted(at_an_edge),
    )
