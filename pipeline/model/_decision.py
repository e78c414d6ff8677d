"""From a row's probabilities to its class."""

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pipeline.core import InputError, did_you_mean
from pipeline.files import Label, category_key, class_order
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
        if place is None and class_order(classes) != np.argsort(classes).tolist():  # as scikit-learn sorts them
            raise InputError(
                f"{keys[1]}: either class may count as the second; name the one that it is for in {keys[0]}"
            )
        return Decision(1 if place is None else place, float(threshold))


def place_of(label: object, classes: Sequence[Label], key: str) -> int:
    """Of the class that a user means by this label. As in a file, 1 may stand for 1.0 and yes for Yes."""
    names = [str(one) for one in classes]
    for spelled in (str, category_key):
        if len(places := [place for place, name in enumerate(names) if spelled(name) == spelled(str(label))]) == 1:
            return places[0]
    raise InputError(f"{key}: there is no class {label!r}; {did_you_mean(str(label), names)}")
