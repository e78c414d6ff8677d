"""Gradient boosting and a multilayer perceptron, each tuned on a grid. Neither is told which inputs matter."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np

from pipeline.baselines._choice import losses
from pipeline.core import Dataset

_BOOSTING_GRID = {"learning_rate": [0.03, 0.1], "max_leaf_nodes": [4, 8, 31], "min_samples_leaf": [20, 80]}
_MLP_GRID = {"alpha": [1e-3, 3e-2, 0.3], "hidden_layer_sizes": [(16,), (64,), (64, 64)]}
_MOST_TREES = 500
_MOST_EPOCHS = 150
_EPOCHS_BETWEEN_SCORES = 5


def tuned_boosting(training: Dataset, validation: Dataset, seed: int = 0, categorical: list[int] | None = None) -> Any:
    """A fitted HistGradientBoostingClassifier. The number of trees is tuned too."""
    # Imported late: a config names its baselines, and checking a config should not wait for scikit-learn.
    from sklearn.ensemble import HistGradientBoostingClassifier

    tried = []
    for settings in _points(_BOOSTING_GRID):
        model = HistGradientBoostingClassifier(
            max_iter=_MOST_TREES, early_stopping=False, random_state=seed, categorical_features=categorical
        )
        stages = model.set_params(**settings).fit(_flat(training), training.y).staged_predict_proba(_flat(validation))
        scores = [_score(model, probabilities, validation) for probabilities in stages]
        tried.append((min(scores), model.set_params(max_iter=int(np.argmin(scores)) + 1)))
    return min(tried, key=lambda pair: pair[0])[1].fit(_flat(training), training.y)


def tuned_mlp(training: Dataset, validation: Dataset, seed: int = 0) -> Any:
    """A fitted MLPClassifier, as it stood after its best epoch."""
    from sklearn.neural_network import MLPClassifier

    def checkpoints(settings: dict[str, Any]) -> Iterator[tuple[float, Any]]:
        model = MLPClassifier(learning_rate_init=3e-3, n_iter_no_change=_MOST_EPOCHS, random_state=seed, **settings)
        rng = np.random.default_rng(seed)
        for epochs in range(1, _MOST_EPOCHS + 1):
            shuffled = training.take(rng.permutation(len(training)))
            model.partial_fit(_flat(shuffled), shuffled.y, classes=np.unique(training.y))
            if epochs % _EPOCHS_BETWEEN_SCORES == 0:
                score = _score(model, model.predict_proba(_flat(validation)), validation)
                yield score, deepcopy(model).set_params(max_iter=epochs)

    tried = (checkpoint for settings in _points(_MLP_GRID) for checkpoint in checkpoints(settings))
    return min(tried, key=lambda pair: pair[0])[1]


def _points(grid: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _flat(data: Dataset) -> np.ndarray:
    return data.x.reshape(len(data), -1)


def _score(model: Any, probabilities: np.ndarray, validation: Dataset) -> float:
    if validation.posterior is not None:
        return float(losses(probabilities[:, 1], validation))
    return float(np.square(probabilities - (validation.y[:, None] == model.classes_)).sum(axis=1).mean())
