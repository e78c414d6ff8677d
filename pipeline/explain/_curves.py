"""Many hinges of one variable, or products of those of two, as a table of values with straight lines between them.

A hinge's coefficient is a change of slope, which tells a reader little. The table is the same function, and shows what
the variable adds at each of its knots.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.explain._algebra import Sum
from pipeline.explain._digits import nearest
from pipeline.explain._inputs import Input, Number, reach_of
from pipeline.explain._names import in_lines, numeral
from pipeline.splines import FALL, LINE, RISE, Factor, Product

_FEWEST_TERMS = 4
_LEAST_FILLED = 0.5  # of a surface's cells, the share that have a term

CURVE_HELPERS = {
    "curve": '''
def curve(x, points):
    """The value at x, on straight lines between the points."""
    knots = sorted(points)
    place = sum(x > knot for knot in knots[1:-1])
    left, right = knots[place], knots[place + 1]
    return points[left] + (points[right] - points[left]) * (x - left) / (right - left)
''',
    "surface": '''
def surface(x, y, ys, rows):
    """The value at x and y, in a table with a row for each of some x and a column for each of `ys`."""
    return curve(x, {knot: curve(y, dict(zip(ys, row))) for knot, row in rows.items()})
''',
}


class Table(NamedTuple):
    """A curve of one variable, or a surface of two."""

    terms: list[Product]  # that it stands for
    knots: dict[int, np.ndarray]  # by variable, with the ends of its range
    values: np.ndarray

    def source(self, names: Mapping[int, str], slack: float) -> str:
        """As a call, on as many lines as it needs."""
        first, *second = ([numeral(knot) for knot in own.tolist()] for own in self.knots.values())
        cells = np.vectorize(lambda value: numeral(nearest(float(value), slack)))(self.values)
        arguments = ", ".join(names[name] for name in self.knots)
        if second:
            opening = f"surface({arguments}, ({', '.join(second[0])}), {{"
            cells, width = np.char.rjust(cells, max(map(len, cells.flat))), max(map(len, first))
            lines = [f"    {knot.rjust(width)}: ({', '.join(row)})," for knot, row in zip(first, cells, strict=True)]
        else:
            opening = f"curve({arguments}, {{"
            lines = in_lines(f"{knot}: {cell}" for knot, cell in zip(first, cells, strict=True))
        return "\n".join([opening, *lines, "})"])


def tables(value: Sum, inputs: Sequence[Input]) -> list[Table]:
    """Those that hold enough of the sum's terms. A variable of a surface also gets a curve."""
    groups: dict[tuple[int, ...], list[Product]] = defaultdict(list)
    for product in value:
        names = tuple(factor.variable for factor in product)
        if 1 <= len(set(names)) == len(names) <= 2 and all(_is_of_a_number(factor, inputs) for factor in product):
            groups[names].append(product)

    def table(names: tuple[int, ...], knotted: Sequence[Product]) -> Table:
        knots = {name: _knots(name, knotted, inputs) for name in names}
        places = dict(zip(names, np.meshgrid(*knots.values(), indexing="ij"), strict=True))
        terms = (value[term] * np.prod([_at(f, places[f.variable]) for f in term], axis=0) for term in groups[names])
        return Table(groups[names], knots, sum(terms, np.zeros(places[names[0]].shape)))

    many = [names for names, terms in groups.items() if len(terms) >= _FEWEST_TERMS]
    surfaces = [table(names, groups[names]) for names in many if names[1:]]
    surfaces = [one for one in surfaces if len(one.terms) >= _LEAST_FILLED * one.values[1:, 1:].size]
    in_surfaces = [term for one in surfaces for term in one.terms]
    curved = {names[0] for names in many if not names[1:]} | {name for one in surfaces for name in one.knots}
    return [table((name,), groups[name,] + in_surfaces) for name in sorted(curved)] + surfaces


def centred(some: Sequence[Table]) -> tuple[list[Table], float]:
    """The same sum, less a constant, in which each surface holds only what its two curves cannot."""
    curves = {next(iter(one.knots)): one._replace(values=one.values.copy()) for one in some if one.values.ndim == 1}
    surfaces = []
    for surface in (one for one in some if one.values.ndim == 2):
        values = surface.values
        for other, (name, knots) in zip((1, 0), surface.knots.items(), strict=True):
            means = _mean(values, other)
            values = values - np.expand_dims(means, other)
            curves[name].values[:] += np.interp(curves[name].knots[name], knots, means)
        surfaces.append(surface._replace(values=values))
    levels = [float(_mean(one.values, 0)) for one in curves.values()]
    level_curves = [one._replace(values=one.values - level) for one, level in zip(curves.values(), levels, strict=True)]
    return level_curves + surfaces, sum(levels)


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Each interval counts the same, as knots tend to lie at quantiles."""
    return np.trapezoid(values, axis=axis) / (values.shape[axis] - 1)


def _is_of_a_number(factor: Factor, inputs: Sequence[Input]) -> bool:
    source = inputs[factor.variable] if factor.variable < len(inputs) else None
    return isinstance(source, Number) and source.clipped and factor.shape in (LINE, RISE, FALL)


def _knots(name: int, terms: Sequence[Product], inputs: Sequence[Input]) -> np.ndarray:
    low, high = reach_of(inputs[name])
    bends = (f.knot for term in terms for f in term if f.variable == name and f.shape != LINE)
    return np.unique([low, *(knot for knot in bends if low < knot < high), high])


def _at(factor: Factor, x: np.ndarray) -> np.ndarray:
    return (
        x - factor.knot if factor.shape == LINE else np.maximum((x - factor.knot) * (-1) ** (factor.shape == FALL), 0)
    )
