"""From the fit that the search found to a model that the encoder can hold."""

from dataclasses import replace

from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._sample import Sample
from pipeline.splines import STEP, Composition, factors_of, rewritten

_SOFTENING = 0.75
_MOST_SOFTENINGS = 150
_TOLERATED = 10.0  # noise variances that spelling out may add to the loss
_REPAIR_STEPS = 6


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
