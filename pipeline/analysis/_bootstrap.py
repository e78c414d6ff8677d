"""Intervals from resampling whole seeds.

A figure is computed once for all resamples: it is a vector whose first entry is from the seeds as they are.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from pydantic import BaseModel
from scipy import stats

from pipeline.study import Study

Resampled = Float[np.ndarray, " resample"]

_N_RESAMPLES = 2000
_LEAST_USABLE = 0.95  # of the resamples; in the others a figure may have been zero
_ROUNDING = 1e-10


class Interval(BaseModel):
    """An estimate and its 95% interval, as far as the trials give them."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None


@cache
def resamples(n_units: int, stream: int = 0) -> Float[np.ndarray, "resample unit"]:
    """How often each resample holds each unit. Every figure of a study sees the same resamples of its seeds."""
    drawn = np.random.default_rng(stream).multinomial(n_units, np.full(n_units, 1 / n_units), _N_RESAMPLES)
    return np.vstack([np.ones(n_units), drawn])


class Bootstrap(NamedTuple):
    """A study's resamples. A unit is a seed, or, where seeds take a few functions in turn, all seeds of a function.

    A size with fewer seeds has the first ones. It weighs them as the others do, which keeps what sizes have in common.
    """

    n_units: int

    @classmethod
    def of(cls, study: Study) -> "Bootstrap":
        n_seeds = max(study.n_seeds(n, phase) for n in study.sample_sizes for phase in ("refit", "profile"))
        n_functions = getattr(study.config.task, "draws", None) or 1
        return cls(n_functions if 1 < n_functions < n_seeds else n_seeds)

    def count(self, seeds: Iterable[int]) -> int:
        """The units among these seeds."""
        return len({seed % self.n_units for seed in seeds})

    def mean(self, by_seed: Mapping[int, float]) -> Resampled:
        """A resample that holds none of these seeds gives their plain mean."""
        counts = resamples(self.n_units)[:, [seed % self.n_units for seed in by_seed]]
        counts[~counts.any(axis=1)] = 1
        return counts @ np.array(list(by_seed.values())) / counts.sum(axis=1)


def log_slope(values: Mapping[int, Resampled]) -> Resampled:
    """The least-squares slope of log value on log n. It is not finite where a value is zero."""
    x = np.log(list(values))
    x -= x.mean()
    with np.errstate(divide="ignore", invalid="ignore"):
        return x @ np.log(np.array(list(values.values()))) / (x @ x)


def t_interval(figure: Resampled, n_seeds: int, least_half: float = 0.0, other_error: float = 0.0) -> Interval:
    """The bootstrap's spread, scaled as for a t statistic. Its percentiles would cover far too seldom.

    `other_error` is the SD of an independent error that the resamples share. Where nothing shows any spread, or that
    error has no bound, there is no interval.
    """
    estimate, usable = float(figure[0]), figure[1:][np.isfinite(figure[1:])]
    if not math.isfinite(estimate):
        return Interval()
    if n_seeds < 2 or len(usable) < _LEAST_USABLE * _N_RESAMPLES:
        return Interval(estimate=estimate)
    of_seeds = stats.t.ppf(0.975, n_seeds - 1) * math.sqrt(n_seeds / (n_seeds - 1)) * usable.std()
    half = max(math.hypot(of_seeds, stats.norm.ppf(0.975) * other_error), least_half)
    if not _ROUNDING < half < math.inf:
        return Interval(estimate=estimate)
    return Interval(estimate=estimate, low=estimate - half, high=estimate + half)


def error_of_slope(errors: Mapping[int, float]) -> float:
    """The SD that independent errors in the log values, with these SDs by n, give to `log_slope`."""
    if math.inf in errors.values():
        return math.inf
    x = np.log(list(errors))
    x -= x.mean()
    return float(np.linalg.norm(x * list(errors.values())) / (x @ x))


def half_width_from_scatter(values: Mapping[int, Resampled], over: Collection[int]) -> float:
    """Of the t interval of a regression's slope over some of these sizes, from the scatter of all about their line.

    Each n has a search of its own, so the scatter holds their luck. Two sizes show none, which leaves it unbounded.
    """
    means = {n: value[0] for n, value in values.items() if value[0] > 0}
    if len(means) < 3:
        return math.inf
    x, y = np.log(list(means)), np.log(list(means.values()))
    scatter = math.sqrt(np.sum((y - np.polyval(np.polyfit(x, y, 1), x)) ** 2) / (len(means) - 2))
    return stats.t.ppf(0.975, len(means) - 2) * error_of_slope(dict.fromkeys(over, scatter))
