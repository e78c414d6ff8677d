"""The Optuna journal: a study's only resume state, written by the driver alone.

A trial enters it once, finished, as one line. So no crash can leave one half-recorded or running, and a
trial that was cut short is simply proposed again. A retry adds a line, which replaces that of the failure.
"""

import json
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend
from optuna.trial import TrialState

from pipeline.core import CHOICES, SYMBOLS, InputError
from pipeline.study import Objective, Study
from pipeline.trial import TrialResult

_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}
_SUFFIXES = {"search": "", "profile": ", profiles", "baseline": ", baselines", "final": ", final fit"}


class Journal:
    """For each sample size, one Optuna study holds the search, and others the trials that follow it."""

    def __init__(self, path: Path) -> None:
        """The caller holds the folder's lock."""
        try:
            self._file = _BufferedFile(path)
            self._storage = JournalStorage(self._file)
        except (ValueError, KeyError):
            raise InputError(f"{path} is damaged; restore it, or choose another --out") from None
        self._studies: dict[tuple[str, tuple[str, ...]], optuna.Study] = {}

    def read(self) -> list[TrialResult]:
        """In the order in which they finished."""
        results = [
            TrialResult.model_validate(trial.user_attrs)
            for study in self._storage.get_all_studies()
            for trial in optuna.load_study(study_name=study.study_name, storage=self._storage).get_trials(
                deepcopy=False
            )
        ]
        results.sort(key=lambda result: (result.status != "failed", result.finished_at))  # only failures are replaced
        latest = {result.key: result for result in results}
        return sorted(latest.values(), key=lambda result: result.finished_at)

    def record(self, results: Iterable[TrialResult], study: Study) -> None:
        """They are on the disk when this returns."""
        for result in results:
            self._add(result, study)
        self._file.sync()

    def _add(self, result: TrialResult, study: Study) -> None:
        params, axes = result.setting.by_symbol(), study.space_at(result.n_samples).axes()
        values = study.objective.values(result)
        trial = optuna.create_trial(
            state=_STATES[result.status],
            values=None if result.status != "complete" and math.inf in values else values,
            params={symbol: str(value) if symbol in CHOICES else value for symbol, value in params.items()},
            distributions={symbol: _distribution(symbol, axes.get(symbol), value) for symbol, value in params.items()},
            user_attrs=result.model_dump(),
            intermediate_values={point.step: point.score for point in result.curve},
        )
        trial.datetime_start = datetime.fromtimestamp(result.finished_at - result.seconds)
        self._study(f"n={result.n_samples}{_SUFFIXES.get(result.phase, ', fresh seeds')}", study).add_trial(trial)

    def _study(self, name: str, study: Study) -> optuna.Study:
        """An Optuna study has one objective. So if that has changed, the further trials go into another."""
        goals = study.objective.goals
        if (name, goals) not in self._studies:
            found = self._opened(name, study.objective)
            if (found.metric_names or [study.usual_measure]) != [*goals]:
                found = self._opened(f"{name}, by {' and '.join(goals)}", study.objective)
            self._studies[name, goals] = found
        return self._studies[name, goals]

    def _opened(self, name: str, objective: Objective) -> optuna.Study:
        if name in optuna.get_all_study_names(self._storage):
            return optuna.load_study(study_name=name, storage=self._storage)
        created = optuna.create_study(storage=self._storage, study_name=name, directions=objective.directions)
        with warnings.catch_warnings(action="ignore"):  # Optuna calls it experimental
            created.set_metric_names([*objective.goals])
        return created


class _BufferedFile(BaseJournalBackend):
    """The file of Optuna's `JournalFileBackend`, for a single writer.

    That one syncs each line, and reads it back. It also locks the file with a symlink, which some shared mounts lack.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch()
        lines = path.read_bytes().split(b"\n")
        # A torn last line would become a torn middle line.
        os.truncate(path, path.stat().st_size - len(lines.pop()))
        self._unread: list[dict[str, Any]] = [json.loads(line) for line in lines]
        self._unwritten: list[dict[str, Any]] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        """The one storage that reads them asks for each once."""
        logs, self._unread = self._unread, []
        return logs

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._unread += logs
        self._unwritten += logs

    def sync(self) -> None:
        logs, self._unwritten = self._unwritten, []
        with self._path.open("a", encoding="utf-8") as file:
            file.write("".join(json.dumps(log, separators=(",", ":")) + "\n" for log in logs))
            file.flush()
            os.fsync(file.fileno())


@lru_cache(maxsize=1024)
def _distribution(symbol: str, axis: Sequence[float] | None, value: float) -> BaseDistribution:
    """Wide enough for a setting outside the space too, such as the theorem's."""
    if symbol in CHOICES:
        return CategoricalDistribution(list(CHOICES[symbol].__members__))
    low, high = (min(axis[0], value), max(axis[-1], value)) if axis else (value, value)
    if symbol in SYMBOLS:
        return IntDistribution(int(low), int(high), log=True)
    return FloatDistribution(low, high, log=True)
