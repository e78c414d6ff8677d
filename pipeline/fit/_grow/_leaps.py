"""Changes too large for one term at a time. Each gives a model from which to search again."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from pipeline.fit._grow._fit import Fit
from pipeline.splines import RISE, Composition, Factor, Stage, summed, with_link_as_stage

_ONE_DIRECTION = 0.6
_SLIGHT = 0.1
_RIDGE_SLACK = 100.0
_LINK_SLACK = 5.0


class Leap(NamedTuple):
    name: Hashable  # no leap is tried twice
    model: Composition
    slack: float  # how far behind it may land and still be worth a walk, in noise variances


def leaps(fit: Fit) -> Iterator[Leap]:
    for variables, model in _ridges(fit):
        yield Leap(variables, model, _RIDGE_SLACK)
    if fit.model.n_terms:
        if fit.model.logistic:
            yield Leap("free floor and ceiling", with_link_as_stage(fit.model), _LINK_SLACK)
        yield Leap("other link", _relinked(fit), _LINK_SLACK)


def _relinked(fit: Fit) -> Composition:
    """With the logistic put on or taken off, and the last stage rescaled to match."""
    model, target, last = fit.model, fit.first.output, fit.first.variables.stages[-1]
    if not model.logistic:
        target = logit(target.clip(0.05, 0.95))
    scale = float(target.std()) / fit.spreads[model.last]
    stage = {product: scale * coefficient for product, coefficient in model.stages[model.last].items()}
    stage[()] += float(target.mean() - scale * last.mean())
    return replace(model.with_stage(model.last, stage), logistic=not model.logistic)


def _slopes(fit: Fit, stage: int | None, variables: list[int]) -> np.ndarray:
    """[variable, sample]: the output's derivatives, through one stage's factors or through all."""
    slopes = np.zeros((len(variables), len(fit.first.output)))
    for (name, factor), row in fit.plan.factors.items():
        if factor.variable in variables and stage in (None, name):
            slopes[variables.index(factor.variable)] += fit.first.pulls[row]
    return slopes


def _direction(fit: Fit, stage: int | None, variables: list[int]) -> tuple[float, Stage]:
    """The linear form along which the function bends most, standardised, and its share of all bending."""
    values = np.array([fit.first.variables.of(variable) for variable in variables])
    spreads = values.std(axis=1) + 1e-12
    slopes = _slopes(fit, stage, variables) * spreads[:, None]
    weight = fit.first.jacobian[fit.plan.terms[fit.model.last if stage is None else stage, ()]]
    slopes -= np.outer(slopes @ weight / (weight @ weight + 1e-100), weight)
    strengths, directions = np.linalg.eigh(slopes @ slopes.T)
    direction = directions[:, -1]
    direction = np.where(abs(direction) > _SLIGHT * abs(direction).max(), direction, 0) / spreads
    direction /= (direction @ values).std() + 1e-100
    form = {(Factor(v),): float(w) for v, w in zip(variables, direction, strict=True) if w}
    return strengths[-1] / (strengths.sum() + 1e-100), summed(
        [((), -float(direction @ values.mean(axis=1))), *form.items()]
    )


def _along(model: Composition, reader: int, form: Stage) -> Composition:
    line = Factor(model.new_name)
    model = model.with_stage_before(reader, line.variable, form)
    for product in ((line,), (line, line), (line, line, line), (line._replace(shape=RISE),)):
        model = model.with_term(reader, product, 0.0)
    return model


def _ridges(fit: Fit) -> Iterator[tuple[frozenset[int], Composition]]:
    """Where variables act through one linear form of them, that form's own function in place of their terms."""
    model = fit.model
    inputs = [v for v in fit.sample.varying if v in fit.ledger.owners]
    if len(inputs) >= 2 and len(model.stages) > 1:
        share, form = _direction(fit, None, inputs)
        if share > _ONE_DIRECTION and len(form) > 2:
            blank = Composition.constant(model.seq_len, model.d_token, fit.sample.mean)
            yield frozenset(inputs), _along(blank, blank.last, form)
    for name, stage in model.stages.items():
        groups: list[set[int]] = []
        for product in stage:
            if len(joined := {factor.variable for factor in product}) > 1:
                groups = [g for g in groups if not g & joined] + [joined.union(*(g for g in groups if g & joined))]
        for group in groups:
            share, form = _direction(fit, name, sorted(group))
            if share > _ONE_DIRECTION and len(form) > 2:
                inside = {product[0].variable for product in form if product}
                kept = [
                    (p, c)
                    for p, c in stage.items()
                    if not (p and p[0].variable in inside and (len(p) > 1 or p[0].shape))
                ]
                yield frozenset(group), _along(model.with_stage(name, summed(kept)), name, form)
