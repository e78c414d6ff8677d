"""The trials of one sample size: its search, the profiles around the winner, and then the fresh seeds.

The theorem's setting, the open sizes and the baselines need no winner, and so are due from the start. The final fit
follows the largest size's search.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipeline.core import OPEN_SIZES, Setting, derive_seed
from pipeline.events import Progress
from pipeline.search._choosing import Chooser
from pipeline.search._durations import Durations
from pipeline.search._sampling import MOST_TOLD
from pipeline.study import Profiles, Study, usual_profile_trials
from pipeline.trial import Phase, TrialResult, TrialSpec, cutoffs_set_by, on_seeds

_WIDEST = 8  # search trials that may run together, or a quarter of them; all at once would be a random search
_TWINS: tuple[Phase, ...] = ("refit", "theorem", "open")  # in these, one setting and seed give one fit
# How many steps usually follow, each about as long as this one.
_AFTER_THE_SEARCH, _AFTER_THE_HEADS, _AFTER_A_CAP = 5, 3, 1


class Step:
    """Trials that become due together. None needs another's result, and those on the same data are neighbours."""

    def __init__(self, specs: Iterable[TrialSpec], durations: Durations, n_after: int = 0) -> None:
        self.waiting = deque(sorted(specs, key=lambda spec: spec.seed or 0))
        self.unfinished = {spec.key: spec for spec in self.waiting}
        self.size = len(self.waiting)
        self.n_after = n_after
        self.longest = max(self.waiting, key=durations.estimate)


class Cell:
    """Its search starts from the winner of `smaller`."""

    def __init__(
        self, study: Study, n_samples: int, smaller: "Cell | None", durations: Durations, choose: Chooser
    ) -> None:
        self.study = study
        self.n_samples = n_samples
        self.results: dict[str, TrialResult] = {}
        self.running: dict[str, TrialSpec] = {}
        self._smaller = smaller
        self._durations = durations
        self._choose = choose
        self._n_trials = study.n_search_trials(n_samples)
        self._learns = study.config.search.sampler not in ("random", "grid")
        self.most_abreast = max(_WIDEST, self._n_trials // 4) if self._learns else self._n_trials
        self._n_profile_trials = usual_profile_trials(study, n_samples)
        self._tally: Counter[str] = Counter()  # of phases and statuses
        self._history: dict[Setting, TrialResult | None] = {}
        self.n_searching = 0
        self._phases_of: dict[Setting, set[Phase]] = {}  # of the twins' phases, those in which a setting has run
        # These are found again when a result may have changed them.
        self._unranked: list[TrialResult] = []
        self._best: TrialResult | None = None
        self._due: list[Step] | None = None
        self._ahead: list[Step] | None = None

    def reserve(self, spec: TrialSpec) -> TrialSpec:
        self.running[spec.key] = spec
        if spec.phase == "search":
            self._history[spec.setting] = None
            self.n_searching += 1
        return spec

    def finish(self, result: TrialResult) -> None:
        was_running = self.running.pop(result.key, None)
        self.results[result.key] = result
        self._tally[result.phase] += 1
        self._tally[result.status] += 1
        if result.phase in _TWINS:
            self._phases_of.setdefault(result.setting, set()).add(result.phase)
        if result.phase == "search":
            self.n_searching -= bool(was_running)
            if self.study.searched([result], self.n_samples):
                self._history[result.setting] = result
                self._unranked.append(result)
            self._ahead = None
            self._due = self._due if self.searches_left else None
        for step in [*(self._due or ()), *(self._ahead or ())]:
            if step.unfinished.pop(result.key, None) and not step.unfinished:
                self._due = self._ahead = None

    @property
    def best(self) -> TrialResult | None:
        """The search's winner so far."""
        if self._unranked:
            # A lowest score can be kept up to date. Ties are found among all trials.
            has_ties = self.study.config.search.folds or self.study.objective.second
            rivals = self._history.values() if has_ties else [self._best, *self._unranked]
            self._best, self._unranked = self.study.best_of(filter(None, rivals)), []
        return self._best

    # The search.

    @property
    def searches_left(self) -> int:
        return self._n_unstarted + self.n_searching

    @property
    def n_startable_searches(self) -> int:
        """A search that starts early keeps its last trial for the smaller size's winner."""
        return max(0, min(self._n_unstarted - self.awaits_smaller, self.most_abreast - self.n_searching))

    @property
    def awaits_smaller(self) -> bool:
        return self._smaller is not None and self._smaller.searches_left > 0

    def n_searches_in_a_batch(self, slots: int) -> int:
        """A choice is better for each score that it sees, until the sampler has as many as it looks at.

        A lone worker's choices always see every score, as where a batch ends must not change its study.
        """
        if not (self._learns or self.study.config.search.halving):
            return self._n_trials
        is_informed = len(self._history) - self.n_searching >= MOST_TOLD
        return max(1, self.most_abreast // slots) if slots > 1 and is_informed else 1

    def seconds_after_a_search_trial(self) -> float:
        """On the longest path to this size's end."""
        rounds = math.ceil(self.searches_left / self.most_abreast) - 1
        fits = rounds * self.study.fits_per_search_trial + (_AFTER_THE_SEARCH if self._n_profile_trials else 1)
        return fits * self._durations.usual(self.n_samples)

    def start_search(self) -> TrialSpec:
        config = self.study.config
        handed_on = self._smaller.best if self._smaller and not self.awaits_smaller else None
        firsts = [*self.study.open_candidates, *self.study.starts(self.n_samples, handed_on)]
        starts = [start for start in firsts if start not in self._history]
        in_space = self._history
        if self.study.open_setting:  # which no sampler could propose
            in_space = {setting: result for setting, result in in_space.items() if setting.sizes != OPEN_SIZES}
        # A seed for each trial number, so that a resumed search does not replay its first draws.
        seed = derive_seed(config.seed, "sampler", self.n_samples, len(self._history))
        setting = starts[0] if starts else self._choose(in_space, seed)
        spec = TrialSpec.of("search", self.n_samples, setting)
        if skip := self.study.skip(self.n_samples, setting.sizes):
            spec = replace(spec, skip_note=f"skipped: {skip}")
        if config.search.halving and not starts:  # a start is promised a whole trial
            rivals = (result.curve for result in self._history.values() if result and result.status != "failed")
            spec = replace(spec, cutoffs=cutoffs_set_by(rivals))
        return self.reserve(spec)

    @property
    def _n_unstarted(self) -> int:
        """Those with open sizes are owed however many others there have been."""
        n_open = sum(setting not in self._history for setting in self.study.open_candidates)
        return max(self._n_trials - len(self._history), n_open)

    # The other trials.

    @property
    def due(self) -> list[Step]:
        """The steps that are known to be needed. The best setting's come first, as others wait for them."""
        if self._due is None:
            self._due = self._as_steps([*self._for_the_best(), *((specs, 0) for specs in self._for_the_rivals())])
        return self._due

    @property
    def ahead(self) -> list[Step]:
        """Steps that may turn out to be needed: those around the search's leader, and each profile's next values."""
        if self._ahead is None:
            self._ahead = []
            if self._n_profile_trials and self.searches_left <= self._n_trials / 2 and self.best:
                profiles = Profiles(self.study, self.best, self.results).of.values()
                likely = [profile.owed for profile in profiles] if self.searches_left else []
                self._ahead = self._as_steps((specs, 0) for specs in [*likely, *(one.ahead for one in profiles)])
        return self._ahead

    def next_of(self, step: Step) -> TrialSpec | None:
        """Its first trial that has not been started, under its own key or a twin's."""
        while step.waiting and self._is_taken(step.waiting[0]):
            step.waiting.popleft()
        return step.waiting[0] if step.waiting else None

    def owed_twins(self) -> Iterator[tuple[TrialResult, TrialResult]]:
        for step in self.due if self._phases_of else ():
            if step.longest.phase in _TWINS and self._phases_of.get(step.longest.setting, set()) - {step.longest.phase}:
                for spec in step.unfinished.values():
                    originals = (self.results[key] for key in _twin_keys(spec) if key in self.results)
                    if spec.key not in self.running and (original := next(originals, None)):
                        yield original, original.model_copy(update={"key": spec.key, "phase": spec.phase})

    def _is_taken(self, spec: TrialSpec) -> bool:
        return any(key in self.running or key in self.results for key in _twin_keys(spec))

    def _as_steps(self, groups: Iterable[tuple[Iterable[TrialSpec], int]]) -> list[Step]:
        """A trial that several need goes with the first."""
        steps, seen = [], set[str]()
        for specs, n_after in groups:
            if new := {spec.key: spec for spec in specs if spec.key not in self.results and spec.key not in seen}:
                steps.append(Step(new.values(), self._durations, n_after))
                seen.update(new)
        return steps

    def _for_the_best(self) -> Iterator[tuple[Iterable[TrialSpec], int]]:
        study, n = self.study, self.n_samples
        if self.searches_left or not self.best:
            return
        if not self._n_profile_trials:
            final = study.final_trial(self.best.setting) if n == study.sample_sizes[-1] else None
            yield [final] if final and not study.skip(final.n_samples, final.sizes) else [], 0
            yield on_seeds(TrialSpec.of("refit", n, self.best.setting), study.n_seeds(n)), 0
        elif (profiles := Profiles(study, self.best, self.results)).owed:
            for profile in profiles.of.values():
                yield profile.owed, _AFTER_THE_HEADS if profile is profiles.optimum else _AFTER_A_CAP
            yield profiles.winner.owed, _AFTER_A_CAP
        else:
            refit = replace(TrialSpec.of("refit", n, profiles.best), n_bumps=profiles.chosen.n_bumps)
            yield on_seeds(refit, study.n_seeds(n)), 0

    def _for_the_rivals(self) -> Iterator[Iterable[TrialSpec]]:
        study, n = self.study, self.n_samples
        theorem = None if self._theorem_waits else study.theorem_setting(n, None if self.searches_left else self.best)
        rivals: dict[Phase, Setting | None] = {"theorem": theorem, "open": study.open_setting}
        for phase, setting in rivals.items():
            if setting and not study.skip(n, setting.sizes):
                yield study.rival_trials(n, phase, setting)
        yield [spec for name in study.config.baselines or () for spec in study.rival_trials(n, "baseline", name)]

    @property
    def _theorem_waits(self) -> bool:
        return bool(self.searches_left) and self.study.searches_rates

    # What is left.

    def seconds_left(self) -> float:
        """Of one slot, for the trials that have not started."""
        known = sum(len(step.waiting) * self._durations.of(step.longest) for step in self.due if step.waiting)
        unknown = self._n_unstarted * self.study.fits_per_search_trial + self._n_unknown()
        return known + unknown * self._durations.usual(self.n_samples)

    def progress(self) -> Progress:
        owed = [spec for step in self.due for spec in step.unfinished.values()]
        unknown = self._n_unknown()
        fits = self.searches_left * self.study.fits_per_search_trial + unknown
        seconds = sum(len(step.unfinished) * self._durations.of(step.longest) for step in self.due)
        seconds += fits * self._durations.usual(self.n_samples)
        left, work = self.searches_left + len(owed) + unknown, seconds if self._durations.is_measured else None
        failed, stopped = self._tally["failed"], self._tally["stopped"]
        return Progress(self.n_samples, len(self.results), left, failed, stopped, self.best, work)

    def _n_unknown(self) -> int:
        """A guess at the fits after the search whose setting is not known yet."""
        config, n = self.study.config, self.n_samples
        n_profiling = sum(len(step.unfinished) for step in self.due if step.longest.phase == "profile")
        if not (self.searches_left or n_profiling):
            return 0
        n_seeded = self.study.n_seeds(n) * (2 if self._theorem_waits and self.study.prescription(n) else 1)
        has_final = bool(config.final_fit) and n == self.study.sample_sizes[-1]
        return n_seeded + has_final + max(self._n_profile_trials - self._tally["profile"] - n_profiling, 0)


def _twin_keys(spec: TrialSpec) -> list[str]:
    """Its own among them. A key begins with its phase."""
    return [phase + spec.key.removeprefix(spec.phase) for phase in _TWINS] if spec.phase in _TWINS else [spec.key]
