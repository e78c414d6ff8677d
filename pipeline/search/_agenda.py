"""Which trial runs next. For each sample size: the search, then the winner and the theorem on fresh seeds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pipeline.core import Sizes, derive_seed
from pipeline.search._pace import Pace
from pipeline.search._sampling import choose
from pipeline.study import Study
from pipeline.trial import Phase, TrialResult, TrialSpec


@dataclass(frozen=True)
class Progress:
    """Of one sample size."""

    n_samples: int
    done: int
    left: int
    failed: int
    best: TrialResult | None
    work_left: float | None  # in seconds of one worker; None until some trial has been timed


class Agenda:
    def __init__(self, study: Study, results: Iterable[TrialResult]) -> None:
        self._cells = {n: _Cell(study, n) for n in study.sample_sizes}
        self._pace = Pace(study.config.search.repeats)
        for result in results:
            if result.n_samples in self._cells:
                self.finish(result)

    @property
    def is_done(self) -> bool:
        return not any(cell.running or cell.has_work() for cell in self._cells.values())

    def start_next(self) -> TrialSpec | None:
        """None if nothing can start before a running trial ends.

        The least busy size goes first, since a sampler chooses best when it knows all earlier scores.
        Among those the largest, whose trials are the slowest, so that short ones fill the end.
        """
        ready = [cell for cell in self._cells.values() if cell.has_work()]
        if not ready:
            return None
        return min(ready, key=lambda cell: (len(cell.running), len(cell.results), -cell.n_samples)).start()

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
    """The trials of one sample size."""

    def __init__(self, study: Study, n_samples: int) -> None:
        self.study = study
        self.n_samples = n_samples
        self.results: dict[str, TrialResult] = {}
        self.running: dict[str, TrialSpec] = {}
        self._history: dict[Sizes, float | None] = {}
        self._best: TrialResult | None = None

    def has_work(self) -> bool:
        return len(self._history) < self.study.n_search_trials or bool(self.startable_fresh())

    def start(self) -> TrialSpec:
        config = self.study.config
        if len(self._history) < self.study.n_search_trials:
            # A seed for each trial number, so that a resumed search does not replay its first draws.
            seed = derive_seed(config.seed, "sampler", self.n_samples, len(self._history))
            sizes = choose(config.space, config.search.sampler, self._history, seed)
            self._history[sizes] = None
            spec = TrialSpec("search", self.n_samples, sizes)
        else:
            spec = self.startable_fresh()[0]
        self.running[spec.key] = spec
        return spec

    def finish(self, result: TrialResult) -> None:
        self.running.pop(result.key, None)
        self.results[result.key] = result
        if self.study.searched([result], self.n_samples):
            self._history[result.sizes] = result.score
            self._best = self.study.winner(filter(None, [self._best, result]), self.n_samples)

    def startable_fresh(self) -> list[TrialSpec]:
        if self._searches_left():
            return []
        return [spec for spec in self._unfinished_fresh() if not {spec.key, _twin(spec).key} & self.running.keys()]

    def _unfinished_fresh(self) -> list[TrialSpec]:
        """The fresh-seed trials still owed for the best setting so far, then for the theorem's."""
        settings: dict[Phase, Sizes | None] = {
            "refit": self._best.sizes if self._best else None,
            "theorem": self.study.prescription(self.n_samples),
        }
        specs = (
            TrialSpec(phase, self.n_samples, sizes, seed)
            for phase, sizes in settings.items()
            for seed in range(self.study.config.seeds)
            if sizes
        )
        return [spec for spec in specs if spec.key not in self.results]

    def progress(self, pace: Pace) -> Progress:
        searches = self._searches_left()
        # While the search goes on the winner may change, and then all its refits are owed.
        fresh: list[Sizes | None] = [None] * self.study.config.seeds if searches else []
        fresh += [spec.sizes for spec in self._unfinished_fresh() if spec.phase == "theorem" or not searches]
        failed = sum(result.status == "failed" for result in self.results.values())
        work = pace.seconds_for(self.n_samples, searches, fresh)
        return Progress(self.n_samples, len(self.results), searches + len(fresh), failed, self._best, work)

    def _searches_left(self) -> int:
        running = sum(spec.phase == "search" for spec in self.running.values())
        return max(self.study.n_search_trials - len(self._history), 0) + running
