"""Ray Tune as the executor: one Tuner for the whole study, on actors that are reused.

Tune keeps no state that matters. It has no checkpoints and no loggers, and is never restored.
"""

import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from pipeline.core import InputError
from pipeline.search._agenda import Agenda
from pipeline.study import Resources
from pipeline.trial import Curve, Finished, Setup, TrialResult, TrialSpec, claim_device, claim_threads

_RETRIES = 3  # of a trial whose worker died; a trial that raises is not tried again
_PATIENCE = 30.0  # seconds
_BEAT = 0.5  # seconds between a running trial's reports, each of which takes the driver's time

_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when asked for silence
}


def run_on_tune(
    agenda: Agenda,
    setup: Setup,
    resources: Resources,
    slots: int,
    record: Callable[[Finished], None],
    on_curve: Callable[[TrialSpec, Curve], None],
) -> None:
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are reported as trials
    worker = tune.with_parameters(_Worker, setup=setup, resources=resources)
    searcher = _AgendaSearcher(agenda, "cuda" if resources.gpus else "cpu", record, on_curve)
    with TemporaryDirectory(prefix="hardmax-") as scratch, patch.dict(os.environ, _SETTINGS):
        tune.Tuner(
            tune.with_resources(worker, {"cpu": resources.cpus, "gpu": resources.gpus}),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_NewestFirst(),
                num_samples=-1,
                max_concurrent_trials=slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="study",
                storage_path=scratch,
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=_RETRIES),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if searcher.refusal:
        raise InputError(searcher.refusal)


class _Worker(tune.Trainable):
    """Trains on a thread of its own, since Tune hears from a trial only when `step` returns."""

    _trial: Future[Finished] | None
    _curve: Curve
    _reported: Curve

    def setup(self, config: dict[str, Any], setup: Setup, resources: Resources) -> None:  # type: ignore[override]
        gpus = resources.gpus if ray.get_gpu_ids() else 0

        def prepare() -> Setup:
            claim_threads(resources.cpus)
            placed = replace(setup, device=claim_device(gpus))
            placed.warm_up()
            return placed

        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="trial")
        self._setup = self._thread.submit(prepare)
        wait([self._setup])
        self.reset_config(config)

    def step(self) -> dict[str, Any]:
        if isinstance(refusal := self._setup.exception(), InputError):
            return {"refusal": str(refusal), "done": True}
        self._trial = self._trial or self._thread.submit(self._setup.result().run, self.config["spec"], self._note)
        while not wait([self._trial], timeout=_BEAT).done:
            if self._curve != self._reported:
                self._reported = self._curve
                return {"curve": self._reported}
        return {"finished": self._trial.result(), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._trial, self._curve, self._reported = None, (), ()
        return True

    def _note(self, curve: Curve) -> None:
        self._curve = curve


class _AgendaSearcher(Searcher):
    def __init__(
        self,
        agenda: Agenda,
        device: str,
        record: Callable[[Finished], None],
        on_curve: Callable[[TrialSpec, Curve], None],
    ) -> None:
        super().__init__()
        self._agenda = agenda
        self._record = record
        self._on_curve = on_curve
        self._device = device
        self._running: dict[str, TrialSpec] = {}
        self.refusal = ""  # why a worker can train nothing; that is no trial's fault, so none is recorded as failed

    def suggest(self, trial_id: str) -> Any:
        if not self.refusal and (spec := self._agenda.start_next()):
            self._running[trial_id] = spec
            return {"spec": spec}
        return None if self._running else Searcher.FINISHED

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._on_curve(self._running[trial_id], result["curve"])

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        spec = self._running.pop(trial_id)
        if error or not result:
            note = f"its worker died {_RETRIES + 1} times, perhaps for lack of memory"
            self._record(Finished(TrialResult.of(spec, status="failed", note=note, device=self._device)))
        elif "refusal" in result:
            self.refusal = result["refusal"]
        else:
            self._record(result["finished"])

    def save(self, checkpoint_path: str) -> None:
        """The journal is the state."""

    def __getstate__(self) -> dict[str, Any]:
        # Tuner pickles its arguments for a restore that is never made; locks and threads would not pickle.
        return {}


class _NewestFirst(FIFOScheduler):
    """Keeps reused actors from going serial.

    Given the oldest waiting trial, a free actor cancels the actor that was starting for it, and does so
    for ever if trials are shorter than a start-up. So it gets the newest, unless one has waited long.
    """

    def __init__(self) -> None:
        super().__init__()
        self._added: dict[str, float] = {}

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._added[trial.trial_id] = time.monotonic()

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        waiting = [trial for trial in tune_controller.get_live_trials() if trial.status == Trial.PENDING]
        if not waiting:
            return None
        waiting.sort(key=lambda trial: self._added[trial.trial_id])
        return waiting[0 if time.monotonic() - self._added[waiting[0].trial_id] > _PATIENCE else -1]
