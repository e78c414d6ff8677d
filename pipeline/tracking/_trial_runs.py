"""The runs that hold a study's trials: what each has, what it lacks, and when that is worth a write."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import NamedTuple

from pipeline.study import Study
from pipeline.tracking import _labels
from pipeline.tracking._grouping import Grouping, end_of
from pipeline.tracking._writing import RUNNING, Entry, Figure
from pipeline.trial import Curve, TrialResult, TrialSpec

_LONGEST_WAIT = 10.0  # seconds for which a result waits for the other seeds of its run
_STATUSES = {"failed": "FAILED", "stopped": "KILLED", "complete": "FINISHED"}  # of several, the first counts

_TagsAt = Callable[[int], dict[str, str]]


class Logged(NamedTuple):
    """What it takes to compare a run with the results. MLflow's own object for a run is many times as large."""

    run_id: str
    status: str
    end: int | None
    tags: Mapping[str, str]
    n_parameters: int
    has_sizes: bool  # among its parameters


@dataclass
class _Group:
    """The trials of one run, by their keys."""

    spec: TrialSpec  # of any of them
    results: dict[str, TrialResult] = field(default_factory=dict)
    running: dict[str, tuple[int | None, Curve]] = field(default_factory=dict)  # the seed, and the curve so far
    run_id: str | None = None
    has_ended: bool = False
    written: set[str] = field(default_factory=set)
    n_points: dict[str, int] = field(default_factory=dict)  # that are written of a running trial's curve


class TrialRuns:
    """It only keeps the books. Its owner writes the entries, reports them as `written`, and deletes `obsolete` runs."""

    def __init__(self, study: Study, grouping: Grouping) -> None:
        self._study = study
        self._grouping = grouping
        self._task_parameters = _labels.task_parameters(study)
        self._groups: dict[str, _Group] = {}
        self._due: dict[str, None] = {}  # keys of groups, in order
        self._waiting: dict[str, float] = {}  # and since when
        self.obsolete: list[str] = []
        self.n_written = 0  # trials

    def add(self, result: TrialResult) -> None:
        key, group = self._group_of(result)
        if result.key in group.written:  # it was run again
            self._start_over(key)
        group.results[result.key] = result
        group.running.pop(result.key, None)
        if len(group.results) >= self._grouping.n_trials(group.spec) or result.key in group.n_points:
            self._make_due(key)
        elif key not in self._due:
            self._waiting.setdefault(key, time.monotonic())

    def follow(self, spec: TrialSpec, curve: Curve) -> None:
        key, group = self._group_of(spec)
        if spec.key not in group.results:  # a point may arrive after the result
            group.running[spec.key] = spec.seed, curve
            self._make_due(key)

    def adopt(self, run: Logged) -> bool:
        """Take over a run that the store has, if all that it holds is still true and no other run has its place."""
        tags, level = run.tags, self._grouping.level
        group = self._groups.get(key := tags.get(f"{level}_key", ""))
        if tags["level"] != level or not group or group.run_id:
            return False
        if group.spec.baseline and run.has_sizes:  # as releases up to 0.5.0 wrote it, and a parameter cannot be deleted
            return False
        held = self._grouping.held(tags, group.results.values())
        # A run gets its end last, and a trial that was redone has another.
        if not held or (run.status, run.end) != _ending(held):
            return False
        group.run_id, group.has_ended, group.written = run.run_id, True, {result.key for result in held}
        self.n_written += len(held)
        if len(held) == len(group.results):
            self._due.pop(key, None)
            self._waiting.pop(key, None)
        return True

    def stop_waiting(self) -> None:
        """No more results will come. A trial that is still running was cut short, and may never be chosen again."""
        for key, group in self._groups.items():
            if group.running:
                group.running.clear()
                self._start_over(key)
        for key in list(self._waiting):
            self._make_due(key)

    def due(self, most: int, tags_at: _TagsAt) -> dict[str, Entry]:
        """The next entries, by their keys. `tags_at` gives the tags that put a new run under a sample size."""
        long_ago = time.monotonic() - _LONGEST_WAIT
        for key in list(takewhile(lambda key: self._waiting[key] < long_ago, self._waiting)):
            self._make_due(key)
        return {key: self._entry(key, tags_at) for key in islice(self._due, most)}

    def written(self, key: str, run_id: str) -> None:
        group = self._groups[key]
        self.n_written += len(group.results) - len(group.written)
        group.run_id, group.has_ended, group.written = run_id, not group.running, set(group.results)
        lengths = {trial: len(curve) for trial, (_, curve) in group.running.items()}
        group.n_points = {trial: max(length, group.n_points.get(trial, 0)) for trial, length in lengths.items()}
        del self._due[key]

    def find(self, trial_key: str) -> tuple[TrialResult, str, list[Figure]] | None:
        """A trial that is written, the id of its run, and its figures there."""
        group = self._groups.get(self._grouping.key(trial_key))
        if not (group and group.run_id and trial_key in group.written):
            return None
        return group.results[trial_key], group.run_id, self._grouping.own_figures(group.results[trial_key])

    def _entry(self, key: str, tags_at: _TagsAt) -> Entry:
        group, grouping, now = self._groups[key], self._grouping, int(time.time() * 1000)
        results = list(group.results.values())
        new = [result for result in results if result.key not in group.written]
        tags = grouping.tags(results) if results else {}
        figures = grouping.figures(results, new) if new else []
        for result in new:
            figures += self._points(result.seed, result.curve[group.n_points.get(result.key, 0) :], end_of(result))
        # A trial that lost its worker starts its curve again, and adds nothing until it is past the old end.
        for trial, (seed, curve) in group.running.items():
            figures += self._points(seed, curve[group.n_points.get(trial, 0) :], now)
        parameters = {}
        if not group.run_id:
            own = {"level": grouping.level, f"{grouping.level}_key": key, "phase": group.spec.phase}
            tags = tags_at(self._study.size_of(group.spec)) | own | tags
            parameters = grouping.parameters(group.spec) | self._task_parameters
        for result in new:
            parameters |= grouping.late_parameters(result)
        tags |= {"status": "running"} if group.running else {}
        start = min((end_of(result) - int(result.seconds * 1000) for result in results), default=now)
        status, end = (RUNNING, None) if group.running else _ending(results)
        name = grouping.name(group.spec)
        return Entry(group.run_id, name, start, tags, parameters, figures, status, end, group.has_ended)

    def _points(self, seed: int | None, curve: Curve, timestamp: int) -> list[Figure]:
        quantities = {"train_mse": "train_mse", "score": self._study.usual_measure}
        return [
            Figure(self._grouping.curve_name(seed, quantity), getattr(point, attribute), timestamp, point.step)
            for point in curve
            for attribute, quantity in quantities.items()
        ]

    def _group_of(self, trial: TrialResult | TrialSpec) -> tuple[str, _Group]:
        if (key := self._grouping.key(trial.key)) not in self._groups:
            self._groups[key] = _Group(trial.spec if isinstance(trial, TrialResult) else trial)
        return key, self._groups[key]

    def _start_over(self, key: str) -> None:
        """MLflow cannot take a figure back, so the run is replaced."""
        group = self._groups[key]
        self.obsolete += filter(None, [group.run_id])
        self.n_written -= len(group.written)
        group.run_id, group.has_ended, group.written, group.n_points = None, False, set(), {}
        if group.results:
            self._make_due(key)
        else:
            self._due.pop(key, None)

    def _make_due(self, key: str) -> None:
        self._waiting.pop(key, None)
        self._due[key] = None


def _ending(results: list[TrialResult]) -> tuple[str, int]:
    """The status and the end of the run that holds these."""
    statuses = {result.status for result in results}
    return next(ours for theirs, ours in _STATUSES.items() if theirs in statuses), max(map(end_of, results))
