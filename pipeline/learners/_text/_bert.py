"""`bert`: fine-tuning the last layers of a pretrained encoder, Section 4.3."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from pipeline.core import Dataset, Mode, Sizes, Verbatim
from pipeline.learners._base import (
    Cost,
    Monitor,
    Workload,
)
from pipeline.learners._classifier import Classifier
from pipeline.learners._gpu_use import GpuUse, GpuWork
from pipeline.learners._text._base import SECONDS_PER_PRODUCT, TextLearner, describe_epochs, n_passes, n_scored
from pipeline.pretrained import Halves, ModelName, halves
from pipeline.schema import Count, Number

_LAYER_WEIGHTS, _N_LAYERS = 7.1e6, 12  # of BERT


class Bert(TextLearner):
    """Fine-tunes the last layers of a pretrained language model."""

    kind: Literal["bert"] = "bert"
    model: ModelName = "google-bert/bert-base-uncased"
    """A Hugging Face name or a folder, of a BERT, DistilBERT or RoBERTa model."""
    tokens: Annotated[Count, Field(ge=8)] = 128
    """How much of a text's start is read."""
    layers: Count = 2
    """So many of the last layers are trained."""
    epochs: Count = 3
    """Passes over the training rows."""
    batch_size: Count = 32
    """Texts in a step."""
    learning_rate: Annotated[Number, Field(gt=0)] = 2e-5
    """Adam's, which stays constant."""

    is_pretrained: ClassVar[bool] = True
    left_open: ClassVar[str] = (
        "The paper names no optimiser. Here it is Adam at a constant rate. The frozen layers have no dropout, and a "
        "worker computes their states once, so its later trials take less time."
    )

    @property
    def rates(self) -> dict[str, float]:
        return {"learning_rate": self.learning_rate}

    def describe(self) -> str:
        layers = "one layer" if self.layers == 1 else f"{self.layers:,} layers"
        return Verbatim(
            f"bert: the last {layers} of {self.model} and a linear layer on its [CLS] state are trained, "
            f"on the first {self.tokens} tokens. {describe_epochs(self.epochs, self.batch_size)}"
        )

    def cost(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """Any pretrained model is taken to be as large as BERT."""
        tokens, scored = min(self.tokens, 2 + workload.text_length / 4.4), n_scored(workload)
        layers = self.layers * n_passes(workload, self.epochs) + max(_N_LAYERS - self.layers, 0) * scored
        return Cost(SECONDS_PER_PRODUCT * _LAYER_WEIGHTS * tokens * layers, 2.0 + min(3.1e-6 * scored * tokens, 4.3))

    def download(self) -> None:
        self.load()

    def warm_up(self, device: str) -> None:
        self.load(device)

    def load(self, device: str = "cpu") -> Halves:
        return halves(self.model, self.layers, self.tokens, device)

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
