"""What each column does to a model's probabilities, measured on some of its training rows.

A model keeps these means, so that it can be explained without its data. It keeps none of the rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
from jaxtyping import Float

from pipeline.files import Layout, Samples

Value = float | str | None
"""A number, a category, or None for a missing value."""

Predict = Callable[[Samples], Float[np.ndarray, "sample label"]]

_ROWS = 32, 1000  # between these, as many as make the next
_CELLS_IN_ALL = 2 * 10**8
_ROWS_OF_A_CURVE = 200
_POINTS = 20  # of a column's grid
_POINTS_OF_A_PAIR = 7
_MOST_CURVES = 12
_MOST_PAIRED = 6
_MOST_PAIRS = 3
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class ColumnEffect:
    cell: int
    importance: float
    """The mean share of probability that moves to other classes when the column takes another row's value."""
    values: tuple[Value, ...] = ()
    """Quantiles, or the commonest categories. A sequence's column has none."""
    shares: tuple[float, ...] = ()
    """Of the training rows, that each value stands for."""
    curve: tuple[tuple[float, ...], ...] = ()
    """For each value and class, the mean probability if every row had that value: the partial dependence."""


@dataclass(frozen=True)
class PairEffect:
    cells: tuple[int, int]
    strength: float
    """As an importance, of the part of the two columns' joint effect that is not the sum of their own."""
    values: tuple[tuple[Value, ...], tuple[Value, ...]]
    surface: tuple[tuple[float, ...], ...]
    """As a curve, for each pair of values. The second column's change fastest."""


@dataclass(frozen=True)
class Effects:
    columns: tuple[ColumnEffect, ...]  # those that have any, the most important first
    pairs: tuple[PairEffect, ...]

    @classmethod
    def measure(cls, predict: Predict, training: Samples, used: Sequence[int]) -> "Effects":
        """`used` are the cells that the model reads."""
        rng, layout = np.random.default_rng(0), training.layout
        n_rows = np.clip(_CELLS_IN_ALL // (len(used) + _MOST_CURVES * _POINTS) // training.cells[0].size, *_ROWS)
        rows = training.take(rng.permutation(len(training))[: n_rows if layout.is_table else _ROWS_OF_A_CURVE])
        donors, as_given = np.roll(rows.cells, 1, axis=0), predict(rows)

        def swapped(*cells: int) -> np.ndarray:
            return predict(_with_cells(rows, {cell: donors[..., cell] for cell in cells}))

        changes = {cell: swapped(cell) - as_given for cell in used}
        found = (ColumnEffect(cell, _moved(change)) for cell, change in changes.items())
        columns = sorted((one for one in found if one.importance > _NEGLIGIBLE), key=lambda one: -one.importance)
        if not layout.is_table:
            return cls(tuple(columns), ())
        few = rows.take(np.arange(min(len(rows), _ROWS_OF_A_CURVE)))
        for place, column in enumerate(columns):
            values, shares = _grid(training, column.cell, _POINTS)
            curve = _dependence(predict, few, {column.cell: values}) if place < _MOST_CURVES else ()
            columns[place] = replace(column, values=values, shares=shares, curve=curve)
        strengths = {
            pair: _moved(swapped(*pair) - as_given - changes[pair[0]] - changes[pair[1]])
            for pair in combinations([column.cell for column in columns[:_MOST_PAIRED]], 2)
        }
        pairs = []
        for first, second in sorted(strengths, key=strengths.__getitem__, reverse=True)[:_MOST_PAIRS]:
            grids = {cell: _grid(training, cell, _POINTS_OF_A_PAIR)[0] for cell in (first, second)}
            values_of_both, surface = (grids[first], grids[second]), _dependence(predict, few, grids)
            pairs.append(PairEffect((first, second), strengths[first, second], values_of_both, surface))
        return cls(tuple(columns), tuple(pair for pair in pairs if pair.strength > _NEGLIGIBLE))

    def with_classes(self, order: Sequence[int]) -> "Effects":
        """For a model whose classes are these of the present ones."""

        def ordered(rows: Sequence[Sequence[float]]) -> tuple[tuple[float, ...], ...]:
            return tuple(tuple(row[place] for place in order) for row in rows)

        columns = tuple(replace(column, curve=ordered(column.curve)) for column in self.columns)
        return Effects(columns, tuple(replace(pair, surface=ordered(pair.surface)) for pair in self.pairs))

    def contributions(self, predict: Predict, samples: Samples, labels: np.ndarray) -> Float[np.ndarray, "sample col"]:
        """For each of `columns`: how far a row's probability of its label is above its mean over the column's grid."""

        def of_the_label(changed: Samples) -> np.ndarray:
            return predict(changed)[np.arange(len(labels)), labels]

        usual = np.zeros((len(samples), len(self.columns)))
        for place, column in enumerate(self.columns):
            for value, share in zip(column.values, column.shares, strict=True):
                changed = _with_cells(samples, {column.cell: _code(samples.layout, column.cell, value)})
                usual[:, place] += share / sum(column.shares) * of_the_label(changed)
        return of_the_label(samples)[:, None] - usual


def _moved(change: np.ndarray) -> float:
    return float(f"{abs(change).sum(axis=1).mean() / 2:.4g}")


def _with_cells(samples: Samples, new: Mapping[int, np.ndarray | float]) -> Samples:
    cells = samples.cells.astype(float)
    for cell, values in new.items():
        cells[..., cell] = values
    return replace(samples, cells=cells)


def _grid(table: Samples, cell: int, most: int) -> tuple[tuple[Value, ...], tuple[float, ...]]:
    """A column's values and their shares. A column with few different numbers gets each of them."""
    column, levels = table.cells[:, 0, cell], table.layout.levels.get(cell)
    present = column[~np.isnan(column)]
    seen, counts = np.unique(present, return_counts=True)
    if levels is not None:
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        shares: dict[Value, float] = {levels[int(seen[one])]: counts[one] / len(column) for one in kept}
    else:
        if len(seen) > most:
            quantiles = np.quantile(present, (np.arange(most) + 0.5) / most, method="inverted_cdf")
            seen, counts = np.unique(quantiles, return_counts=True)
        shares = dict(zip(seen.tolist(), counts / max(counts.sum(), 1) * len(present) / len(column), strict=True))
    shares |= {None: 1 - len(present) / len(column)} if len(present) < len(column) else {}
    return tuple(shares), tuple(float(f"{share:.4g}") for share in shares.values())


def _code(layout: Layout, cell: int, value: Value) -> float:
    if isinstance(value, str):
        return layout.levels[cell].index(value) if value in layout.levels[cell] else -1
    return np.nan if value is None else value


def _dependence(predict: Predict, rows: Samples, grids: Mapping[int, Sequence[Value]]) -> tuple[tuple[float, ...], ...]:
    codes = np.array(list(product(*([_code(rows.layout, cell, one) for one in grid] for cell, grid in grids.items()))))
    repeated = rows.take(np.tile(np.arange(len(rows)), len(codes)))
    every = _with_cells(repeated, dict(zip(grids, codes.repeat(len(rows), axis=0).T[..., None], strict=True)))
    return tuple(map(tuple, predict(every).reshape(len(codes), len(rows), -1).mean(axis=1).round(4).tolist()))
