"""Reading a profile: the near-optimal band of h, and the smallest sufficient value of a cap."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Literal

import numpy as np
from jaxtyping import Float
from pydantic import BaseModel

from pipeline.analysis._bootstrap import Bootstrap, Resampled
from pipeline.study import NEAR_OPTIMAL, SUFFICIENT, Profile, Rung

Flaw = Literal["unfinished", "fixed", "idle", "flat", "edge", "floor", "cut", "coarse"]
"""Why a profile does not show where its optimum or threshold is. docs/method.md defines each."""

_WIDEST_STEP = 1.8  # the designed grid's steps are below this, even beside the end of a range
_RESOLVING = 1.5  # a centroid's error falls with this power of the points in its band, on curves h^-2p + h / n

_Ratios = Float[np.ndarray, "resample rung"]


class ProfilePoint(BaseModel):
    value: int
    used: float
    """The mean of what the fits used, for h and L_n; otherwise the value."""
    nnz: float
    root_l2: float
    excess: float
    """The objective's part above the true posterior's, on which the profile is read."""
    seeds: int


class ProfileReading(BaseModel):
    points: list[ProfilePoint]
    estimate: float | None = None
    """For h or `profile.along` the band's centroid, and for a cap the smallest sufficient value."""
    band: tuple[float, float] | None = None
    flaw: Flaw | None


def read(profile: Profile) -> ProfileReading:
    symbol, rungs = profile.symbol, profile.measured
    points = [
        ProfilePoint(
            value=rung.size(symbol),
            used=rung.used(symbol),
            nnz=fmean(trial.nnz or 0 for trial in rung.trials),
            root_l2=rung.mean("root_l2"),
            excess=rung.risk,
            seeds=len(rung.trials),
        )
        for rung in rungs
    ]
    if profile.owed or not rungs:
        return ProfileReading(points=points, flaw="unfinished")
    ratios = _as_measured(rungs)
    near = [point.used for point, ratio in zip(points, ratios, strict=True) if ratio <= NEAR_OPTIMAL]
    flaw = _flaw_of_band(symbol, rungs, ratios) if profile.has_optimum else _flaw_of_cap(symbol, rungs, ratios)
    is_cut = len(rungs) < len(profile.rungs) or (profile.has_optimum and profile.skipped)
    return ProfileReading(
        points=points,
        estimate=float(_estimate(symbol, profile, ratios[None])[0]),
        band=(min(near), max(near)) if profile.has_optimum else None,
        flaw="cut" if flaw == "edge" and is_cut else flaw,
    )


def resampled_estimate(name: str, profile: Profile, bootstrap: Bootstrap) -> Resampled:
    """`name` is the profile's own size, or anything else that its fits record, such as their terms."""
    return _estimate(name, profile, _resampled(profile.measured, bootstrap))


def _estimate(name: str, profile: Profile, ratios: _Ratios) -> Resampled:
    used, walked = (np.array([rung.used(one) for rung in profile.measured]) for one in (name, profile.symbol))
    if profile.has_optimum:
        return _centroid(walked, used, ratios)
    return _crossing(used, ratios) if name == "L_n" else used[(ratios <= SUFFICIENT).argmax(axis=1)]


def grid_error(name: str, profile: Profile) -> float:
    """The SD of an estimate's logarithm that comes from where the grid's points happen to lie. No resample shows it.

    The truth is taken as uniform over a step of the grid, of which each further point in a band resolves a part.
    A band that holds the first point may go on to 1, and one that holds the last without end, unless that is idle.
    """
    rungs = profile.measured
    ratios, used = _as_measured(rungs), [rung.used(name) for rung in rungs]
    x = np.log([1, *used, used[-1]])
    if profile.has_optimum:
        near, least = ratios <= NEAR_OPTIMAL, int(ratios.argmin())
        if near[-1] and not rungs[-1].leaves_idle(profile.symbol):
            return math.inf
        within = abs(x[least + 2] - x[least]) / 2 / near.sum() ** _RESOLVING
        return math.hypot(within, near[0] * x[1] / 2) / math.sqrt(12)
    first = int((ratios <= SUFFICIENT).argmax())
    step = abs(x[first + 1] - x[first])
    return step / math.sqrt(12) * (min(step, 1) if first else 1)  # interpolation resolves a short step


def resampled_regret(candidates: Sequence[Rung], bootstrap: Bootstrap) -> Resampled:
    """The squared L2 error of the setting that each resample would choose, as a multiple of the chosen one's."""
    if candidates[0].members:
        return _regret_of_a_worst_case(candidates, bootstrap)
    keys = _resampled(candidates, bootstrap)
    if second := candidates[0].objective.second:
        keys = np.where(keys <= NEAR_OPTIMAL, [rung.mean(second) for rung in candidates], math.inf)
    squares = np.array([rung.mean("root_l2") ** 2 for rung in candidates]).clip(min=1e-100)[keys.argmin(axis=1)]
    return squares / squares[0]


def _regret_of_a_worst_case(candidates: Sequence[Rung], bootstrap: Bootstrap) -> Resampled:
    """A resample chooses the member too, and what is compared is the excess risk."""
    resampled, measured = [], []
    for rung in candidates:
        risks = np.column_stack([bootstrap.mean(dict(enumerate(member.risks))) for member in rung.members])
        resampled.append(risks.max(axis=1))
        measured.append(risks[0, risks.argmax(axis=1)].clip(min=1e-100))
    chosen = np.take_along_axis(np.array(measured), np.argmin(resampled, axis=0)[None], axis=0)[0]
    return chosen / chosen[0]


def _as_measured(rungs: Sequence[Rung]) -> Float[np.ndarray, " rung"]:
    return _over_the_least(np.array([rung.risk for rung in rungs]))


def _resampled(rungs: Sequence[Rung], bootstrap: Bootstrap) -> _Ratios:
    return _over_the_least(np.column_stack([bootstrap.mean(dict(enumerate(rung.risks))) for rung in rungs]))


def _over_the_least(risks: np.ndarray) -> np.ndarray:
    """Exact fits tie."""
    risks = risks.clip(min=1e-100)
    return risks / risks.min(axis=-1, keepdims=True)


def _centroid(walked: np.ndarray, used: np.ndarray, ratios: _Ratios) -> Resampled:
    """The optimum is flat, so its argmin is noisy. Each point weighs by its depth in the band and its width."""
    order = np.argsort(walked)
    x = np.log(walked[order])
    widths = np.gradient(x) if np.ptp(x) else np.ones(len(x))
    weights = (NEAR_OPTIMAL - ratios[:, order]).clip(min=0) * widths.clip(min=1e-9)
    return np.exp(weights @ np.log(used[order]) / weights.sum(axis=1))


def _crossing(used: np.ndarray, ratios: _Ratios) -> Resampled:
    """Where the profile first comes down to sufficient, interpolated on the log-log scale."""
    x, y, rows = np.log(used), np.log(ratios / SUFFICIENT), np.arange(len(ratios))
    first = (y <= 0).argmax(axis=1)
    before = (first - 1).clip(min=0)
    above, below = y[rows, before], y[rows, first]
    share = np.divide(above, above - below, out=np.zeros(len(y)), where=first > 0)
    return np.exp(x[before] + share * (x[first] - x[before]))


def _flaw_of_band(symbol: str, rungs: Sequence[Rung], ratios: np.ndarray) -> Flaw | None:
    """Of a worst case only the least is read, so its band is that one point."""
    is_worst_case = bool(rungs[0].members)
    near = ratios <= (1 if is_worst_case else NEAR_OPTIMAL)
    if len(rungs) == 1:
        return "fixed"
    if near[-1]:
        return "idle" if rungs[-1].leaves_idle(symbol) else "flat" if near.all() else "edge"
    if near[0]:
        return "floor" if rungs[0].size(symbol) == 1 or rungs[0].size("h") == 1 < rungs[-1].size("h") else "edge"
    steps = (pair for place, pair in enumerate(pairwise(rungs)) if near[place] or near[place + 1])
    return "coarse" if not is_worst_case and any(_is_coarse(symbol, *pair) for pair in steps) else None


def _flaw_of_cap(symbol: str, rungs: Sequence[Rung], ratios: np.ndarray) -> Flaw | None:
    if len(rungs) == 1:
        return "fixed"
    if first := int((ratios <= SUFFICIENT).argmax()):
        return "coarse" if symbol == "L_n" and _is_coarse(symbol, rungs[first - 1], rungs[first]) else None
    if rungs[0].leaves_idle(symbol):
        return "idle"
    if ratios.max() <= NEAR_OPTIMAL:
        return "flat"
    # That one stage or one layer suffices is an answer. A slope through an L_n of 1 would be none.
    return "edge" if rungs[0].size(symbol) > 1 else "floor" if symbol == "L_n" else None


def _is_coarse(symbol: str, lower: Rung, upper: Rung) -> bool:
    """Across a wide step the estimate sticks to a listed value, and so follows the list and not the learner."""
    return upper.used(symbol) > max(_WIDEST_STEP * lower.size(symbol), lower.size(symbol) + 1)
