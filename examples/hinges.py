"""A learner of one's own: ridge regression on random hinges, laid out as an encoder of one layer.

hardmax run examples/hinges.yaml
"""

import numpy as np

from pipeline import SparseEncoder

NONZEROS_PER_HINGE = 4
OFF = 100.0  # more than any input reaches, so that a hidden unit is silent at all positions but its own


class RandomHinges:
    def __init__(self, penalty=1.0, knots=8):
        """The hyperparameters. A study may search `penalty`, and `learner.options` sets the others."""
        self.penalty = penalty
        self.knots = knots

    def cost(self, n_samples, n_inputs, sizes):
        """The seconds and gigabytes of one fit, for `hardmax plan` and `limits`."""
        n_hinges = min(sizes["d_ff"], sizes["L_n"] // NONZEROS_PER_HINGE)
        return 0.01 + 1e-9 * n_samples * n_hinges**2, 8e-9 * n_samples * n_hinges

    def fit(self, x, y, sizes, seed):
        """x is [n, l, d], and y holds 0 and 1. The result's output estimates P(y = 1 | x)."""
        _, seq_len, d_token = x.shape
        varying = np.argwhere(np.ptp(x, axis=0) > 0)
        levels = np.arange(self.knots) / self.knots
        hinges = [(token, column, np.quantile(x[:, token, column], q)) for token, column in varying for q in levels]
        affordable = min(sizes["d_ff"], (sizes["L_n"] - seq_len - 1) // NONZEROS_PER_HINGE)
        hinges = [hinges[place] for place in np.random.default_rng(seed).permutation(len(hinges))[: max(affordable, 0)]]

        features = np.array([(x[:, token, column] - knot).clip(min=0) for token, column, knot in hinges])
        features = features.reshape(len(hinges), len(y))
        centred = features - features.mean(axis=1, keepdims=True)
        slopes = np.linalg.solve(centred @ centred.T + self.penalty * np.eye(len(hinges)), centred @ y)
        return as_encoder(hinges, slopes, y.mean() - slopes @ features.mean(axis=1), seq_len, d_token)


def as_encoder(hinges, slopes, intercept, seq_len, d_token):
    """Each hinge is a hidden unit. All add to the last slot of a token, which the readout sums."""
    d_model, d_ff = d_token + seq_len + 4, max(len(hinges), 1)  # a token, a one, its position, and three work slots
    shapes = {"W_Q": (1, 1, 2, d_model), "W_K": (1, 1, 2, d_model), "W_V": (1, 1, d_model, d_model)}
    shapes |= {"W_1": (1, d_ff, d_model), "b_1": (1, d_ff), "W_2": (1, d_model, d_ff), "b_2": (1, d_model)}
    weights = {name: np.zeros(shape) for name, shape in (shapes | {"w": (seq_len, d_model)}).items()}
    for unit, ((token, column, knot), slope) in enumerate(zip(hinges, slopes, strict=True)):
        weights["W_1"][0, unit, [column, d_token + 1 + token]] = 1, OFF
        weights["b_1"][0, unit] = -knot - OFF
        weights["W_2"][0, -1, unit] = slope
        weights["w"][token, -1] = 1
    return SparseEncoder.from_dense(weights | {"b": intercept})
