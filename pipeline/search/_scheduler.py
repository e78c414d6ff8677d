"""Which trial runs next. For each sample size: the search, the profiles around its winner, then fresh seeds."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pipeline.core import Setting, Sizes, derive_seed
from pipeline.search._eta import EtaEstimator
from pipeline.search._sampling import choose
from pipeline.study import Profiles, Study, usual_profile_trials
from pipeline.trial import Phase, TrialResult, TrialSpec, cutoffs_set_by

_ABREAST = 2  # search trials of one size that run together while there is other work
_WIDEST = 8  # and on a large cluster, or a quarter of them; all at once would be a random search
_TWINS: dict[Phase, Phase] = {"refit": "theorem", "theorem": "refit"}


@dataclass(frozen=True)
class Progress:
    """Of one sample size."""

    n_samples: int
    done: int
    left: int
    failed: int
    stopped: int
    best: TrialResult | None
    work_left: float | None  # in seconds of one worker; None until some trial has been timed


class Scheduler:
    def __init__(self, study: Study, results: Iterable[TrialResult]) -> None:
        self._cells: dict[int, _Cell] = {}
        smaller = None
        for n in study.sample_sizes:
            self._cells[n] = smaller = _Cell(study, n, smaller if study.starts_warm else None)
        self._eta = EtaEstimator(study)
        for result in results:
            if result.n_samples in self._cells:
                self.finish(result)

    @property
    def is_done(self) -> bool:
        return not any(cell.running or cell.has_work() for cell in self._cells.values())

    def start_next(self) -> TrialSpec | None:
        """None if nothing can start before a running trial ends."""
        ready = [cell for cell in self._cells.values() if cell.has_work()]
        return min(ready, key=_Cell.place_in_line).start() if ready else None

    def finish(self, result: TrialResult) -> None:
        self._cells[result.n_samples].finish(result)
        self._eta.observe(result)

    def owed_twins(self) -> list[tuple[TrialResult, TrialResult]]:
        """Where the winner is the theorem's own setting, one fit serves both: each such fit, and its other record."""
        return [
            (original, original.model_copy(update={"key": spec.key, "phase": spec.phase}))
            for cell in self._cells.values()
            for spec in cell.startable()
            if (original := cell.results.get(_twin_key(spec)))
        ]

    def progress(self) -> list[Progress]:
        return [cell.progress(self._eta) for cell in self._cells.values()]


def _twin_key(spec: TrialSpec) -> str:
    return replace(spec, phase=_TWINS[spec.phase]).key if spec.phase in _TWINS else spec.key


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
        self.running[spec.key] = spec
        return spec

    def finish(self, result: TrialResult) -> None:
        self.running.pop(result.key, None)
        self.results[result.key] = result
        self._tally.update([result.phase, result.status])
        owed = [spec for spec in self._owed or () if spec.key != result.key]
        # What is owed can change only with a setting's last seed.
        self._owed = owed if any((spec.phase, spec.sizes) == (result.phase, result.sizes) for spec in owed) else None
        if self.study.searched([result], self.n_samples):
            self._history[result.setting] = result
            self._best = self.study.winner(filter(None, [self._best, result]), self.n_samples)

    def startable(self) -> Iterator[TrialSpec]:
        """What may start of the trials that follow the search."""
        owed = () if self._searches_left() else self._owed_trials()
        return (spec for spec in owed if spec.key not in self.running and _twin_key(spec) not in self.running)

    def progress(self, eta: EtaEstimator) -> Progress:
        searches, owed = self._searches_left(), self._owed_trials()
        fresh: list[Sizes | None] = [spec.sizes for spec in owed if not spec.baseline]
        if searches or any(spec.phase == "profile" for spec in owed):  # the best setting is not known yet
            profiled = self._tally["profile"] + sum(spec.phase == "profile" for spec in owed)
            fresh += [None] * (
                self.study.config.seeds + max(usual_profile_trials(self.study, self.n_samples) - profiled, 0)
            )
        left = searches + len(fresh) + sum(spec.phase == "baseline" for spec in owed)  # whose time is not the learner's
        done, work = len(self.results), eta.seconds_for(self.n_samples, searches, fresh)
        return Progress(self.n_samples, done, left, self._tally["failed"], self._tally["stopped"], self._best, work)

    def _can_search(self) -> bool:
        """A search that starts early keeps its last trial for the smaller size's winner."""
        return len(self._history) + self._awaits_smaller() < self._n_trials

    def _awaits_smaller(self) -> bool:
        return self._smaller is not None and self._smaller._searches_left() > 0

    def _next_search(self) -> TrialSpec:
        config, space = self.study.config, self.study.space_at(self.n_samples)
        handed_on = self._smaller._best if self._smaller and not self._awaits_smaller() else None
        starts = [start for start in self.study.starts(self.n_samples, handed_on) if start not in self._history]
        # A seed for each trial number, so that a resumed search does not replay its first draws.
        seed = derive_seed(config.seed, "sampler", self.n_samples, len(self._history))
        setting = starts[0] if starts else choose(space, config.search.sampler, self._history, seed)
        self._history[setting] = None
        spec = TrialSpec.of("search", self.n_samples, setting)
        spec = replace(spec, refusal=self.study.refusal(self.n_samples, setting.sizes))
        if not config.search.halving or starts:  # a start is promised a whole trial
            return spec
        rivals = (result.curve for result in self._history.values() if result and result.status != "failed")
        return replace(spec, cutoffs=cutoffs_set_by(rivals))

    def _owed_trials(self) -> list[TrialSpec]:
        """Those known to be needed after the search. The best setting's come first, as others wait for them."""
        if self._owed is None:
            study, n = self.study, self.n_samples
            prescribed = study.theorem_setting(n, self._best)
            specs = self._for_the_best()
            if prescribed and not study.refusal(n, prescribed.sizes):
                specs += self._on_fresh_seeds("theorem", prescribed)
            seeds = range(study.config.seeds)
            specs += [TrialSpec.of_baseline(name, n, seed) for name in study.config.baselines or () for seed in seeds]
            self._owed = [spec for spec in specs if spec.key not in self.results]
        return self._owed

    def _for_the_best(self) -> list[TrialSpec]:
        if self._searches_left() or not self._best:
            return []
        if not self.study.is_profiled(self.n_samples):
            return self._on_fresh_seeds("refit", self._best.setting)
        profiles = Profiles(self.study, self._best, self.results)
        return profiles.owed or self._on_fresh_seeds("refit", profiles.best)

    def _on_fresh_seeds(self, phase: Phase, setting: Setting) -> list[TrialSpec]:
        return [TrialSpec.of(phase, self.n_samples, setting, seed) for seed in range(self.study.config.seeds)]

    def _searches_left(self) -> int:
        running = sum(spec.phase == "search" for spec in self.running.values())
        return max(self._n_trials - len(self._history), 0) + running
