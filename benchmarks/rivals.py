"""Gradient boosting and a multilayer perceptron, each tuned on a grid."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import ParameterGrid
from sklearn.neural_network import MLPClassifier

BOOSTING_GRID = {"learning_rate": [0.03, 0.1], "max_leaf_nodes": [4, 8, 31], "min_samples_leaf": [20, 80]}
MLP_GRID = {"hidden_layer_sizes": [(16,), (64,), (64, 64)], "alpha": [1e-3, 3e-2, 0.3]}
MOST_TREES = 500
MOST_EPOCHS = 150


def flat(data):
    return data.x.reshape(len(data), -1)


def brier(probabilities, data):
    return np.mean((probabilities[:, 1] - data.y) ** 2)


def tuned_boosting(training, validation):
    """Not fitted. The number of trees is tuned too."""
    tried = []
    for settings in ParameterGrid(BOOSTING_GRID):
        model = HistGradientBoostingClassifier(max_iter=MOST_TREES, early_stopping=False, random_state=0, **settings)
        stages = model.fit(flat(training), training.y).staged_predict_proba(flat(validation))
        scores = [brier(probabilities, validation) for probabilities in stages]
        tried.append((min(scores), clone(model).set_params(max_iter=int(np.argmin(scores)) + 1)))
    return min(tried, key=lambda pair: pair[0])[1]


def tuned_mlp(training, validation):
    """Not fitted. The number of epochs is tuned too."""
    tried = []
    for settings in ParameterGrid(MLP_GRID):
        model = MLPClassifier(learning_rate_init=3e-3, n_iter_no_change=MOST_EPOCHS, random_state=0, **settings)
        growing, rng = clone(model), np.random.default_rng(0)
        for epochs in range(1, MOST_EPOCHS + 1):
            shuffled = training.take(rng.permutation(len(training)))
            growing.partial_fit(flat(shuffled), shuffled.y, classes=[0, 1])
            if epochs % 5 == 0:
                score = brier(growing.predict_proba(flat(validation)), validation)
                tried.append((score, clone(model).set_params(max_iter=epochs)))
    return min(tried, key=lambda pair: pair[0])[1]


def fitted(model, training):
    with warnings.catch_warnings(action="ignore"):  # the perceptron stops at its tuned epoch, before it converges
        return clone(model).fit(flat(training), training.y)
