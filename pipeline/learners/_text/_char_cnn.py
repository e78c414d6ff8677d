"""`char_cnn`: Section 4.2.2. The sizes that the paper leaves open are those of Zhang's small network."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline.core import Dataset, Sizes
from pipeline.learners._classifier import Classifier, Monitor
from pipeline.schema import Count, Number, Schema

_SHORTEST = 123  # characters, of which the convolutions and poolings leave one frame
_MOMENTUM = 0.9


class CharCnn(Schema):
    kind: Literal["char_cnn"] = "char_cnn"
    characters: Annotated[Count, Field(ge=_SHORTEST, le=16_384)] = 1014  # of a text's start that are read
    filters: Annotated[Count, Field(le=2048)] = 256
    hidden: Annotated[Count, Field(le=8192)] = 1024
    epochs: Count = 30
    batch_size: Count = 128
    learning_rate: Annotated[Number, Field(gt=0)] = 0.01

    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> Classifier:
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        import torch

        from pipeline.learners._text._networks import Convolutions
        from pipeline.learners._text._training import Training, seeded

        with seeded(seed, device):
            network = Convolutions(self.characters, self.filters, self.hidden, data.n_classes).to(device)
            optimizer = torch.optim.SGD(network.parameters(), self.learning_rate, _MOMENTUM)
            return Training(network, optimizer, self.epochs, self.batch_size, decays=True).run(data, monitor)
