"""What test rows show beyond the mean losses: the AUC, the confusion matrix and the calibration."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset

Probabilities = Float[np.ndarray, "sample label"]

_N_BINS = 10


class Calibration(NamedTuple):
    """Three sums for each tenth of the range of probabilities. Those of folds and of seeds add up."""

    rows: list[float]
    expected: list[float]  # the probabilities
    observed: list[float]  # the rows that are of the class

    @classmethod
    def of(cls, each: Probabilities, data: Dataset, positive: int | None = None) -> "Calibration":
        """Of the positive class. Without one, of the second of two, or of all the classes' probabilities together."""
        labels = _judged(each) if positive is None else [positive]
        given, is_right = each[:, labels].ravel(), np.equal.outer(data.y, labels).ravel()
        bins, weights = (given * _N_BINS).astype(np.intp).clip(max=_N_BINS - 1), data.row_weights.repeat(len(labels))
        return cls(*(np.bincount(bins, weights * one, _N_BINS).round(4).tolist() for one in (1, given, is_right)))


def auc(each: Probabilities, data: Dataset) -> float | None:
    """The area under the ROC curve. For several classes, the mean over those among the rows, each against the rest."""
    from sklearn.metrics import roc_auc_score  # slow to import, and of no use in checking a config

    truths = {label: data.y == label for label in _judged(each)}
    areas = [
        roc_auc_score(truth, each[:, label], sample_weight=data.weights)
        for label, truth in truths.items()
        if np.ptp(truth.astype(int))
    ]
    return float(np.mean(areas)) if areas else None


def confusion(said: np.ndarray, data: Dataset, weights: np.ndarray | None = None) -> np.ndarray:
    """A row for each true class, and a column for each predicted one."""
    n_classes = data.n_classes
    return np.bincount(data.y.astype(np.intp) * n_classes + said, weights, n_classes**2).reshape(n_classes, -1)


def balanced_accuracy(counts: np.ndarray) -> float:
    """From a confusion matrix: the mean of each class's share of right answers, over the classes that occur."""
    totals = counts.sum(axis=1)
    return float(np.mean(counts.diagonal()[totals > 0] / totals[totals > 0]))


def _judged(each: Probabilities) -> list[int]:
    return [1] if each.shape[1] == 2 else list(range(each.shape[1]))
