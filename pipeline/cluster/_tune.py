"""Ray Tune as the executor: one Tuner for the whole study, on actors that are reused.

Tune keeps no state that matters. It has no checkpoints and no loggers, and is never restored.
"""

import logging
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from pipeline.cluster._worker import Worker
from pipeline.core import WorkerError, environment, redact
from pipeline.study import Resources, Work
from pipeline.trial import INSTALL_ADVICE, Finished, LostDevice, TrialResult, TrialRunner, TrialSpec

_RETRIES = 3  # of a trial whose worker died; a trial that raises is not tried again
_BEAT = 0.25  # seconds
_KEPT_FOR = 60.0  # seconds, for which an idle worker is kept

_log = logging.getLogger(__name__)

_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "31536000",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # Tune's limit is fixed at the start, and ours follows the nodes
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when asked for silence
}

Capacity = Callable[[], tuple[int, int]]
"""How many trials can run at once, and how many to start."""


def run_on_tune(work: Work, runner: TrialRunner, resources: Resources, capacity: Capacity, names_nodes: bool) -> None:
    """The caller disconnects from Ray afterwards, which ends the workers."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are reported as trials
    # Through the object store, from which a node takes one copy for all its workers.
    worker = tune.with_parameters(Worker, runner=runner, resources=resources, names_nodes=names_nodes)
    dispatcher = _Dispatcher(work, capacity, "cuda" if resources.gpus else "cpu")
    with TemporaryDirectory(prefix="hardmax-") as scratch, environment(_SETTINGS), suppress(_Done):
        tune.Tuner(
            tune.with_resources(worker, {"cpu": resources.cpus, "gpu": resources.gpus}),
            tune_config=tune.TuneConfig(
                search_alg=_Relay(dispatcher),
                scheduler=_ReuseWorkers(),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="study",
                storage_path=scratch,
                verbose=0,
                callbacks=[dispatcher],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


class _Done(BaseException):
    """Leaves Tune's loop before it writes every trial to disk and reads them all back."""


class _Dispatcher(tune.Callback):
    """Hands out trials while there is capacity, and again if their worker is lost.

    Tune's own retries would blame a trial for a worker that died while idle, or that could not start at all.
    """

    def __init__(self, work: Work, capacity: Capacity, device: str) -> None:
        self._work = work
        self._capacity = capacity
        self._device = device
        self._slots, self._wanted = capacity()
        self._most_wanted = self._wanted
        self._last_beat = 0.0
        self._handed_out: dict[str, TrialSpec] = {}
        self._begun: set[str] = set()
        self._again: deque[TrialSpec] = deque()
        self._deaths: Counter[str] = Counter()
        self._false_starts = 0  # in a row
        self._finished: deque[Finished] = deque()
        self._breakdown = ""  # why a worker can train nothing, for which no trial is recorded as failed

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if len(self._handed_out) >= self._wanted:
            return None
        if spec := self._again.popleft() if self._again else self._work.start_next():
            self._handed_out[trial_id] = spec
            return {"spec": spec}
        if not self._handed_out:
            raise _Done
        return None

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._begun.add(trial.trial_id)
        self._false_starts = 0

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any) -> None:
        if "curve" in result:
            self._work.on_curve(self._handed_out[trial.trial_id], result["curve"])
        elif "broken" in result:
            self._breakdown = result["broken"]
            _log.error("a worker can train nothing\n%s", redact(result["traceback"]))
        else:
            del self._handed_out[trial.trial_id]
            self._begun.remove(trial.trial_id)
            self._finished.append(result.pop("finished"))  # or Tune would keep every model

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        spec, log = self._handed_out.pop(trial.trial_id), redact(Path(trial.error_file).read_text())
        _log.warning("%s lost its worker\n%s", spec.key, log.rstrip())
        if trial.trial_id in self._begun:
            self._deaths[spec.key] += 1
        else:
            self._false_starts += 1
        if self._false_starts > self._most_wanted + _RETRIES:  # more than a lost node's idle workers explain
            cause = log.strip().splitlines()[-1][:300]
            self._breakdown = f"no worker starts ({cause}); {INSTALL_ADVICE}"
        if self._deaths[spec.key] <= _RETRIES:
            self._again.append(spec)
        else:
            note = f"its worker died {_RETRIES + 1} times, perhaps for lack of memory"
            if isinstance(error := _cause_of(trial), LostDevice):
                note = f"it left its GPU unusable {_RETRIES + 1} times: {error}"
            failed = TrialResult.of(spec, status="failed", note=note, device=self._device)
            self._finished.append(Finished(failed, log=log))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        """The one hook whose exceptions Tune passes on as they are."""
        while self._finished:
            self._work.record(self._finished.popleft())
        if self._breakdown:
            raise WorkerError(self._breakdown)
        if time.monotonic() - self._last_beat > _BEAT:
            self._slots, self._wanted = self._capacity()
            self._most_wanted = max(self._most_wanted, self._wanted)
            self._work.on_beat(self._slots)
            self._last_beat = time.monotonic()

    def __getstate__(self) -> dict[str, Any]:
        # Tuner pickles its arguments for a restore that is never made; locks and threads would not pickle.
        return {}


def _cause_of(trial: Trial) -> BaseException | None:
    """What a worker raised, if it lived to do so. Tune tells no callback, but writes it to its scratch folder."""
    return getattr(pickle.loads(Path(file).read_bytes()), "cause", None) if (file := trial.pickled_error_file) else None


class _Relay(Searcher):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        return self._dispatcher.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The dispatcher hears of it as a callback."""

    def save(self, checkpoint_path: str) -> None:
        """The journal is the state."""


class _ReuseWorkers(FIFOScheduler):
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
