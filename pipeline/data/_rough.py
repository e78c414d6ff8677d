"""Posteriors of smoothness p, and no smoother, at every place and scale that a fit resolves.

They are cosine series with a power-law spectrum. A sine or a single kink would not do: a fit converges
on those at the rate of its own degree, whatever p they are labelled with.
"""

from functools import cache
from typing import Annotated, Literal, Self

import numpy as np
from numpy.polynomial import chebyshev
from pydantic import Field, model_validator

from pipeline.core import Tokens
from pipeline.data._synthetic import Probabilities, SyntheticTask
from pipeline.schema import Count, Number
from pipeline.theory import Constraint

_AMPLITUDE = 0.45  # the largest |m - 1/2|; m is never clipped, since that would add kinks
_LOWEST_FREQUENCY = 3
_HIGHEST_FREQUENCY = {1: 256, 2: 48}
_GOLDEN = (5**0.5 - 1) / 2


def _cosines(u: np.ndarray, order: int) -> np.ndarray:
    """cos(pi k u) for each frequency k, as the Chebyshev polynomials of cos(pi u)."""
    return chebyshev.chebvander(np.cos(np.pi * u), _HIGHEST_FREQUENCY[order])


@cache
def _spectrum(p: float, K: int) -> np.ndarray:
    """The coefficient of each product of cosines, indexed by its K frequencies."""
    k = np.indices((_HIGHEST_FREQUENCY[K] + 1,) * K)
    radius = np.linalg.norm(k, axis=0)
    q = np.arange(radius.size).reshape(radius.shape)
    signs = np.where(q**2 * _GOLDEN % 1 < 0.5, 1.0, -1.0)
    on_an_axis = (k == 0).any(axis=0)
    spectrum = signs * np.where(on_an_axis, 0.5**0.5, 1.0) * radius.clip(min=1) ** -(p + K / 2)
    spectrum[radius < _LOWEST_FREQUENCY] = 0

    grid = _cosines(np.linspace(0, 1, 8193 if K == 1 else 1025), K)
    return spectrum * _AMPLITUDE / abs(grid @ spectrum if K == 1 else grid @ spectrum @ grid.T).max()


def _series(p: float, *arguments: np.ndarray) -> np.ndarray:
    """m - 1/2, for one or two arguments in [-1, 1]."""
    first, *second = ((x + 1) / 2 for x in arguments)
    spectrum = _spectrum(p, len(arguments))
    if not second:
        return chebyshev.chebval(np.cos(np.pi * first), spectrum)
    return (_cosines(first, 2) @ spectrum * _cosines(second[0], 2)).sum(axis=1)


class RoughTask(SyntheticTask):
    """Depends on the first input and, if K = 2, on the last."""

    kind: Literal["rough"]
    smoothness: Annotated[Number, Field(gt=0, le=10)] = Field(1.0, alias="p")
    order: Annotated[Count, Field(le=2)] = Field(1, alias="K")

    @model_validator(mode="after")
    def _refuse_too_few_inputs(self) -> Self:
        if self.seq_len * self.d_token < self.order:
            raise ValueError("K = 2 needs two inputs; raise l or d")
        return self

    @property
    def constraint(self) -> Constraint:
        return Constraint(((self.smoothness, self.order),))

    def posterior(self, x: Tokens) -> Probabilities:
        return 0.5 + _series(self.smoothness, *(x[:, 0, 0], x[:, -1, -1])[: self.order])

    def describe(self) -> str:
        inputs = "one input" if self.order == 1 else "two inputs"
        return f"A rough cosine series of smoothness p = {self.smoothness:g} in {inputs}"


class TwoLevelTask(SyntheticTask):
    """A polynomial of two rough (1, 1) functions, of the first and of the last input."""

    kind: Literal["two_level"]
    seq_len: Annotated[Count, Field(ge=2, le=128)] = Field(4, alias="l")

    @property
    def constraint(self) -> Constraint:
        """The polynomial has any smoothness; p = 2 is the least that leaves (1, 1) in charge of the rate."""
        return Constraint(((1, 1), (2, 2)))

    def posterior(self, x: Tokens) -> Probabilities:
        U, V = _series(1, x[:, 0, 0]) / _AMPLITUDE, _series(1, -x[:, -1, -1]) / _AMPLITUDE
        return 0.5 + 0.2 * (U + V) + 0.08 * U * V

    def describe(self) -> str:
        return "A polynomial of two rough functions of one input each"
