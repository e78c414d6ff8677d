"""One model on test rows, beside the standard classifiers on the same split."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.baselines import STANDARD, fit_standard
from pipeline.core import NO_SIZES
from pipeline.data import error_interval, n_independent
from pipeline.files import Label, Samples
from pipeline.fit import Tfidf, likeliest, probabilities
from pipeline.model import Model
from pipeline.trial import confusion


class Assessment(BaseModel):
    n_training: int
    n_test: int
    errors: dict[str, Interval]
    classes: list[Label]
    confusion: list[list[int]]
    """A row for each true class, and a column for each predicted one."""


def assess(model: Model, samples: Samples, training: np.ndarray, test: np.ndarray, seed: int) -> Assessment:
    known, unseen = (model.preparation.dataset(samples, rows) for rows in (training, test))
    n_classes = len(model.classes)
    estimates = {"encoder": model.classifier.regress(unseen.x)}
    estimates |= {name: fit_standard(name, known, n_classes, seed).regress(unseen.x) for name in STANDARD}
    if samples.texts is not None:
        tfidf = Tfidf().fit(replace(known, x=samples.texts[training]), NO_SIZES, seed)
        estimates["tfidf"] = tfidf.regress(samples.texts[test])
    said = {name: likeliest(probabilities(f)) for name, f in estimates.items()}

    def with_interval(error: float) -> Interval:
        low, high = error_interval(error, n_independent(samples, test))
        return Interval(estimate=error, low=low, high=high)

    return Assessment(
        n_training=len(training),
        n_test=len(test),
        errors={name: with_interval(float(np.mean(labels != unseen.y))) for name, labels in said.items()},
        classes=list(model.classes),
        confusion=np.reshape(confusion(estimates["encoder"], unseen), (n_classes, n_classes)).tolist(),
    )
