"""Real data's test errors, each with the interval that the test rows allow: of a study's trials, and of one model."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.baselines import STANDARD, fit_standard, most_test_samples
from pipeline.core import NO_SIZES
from pipeline.data import Facts, error_interval, n_independent
from pipeline.files import Label, Samples
from pipeline.learners import Tfidf, likeliest, probabilities
from pipeline.model import Model, UserDataset
from pipeline.trial import TrialResult, confusion, risks


def mean_test_error(trials: Sequence[TrialResult], facts: Facts) -> Interval:
    """Of one setting or baseline. Its seeds share the test rows, so more of them do not narrow the interval."""
    error = fmean(trial.metrics["misclassification_risk"] for trial in trials)
    if not facts.n_test:
        return Interval(estimate=error)
    n_scored = min(facts.n_test, (trials[0].baseline and most_test_samples(trials[0].baseline)) or facts.n_test)
    n_observations = (facts.independent_test_rows or facts.n_test) * n_scored / facts.n_test
    low, high = error_interval(error, max(1, n_observations))
    return Interval(estimate=error, low=low, high=high)


class Assessment(BaseModel):
    n_training: int
    n_test: int
    errors: dict[str, Interval]
    brier: dict[str, float]
    classes: list[Label]
    confusion: list[list[int]]
    """A row for each true class, and a column for each predicted one."""


def assess(model: Model, samples: Samples, training: np.ndarray, test: np.ndarray, seed: int) -> Assessment:
    known, unseen = (model.preprocessor.transform(UserDataset.of(samples, rows)) for rows in (training, test))
    n_classes = len(model.classes)
    estimates = {"encoder": model.classifier.decision_function(unseen.x)}
    estimates |= {name: fit_standard(name, known, n_classes, seed).decision_function(unseen.x) for name in STANDARD}
    if samples.texts is not None:
        tfidf = Tfidf().fit(replace(known, x=samples.texts[training]), NO_SIZES, seed)
        estimates["tfidf"] = tfidf.decision_function(samples.texts[test])
    said = {name: likeliest(probabilities(f)) for name, f in estimates.items()}

    def with_interval(error: float) -> Interval:
        low, high = error_interval(error, n_independent(samples, test))
        return Interval(estimate=error, low=low, high=high)

    return Assessment(
        n_training=len(training),
        n_test=len(test),
        errors={name: with_interval(float(np.mean(labels != unseen.y))) for name, labels in said.items()},
        brier={name: risks(f, unseen)["brier"] for name, f in estimates.items()},
        classes=list(model.classes),
        confusion=np.reshape(confusion(estimates["encoder"], unseen), (n_classes, n_classes)).tolist(),
    )
