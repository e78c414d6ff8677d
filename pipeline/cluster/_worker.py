import traceback
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from pipeline.core import WorkerError
from pipeline.study import Resources
from pipeline.trial import Curve, Finished, TrialRunner, claim_device

_BEAT = 0.5  # seconds between a running trial's reports, each of which takes the driver's time


class Worker(tune.Trainable):
    """Trains on a thread of its own, since Tune hears from a trial only when `step` returns."""

    _trial: Future[Finished] | None
    _curve: Curve
    _reported: Curve

    def setup(self, config: dict[str, Any], runner: TrialRunner, resources: Resources, names_nodes: bool) -> None:  # type: ignore[override]
        gpus = resources.gpus if ray.get_gpu_ids() else 0
        node = ray.get_runtime_context().get_node_id()[:8] if names_nodes else ""

        def prepare() -> TrialRunner:
            placed = replace(runner, device=claim_device(gpus), node=node)
            placed.warm_up()
            return placed

        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="trial")
        self._runner = self._thread.submit(prepare)
        wait([self._runner])
        self.reset_config(config)

    def step(self) -> dict[str, Any]:
        """A fault of the machine is returned, and ends the study. Any other is raised, so Tune replaces this worker."""
        try:
            return self._step()
        except WorkerError as error:
            return {"broken": str(error), "traceback": traceback.format_exc(), "done": True}

    def _step(self) -> dict[str, Any]:
        self._trial = self._trial or self._thread.submit(self._runner.result().run, self.config["spec"], self._note)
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
