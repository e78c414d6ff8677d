"""The designed grids on which the five sizes are profiled around a search's winner. docs/method.md has the method.

A profile grows until its ends are clearly worse than its best point. Its course follows from the finished trials
alone, so the scheduler and the analysis both find it by walking it again.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from pipeline.core import SYMBOLS, Setting
from pipeline.study._objective import Objective
from pipeline.study._selection import NEAR_OPTIMAL
from pipeline.study._study import Skip, Study
from pipeline.trial import TrialResult, TrialSpec, mean_of, on_seeds

# Ratios to the least risk of a profile, as NEAR_OPTIMAL is.
SUFFICIENT = 1.5
_CLEARLY_WORSE = 1.3  # beyond the band by enough that a resample's band, too, is seldom cut off

_FITTED = ("h", "L_n")  # their slopes are fitted, so they get every seed and a grid twice as fine
_OTHER_SEEDS = 3
_USUAL_RUNGS = {"h": 7, "L_n": 4, "I": 1, "N": 2, "d_ff": 2}


@dataclass(frozen=True)
class Rung:
    """One setting, on the profiles' seeds."""

    setting: Setting
    trials: tuple[TrialResult, ...]
    owed: tuple[TrialSpec, ...]
    objective: Objective

    @property
    def risks(self) -> list[float]:
        """Of each seed: the objective's excess over the true posterior's, which by default is the squared L2 error."""
        return [trial.excess(self.objective.measure) for trial in self.trials]

    @cached_property
    def risk(self) -> float:
        """Their mean; infinite until every seed is complete."""
        return math.inf if self.owed else fmean(self.risks)

    def mean(self, name: str) -> float:
        return mean_of(name, self.trials)

    def size(self, symbol: str) -> int:
        return self.setting.sizes.by_symbol()[symbol]

    def used(self, symbol: str) -> float:
        """What the fits used of a size, where that is recorded. A cap that is not reached could have been anything."""
        column = {"h": "h_used", "L_n": "nnz"}.get(symbol, symbol)
        return max(1.0, fmean(getattr(trial, column) or 0 for trial in self.trials))

    def leaves_idle(self, symbol: str) -> bool:
        return self.used(symbol) < self.size(symbol) / 2


@dataclass
class Profile:
    rungs: list[Rung]  # ascending
    skipped: dict[Setting, Skip] = field(default_factory=dict)  # wanted next, and why it cannot be run
    ahead: list[TrialSpec] = field(default_factory=list)  # what may be wanted once the owed trials have ended

    @property
    def owed(self) -> list[TrialSpec]:
        return [spec for rung in self.rungs for spec in rung.owed]

    @property
    def measured(self) -> list[Rung]:
        return [rung for rung in self.rungs if rung.risk < math.inf]


class Profiles:
    """Those of one sample size, as far as its trials have come. `results` are by key."""

    def __init__(self, study: Study, winner: TrialResult, results: Mapping[str, TrialResult]) -> None:
        self._study = study
        self._n_samples = winner.n_samples
        self._results = results
        self._ladders = ladders(study, winner.n_samples)
        self._n_seeds = study.n_seeds(winner.n_samples, "profile")
        self.winner = self._rung(winner.setting, self._n_seeds)
        self.of = {"h": self._heads(winner)}
        if not self.of["h"].owed and (measured := self.of["h"].measured):
            anchor = min(measured, key=lambda rung: rung.risk)
            self.of |= {symbol: self._cap(symbol, anchor) for symbol in SYMBOLS[1:] if self._ladders[symbol][1:]}

    @property
    def owed(self) -> list[TrialSpec]:
        specs = [spec for profile in self.of.values() for spec in profile.owed]
        return list(dict.fromkeys([*specs, *self.winner.owed]))

    @property
    def candidates(self) -> list[Rung]:
        """The settings that were measured on every seed, the winner among them."""
        rungs = [self.winner, *(rung for symbol in _FITTED if symbol in self.of for rung in self.of[symbol].rungs)]
        return list({rung.setting: rung for rung in rungs if rung.risk < math.inf}.values())

    @property
    def best(self) -> Setting:
        """What is refitted. The winner has the luck of its few draws, so the mean over all seeds may choose again."""
        if not self._study.profiling.reselect or not self.candidates:
            return self.winner.setting
        ranked = sorted(self.candidates, key=lambda rung: (rung.risk, rung.setting))
        if not (second := self._study.objective.second):
            return ranked[0].setting
        near = (rung for rung in ranked if rung.risk <= NEAR_OPTIMAL * ranked[0].risk)
        return min(near, key=lambda rung: rung.mean(second)).setting

    def _heads(self, winner: TrialResult) -> Profile:
        """With L_n and d_ff at their largest, or they would bind first and leave h with no optimum."""
        start = _with(winner.setting, L_n=self._ladders["L_n"][-1], d_ff=self._ladders["d_ff"][-1])
        ladder, skipped = self._affordable("h", start)
        if not ladder:
            return Profile([], skipped)
        place = min(bisect_left(ladder, winner.h_used or 1), len(ladder) - 1)
        low, high = max(place - 1, 0), min(place + 1, len(ladder) - 1)
        while True:
            profile = Profile([self._rung(_with(start, h=h), self._n_seeds) for h in ladder[low : high + 1]])
            if profile.owed:
                beyond = [*ladder[high + 1 : high + 2], *ladder[:low][-1:]]
                return Profile(profile.rungs, ahead=self._owed_at(start, "h", beyond))
            if not profile.measured:
                return profile
            first, last = profile.rungs[0], profile.rungs[-1]
            bar = _CLEARLY_WORSE * min(rung.risk for rung in profile.rungs)
            rises = last.risk <= bar and not last.leaves_idle("h")
            wider = max(low - (first.risk <= bar), 0), min(high + rises, len(ladder) - 1)
            if wider == (low, high):
                return Profile(profile.rungs, skipped if rises else {})
            low, high = wider

    def _cap(self, symbol: str, anchor: Rung) -> Profile:
        """From the best h, down to a value that no longer suffices."""
        ladder, skipped = self._affordable(symbol, anchor.setting)
        own, seeds = anchor.size(symbol), _seeds_for(symbol, self._n_seeds)
        ladder = sorted({*ladder, own})
        # L_n and d_ff are far above what is used, so their walks start there. I and N try a larger value too.
        start = {"L_n": anchor.used("L_n"), "d_ff": anchor.size("h")}.get(symbol, own)
        low = max(bisect_left(ladder, min(start, own)) - 1, 0)
        high = low if symbol in ("L_n", "d_ff") else min(ladder.index(own) + 1, len(ladder) - 1)
        while True:
            values = sorted({*ladder[low : high + 1], own})
            profile = Profile([self._rung(_with(anchor.setting, **{symbol: value}), seeds) for value in values])
            if profile.owed:
                return Profile(profile.rungs, ahead=self._owed_at(anchor.setting, symbol, ladder[:low][-1:]))
            bar = SUFFICIENT * min(rung.risk for rung in profile.rungs)
            rises = ladder[high] < own and profile.rungs[high - low].risk > bar
            wider = max(low - (profile.rungs[0].risk <= bar), 0), high + rises
            if wider == (low, high):
                return Profile(profile.rungs, skipped if ladder[-1] == own else {})
            low, high = wider

    def _affordable(self, symbol: str, start: Setting) -> tuple[Sequence[int], dict[Setting, Skip]]:
        """The ladder up to its first value that is too costly, and that setting with the reason."""
        ladder = self._ladders[symbol]
        for place, value in enumerate(ladder):
            setting = _with(start, **{symbol: value})
            if reason := self._study.skip(self._n_samples, setting.sizes):
                return ladder[:place], {setting: reason}
        return ladder, {}

    def _owed_at(self, start: Setting, symbol: str, values: Sequence[int]) -> list[TrialSpec]:
        rungs = [self._rung(_with(start, **{symbol: value}), _seeds_for(symbol, self._n_seeds)) for value in values]
        return Profile(rungs).owed

    def _rung(self, setting: Setting, n_seeds: int) -> Rung:
        specs = on_seeds("profile", self._n_samples, setting, n_seeds)
        found = [self._results.get(spec.key) for spec in specs]
        owed = (spec for spec, result in zip(specs, found, strict=True) if not result)
        return Rung(setting, tuple(filter(None, found)), tuple(owed), self._study.objective)


def ladders(study: Study, n_samples: int) -> dict[str, list[int]]:
    """Each size's grid: powers of 2 or of its root, which owe nothing to the theorem, and the ends of the range."""
    axes, widen, fine = study.space_at(n_samples).axes(), study.profiling.widen, study.profiling.per_doubling
    return {symbol: _ladder(axes[symbol], widen, fine if symbol in _FITTED else 1) for symbol in SYMBOLS}


def usual_profile_trials(study: Study, n_samples: int) -> int:
    """A guess, for before they have run."""
    if not study.is_profiled(n_samples):
        return 0
    grids = ladders(study, n_samples)
    rungs = {symbol: min(usual, len(grids[symbol]) - (symbol != "h")) for symbol, usual in _USUAL_RUNGS.items()}
    n_seeds = study.n_seeds(n_samples, "profile")
    return n_seeds + sum(count * _seeds_for(symbol, n_seeds) for symbol, count in rungs.items())


def _ladder(axis: Sequence[float], widen: float, per_doubling: int) -> list[int]:
    low, high = 1 if widen > 1 else int(axis[0]), math.floor(axis[-1] * widen)
    steps = (round(2 ** (step / per_doubling)) for step in range(per_doubling * high.bit_length()))
    gap = 2 ** (0.5 / per_doubling)  # a rung closer than this to an end would only repeat it
    inner = {value for value in steps if low * gap <= value <= high / gap}
    if isinstance(axis, tuple) and widen == 1:  # a list admits its own values alone
        inner = {int(min(axis, key=lambda listed: abs(math.log(listed / value)))) for value in inner}
    return sorted({low, *inner, high})


def _seeds_for(symbol: str, n_seeds: int) -> int:
    return n_seeds if symbol in _FITTED else min(n_seeds, _OTHER_SEEDS)


def _with(setting: Setting, **sizes: int) -> Setting:
    return Setting.from_symbols(setting.by_symbol() | sizes)
