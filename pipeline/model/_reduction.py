"""From a pretrained model's wide states to tokens of d numbers."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pipeline.core import Tokens
from pipeline.pretrained import Embedder, States

_MOST_TOKENS = 50_000  # from which the components are found


@dataclass(frozen=True)
class Reduction:
    """The principal components of the training rows' tokens, the same at every position. No label is used."""

    embedder: Embedder
    centre: Float[np.ndarray, " width"]
    axes: Float[np.ndarray, "width d_token"]

    @classmethod
    def fit(cls, states: States, embedder: Embedder) -> "Reduction":
        n_samples, seq_len, width = states.shape
        tokens = states[:: math.ceil(n_samples * seq_len / _MOST_TOKENS)].reshape(-1, width).astype(np.float64)
        tokens = tokens[~np.isnan(tokens[:, 0])]  # padding
        centre = tokens.sum(axis=0) / max(len(tokens), 1)
        tokens -= centre
        variances, axes = (
            part[..., ::-1][..., : embedder.embedding.d_token] for part in np.linalg.eigh(tokens.T @ tokens)
        )
        signs = np.sign(np.take_along_axis(axes, abs(axes).argmax(axis=0)[None], axis=0))
        # Few rows span few directions. Standardising the others would blow up their rounding errors.
        return cls(embedder, centre, axes * signs * (variances > 1e-9 * variances[0]))

    def __call__(self, states: States) -> Tokens:
        tokens = states.reshape(-1, len(self.centre)) @ self.axes.astype(np.float32)
        return (tokens - self.centre @ self.axes).reshape(*states.shape[:2], -1)
