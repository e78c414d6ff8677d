"""The Optuna journal: a study's only resume state, written by the driver alone.

A trial enters it once, finished, as one line. So no crash can leave one half-recorded or running, and a
trial that was cut short is simply proposed again. A retry adds a line, which replaces that of the failure.
"""

import math
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from pipeline.core import CHOICES, SYMBOLS, InputError
from pipeline.study import Space
from pipeline.trial import TrialResult

_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}
_SUFFIXES = {"search": "", "profile": ", profiles", "baseline": ", baselines", "final": ", final fit"}


class Journal:
    """For each sample size, one Optuna study holds the search, and others the trials that follow it."""

    def __init__(self, path: Path) -> None:
        """The caller holds the folder's lock, so whatever a writer left behind is stale."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        Path(f"{path}.lock").unlink(missing_ok=True)
        if path.exists():
            # Optuna reads past a torn last line, but the next write would make it a torn middle line.
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
        try:
            self._storage = JournalStorage(JournalFileBackend(str(path)))
        except (ValueError, KeyError):
            raise InputError(f"{path} is damaged; restore it, or choose another --out") from None
        self._studies: dict[str, optuna.Study] = {}

    def read(self) -> list[TrialResult]:
        """In the order in which they finished."""
        results = [
            TrialResult.model_validate(trial.user_attrs)
            for study in self._storage.get_all_studies()
            for trial in self._study(study.study_name).get_trials(deepcopy=False)
        ]
        latest = {result.key: result for result in results}  # a key's lines are in one Optuna study, in order
        return sorted(latest.values(), key=lambda result: result.finished_at)

    def record(self, result: TrialResult, space: Space) -> None:
        params, axes = result.setting.by_symbol(), space.axes()
        trial = optuna.create_trial(
            state=_STATES[result.status],
            value=result.score if math.isfinite(result.score) else None,
            params={symbol: str(value) if symbol in CHOICES else value for symbol, value in params.items()},
            distributions={symbol: _distribution(symbol, axes.get(symbol), value) for symbol, value in params.items()},
            user_attrs=result.model_dump(),
            intermediate_values={point.step: point.score for point in result.curve},
        )
        trial.datetime_start = datetime.fromtimestamp(result.finished_at - result.seconds)
        self._study(f"n={result.n_samples}{_SUFFIXES.get(result.phase, ', fresh seeds')}").add_trial(trial)

    def _study(self, name: str) -> optuna.Study:
        if name not in self._studies:
            self._studies[name] = optuna.create_study(storage=self._storage, study_name=name, load_if_exists=True)
        return self._studies[name]


def _distribution(symbol: str, axis: Sequence[float] | None, value: float) -> BaseDistribution:
    """Wide enough for a setting outside the space too, such as the theorem's."""
    if symbol in CHOICES:
        return CategoricalDistribution(list(CHOICES[symbol].__members__))
    low, high = (min(axis[0], value), max(axis[-1], value)) if axis else (value, value)
    if symbol in SYMBOLS:
        return IntDistribution(int(low), int(high), log=True)
    return FloatDistribution(low, high, log=True)
