"""The study's own learner, with sizes that are chosen from the training labels alone, as a user's would be."""

import numpy as np

from pipeline.baselines._choice import losses
from pipeline.core import OPEN_SIZES, Dataset, Mode, Sizes
from pipeline.learners import Classifier, Learner

BY_LABELS = ("holdout", "penalized")

_HELD_OUT = 0.25
_PATIENCE = 4  # values of h, which is a factor of 4


def fit_by_labels(
    name: str, learner: Learner, training: Dataset, largest: Sizes, mode: Mode, seed: int, device: str
) -> Classifier:
    """`holdout` chooses h on a part of the rows and fits again on all. `penalized` leaves every size to the learner."""
    if name == "penalized":
        return learner.fit(training, OPEN_SIZES, seed, device, None, Mode.at_most)

    def fit(data: Dataset, n_heads: int) -> Classifier:
        return learner.fit(data, largest._replace(n_heads=n_heads), seed, device, None, mode)

    held_out, kept = map(training.take, np.split(np.arange(len(training)), [round(_HELD_OUT * len(training))]))
    ladder = sorted({min(round(2 ** (step / 2)), largest.n_heads) for step in range(2 * largest.n_heads.bit_length())})
    scores: list[float] = []
    for n_heads in ladder:
        scores.append(float(losses(fit(kept, n_heads).decision_function(held_out.x), held_out)))
        if min(scores[-_PATIENCE:]) > min(scores):
            break
    return fit(training, ladder[np.argmin(scores)])
