"""Which trials run next, and how many of them make a batch.

For a lone worker the order follows from the finished trials alone, and a batch is only the next few of that order.
With more workers, durations count too: what would otherwise end last starts first, and is given more CPUs.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from pipeline.events import Progress
from pipeline.search._cell import Cell, Step
from pipeline.search._choosing import Choosers, chooser
from pipeline.search._durations import Durations
from pipeline.search._widths import Demand, Occupancy, Width
from pipeline.study import Batch, Study, Vacancy
from pipeline.trial import TrialResult, TrialSpec

_ABREAST = 2  # search trials of one size that run together while there is other work
_BATCH_SECONDS = 0.1, 1.5  # a shorter batch is mostly Tune's overhead, and a longer one saves nothing more
_MOST_IN_A_BATCH = 200
_URGENT = 0.5  # the share of the study's remaining time from which a path goes first


class _Rank(IntEnum):
    search = 0
    step = 1
    early_search = 2
    """It lacks the smaller size's winner, or has several scores outstanding, and so chooses less well."""


class _Ready(NamedTuple):
    """Trials that may start: those of a step, or else of the cell's search."""

    cell: Cell
    step: Step | None
    n_trials: int
    seconds: float  # of one
    seconds_after: float  # on the longest path from its end to the study's

    @property
    def path(self) -> float:
        return self.seconds + self.seconds_after

    def place_in_line(self) -> tuple[_Rank, int, int]:
        """Searches go smallest size first, as each hands on its winner. Steps go largest first, so short ones end."""
        cell = self.cell
        if self.step:
            return _Rank.step, len(cell.running), -cell.n_samples
        is_early = cell.awaits_smaller or cell.n_searching >= _ABREAST
        return _Rank.early_search if is_early else _Rank.search, cell.n_searching, cell.n_samples


class Scheduler:
    def __init__(
        self,
        study: Study,
        results: Iterable[TrialResult],
        retries: Iterable[TrialSpec] = (),
        choosers: Choosers = chooser,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`retries` run first. Until they end, they count as running."""
        self._study = study
        self._durations = Durations(study)
        self._cells: dict[int, Cell] = {}
        self._occupancy = Occupancy(clock)
        smaller = None
        for n in study.sample_sizes:
            handing_on = smaller if study.starts_warm else None
            self._cells[n] = smaller = Cell(study, n, handing_on, self._durations, choosers(study, n))
        for result in results:
            if study.size_of(result) in self._cells:
                self.finish(result)
        self._retries = deque(self._cells[study.size_of(spec)].reserve(spec) for spec in retries)

    @property
    def is_done(self) -> bool:
        return not any(cell.running for cell in self._cells.values()) and next(self._due(), None) is None

    def next_batch(self, vacancy: Vacancy) -> Batch | None:
        """None if nothing should start before a running trial ends."""
        if self._retries:
            return Batch((self._retries.popleft(),))
        if not (ready := list(self._due())):
            return self._batch_ahead(vacancy)
        first, longest = min(ready, key=_Ready.place_in_line), max(ready, key=lambda one: one.path)
        if vacancy.slots > 1 and longest.path >= _URGENT * self._horizon(vacancy.slots):
            first = longest
        slots, wait = self._width(first, first.step.longest, vacancy) if first.step else Width()
        if wait:  # until then, the free slots take only what will have left them again
            if not (short := [one for one in ready if one.seconds < wait and one is not first]):
                return None
            first, slots = min(short, key=_Ready.place_in_line), 1
        fair_share = sum(one.n_trials * one.seconds for one in ready) / vacancy.slots
        return self._start(first, slots, min(max(_BATCH_SECONDS[0], fair_share), _BATCH_SECONDS[1]), vacancy)

    def finish(self, result: TrialResult) -> None:
        self._occupancy.discard(result.key)
        self._durations.observe(result)
        self._cells[self._study.size_of(result)].finish(result)

    def owed_twins(self) -> list[tuple[TrialResult, TrialResult]]:
        """One fit serves two phases that have the same setting. Gives each such fit, and its other record."""
        return [pair for cell in self._cells.values() for pair in cell.owed_twins()]

    def progress(self) -> list[Progress]:
        cells = self._cells.values()
        return [replace(cell.progress(), longest_left=self._occupancy.until_all_end(cell.running)) for cell in cells]

    def _due(self) -> Iterator[_Ready]:
        for cell in self._cells.values():
            if count := cell.n_startable_searches:
                seconds = self._study.fits_per_search_trial * self._durations.usual(cell.n_samples)
                yield _Ready(cell, None, count, seconds, cell.seconds_after_a_search_trial())
            yield from self._ready(cell, cell.due)

    def _ready(self, cell: Cell, steps: Iterable[Step]) -> Iterator[_Ready]:
        for step in filter(cell.next_of, steps):
            seconds = self._durations.of(step.longest)
            yield _Ready(cell, step, len(step.waiting), seconds, step.n_after * seconds)

    def _batch_ahead(self, vacancy: Vacancy) -> Batch | None:
        """Work that may be wasted never takes the last free slots, which the next step that is due will want."""
        if vacancy.free <= max(1, vacancy.slots // 8):
            return None
        largest_first = (one for cell in reversed(self._cells.values()) for one in self._ready(cell, cell.ahead))
        if not (first := next(largest_first, None)) or not first.step:
            return None
        slots, wait = self._width(first, first.step.longest, vacancy)
        return None if wait else self._start(first, slots, _BATCH_SECONDS[0], vacancy)

    def _start(self, ready: _Ready, slots: int, seconds: float, vacancy: Vacancy) -> Batch:
        """One trial, and in a single slot as many more as fit into this time."""
        cell, step, specs = ready.cell, ready.step, list[TrialSpec]()
        most = ready.n_trials if step else min(ready.n_trials, cell.n_searches_in_a_batch(vacancy.slots))
        while len(specs) < min(most, _MOST_IN_A_BATCH) and (not specs or (slots == 1 and seconds >= ready.seconds)):
            if not (spec := cell.next_of(step) if step else cell.start_search()):
                break
            specs.append(cell.reserve(spec) if step else spec)
            seconds -= self._durations.of(spec)
        if not step and not specs[1:]:  # only now is its setting known
            slots = self._width(ready, specs[0], vacancy).slots
        if (seconds := self._durations.of(specs[0]) / self._durations.speed_up(specs[0], slots)) > _BATCH_SECONDS[1]:
            self._occupancy.add(specs[0].key, seconds, slots)
        return Batch(tuple(specs), slots)

    def _horizon(self, slots: int) -> float:
        """The time that the study still needs if no slot idles."""
        return (self._occupancy.seconds_left() + sum(cell.seconds_left() for cell in self._cells.values())) / slots

    def _width(self, ready: _Ready, spec: TrialSpec, vacancy: Vacancy) -> Width:
        seconds, speed_up = self._durations.of(spec), partial(self._durations.speed_up, spec)
        n_in_all = ready.step.size if ready.step else min(ready.cell.most_abreast, ready.cell.searches_left)
        demand = Demand(seconds, seconds + ready.seconds_after, speed_up, ready.n_trials, n_in_all, bool(ready.step))
        return self._occupancy.width(demand, vacancy, self._horizon(vacancy.slots))
