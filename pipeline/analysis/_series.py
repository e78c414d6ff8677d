"""The figure at each n to which a slope is fitted, with the selection made again in every resample."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from pipeline.analysis._bands import Flaw, grid_error, read, resampled_estimate, resampled_regret
from pipeline.analysis._bootstrap import Bootstrap, Resampled
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._outcomes import edges
from pipeline.study import SUFFICIENT, Profiles
from pipeline.tasks import MOST_BUMPS
from pipeline.trial import TrialResult

_USED = {"h": "h_used", "L_n": "nnz", "terms": "terms", "d_ff": "units_needed"}
_FLAWS: dict[Flaw, str] = {
    "unfinished": "the profile of {} is unfinished",
    "fixed": "{} has one value only",
    "idle": "the cap on {} is not binding",
    "flat": "the profile of {} is flat",
    "edge": "{} is at the edge of its range",
    "floor": "{} is at the edge of its range, which is 1",
    "cut": "a costly or failed setting cuts off the profile of {}",
    "coarse": "the values of {} are too far apart, in its list or by profile.per_doubling",
}
_UNFIT = ("unfinished", "fixed", "idle", "flat")  # a size with no effect would show the slope of its own range


class Figure(NamedTuple):
    value: Resampled | None  # None where there is nothing that a slope may be fitted to
    n_units: int  # independent ones: seeds, or functions
    obstacle: str = ""  # to a verdict
    holds_luck: bool = False  # of a search, which no resample repeats
    other_error: float = 0.0  # the SD of its logarithm from what all seeds share: a grid, or the test inputs


def figure(name: str, evidence: Evidence) -> Figure:
    if not evidence.winner:
        return Figure(None, 0)
    return _size(name, evidence) if name in _USED else _error(name, evidence)


def mean_error(
    name: str, trials: Sequence[TrialResult], bootstrap: Bootstrap, regret: Resampled | float = 1.0
) -> Figure:
    """Risks are averaged before any root or logarithm is taken."""
    power = 2 if name == "root_l2" else 1
    by_seed = {trial.seed or 0: trial.metrics[name] ** power for trial in trials if name in trial.metrics}
    if not by_seed:
        return Figure(None, 0)
    value, n_units = (bootstrap.mean(by_seed) * regret) ** (1 / power), bootstrap.count(by_seed)
    if not value[0]:
        return Figure(value, n_units, "it is exactly zero")
    of_the_inputs = fmean(trial.excess_risk_se or 0 for trial in trials) / value[0] if name == "excess_risk" else 0.0
    return Figure(value, n_units, other_error=of_the_inputs)


def _size(name: str, evidence: Evidence) -> Figure:
    bootstrap = evidence.bootstrap
    n_units = bootstrap.count(range(evidence.study.n_seeds(evidence.n_samples, "profile")))
    if not evidence.profiles:
        used = mean_error(_USED[name], evidence.refits, bootstrap)
        obstacle = "without profiles, a search does not show how flat the optimum is"
        return used._replace(obstacle=obstacle, other_error=math.inf)
    if not (profile := evidence.profiles.of.get("L_n") if name == "L_n" else evidence.profiles.optimum):
        return Figure(None, 0, _FLAWS["unfinished" if evidence.profiles.owed else "fixed"].format(name))
    flaw = read(profile).flaw
    if name == "h" and evidence.study.profiling.along == "d_ff":
        return Figure(None, n_units, "h is held, and d_ff is profiled in its place")
    obstacle = _FLAWS[flaw].format(profile.symbol) if flaw else _flaw_of_the_optimum(evidence.profiles)
    if flaw in _UNFIT:
        return Figure(None, n_units, obstacle)
    # A profile holds the winner's I and N. With a flaw it sticks to a value of its grid, whatever the seeds.
    axes = evidence.study.space_at(evidence.n_samples).axes()
    holds_luck = bool(obstacle or axes["I"][1:] or axes["N"][1:])
    estimate = resampled_estimate(name, profile, bootstrap)
    return Figure(estimate, n_units, obstacle, holds_luck, grid_error(name, profile))


def _error(name: str, evidence: Evidence) -> Figure:
    profiles, study = evidence.profiles, evidence.study
    reselected = profiles.candidates if profiles and study.profiling.reselect else []
    regret = resampled_regret(reselected, evidence.bootstrap) if reselected else 1.0
    error = mean_error(name, evidence.refits, evidence.bootstrap, regret)
    holds_luck = not reselected and study.space_at(evidence.n_samples).n_points > 1
    return error._replace(obstacle=error.obstacle or _doubt(evidence), holds_luck=holds_luck)


def _doubt(evidence: Evidence) -> str:
    """Why the refitted setting may not stand for the best at this n."""
    if not (profiles := evidence.profiles):
        return "a winner is at the edge of the space" if edges(evidence) else ""
    if flaw := _flaw_of_the_optimum(profiles):
        return flaw
    if profiles.chosen.n_bumps in (2, MOST_BUMPS):
        return "the worst number of bumps is at the edge of its ladder"
    risks = {rung.setting: rung.risk for rung in profiles.candidates}
    if risks.get(profiles.best, math.inf) > SUFFICIENT * min(risks.values()):
        return "profile.reselect is off, and the winner is far from the profiles' best"
    return ""


def _flaw_of_the_optimum(profiles: Profiles) -> str:
    """The errors and the caps are measured there."""
    flaw = read(profiles.optimum).flaw
    return _FLAWS[flaw].format(profiles.optimum.symbol) if flaw else ""


def error_ratio(trials: Sequence[TrialResult], reference: Sequence[TrialResult], bootstrap: Bootstrap) -> Figure:
    """Of their root L2 errors, paired on the seeds that both have."""
    seeds = {one.seed for one in trials} & {one.seed for one in reference}
    ours, theirs = (
        mean_error("root_l2", [one for one in some if one.seed in seeds], bootstrap) for some in (trials, reference)
    )
    if ours.value is None or theirs.value is None or not theirs.value.all():
        return Figure(None, 0)
    return ours._replace(value=ours.value / theirs.value)
