"""How much each training row counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Literal

import numpy as np

from pipeline.core import Dataset, InputError
from pipeline.files import Label
from pipeline.model._decision import place_of

ClassWeights = Literal["balanced"] | tuple[float, ...] | None
"""Balanced, every class has the same weight in all."""

_FEW = 0.1  # effective rows, as a share of all


def class_weights(given: object, classes: Sequence[Label], key: str) -> ClassWeights:
    """From what a user gave under this key. A class that a mapping leaves out has the weight 1."""
    if given is None:
        return None
    if isinstance(given, str) and given == "balanced":
        return "balanced"
    if not isinstance(given, Mapping):
        raise InputError(f"{key}: got {given!r}; give 'balanced', or a weight for one class or more")
    weights = [1.0] * len(classes)
    for label, weight in given.items():
        if not isinstance(weight, Real) or not 0 < float(weight) < np.inf:
            raise InputError(f"{key}: class {label!r} has the weight {weight!r}; give a number above 0")
        weights[place_of(label, classes, key)] = float(weight)
    return tuple(weights)


def on_uneven_weights(data: Dataset) -> str:
    """What a user should be told of `weighted` rows, if anything."""
    if (effective := data.row_weights.sum()) >= _FEW * len(data):
        return ""
    return (
        f"the weights are so uneven that {len(data):,} rows count as {effective:,.0f}, and only strong effects will be "
        "found; give milder weights, or a threshold in their place"
    )


def weighted(data: Dataset, by_class: ClassWeights = None) -> Dataset:
    """As a learner takes it: the rows that count at all, each with its own weight times that of its class.

    Only the weights' ratios count. They are scaled to add up to Kish's effective number of rows, so that a useless
    parameter lowers the loss by as much as it does without weights, and the complexity penalty holds as it is.
    """
    if data.weights is not None and not data.weights.all():
        data = data.take(np.flatnonzero(data.weights))
    weights, labels = data.row_weights / data.row_weights.max(), data.y.astype(np.intp)
    if by_class == "balanced":
        weights /= np.bincount(labels, weights)[labels]
    elif by_class:
        weights *= np.take(by_class, labels) / max(by_class)
    return replace(data, weights=weights * weights.sum() / (weights @ weights) if np.ptp(weights) else None)
