from typing import Literal

from pipeline.core import Dataset
from pipeline.data import Facts, Task
from pipeline.fit import Classifier

Baseline = Literal["constant", "spline", "neighbours", "proof"]


def obstacle(name: Baseline, task: Task, facts: Facts) -> str | None:
    """Why this baseline cannot run on the task, if it cannot."""
    return None


def most_test_samples(name: Baseline) -> int | None:
    """Where predicting is too slow for all of them."""
    return None


def fit_baseline(
    name: Baseline, task: Task, facts: Facts, training: Dataset, validation: Dataset, replicate: int
) -> Classifier:
    raise NotImplementedError
