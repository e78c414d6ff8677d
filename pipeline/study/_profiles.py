"""The designed grids on which the five sizes are profiled around a search's winner. docs/method.md has the method.

A profile grows until its ends are clearly worse than its best point. Its course follows from the finished trials
alone, so the scheduler and the analysis both find it by walking it again.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from pipeline.core import SYMBOLS, Setting
from pipeline.study._objective import Objective
from pipeline.study._selection import NEAR_OPTIMAL
from pipeline.study._study import Skip, Study
from pipeline.tasks import BumpsTask, bump_ladder
from pipeline.trial import TrialResult, TrialSpec, mean_of, on_seeds

# Ratios to the least risk of a profile, as NEAR_OPTIMAL is.
SUFFICIENT = 1.5
_CLEARLY_WORSE = 1.3  # beyond the band by enough that a resample's band, too, is seldom cut off

_OTHER_SEEDS = 3
_USUAL_RUNGS = {"h": 7, "L_n": 4, "I": 1, "N": 2, "d_ff": 2}
_USUAL_OF_A_FAMILY = 4 * 7  # values of h, times members
_COLUMNS = {"h": "h_used", "L_n": "nnz"}  # of what a fit used of a size


@dataclass(frozen=True)
class Rung:
    """One setting, on the profiles' seeds. For a family of posteriors, `trials` are those of its worst member."""

    setting: Setting
    trials: tuple[TrialResult, ...]
    owed: tuple[TrialSpec, ...]
    objective: Objective
    n_bumps: int | None = None
    members: tuple["Rung", ...] = ()  # all that were tried, ascending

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
        return max(1.0, fmean(getattr(trial, _COLUMNS.get(symbol, symbol)) or 0 for trial in self.trials))

    def leaves_idle(self, symbol: str) -> bool:
        return self.used(symbol) < self.size(symbol) / 2


@dataclass
class Profile:
    symbol: str
    has_optimum: bool  # or else it is of a cap, which has a smallest sufficient value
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
        self._first_member = winner.M
        self.winner = self._rung(winner.setting, self._n_seeds)
        self.optimum = self._optimum(winner)
        self.of = {study.profiling.symbol: self.optimum}
        if not self.optimum.owed and (measured := self.optimum.measured):
            anchor = min(measured, key=lambda rung: rung.risk)
            self.of |= {symbol: self._cap(symbol, anchor) for symbol in _caps(study) if self._ladders[symbol][1:]}

    @property
    def owed(self) -> list[TrialSpec]:
        specs = [spec for profile in self.of.values() for spec in profile.owed]
        return list(dict.fromkeys([*specs, *self.winner.owed]))

    @property
    def candidates(self) -> list[Rung]:
        """The settings that were measured on every seed, the winner among them unless h and d_ff are tied."""
        rungs = [self.winner] * (self._study.profiling.along != "both")
        rungs += [rung for symbol in _fitted(self._study) if symbol in self.of for rung in self.of[symbol].rungs]
        return list({rung.setting: rung for rung in rungs if rung.risk < math.inf}.values())

    @property
    def chosen(self) -> Rung:
        """What is refitted. The winner has the luck of its few draws, so the mean over all seeds may choose again."""
        if not self._study.profiling.reselect or not self.candidates:
            return self.winner
        ranked = sorted(self.candidates, key=lambda rung: (rung.risk, rung.setting))
        if not (second := self._study.objective.second):
            return ranked[0]
        near = (rung for rung in ranked if rung.risk <= NEAR_OPTIMAL * ranked[0].risk)
        return min(near, key=lambda rung: rung.mean(second))

    @property
    def best(self) -> Setting:
        return self.chosen.setting

    def _optimum(self, winner: TrialResult) -> Profile:
        """With L_n and d_ff at their largest, or they would bind first and leave h with no optimum.

        A winner may be far from the optimum. So a few seeds can go ahead, and the rest start from their best value.
        """
        symbol, scouts = self._study.profiling.symbol, self._study.profiling.scouts
        start = _with(winner.setting, L_n=self._ladders["L_n"][-1], d_ff=self._ladders["d_ff"][-1])
        used = (winner.h_used if symbol == "h" else winner.units_needed or winner.d_ff) or 1
        if 0 < scouts < self._n_seeds:
            if (scouted := self._walk(start, used, scouts)).owed or not scouted.measured:
                return scouted
            used = min(scouted.measured, key=lambda rung: rung.risk).size(symbol)
        return self._walk(start, used, self._n_seeds)

    def _walk(self, start: Setting, first_value: int, n_seeds: int) -> Profile:
        """A worst case is all but flat in the size, and no slope is read from its band. So it ends at a minimum."""
        symbol, worse = self._study.profiling.symbol, 1 if self._study.takes_worst_case else _CLEARLY_WORSE
        ladder, skipped = self._affordable(symbol, start)
        if not ladder:
            return Profile(symbol, True, [], skipped)
        place = min(bisect_left(ladder, first_value), len(ladder) - 1)
        low, high = max(place - 1, 0), min(place + 1, len(ladder) - 1)
        while True:
            profile = Profile(symbol, True, self._rungs(start, symbol, ladder[low : high + 1], n_seeds))
            if profile.owed:
                beyond = [*ladder[high + 1 : high + 2], *ladder[:low][-1:]]
                return replace(profile, ahead=self._owed_at(start, symbol, beyond, n_seeds))
            if not profile.measured:
                return profile
            first, last = profile.rungs[0], profile.rungs[-1]
            bar = worse * min(rung.risk for rung in profile.rungs)
            rises = last.risk <= bar and not last.leaves_idle(symbol)
            wider = max(low - (first.risk <= bar), 0), min(high + rises, len(ladder) - 1)
            if wider == (low, high):
                return replace(profile, skipped=skipped if rises else {})
            low, high = wider

    def _cap(self, symbol: str, anchor: Rung) -> Profile:
        """From the best h, down to a value that no longer suffices."""
        ladder, skipped = self._affordable(symbol, anchor.setting)
        own, seeds = anchor.size(symbol), _seeds_for(self._study, symbol, self._n_seeds)
        ladder = sorted({*ladder, own})
        # L_n and d_ff are far above what is used, so their walks start there. I and N try a larger value too.
        start = {"L_n": anchor.used("L_n"), "d_ff": anchor.size("h")}.get(symbol, own)
        low = max(bisect_left(ladder, min(start, own)) - 1, 0)
        high = low if symbol in ("L_n", "d_ff") else min(ladder.index(own) + 1, len(ladder) - 1)
        while True:
            values = sorted({*ladder[low : high + 1], own})
            profile = Profile(symbol, False, self._rungs(anchor.setting, symbol, values, seeds))
            if profile.owed:
                return replace(profile, ahead=self._owed_at(anchor.setting, symbol, ladder[:low][-1:], seeds))
            bar = SUFFICIENT * min(rung.risk for rung in profile.rungs)
            rises = ladder[high] < own and profile.rungs[high - low].risk > bar
            wider = max(low - (profile.rungs[0].risk <= bar), 0), high + rises
            if wider == (low, high):
                return replace(profile, skipped=skipped if ladder[-1] == own else {})
            low, high = wider

    def _affordable(self, symbol: str, start: Setting) -> tuple[Sequence[int], dict[Setting, Skip]]:
        """The ladder up to its first value that is too costly, and that setting with the reason."""
        ladder = self._ladders[symbol]
        for place, value in enumerate(ladder):
            setting = self._moved(start, symbol, value)
            if reason := self._study.skip(self._n_samples, setting.sizes):
                return ladder[:place], {setting: reason}
        return ladder, {}

    def _moved(self, start: Setting, symbol: str, value: int) -> Setting:
        is_tied = symbol == "d_ff" and self._study.profiling.along == "both"
        return _with(start, **{symbol: value} | ({"h": value // 2 - 1} if is_tied else {}))

    def _owed_at(self, start: Setting, symbol: str, values: Sequence[int], n_seeds: int) -> list[TrialSpec]:
        return [spec for rung in self._rungs(start, symbol, values, n_seeds) for spec in rung.owed]

    def _rungs(self, start: Setting, symbol: str, values: Sequence[int], n_seeds: int) -> list[Rung]:
        return [self._rung(self._moved(start, symbol, value), n_seeds) for value in values]

    def _rung(self, setting: Setting, n_seeds: int) -> Rung:
        def of_member(n_bumps: int | None) -> Rung:
            specs = on_seeds(replace(TrialSpec.of("profile", self._n_samples, setting), n_bumps=n_bumps), n_seeds)
            found = [self._results.get(spec.key) for spec in specs]
            owed = (spec for spec, result in zip(specs, found, strict=True) if not result)
            return Rung(setting, tuple(filter(None, found)), tuple(owed), self._study.objective, n_bumps)

        if not (self._first_member and isinstance(family := self._study.config.task, BumpsTask)):
            return of_member(None)
        return _worst_member(family, of_member, self._first_member)


def _worst_member(family: BumpsTask, of_member: Callable[[int], Rung], start: int) -> Rung:
    """Walks the ladder of bumps outward from `start`, and then tries the half-steps beside the worst.

    The signs' luck gives the means many local maxima. So the walk goes down until a member is clearly easier, and up
    until even a coin toss would lose less on the next than the worst so far.
    """
    coarse, fine = bump_ladder(per_doubling=2), bump_ladder(per_doubling=4)
    members: dict[int, Rung] = {}
    wanted = _beside(coarse, start)
    while untried := [M for M in wanted if M not in members]:
        members |= {M: of_member(M) for M in untried}
        if owed := tuple(spec for member in members.values() for spec in member.owed):
            return replace(members[start], owed=owed)
        worst = max(members.values(), key=lambda member: member.risk)
        walked = [M for M in coarse if M in members]
        lower, higher = _beside(coarse, walked[0])[0], _beside(coarse, walked[-1])[-1]
        wanted = [lower] * (_CLEARLY_WORSE * members[walked[0]].risk > worst.risk and lower not in members)
        wanted += [higher] * (family.height(higher) / 2 > worst.risk and higher not in members)
        wanted = wanted or _beside(fine, worst.n_bumps or start)
    return replace(worst, members=tuple(members[M] for M in sorted(members)))


def _beside(ladder: Sequence[int], value: int) -> list[int]:
    """The value and its neighbours."""
    place = ladder.index(value)
    return list(ladder[max(place - 1, 0) : place + 2])


def ladders(study: Study, n_samples: int) -> dict[str, list[int]]:
    """Each size's grid: powers of 2 or of a root of it, which owe nothing to the theorem, and the ends of the range."""
    axes, profiling = study.space_at(n_samples).axes(), study.profiling
    steps = dict.fromkeys(SYMBOLS, 1) | dict.fromkeys(["h", *_fitted(study)], profiling.per_doubling)
    grids = {symbol: _ladder(axes[symbol], profiling.widen, steps[symbol]) for symbol in SYMBOLS}
    return grids | {"d_ff": [2 * h + 2 for h in grids["h"]]} if profiling.along == "both" else grids


def usual_profile_trials(study: Study, n_samples: int) -> int:
    """A guess, for before they have run."""
    if not study.is_profiled(n_samples):
        return 0
    grids, n_seeds = ladders(study, n_samples), study.n_seeds(n_samples, "profile")
    if study.takes_worst_case:
        return _USUAL_OF_A_FAMILY * n_seeds
    rungs = {symbol: min(_USUAL_RUNGS[symbol], len(grids[symbol]) - 1) for symbol in _caps(study)}
    rungs[study.profiling.symbol] = min(_USUAL_RUNGS["h"], len(grids[study.profiling.symbol]))
    return n_seeds + sum(count * _seeds_for(study, symbol, n_seeds) for symbol, count in rungs.items())


def _fitted(study: Study) -> tuple[str, str]:
    """The sizes whose slopes are fitted. They get every seed, and a finer grid."""
    return study.profiling.symbol, "L_n"


def _caps(study: Study) -> list[str]:
    """The sizes of which a sufficient value is sought."""
    return [] if study.takes_worst_case else [one for one in SYMBOLS[1:] if one != study.profiling.symbol]


def _ladder(axis: Sequence[float], widen: float, per_doubling: int) -> list[int]:
    low, high = 1 if widen > 1 else int(axis[0]), math.floor(axis[-1] * widen)
    steps = (round(2 ** (step / per_doubling)) for step in range(per_doubling * high.bit_length()))
    gap = 2 ** (0.5 / per_doubling)  # a rung closer than this to an end would only repeat it
    inner = {value for value in steps if low * gap <= value <= high / gap}
    if isinstance(axis, tuple) and widen == 1:  # a list admits its own values alone
        inner = {int(min(axis, key=lambda listed: abs(math.log(listed / value)))) for value in inner}
    return sorted({low, *inner, high})


def _seeds_for(study: Study, symbol: str, n_seeds: int) -> int:
    return n_seeds if symbol in _fitted(study) else min(n_seeds, _OTHER_SEEDS)


def _with(setting: Setting, **sizes: int) -> Setting:
    return Setting.from_symbols(setting.by_symbol() | sizes)
