"""From the fit that the search found to a model that the encoder can hold."""

from dataclasses import replace

import numpy as np

from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._sample import SUREST, Sample
from pipeline.splines import RISE, STEP, Composition, Factor, factors_of, rewritten, with_link_as_stage

_SOFTENING = 0.75
_MOST_SOFTENINGS = 150
_TOLERATED = 10.0  # noise variances that spelling out may add to the loss
_REPAIR_STEPS = 6
_FLOOR_IN_ROWS = 0.1, 1.0


def tempered(fit: Fit) -> Fit:
    """Temperature scaling: the fit with its logistics of stages made less steep while that lowers the score.

    Where the classes can nearly be separated, least squares steepens them without limit, and the fit is overconfident.
    """
    for _ in range(_MOST_SOFTENINGS):
        if not (softer := Fit(_softened(fit.model), fit.sample)).score < fit.score:
            break
        fit = softer
    return fit


def _softened(model: Composition) -> Composition:
    if model.logistic:
        return model.with_stage(model.last, {p: _SOFTENING * c for p, c in model.stages[model.last].items()})
    stages = {}
    for name, stage in model.stages.items():
        steps = [factor for factor in factors_of(stage) if factor.shape == STEP and factor.variable in model.stages]
        stages[name] = rewritten(stage, {step: step._replace(slope=_SOFTENING * step.slope) for step in steps})
    return replace(model, stages=stages)


def in_hinges(model: Composition, sample: Sample, budget: SizeBudget) -> Composition:
    """The model with its logistics spelled out in hinges, refined once more if later stages magnify that error."""
    if not model.n_terms:
        return Composition.constant(model.seq_len, model.d_token, sample.mean)
    smooth, spelled = Fit(model, sample), Fit(budget.encodable(model), sample)
    return (spelled.refined(_REPAIR_STEPS) if spelled.loss > smooth.loss + _TOLERATED * smooth.noise else spelled).model


def never_certain(model: Composition, sample: Sample, budget: SizeBudget) -> Composition:
    """`in_hinges`, and kept away from 0 and 1 if the sizes have room for that.

    No sample shows that an event is much rarer than one of its rows. A fit that makes no mistakes may come nearer.
    """
    if not model.n_terms:
        least = min(_FLOOR_IN_ROWS[0] / sample.n_rows, SUREST)
        return Composition.constant(model.seq_len, model.d_token, min(max(sample.mean, least), 1 - least))
    spelled = in_hinges(model, sample, budget)
    floor = min(float(np.clip(Fit(spelled, sample).loss, *_FLOOR_IN_ROWS)) / sample.n_rows, sample.bounds[0])
    if _lies_in_the_unit_interval(model) and spelled == budget.encodable(model):
        narrower = {product: (1 - 2 * floor) * value for product, value in spelled.stages[spelled.last].items()}
        return spelled.with_stage(spelled.last, narrower).with_term(spelled.last, (), floor)
    low, high = ((Factor(spelled.last, RISE, end),) for end in (floor, 1 - floor))
    clipped = spelled.with_stage(spelled.new_name, {(): floor, low: 1.0, high: -1.0})
    return clipped if budget.allows(clipped) else spelled


def _lies_in_the_unit_interval(model: Composition) -> bool:
    """Whether that is certain, as it is for an average of logistics."""
    model = with_link_as_stage(model)
    terms = dict(model.stages[model.last])
    low = high = terms.pop(())
    for product, coefficient in terms.items():
        low, high = low + min(coefficient, 0), high + max(coefficient, 0)
        if any(factor.shape != STEP for factor in product):
            return False
    return low >= 0 and high <= 1 + 1e-12
