"""Private. What a study will run and cost, before any trial. docs/theory.md describes it."""

import math
import random
from collections.abc import Sequence
from itertools import product
from statistics import fmean

from pydantic import BaseModel

from pipeline.analysis import Skipped
from pipeline.baselines import Baseline
from pipeline.core import NO_SIZES, OPEN_SIZES, SYMBOLS, Setting, Sizes
from pipeline.study import Dimension, Range, Study, usual_profile_trials
from pipeline.theory import Constraint, log_covering_bound, vc_bound
from pipeline.trial import Phase

_DRAWS = 400  # settings that stand for a space; one of no more than this is also checked point by point
_SECONDS_PER_TRIAL = 0.15  # for Ray and MLflow
_SECONDS_TO_START = 20  # for Ray, its workers and the report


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
    """Trials that this machine runs at once; None if it cannot run one."""
    wall_seconds: float | None


def plan(study: Study, slots: int | None) -> Plan:
    constraint = study.constraint
    sizes = [_size_plan(study, n) for n in study.sample_sizes]
    trials = sum(sum(size.trials.values()) for size in sizes)
    seconds = sum(size.seconds for size in sizes) + _SECONDS_PER_TRIAL * trials
    return Plan(
        name=study.config.name,
        task=study.facts.description,
        pairs=list(constraint.pairs) if constraint else None,
        growth_exponent=constraint.growth_exponent if constraint else None,
        rate_exponent=constraint.rate_exponent if constraint else None,
        sizes=sizes,
        trials=trials,
        core_seconds=seconds,
        gigabytes=max(size.gigabytes for size in sizes),
        slots=slots,
        wall_seconds=_SECONDS_TO_START + seconds / min(slots, trials) if slots else None,
    )


def _size_plan(study: Study, n: int) -> SizePlan:
    config, prescribed = study.config, study.prescription(n)
    draws, listed, best = [NO_SIZES], [NO_SIZES], NO_SIZES
    if config.learner.has_sizes:
        draws, listed, best = _draws(study, n), _listed(study, n), _likely_best(study, n)
    wanted: list[tuple[Phase, Sizes]] = [("theorem", prescribed)] if prescribed else []
    wanted += [("open", OPEN_SIZES)] if study.open_setting else []
    wanted += [("search", sizes) for sizes in listed]
    skips = {sizes: study.skip(n, sizes) for sizes in (*draws, best, *(sizes for _, sizes in wanted))}
    costs = {sizes: study.cost(n, sizes) for sizes, skip in skips.items() if not skip}
    searched = [costs[sizes].seconds for sizes in draws if sizes in costs]
    has_winner = any(sizes in costs for sizes in (*draws, *listed))
    trials: dict[Phase, int] = {
        "search": study.n_search_trials(n),
        "profile": usual_profile_trials(study, n) * has_winner,
        "refit": config.seeds * has_winner,
        "theorem": config.seeds * (prescribed in costs),
        "open": config.seeds * (OPEN_SIZES in costs),
        "baseline": config.seeds * len(config.baselines or ()),
        "final": int(bool(config.final_fit) and has_winner and n == study.sample_sizes[-1]),
    }
    seconds = (trials["search"] - len(study.open_candidates)) * study.fits_per_search_trial * sum(searched) / len(draws)
    n_open = len(study.open_candidates) * study.fits_per_search_trial + trials["open"]
    seconds += n_open * costs[OPEN_SIZES].seconds if OPEN_SIZES in costs else 0
    seconds += study.cost(study.facts.n_outside_test or n, best).seconds * trials["final"]
    seconds += (trials["profile"] + trials["refit"]) * (costs[best].seconds if best in costs else max(searched or [0]))
    seconds += trials["theorem"] * costs[prescribed].seconds if prescribed in costs else 0
    seconds += config.seeds * sum(_baseline_seconds(study, n, name) for name in config.baselines or ())
    return SizePlan(
        n_samples=n,
        prescription=_prescription(study.constraint, n, study.facts.seq_len) if study.constraint else None,
        space=study.space_at(n).dimensions(),
        trials=trials,
        seconds=seconds,
        gigabytes=max(cost.gigabytes for cost in (study.cost(n, Sizes(1, 1, 1, 1, 1)), *costs.values())),
        skipped=[
            Skipped.of(phase, str(Setting(sizes)) or config.learner.kind, skip)
            for phase, sizes in wanted
            if (skip := skips[sizes])
        ],
        skipped_share=fmean(sizes not in costs for sizes in draws),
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
    space, rng = study.space_at(n), random.Random(0)
    dimensions, axes = space.dimensions(), space.axes()

    def draw(dimension: Dimension, axis: Sequence[float]) -> int:
        if isinstance(dimension, Range) and dimension.log and study.config.search.sampler != "grid":
            return round(dimension.low * (dimension.high / dimension.low) ** rng.random())
        return int(rng.choice(axis))

    return [Sizes(*(draw(dimensions[symbol], axes[symbol]) for symbol in SYMBOLS)) for _ in range(_DRAWS)]


def _likely_best(study: Study, n: int) -> Sizes:
    """For the cost of profiles and refits alone: the prescribed h within its range, and room to use it."""
    axes = study.space_at(n).axes()
    h = min(max((study.constraint or study.config.task.constraint).prescribe(n).n_heads, axes["h"][0]), axes["h"][-1])
    I, N = (axes[symbol][(len(axes[symbol]) - 1) // 2] for symbol in ("I", "N"))
    return Sizes(*map(int, (h, I, N, axes["L_n"][-1], axes["d_ff"][-1])))


def _baseline_seconds(study: Study, n: int, name: Baseline) -> float:
    """Each chooses its own size, so there is no limit to apply, and this serves the total alone."""
    facts = study.facts
    n_inputs = facts.seq_len * facts.d_token
    per_row = {
        "spline": 2e-6 * 3 ** len(facts.active_inputs),
        "neighbours": 7e-5,
        "logistic": 1e-7 * n_inputs,
        "boosting": 5e-7 * n_inputs,
    }
    histograms = 0.1 + 2e-3 * n_inputs if name == "boosting" else 0
    return 0.05 + facts.n_encoders * (histograms + n * (1e-6 + per_row.get(name, 0)))
