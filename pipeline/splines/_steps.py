"""The encoder has no logistic and no exponential, so each is spelled out as a sum of hinges before it is compiled."""

import math
from functools import cache

import numpy as np

from pipeline.splines._model import FALL, RISE, STEP, Composition, Factor, Stage, factors_of, rewritten, summed
from pipeline.splines._rewrites import with_inner_stage, with_link_as_stage

MOST_KNOTS, FEWEST_KNOTS = 16, 6
"""Of one logistic."""

EXPONENTIAL_RANGE = 20.0
"""No more is of use, since a class's estimate is clipped to [1e-9, 1]."""
EXPONENTIAL_STEP = 0.625
"""Between two knots. The line is then at most 5% above the exponential."""

_FLAT_FROM = 9.0
_WIDE = 5  # positions


def spelled_out(model: Composition, n_knots: int) -> Composition:
    """A step that is a term by itself becomes `n_knots` terms. One that is multiplied becomes a stage of them."""
    model = with_link_as_stage(model)
    for name, stage in list(model.stages.items()):
        if not any(factor.shape == STEP for factor in factors_of(stage)):
            continue
        multiplied = (factor for product in stage if len(product) > 1 for factor in product)
        for step in dict.fromkeys(factor for factor in multiplied if factor.shape == STEP):
            stage = rewritten(stage, {step: Factor(model.new_name)})
            model = model.with_stage_before(name, model.new_name, _hinges(step, n_knots))
        terms = []
        for product, coefficient in stage.items():
            is_step = len(product) == 1 and product[0].shape == STEP
            parts = _hinges(product[0], n_knots) if is_step else {product: 1.0}
            terms += [(part, coefficient * weight) for part, weight in parts.items()]
        model = model.with_stage(name, summed(terms))
    return model


def with_exponential(model: Composition) -> Composition:
    """A line near exp(f) for f from -EXPONENTIAL_RANGE to 0. Below that it is flat, and above it over 1."""
    least, knots, bends = exponential_line()
    hinges = [(Factor(model.last, RISE, knot),) for knot in knots]
    return model.with_stage(model.new_name, {(): least, **dict(zip(hinges, bends, strict=True))})


def exponential_line() -> tuple[float, list[float], list[float]]:
    """Its least value, its knots, and the change of slope at each. It meets the exponential at the knots and at 0."""
    places = np.linspace(-EXPONENTIAL_RANGE, 0, round(EXPONENTIAL_RANGE / EXPONENTIAL_STEP) + 1)
    bends = np.diff(np.diff(np.exp(places)), prepend=0) / EXPONENTIAL_STEP
    return math.exp(places[0]), places[:-1].tolist(), bends.tolist()


def with_wide_stages_copied(model: Composition) -> Composition:
    """With each step of a wide stage reading a copy of it. Every hinge would pay for each of the stage's positions."""
    model = with_link_as_stage(model)
    for name, stage in list(model.stages.items()):
        for step in factors_of(stage):
            last = [product[-1].variable for product in model.stages.get(step.variable, ()) if product]
            if step.shape == STEP and len({v // model.d_token for v in last if v < model.n_inputs}) >= _WIDE:
                model = with_inner_stage(model, name, [step])
    return model


def _hinges(step: Factor, n_knots: int) -> Stage:
    shape = RISE if step.slope > 0 else FALL
    return summed(
        ((Factor(step.variable, shape, step.knot + knot / step.slope),), bend * abs(step.slope))
        for knot, bend in polyline(n_knots)
    )


@cache
def polyline(n_knots: int) -> list[tuple[float, float]]:
    """Knots, and the change of slope at each, of a line from 0 to 1 that is near the logistic in mean square."""
    t = np.linspace(-_FLAT_FROM, _FLAT_FROM, 2001)
    logistic = 1 / (1 + np.exp(-t))
    # The best density of knots is the curvature to the power 2/5.
    share = np.cumsum(abs(logistic * (1 - logistic) * (1 - 2 * logistic)) ** 0.4)
    knots = np.interp((np.arange(n_knots) + 0.5) / n_knots * share[-1], share, t)
    *tents, top = (np.interp(t, knots, unit) for unit in np.eye(n_knots)[1:])
    heights = [0, *np.linalg.lstsq(np.transpose(tents), logistic - top)[0], 1]
    bends = np.diff(np.diff(heights) / np.diff(knots), prepend=0, append=0)
    return list(zip(knots.tolist(), bends.tolist(), strict=True))
