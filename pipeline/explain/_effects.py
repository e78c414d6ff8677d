"""The columns that matter, as a ranking in text and as charts in the user's units."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pipeline.explain._names import dates, label, width
from pipeline.model import ColumnEffect, Model, PairEffect, Value

_MOST_RANKED = 15
_MOST_CURVES = 9
_RANKED, _CHARTED = 0.02, 0.05  # shares of the highest importance
_BAR = 30  # characters
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_NOTE: dict[str, Any] = {"size": 8, "color": "#666666"}

# In inches.
_WIDTH, _MARGIN, _HEADING, _ROW, _CHART = 9.0, 0.25, 0.55, 0.19, 2.25
_ACROSS = 3


def ranking(model: Model) -> Iterator[str]:
    if not (model.effects and (columns := model.effects.columns)):
        return
    yield "The columns that matter most. The figure is how far the probabilities move, on average,"
    yield from ("when a column takes another row's value:", "")
    names = [label(model.layout.cell_name(column.cell), 40) for column in _leading(columns)]
    for name, column in zip(names, columns, strict=False):
        bar = "\N{FULL BLOCK}" * round(_BAR * column.importance / columns[0].importance)
        yield f"  {name}{' ' * (max(map(width, names)) - width(name))}  {column.importance:6.1%}  {bar}"
    if rest := columns[len(names) :]:
        yield f"  and {len(rest):,} more, each with at most {rest[0].importance:.2%}"
    yield ""


def _leading(columns: Sequence[ColumnEffect]) -> list[ColumnEffect]:
    return [one for one in columns[:_MOST_RANKED] if one.importance >= _RANKED * columns[0].importance]


class EffectCharts:
    """The ranking, each leading column's effect, and the strongest pairs. Lengths are in inches, from the top left."""

    def __init__(self, model: Model) -> None:
        self._model, effects = model, model.effects
        self._ranked = _leading(effects.columns if effects else ())
        least = _CHARTED * self._ranked[0].importance if self._ranked else 0
        self._curves = [one for one in self._ranked if one.curve and one.importance >= least][:_MOST_CURVES]
        self._pairs = [pair for pair in effects.pairs if pair.strength >= least] if effects else []
        self._heights = [
            (_HEADING + _ROW * len(self._ranked) + 0.5) * bool(self._ranked),
            (_HEADING + 0.2 + _CHART * math.ceil(len(self._curves) / _ACROSS)) * bool(self._curves),
            (_HEADING + 1.25 * _CHART) * bool(self._pairs),
        ]
        self.height, self.width = sum(self._heights), _WIDTH * bool(self._ranked)

    def draw(self, figure: Figure) -> None:
        """Across the top of the figure."""
        self._figure, (curves, pairs, _) = figure, np.cumsum(self._heights)
        if self._ranked:
            self._ranking()
        if self._curves:
            self._effects(curves)
        if self._pairs:
            note = "The mean probability with both columns set. They count as a pair where their effects do not add up."
            self._heading(pairs, "The strongest pairs", note)
        for place, pair in enumerate(self._pairs):
            self._surface(self._chart(place, pairs + _HEADING + 0.35, left=1.0, right=0.1), pair)

    def _ranking(self) -> None:
        note = "How far the probabilities move, on average, when a column takes another row's value."
        self._heading(0, "The columns that matter most", note)
        axes = self._axes(2.6, _HEADING + 0.1, _WIDTH - 4, _ROW * len(self._ranked))
        bars = axes.barh(range(len(self._ranked)), [one.importance for one in self._ranked], 0.7, color=_COLOURS[0])
        axes.bar_label(bars, fmt="{:.1%}", padding=3, size=8)
        axes.set_yticks(range(len(self._ranked)), [self._name(one.cell, 32) for one in self._ranked])
        axes.set(xticks=[], ylim=(len(self._ranked) - 0.5, -0.5))
        axes.spines["bottom"].set_visible(False)

    def _effects(self, top: float) -> None:
        """Of many classes, those whose probabilities move most."""
        spans = sum(np.ptp(column.curve, axis=0) for column in self._curves)
        classes = [self._rarer] if len(self._model.classes) == 2 else sorted(np.argsort(-spans)[: len(_COLOURS)])
        highest = max(np.array(column.curve)[:, classes].max() for column in self._curves)
        note = "The mean probability if every row had this value. The dots are closer where the training rows are."
        self._heading(top, "Each column's effect", note)
        for place, column in enumerate(self._curves):
            axes = self._chart(place, top + _HEADING + 0.35, left=0.7, right=0.15)
            self._curve(axes, column, classes)
            axes.set_ylim(0, min(1.02, 1.1 * highest + 0.001))
            if not place:
                names = [self._probability(one) for one in classes]
                legend: dict[str, Any] = {
                    "loc": "lower left",
                    "bbox_to_anchor": (0, 1),
                    "frameon": False,
                    "borderpad": 0,
                }
                axes.legend(axes.lines[: len(names)], names, ncols=len(names), fontsize=8, **legend)

    def _curve(self, axes: Axes, column: ColumnEffect, classes: Sequence[int]) -> None:
        heights, numbers = np.array(column.curve)[:, classes], [one for one in column.values if isinstance(one, float)]
        axes.set_prop_cycle(color=_COLOURS[: len(classes)])
        if len(numbers) < 3:
            axes.plot(heights, "o", ms=5, clip_on=False)
            axes.set_xlim(-0.5, len(heights) - 0.5)
            _name_ticks(axes, self._spelt(column.cell, column.values))
        else:
            axes.plot(numbers, heights[: len(numbers)], "o-", ms=2.5, lw=1.3)
            _number_ticks(axes, self._model.layout.date_kinds.get(column.cell))
            if None in column.values:  # to the right of the axis
                for height in heights[-1]:
                    axes.plot(1.05, height, "x", transform=axes.get_yaxis_transform(), clip_on=False, scaley=False)
        missing = "  (\N{MULTIPLICATION SIGN} is missing)" * (len(numbers) >= 3 and None in column.values)
        axes.set_xlabel(self._name(column.cell, 22 if missing else 34) + missing)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
        axes.grid(axis="y", color="#ececec")

    def _surface(self, axes: Axes, pair: PairEffect) -> None:
        surface = np.reshape(pair.surface, (*map(len, pair.values), -1))
        shown = self._rarer if surface.shape[2] == 2 else int(np.ptp(surface, axis=(0, 1)).argmax())
        heights = surface[..., shown].T
        edges = (np.arange(count + 1) - 0.5 for count in heights.shape[::-1])
        axes.pcolormesh(*edges, heights, cmap="Blues", vmin=0, vmax=1.6 * heights.max() + 1e-9)
        for (row, column), height in np.ndenumerate(heights):
            axes.text(column, row, f"{100 * height:.0f}", ha="center", va="center", size=7)
        _name_ticks(axes, self._spelt(pair.cells[0], pair.values[0]))
        axes.set_yticks(range(len(pair.values[1])), self._spelt(pair.cells[1], pair.values[1]))
        axes.set(xlabel=self._name(pair.cells[0], 30), ylabel=self._name(pair.cells[1], 24))
        axes.set_title(f"{self._probability(shown)}, in per cent", size=8, loc="left")

    @property
    def _rarer(self) -> int:
        """Of two classes. A probability near 1 throughout would show little."""
        return int(np.average(self._curves[0].curve, axis=0, weights=self._curves[0].shares)[1] < 0.6)

    def _name(self, cell: int, longest: int) -> str:
        return label(self._model.layout.cell_name(cell), longest)

    def _spelt(self, cell: int, values: Sequence[Value]) -> list[str]:
        """A missing value comes last. A date with a time has no room for its year."""
        present = [one for one in values if one is not None]
        if kind := self._model.layout.date_kinds.get(cell):
            names = [text[5:] if text[10:] else text for text in dates(list(map(float, present)), kind)]
        else:
            names = [f"{float(f'{one:.4g}'):.8g}" if isinstance(one, float) else label(one, 8) for one in present]
        return names + ["missing"] * (None in values)

    def _probability(self, place: int) -> str:
        return f"P({label(str(self._model.classes[place]), 14)})"

    def _heading(self, top: float, title: str, note: str) -> None:
        across, down = self._figure.get_size_inches()
        self._figure.text(_MARGIN / across, 1 - (top + 0.2) / down, title, size=11, weight="bold", va="top")
        self._figure.text(_MARGIN / across, 1 - (top + 0.42) / down, note, va="top", **_NOTE)

    def _chart(self, place: int, top: float, left: float, right: float) -> Axes:
        (row, column), pitch = divmod(place, _ACROSS), (_WIDTH - _MARGIN) / _ACROSS
        return self._axes(column * pitch + left, top + row * _CHART, pitch - left - right, _CHART - 0.85)

    def _axes(self, left: float, top: float, wide: float, tall: float) -> Axes:
        across, down = self._figure.get_size_inches()
        axes = self._figure.add_axes((left / across, 1 - (top + tall) / down, wide / across, tall / down))
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.grid(False)
        return axes


def _number_ticks(axes: Axes, date_kind: str | None) -> None:
    """Matplotlib too counts a date in days since 1970."""
    locator = AutoDateLocator(minticks=3, maxticks=6) if date_kind else MaxNLocator(4)
    axes.xaxis.set_major_locator(locator)
    if date_kind:
        axes.xaxis.set_major_formatter(DateFormatter("%H:%M") if date_kind == "time" else ConciseDateFormatter(locator))
        axes.xaxis.get_offset_text().set_fontsize(8)


def _name_ticks(axes: Axes, names: Sequence[str]) -> None:
    is_crowded = len(names) * (max(map(len, names)) + 1) > 26
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(names)), names, **slanted)
