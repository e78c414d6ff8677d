import math
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, PrivateAttr

from pipeline.core import PAPER, VARIANTS, Dataset, Mode, Setting, Sizes, Variant
from pipeline.encoder import Architecture, Block
from pipeline.learners._base import (
    PENALISED,
    Cost,
    Progression,
    SteppingLearner,
    Workload,
)
from pipeline.learners._gpu_use import GpuUse
from pipeline.schema import Count, Number

_MILESTONES = 27
_WARM_UP, _COOL_DOWN = 0.05, 0.25  # shares of the steps
_PRUNING = 0.2, 0.75  # when it starts and ends
_PRUNE_EVERY = 10


class Dense(SteppingLearner):
    """Trains any variant of the encoder with all its weights, and prunes it to L_n."""

    kind: Literal["dense"] = "dense"
    learning_rate: Annotated[Number, Field(gt=0)] = 0.01
    """AdamW's, at its peak."""
    steps: Count = 1000
    """Mini-batch steps."""
    batch_size: Count = 128
    """Rows in a step."""
    weight_decay: Annotated[Number, Field(ge=0)] = 0.1
    """AdamW's."""

    _variant: Variant = PrivateAttr(PAPER)  # a trial's, and so no key of the learner

    has_variants: ClassVar[bool] = True
    runs_theorem: ClassVar[bool] = False  # its sizes make millions of dense weights
    runs_profiles: ClassVar[bool] = False
    _warm_up_sizes: ClassVar[Sizes] = Sizes(1, 1, 1, 1, 1)

    def with_setting(self, setting: Setting) -> Self:
        learner = super().with_setting(setting).model_copy()
        learner._variant = setting.variant or PAPER
        return learner

    def describe(self) -> str:
        return (
            f"dense: {self.steps:,} steps of AdamW on batches of {self.batch_size:,}. "
            "It starts from all weights, and prunes those that matter least until L_n are left."
        )

    def deviations(self) -> Iterator[str]:
        yield from super().deviations()
        if self.weight_decay:
            yield PENALISED

    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        step = _Step.of(workload, sizes)
        seconds = self.steps * (step.overhead + self.batch_size * step.per_row)
        return Cost(seconds, 4e-8 * step.weights + 8e-9 * self.batch_size * step.states)

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        step = _Step.of(workload, sizes)
        return GpuUse.of_steps(self.batch_size, step.overhead, step.per_row)

    def _curve(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> Progression:
        """The budget holds from three quarters of the steps on."""
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        from pipeline.learners._dense._network import Network

        network = Network(self._variant, data, sizes, self.weight_decay, seed, device)
        milestones = {math.ceil(self.steps * place / _MILESTONES) for place in range(1, _MILESTONES + 1)}
        for step in range(1, self.steps + 1):
            network.step(self.learning_rate * _pace((step - 0.5) / self.steps), self.batch_size)
            if step % _PRUNE_EVERY == 0 or step in milestones:
                network.prune(_surplus(step / self.steps))
            if step in milestones:
                yield step, network.train_mse(), network.classifier(is_final=step == self.steps)


class _Step(NamedTuple):
    """What a step of the standard variant takes, which is the largest."""

    weights: int
    states: int  # numbers for each row
    overhead: float  # seconds of Python
    per_row: float  # seconds of arithmetic

    @classmethod
    def of(cls, workload: Workload, sizes: Sizes) -> "_Step":
        """Every weight acts at every position, whatever L_n is."""
        shape = Architecture.of(sizes, Block(max(workload.seq_len, 2), workload.d_token))
        weights = sum(map(math.prod, shape.shapes_of(VARIANTS["standard"]).values()))
        per_token = 10 * shape.d_model + 3 * shape.n_heads * shape.seq_len + 2 * shape.d_ff
        states = shape.n_layers * shape.seq_len * per_token
        return cls(weights, states, 1e-3 * (1 + shape.n_layers), 1e-10 * weights * shape.seq_len + 1e-8 * states)


def _pace(progress: float) -> float:
    return min(1, progress / _WARM_UP, (1 - progress) / _COOL_DOWN)


def _surplus(progress: float) -> float:
    """The share of the weights beyond L_n that is still kept. It falls along a cubic."""
    start, end = _PRUNING
    return min(1, max(0, (end - progress) / (end - start))) ** 3
