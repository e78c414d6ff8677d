"""One way of fitting a user's rows, tested beside the standard classifiers on one split or on several folds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.baselines import STANDARD, fit_on_cells
from pipeline.core import NO_SIZES, Dataset
from pipeline.data import error_interval, n_independent
from pipeline.files import Label, Samples
from pipeline.learners import Tfidf, probabilities
from pipeline.model import ClassWeights, Decision, Model, UserDataset, weighted
from pipeline.trial import Calibration, auc, balanced_accuracy, confusion, row_losses


class Fold(NamedTuple):
    """A model, with the rows that it was fitted on and those that it has not seen."""

    model: Model
    training: np.ndarray
    test: np.ndarray


class Assessment(BaseModel):
    """Each figure is by classifier. Rows count by their own weights, except in `confusion`."""

    n_training: int
    """On folds, the mean."""
    n_test: int
    folds: int
    errors: dict[str, Interval]
    brier: dict[str, float]
    log_loss: dict[str, float]
    auc: dict[str, float | None]
    """On folds, the mean of their own: one fold's probabilities are no ranking for another's rows."""
    balanced_accuracy: dict[str, float]
    positive: Label | None
    threshold: float | None
    recall: dict[str, float | None]
    """Of the positive class, if there is one, as is the precision."""
    precision: dict[str, float | None]
    calibration: dict[str, Calibration]
    classes: list[Label]
    confusion: list[list[int]]
    """The encoder's, with a row for each true class, and a column for each predicted one."""


def assess(
    folds: Iterable[Fold], samples: Samples, by_class: ClassWeights, decision: Decision, seed: int
) -> Assessment:
    """The baselines get the encoder's weights and threshold, but the constant stays the majority class."""
    estimates, areas = defaultdict(list), defaultdict(list)
    tested, n_training = [], []
    for fold in folds:
        tested.append(fold.test)
        n_training.append(len(fold.training))
        its_truth = labels_of(samples, fold.test)
        for name, f in _estimates(fold, samples, by_class, seed):
            estimates[name].append(f)
            if (area := auc(probabilities(f), its_truth)) is not None:
                areas[name].append(area)
    truth, positive = labels_of(samples, rows := np.concatenate(tested)), decision.positive
    joined = {name: np.concatenate(parts) for name, parts in estimates.items()}
    each = {name: probabilities(f) for name, f in joined.items()}
    said = {name: (Decision() if name == "constant" else decision)(one) for name, one in each.items()}
    counts = {name: confusion(labels, truth, truth.weights) for name, labels in said.items()}
    losses = {name: row_losses(f, truth) for name, f in joined.items()}

    def mean(loss: str) -> dict[str, float]:
        return {name: np.average(own[loss], weights=truth.weights) for name, own in losses.items()}

    def with_interval(error: float) -> Interval:
        low, high = error_interval(error, n_independent(samples, rows))
        return Interval(estimate=error, low=low, high=high)

    def right_among(axis: int) -> dict[str, float | None]:
        shares = ((name, one[positive, positive], one.sum(axis)[positive]) for name, one in counts.items())
        return {} if positive is None else {name: right / total if total else None for name, right, total in shares}

    return Assessment(
        n_training=round(np.mean(n_training)),
        n_test=len(rows),
        folds=len(tested),
        errors={name: with_interval(error_rate(labels, truth)) for name, labels in said.items()},
        brier=mean("brier"),
        log_loss=mean("log_loss"),
        auc={name: np.mean(areas[name]) if areas[name] else None for name in joined},
        balanced_accuracy={name: balanced_accuracy(one) for name, one in counts.items()},
        positive=None if positive is None else samples.classes[positive],
        threshold=decision.threshold,
        recall=right_among(axis=1),
        precision=right_among(axis=0),
        calibration={name: Calibration.of(one, truth, positive) for name, one in each.items()},
        classes=list(samples.classes),
        confusion=confusion(said["encoder"], truth).tolist(),
    )


def error_rate(said: np.ndarray, truth: Dataset) -> float:
    return float(np.average(said != truth.y, weights=truth.weights))


def labels_of(samples: Samples, rows: np.ndarray, by_class: ClassWeights = None) -> Dataset:
    """With their weights, and without inputs."""
    return weighted(UserDataset.of(replace(samples, cells=samples.cells[..., :0]), rows), by_class)


def _estimates(fold: Fold, samples: Samples, by_class: ClassWeights, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    embedder = reduction.embedder if (reduction := fold.model.preprocessor.reduction) else None
    plain, unseen = (UserDataset.of(samples, rows, embedder) for rows in (fold.training, fold.test))
    known = weighted(plain, by_class)
    yield "encoder", fold.model.decision_function(unseen)
    for name in STANDARD:
        yield name, fit_on_cells(name, plain if name == "constant" else known, seed).decision_function(unseen)
    if samples.texts is not None:
        texts = Dataset(samples.texts[fold.training], plain.y, n_classes=plain.n_classes, weights=plain.weights)
        yield (
            "tfidf",
            Tfidf().fit(weighted(texts, by_class), NO_SIZES, seed).decision_function(samples.texts[fold.test]),
        )
