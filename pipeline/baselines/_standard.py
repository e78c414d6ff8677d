"""scikit-learn's classifiers as baselines. A user would first try logistic regression and boosting, untuned."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from pipeline.baselines._simple import Constant
from pipeline.baselines._tuned import tuned_boosting, tuned_mlp
from pipeline.core import Dataset, Tokens
from pipeline.learners import Classifier

_MOST_ITERATIONS = 1000  # scikit-learn's 100 often end before the optimum


@dataclass(frozen=True)
class _Estimator:
    fitted: Any
    n_classes: int
    nnz: int
    heads_used: int
    note: str = ""
    encoders = ()

    def decision_function(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        each = np.zeros((len(x), self.n_classes))  # few training rows may lack a class
        each[:, self.fitted.classes_.astype(int)] = self.fitted.predict_proba(x.reshape(len(x), -1))
        return each[:, 1] if self.n_classes == 2 else each


def logistic(training: Dataset, n_classes: int) -> Classifier:
    # Imported late: a config names its baselines, and checking a config should not wait for scikit-learn.
    from sklearn.linear_model import LogisticRegression

    if not np.ptp(training.y):
        return Constant.fit(training, n_classes)
    with warnings.catch_warnings(action="ignore"):
        fitted = _fitted(LogisticRegression(max_iter=_MOST_ITERATIONS), training)
    note = f"logistic regression did not converge in {_MOST_ITERATIONS:,} iterations"
    nnz = int(np.count_nonzero(fitted.coef_) + np.count_nonzero(fitted.intercept_))
    return _Estimator(fitted, n_classes, nnz, 1, note if fitted.n_iter_.max() >= _MOST_ITERATIONS else "")


def boosting(training: Dataset, n_classes: int, seed: int) -> Classifier:
    """Its size is counted in trees, and its heads in rounds."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    _, counts = np.unique(training.y, return_counts=True)
    if len(counts) == 1:
        return Constant.fit(training, n_classes)
    # Early stopping begins with a stratified split, which a class of one row makes impossible.
    estimator = HistGradientBoostingClassifier(random_state=seed, early_stopping="auto" if counts.min() > 1 else False)
    return _of_trees(_fitted(estimator, training), n_classes)


def tuned(name: str, training: Dataset, validation: Dataset, n_classes: int, seed: int) -> Classifier:
    """The perceptron's heads are counted in hidden units."""
    if not np.ptp(training.y):
        return Constant.fit(training, n_classes)
    if name == "tuned_boosting":
        return _of_trees(tuned_boosting(training, validation, seed), n_classes)
    fitted = tuned_mlp(training, validation, seed)
    nnz = sum(map(np.count_nonzero, [*fitted.coefs_, *fitted.intercepts_]))
    return _Estimator(fitted, n_classes, int(nnz), sum(fitted.hidden_layer_sizes))


def _fitted(estimator: Any, training: Dataset) -> Any:
    return estimator.fit(training.x.reshape(len(training), -1), training.y, sample_weight=training.weights)


def _of_trees(fitted: Any, n_classes: int) -> Classifier:
    return _Estimator(fitted, n_classes, fitted.n_iter_ * fitted.n_trees_per_iteration_, fitted.n_iter_)
