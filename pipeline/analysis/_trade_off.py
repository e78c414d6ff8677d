"""The trade between a model's error and its size, by cross-validation on its training rows."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from pipeline.analysis._assessment import error_rate, labels_of
from pipeline.data import n_independent
from pipeline.files import Samples
from pipeline.learners import probabilities
from pipeline.model import ClassWeights, Decision, Model, UserDataset, weighted
from pipeline.trial import row_losses

_SMALLEST_LIMIT = 8


class Limited(BaseModel):
    """The fits under one limit. The sizes are means over the folds."""

    max_nonzeros: int | None
    nnz: float
    columns: float
    error: float
    brier: float


class TradeOff(BaseModel):
    limits: list[Limited]
    """From the smallest. The last is the limit that the fit would have anyway, if any."""
    standard_error: float
    """Of the least error."""

    @property
    def smallest(self) -> Limited:
        """The one-standard-error rule: the fewest nonzeros among those whose error is that near the least."""
        bar = min(one.error for one in self.limits) + self.standard_error
        return min((one for one in self.limits if one.error <= bar), key=lambda one: one.nnz)


def trade_off(
    fit: Callable[[np.ndarray, int | None], Model],
    most: int | None,
    samples: Samples,
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    by_class: ClassWeights,
    decision: Decision,
) -> TradeOff:
    """`fit` takes rows and a limit of nonzeros. The limits double until they hold what the fits under `most` use.

    Held-out rows count by their weights in training, and by the costs that a threshold implies. Or else a rare class
    would be given up for a smaller model.
    """
    held_out = np.concatenate([aside for _, aside in splits])
    truth = labels_of(samples, held_out, by_class)
    if (t := decision.threshold) is not None:
        truth = weighted(truth, tuple(1 - t if place == decision.positive else t for place in range(truth.n_classes)))

    def tried(limit: int | None) -> tuple[Limited, int]:
        models = [fit(kept, limit) for kept, _ in splits]
        each = (
            one.decision_function(UserDataset.of(samples, aside))
            for one, (_, aside) in zip(models, splits, strict=True)
        )
        f = np.concatenate(list(each))
        scores = Limited(
            max_nonzeros=limit,
            nnz=fmean(model.nnz for model in models),
            columns=fmean(len(model.cells_read) for model in models),
            error=error_rate(decision(probabilities(f)), truth),
            brier=np.average(row_losses(f, truth)["brier"], weights=truth.weights),
        )
        return scores, max(model.classifier.nnz for model in models)

    largest, used = tried(most)
    ladder = (_SMALLEST_LIMIT << step for step in range((max(used, 1) // _SMALLEST_LIMIT).bit_length()))
    limits = [*(tried(limit)[0] for limit in ladder if limit < used), largest]
    least = min(one.error for one in limits)
    n_rows = min(n_independent(samples, held_out), truth.row_weights.sum())
    return TradeOff(limits=limits, standard_error=(least * (1 - least) / n_rows) ** 0.5)
