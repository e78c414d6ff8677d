"""What a learner gives: an estimate of each class's probability, from inputs that are already preprocessed."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from pipeline.core import Tokens
from pipeline.encoder import SparseWeights

if TYPE_CHECKING:
    from pipeline.engine import Inference, SparseEncoder


@runtime_checkable
class Classifier(Protocol):
    @property
    def nnz(self) -> int: ...

    @property
    def heads_used(self) -> int:
        """Below h where another size ran out first."""
        ...

    @property
    def note(self) -> str:
        """What the user should be told about this fit, if anything."""
        ...

    def decision_function(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        """The estimate of P(Y = 1 | x), not clipped. More than two classes have a column each."""
        ...

    @property
    def encoders(self) -> tuple[SparseWeights, ...]:
        """Those that it consists of, if any. Only they are stored."""
        ...


def with_two_tokens(x: Tokens) -> Float[np.ndarray, "sample padded d_token"]:
    """Attention can only take a hinge when it has a choice, so a lone token gets a second one of zeros."""
    return np.concatenate([x, np.zeros_like(x)], axis=1) if x.shape[1] == 1 else x


@dataclass(frozen=True)
class EncoderClassifier:
    """Rule (19) on an encoder, run by the engine."""

    weights: SparseWeights
    heads_used: int
    note: str = ""
    device: str = "cpu"
    terms: int | None = None  # in all stages, and the pooled ones, if it was built of terms

    @property
    def nnz(self) -> int:
        return self.weights.nnz

    @cached_property
    def encoder(self) -> "SparseEncoder":
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        from pipeline.engine import SparseEncoder

        return SparseEncoder(self.weights).to(self.device)

    @cached_property
    def _inference(self) -> "Inference":
        from pipeline.engine import Inference  # nor for Numba

        return Inference(self.weights)

    def decision_function(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        x = with_two_tokens(x)
        return self._inference(x) if self.device == "cpu" else self.encoder(x).numpy(force=True)

    @property
    def encoders(self) -> tuple[SparseWeights, ...]:
        return (self.weights,)


@dataclass(frozen=True)
class OneAgainstRest:
    """Any number of classes, from classifiers for two. Each has the five sizes to itself, L_n included."""

    members: tuple[Classifier, ...]  # two classes have one, which is that of the second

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

    @cached_property
    def _inference(self) -> "Inference":
        from pipeline.engine import Inference

        return Inference(self.encoders)

    def decision_function(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        """With two classes there is no second axis."""
        if self.members[1:] and all(isinstance(one, EncoderClassifier) and one.device == "cpu" for one in self.members):
            return self._inference(with_two_tokens(x))  # so that filters that the classes share are computed once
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
    if probabilities.shape[1] == 2:  # many times as fast
        return (probabilities[:, 1] >= probabilities[:, 0]).astype(np.intp)
    return probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1)
