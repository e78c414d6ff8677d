"""How long a study will take on some number of workers: a replay of the real scheduler on estimated times.

No score is known yet, so they are made up. They only give the search a winner and the profiles a shape, and so the
later trials a likely number and cost.
"""

import math
import random
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial

from pydantic import BaseModel

from pipeline.core import OPEN_SIZES, Setting, Sizes
from pipeline.search import Durations, History, Replay, any_untried, replay
from pipeline.study import Dimension, Range, Sampler, Space, Study
from pipeline.tasks import bump_ladder
from pipeline.trial import TrialResult, TrialSpec

_SECONDS_TO_START = 20  # for Ray and the report
_NO_LIMIT = 2**14  # workers
_MOSTLY = 0.7  # of the time
_NONZEROS_PER_TERM = 4
_ATTEMPTS = 10


class Bottleneck(StrEnum):
    workers = "workers"
    driver = "driver"
    longest_fit = "longest_fit"
    sequence = "sequence"
    """Of the steps that need each other's results."""


class Forecast(BaseModel):
    workers: int
    wall_seconds: float
    busy_share: float
    """Of the workers' time."""
    bottleneck: Bottleneck
    longest_fit_seconds: float
    """With the CPUs that it would be given."""
    least_wall_seconds: float
    """With any number of workers."""
    workers_worth_having: int
    """The work divided by the least time. With so many, both the speed and the use of workers are near their best."""


def forecast(study: Study, workers: int, alone: Replay) -> Forecast:
    """`alone` is the study's replay on one worker."""
    course = alone if workers == 1 else replay_of_estimates(study, workers)
    least = min(course.seconds, replay_of_estimates(study, _NO_LIMIT).seconds)
    longest = max(result.seconds for result in course.results)
    shares = {
        Bottleneck.workers: course.busy / workers / course.seconds,
        Bottleneck.driver: course.driver / course.seconds,
        Bottleneck.longest_fit: longest / course.seconds,
    }
    return Forecast(
        workers=workers,
        wall_seconds=_SECONDS_TO_START + course.seconds,
        busy_share=shares[Bottleneck.workers],
        bottleneck=next((cause for cause, share in shares.items() if share >= _MOSTLY), Bottleneck.sequence),
        longest_fit_seconds=longest,
        least_wall_seconds=_SECONDS_TO_START + least,
        workers_worth_having=max(1, math.ceil(alone.busy / least)),
    )


def replay_of_estimates(study: Study, workers: int, error: Callable[[TrialSpec], float] = lambda spec: 1) -> Replay:
    """`error` gives the factor by which a trial takes longer than its estimate."""
    durations, likely_best = Durations(study), {n: study.likely_best(n) for n in study.sample_sizes}

    def train(spec: TrialSpec) -> TrialResult:
        if spec.skip_note:
            return TrialResult.skipped(spec, "cpu")
        figures = _made_up(spec.sizes, likely_best[study.size_of(spec)])
        if study.takes_worst_case:
            figures |= _of_a_member(spec, figures["excess_risk"], study.config.task.constraint.growth_exponent)
        return TrialResult.of(spec, status="complete", seconds=durations.of(spec) * error(spec), **figures)

    return replay(study, workers, train, lambda study, n: partial(_draw_untried, study, n))


def draw(space: Space, sampler: Sampler, rng: random.Random) -> Setting:
    """As a search does before it has any score."""

    def one(dimension: Dimension, axis: Sequence[float]) -> float:
        if isinstance(dimension, Range) and dimension.log and sampler != "grid":
            return round(dimension.low * (dimension.high / dimension.low) ** rng.random())
        return rng.choice(axis)

    dimensions = space.dimensions()
    return Setting.from_symbols({symbol: one(dimensions[symbol], axis) for symbol, axis in space.axes().items()})


def _draw_untried(study: Study, n_samples: int, history: History, seed: int) -> Setting:
    space, sampler, rng = study.space_at(n_samples), study.config.search.sampler, random.Random(seed)
    untried = (setting for _ in range(_ATTEMPTS) if (setting := draw(space, sampler, rng)) not in history)
    return next(untried, None) or any_untried(space, history, seed)


def _made_up(given: Sizes, best: Sizes) -> dict[str, float]:
    """A bias that falls and a variance that grows with the terms, and a little more for another I or N."""
    sizes = best if given == OPEN_SIZES else given
    terms = max(1, min(sizes.n_heads, sizes.max_nonzeros // _NONZEROS_PER_TERM))
    ratio = terms / max(1, best.n_heads)
    risk = (ratio + 1 / ratio) * (1.2 if (sizes.n_copies, sizes.n_layers) != (best.n_copies, best.n_layers) else 1)
    errors = dict.fromkeys(("misclassification_risk", "excess_risk", "brier", "log_loss", "excess_log_loss"), risk)
    return errors | {"root_l2": math.sqrt(risk), "h_used": terms, "nnz": _NONZEROS_PER_TERM * terms}


def _of_a_member(spec: TrialSpec, risk: float, growth: float) -> dict[str, float]:
    """The worst is taken to have as many bumps as the theorem has heads."""
    worst = min(bump_ladder(per_doubling=2), key=lambda M: abs(M - spec.n_samples**growth))
    ratio = (spec.n_bumps or worst) / worst
    return {"M": spec.n_bumps or worst, "excess_risk": risk * min(ratio, 1 / ratio)}
