import time
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

_KEPT_FOR = 60.0  # seconds


class Reuse(FIFOScheduler):
    """Keeps Tune from throwing workers away, since starting one costs more than most trials do.

    Given the oldest waiting trial, a free worker cancels the one that was starting for it, and does so for ever
    if trials are shorter than a start-up. So it gets the newest.

    Tune also ends all idle workers but one whenever no trial waits, as between the steps of a profile. Here as
    many are kept as were busy in the last minute.
    """

    def __init__(self) -> None:
        super().__init__()
        self._added: dict[str, int] = {}
        self._n_kept = 0
        self._last_needed = 0.0

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._added[trial.trial_id] = len(self._added)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        live = list(tune_controller.get_live_trials())
        if live and (len(live) >= self._n_kept or time.monotonic() - self._last_needed > _KEPT_FOR):
            tune_controller._actor_cache.increase_max(live[0].placement_group_factory, by=len(live) - self._n_kept)
            self._n_kept, self._last_needed = len(live), time.monotonic()
        waiting = (trial for trial in live if trial.status == Trial.PENDING)
        return max(waiting, key=lambda trial: self._added[trial.trial_id], default=None)
