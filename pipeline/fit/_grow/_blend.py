"""Mallows' model averaging. Walks that end far apart and nearly level are each wrong in their own way."""

from collections.abc import Sequence

import numpy as np

from pipeline.fit._grow._fit import Fit
from pipeline.fit._grow._room import Room
from pipeline.splines import Composition, averaged

_WORTH_A_MEMBER = 10.0  # noise variances; a blend is longer to read than one model
_MOST_MEMBERS = 3


def blended(best: Fit, others: Sequence[Fit], room: Room) -> Composition:
    """The best fit, averaged with others where that lowers the loss plus the members' average price."""
    model, residual, price = best.model, _residual(best), best.price
    members = [(1.0, best.model)]
    rivals = [(other, _residual(other)) for other in others if other is not best]
    while rivals and len(members) < _MOST_MEMBERS:
        # Moving a share w towards a rival changes the score by w^2 distance - 2 w pull.
        distances = np.array([np.square(residual - other).sum() for _, other in rivals]) / best.noise + 1e-100
        pulls = np.array([residual @ (residual - r) / best.noise - (other.price - price) / 2 for other, r in rivals])
        shares = (pulls / distances).clip(0, 0.5)
        gains = shares * (2 * pulls - shares * distances)
        if not gains[place := int(np.argmax(gains))] > _WORTH_A_MEMBER:
            break
        (rival, its_residual), share = rivals.pop(place), float(shares[place])
        wider = [*((weight * (1 - share), member) for weight, member in members), (share, rival.model)]
        if room.holds(blend := averaged(wider)):
            model, members = blend, wider
            residual, price = residual + share * (its_residual - residual), price + share * (rival.price - price)
    return model


def _residual(fit: Fit) -> np.ndarray:
    return np.concatenate([residual for _, residual in fit.parts()])
