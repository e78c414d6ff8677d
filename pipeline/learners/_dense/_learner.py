import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr

from pipeline.core import PAPER, Dataset, Sizes, Variant
from pipeline.learners._classifier import Classifier, Monitor, follow
from pipeline.schema import Count, Number, Schema

_MILESTONES = 27
_WARM_UP, _COOL_DOWN = 0.05, 0.25  # shares of the steps
_PRUNING = 0.2, 0.75  # when it starts and ends
_PRUNE_EVERY = 10


class Dense(Schema):
    kind: Literal["dense"] = "dense"
    learning_rate: Annotated[Number, Field(gt=0)] = 0.01
    steps: Count = 1000
    batch_size: Count = 128
    weight_decay: Annotated[Number, Field(ge=0)] = 0.1

    _variant: Variant = PrivateAttr(PAPER)  # a trial's, and so no key of the learner

    def of_variant(self, variant: Variant) -> Self:
        learner = self.model_copy()
        learner._variant = variant
        return learner

    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> Classifier:
        """Take all the steps, unless `monitor` says stop. The budget holds from three quarters of them on."""
        return follow(self.curve(data, sizes, seed, device), self.steps, monitor)

    def curve(self, data: Dataset, sizes: Sizes, seed: int, device: str) -> Iterator[tuple[int, float, Classifier]]:
        """The step, the training error and the classifier at each milestone."""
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


def _pace(progress: float) -> float:
    return min(1, progress / _WARM_UP, (1 - progress) / _COOL_DOWN)


def _surplus(progress: float) -> float:
    """The share of the weights beyond L_n that is still kept. It falls along a cubic."""
    start, end = _PRUNING
    return min(1, max(0, (end - progress) / (end - start))) ** 3
