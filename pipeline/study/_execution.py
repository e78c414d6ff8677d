"""What runs a study's trials. The product's executor is `cluster.Cluster`, which is Ray Tune."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from pipeline.study._config import Resources
from pipeline.trial import Curve, Finished, TrialRunner, TrialSpec

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


class Batch(NamedTuple):
    """Trials that one worker runs in turn. A slot is the `resources` of one trial, and a long fit may take several."""

    specs: tuple[TrialSpec, ...]
    slots: int = 1


class Vacancy(NamedTuple):
    """How many slots an executor has when it asks for a batch. The default is a lone worker."""

    slots: int = 1
    free: int = 1
    free_on_one_node: int = 1
    on_largest_node: int = 1


class Work(NamedTuple):
    """What an executor takes from a search, and what it gives back. All is called on the caller's thread."""

    next_batch: Callable[[Vacancy], Batch | None]  # None until some running trial has been recorded
    record: Callable[[Sequence[Finished]], None]
    on_curve: Callable[[TrialSpec, Curve], None]
    on_beat: Callable[[int], None]  # a few times a second, with the number of trials that can run at once


class Executor(Protocol):
    @property
    def address(self) -> str | None:
        """Of the cluster. None is this machine."""

    def check(self, requests: Sequence[Resources]) -> None:
        """Refuse what could never start."""

    def run(self, work: Work, runner: TrialRunner, resources: Resources) -> None:
        """Until there is nothing left to start, and nothing running."""

    def map(
        self, function: Callable[[_Item], _Value], items: Sequence[_Item], resources: Resources
    ) -> Iterator[_Value]:
        """In order. Each call has the resources of a trial."""


class InProcess:
    """One trial after the other, on this thread and on the CPU. It serves tests, and a debugger."""

    address = None

    def check(self, requests: Sequence[Resources]) -> None:
        """It reserves nothing."""

    def run(self, work: Work, runner: TrialRunner, resources: Resources) -> None:
        runner.warm_up()
        while batch := work.next_batch(Vacancy()):
            for spec in batch.specs:
                work.on_beat(1)
                work.record([runner.run(spec, partial(work.on_curve, spec))])

    def map(
        self, function: Callable[[_Item], _Value], items: Sequence[_Item], resources: Resources
    ) -> Iterator[_Value]:
        return map(function, items)
