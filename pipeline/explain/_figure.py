"""The columns' effects, the live circuits and the strongest filters as a figure, which grows with them."""

import math
import textwrap
import warnings
from collections import Counter
from io import BytesIO
from itertools import pairwise
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pipeline.explain._circuit import MOST_PARTS_IN_FIGURE, SAME_CIRCUITS, Circuit, CircuitNode, distinct_circuits
from pipeline.explain._effects import EffectCharts
from pipeline.explain._explanation import Explanation
from pipeline.explain._filters import Sketch, position
from pipeline.explain._names import label, width

_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "png": {},
    "pdf": {"metadata": {"CreationDate": None}},
}
_STYLE = {"font.size": 9, "text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "hardmax"}
_COLOURS = {"input": "#444444", "pooled": "#9c3d8f", "unit": "#009e73"} | dict.fromkeys(
    ("stage", "head", "layers"), "#0072b2"
)
_OF_CHANNELS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#444444", "#8c6d31")
_SMALL: dict[str, Any] = {"size": 7, "color": "#666666"}
_SECOND_STAGE, _READOUT, _RAIL = "#009e73", "#d55e00", "#c8c8c8"
_ROW, _WIRE, _GAP, _LETTER, _TITLE, _MARGIN = 0.21, 0.13, 0.1, 0.075, 0.55, 0.3  # inches
_MOST_WIRES = 90  # beyond these, those of a stage are drawn as one
_CHART, _BARS, _HEIGHT_OF_BARS, _CHART_ROW = 2.9, 2.3, 0.9, 1.85  # inches
_DPI, _MOST_PIXELS, _LONGEST_SIDE = 170, 3e7, 3e4


def picture(explanation: Explanation, kind: str) -> bytes:
    """The content of a file of this kind: svg, png or pdf."""
    panels, charts = [_Panel(circuit) for circuit in distinct_circuits(explanation.circuits)], _Charts(explanation)
    across = math.ceil(math.sqrt(len(panels))) if len(panels) > 3 else len(panels)
    if any(circuit.sentences for circuit in explanation.circuits):  # which make a panel wide
        across = min(across, 2)
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    pitch, heights = max(panel.width for panel in panels) + _MARGIN, [max(p.height for p in row) for row in rows]
    key = list(dict.fromkeys(line for panel in panels for line in panel.key))
    key += [SAME_CIRCUITS] if len(panels) < len(explanation.circuits) else []
    effects = EffectCharts(explanation.model)
    circuits_end = effects.height + sum(heights) + _MARGIN * (len(rows) + 1.5) + 0.16 * len(key)
    size = (
        _MARGIN + max(pitch * across, _LETTER * 0.85 * max(map(len, key)) + _MARGIN, charts.width, effects.width),
        circuits_end + charts.height,
    )
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(size[1], 0))
        axes.set_axis_off()
        effects.draw(figure)
        top = effects.height + _MARGIN
        for row, height in zip(rows, heights, strict=True):
            for place, panel in enumerate(row):
                panel.draw(axes, _MARGIN + place * pitch, top)
            top += height + _MARGIN
        axes.text(_MARGIN, top - 0.1, "\n".join(key), va="top", size=8, color="#666666", linespacing=1.4)
        charts.draw(axes, _MARGIN, circuits_end)
        file = BytesIO()
        dpi = min(_DPI, math.sqrt(_MOST_PIXELS / math.prod(size)), _LONGEST_SIDE / max(size))
        figure.savefig(file, format=kind, dpi=dpi, **_FORMATS[kind])
    return file.getvalue()


class _Panel:
    """Lengths are in inches, from the top left."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.nodes = circuit, circuit.nodes(MOST_PARTS_IN_FIGURE)
        joined = sum(len(node.wires) for node in self.nodes) > _MOST_WIRES
        if joined:
            self.nodes = [
                node._replace(wires=(node.sources,), has_additive_wire=False) if node.wires else node
                for node in self.nodes
            ]
        self.key = ["A vertical wire reads the rows with a dot on it, and feeds the row where it ends."]
        if self.nodes[-1].detail and not joined:
            self.key.append("Rows with a hollow dot each act alone. Rows with full dots on one wire are multiplied.")
        if circuit.sentences:
            self.key.append("A purple row sums up the whole sequence in one number. t is a position in the sequence.")

        self.left = _LETTER * max(width(node.name) for node in self.nodes) + 0.1
        self.columns: list[list[float]] = []
        x = self.left + 0.05
        for node in self.nodes:
            self.columns.append([x + _WIRE * (place + 1) for place in range(len(node.wires))])
            x += _WIRE * len(node.wires) + (_GAP if len(node.wires) > 1 else 0.04 * len(node.wires))
        self.right = x + 0.2
        details = _LETTER * max(len(node.detail) for node in self.nodes)
        self.width = max(self.right + 0.15 + details, _LETTER * max(len(circuit.size), 1.3 * width(circuit.title)))
        self.height = _TITLE + _ROW * len(self.nodes)

    def draw(self, axes: Axes, left: float, top: float) -> None:
        axes.text(left, top, self.circuit.title, size=11, weight="bold", va="top")
        axes.text(left, top + 0.21, self.circuit.size, color="#666666", va="top")
        heights = [top + _TITLE + _ROW * (row + 0.5) for row in range(len(self.nodes))]
        ends = {
            source: x
            for node, columns in zip(self.nodes, self.columns, strict=True)
            for wire, x in zip(node.wires, columns, strict=True)
            for source in wire
        }
        for row, (node, columns, y) in enumerate(zip(self.nodes, self.columns, heights, strict=True)):
            colour, is_input = _colour(node, row), node.kind == "input"
            axes.text(left + self.left - 0.08, y, node.name, ha="right", va="center", color=colour)
            if node.detail:
                axes.text(left + self.right + 0.15, y, node.detail, va="center", color="#666666")
            start, end = left + (columns[0] if columns else self.left), left + ends.get(row, self.right)
            if not is_input:
                axes.plot([left + self.left, start], [y, y], ":", color=_RAIL, lw=0.7)
            axes.plot([start, end], [y, y], color=_RAIL if is_input else colour, lw=1 if is_input else 2, zorder=1)
            if node.kind == "readout":
                axes.plot(end, y, ">", color=colour, ms=7)
            wires = [
                (left + x, [heights[source] for source in wire]) for x, wire in zip(columns, node.wires, strict=True)
            ]
            if wires:
                axes.add_collection(
                    LineCollection([[(x, ys[0]), (x, y)] for x, ys in wires], color=colour, lw=0.9), False
                )
            for place, (x, ys) in enumerate(wires):
                face = "white" if node.has_additive_wire and not place else colour
                axes.plot([x] * len(ys), ys, "o", color=colour, mfc=face, ms=4.5)


class _Charts:
    """A bar chart of each filter's weights, under a heading that says how to read them."""

    def __init__(self, explanation: Explanation) -> None:
        self.sketches, n_filters = explanation.sketches, explanation.n_filters
        channels = list(dict.fromkeys(channel for sketch in self.sketches for channel, _, _ in sketch.bars))
        self.channels = channels
        self.title = (
            f"The {len(self.sketches)} strongest of {n_filters:,} filters"
            if n_filters > len(self.sketches)
            else "Filters"
        )
        self.across = 4 if len(self.sketches) > 6 else 3
        self.notes = [
            "A filter slides along the sequence. At each position t it adds up the values nearby, times these weights.",
            "It is largest where the sequence looks like its bars, and smallest where it looks like them upside down.",
        ]
        if len(channels) > 1 and not all(channel in one.symbols for one in self.sketches for channel, _, _ in one.bars):
            self.notes.append(
                "Columns have different units, so a number's weight is drawn for one standard deviation of it."
            )
        self.top = 0.4 + 0.16 * len(self.notes)
        self.width = _CHART * self.across if self.sketches else 0.0
        self.height = (
            self.top + _CHART_ROW * math.ceil(len(self.sketches) / self.across) + 0.1 if self.sketches else 0.0
        )

    def draw(self, axes: Axes, left: float, top: float) -> None:
        if not self.sketches:
            return
        axes.text(left, top, self.title, size=11, weight="bold", va="top")
        axes.text(left, top + 0.23, "\n".join(self.notes), va="top", size=8, color="#666666", linespacing=1.4)
        for place, sketch in enumerate(self.sketches):
            row, column = divmod(place, self.across)
            x, y = left + column * _CHART, top + self.top + row * _CHART_ROW
            axes.text(x, y, label(sketch.name, 38), weight="bold", size=8.5, va="top")
            uses = textwrap.fill(f"Used for {sketch.uses}", 48, max_lines=2, placeholder=" …")
            axes.text(x, y + 0.16, uses, size=7.5, color="#666666", va="top")
            self._bars(axes, sketch, x + 0.35, y + 0.5 + _HEIGHT_OF_BARS / 2)

    def _bars(self, axes: Axes, sketch: Sketch, left: float, zero: float) -> None:
        """Those of one offset stand side by side."""
        at = Counter(offset for _, offset, _ in sketch.bars)
        offsets, placed = sorted(at), Counter[int]()
        step = min((b - a for a, b in pairwise(offsets)), default=1)
        scale = _BARS / (offsets[-1] - offsets[0] + step)
        thick, half = min(0.8 * step * scale / max(at.values()), 0.22), _HEIGHT_OF_BARS / 2 - 0.07
        centres = {offset: left + scale * (offset - offsets[0] + step / 2) for offset in offsets}
        for channel, offset, height in sketch.bars:
            x = centres[offset] + thick * (placed[offset] - at[offset] / 2)
            placed[offset] += 1
            axes.add_artist(Rectangle((x, zero), thick, -half * height, color=self._colour(sketch, channel), lw=0.3))
            if channel in sketch.symbols and height > 0.3:
                axes.text(
                    x + thick / 2,
                    zero - half * height - 0.01,
                    sketch.symbols[channel],
                    size=7,
                    ha="center",
                    va="bottom",
                )
        axes.plot([left, left + _BARS], [zero, zero], color="#666666", lw=0.6)
        axes.text(left - 0.27, zero, "weight", rotation=90, ha="center", va="center", **_SMALL)
        for text, height in (("+1", 1), ("0", 0), ("\N{MINUS SIGN}1", -1)):
            axes.text(left - 0.04, zero - half * height, text, ha="right", va="center", **_SMALL)
        stride = math.ceil((0.062 * max(len(position(offset)) for offset in offsets) + 0.03) / (step * scale))
        anchor = min(offsets, key=abs)
        for offset in (offset for offset in offsets if (offset - anchor) // step % stride == 0):
            axes.text(centres[offset], zero + half + 0.05, position(offset), ha="center", va="top", **_SMALL)
        self._legend(axes, sketch, left, zero + half + 0.2)

    def _colour(self, sketch: Sketch, channel: str) -> str:
        """The same in every chart, if there are colours enough."""
        own = list(dict.fromkeys(name for name, _, _ in sketch.bars))
        among = self.channels if len(self.channels) <= len(_OF_CHANNELS) else own
        return _OF_CHANNELS[among.index(channel) % len(_OF_CHANNELS)]

    def _legend(self, axes: Axes, sketch: Sketch, left: float, top: float) -> None:
        x, channels = left, list(dict.fromkeys(channel for channel, _, _ in sketch.bars))
        for place, channel in enumerate(channels):
            text = f"\N{BLACK SQUARE} {sketch.symbols.get(channel, label(channel, 20))}"
            if x + 0.06 * width(text) > left + _BARS - 0.2 and place:
                axes.text(x, top, f"+{len(channels) - place}", va="top", **_SMALL)
                break
            axes.text(x, top, text, size=7, color=self._colour(sketch, channel), va="top")
            x += 0.06 * width(text) + 0.1


def _colour(node: CircuitNode, row: int) -> str:
    """Neighbouring stages differ."""
    if node.kind == "stage" and row % 2:
        return _SECOND_STAGE
    return _COLOURS.get(node.kind, _READOUT)
