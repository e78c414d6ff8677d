"""The trials of one sample size, sorted by what they are evidence of."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from pipeline.analysis._bootstrap import Bootstrap
from pipeline.baselines import Baseline
from pipeline.core import Setting
from pipeline.study import Profiles, Study
from pipeline.trial import Phase, TrialResult, mean_of


class Evidence:
    def __init__(self, study: Study, results: Iterable[TrialResult], n_samples: int) -> None:
        self.study = study
        self.n_samples = n_samples
        self.results = {result.key: result for result in results if study.size_of(result) == n_samples}
        self.searched = study.searched(self.results.values(), n_samples)
        self.winner = study.winner(self.searched, n_samples)
        self.bootstrap = Bootstrap.of(study)
        self.prescribed = study.theorem_setting(n_samples, self.winner)

    @cached_property
    def profiles(self) -> Profiles | None:
        is_profiled = self.study.is_profiled(self.n_samples)
        return Profiles(self.study, self.winner, self.results) if self.winner and is_profiled else None

    @cached_property
    def best(self) -> Setting | None:
        return self.profiles.best if self.profiles else self.winner.setting if self.winner else None

    @cached_property
    def refits(self) -> list[TrialResult]:
        n_bumps = self.profiles.chosen.n_bumps if self.profiles else None
        return [result for result in self._complete("refit") if (result.setting, result.M) == (self.best, n_bumps)]

    @cached_property
    def open_fits(self) -> list[TrialResult]:
        """The open-size fits on the fresh seeds."""
        return self.fresh("open", self.study.open_setting)

    def fresh(self, phase: Phase, setting: Setting | None) -> list[TrialResult]:
        return _of_the_worst_member(result for result in self._complete(phase) if result.setting == setting)

    def of_baseline(self, name: Baseline) -> list[TrialResult]:
        keys = {spec.key for spec in self.study.rival_trials(self.n_samples, "baseline", name)}
        return _of_the_worst_member(result for result in self._complete("baseline") if result.key in keys)

    @cached_property
    def rivals(self) -> dict[str, list[TrialResult]]:
        """The fresh trials of the theorem's setting and of each baseline, where there are any."""
        rivals = {"theorem": self.fresh("theorem", self.prescribed)}
        rivals |= {name: self.of_baseline(name) for name in self.study.config.baselines or ()}
        return {name: trials for name, trials in rivals.items() if trials}

    def _complete(self, phase: Phase) -> list[TrialResult]:
        """By seed, and without the seeds that the config no longer has."""
        wanted = (result for result in self.results.values() if (result.phase, result.status) == (phase, "complete"))
        counted = (result for result in wanted if result.seed in range(self.study.n_seeds(self.n_samples, phase)))
        return sorted(counted, key=lambda result: result.seed or 0)


def _of_the_worst_member(trials: Iterable[TrialResult]) -> list[TrialResult]:
    """All of them, unless they are of a family of posteriors."""
    by_member = defaultdict(list)
    for trial in trials:
        by_member[trial.M].append(trial)
    members = list(by_member.values()) or [[]]
    return max(members, key=lambda member: mean_of("excess_risk", member)) if members[1:] else members[0]
