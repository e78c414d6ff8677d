from dataclasses import replace
from typing import Literal

import numpy as np

from pipeline.baselines._by_labels import BY_LABELS
from pipeline.baselines._choice import best_spline
from pipeline.baselines._simple import Constant, Neighbours
from pipeline.baselines._standard import boosting, logistic, perceptron
from pipeline.core import Dataset, InputError
from pipeline.data import Facts
from pipeline.learners import Classifier, EncoderClassifier, Spline, spline_obstacle
from pipeline.model import Model, Preprocessor, UserDataset, classes_of
from pipeline.tasks import Task

Baseline = Literal[
    "constant", "spline", "neighbours", "proof", "logistic", "boosting", "tuned_boosting", "mlp", "holdout", "penalized"
]

STANDARD: tuple[Baseline, ...] = ("constant", "logistic", "boosting")
"""Those for a user's own data. They need no validation rows."""

ON_CELLS: tuple[Baseline, ...] = (*STANDARD, "tuned_boosting")
"""Those that prepare a user's cells in their own way. The others get the encoder's inputs."""

_ANY_SIZE = 1000  # a task has a hierarchy at every size, or at none


def obstacle(name: Baseline, task: Task, facts: Facts) -> str | None:
    """Why this baseline cannot run on the task, if it cannot."""
    if name == "spline":
        return spline_obstacle(facts.active_inputs)
    if name == "proof" and task.hierarchy(_ANY_SIZE, 0) is None:
        return "the task does not give its posterior as a composition"
    if name in BY_LABELS and facts.bayes_risk is None:
        return "on real data the search itself chooses from labels"
    return None


def most_test_samples(name: Baseline) -> int | None:
    """Where predicting is too slow for all of them."""
    return 5000 if name == "neighbours" else None


def baseline_seconds(name: Baseline, facts: Facts, n_samples: int) -> float:
    """A rough time on one core. Each chooses its own size, so no limit applies, and this only serves planning."""
    n_inputs = facts.seq_len * facts.d_token
    if name in ON_CELLS and facts.seq_len == 1 and facts.text_length is None:  # a category is one column
        n_inputs = len(facts.names.get("columns", ())) or n_inputs
    per_row = {
        "spline": 2e-6 * 3 ** len(facts.active_inputs),
        "neighbours": 7e-5,
        "logistic": 1e-7 * n_inputs,
        "boosting": 5e-7 * n_inputs,
        "tuned_boosting": 2e-5 * n_inputs,
        "mlp": 3e-3,
        "holdout": 3e-4,
        "penalized": 4e-5,
    }
    fixed = {"boosting": 0.1 + 2e-3 * n_inputs, "tuned_boosting": 10, "mlp": 4, "holdout": 1}.get(name, 0)
    return 0.05 + facts.n_encoders * (fixed + n_samples * (1e-6 + per_row.get(name, 0)))


def fit_baseline(
    name: Baseline, task: Task, facts: Facts, training: Dataset, validation: Dataset, replicate: int
) -> Classifier:
    """One that is neither of `ON_CELLS` nor of `BY_LABELS`, on the encoder's inputs."""
    if reason := obstacle(name, task, facts):
        raise InputError(f"the {name} baseline cannot run: {reason}; leave it out")
    if name == "spline":
        return best_spline(Spline.model_validate({"inputs": facts.active_inputs}), training, validation)
    if name == "neighbours":
        return Neighbours.fit(training, validation, len(facts.classes))
    if name == "mlp":
        return perceptron(training, validation, len(facts.classes), replicate)
    assert name == "proof"
    return _proof(task, facts, len(training), replicate)


def fit_on_cells(name: Baseline, training: Dataset, seed: int, validation: Dataset | None = None) -> Model:
    """One of `ON_CELLS`, on a user's rows or a synthetic task's. Only tuned boosting reads the validation rows."""
    assert name in ON_CELLS
    preprocessor = Preprocessor.passing(training)
    cells, is_categorical = replace(preprocessor.transform(training), posterior=None), None
    if isinstance(training, UserDataset):
        is_categorical = np.tile(np.isin(range(preprocessor.d_token), [*training.layout.levels]), cells.x.shape[1])
    if name == "constant" or not np.ptp(cells.y):
        baseline: Classifier = Constant.fit(cells, cells.n_classes)
    elif name == "logistic":
        baseline = logistic(cells, is_categorical)
    else:
        tuning = preprocessor.transform(validation) if validation and name == "tuned_boosting" else None
        baseline = boosting(cells, is_categorical, seed, tuning)
    return Model(baseline, preprocessor, classes_of(training))


def _proof(task: Task, facts: Facts, n_samples: int, replicate: int) -> EncoderClassifier:
    """Theorem 2's encoder at Theorem 1's h. It sees no data, so all of its error is that of approximation."""
    # Imported late: a config names its baselines, and checking a config should not wait for Numba.
    from pipeline.proof import approximate

    posterior = task.hierarchy(n_samples, replicate)
    assert posterior is not None
    built = approximate(posterior, facts.seq_len, facts.d_token, posterior.constraint.prescribe(n_samples).n_heads)
    return EncoderClassifier(built.weights, built.sizes.n_heads, built.note)
