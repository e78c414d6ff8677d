"""Ray Tune as the executor: one Tuner for the whole study, on actors that are reused. A Tune trial is a batch.

Tune keeps no state that matters. It has no checkpoints and no loggers, and is never restored.
"""

import logging
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import tune
from ray.tune import PlacementGroupFactory
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from pipeline.cluster._slots import Capacity
from pipeline.cluster._worker import Assignment, Report, Worker
from pipeline.core import WorkerError, environment, redact
from pipeline.study import Batch, Resources, Vacancy, Work
from pipeline.trial import INSTALL_ADVICE, Finished, LostDevice, TrialResult, TrialRunner, TrialSpec

_RETRIES = 3  # of a trial whose worker died; a trial that raises is not tried again
_BEAT = 0.25  # seconds
_BEATS_PER_COUNT = 4  # of the cluster's nodes
_KEPT_FOR = 60.0  # seconds, for which an idle worker is kept
_WAIT_FOR_CPUS = 10.0  # seconds, after which a fit that got no node for its several slots asks for half of them

_log = logging.getLogger(__name__)

_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "31536000",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # Tune's limit is fixed at the start, and ours follows the nodes
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when asked for silence
}


def run_on_tune(
    work: Work, runner: TrialRunner, resources: Resources, capacity: Callable[[], Capacity], names_nodes: bool
) -> None:
    """The caller disconnects from Ray afterwards, which ends the workers."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are reported as trials
    worker = tune.with_parameters(Worker, assignment=Assignment(ray.put(runner), resources, names_nodes))
    dispatcher = _Dispatcher(work, capacity, "cuda" if resources.gpus else "cpu")
    with TemporaryDirectory(prefix="hardmax-") as scratch, environment(_SETTINGS), suppress(_Done):
        tune.Tuner(
            tune.with_resources(worker, partial(_reservation, resources)),
            tune_config=tune.TuneConfig(
                search_alg=_Relay(dispatcher),
                scheduler=_ReuseWorkers(dispatcher),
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


def _reservation(resources: Resources, config: dict[str, Any]) -> PlacementGroupFactory:
    return PlacementGroupFactory([{"CPU": config["slots"] * resources.cpus, "GPU": resources.gpus}])


class _Done(BaseException):
    """Leaves Tune's loop before it writes every trial to disk and reads them all back."""


@dataclass
class _HandedOut:
    """A batch that Tune has."""

    unreported: deque[TrialSpec]
    slots: int
    has_begun: bool = False
    node: str | None = None  # known from its first report


class _Dispatcher(tune.Callback):
    """Hands out batches while there is capacity, and what was left of one again if its worker is lost.

    Tune's own retries would blame a trial for a worker that died while idle, or that could not start at all.
    """

    def __init__(self, work: Work, ask_capacity: Callable[[], Capacity], device: str) -> None:
        self._work = work
        self._ask_capacity = ask_capacity
        self._device = device
        self._capacity = ask_capacity()
        self._most_wanted = self._capacity.wanted
        self._n_beats, self._last_beat = 0, 0.0
        self._handed_out: dict[str, _HandedOut] = {}
        self._has_news = True  # since the search last had no batch; Tune asks many times a second
        self._again: deque[Batch] = deque()
        self._deaths: Counter[str] = Counter()
        self._false_starts = 0  # in a row
        self._finished: list[Finished] = []
        self._breakdown = ""  # why a worker can train nothing, for which no trial is recorded as failed

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if not self._has_news:
            return None
        vacancy = self._capacity.vacancy([(one.node, one.slots) for one in self._handed_out.values()])
        if vacancy.free and (batch := self._next_batch(vacancy)):
            self._handed_out[trial_id] = _HandedOut(deque(batch.specs), batch.slots)
            return {"specs": pickle.dumps(batch.specs), "slots": batch.slots}  # or Tune would copy each, many times
        if not self._handed_out:
            raise _Done
        self._has_news = False
        return None

    def _next_batch(self, vacancy: Vacancy) -> Batch | None:
        if not self._again:
            return self._work.next_batch(vacancy)
        specs, slots = self._again.popleft()
        return Batch(specs, min(slots, vacancy.free_on_one_node))

    def narrow(self, trial_id: str) -> None:
        """Takes back a wide batch that has not begun, to hand it out with half the slots."""
        batch, self._has_news = self._handed_out.pop(trial_id), True
        _log.info("%s found no node with %d free slots", batch.unreported[0].key, batch.slots)
        self._again.appendleft(Batch(tuple(batch.unreported), batch.slots // 2))

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._handed_out[trial.trial_id].has_begun = True
        self._false_starts = 0

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any) -> None:
        report: Report = result.pop("report")  # or Tune would keep every model
        batch = self._handed_out[trial.trial_id]
        batch.node = report.node
        for _ in report.finished:
            batch.unreported.popleft()
        self._finished += report.finished
        if report.curve and report.curve[0] in batch.unreported:
            self._work.on_curve(*report.curve)
        if report.breakdown:
            self._breakdown, trace = report.breakdown
            _log.error("a worker can train nothing\n%s", redact(trace))
        if result["done"]:
            del self._handed_out[trial.trial_id]
            self._has_news = True

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        batch, log = self._handed_out.pop(trial.trial_id), redact(Path(trial.error_file).read_text())
        specs, self._has_news = tuple(batch.unreported), True
        _log.warning("%s lost its worker\n%s", ", ".join(spec.key for spec in specs), log.rstrip())
        if not batch.has_begun:
            self._again.append(Batch(specs, batch.slots))
            self._false_starts += 1
            if self._false_starts > self._most_wanted + _RETRIES:  # more than a lost node's idle workers explain
                self._breakdown = f"no worker starts ({log.strip().splitlines()[-1][:300]}); {INSTALL_ADVICE}"
        elif len(specs) != 1:  # any of them may be the cause, so each is tried alone
            self._again += [Batch((spec,)) for spec in specs]
        elif self._deaths[specs[0].key] < _RETRIES:
            self._deaths[specs[0].key] += 1
            self._again.appendleft(Batch(specs, batch.slots))
        else:
            note = f"its worker died {_RETRIES + 1} times, perhaps for lack of memory"
            if isinstance(error := _cause_of(trial), LostDevice):
                note = f"it left its GPU unusable {_RETRIES + 1} times: {error}"
            failed = TrialResult.of(specs[0], status="failed", note=note, device=self._device)
            self._finished.append(Finished(failed, log=log))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        """The one hook whose exceptions Tune passes on as they are."""
        if self._finished:
            self._work.record(self._finished)
            self._finished, self._has_news = [], True
        if self._breakdown:
            raise WorkerError(self._breakdown)
        if time.monotonic() - self._last_beat > _BEAT:
            self._n_beats += 1
            if self._n_beats % _BEATS_PER_COUNT == 0:
                self._capacity, self._has_news = self._ask_capacity(), True
                self._most_wanted = max(self._most_wanted, self._capacity.wanted)
            self._work.on_beat(self._capacity.slots)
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

    Tune also ends all idle workers but one whenever no batch waits, as between the steps of a profile. Here as
    many workers of one slot are kept as were busy in the last minute, unless a wider one needs their CPUs.

    A wide batch is withdrawn if Ray finds it no room. Its node may have left, or another job may hold part of it,
    and then Tune would wait for ever.
    """

    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher
        self._live: list[Trial] = []  # oldest first
        self._shape: PlacementGroupFactory | None = None  # of one slot
        self._n_needed = self._n_kept = 0
        self._last_needed = 0.0
        self._unplaced: dict[Trial, float] = {}  # the wide ones that have no node yet, and since when

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._live.append(trial)
        if trial.config["slots"] == 1:
            self._shape = trial.placement_group_factory
        else:
            self._unplaced[trial] = time.monotonic()

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        self._withdraw_overdue(tune_controller)
        self._live = [trial for trial in self._live if not trial.is_finished()]
        waiting = [trial for trial in self._live if trial.status == Trial.PENDING]
        n_busy = sum(trial.config["slots"] == 1 for trial in self._live)
        if n_busy >= self._n_needed or (n_busy and time.monotonic() - self._last_needed > _KEPT_FOR):
            self._n_needed, self._last_needed = n_busy, time.monotonic()
        if (n_kept := 0 if self._unplaced else self._n_needed) != self._n_kept:
            tune_controller._actor_cache.increase_max(self._shape, by=n_kept - self._n_kept)
            self._n_kept = n_kept
        return waiting[-1] if waiting else None

    def _withdraw_overdue(self, tune_controller: Any) -> None:
        for trial, since in list(self._unplaced.items()):
            if trial.status != Trial.PENDING or _is_placed(trial, tune_controller):
                del self._unplaced[trial]
            elif trial in tune_controller._staged_trials and time.monotonic() - since > _WAIT_FOR_CPUS:
                tune_controller._unstage_trial_with_resources(trial)  # or Tune would keep an idle worker of its width
                tune_controller._schedule_trial_stop(trial)  # stop_trial would print
                self._dispatcher.narrow(trial.trial_id)


def _is_placed(trial: Trial, tune_controller: Any) -> bool:
    actor = tune_controller._trial_to_actor.get(trial)
    return bool(actor) and tune_controller._actor_manager.is_actor_started(actor)
