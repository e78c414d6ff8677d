from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

Tokens = Float[np.ndarray, "sample seq d_token"]

MAX_INPUTS = 1024
"""The most numbers in one sample, l * d, of a synthetic task. Files have their own limits."""


@dataclass(frozen=True)
class Dataset:
    """Sequences with 0/1 labels, and the true P(Y = 1 | x) where it is known."""

    x: Tokens
    y: Float[np.ndarray, " sample"]
    posterior: Float[np.ndarray, " sample"] | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Dataset":
        return Dataset(self.x[rows], self.y[rows], None if self.posterior is None else self.posterior[rows])
