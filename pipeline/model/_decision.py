"""From a row's probabilities to its class."""

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pipeline.core import InputError, did_you_mean
from pipeline.files import Label
from pipeline.learners import likeliest


class Decision(NamedTuple):
    """The positive class from a threshold on, and below it the likeliest of the others. Without one, the likeliest."""

    positive: int | None = None  # a place among the classes
    threshold: float | None = None

    def __call__(self, probabilities: Float[np.ndarray, "sample label"]) -> np.ndarray:
        if self.threshold is not None:
            probabilities = probabilities.copy()
            probabilities[:, self.positive] = np.where(probabilities[:, self.positive] >= self.threshold, 2, -1)
        return likeliest(probabilities)

    def given(self, positive: object, threshold: object, classes: Sequence[Label], keys: tuple[str, str]) -> "Decision":
        """With whichever of the two a user gave, under these keys. Of two classes, the second is the usual positive."""
        place = self.positive if positive is None else place_of(positive, classes, keys[0])
        if threshold is None:
            return Decision(place, self.threshold if place == self.positive else None)
        if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
            raise InputError(f"{keys[1]}: got {threshold!r}; give a probability from 0 to 1")
        if place is None and len(classes) > 2:
            raise InputError(f"{keys[1]}: there are {len(classes)} classes; name the one that it is for in {keys[0]}")
        return Decision(1 if place is None else place, float(threshold))


def place_of(label: object, classes: Sequence[Label], key: str) -> int:
    """Of the class that a user means by this label, which may be its value or what is printed for it."""
    names = [str(one) for one in classes]
    if label in classes:
        return list(classes).index(label)  # type: ignore[arg-type]
    if str(label) in names:
        return names.index(str(label))
    raise InputError(f"{key}: there is no class {label!r}; {did_you_mean(str(label), names)}")
