"""For each sample size: the theorem's sizes, the trials and their cost, and what the limits would skip."""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import get_args

from pydantic import BaseModel

from pipeline.analysis import Skipped
from pipeline.core import NO_SIZES, OPEN_SIZES, SYMBOLS, Setting, Sizes
from pipeline.planning._forecast import Forecast, draw, forecast, replay_of_estimates
from pipeline.planning._power import Pilot, Power, power
from pipeline.study import Dimension, Study
from pipeline.theory import Constraint, log_covering_bound, vc_bound
from pipeline.trial import Phase, TrialResult

_DRAWS = 400  # settings that stand for a space; one of no more than this is also checked point by point


class Prescription(BaseModel):
    """Every unknown constant is 1."""

    theorem_1: dict[str, int]
    theorem_2: dict[str, int]
    remark_1: dict[str, int] | None
    """Theorem 2's sizes at the constant I, where that is known."""
    rate: float
    bound: float
    vc_bound: float
    log_covering_bound: float


class SizePlan(BaseModel):
    n_samples: int
    prescription: Prescription | None
    space: dict[str, int | tuple[int, ...] | Dimension]
    trials: dict[Phase, int]
    seconds: float
    """Of one core, for the fits alone."""
    gigabytes: float
    """Of the largest trial."""
    skipped: list[Skipped]
    """Of a space that is too large to list, only its largest setting."""
    skipped_share: float
    """Of the space, as a search would draw from it at first."""


class Plan(BaseModel):
    name: str
    task: str
    pairs: list[tuple[float, int]] | None
    growth_exponent: float | None
    rate_exponent: float | None
    sizes: list[SizePlan]
    trials: int
    core_seconds: float
    gigabytes: float
    slots: int | None
    """Trials that run at once; None if this machine cannot run one."""
    wall_seconds: float | None
    forecast: Forecast | None
    power: Power | None


def plan(
    study: Study, slots: int | None, pilot: Pilot | None = None, wanted: Mapping[str, float] | None = None
) -> Plan:
    """`wanted` are the half-widths of slopes, by quantity."""
    constraint, alone = study.constraint, replay_of_estimates(study, workers=1)
    sizes = [
        _size_plan(study, n, [one for one in alone.results if study.size_of(one) == n]) for n in study.sample_sizes
    ]
    expected = forecast(study, slots, alone) if slots else None
    return Plan(
        name=study.config.name,
        task=study.facts.description,
        pairs=list(constraint.pairs) if constraint else None,
        growth_exponent=constraint.growth_exponent if constraint else None,
        rate_exponent=constraint.rate_exponent if constraint else None,
        sizes=sizes,
        trials=len(alone.results),
        core_seconds=alone.seconds,
        gigabytes=max(size.gigabytes for size in sizes),
        slots=slots,
        wall_seconds=expected.wall_seconds if expected else None,
        forecast=expected,
        power=power(study, alone.results, pilot, wanted or {}),
    )


def _size_plan(study: Study, n: int, replayed: Sequence[TrialResult]) -> SizePlan:
    config, prescribed = study.config, study.prescription(n)
    draws, listed = (_draws(study, n), _listed(study, n)) if config.learner.has_sizes else ([NO_SIZES], [NO_SIZES])
    wanted: list[tuple[Phase, Sizes]] = [("theorem", prescribed)] if prescribed else []
    wanted += [("open", OPEN_SIZES)] if study.open_setting else []
    wanted += [("search", sizes) for sizes in listed]
    skips = {sizes: study.skip(n, sizes) for sizes in (*draws, *(sizes for _, sizes in wanted))}
    may_run = [Sizes(1, 1, 1, 1, 1), *(sizes for sizes, skip in skips.items() if not skip)]
    return SizePlan(
        n_samples=n,
        prescription=_prescription(study.constraint, n, study.facts.seq_len) if study.constraint else None,
        space=study.space_at(n).dimensions(),
        trials={phase: sum(one.phase == phase for one in replayed) for phase in get_args(Phase)},
        seconds=sum(one.seconds for one in replayed),
        gigabytes=max(study.cost(n, sizes).gigabytes for sizes in may_run),
        skipped=[
            Skipped.of(phase, str(Setting(sizes)) or config.learner.kind, skip)
            for phase, sizes in wanted
            if (skip := skips[sizes])
        ],
        skipped_share=fmean(skips[sizes] is not None for sizes in draws),
    )


def _prescription(constraint: Constraint, n: int, seq_len: int) -> Prescription:
    sizes, n_functions = constraint.prescribe(n), constraint.n_functions
    return Prescription(
        theorem_1=sizes.by_symbol(),
        theorem_2=constraint.approximation_sizes(n).by_symbol(),
        remark_1=constraint.approximation_sizes(n, n_functions).by_symbol() if n_functions else None,
        rate=constraint.rate(n),
        bound=constraint.bound(n),
        vc_bound=vc_bound(sizes, seq_len),
        log_covering_bound=log_covering_bound(sizes, seq_len, radius=1 / n),
    )


def _listed(study: Study, n: int) -> list[Sizes]:
    """Every setting of a small space, or else the largest."""
    axes = study.space_at(n).axes()
    values = [axes[symbol] for symbol in SYMBOLS]
    is_small = math.prod(map(len, values)) <= _DRAWS
    return [Sizes(*map(int, point)) for point in product(*(axis if is_small else axis[-1:] for axis in values))]


def _draws(study: Study, n: int) -> list[Sizes]:
    rng = random.Random(0)
    return [draw(study.space_at(n), study.config.search.sampler, rng).sizes for _ in range(_DRAWS)]
