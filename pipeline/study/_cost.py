"""What one fit will cost, from its sizes alone, so that every machine skips the same settings."""

from typing import NamedTuple

from pipeline.core import Sizes
from pipeline.data import Facts
from pipeline.fit import LearnerConfig


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def estimate_cost(learner: LearnerConfig, facts: Facts, n_samples: int, sizes: Sizes) -> Cost:
    terms = min(sizes.n_heads * sizes.n_copies, sizes.max_nonzeros // 4)
    return Cost(0.1 + n_samples * terms * (1 + terms / 100) * 1e-6, 0.5)
