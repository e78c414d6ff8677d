"""`gradient`: mini-batch least squares from a random support, the control in which no structure is designed in."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Count, Dataset, Number, Schema, Sizes
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.fit._classifier import EncoderClassifier, Milestone, Monitor, with_two_tokens

_MILESTONES = 27
_CURVE_ROWS = 4096


class Gradient(Schema):
    kind: Literal["gradient"] = "gradient"
    learning_rate: Annotated[Number, Field(gt=0)] = 0.02
    steps: Count = 2700
    batch_size: Count = 128

    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> EncoderClassifier:
        """Take all the steps, unless `monitor` says stop. The budget holds at every one of them."""
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        from pipeline.fit._descent import Descent

        data = Dataset(with_two_tokens(data.x), data.y)
        shape = Architecture.of(sizes, Block(*data.x.shape[1:]))
        descent = Descent(shape, data, sizes.max_nonzeros, seed, device)
        milestones = {-(-self.steps * count // _MILESTONES) for count in range(1, _MILESTONES + 1)}
        shown = data.take(np.arange(0, len(data), -(-len(data) // _CURVE_ROWS)))
        for step in descent.run(self.steps, self.batch_size, self.learning_rate):
            if monitor and step in milestones:
                classifier = _classifier(SparseWeights.from_entries(shape, descent.entries()), device)
                train_mse = float(np.mean((classifier.regress(shown.x) - shown.y) ** 2))
                if not monitor(Milestone(step, self.steps, train_mse, classifier)):
                    return classifier
        return _classifier(SparseWeights.from_entries(shape, descent.entries()), device)

    def fit_choosing_sizes(
        self, data: Dataset, given: Mapping[str, int], seed: int, device: str = "cpu"
    ) -> EncoderClassifier:
        """Sizes that are not given follow the number of samples."""
        budget = given.get("max_nonzeros", 8 + round(4 * len(data) ** 0.5))
        return self.fit(data, Sizes(8, 2, 3, budget, 32)._replace(**given), seed, device)


def _classifier(weights: SparseWeights, device: str) -> EncoderClassifier:
    return EncoderClassifier(weights, len(np.unique(weights.indices["W_V"][:, 1])), device=device)
