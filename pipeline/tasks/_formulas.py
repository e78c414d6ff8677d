"""Posteriors with a short formula, each a different test of a learner."""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from pipeline.core import Tokens
from pipeline.schema import Count
from pipeline.tasks._known import REFERENCE_SIZE, Probabilities
from pipeline.tasks._synthetic import SyntheticTask
from pipeline.theory import Constraint, Input


def _logistic(t: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-t))


def _cross(x: Tokens) -> Probabilities:
    return _logistic(5 * x[:, 0, 0] * x[:, 2, 1])


def _additive(x: Tokens) -> Probabilities:
    return 0.5 + 0.2 * np.sin(np.pi * x[:, 0, 0]) + 0.15 * (2 * abs(x[:, 1, 1]) - 1) + 0.1 * x[:, 3, 0]


def _friedman(x: Tokens) -> Probabilities:
    u = (x + 1) / 2
    wave = 10 * np.sin(np.pi * u[:, 0, 0] * u[:, 1, 1])
    return _logistic((wave + 20 * (u[:, 2, 0] - 0.5) ** 2 + 10 * u[:, 3, 1] + 5 * u[:, 1, 0] - 14.4) / 2.5)


def _nested(x: Tokens) -> Probabilities:
    inner = x[:, 0, 0] * x[:, 1, 1] + 0.5 * x[:, 2, 0] + abs(x[:, 2, 1]) + x[:, 3, 0] ** 2
    return 0.5 + 0.45 * np.sin(2.5 * (inner - 0.8))


def _ridge(x: Tokens) -> Probabilities:
    return 0.5 + 0.45 * np.sin(2 * (x[:, 0, 0] + x[:, 1, 1] + x[:, 2, 0] + x[:, 3, 0]))


def _triple(x: Tokens) -> Probabilities:
    return 0.5 + 0.45 * np.tanh(3 * x[:, :3, 0]).prod(axis=1)


class _Formula(NamedTuple):
    posterior: Callable[[Tokens], Probabilities]
    summary: str
    text: str
    inputs: list[tuple[int, int]]


_FORMULAS = {
    "cross": _Formula(
        _cross, "a product across two tokens, with no main effect", "logistic(5 x[0,0] x[2,1])", [(0, 0), (2, 1)]
    ),
    "additive": _Formula(
        _additive,
        "a sum of a sine, a kink and a line",
        "0.5 + 0.2 sin(π x[0,0]) + 0.15 (2 |x[1,1]| - 1) + 0.1 x[3,0]",
        [(0, 0), (1, 1), (3, 0)],
    ),
    "friedman": _Formula(
        _friedman,
        "Friedman's function of five inputs, through a logistic link",
        "logistic((10 sin(π u[0,0] u[1,1]) + 20 (u[2,0] - 0.5)^2 + 10 u[3,1] + 5 u[1,0] - 14.4) / 2.5), "
        "with u = (x + 1)/2",
        [(0, 0), (1, 1), (2, 0), (3, 1), (1, 0)],
    ),
    "nested": _Formula(
        _nested,
        "a sine of a sum of a product, a line, a kink and a square",
        "0.5 + 0.45 sin(2.5 (x[0,0] x[1,1] + 0.5 x[2,0] + |x[2,1]| + x[3,0]^2 - 0.8))",
        [(0, 0), (1, 1), (2, 0), (2, 1), (3, 0)],
    ),
    "ridge": _Formula(
        _ridge,
        "a sine of a sum of four inputs, which takes one stage after another",
        "0.5 + 0.45 sin(2 (x[0,0] + x[1,1] + x[2,0] + x[3,0]))",
        [(0, 0), (1, 1), (2, 0), (3, 0)],
    ),
    "triple": _Formula(
        _triple,
        "a product of three soft signs, which takes a layer for each factor",
        "0.5 + 0.45 tanh(3 x[0,0]) tanh(3 x[1,0]) tanh(3 x[2,0])",
        [(0, 0), (1, 0), (2, 0)],
    ),
}


class FormulaTask(SyntheticTask):
    """A short formula, which tests a learner and not a rate."""

    kind: Literal["cross", "additive", "friedman", "nested", "ridge", "triple"]
    seq_len: Annotated[Count, Field(ge=4, le=128)] = Field(4, alias="l")
    d_token: Annotated[Count, Field(ge=2)] = Field(2, alias="d")

    @property
    def exact(self) -> bool:
        return False

    @property
    def constraint(self) -> Constraint:
        """One class that holds them all: smooth functions of two arguments, and a Lipschitz kink."""
        return Constraint(((1, 1), (2, 2)))

    @property
    def active_inputs(self) -> list[Input]:
        return [Input(*position) for position in _FORMULAS[self.kind].inputs]

    def posterior(self, x: Tokens, n_samples: int = REFERENCE_SIZE, replicate: int = 0) -> Probabilities:
        return _FORMULAS[self.kind].posterior(x)

    def describe(self) -> str:
        return f"The {self.kind} task: {_FORMULAS[self.kind].summary}"

    def formula(self) -> str:
        return f"m = {_FORMULAS[self.kind].text}"
