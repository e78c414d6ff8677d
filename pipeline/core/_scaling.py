from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

Tokens = Float[np.ndarray, "sample seq d_token"]
PerInput = Float[np.ndarray, "seq d_token"]


@dataclass(frozen=True)
class Scaling:
    """Clip each input to its training range, then standardise it.

    The theorem's inputs are bounded, and a product of hinges extrapolates badly beyond its data.
    """

    low: PerInput
    high: PerInput
    centre: PerInput
    spread: PerInput

    @classmethod
    def fit(cls, x: Tokens) -> "Scaling":
        low, high = x.min(axis=0), x.max(axis=0)
        # Moments are taken in units of the largest value, so that squares neither overflow nor vanish.
        unit = np.maximum(-low, high).clip(min=np.finfo(float).tiny)
        centre = np.where(low < high, (x / unit).mean(axis=0) * unit, low)
        return cls(low, high, centre, np.where(low < high, (x / unit).std(axis=0) * unit, 1.0))

    def __call__(self, x: Tokens) -> Tokens:
        return (x.clip(self.low, self.high) - self.centre) / self.spread
