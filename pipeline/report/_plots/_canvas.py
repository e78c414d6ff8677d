"""The look that all figures share, and their three formats.

Margins are fixed, and there is no mathtext: a layout engine would draw every figure twice for each format.
"""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter

from pipeline.analysis import Interval
from pipeline.trial import ERROR_RATES

BEST, THEOREM, GUIDE, BAND = "#0072b2", "#d55e00", "#555555", "#dbe9f4"
WIDTH, HEIGHT = 4.8, 3.5  # inches
_LEFT, _BOTTOM = 0.78, 0.5
_ROW, _LETTER = 0.19, 0.073  # of a legend
FEWEST_SIZES = 3  # a line through two points shows no more than their table

_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "grid.color": "#ececec",
    "font.size": 9.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.title_fontsize": 8.5,
    "legend.handlelength": 1.7,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "text.parse_math": False,  # a $ in a name is a dollar
    "svg.fonttype": "none",
    "svg.hashsalt": "hardmax",  # the same study gives the same file
}
# The leading digits of a log axis's ticks, by the factor that it spans.
_DIGITS = {7: (1, 2, 3, 5, 7), 14: (1, 2, 3, 5), 100: (1, 2, 5), 1000: (1, 3), np.inf: (1,)}
_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": dict.fromkeys(["Creator", "Date", "Format", "Type"])},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"dpi": 200, "pil_kwargs": {"compress_level": 1}},
}


class Drawing(NamedTuple):
    figure: Figure
    caption: str
    panels: Sequence[Figure] = ()
    """Its parts, each as a figure. A page shows these, in as many columns as fit."""

    def saved_as(self, kind: str) -> bytes:
        return _saved(self.figure, kind)

    def inline(self) -> str:
        """Matplotlib escapes all text, so this can go into a page as it is."""
        files = (_saved(figure, "svg").decode() for figure in self.panels or [self.figure])
        svgs = "".join(svg[svg.index("<svg") :] for svg in files)
        return re.sub(r'<g id="\w+"', "<g", svgs)  # the ids would repeat in the next figure


def _saved(figure: Figure, kind: str) -> bytes:
    file = BytesIO()
    figure.savefig(file, format=kind, **_FORMATS[kind])
    return file.getvalue()


Drawn = Drawing | str | None
"""A figure; a sentence that says why there is none; or None where none would be expected."""


@contextmanager
def styled() -> Iterator[None]:
    """Of the user's matplotlibrc only the PDF font type counts. Some journals want 42, which is far slower."""
    fonts = {"pdf.fonttype": mpl.rcParams["pdf.fonttype"]}
    with matplotlib.style.context(["default", _STYLE | fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def canvas(xlabel: str, ylabel: str, log: str = "xy") -> Axes:
    axes = Figure((WIDTH, HEIGHT)).add_axes((0, 0, 1, 1))
    for name, axis, label in (("x", axes.xaxis, xlabel), ("y", axes.yaxis, ylabel)):
        axis.set_label_text(notation(label))
        if name in log:
            axes.set(**{f"{name}scale": "log"})
    axes.minorticks_off()
    return axes


def measuring(name: str, axis: Axis) -> None:
    """An error rate's ticks are percentages."""
    if name in ERROR_RATES:
        axis.set_major_formatter(PercentFormatter(1))


def over_n(ylabel: str, sizes: Sequence[int], log: str = "xy") -> Axes:
    axes = canvas("training size n", ylabel, log)
    axes.set_xlim(sizes[0] / 1.3, sizes[-1] * 1.3)
    set_ticks(axes.xaxis, thinned(sizes, 6))
    return axes


def finished(axes: Axes, caption: str, key: str = "", columns: int = 3) -> Drawing | None:
    """With the legend on top, or at the right under the title `key`. None if nothing was drawn."""
    if not axes.has_data():
        return None
    figure, labels = axes.get_figure(root=True), axes.get_legend_handles_labels()[1]
    assert figure
    top, right, height = 0.12, 0.22, HEIGHT
    if labels and key:
        right = 0.56 + _LETTER * max(map(len, labels))
        figure.legend(loc="center right", title=key, borderpad=0, borderaxespad=0.5)
    elif labels:
        top += _ROW * -(-len(labels) // columns)
        height += max(0, top - 0.12 - 2 * _ROW)
        figure.legend(loc="upper center", ncols=columns, borderpad=0, borderaxespad=0.35)
    figure.set_figheight(height)
    for axis in (axes.xaxis, axes.yaxis):
        if axis.isDefault_majloc:
            plain_ticks(axis)
    left = max(_LEFT, 0.38 + _LETTER * max((len(tick.get_text()) for tick in axes.get_yticklabels()), default=0))
    width, tall = WIDTH - left - right, height - _BOTTOM - top
    axes.set_position((left / WIDTH, _BOTTOM / height, width / WIDTH, tall / height))
    axes.xaxis.set_label_coords(0.5, -0.3 / tall)
    axes.yaxis.set_label_coords((0.19 - left) / width, 0.5)
    return Drawing(figure, caption)


def plain_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high / low >= 3.5:
        densest = next(digits for widest, digits in _DIGITS.items() if high / low < widest)
        ticks = LogLocator(subs=densest, numticks=9).tick_values(low, high)
    else:
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high)
    set_ticks(axis, [tick for tick in ticks if low <= tick <= high])


def set_ticks(axis: Axis, ticks: Sequence[float]) -> None:
    def spelled(tick: float) -> str:
        if isinstance(axis.get_major_formatter(), PercentFormatter):
            return f"{np.format_float_positional(round(100 * tick, 10) + 0, trim='-')}%"
        return f"{tick:.0e}" if axis.get_scale() == "log" and tick < 1e-4 else f"{round(tick, 12):z,.7g}"

    labels = map(spelled, ticks)
    axis.set_ticks(ticks, [label.replace("e-0", "e-").replace("-", "\N{MINUS SIGN}") for label in labels])


def thinned(values: Sequence[int], most: int) -> list[int]:
    """Those that are far enough apart on a log scale for at most `most` labels."""
    gap, kept = (values[-1] / values[0]) ** (1 / most), [values[0]]
    for value in values[1:]:
        if value > kept[-1] * gap:
            kept.append(value)
    return kept


def notation(text: str) -> str:
    return text.replace("L_n", "L\N{LATIN SUBSCRIPT SMALL LETTER N}").replace(" -", " \N{MINUS SIGN}")


def by_size(sizes: Sequence[int]) -> dict[int, dict[str, Any]]:
    """A colour for each n, and a label for as many as a legend holds."""
    colours = mpl.colormaps["viridis"](np.linspace(0, 0.88, len(sizes))[::-1])
    named = sizes if len(sizes) <= 12 else thinned(sizes, 12)
    return {
        n: {"color": tuple(colour), "label": f"{n:,}" * (n in named)} for n, colour in zip(sizes, colours, strict=True)
    }


def line(axes: Axes, points: Mapping[Any, float | None], **style: Any) -> None:
    dots(axes, list(points.items()), **{"ls": "-", "marker": ""} | style)


def dots(axes: Axes, points: Sequence[tuple[float | None, float | None]], **style: Any) -> None:
    """Without the points that are missing, or that a log scale has no place for."""
    if shown := [(x, y) for x, y in points if _fits(axes.xaxis, x) and _fits(axes.yaxis, y)]:
        style = {"ls": "none", "marker": "o"} | style
        axes.plot(*zip(*shown, strict=True), **style)


def whiskers(axes: Axes, intervals: Sequence[tuple[float, Interval]], colour: Any, across: bool = False) -> None:
    """A very wide interval, as from two seeds, runs off the plot and does not set its scale."""
    axis, order = (axes.xaxis, -1) if across else (axes.yaxis, 1)
    segments = []
    for place, one in intervals:
        if one.estimate is None or one.low is None or one.high is None or not _fits(axis, one.low):
            continue
        is_log, middle = axis.get_scale() == "log", one.estimate
        least, most = (middle / 2.5, middle * 2.5) if is_log else (middle - 0.5, middle + 0.5)
        axes.update_datalim([(place, end)[::order] for end in (max(one.low, least), min(one.high, most))])
        segments.append([(place, end)[::order] for end in (one.low, one.high)])
    if segments:
        axes.add_collection(LineCollection(segments, color=colour, lw=1.1), autolim=False)
        axes.autoscale_view()


def _fits(axis: Axis, value: float | None) -> bool:
    return value is not None and (value > 0 or axis.get_scale() != "log")
