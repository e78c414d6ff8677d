"""Posteriors that change with n, so that the excess risk falls no faster than the bound's power.

At each n the bumps are as high as smoothness p allows, and so narrow that the data barely tells their signs.
So the power is written into the task: a constant classifier shows it too, and a study gets no verdict.
"""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.schema import Number
from pipeline.tasks._known import REFERENCE_SIZE
from pipeline.tasks._series import AMPLITUDE, signs
from pipeline.tasks._synthetic import Draws, MovableTask, mention_draws, spell
from pipeline.theory import Node


class WorstCaseTask(MovableTask):
    kind: Literal["worst_case"]
    smoothness: Annotated[Number, Field(ge=0.5, le=10)] = Field(1.0, alias="p")
    draws: Draws | None = None

    def function_id(self, n_samples: int, replicate: int) -> str:
        return f"{super().function_id(n_samples, replicate)}-n{n_samples}"

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        p, power = self.smoothness, self._power
        n_bumps = round(2 * n_samples ** (1 / (2 * p + 1)))
        heights = min(n_samples ** (-p / (2 * p + 1)), AMPLITUDE) * signs(n_bumps, replicate % self.n_draws)

        def bumps(x: np.ndarray) -> np.ndarray:
            place = (x + 1) / 2 * n_bumps
            bump = np.floor(place).astype(int).clip(0, n_bumps - 1)
            return 0.5 + heights[bump] * abs(np.sin(np.pi * place)) ** power

        return Node(bumps, p, self.arguments)

    @property
    def _power(self) -> int:
        """Where bumps of opposite signs meet, a power of the sine has that smoothness and no more."""
        return max(2, math.ceil(self.smoothness))

    def describe(self) -> str:
        return (
            f"A worst-case family of bumps of smoothness p = {self.smoothness:g}{mention_draws(self.n_draws)}, "
            f"which changes with n; its Bayes risk, section and margin are given for n = {REFERENCE_SIZE:,}"
        )

    def formula(self) -> str:
        p, x = self.smoothness, spell(self.arguments[0])
        return (
            f"m = 1/2 ± min(n^(-{p:g}/{2 * p + 1:g}), {AMPLITUDE}) |sin(π M ({x} + 1)/2)|^{self._power}, "
            f"with a sign for each of the M = round(2 n^(1/{2 * p + 1:g})) bumps"
        )
