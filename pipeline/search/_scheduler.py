"""Which trial runs next. For each sample size: the search, the profiles around its winner, then fresh seeds.

After the largest size's search comes the final fit.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipeline.core import OPEN_SIZES, Setting, Sizes, derive_seed
from pipeline.events import Progress
from pipeline.search._eta import EtaEstimator
from pipeline.search._sampling import choose
from pipeline.study import Profiles, Study, usual_profile_trials
from pipeline.trial import Phase, TrialResult, TrialSpec, cutoffs_set_by

_ABREAST = 2  # search trials of one size that run together while there is other work
_WIDEST = 8  # and on a large cluster, or a quarter of them; all at once would be a random search
_TWINS: tuple[Phase, ...] = ("refit", "theorem", "open")  # in these, one setting and seed give one fit


class Scheduler:
    def __init__(self, study: Study, results: Iterable[TrialResult], retries: Iterable[TrialSpec] = ()) -> None:
        """`retries` run first. Until they end, they count as running."""
        self._study = study
        self._cells: dict[int, _Cell] = {}
        smaller = None
        for n in study.sample_sizes:
            self._cells[n] = smaller = _Cell(study, n, smaller if study.starts_warm else None)
        self._eta = EtaEstimator(study)
        for result in results:
            if study.size_of(result) in self._cells:
                self.finish(result)
        self._retries = deque(retries)
        for spec in self._retries:
            self._cells[study.size_of(spec)].reserve(spec)

    @property
    def is_done(self) -> bool:
        return not any(cell.running or cell.has_work() for cell in self._cells.values())

    def start_next(self) -> TrialSpec | None:
        """None if nothing can start before a running trial ends."""
        if self._retries:
            return self._retries.popleft()
        ready = [cell for cell in self._cells.values() if cell.has_work()]
        return min(ready, key=_Cell.place_in_line).start() if ready else None

    def finish(self, result: TrialResult) -> None:
        self._cells[self._study.size_of(result)].finish(result)
        self._eta.observe(result)

    def owed_twins(self) -> list[tuple[TrialResult, TrialResult]]:
        """One fit serves two phases that have the same setting. Gives each such fit, and its other record."""
        return [
            (original, original.model_copy(update={"key": spec.key, "phase": spec.phase}))
            for cell in self._cells.values()
            for spec in cell.startable()
            for key in _twin_keys(spec)
            if (original := cell.results.get(key))
        ]

    def progress(self) -> list[Progress]:
        return [cell.progress(self._eta) for cell in self._cells.values()]


def _twin_keys(spec: TrialSpec) -> list[str]:
    """Its own among them."""
    return [replace(spec, phase=phase).key for phase in _TWINS] if spec.phase in _TWINS else [spec.key]


class _Cell:
    """The trials of one sample size. Its search starts from the winner of `smaller`."""

    def __init__(self, study: Study, n_samples: int, smaller: "_Cell | None") -> None:
        self.study = study
        self.n_samples = n_samples
        self.results: dict[str, TrialResult] = {}
        self.running: dict[str, TrialSpec] = {}
        self._smaller = smaller
        self._n_trials = study.n_search_trials(n_samples)
        learns = study.config.search.sampler not in ("random", "grid")
        self._most_abreast = max(_WIDEST, self._n_trials // 4) if learns else math.inf
        self._tally: Counter[str] = Counter()  # of phases and statuses
        self._history: dict[Setting, TrialResult | None] = {}
        self._best: TrialResult | None = None
        self._owed: list[TrialSpec] | None = None  # kept, as Tune asks many times a second

    def has_work(self) -> bool:
        if self._can_search():
            return len(self.running) < self._most_abreast
        return next(self.startable(), None) is not None

    def place_in_line(self) -> tuple[int, int, int]:
        """Searches go first, smallest size first, as each hands its winner to the next.

        A search that still lacks that winner, or has several scores outstanding, chooses less well: it gets only
        a worker that would be idle. Later trials go largest size first, so that short trials fill the end.
        """
        busy = len(self.running)
        if not self._can_search():
            return 1, busy, -self.n_samples
        return 2 if self._awaits_smaller() or busy >= _ABREAST else 0, busy, self.n_samples

    def start(self) -> TrialSpec:
        spec = self._next_search() if self._can_search() else next(self.startable())
        self.reserve(spec)
        return spec

    def reserve(self, spec: TrialSpec) -> None:
        self.running[spec.key] = spec
        if spec.phase == "search":
            self._history[spec.setting] = None

    def finish(self, result: TrialResult) -> None:
        self.running.pop(result.key, None)
        self.results[result.key] = result
        self._tally.update([result.phase, result.status])
        owed = [spec for spec in self._owed or () if spec.key != result.key]
        # What is owed can change only with a setting's last seed.
        self._owed = owed if any((spec.phase, spec.sizes) == (result.phase, result.sizes) for spec in owed) else None
        if self.study.searched([result], self.n_samples):
            self._history[result.setting] = result
            # A lowest score can be kept up to date. Ties are found among all trials.
            rivals = self._history.values() if self.study.config.search.folds else [self._best, result]
            self._best = self.study.best_of(filter(None, rivals))

    def startable(self) -> Iterator[TrialSpec]:
        """What may start of the trials that follow the search."""
        owed = () if self._searches_left() else self._owed_trials()
        return (spec for spec in owed if not any(key in self.running for key in _twin_keys(spec)))

    def progress(self, eta: EtaEstimator) -> Progress:
        searches, owed = self._searches_left(), self._owed_trials()
        fresh: list[Sizes | None] = [spec.sizes for spec in owed if not spec.baseline]
        if searches or any(spec.phase == "profile" for spec in owed):  # the best setting is not known yet
            profiled = self._tally["profile"] + sum(spec.phase == "profile" for spec in owed)
            has_final = self.study.config.final_fit and self.n_samples == self.study.sample_sizes[-1]
            unknown = self.study.config.seeds + bool(has_final)
            fresh += [None] * (unknown + max(usual_profile_trials(self.study, self.n_samples) - profiled, 0))
        left = searches + len(fresh) + sum(spec.phase == "baseline" for spec in owed)  # whose time is not the learner's
        done, work = len(self.results), eta.seconds_for(self.n_samples, searches, fresh)
        return Progress(self.n_samples, done, left, self._tally["failed"], self._tally["stopped"], self._best, work)

    def _can_search(self) -> bool:
        """A search that starts early keeps its last trial for the smaller size's winner."""
        return self._awaits_smaller() < self._n_unstarted()

    def _n_unstarted(self) -> int:
        """Those with open sizes are owed however many others there have been."""
        n_open = sum(setting not in self._history for setting in self.study.open_candidates)
        return max(self._n_trials - len(self._history), n_open)

    def _awaits_smaller(self) -> bool:
        return self._smaller is not None and self._smaller._searches_left() > 0

    def _next_search(self) -> TrialSpec:
        config, space = self.study.config, self.study.space_at(self.n_samples)
        handed_on = self._smaller._best if self._smaller and not self._awaits_smaller() else None
        firsts = [*self.study.open_candidates, *self.study.starts(self.n_samples, handed_on)]
        starts = [start for start in firsts if start not in self._history]
        in_space = self._history
        if self.study.open_setting:  # which no sampler could propose
            in_space = {setting: result for setting, result in in_space.items() if setting.sizes != OPEN_SIZES}
        # A seed for each trial number, so that a resumed search does not replay its first draws.
        seed = derive_seed(config.seed, "sampler", self.n_samples, len(self._history))
        setting = starts[0] if starts else choose(space, config.search.sampler, in_space, seed)
        spec = TrialSpec.of("search", self.n_samples, setting)
        if skip := self.study.skip(self.n_samples, setting.sizes):
            spec = replace(spec, skip_note=f"skipped: {skip}")
        if not config.search.halving or starts:  # a start is promised a whole trial
            return spec
        rivals = (result.curve for result in self._history.values() if result and result.status != "failed")
        return replace(spec, cutoffs=cutoffs_set_by(rivals))

    def _owed_trials(self) -> list[TrialSpec]:
        """Those known to be needed after the search. The best setting's come first, as others wait for them."""
        if self._owed is None:
            study, n = self.study, self.n_samples
            rivals: dict[Phase, Setting | None] = {"theorem": study.theorem_setting(n, self._best)}
            rivals["open"] = study.open_setting
            specs = self._for_the_best()
            for phase, setting in rivals.items():
                if setting and not study.skip(n, setting.sizes):
                    specs += self._on_fresh_seeds(phase, setting)
            seeds = range(study.config.seeds)
            specs += [TrialSpec.of_baseline(name, n, seed) for name in study.config.baselines or () for seed in seeds]
            self._owed = [spec for spec in specs if spec.key not in self.results]
        return self._owed

    def _for_the_best(self) -> list[TrialSpec]:
        if self._searches_left() or not self._best:
            return []
        if not self.study.is_profiled(self.n_samples):
            return self._final(self._best.setting) + self._on_fresh_seeds("refit", self._best.setting)
        profiles = Profiles(self.study, self._best, self.results)
        return profiles.owed or self._on_fresh_seeds("refit", profiles.best)

    def _final(self, best: Setting) -> list[TrialSpec]:
        spec = self.study.final_trial(best) if self.n_samples == self.study.sample_sizes[-1] else None
        return [spec] if spec and not self.study.skip(spec.n_samples, spec.sizes) else []

    def _on_fresh_seeds(self, phase: Phase, setting: Setting) -> list[TrialSpec]:
        return [TrialSpec.of(phase, self.n_samples, setting, seed) for seed in range(self.study.config.seeds)]

    def _searches_left(self) -> int:
        running = sum(spec.phase == "search" for spec in self.running.values())
        return self._n_unstarted() + running
