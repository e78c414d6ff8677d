"""The live circuits as a figure, which grows with them so that the type keeps its size."""

import math
import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pipeline.explain._circuit import MOST_PARTS_IN_FIGURE, Circuit, CircuitNode
from pipeline.explain._names import width

FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "png": {},
    "pdf": {"metadata": {"CreationDate": None}},
}
_STYLE = {"font.size": 9, "text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "hardmax"}
_COLOURS = {"input": "#444444", "stage": "#0072b2", "head": "#0072b2", "unit": "#009e73", "layers": "#0072b2"}
_SECOND_STAGE, _READOUT, _RAIL = "#009e73", "#d55e00", "#c8c8c8"
_ROW, _WIRE, _GAP, _LETTER, _TITLE, _MARGIN = 0.21, 0.13, 0.1, 0.075, 0.55, 0.3  # inches
_MOST_WIRES = 90  # beyond these, those of a stage are drawn as one
_DPI, _MOST_PIXELS, _LONGEST_SIDE = 170, 3e7, 3e4


def picture(circuits: Sequence[Circuit], kind: str) -> bytes:
    """The content of a file of one of the FORMATS."""
    panels = [_Panel(circuit) for circuit in circuits]
    across = math.ceil(math.sqrt(len(panels))) if len(panels) > 3 else len(panels)
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    pitch, heights = max(panel.width for panel in panels) + _MARGIN, [max(p.height for p in row) for row in rows]
    key = list(dict.fromkeys(line for panel in panels for line in panel.key))
    size = (
        _MARGIN + max(pitch * across, _LETTER * 0.85 * max(map(len, key)) + _MARGIN),
        sum(heights) + _MARGIN * (len(rows) + 1.5) + 0.16 * len(key),
    )
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(size[1], 0))
        axes.set_axis_off()
        top = _MARGIN
        for row, height in zip(rows, heights, strict=True):
            for place, panel in enumerate(row):
                panel.draw(axes, _MARGIN + place * pitch, top)
            top += height + _MARGIN
        axes.text(_MARGIN, top - 0.1, "\n".join(key), va="top", size=8, color="#666666", linespacing=1.4)
        file = BytesIO()
        dpi = min(_DPI, math.sqrt(_MOST_PIXELS / math.prod(size)), _LONGEST_SIDE / max(size))
        figure.savefig(file, format=kind, dpi=dpi, **FORMATS[kind])
    return file.getvalue()


class _Panel:
    """Lengths are in inches, from the top left."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.nodes = circuit, circuit.nodes(MOST_PARTS_IN_FIGURE)
        joined = sum(len(node.wires) for node in self.nodes) > _MOST_WIRES
        if joined:
            self.nodes = [node._replace(wires=(node.sources,)) if node.wires else node for node in self.nodes]
        self.key = ["A vertical wire reads the rows with a dot on it, and feeds the row where it ends."]
        if self.nodes[-1].detail and not joined:
            self.key.append("Within a stage, each wire stands for the terms that multiply just those rows.")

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
                axes.plot(*zip(*((x, tap) for x, ys in wires for tap in ys), strict=True), "o", color=colour, ms=4.5)


def _colour(node: CircuitNode, row: int) -> str:
    """Neighbouring stages differ."""
    if node.kind == "stage" and row % 2:
        return _SECOND_STAGE
    return _COLOURS.get(node.kind, _READOUT)
