"""A shortlist of terms that might join a stage, cheap to make. `_grow` ranks it exactly."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pipeline.core import Sizes
from pipeline.splines import Evaluation, Hinge, Parent, Term, Variable

Base = Variable | Parent | None

_KNOTS = 5  # per variable and round, at quantiles that shift from round to round
_MOST_VARIABLES = 64
_MOST_BASES = 48
_MOST_REFINEMENTS = 32
_SHORTLIST = {"linear": 3, "first": 8, "product": 16}
_QUANTILE_ROWS = 2048
_VARIABLES_AT_ONCE = 8


def propose(
    at: Evaluation, index: int, weight: np.ndarray, residual: np.ndarray, room: Sizes, rng: np.random.Generator
) -> list[Term]:
    """New terms for one stage, whose effect on the output is `weight` times their value.

    `room` holds the greatest depth and the most first hinges that the stage may reach.
    """
    stage = at.model.stages[index]
    variables = _variables(at, index, weight * residual, rng)
    bases: list[Base] = [Variable(variable) for variable in variables] if room.n_layers >= 2 else []
    bases += [
        Parent(place)
        for place, (term, depth) in enumerate(zip(stage.terms, stage.depths, strict=True))
        if term.hinge and depth < room.n_layers
    ]
    bases = _sample(bases, _MOST_BASES, rng)
    if stage.n_first_hinges < room.d_ff:
        bases.insert(0, None)

    present = {term.base for term in stage.terms if term.hinge is None}
    absent = [variable for variable in variables if Variable(variable) not in present]
    linear = _correlations(weight[None], _rows(at, absent), residual)[0]
    terms = [Term(Variable(absent[best]), None) for best in np.argsort(-linear)[: _SHORTLIST["linear"]]]
    if bases and variables:
        terms += _screen(at, index, bases, variables, weight, residual, rng)
    refinements = [term for term in _refinements(at, index, rng) if term.base is not None or None in bases]
    return terms + _sample(refinements, _MOST_REFINEMENTS, rng)


def _variables(at: Evaluation, index: int, signal: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Those the stage may read that vary. Of many, the half that look best alone and a random half."""
    variables = [v for v in range(at.model.n_inputs + index) if np.ptp(at.variables[v]) > 0]
    if len(variables) <= _MOST_VARIABLES:
        return variables
    ones = np.ones((1, len(signal)))
    values = _rows(at, variables)
    alone = _correlations(ones, values, signal)[0] + _correlations(ones, abs(values), signal)[0]
    ranked = [variables[best] for best in np.argsort(-alone)]
    earlier_stages = {variable for variable in variables if variable >= at.model.n_inputs}
    used = sorted({hinge.variable for hinge in at.model.stages[index].hinges} | earlier_stages)
    kept = list(dict.fromkeys(_sample(used, _MOST_VARIABLES // 4, rng) + ranked))
    return kept[: _MOST_VARIABLES // 2] + _sample(kept[_MOST_VARIABLES // 2 :], _MOST_VARIABLES // 2, rng)


def _screen(
    at: Evaluation,
    index: int,
    bases: list[Base],
    variables: list[int],
    weight: np.ndarray,
    residual: np.ndarray,
    rng: np.random.Generator,
) -> list[Term]:
    """The products base * hinge that correlate most with the residual, one for each base and variable."""
    left = np.array([at.base(index, base) * weight for base in bases], dtype=np.float32)
    hinges: list[list[Hinge]] = []
    scores = []
    for start in range(0, len(variables), _VARIABLES_AT_ONCE):
        group = variables[start : start + _VARIABLES_AT_ONCE]
        values = _rows(at, group).astype(np.float32)
        knots, signs = _knots(values, rng)
        right = np.maximum(signs[:, None] * (values[:, None, :] - knots[:, :, None]), 0)
        scores.append(_correlations(left, right.reshape(-1, len(residual)), residual.astype(np.float32)))
        for variable, row in zip(group, knots.tolist(), strict=True):
            hinges.append([Hinge(variable, int(sign), knot) for sign, knot in zip(signs, row, strict=True)])
    score = np.hstack(scores).reshape(len(bases), len(variables), -1)

    wanted = dict(_SHORTLIST)
    terms = []
    for flat in np.argsort(-score.max(axis=2), axis=None).tolist():
        base, variable = divmod(flat, len(variables))
        if wanted[kind := "first" if bases[base] is None else "product"]:
            wanted[kind] -= 1
            terms.append(Term(bases[base], hinges[variable][score[base, variable].argmax()]))
    return terms


def _knots(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Knots [variable, hinge] and their signs: both ways at inner quantiles, and inwards from each end.

    A hinge at the end of the range stands in for a linear factor, which a head cannot take with its sign.
    """
    some = np.sort(values[:, rng.integers(values.shape[1], size=_QUANTILE_ROWS)], axis=1)
    inner = some[:, ((np.arange(_KNOTS) + rng.uniform(0.1, 0.9)) / _KNOTS * _QUANTILE_ROWS).astype(int)]
    knots = np.column_stack([values.min(axis=1), inner, inner, values.max(axis=1)])
    return knots, np.repeat(np.array([1, -1], np.float32), _KNOTS + 1)


def _refinements(at: Evaluation, index: int, rng: np.random.Generator) -> Iterator[Term]:
    """A new knot in each gap between those that a base already has in a variable.

    Screening misses these: they lie almost in the model's span, so their raw correlation is near zero.
    """
    families: dict[tuple[Base, int], list[float]] = defaultdict(list)
    for base, hinge, _ in at.model.stages[index].terms:
        if hinge:
            families[base, hinge.variable].append(hinge.knot)
    for (base, variable), knots in families.items():
        low, high = at.variables[variable].min(), at.variables[variable].max()
        for left, right in pairwise([low, *sorted(knot for knot in knots if low < knot < high), high]):
            knot = float(left + (right - left) * rng.uniform(0.25, 0.75))
            yield Term(base, Hinge(variable, 1 if knot > (low + high) / 2 else -1, knot))


def _correlations(left: np.ndarray, right: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """For each product of a left and a right row, what it would explain of the residual beside a constant."""
    covariance, total = np.split(np.vstack([left * (residual - residual.mean()), left]) @ right.T, 2)
    square = np.square(left) @ np.square(right).T
    variance = square - total**2 / len(residual)
    return np.divide(covariance**2, variance, out=np.zeros_like(variance), where=variance > 1e-4 * square)


def _rows(at: Evaluation, variables: list[int]) -> np.ndarray:
    return np.array([at.variables[variable] for variable in variables]).reshape(len(variables), len(at.output))


def _sample(items: list, most: int, rng: np.random.Generator) -> list:
    if len(items) <= most:
        return items
    return [items[place] for place in np.sort(rng.choice(len(items), most, replace=False))]
