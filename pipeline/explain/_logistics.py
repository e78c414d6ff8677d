"""`grow` spells each logistic out in hinges. This finds those hinges again, and writes them as one factor.

The formula's `logistic` is the same broken line as the encoder's, so that nothing is lost. Hinges that were refitted
after they were spelled out are no such line, and stay as they are.
"""

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pipeline.explain._algebra import Formula, Sum, plain, total
from pipeline.explain._inputs import Indicator, Input
from pipeline.splines import FALL, FEWEST_KNOTS, MOST_KNOTS, RISE, STEP, Factor, Product, polyline

_ROUNDING = 1e-9

_HELPER = '''
def logistic(t):
    """1 / (1 + exp(-t)) to within {error:g}. The encoder draws it as a line that bends at {n_knots} knots."""
    knots = (
{knots}
    )
    bends = (
{bends}
    )
    return sum(bend * max(0, min(t, knots[-1]) - knot) for knot, bend in zip(knots, bends))
'''


def with_logistics(formulas: list[Formula], inputs: Sequence[Input]) -> tuple[list[Formula], int]:
    """And the knots that each has, which are as many in all of a model's logistics. 0 if there are none."""
    for n_knots in range(MOST_KNOTS, FEWEST_KNOTS - 1, -1):
        found = [
            {name: _joined(one, n_knots, inputs) if isinstance(one, dict) else one for name, one in formula.items()}
            for formula in formulas
        ]
        if found != formulas:
            return list(map(_in_place, found)), n_knots
    return formulas, 0


def logistic_helper(n_knots: int) -> str:
    knots, bends = np.transpose(polyline(n_knots))
    t = np.linspace(2 * knots[0], 2 * knots[-1], 4001)
    error = abs(np.maximum(t[:, None] - knots, 0) @ bends - 1 / (1 + np.exp(-t))).max()

    def listed(numbers: np.ndarray) -> str:
        return textwrap.indent(textwrap.fill(" ".join(f"{number:.12g}," for number in numbers), 92), " " * 8)

    rounded_up = math.ceil(1000 * error) / 1000
    return _HELPER.format(error=rounded_up, n_knots=n_knots, knots=listed(knots), bends=listed(bends)).strip()


def _joined(value: Sum, n_knots: int, inputs: Sequence[Input]) -> Sum:
    runs: dict[tuple[int, int], list[Product]] = defaultdict(list)
    for product in value:
        if len(product) == 1 and product[0].shape in (RISE, FALL):
            runs[product[0].variable, product[0].shape].append(product)
    value = dict(value)
    for (name, _), hinges in runs.items():
        if name < len(inputs) and isinstance(inputs[name], Indicator):
            continue
        while found := _logistic_among([hinge for hinge in hinges if hinge in value], value, n_knots):
            step, height, own = found
            value = {product: c for product, c in value.items() if product not in own} | {(step,): height}
    return value


def _logistic_among(hinges: list[Product], value: Sum, n_knots: int) -> tuple[Factor, float, set[Product]] | None:
    """Its factor, its coefficient and its hinges. Any two hinges may be its first and its last."""
    if len(hinges) < n_knots:
        return None
    (name, shape, *_), (knots, bends) = hinges[0][0], np.transpose(polyline(n_knots))
    hinges = sorted(hinges, reverse=shape == FALL)
    places, coefficients = np.transpose([(hinge[0].knot, value[hinge]) for hinge in hinges])
    for first, last in combinations(range(len(hinges)), 2):
        if not math.isclose(coefficients[first] * bends[-1], coefficients[last] * bends[0], rel_tol=_ROUNDING):
            continue
        slope = (knots[-1] - knots[0]) / (places[last] - places[first])
        middle, height = places[first] - knots[0] / slope, coefficients[first] / bends[0] / abs(slope)
        own = abs(slope * (places - middle) - knots[:, None]).argmin(axis=1)
        lie_right = np.allclose(slope * (places[own] - middle), knots, rtol=0, atol=_ROUNDING)
        if lie_right and np.allclose(coefficients[own], height * abs(slope) * bends, rtol=_ROUNDING, atol=0):
            return Factor(name, STEP, float(middle), float(slope)), float(height), {hinges[place] for place in own}
    return None


def _in_place(formula: Formula) -> Formula:
    """A logistic that is multiplied was compiled as a stage of its own. It goes back into its products."""
    alone = {
        name: (product[0], height)
        for name, one in formula.items()
        if isinstance(one, dict) and len(one) == 1
        for product, height in one.items()
        if [factor.shape for factor in product] == [STEP]
    }

    def term(product: Product, coefficient: float) -> tuple[Product, float]:
        parts = [alone.get(name, (f, 1.0)) if (name := plain((f,))) is not None else (f, 1.0) for f in product]
        return tuple(sorted(factor for factor, _ in parts)), coefficient * math.prod(scale for _, scale in parts)

    return {
        name: total(term(*pair) for pair in one.items()) if isinstance(one, dict) else one
        for name, one in formula.items()
    }
