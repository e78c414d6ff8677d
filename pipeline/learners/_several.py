"""Any number of classes, from a learner for two. Each encoder has the five sizes to itself, L_n included."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset, Tokens
from pipeline.encoder import SparseWeights
from pipeline.learners._classifier import Classifier


@dataclass(frozen=True)
class OneAgainstRest:
    members: tuple[Classifier, ...]  # two classes have one, which is that of the second

    @classmethod
    def fit(cls, data: Dataset, n_classes: int, fit_one: Callable[[Dataset], Classifier]) -> "OneAgainstRest":
        """The labels of `data` are 0 to n_classes - 1."""
        labels = [1] if n_classes == 2 else range(n_classes)
        return cls(tuple(fit_one(Dataset(data.x, (data.y == label).astype(np.float64))) for label in labels))

    @property
    def nnz(self) -> int:
        """The largest, which is the count that L_n limits."""
        return max(member.nnz for member in self.members)

    @property
    def heads_used(self) -> int:
        return max(member.heads_used for member in self.members)

    @property
    def note(self) -> str:
        notes = [member.note for member in self.members if member.note]
        share = f"{len(notes)} of {len(self.members)} classes: " if self.members[1:] else ""
        return share + notes[0] if notes else ""

    @property
    def encoders(self) -> tuple[SparseWeights, ...]:
        return tuple(encoder for member in self.members for encoder in member.encoders)

    def decision_function(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        """With two classes there is no second axis."""
        each = [member.decision_function(x) for member in self.members]
        return np.column_stack(each) if each[1:] else each[0]


def probabilities(f: Float[np.ndarray, "sample *estimate"]) -> Float[np.ndarray, "sample label"]:
    """The estimates, clipped to [0, 1], and of several classes divided by their sum."""
    if f.ndim == 1:
        second = f.clip(0, 1)
        return np.column_stack([1 - second, second])
    clipped = f.clip(1e-9, 1)
    return clipped / clipped.sum(axis=1, keepdims=True)


def likeliest(probabilities: Float[np.ndarray, "sample label"]) -> np.ndarray:
    """The later class wins a tie, as in rule (19)."""
    return probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1)
