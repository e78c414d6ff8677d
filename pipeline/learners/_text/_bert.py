"""`bert`: fine-tuning the last layers of a pretrained encoder, Section 4.3."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline.core import Dataset, Sizes
from pipeline.learners._classifier import Classifier, Monitor
from pipeline.pretrained import Halves, ModelName, halves
from pipeline.schema import Count, Number, Schema


class Bert(Schema):
    kind: Literal["bert"] = "bert"
    model: ModelName = "google-bert/bert-base-uncased"
    tokens: Annotated[Count, Field(ge=8)] = 128  # of a text's start that are read
    layers: Count = 2  # the last ones, which are trained
    epochs: Count = 3
    batch_size: Count = 32
    learning_rate: Annotated[Number, Field(gt=0)] = 2e-5

    def load(self, device: str = "cpu") -> Halves:
        return halves(self.model, self.layers, self.tokens, device)

    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> Classifier:
        """The paper names no optimiser and no schedule. This is Adam at a constant rate."""
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        import torch

        from pipeline.learners._text._networks import LastLayers
        from pipeline.learners._text._training import Training, seeded

        pretrained = self.load(device)  # before the seed is set, as loading draws random numbers the first time
        with seeded(seed, device):
            network = LastLayers(pretrained, data.n_classes).to(device)
            optimizer = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
            return Training(network, optimizer, self.epochs, self.batch_size).run(data, monitor)
