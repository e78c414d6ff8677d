"""Which trial runs next. For each sample size: the search, then the winner and the theorem on fresh seeds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pipeline.core import Setting, Sizes, derive_seed
from pipeline.search._pace import Pace
from pipeline.search._sampling import choose
from pipeline.study import Study
from pipeline.trial import Phase, TrialResult, TrialSpec, bars_set_by

_ABREAST = 2  # search trials of one size that run together while there is other work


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


class Agenda:
    def __init__(self, study: Study, results: Iterable[TrialResult]) -> None:
        self._cells: dict[int, _Cell] = {}
        smaller = None
        for n in study.sample_sizes:
            self._cells[n] = smaller = _Cell(study, n, smaller if study.starts_warm else None)
        self._pace = Pace(study.config.search.repeats, takes_steps=study.config.learning_rate is not None)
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
        self._pace.observe(result)

    def owed_twins(self) -> list[tuple[TrialResult, TrialResult]]:
        """Where the winner is the theorem's own setting, one fit serves both: each such fit, and its other record."""
        return [
            (original, original.model_copy(update={"key": spec.key, "phase": spec.phase}))
            for cell in self._cells.values()
            for spec in cell.startable_fresh()
            if (original := cell.results.get(_twin(spec).key))
        ]

    def progress(self) -> list[Progress]:
        return [cell.progress(self._pace) for cell in self._cells.values()]


def _twin(spec: TrialSpec) -> TrialSpec:
    return replace(spec, phase="theorem" if spec.phase == "refit" else "refit")


class _Cell:
    """The trials of one sample size. Its search starts from the winner of `smaller`."""

    def __init__(self, study: Study, n_samples: int, smaller: "_Cell | None") -> None:
        self.study = study
        self.n_samples = n_samples
        self.results: dict[str, TrialResult] = {}
        self.running: dict[str, TrialSpec] = {}
        self._smaller = smaller
        self._history: dict[Setting, TrialResult | None] = {}
        self._best: TrialResult | None = None

    def has_work(self) -> bool:
        return self._can_search() or bool(self.startable_fresh())

    def place_in_line(self) -> tuple[int, int, int]:
        """Searches go first, smallest size first, as each hands its winner to the next.

        A search that still lacks that winner, or has several scores outstanding, chooses less well: it gets only
        a worker that would be idle. Fresh seeds go largest size first, so that short trials fill the end.
        """
        busy = len(self.running)
        if not self._can_search():
            return 1, busy, -self.n_samples
        return 2 if self._awaits_smaller() or busy >= _ABREAST else 0, busy, self.n_samples

    def start(self) -> TrialSpec:
        spec = self._next_search() if self._can_search() else self.startable_fresh()[0]
        self.running[spec.key] = spec
        return spec

    def finish(self, result: TrialResult) -> None:
        self.running.pop(result.key, None)
        self.results[result.key] = result
        if self.study.searched([result], self.n_samples):
            self._history[result.setting] = result
            self._best = self.study.winner(filter(None, [self._best, result]), self.n_samples)

    def startable_fresh(self) -> list[TrialSpec]:
        if self._searches_left():
            return []
        return [spec for spec in self._unfinished_fresh() if not {spec.key, _twin(spec).key} & self.running.keys()]

    def progress(self, pace: Pace) -> Progress:
        searches = self._searches_left()
        # While the search goes on the winner may change, and then all its refits are owed.
        fresh: list[Sizes | None] = [None] * self.study.config.seeds if searches else []
        fresh += [spec.sizes for spec in self._unfinished_fresh() if spec.phase == "theorem" or not searches]
        statuses = Counter(result.status for result in self.results.values())
        done, left, work = len(self.results), searches + len(fresh), pace.seconds_for(self.n_samples, searches, fresh)
        return Progress(self.n_samples, done, left, statuses["failed"], statuses["stopped"], self._best, work)

    def _can_search(self) -> bool:
        """A search that starts early keeps its last trial for the smaller size's winner."""
        return len(self._history) + self._awaits_smaller() < self.study.n_search_trials

    def _awaits_smaller(self) -> bool:
        return self._smaller is not None and self._smaller._searches_left() > 0

    def _next_search(self) -> TrialSpec:
        config, space = self.study.config, self.study.space
        handed_on = self._smaller._best if self._smaller and not self._awaits_smaller() else None
        starts = [start for start in self.study.starts(self.n_samples, handed_on) if start not in self._history]
        # A seed for each trial number, so that a resumed search does not replay its first draws.
        seed = derive_seed(config.seed, "sampler", self.n_samples, len(self._history))
        setting = starts[0] if starts else choose(space, config.search.sampler, self._history, seed)
        self._history[setting] = None
        spec = TrialSpec.of("search", self.n_samples, setting)
        if not config.search.halving or starts:  # a start is promised a whole trial
            return spec
        rivals = (result.curve for result in self._history.values() if result and result.status != "failed")
        return replace(spec, bars=bars_set_by(rivals))

    def _unfinished_fresh(self) -> list[TrialSpec]:
        """The fresh-seed trials still owed for the best setting so far, then for the theorem's."""
        settings: dict[Phase, Setting | None] = {
            "refit": self._best.setting if self._best else None,
            "theorem": self.study.theorem_setting(self.n_samples, self._best),
        }
        specs = (
            TrialSpec.of(phase, self.n_samples, setting, seed)
            for phase, setting in settings.items()
            for seed in range(self.study.config.seeds)
            if setting
        )
        return [spec for spec in specs if spec.key not in self.results]

    def _searches_left(self) -> int:
        running = sum(spec.phase == "search" for spec in self.running.values())
        return max(self.study.n_search_trials - len(self._history), 0) + running
