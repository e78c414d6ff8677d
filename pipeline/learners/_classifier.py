from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset, Sizes, Tokens
from pipeline.encoder import SparseWeights

if TYPE_CHECKING:
    from pipeline.engine import SparseEncoder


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

    def decision_function(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        """The estimate of P(Y = 1 | x), not clipped. The class is 1 from 1/2 on."""
        ...

    @property
    def encoders(self) -> tuple[SparseWeights, ...]:
        """Those that it consists of, if any. Only they are stored."""
        ...


class Milestone(NamedTuple):
    """A point of a learning curve. The classifier keeps to the sizes, unless it is still being pruned."""

    step: int
    n_steps: int
    train_mse: float
    classifier: Classifier


Monitor = Callable[[Milestone], bool]
"""Says whether the fit should go on."""


_Kind = TypeVar("_Kind", bound=Classifier)


def follow(curve: Iterable[tuple[int, float, _Kind]], n_steps: int, monitor: Monitor | None) -> _Kind:
    """The classifier at the end of a learning curve, or at the point where `monitor` says stop."""
    for step, train_mse, classifier in curve:
        if monitor and not monitor(Milestone(step, n_steps, train_mse, classifier)):
            break
    return classifier


class Learner(Protocol):
    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> Classifier:
        """The same arguments give the same classifier. No held-out data or hidden rule stops it early.

        A learner that takes steps shows them to `monitor`, and returns the classifier at which that says stop.
        """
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

    @property
    def nnz(self) -> int:
        return self.weights.nnz

    @cached_property
    def encoder(self) -> "SparseEncoder":
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        from pipeline.engine import SparseEncoder

        return SparseEncoder(self.weights).to(self.device)

    def decision_function(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        return self.encoder(with_two_tokens(x)).numpy(force=True)

    @property
    def encoders(self) -> tuple[SparseWeights, ...]:
        return (self.weights,)
