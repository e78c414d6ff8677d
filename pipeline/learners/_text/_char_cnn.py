"""`char_cnn`: Section 4.2.2. The sizes that the paper leaves open are those of Zhang's small network."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from pipeline.core import Dataset, Mode, Sizes
from pipeline.learners._base import LIBRARY_GIGABYTES, Cost, Monitor, Workload
from pipeline.learners._classifier import Classifier
from pipeline.learners._gpu_use import GpuUse, GpuWork
from pipeline.learners._text._base import SECONDS_PER_PRODUCT, TextLearner, describe_epochs, n_passes
from pipeline.schema import Count, Number

_SHORTEST = 123  # characters, of which the convolutions and poolings leave one frame
_MOMENTUM = 0.9


class CharCnn(TextLearner):
    """A convolutional network on a text's characters."""

    kind: Literal["char_cnn"] = "char_cnn"
    characters: Annotated[Count, Field(ge=_SHORTEST, le=16_384)] = 1014
    """How much of a text's start is read."""
    filters: Annotated[Count, Field(le=2048)] = 256
    """In each convolutional layer."""
    hidden: Annotated[Count, Field(le=8192)] = 1024
    """Units in each hidden linear layer."""
    epochs: Count = 30
    """Passes over the training rows."""
    batch_size: Count = 128
    """Texts in a step."""
    learning_rate: Annotated[Number, Field(gt=0)] = 0.01
    """At the start. It falls linearly to 0."""

    left_open: ClassVar[str] = (
        "The paper gives no widths and no schedule. Here the momentum is 0.9, the learning rate falls to 0 along "
        "a line, and half of each hidden linear layer is dropped out."
    )

    @property
    def rates(self) -> dict[str, float]:
        return {"learning_rate": self.learning_rate}

    def describe(self) -> str:
        return (
            f"char_cnn: 6 convolutional layers of {self.filters:,} filters and 3 linear layers of {self.hidden:,} "
            f"units, on the first {self.characters:,} characters. {describe_epochs(self.epochs, self.batch_size)}"
        )

    def cost(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        states = self.characters * self.filters
        products = states * (7 * 70 + 3.7 * self.filters + self.hidden / 27) + self.hidden**2
        seconds = SECONDS_PER_PRODUCT * n_passes(workload, self.epochs) * products
        return Cost(seconds, LIBRARY_GIGABYTES + 3e-8 * max(self.batch_size, 128) * states)

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        """A single text takes large matrix products, so any batch is worth a card."""
        return GpuUse(GpuWork.batches, self.batch_size)

    def fit(
        self,
        data: Dataset,
        sizes: Sizes,
        seed: int,
        device: str = "cpu",
        monitor: Monitor | None = None,
        mode: Mode = Mode.use_up,
    ) -> Classifier:
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        import torch

        from pipeline.learners._text._networks import Convolutions
        from pipeline.learners._text._training import Training, seeded

        with seeded(seed, device):
            network = Convolutions(self.characters, self.filters, self.hidden, data.n_classes).to(device)
            optimizer = torch.optim.SGD(network.parameters(), self.learning_rate, _MOMENTUM)
            return Training(network, optimizer, self.epochs, self.batch_size, decays=True).run(data, monitor)
