"""The figure at each n to which a slope is fitted, with the selection made again in every resample."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.analysis._bands import Flaw, read, resampled_estimate, resampled_regret
from pipeline.analysis._bootstrap import Resampled, resampled_mean
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._outcomes import edges
from pipeline.study import SUFFICIENT, Profiles
from pipeline.trial import TrialResult

_USED = {"h": "h_used", "L_n": "nnz"}
_FLAWS: dict[Flaw, str] = {
    "unfinished": "the profile of {} is unfinished",
    "fixed": "{} has one value only",
    "idle": "the cap on {} is not binding",
    "flat": "the profile of {} is flat",
    "edge": "{} is at the edge of its range",
    "floor": "{} is at the edge of its range, which is 1",
    "cut": "a costly or failed setting cuts off the profile of {}",
    "coarse": "the listed values of {} are too far apart",
}
_UNFIT = ("unfinished", "fixed", "idle", "flat")  # a size with no effect would show the slope of its own range


class Figure(NamedTuple):
    value: Resampled | None  # None where there is nothing that a slope may be fitted to
    n_seeds: int
    obstacle: str = ""  # to a verdict
    holds_luck: bool = False  # of a search, which no resample repeats


def figure(name: str, evidence: Evidence) -> Figure:
    if not evidence.winner:
        return Figure(None, 0)
    return _size(name, evidence) if name in _USED else _error(name, evidence)


def mean_error(name: str, trials: Sequence[TrialResult], n_seeds: int, regret: Resampled | float = 1.0) -> Figure:
    """Risks are averaged before any root or logarithm is taken."""
    power = 2 if name == "root_l2" else 1
    by_seed = {trial.seed or 0: trial.metrics[name] ** power for trial in trials if name in trial.metrics}
    if not by_seed:
        return Figure(None, 0)
    value = (resampled_mean(by_seed, n_seeds) * regret) ** (1 / power)
    return Figure(value, len(by_seed), "" if value[0] else "it is exactly zero")


def _size(symbol: str, evidence: Evidence) -> Figure:
    n_seeds = evidence.study.config.seeds
    if not evidence.profiles:
        used = mean_error(_USED[symbol], evidence.refits, n_seeds)
        return used._replace(
            obstacle="without profiles, a search does not show how flat the optimum is", holds_luck=True
        )
    if not (profile := evidence.profiles.of.get(symbol)):
        return Figure(None, 0, _FLAWS["unfinished" if evidence.profiles.owed else "fixed"].format(symbol))
    flaw = read(symbol, profile).flaw
    value = None if flaw in _UNFIT else resampled_estimate(symbol, profile.measured)
    return Figure(value, n_seeds, _FLAWS[flaw].format(symbol) if flaw else _flaw_of_the_best_h(evidence.profiles))


def _error(name: str, evidence: Evidence) -> Figure:
    profiles, study = evidence.profiles, evidence.study
    reselected = profiles.candidates if profiles and study.profiling.reselect else []
    error = mean_error(name, evidence.refits, study.config.seeds, resampled_regret(reselected) if reselected else 1.0)
    return error._replace(obstacle=error.obstacle or _doubt(evidence), holds_luck=not reselected)


def _doubt(evidence: Evidence) -> str:
    """Why the refitted setting may not stand for the best at this n."""
    if not (profiles := evidence.profiles):
        return "a winner is at the edge of the space" if edges(evidence) else ""
    if flaw := _flaw_of_the_best_h(profiles):
        return flaw
    risks = {rung.setting: rung.risk for rung in profiles.candidates}
    if risks.get(profiles.best, math.inf) > SUFFICIENT * min(risks.values()):
        return "profile.reselect is off, and the winner is far from the profiles' best"
    return ""


def _flaw_of_the_best_h(profiles: Profiles) -> str:
    """The errors and the caps are measured there."""
    flaw = read("h", profiles.of["h"]).flaw
    return _FLAWS[flaw].format("h") if flaw else ""
