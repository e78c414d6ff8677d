"""Bumps of random signs, as high as their smoothness allows. They are the hardest posteriors of a class."""

import math
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from pipeline.schema import Count, Number
from pipeline.tasks._known import REFERENCE_SIZE
from pipeline.tasks._series import AMPLITUDE, signs
from pipeline.tasks._synthetic import Draws, MovableTask, mention_draws, spell
from pipeline.theory import Node

MOST_BUMPS = 256

_SHOWN_BUMPS = 8


def bump_ladder(per_doubling: int) -> tuple[int, ...]:
    """Numbers of bumps from 2 on. They are the same at every n, and so owe nothing to the theorem."""
    steps = range(per_doubling, per_doubling * int(math.log2(MOST_BUMPS)) + 1)
    return tuple(dict.fromkeys(round(2 ** (step / per_doubling)) for step in steps))


class _Bumps(MovableTask):
    smoothness: Annotated[Number, Field(ge=0.5, le=10)] = Field(1.0, alias="p")
    """The smoothness, from 0.5 to 10."""

    @property
    def _power(self) -> int:
        """Where bumps of opposite signs meet, a power of the sine has that smoothness and no more."""
        return max(2, math.ceil(self.smoothness))

    def _of_heights(self, heights: np.ndarray) -> Node:
        def bumps(x: np.ndarray) -> np.ndarray:
            place = (x + 1) / 2 * len(heights)
            bump = np.floor(place).astype(int).clip(0, len(heights) - 1)
            return 0.5 + heights[bump] * abs(np.sin(np.pi * place)) ** self._power

        return Node(bumps, self.smoothness, self.arguments)

    def _formula(self, height: str, count: str) -> str:
        shape = f"|sin(π M ({spell(self.arguments[0])} + 1)/2)|^{self._power}"
        return f"m = 1/2 ± {height} {shape}, with a sign for each of the M{count} bumps"


class BumpsTask(_Bumps):
    """A family with a member for each number of bumps M. A study takes the largest excess risk over its members."""

    kind: Literal["bumps"]
    n_bumps: Annotated[Count, Field(ge=2, le=MOST_BUMPS)] | None = Field(None, alias="M")
    """Study only the member with so many bumps, as an ordinary task."""
    draws: Draws = 100
    """How many such functions there are, which differ in their random signs. The seeds take them in turn."""

    @property
    def exact(self) -> bool:
        """A single member is smooth."""
        return self.n_bumps is None

    def member(self, n_bumps: int) -> Self:
        return self.model_copy(update={"n_bumps": n_bumps})

    def height(self, n_bumps: int) -> float:
        return AMPLITUDE * (2 / n_bumps) ** self.smoothness

    def function_id(self, n_samples: int, replicate: int) -> str:
        return f"{super().function_id(n_samples, replicate)}-M{self.n_bumps or _SHOWN_BUMPS}" + "-b" * (replicate < 0)

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        """Replicates below 0 are a second set of functions."""
        n_bumps = self.n_bumps or _SHOWN_BUMPS
        drawn = signs(n_bumps, replicate % self.n_draws, component=n_bumps if replicate >= 0 else -n_bumps)
        return self._of_heights(self.height(n_bumps) * drawn)

    def describe(self) -> str:
        bumps = f"bumps of random signs and of smoothness p = {self.smoothness:g} in one input"
        if self.n_bumps:
            return f"{self.n_bumps} {bumps}{mention_draws(self.n_draws)}"
        return (
            f"The worst case over M = 2 to {MOST_BUMPS} {bumps}; "
            f"the Bayes risk, section and margin are given for M = {_SHOWN_BUMPS}"
        )

    def formula(self) -> str:
        return self._formula(f"{AMPLITUDE} (2/M)^{self.smoothness:g}", f" = {self.n_bumps}" * bool(self.n_bumps))


class WorstCaseTask(_Bumps):
    """Bumps that narrow as n grows, so that the data barely tells their signs.

    So the bound's power is written into the task: a constant classifier shows it too, and a study gets no verdict.
    """

    kind: Literal["worst_case"]
    draws: Draws | None = None
    """How many such functions there are, which differ in their random signs. The seeds take them in turn. By default 1.
    """

    sets_its_rate: ClassVar[bool] = True

    def function_id(self, n_samples: int, replicate: int) -> str:
        return f"{super().function_id(n_samples, replicate)}-n{n_samples}"

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        p = self.smoothness
        n_bumps = round(2 * n_samples ** (1 / (2 * p + 1)))
        height = min(n_samples ** (-p / (2 * p + 1)), AMPLITUDE)
        return self._of_heights(height * signs(n_bumps, replicate % self.n_draws))

    def describe(self) -> str:
        return (
            f"A worst-case family of bumps of smoothness p = {self.smoothness:g}{mention_draws(self.n_draws)}, "
            f"which changes with n; its Bayes risk, section and margin are given for n = {REFERENCE_SIZE:,}"
        )

    def formula(self) -> str:
        p = self.smoothness
        return self._formula(f"min(n^(-{p:g}/{2 * p + 1:g}), {AMPLITUDE})", f" = round(2 n^(1/{2 * p + 1:g}))")
