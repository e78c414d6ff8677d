"""`grow` spells each logistic out in hinges. This finds them again, for a comment: the formula keeps the hinges."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from pipeline.explain._algebra import Sum
from pipeline.explain._inputs import Input, Number
from pipeline.splines import FALL, LINE, Product

_FEWEST_HINGES = 6
_CLOSE = 0.02  # of the curve's height


class Curve(NamedTuple):
    """height * logistic(slope * (variable - middle))."""

    terms: list[Product]
    height: float
    slope: float
    middle: float


def curves_in(value: Sum, inputs: Sequence[Input]) -> list[Curve]:
    runs: dict[tuple[int, int], list[Product]] = defaultdict(list)
    for product in sorted(value):
        if len(product) == 1 and product[0].shape != LINE:
            runs[product[0].variable, product[0].shape].append(product)
    curves = []
    for (name, _), terms in runs.items():
        if len(terms) >= _FEWEST_HINGES:
            source = inputs[name] if name < len(inputs) else None
            reach = source.reach if isinstance(source, Number) and source.clipped else (-np.inf, np.inf)
            curves.append(_fitted(terms, value, reach))
    return [curve for curve in curves if curve]


def _fitted(terms: list[Product], value: Sum, reach: tuple[float, float]) -> Curve | None:
    """Over the knots and as far again on each side, or up to where the variable is clipped."""
    knots, bends = np.array([(product[0].knot, value[product]) for product in terms]).T
    sign = -1 if terms[0][0].shape == FALL else 1
    centre, half = (knots[0] + knots[-1]) / 2, (knots[-1] - knots[0]) / 2
    t = np.linspace(max((reach[0] - centre) / half, -3), min((reach[1] - centre) / half, 3), 301)
    y = np.maximum(sign * (t[:, None] * half - (knots - centre)), 0) @ bends
    top = y[abs(y).argmax()]
    if not top or not np.isfinite(top):
        return None
    fit = least_squares(lambda p: p[0] * expit(p[1] * (t - p[2])) - y / top, [1.0, 5.0 * sign, 0.0], max_nfev=50)
    height, slope, middle = fit.x
    if abs(fit.fun).max() > _CLOSE or height > 2:
        return None
    return Curve(terms, float(height * top), float(slope / half), float(centre + middle * half))
