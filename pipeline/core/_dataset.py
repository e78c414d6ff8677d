from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Shaped

Tokens = Float[np.ndarray, "sample seq d_token"]

Texts = Shaped[np.ndarray, " sample"]
"""Of Python strings."""

MAX_INPUTS = 1024
"""The most numbers in one sample, l * d, of a synthetic task. Files have their own limits."""


@dataclass(frozen=True)
class Dataset:
    """Samples with the labels 0 to n_classes - 1, and the true P(Y = 1 | x) where it is known."""

    x: Tokens | Texts
    y: Float[np.ndarray, " sample"]
    posterior: Float[np.ndarray, " sample"] | None = None
    n_classes: int = 2
    padding: int | None = None  # a channel of x with two values, of which the higher marks the padding
    weights: Float[np.ndarray, " sample"] | None = None  # of each row in the loss; a study's rows have none

    def __len__(self) -> int:
        return len(self.y)

    @property
    def row_weights(self) -> Float[np.ndarray, " sample"]:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def mean_label(self) -> float:
        return float(np.average(self.y, weights=self.weights))

    def take(self, rows: np.ndarray) -> "Dataset":
        posterior = None if self.posterior is None else self.posterior[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], posterior=posterior, weights=weights)
