"""Mallows' model averaging. Walks that end far apart and nearly level are each wrong in their own way."""

from collections.abc import Sequence

import numpy as np

from pipeline.fit._grow._fit import Fit
from pipeline.fit._grow._room import Room
from pipeline.splines import Composition, averaged

_WORTH_A_MEMBER = 10.0  # noise variances; a blend is longer to read than one model
_MOST_MEMBERS = 3


def blended(fits: Sequence[Fit], room: Room) -> Composition:
    """The best fit, averaged with others where that lowers the loss plus the members' average price.

    A share w of a rival at squared distance D, which is behind by d, changes that by w d - w (1 - w) D.
    """
    best, *others = sorted(fits, key=lambda fit: fit.score)
    model, residual, score = best.model, _residual(best), best.score
    members = [(1.0, best.model)]
    rivals = [(other, _residual(other)) for other in others]
    while rivals and len(members) < _MOST_MEMBERS:
        distances = np.array([np.square(residual - its).sum() for _, its in rivals]) / best.noise + 1e-100
        shares = (0.5 - np.array([rival.score - score for rival, _ in rivals]) / (2 * distances)).clip(0, 0.5)
        gains = shares**2 * distances
        if not gains[place := int(np.argmax(gains))] > _WORTH_A_MEMBER:
            break
        (rival, its_residual), share = rivals.pop(place), float(shares[place])
        wider = [*((weight * (1 - share), member) for weight, member in members), (share, rival.model)]
        if room.holds(blend := averaged(wider)):
            model, members, score = blend, wider, score - gains[place]
            residual = residual + share * (its_residual - residual)
    return model


def _residual(fit: Fit) -> np.ndarray:
    return np.concatenate([residual for _, residual in fit.parts()])
