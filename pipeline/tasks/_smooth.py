"""The negative control. If a study finds the exponents of p on a sine too, it is not measuring p."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.tasks._series import AMPLITUDE
from pipeline.tasks._synthetic import MovableTask, Smoothness, spell
from pipeline.theory import Node


class SmoothTask(MovableTask):
    kind: Literal["smooth"]
    smoothness: Smoothness = Field(1.0, alias="p")  # what it is judged against; the posterior does not depend on it

    control: ClassVar[bool] = True

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        return Node(lambda x: 0.5 + AMPLITUDE * np.sin(np.pi * x), self.smoothness, self.arguments)

    def describe(self) -> str:
        return f"A negative control: a sine of one input, far smoother than its label p = {self.smoothness:g}"

    def formula(self) -> str:
        return f"m = 1/2 + {AMPLITUDE} sin(π {spell(self.arguments[0])})"
