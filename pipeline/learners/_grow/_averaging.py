"""Model averaging. Fits that score about the same but predict differently make errors that partly cancel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.core import NO_LIMIT, Sizes
from pipeline.learners._grow._budget import FinalSizeBudget, SizeBudget
from pipeline.learners._grow._finish import tempered
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._penalty import StructurePenalty
from pipeline.learners._grow._ridge import ridge
from pipeline.learners._grow._search import StructureSearch
from pipeline.splines import Composition, averaged

_LEAST_MEMBER_GAIN = 10.0  # noise variances; an average is longer to read than one model
_MOST_MEMBERS = 3

_MANY_INPUTS = 12
_LOW_PENALTY_SCALE = 0.4
_LOW_PENALTY_SEARCHES = 2
_LOW_PENALTY_SIZES = Sizes(n_heads=70, n_copies=2, n_layers=4, max_nonzeros=600, d_ff=70)


def best_average(fit: Fit, search: StructureSearch, is_h_open: bool) -> tuple[Composition, SizeBudget, float]:
    """Where sizes are upper limits: the best average of the search's fits and the ridge, its budget and a score."""
    optima = [tempered(optimum) for optimum in (fit, *search.local_optima)]
    model = averaged_with_low_penalty_fits(mallows_average(optima, search.budget), search)
    limits, score = search.budget.limits, min(optimum.score for optimum in optima)
    # The ridge has a term for each input, so an open h does not limit it.
    limits = limits._replace(n_heads=limits.max_nonzeros) if is_h_open else limits
    budget = FinalSizeBudget(limits, search.budget.pooling, search.budget.has_units)
    if linear := ridge(search.sample, budget):
        model = mallows_average([Fit(model, search.sample).scored(score), linear], budget)
    return model, budget, min(score, linear.score) if linear else score


def mallows_average(fits: Sequence[Fit], budget: SizeBudget) -> Composition:
    """The best fit, averaged with others where that lowers Mallows' criterion: the loss plus the mean penalty.

    Giving the weight w to a rival at squared distance D, whose score is worse by d, changes the criterion by w d - w (1
    - w) D.
    """
    best, *others = sorted(fits, key=lambda fit: fit.score)
    model, residual, score = best.model, best.residual(), best.score
    members = [(1.0, best.model)]
    rivals = [(other, other.residual()) for other in others]
    while rivals and len(members) < _MOST_MEMBERS:
        distances = np.array([float(((residual - its) ** 2).sum()) for _, its in rivals]) / best.noise + 1e-100
        shares = (0.5 - np.array([rival.score - score for rival, _ in rivals]) / (2 * distances)).clip(0, 0.5)
        gains = shares**2 * distances
        if not gains[place := int(np.argmax(gains))] > _LEAST_MEMBER_GAIN:
            break
        (rival, its_residual), share = rivals.pop(place), float(shares[place])
        wider = [*((weight * (1 - share), member) for weight, member in members), (share, rival.model)]
        if budget.allows(average := averaged(wider)):
            model, members, score = average, wider, score - gains[place]
            residual = residual + share * (its_residual - residual)
    return model


def averaged_with_low_penalty_fits(model: Composition, search: StructureSearch) -> Composition:
    """The model, averaged with fits found under a lower complexity penalty if it reads many inputs.

    Where many inputs matter, many real terms gain less than their penalty. A local search with a lower penalty takes
    them in along with some noise, and the noise averages out.
    """
    if len(StructurePenalty(model, len(search.sample.varying)).inputs) < _MANY_INPUTS:
        return model
    limits = search.budget.limits
    if search.budget.pooling:  # whose h and I count no terms and no stages
        limits = limits._replace(n_heads=NO_LIMIT, n_copies=NO_LIMIT)
    budget, members = SizeBudget(Sizes(*map(min, _LOW_PENALTY_SIZES, limits))), [model]
    for _ in range(_LOW_PENALTY_SEARCHES):
        sample = replace(search.sample, penalty_scale=_LOW_PENALTY_SCALE)
        if not (optimum := StructureSearch(sample, budget, search.rng).logistic_local_search()):
            break
        members.append(tempered(Fit(optimum.model, search.sample)).model)
        if not search.budget.allows(wider := averaged([(1 / len(members), member) for member in members])):
            break
        model = wider
    return model
