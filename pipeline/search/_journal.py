"""The Optuna journal: a study's only resume state, written by the driver alone.

A trial enters it once, finished, as one line. So no crash can leave one half-recorded or running, and a
trial that was cut short is simply proposed again.
"""

import os
from datetime import datetime
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from pipeline.core import InputError
from pipeline.study import Space
from pipeline.trial import TrialResult


class Journal:
    """Holds one Optuna study per sample size, and one more for that size's fresh-seed trials."""

    def __init__(self, path: Path, space: Space) -> None:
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
        self._axes = space.axes()
        self._studies: dict[str, optuna.Study] = {}

    def read(self) -> list[TrialResult]:
        """In the order in which they finished."""
        results = [
            TrialResult.model_validate(trial.user_attrs)
            for study in self._storage.get_all_studies()
            for trial in self._study(study.study_name).get_trials(deepcopy=False)
        ]
        return sorted(results, key=lambda result: result.finished_at)

    def record(self, result: TrialResult) -> None:
        complete, sizes = result.status == "complete", result.sizes.by_symbol()
        distributions: dict[str, BaseDistribution] = {
            symbol: IntDistribution(min(axis[0], sizes[symbol]), max(axis[-1], sizes[symbol]), log=True)
            for symbol, axis in self._axes.items()
        }
        trial = optuna.create_trial(
            state=TrialState.COMPLETE if complete else TrialState.FAIL,
            value=result.score if complete else None,
            params=sizes,
            distributions=distributions,
            user_attrs=result.model_dump(),
        )
        trial.datetime_start = datetime.fromtimestamp(result.finished_at - result.seconds)
        name = f"n={result.n_samples}" + ("" if result.phase == "search" else ", fresh seeds")
        self._study(name).add_trial(trial)

    def _study(self, name: str) -> optuna.Study:
        if name not in self._studies:
            self._studies[name] = optuna.create_study(storage=self._storage, study_name=name, load_if_exists=True)
        return self._studies[name]
