"""Posteriors that are exactly as rough as they are said to be, and the control that is not."""

from statistics import fmean
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.schema import Count
from pipeline.tasks._series import AMPLITUDE, MAX_ORDER, Series
from pipeline.tasks._synthetic import Draws, MovableTask, Smoothness, count_inputs, mention_draws, spell
from pipeline.theory import Node


class RoughTask(MovableTask):
    """A cosine series that has smoothness p everywhere, and no more."""

    kind: Literal["rough"]
    smoothness: Smoothness = Field(1.0, alias="p")
    """The smoothness, above 0 and at most 10."""
    order: Annotated[Count, Field(le=MAX_ORDER)] = Field(1, alias="K")
    """How many inputs interact, from 1 to 3."""
    draws: Draws | None = None
    """How many such functions there are, which differ in their random signs. The seeds take them in turn. By default 1.
    """

    @property
    def n_active(self) -> int:
        return self.order

    @property
    def strongest_mode(self) -> float:
        """Its variance over that of the labels' noise, which is the mean of m (1 - m). Ten draws stand for all."""
        draws = (Series(self.smoothness, self.order, draw).variances for draw in range(min(self.n_draws, 10)))
        return fmean(variances.max() / (0.25 - variances.sum()) for variances in draws)

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        series = Series(self.smoothness, self.order, replicate % self.n_draws)
        return Node(lambda *x: 0.5 + series(*x), self.smoothness, self.arguments)

    def describe(self) -> str:
        inputs = count_inputs(self.order)
        return f"A rough cosine series of smoothness p = {self.smoothness:g} in {inputs}{mention_draws(self.n_draws)}"

    def formula(self) -> str:
        return "m = 1/2 + " + Series(self.smoothness, self.order).formula(*map(spell, self.arguments))


def _polynomial(U: np.ndarray, V: np.ndarray) -> np.ndarray:
    return 0.5 + 0.2 * (U + V) + 0.08 * U * V


class TwoLevelTask(MovableTask):
    """A polynomial of two rough (1, 1) functions."""

    kind: Literal["two_level"]
    seq_len: Annotated[Count, Field(ge=2, le=128)] = Field(4, alias="l")
    draws: Draws | None = None
    """How many such functions there are, which differ in their random signs. The seeds take them in turn. By default 1.
    """

    @property
    def n_active(self) -> int:
        return 2

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        series, (first, second) = Series(1, 1, replicate % self.n_draws), self.arguments
        U = Node(lambda x: series(x) / AMPLITUDE, 1, (first,))
        V = Node(lambda x: series(-x) / AMPLITUDE, 1, (second,))
        # The polynomial has any smoothness; p = 2 is the least that leaves (1, 1) in charge of the rate.
        return Node(_polynomial, 2, (U, V))

    def describe(self) -> str:
        return "A polynomial of two rough functions of one input each" + mention_draws(self.n_draws)

    def formula(self) -> str:
        first, second = map(spell, self.arguments)
        return (
            f"m = 1/2 + 0.2 (U + V) + 0.08 U V, with U = F({first})/{AMPLITUDE}, V = F(-{second})/{AMPLITUDE} "
            f"and F(t) = {Series(1, 1).formula('t')}"
        )


class SmoothTask(MovableTask):
    """The negative control. If a study finds the exponents of p on a sine too, it is not measuring p."""

    kind: Literal["smooth"]
    smoothness: Smoothness = Field(1.0, alias="p")
    """The smoothness against which the study is judged. The function does not depend on it."""

    control: ClassVar[bool] = True

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        return Node(lambda x: 0.5 + AMPLITUDE * np.sin(np.pi * x), self.smoothness, self.arguments)

    def describe(self) -> str:
        return f"A negative control: a sine of one input, far smoother than its label p = {self.smoothness:g}"

    def formula(self) -> str:
        return f"m = 1/2 + {AMPLITUDE} sin(π {spell(self.arguments[0])})"
