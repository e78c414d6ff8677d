"""Model averaging. Walks that end far apart and nearly level are each wrong in their own way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.core import Sizes
from pipeline.learners._grow._finish import tempered
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._prices import Ledger
from pipeline.learners._grow._room import Room
from pipeline.learners._grow._search import Search
from pipeline.splines import Composition, averaged

_WORTH_A_MEMBER = 10.0  # noise variances; a blend is longer to read than one model
_MOST_MEMBERS = 3

_MANY_INPUTS = 12
_THRIFT = 0.4
_GENEROUS_WALKS = 2
_GENEROUS_SIZES = Sizes(n_heads=70, n_copies=2, n_layers=4, max_nonzeros=600, d_ff=70)


def blended(fits: Sequence[Fit], room: Room) -> Composition:
    """The best fit, averaged with others by Mallows' criterion: the loss plus the members' average price.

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


def broadened(model: Composition, search: Search) -> Composition:
    """If it reads many inputs, averaged with walks that pay less for a term.

    Where many inputs matter, many terms matter too little to earn their price. A generous walk takes them along with
    some noise, and the noise averages out.
    """
    if len(Ledger(model, len(search.sample.varying)).inputs) < _MANY_INPUTS:
        return model
    room, members = Room(Sizes(*map(min, _GENEROUS_SIZES, search.room.limits))), [model]
    for _ in range(_GENEROUS_WALKS):
        if not (end := Search(replace(search.sample, thrift=_THRIFT), room, search.rng).logistic_walk()):
            break
        members.append(tempered(Fit(end.model, search.sample)).model)
        if not search.room.holds(wider := averaged([(1 / len(members), member) for member in members])):
            break
        model = wider
    return model


def _residual(fit: Fit) -> np.ndarray:
    return np.concatenate([residual for _, residual in fit.parts()])
