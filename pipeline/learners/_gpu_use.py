"""What a GPU does for a learner. docs/gpu.md has it in words."""

import math
from enum import StrEnum
from typing import NamedTuple

_LEAST_ARITHMETIC = 4  # times the rest of a step, so that a card can make a fit up to five times as fast


class GpuWork(StrEnum):
    """What a fit gives a GPU to do."""

    unknown = "unknown"
    """The learner does not say, as a user's own does not."""
    nothing = "nothing"
    """Or too little to matter, at any size."""
    sample = "sample"
    """Passes over all the training rows."""
    batches = "batches"
    """Gradient steps, each on one batch of rows."""


class GpuUse(NamedTuple):
    """Of one fit. Like its cost, this follows from the arguments alone, and nothing is measured."""

    work: GpuWork
    n_rows: int = 0  # of the sample, or of a batch
    least_rows: int = 0  # from which a card pays

    @classmethod
    def of_steps(cls, batch_size: int, overhead: float, per_row: float) -> "GpuUse":
        """From a step's seconds on one core: the Python that stays there, and the arithmetic that a card takes."""
        return cls(GpuWork.batches, batch_size, math.ceil(_LEAST_ARITHMETIC * overhead / per_row))

    @classmethod
    def of_sample(cls, n_samples: int, overhead: float, per_row: float) -> "GpuUse":
        """Likewise, from the seconds of a whole fit."""
        return cls.of_steps(n_samples, overhead, per_row)._replace(work=GpuWork.sample)

    @property
    def idles(self) -> bool:
        return self.work is GpuWork.nothing or self.n_rows < self.least_rows
