from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pipeline.core import Texts

_TEXTS_AT_ONCE = 4096


@dataclass(frozen=True)
class TextClassifier:
    probabilities: Callable[[Texts], Float[np.ndarray, "sample label"]]
    nnz: int  # of the weights that were trained
    note: str = ""
    heads_used = 0
    encoders = ()

    def decision_function(self, x: Texts) -> Float[np.ndarray, "sample *label"]:
        """With two classes there is no second axis."""
        parts = [self.probabilities(x[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(x), _TEXTS_AT_ONCE)]
        each = np.concatenate(parts, dtype=np.float64)
        return each[:, 1] if each.shape[1] == 2 else each
