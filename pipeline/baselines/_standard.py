"""scikit-learn's classifiers as baselines. A user would first try logistic regression and boosting, untuned."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float
from threadpoolctl import threadpool_limits

from pipeline.baselines._columns import ForTrees, Table, for_a_linear_model
from pipeline.baselines._simple import Constant
from pipeline.baselines._tuned import tuned_boosting, tuned_mlp
from pipeline.core import Dataset, Tokens
from pipeline.learners import Classifier

_MOST_ITERATIONS = 1000  # scikit-learn's 100 often end before the optimum
_CELLS_FOR_THREADS = 10**6


@dataclass(frozen=True)
class _Estimator:
    fitted: Any
    n_classes: int
    nnz: int
    heads_used: int
    note: str = ""
    prepare: Callable[[Table], Any] = np.asarray
    threads_for: Callable[[np.ndarray], AbstractContextManager[Any]] = nullcontext
    encoders = ()

    def decision_function(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        each = np.zeros((len(x), self.n_classes))  # few training rows may lack a class
        with self.threads_for(x):
            each[:, self.fitted.classes_.astype(int)] = self.fitted.predict_proba(self.prepare(_flat(x)))
        return each[:, 1] if self.n_classes == 2 else each


def logistic(training: Dataset, is_categorical: np.ndarray | None) -> Classifier:
    """`is_categorical` is by column of a user's cells, and None for inputs that are to be taken as they are."""
    # Imported late: a config names its baselines, and checking a config should not wait for scikit-learn.
    from sklearn.linear_model import LogisticRegression

    x = _flat(training.x)
    prepare = np.asarray if is_categorical is None else for_a_linear_model(is_categorical).fit(x).transform
    with warnings.catch_warnings(action="ignore"):
        fitted = LogisticRegression(max_iter=_MOST_ITERATIONS).fit(prepare(x), training.y, training.weights)
    note = f"logistic regression did not converge in {_MOST_ITERATIONS:,} iterations"
    nnz = int(np.count_nonzero(fitted.coef_) + np.count_nonzero(fitted.intercept_))
    return _Estimator(
        fitted, training.n_classes, nnz, 1, note * bool(fitted.n_iter_.max() >= _MOST_ITERATIONS), prepare
    )


def boosting(training: Dataset, is_categorical: np.ndarray | None, seed: int, validation: Dataset | None) -> Classifier:
    """It is tuned if it is given validation rows. Its size is counted in trees, and its heads in rounds."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    x = _flat(training.x)
    prepare, x = ForTrees.fit(
        x, training.y, np.zeros(x.shape[1], bool) if is_categorical is None else is_categorical, seed
    )
    with _threads_for(x):
        if validation:
            validation = replace(validation, x=prepare(_flat(validation.x))[:, None])
            fitted = tuned_boosting(replace(training, x=x[:, None]), validation, seed, prepare.categorical)
        else:
            # Early stopping begins with a stratified split, which a class of one row makes impossible.
            stops = "auto" if np.unique(training.y, return_counts=True)[1].min() > 1 else False
            fitted = HistGradientBoostingClassifier(
                random_state=seed, early_stopping=stops, categorical_features=prepare.categorical
            ).fit(x, training.y, sample_weight=training.weights)
    n_trees = fitted.n_iter_ * fitted.n_trees_per_iteration_
    return _Estimator(fitted, training.n_classes, n_trees, fitted.n_iter_, prepare=prepare, threads_for=_threads_for)


def perceptron(training: Dataset, validation: Dataset, n_classes: int, seed: int) -> Classifier:
    """Its heads are counted in hidden units."""
    if not np.ptp(training.y):
        return Constant.fit(training, n_classes)
    fitted = tuned_mlp(training, validation, seed)
    nnz = sum(map(np.count_nonzero, [*fitted.coefs_, *fitted.intercepts_]))
    return _Estimator(fitted, n_classes, int(nnz), sum(fitted.hidden_layer_sizes))


def _threads_for(x: np.ndarray) -> threadpool_limits:
    """Boosting's threads wait for each other at every split. If a core is busy, that turns a second into minutes."""
    return threadpool_limits(1 if x.size < _CELLS_FOR_THREADS else None, "openmp")


def _flat(x: Tokens) -> Table:
    return x.reshape(len(x), -1)
