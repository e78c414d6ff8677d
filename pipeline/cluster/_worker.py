import gc
import os
import pickle
import traceback
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import ray
from ray import tune

from pipeline.core import WorkerError
from pipeline.study import Resources
from pipeline.trial import Curve, Finished, TrialRunner, TrialSpec, claim_device

_BEAT = 0.5  # seconds between the reports of a learning curve, each of which takes the driver's time
_PATIENCE = 5  # beats, after which finished trials no longer wait for the rest of their batch


class Assignment(NamedTuple):
    """What every worker of a study is started with."""

    runner: "ray.ObjectRef[TrialRunner]"  # in the object store, from which a node takes one copy for all its workers
    resources: Resources
    names_nodes: bool


class Report(NamedTuple):
    """What a worker has to tell since its last report."""

    node: str
    finished: list[Finished]
    curve: tuple[TrialSpec, Curve] | None = None
    breakdown: tuple[str, str] | None = None  # why it can train nothing, and the traceback

    def __repr__(self) -> str:
        """Tune formats each result twice for a log that is off, which would be a tenth of the driver's work."""
        return f"Report({len(self.finished)} finished)"


class Worker(tune.Trainable):
    """Trains on a thread of its own, since Tune hears from a batch only when `step` returns."""

    _batch: Future[None] | None
    _curve: tuple[TrialSpec, Curve] | None

    def setup(self, config: dict[str, Any], assignment: Assignment) -> None:  # type: ignore[override]
        resources, self._node = assignment.resources, ray.get_runtime_context().get_node_id()
        gpus, threads = resources.gpus if ray.get_gpu_ids() else 0, config["slots"] * resources.threads
        # Before the runner loads Numba. The other pools keep their size, since theirs can change a result.
        os.environ["NUMBA_NUM_THREADS"] = str(threads)
        # What the libraries load is never freed. Searching it for garbage would slow the start, and then the trials.
        gc.disable()
        runner = ray.get(assignment.runner)

        def prepare() -> TrialRunner:
            node = self._node[:8] if assignment.names_nodes else ""
            placed = replace(runner, device=claim_device(gpus), node=node, threads=threads)
            placed.warm_up()
            return placed

        self._finished: deque[Finished] = deque()
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="trial")
        self._runner = self._thread.submit(prepare)
        wait([self._runner])
        gc.freeze()
        gc.enable()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._batch, self._curve, self._has_reported = None, None, False
        return True

    def step(self) -> dict[str, Any]:
        """A fault of the machine is returned, and ends the study. Any other is raised, so Tune replaces this worker."""
        batch = self._batch = self._batch or self._thread.submit(self._run, pickle.loads(self.config["specs"]))
        beats = 0
        while not (is_over := bool(wait([batch], timeout=_BEAT).done)) and not self._curve:
            if (beats := beats + 1) >= _PATIENCE and (self._finished or not self._has_reported):
                break
        finished = [self._finished.popleft() for _ in range(len(self._finished))]
        report, self._curve, self._has_reported = Report(self._node, finished, self._curve), None, True
        if not is_over or (batch.exception() and finished):  # what it did finish is heard before its fault
            return {"report": report}
        try:
            batch.result()
        except WorkerError as error:
            report = report._replace(breakdown=(str(error), traceback.format_exc()))
        return {"report": report, "done": True}

    def _run(self, specs: Sequence[TrialSpec]) -> None:
        runner = self._runner.result()
        for spec in specs:
            self._finished.append(runner.run(spec, partial(self._note, spec)))

    def _note(self, spec: TrialSpec, curve: Curve) -> None:
        self._curve = spec, curve
