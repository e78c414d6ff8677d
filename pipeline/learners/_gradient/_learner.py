from collections.abc import Iterator, Mapping
from random import Random
from typing import Annotated, Literal

from pydantic import Field

from pipeline.core import Dataset, Sizes
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.learners._classifier import EncoderClassifier, Monitor, follow, with_two_tokens
from pipeline.learners._gradient._rewiring import filled, rewired
from pipeline.learners._gradient._schedule import rounds
from pipeline.learners._gradient._wiring import BIAS, Entries
from pipeline.schema import Count, Number, Schema

_TOLERANCE = 0.1  # a round whose squared error is this far above the constant's has diverged
_SLOWDOWN = 4


class Gradient(Schema):
    kind: Literal["gradient"] = "gradient"
    learning_rate: Annotated[Number, Field(gt=0)] = 0.04
    steps: Count = 2160
    batch_size: Count = 384
    penalty: Annotated[Number, Field(ge=0)] = 1.0
    """Scales the shrinkage of weights and inputs. With 0, the loss is the squared error of (18) alone."""

    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> EncoderClassifier:
        """Take all the steps, unless `monitor` says stop. The budget holds at every one of them."""
        return follow(self.curve(data, sizes, seed, device), self.steps, monitor)

    def fit_choosing_sizes(
        self, data: Dataset, given: Mapping[str, int], seed: int, device: str = "cpu"
    ) -> EncoderClassifier:
        """An open budget follows the number of samples. The penalty keeps its spare weights near zero."""
        sizes = Sizes(n_heads=8, n_copies=1, n_layers=3, max_nonzeros=round(5 * len(data) ** 0.5), d_ff=32)
        return self.fit(data, sizes._replace(**given), seed, device)

    def curve(
        self, data: Dataset, sizes: Sizes, seed: int, device: str
    ) -> Iterator[tuple[int, float, EncoderClassifier]]:
        """The step, the training error and the classifier at each milestone."""
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        from pipeline.learners._gradient._descent import Descent

        data = Dataset(with_two_tokens(data.x), data.y)
        shape, rng = Architecture.of(sizes, Block(*data.x.shape[1:])), Random(seed)
        entries = filled(shape, {BIAS: 0.0}, sizes.max_nonzeros, rng)
        # Adam moves every weight about as far, so the output is scaled down by the number that add up in it.
        gain = min(1, 1.2 / len(entries) ** 0.5)
        entries[BIAS] = float(data.y.mean()) / gain
        descent = Descent(shape, gain, data, self.batch_size, seed, device)

        # The random start is untested, so until a round succeeds the constant stands in for it.
        sound, constant_mse = {BIAS: entries[BIAS]}, float(data.y.var())
        mse, rate = constant_mse, self.learning_rate
        for round_ in rounds(self.steps, self.penalty):
            start = rewired(shape, entries, round_.share, descent.gradient, rng) if round_.share else entries
            end, end_mse = descent.descend(start, round_, rate)
            if end_mse <= constant_mse + _TOLERANCE:
                sound, entries, mse = end, end, end_mse
            else:
                rate /= _SLOWDOWN
            if round_.is_milestone:
                yield round_.stop, mse, _classifier(shape, sound, gain, self._note(sizes, sound, rate), device)

    def _note(self, sizes: Sizes, entries: Entries, rate: float) -> str:
        if sizes.max_nonzeros == 1:
            return "constant classifier: L_n = 1 leaves room for the bias alone"
        if len(entries) == 1:
            return "constant classifier: every round diverged; lower learning_rate or scale the inputs"
        return f"learning_rate was lowered to {rate:.2g} after diverging" if rate < self.learning_rate else ""


def _classifier(shape: Architecture, entries: Entries, gain: float, note: str, device: str) -> EncoderClassifier:
    scaled = {(name, index): value * (gain if name in ("w", "b") else 1) for (name, index), value in entries.items()}
    heads = {index[1] for name, index in entries if name == "W_V"}
    return EncoderClassifier(SparseWeights.from_entries(shape, scaled), len(heads), note, device)
