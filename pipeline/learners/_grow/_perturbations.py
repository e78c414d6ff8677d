"""Perturbations: changes too large to make one term at a time. Each gives a new start for the local search."""

import random
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from pipeline.learners._grow._fit import FLAT, Fit
from pipeline.learners._grow._pursuit import Pursuit
from pipeline.splines import FALL, RISE, Composition, Factor, Product, Stage, summed, with_link_as_stage

_ONE_DIRECTION = 0.6  # the share of all bending that makes a direction worth trying
_SLIGHT = 0.12  # weights below this share of the largest are left out of a linear form
_RIDGE_SLACK = 100.0
_LINK_SLACK = 5.0
_SIGNIFICANT_GAIN = 60.0  # noise variances; noise alone reaches about 40
_MOST_KNOTS = 12


class Perturbation(NamedTuple):
    """A changed model from which to search again."""

    name: Hashable  # so that none is tried twice
    model: Composition
    slack: float  # how much worse than the best it may score and still get a local search, in noise variances


def pursued(fit: Fit, guide: Fit, rng: random.Random, needed: float = 0.0) -> Composition | None:
    """The model plus a function of the best summary that `Pursuit` finds, or None unless that gains over `needed`."""
    if len(fit.sample.varying) < 2:
        return None
    pursuit = Pursuit(fit, guide, rng)
    wave, maximum, (box_gain, box) = pursuit.wave(), pursuit.maximum(), pursuit.box()
    if not (gain := max(wave.gain, maximum.gain, box_gain)) > max(needed / len(fit.sample.batches), _SIGNIFICANT_GAIN):
        return None
    if gain == box_gain:
        return fit.model.with_term(fit.model.last, box, 0.0)
    if maximum.gain > wave.gain:
        return _of_maximum(fit, maximum.weights)
    form, frequency = _standardised(fit, dict(wave.weights))
    knots = np.linspace(-2, 2, min(2 + round(1.5 * frequency), _MOST_KNOTS) + 2)[1:-1].tolist()
    return _along(fit.model, fit.model.last, form, knots) if len(form) > 2 else None


def _of_maximum(fit: Fit, weights: list[tuple[int, float]]) -> Composition:
    """The model plus a function of the maximum of these weighted inputs.

    It uses max(m, a) = a + (m - a)+, with a stage for each excess of the maximum so far over the next input.
    """
    inputs: list[list[tuple[Product, float]]] = [
        [((Factor(variable),), weight), ((), -weight * float(fit.first.variables.of(variable).mean()))]
        for variable, weight in weights
    ]
    model, highest = fit.model, inputs[0]
    for terms in inputs[1:]:
        excess = summed([*highest, *((product, -coefficient) for product, coefficient in terms)])
        highest = [*terms, ((Factor(model.new_name, RISE),), 1.0)]
        model = model.with_stage_before(model.last, model.new_name, excess)
    return _along(model, model.last, summed(highest), [1.0])


def perturbations(fit: Fit) -> Iterator[Perturbation]:
    """The perturbations that follow from the fit itself: ridge functions first, then changes of the link."""
    yield from _ridges(fit)
    if fit.model.n_terms:
        if fit.model.logistic:
            yield Perturbation("free floor and ceiling", with_link_as_stage(fit.model), _LINK_SLACK)
        yield Perturbation("other link", _relinked(fit), _LINK_SLACK)


def _relinked(fit: Fit) -> Composition:
    """The model with the logistic link put on or taken off, and the last stage rescaled to match."""
    model, target, last = fit.model, fit.first.output, fit.first.variables.stages[-1]
    if not model.logistic:
        target = logit(target.clip(0.05, 0.95))
    scale = float(target.std()) / fit.spreads[model.last]
    terms = [(product, scale * coefficient) for product, coefficient in model.stages[model.last].items()]
    stage = summed([*terms, ((), float(target.mean() - scale * last.mean()))])
    return replace(model.with_stage(model.last, stage), logistic=not model.logistic)


def _ridges(fit: Fit) -> Iterator[Perturbation]:
    """Perturbations that replace the terms of several variables by a ridge function, one of a linear form of them."""
    model, inputs = fit.model, sorted(fit.structure.inputs)
    if len(inputs) > 1 and len(model.stages) > 1 and (form := _main_direction(fit, None, inputs)):
        blank = Composition.constant(model.seq_len, model.d_token, fit.sample.mean)
        yield Perturbation(frozenset(inputs), _along(blank, blank.last, form, [0.0]), _RIDGE_SLACK)
    for name, stage in model.stages.items():
        for group in _interacting(stage):
            if form := _main_direction(fit, name, sorted(group)):
                bends = [p for p in stage if p and (Factor(p[0].variable),) in form and p not in form]
                kept = summed(term for term in stage.items() if term[0] not in bends)
                yield Perturbation(group, _along(model.with_stage(name, kept), name, form, [0.0]), _RIDGE_SLACK)


def _interacting(stage: Stage) -> list[frozenset[int]]:
    """The sets of variables that products connect."""
    groups: list[frozenset[int]] = []
    for product in stage:
        if len(joined := frozenset(factor.variable for factor in product)) > 1:
            groups = [g for g in groups if not g & joined] + [joined.union(*(g for g in groups if g & joined))]
    return groups


def _main_direction(fit: Fit, stage: int | None, variables: list[int]) -> Stage | None:
    """The linear form along which a stage, or the whole function, bends; if there is one such."""
    slopes = np.zeros((len(variables), len(fit.first.output)))
    for (name, factor), row in fit.plan.factors.items():
        if factor.variable in variables and stage in (None, name):
            slopes[variables.index(factor.variable)] += fit.first.pulls[row] * fit.spreads[factor.variable]
    weight = fit.first.jacobian[fit.plan.terms[fit.model.last if stage is None else stage, ()]]
    slopes -= np.outer(slopes @ weight / (weight @ weight + 1e-100), weight)
    strengths, directions = np.linalg.eigh(slopes @ slopes.T)
    form, _ = _standardised(fit, {v: w / fit.spreads[v] for v, w in zip(variables, directions[:, -1], strict=True)})
    return form if strengths[-1] > _ONE_DIRECTION * strengths.sum() and len(form) > 2 else None


def _standardised(fit: Fit, weights: Mapping[int, float]) -> tuple[Stage, float]:
    """The linear form without its slight weights, of mean 0 and spread 1; and the spread that it had."""
    sizes = {variable: abs(weight) * fit.spreads[variable] for variable, weight in weights.items()}
    kept = [variable for variable, size in sizes.items() if size >= _SLIGHT * max(sizes.values())]
    values = sum((weights[variable] * fit.first.variables.of(variable) for variable in kept), np.zeros(1))
    if (spread := float(values.std())) <= FLAT * max(sizes.values()):
        return summed([]), 0.0
    terms = [((Factor(variable),), float(weights[variable]) / spread) for variable in kept]
    return summed([((), -float(values.mean()) / spread), *terms]), spread


def _along(model: Composition, reader: int, form: Stage, knots: list[float]) -> Composition:
    """The model with the form as a stage, and terms in it at coefficient 0: hinges, and for one knot a cubic too."""
    line = Factor(model.new_name)
    products = [(line,) * power for power in range(1, 4 if len(knots) == 1 else 2)]
    products += [(Factor(line.variable, RISE if knot >= 0 else FALL, knot),) for knot in knots]
    stage = summed([*model.stages[reader].items(), *((product, 0.0) for product in products)])
    return model.with_stage_before(reader, line.variable, form).with_stage(reader, stage)
