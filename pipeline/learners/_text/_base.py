"""What the learners of texts have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from pipeline.core import Texts
from pipeline.learners._base import Learner, Workload

SECONDS_PER_PRODUCT = 4e-11  # in large matrix products

_TEXTS_AT_ONCE = 4096


class TextLearner(Learner):
    has_sizes: ClassVar[bool] = False
    runs_theorem: ClassVar[bool] = False

    left_open: ClassVar[str]
    """What the paper does not say of it, and what is done here."""

    def deviations(self) -> Iterator[str]:
        yield "This is a classifier of the paper's Section 4. The theorem says nothing of it."
        yield self.left_open


def n_scored(workload: Workload) -> float:
    """The texts that a trial predicts."""
    return workload.n_samples + 1.5 * workload.n_test


def n_passes(workload: Workload, epochs: int) -> float:
    """Forward passes of one text. A training pass takes three times as long as one."""
    return 3 * epochs * workload.n_samples + n_scored(workload)


def describe_epochs(epochs: int, batch_size: int) -> str:
    return f"It takes {'one epoch' if epochs == 1 else f'{epochs:,} epochs'} in batches of {batch_size:,}."


@dataclass(frozen=True)
class TextClassifier:
    probabilities: Callable[[Texts], Float[np.ndarray, "sample label"]]
    nnz: int  # of the weights that were trained
    note: str = ""
    heads_used = 0
    encoders = ()

    def decision_function(self, x: Texts) -> Float[np.ndarray, "sample *label"]:
        """With two classes there is no second axis."""
        parts = [self.probabilities(x[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(x), _TEXTS_AT_ONCE)]
        each = np.concatenate(parts, dtype=np.float64)
        return each[:, 1] if each.shape[1] == 2 else each
