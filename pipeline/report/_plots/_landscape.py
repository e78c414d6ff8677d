"""The search's risk over pairs of sizes, with a panel for each n."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pipeline.analysis import Comparison, Evidence
from pipeline.core import NO_LIMIT
from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import BEST, THEOREM, Drawing, Drawn, notation, thinned
from pipeline.wording import phrases

Pair = tuple[str, str]
"""The sizes on the vertical and on the horizontal axis."""

_Risks = dict[tuple[int, int], float]

_PAIRS = (("h", "L_n"), ("h", "d_ff"), ("I", "N"))
_PANEL = 3.3, 3.1  # inches
_PLOT = 0.62, 0.5, 2.58, 1.88  # left, bottom, width and height
_BAR = 0.68  # of that width, for a colour bar and its labels
_MOST_PANELS = 12
_MOST_CELLS = 32  # along an axis
_MOST_NUMBERS = 5, 8  # across and down, in cells
_MARGIN = 0.16  # of a range, for a mark that lies outside it
_COLOURS = mpl.colormaps["YlGnBu"].resampled(32)
_MARKS: dict[str, dict[str, Any]] = {
    "best setting": {"marker": "o", "ms": 14, "mfc": "none", "mec": BEST, "mew": 2},
    "Theorem 1": {"marker": "X", "ms": 9, "mfc": THEOREM, "mec": "white", "mew": 0.7},
}


def pairs(findings: Findings) -> dict[str, Pair]:
    """Under their figures' names: those of which a size was searched."""
    study = findings.study
    if not study.config.learner.has_sizes:
        return {}
    varied = {symbol for n in study.sample_sizes for symbol, axis in study.space_at(n).axes().items() if axis[1:]}
    searched = [pair for pair in _PAIRS if varied & ({"d_ff"} if "d_ff" in pair else set(pair))]
    first, *others = searched or _PAIRS[:1]
    return {"landscape": first} | {f"landscape-{y}-{x}": (y, x) for y, x in others}


def landscape(pair: Pair, findings: Findings) -> Drawn:
    panels = [panel for row in findings.summary.sizes if (panel := _Panel(pair, row, findings)).searched]
    if not panels:
        return None
    if panels[_MOST_PANELS:]:
        panels = [panels[round(place)] for place in np.linspace(0, len(panels) - 1, _MOST_PANELS)]
    return Drawing(_arranged(panels), _caption(pair, panels, findings), [_arranged([panel]) for panel in panels])


class _Scale:
    """One size along an axis, as logarithms. No budget stands a step beyond the largest, and others between."""

    def __init__(self, symbol: str, values: Sequence[int]) -> None:
        self.symbol, self.values = symbol, values
        self._beyond = 2 * values[-2] if values[1:] else 1
        low, high = self.place(values[0]), self.place(values[-1])
        half = (high - low) / 2 / min(len(values) - 1, 10) if values[1:] else 0.5
        self.ends = low - half, high + half
        self._margin = _MARGIN * (self.ends[1] - self.ends[0]) / 2

    def place(self, value: float) -> float:
        if value == NO_LIMIT:
            return math.log(self._beyond)
        return math.log(min(value, self._beyond / 2**0.5) if self.values[-1] == NO_LIMIT else value)

    def edges(self) -> list[float]:
        places = np.array([self.place(value) for value in self.values])
        return [self.ends[0], *(places[1:] + places[:-1]) / 2, self.ends[1]]

    def mark(self, value: int) -> float:
        """A value outside the range goes into the margin, wherever it is."""
        if value < self.values[0]:
            return self.ends[0] - self._margin
        return self.ends[1] + self._margin if value > self.values[-1] else self.place(value)

    def dress(self, axis: Axis, marks: Sequence[float]) -> tuple[float, float]:
        """Gives the axis's limits."""
        ticks = self.values
        if len(ticks) > 6:
            powers = (2**power for power in range(self.values[-1].bit_length()))
            ticks = thinned(sorted({ticks[0], *(power for power in powers if power in ticks), ticks[-1]}), 5)
        axis.set_ticks([self.place(tick) for tick in ticks], [phrases.size(tick) for tick in ticks])
        axis.set_label_text(notation(f"cap on {self.symbol}"))
        return min(self.ends[0], min(marks) - self._margin), max(self.ends[1], max(marks) + self._margin)


class _Panel:
    def __init__(self, pair: Pair, row: Comparison, findings: Findings) -> None:
        study, self.n_samples = findings.study, row.n_samples
        self._name = name = _measure(findings)
        complete = [one for one in findings.searched[row.n_samples] if one.status == "complete" and not one.open_sizes]
        self.searched = _least(pair, [(one.sizes.by_symbol(), one.value(name)) for one in complete])
        space = study.space_at(row.n_samples)
        axes: dict[str, Any] = space.axes()
        self._y, self._x = (_Scale(symbol, axes[symbol]) for symbol in pair)
        is_grid = study.config.search.sampler == "grid" or len(complete) >= space.n_points
        self.has_cells = is_grid and max(len(axes[symbol]) for symbol in pair) <= _MOST_CELLS
        profiles = None if self.has_cells else Evidence(study, findings.results, row.n_samples).profiles
        rungs = [rung for profile in profiles.of.values() for rung in profile.measured] if profiles else []
        inside = [rung for rung in rungs if rung.setting in space]
        profiled = _least(pair, [(rung.setting.sizes.by_symbol(), rung.mean(name)) for rung in inside])
        self.profiled = {point: risk for point, risk in profiled.items() if risk < self.searched.get(point, math.inf)}
        prescribed = study.compared_with.prescribe(row.n_samples).by_symbol() if study.compared_with else None
        marked = {"best setting": row.best and row.best.model_dump(), "Theorem 1": prescribed}
        self._marked = {label: (sizes[pair[0]], sizes[pair[1]]) for label, sizes in marked.items() if sizes}
        self.is_outside = any(symbol in row.theorem_outside for symbol in pair)

    def draw(self, figure: Figure, left: float, bottom: float) -> None:
        """Its lower left corner is given in inches."""
        x, y, width, height = _PLOT
        has_numbers = self.has_cells and len(self._x.values) <= _MOST_NUMBERS[0]
        has_numbers &= len(self._y.values) <= _MOST_NUMBERS[1]
        axes = _axes_at(figure, left + x, bottom + y, width - _BAR * (not has_numbers), height)
        axes.grid(False)
        risks = [*self.searched.values(), *self.profiled.values()]
        low, high = min(risks), max(risks)
        norm = LogNorm(low, high) if 0 < low < high else Normalize(low, high if low < high else low + 1)
        if self.has_cells:
            self._cells(axes, norm, has_numbers)
        else:
            self._points(axes, norm)
        if not has_numbers:
            _colour_bar(_axes_at(figure, left + x + width - _BAR + 0.07, bottom + y, 0.09, height), norm, low < high)
        self._marks(axes, has_numbers)
        corner: dict[str, Any] = {"transform": figure.dpi_scale_trans, "va": "top", "weight": "bold"}
        figure.text(
            left + 0.1, bottom + _PANEL[1] - 0.08, f"n = {self.n_samples:,}: {phrases.ERRORS[self._name]}", **corner
        )
        anchor = (left + 0.1, bottom + _PANEL[1] - 0.27)
        axes.legend(
            loc="upper left",
            bbox_to_anchor=anchor,
            bbox_transform=figure.dpi_scale_trans,
            borderpad=0,
            borderaxespad=0,
            labelspacing=0.3,
            handlelength=1,
        )

    def _cells(self, axes: Axes, norm: Normalize, has_numbers: bool) -> None:
        grid = [[self.searched.get((y, x), math.nan) for x in self._x.values] for y in self._y.values]
        axes.pcolormesh(
            self._x.edges(), self._y.edges(), grid, cmap=_COLOURS, norm=norm, ec="white", lw=float(has_numbers)
        )
        for (y, x), risk in self.searched.items() if has_numbers else ():
            ink = "white" if norm(risk) > 0.55 else "black"
            axes.text(
                self._x.place(x), self._y.place(y), phrases.percent(risk), c=ink, ha="center", va="center", size=7.5
            )

    def _points(self, axes: Axes, norm: Normalize) -> None:
        (left, right), (bottom, top) = self._x.ends, self._y.ends
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, color="#f0f0f0", lw=0))
        for risks, marker, area in ((self.searched, "o", 46), (self.profiled, "D", 16)):
            worst_first = sorted(risks, key=risks.__getitem__, reverse=True)
            xs, ys = [self._x.place(x) for _, x in worst_first], [self._y.place(y) for y, _ in worst_first]
            colours = [_COLOURS(norm(risks[point])) for point in worst_first]
            axes.scatter(xs, ys, area, colours, marker=marker, edgecolors="#444444", linewidths=0.5, zorder=2)

    def _marks(self, axes: Axes, has_numbers: bool) -> None:
        places = {label: (self._x.mark(x), self._y.mark(y)) for label, (y, x) in self._marked.items()}
        for label, (y, x) in self._marked.items():
            outside = ", outside" * (label == "Theorem 1" and self.is_outside)
            text = f"{label}: {self._y.symbol} = {phrases.size(y)}, {self._x.symbol} = {phrases.size(x)}{outside}"
            style: dict[str, Any] = _MARKS[label] | {"ls": "none", "zorder": 3}
            axes.plot([], [], label=notation(text), **style)[0].set_markersize(8)
            if has_numbers and label == "best setting":  # a ring about the cell's number
                style["ms"] = 31
            axes.plot(*places[label], **style)
        xs, ys = zip(*places.values(), (np.mean(self._x.ends), np.mean(self._y.ends)), strict=True)
        axes.set(xlim=self._x.dress(axes.xaxis, xs), ylim=self._y.dress(axes.yaxis, ys))


def _measure(findings: Findings) -> str:
    return "excess_risk" if findings.is_known else "misclassification_risk"


def _least(pair: Pair, scored: Sequence[tuple[Mapping[str, int], float]]) -> _Risks:
    """For each pair of values, over the other sizes."""
    return {(sizes[pair[0]], sizes[pair[1]]): risk for sizes, risk in sorted(scored, key=lambda one: -one[1])}


def _arranged(panels: Sequence[_Panel]) -> Figure:
    n_columns = 2 if len(panels) == 4 else min(len(panels), 3)
    n_rows = math.ceil(len(panels) / n_columns)
    figure = Figure((n_columns * _PANEL[0], n_rows * _PANEL[1]))
    for place, panel in enumerate(panels):
        row, column = divmod(place, n_columns)
        panel.draw(figure, column * _PANEL[0], (n_rows - 1 - row) * _PANEL[1])
    return figure


def _axes_at(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / down, width / across, height / down))


def _colour_bar(axes: Axes, norm: Normalize, has_range: bool) -> None:
    if not has_range:
        axes.set_axis_off()
        axes.text(0, 0.5, f"all are\n{phrases.percent(norm.vmin)}", size=8, va="center")
        return
    bar = axes.figure.colorbar(ScalarMappable(norm, _COLOURS), axes)
    ticks = [float(norm.inverse(share)) for share in (0, 0.5, 1)]
    bar.set_ticks(ticks, labels=[phrases.percent(tick) for tick in ticks], size=8)
    bar.minorticks_off()


def _caption(pair: Pair, panels: Sequence[_Panel], findings: Findings) -> str:
    (y, x), risk = pair, phrases.ERRORS[_measure(findings)]
    where = "cell" if all(panel.has_cells for panel in panels) else "point"
    text = (
        f"The {risk} on validation data, over the caps on the {phrases.SIZES[y]} {y} and the {phrases.SIZES[x]} {x}. "
        f"Each {where} has the least among the searched settings with those two caps. "
        "Lighter is better, and each n has a scale of its own."
    )
    text += " The grey area is the searched range." * (where == "point")
    if any(panel.profiled for panel in panels):
        text += " Diamonds are the profiles' settings, as means over their seeds."
    study = findings.study
    if study.objective.goals not in (("excess_risk",), ("misclassification_risk",)):
        text += f" The best setting was chosen by {phrases.goals(study.objective)}, so it may not be lightest."
    elif study.config.search.folds:
        text += " The best setting may not be lightest, as it has to be shown that more nonzeros pay."
    elif study.config.profile and study.profiling.reselect:
        text += " The best setting may not be lightest, as it was chosen again on the profiles' seeds."
    if outside := [panel.n_samples for panel in panels if panel.is_outside]:
        sizes = "every n" if len(outside) == len(panels) > 1 else phrases.at(outside)
        text += f" Theorem 1's setting lies outside the searched range at {sizes}, and is marked in the margin."
    return text
