from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from pipeline.cluster._attached import attached, live_nodes
from pipeline.cluster._local import count_slots, local_cluster
from pipeline.cluster._slots import Capacity, refuse_odd_shares, refuse_unmet, slots_on
from pipeline.core import InputError, WorkerError, redact
from pipeline.study import Resources, Work
from pipeline.trial import INSTALL_ADVICE, TrialRunner

_LEAST_DEMAND = 8  # trials that wait for an autoscaler

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Cluster:
    address: str | None = None  # None is this machine
    most_workers: int | None = None
    waits_for_nodes: bool = False

    def __post_init__(self) -> None:
        if self.waits_for_nodes and not self.address:
            raise InputError("--wait-for-nodes: no node can join a study on this machine; give --address too")

    def check(self, requests: Sequence[Resources]) -> None:
        """Refuse what could never start."""
        for resources in requests:
            if not self.address:
                count_slots(resources)
            refuse_odd_shares(resources)
        if self.address and not self.waits_for_nodes:
            with attached(self.address, requests[0]):
                nodes = live_nodes()
            for resources in requests:
                refuse_unmet(resources, nodes, "no node has more than", ", or pass --wait-for-nodes for an autoscaler")

    def run(self, work: Work, runner: TrialRunner, resources: Resources) -> None:
        """Until there is nothing left to start, and nothing running."""
        if not self.address:
            self.check([resources])
        with self._connected(resources):
            from pipeline.cluster._tune import run_on_tune  # imports Ray, so only once that is guarded

            run_on_tune(work, runner, resources, lambda: self._capacity(resources), names_nodes=bool(self.address))

    def map(
        self, function: Callable[[_Item], _Value], items: Sequence[_Item], resources: Resources
    ) -> Iterator[_Value]:
        """In order, as Ray's tasks."""
        with self._connected(resources):
            import ray

            task: Any = ray.remote(num_cpus=resources.cpus, num_gpus=resources.gpus)(lambda item: function(item))
            pending = deque(task.remote(item) for item in items)
            try:
                while pending:
                    yield ray.get(pending.popleft())
            except ray.exceptions.RayError as error:
                cause = redact(str(error).strip().splitlines()[-1][:300])
                raise WorkerError(f"a worker failed before any trial ({cause}); {INSTALL_ADVICE}") from error

    def _connected(self, resources: Resources) -> AbstractContextManager[None]:
        return attached(self.address, resources) if self.address else local_cluster(resources)

    def _capacity(self, resources: Resources) -> Capacity:
        on_nodes = {node.id: slots_on([node], resources) for node in live_nodes()}
        slots = sum(on_nodes.values())
        wanted = max(slots, 1)
        if self.waits_for_nodes:
            wanted = self.most_workers or slots + max(slots, _LEAST_DEMAND)
        return Capacity(on_nodes, min(wanted, self.most_workers or wanted))
