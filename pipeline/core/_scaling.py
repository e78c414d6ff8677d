from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from pipeline.core._dataset import Tokens

PerInput = Float[np.ndarray, "seq d_token"]


@dataclass(frozen=True)
class Scaling:
    """Clip each input to its training range less any wild values, then standardise it.

    The theorem's inputs are bounded. A product of hinges extrapolates badly beyond its data, and under
    least squares one code such as 999999 would outweigh all other rows.
    """

    low: PerInput
    high: PerInput
    centre: PerInput
    spread: PerInput

    @classmethod
    def fit(cls, x: Tokens, is_shared: bool = False) -> "Scaling":
        """With `is_shared`, the same at every position."""
        if is_shared:
            one = cls.fit(x.reshape(len(x) * x.shape[1], 1, x.shape[2]))
            return cls(*(array.repeat(x.shape[1], axis=0) for array in (one.low, one.high, one.centre, one.spread)))
        first, last = np.quantile(x, 0.01, axis=0, method="higher"), np.quantile(x, 0.99, axis=0, method="lower")
        reach = np.where(first < last, last - first, np.inf)
        low, high = np.maximum(x.min(axis=0), first - reach), np.minimum(x.max(axis=0), last + reach)
        x = x.clip(low, high)
        # Moments are taken in units of the largest value, so that squares neither overflow nor vanish.
        unit = np.maximum(-low, high).clip(min=np.finfo(float).tiny)
        centre = np.where(low < high, (x / unit).mean(axis=0) * unit, low)
        return cls(low, high, centre, np.where(low < high, (x / unit).std(axis=0) * unit, 1.0))

    @classmethod
    def of_flags(cls, flags: Bool[np.ndarray, "sample seq flag"], is_shared: bool = False) -> "Scaling":
        """As `fit` of zeros and ones, from their shares alone."""
        share = flags.mean(axis=(0, 1) if is_shared else 0, keepdims=True)[0]
        low, high = np.floor(share), np.ceil(share)
        return cls(low, high, share, np.where(low < high, np.sqrt(share * (1 - share)), 1.0))

    @classmethod
    def joined(cls, parts: Sequence["Scaling"], seq_len: int) -> "Scaling":
        """Of their inputs side by side. A part with one position holds for all."""
        by_field = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.hstack([one.repeat(seq_len // len(one), axis=0) for one in arrays]) for arrays in by_field))

    def first(self, n_inputs: int) -> "Scaling":
        """Of the first inputs of each token."""
        return Scaling(*(array[:, :n_inputs] for array in vars(self).values()))

    def __call__(self, x: Tokens) -> Tokens:
        scaled = np.maximum(x, self.low)
        np.minimum(scaled, self.high, out=scaled)  # in place, as new arrays would take longer than the sums
        scaled -= self.centre
        scaled /= self.spread
        return scaled
