"""Model averaging. Fits that score about the same but predict differently make errors that partly cancel."""

from collections.abc import Sequence

import numpy as np

from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._fit import Fit
from pipeline.splines import Composition, averaged

_LEAST_MEMBER_GAIN = 10.0  # noise variances; an average is longer to read than one model
_MOST_MEMBERS = 3


def mallows_average(fits: Sequence[Fit], budget: SizeBudget) -> Composition:
    """The best fit, averaged with others where that lowers Mallows' criterion: the loss plus the mean penalty.

    Giving the weight w to a rival at squared distance D, whose score is worse by d, changes the criterion by about
    w d - w (1 - w) D. That holds only for rivals that are near, so each average is then scored in full.
    """
    best, *others = sorted(fits, key=lambda fit: fit.score)
    model, residual, score = best.model, best.residual(), best.score
    members = [(1.0, best)]
    rivals = [(other, other.residual()) for other in others]
    while rivals and len(members) < _MOST_MEMBERS:
        distances = np.array([float(((residual - its) ** 2).sum()) for _, its in rivals]) / best.noise + 1e-100
        shares = (0.5 - np.array([rival.score - score for rival, _ in rivals]) / (2 * distances)).clip(0, 0.5)
        gains = shares**2 * distances
        if not gains[place := int(np.argmax(gains))] > _LEAST_MEMBER_GAIN:
            break
        (rival, its_residual), share = rivals.pop(place), float(shares[place])
        wider = [*((weight * (1 - share), member) for weight, member in members), (share, rival)]
        if not budget.allows(average := averaged([(weight, member.model) for weight, member in wider])):
            continue
        its_score = Fit(average, best.sample).scaled_deviance
        its_score += sum(weight * (member.score - member.scaled_deviance) for weight, member in wider)
        if its_score < score - _LEAST_MEMBER_GAIN / 2:
            model, members, score = average, wider, its_score
            residual = residual + share * (its_residual - residual)
    return model
