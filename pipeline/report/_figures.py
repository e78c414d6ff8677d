"""Log-log plots. No text from a user is drawn, so their SVG can go into the page as it is."""

from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pipeline.analysis import Summary
from pipeline.study import Study
from pipeline.trial import TrialResult

_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "font.size": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "figure.figsize": (4.6, 3.5),
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "hardmax",  # the same study gives the same file
}
_SETTINGS = {"best": ("best found", "#0072b2", "o"), "theorem": ("Theorem 1's setting", "#d55e00", "s")}
_LABELS = {
    "root_l2": "root L2 error",
    "excess_risk": "excess risk",
    "misclassification_risk": "test error",
    "brier": "Brier score",
}


class Plot(NamedTuple):
    svg: str
    caption: str


def draw(study: Study, summary: Summary, results: Sequence[TrialResult]) -> list[Plot]:
    """Every plot for which there is something to show."""
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        return [Plot(_svg(axes), caption) for axes, caption in _plots(study, summary, results) if axes.has_data()]


def _plots(study: Study, summary: Summary, results: Sequence[TrialResult]) -> Iterator[tuple[Axes, str]]:
    known = summary.bayes_risk is not None
    for name in ("root_l2", "excess_risk") if known else ("misclassification_risk", "brier"):
        caption = f"The {_LABELS[name]} against n. Lines join the means, and small dots are single seeds."
        if known:
            caption += " The dashed line has the bound's power of n, drawn through the middle of the best settings."
        if any(result.metrics.get(name) == 0 for result in results if result.phase != "search"):
            caption += " Values of exactly zero have no place on a log scale, and are left out."
        yield _errors(name, summary, results), caption
    caps = "Hollow marks are the cap that was set; filled ones are what the fits used."
    yield _sizes("h", "h_used", "heads h", summary), f"Heads against n. {caps}"
    yield _sizes("L_n", "nnz", "nonzeros $L_n$", summary), f"Nonzero weights against n. {caps}"
    yield (
        _search(study, results),
        "Every search trial's validation score against its nonzeros. Rings mark the winners.",
    )


def _errors(name: str, summary: Summary, results: Sequence[TrialResult]) -> Axes:
    axes, curves = _axes_over_n(_LABELS[name], summary), summary.curves()
    by_key = {result.key: result for result in results}
    for setting, (label, colour, marker) in _SETTINGS.items():
        outcomes = filter(None, (getattr(row, setting) for row in summary.sizes))
        for result in (by_key[key] for outcome in outcomes for key in outcome.trials):
            _line(axes, {result.n_samples: result.metrics[name]}, color=colour, marker=".", alpha=0.35, mew=0)
        _line(axes, curves.get(f"{setting}_{name}", {}), color=colour, marker=marker, label=label)
    best = _positive(curves.get(f"best_{name}", {}))
    if name in summary.slopes and (power := summary.slopes[name].theory) and len(best) > 1:
        level = np.exp(np.mean([np.log(value / n**power) for n, value in best.items()]))
        _line(axes, {n: level * n**power for n in best}, color="#555", ls="--", lw=1, label=f"slope {power:.2f}")
    return _finished(axes)


def _sizes(cap: str, used: str, label: str, summary: Summary) -> Axes:
    axes, curves = _axes_over_n(label, summary), summary.curves()
    for setting, (name, colour, marker) in _SETTINGS.items():
        _line(axes, curves.get(f"{setting}_{cap}", {}), color=colour, marker=marker, ms=9, mfc="none", ls="none")
        _line(axes, curves.get(f"{setting}_{used}", {}), color=colour, marker=marker, ms=5, label=name)
    return _finished(axes)


def _search(study: Study, results: Sequence[TrialResult]) -> Axes:
    axes, sizes = Figure().subplots(), study.sample_sizes
    axes.set(xlabel="nonzeros", ylabel=f"validation {_LABELS[study.score_name]}", xscale="log", yscale="log")
    palette = ListedColormap(mpl.colormaps["viridis"](np.linspace(0.9, 0, 256)))
    colours = ScalarMappable(LogNorm(sizes[0] / 1.2, sizes[-1] * 1.2), palette)
    for n in sizes:
        colour = colours.to_rgba(np.array(n))
        if trials := [r for r in study.searched(results, n) if r.status == "complete" and r.score > 0]:
            axes.plot([r.metrics["nnz"] for r in trials], [r.score for r in trials], "o", ms=4, color=colour)
        if (winner := study.winner(trials, n)) is not None:
            axes.plot(winner.metrics["nnz"], winner.score, "o", ms=9, mfc="none", color="#222")
    if axes.has_data():
        _plain_ticks(axes.figure.colorbar(colours, ax=axes, label="training size n").ax.yaxis, sizes)
        _plain_ticks(axes.xaxis)
    return _finished(axes)


def _axes_over_n(label: str, summary: Summary) -> Axes:
    axes, sizes = Figure().subplots(), [row.n_samples for row in summary.sizes]
    axes.set(xlabel="training size n", ylabel=label, xscale="log", yscale="log", xlim=(sizes[0] / 1.3, sizes[-1] * 1.3))
    _plain_ticks(axes.xaxis, sizes)
    return axes


def _finished(axes: Axes) -> Axes:
    if axes.has_data():
        _plain_ticks(axes.yaxis)
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside upper center", ncols=3, columnspacing=1, handlelength=1.6)
    return axes


def _plain_ticks(axis: Axis, at: Sequence[int] = ()) -> None:
    low, high = axis.get_view_interval()
    if at:
        axis.set_major_locator(FixedLocator(at, nbins=6))
    elif high / low < 12:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))
    axis.set_minor_locator(NullLocator())


def _line(axes: Axes, points: Mapping[int, float], **style: object) -> None:
    if shown := _positive(points):
        axes.plot(list(shown), list(shown.values()), **style)  # type: ignore[arg-type]


def _positive(points: Mapping[int, float]) -> dict[int, float]:
    return {n: value for n, value in points.items() if value > 0}


def _svg(axes: Axes) -> str:
    text, figure = StringIO(), axes.get_figure(root=True)
    assert figure
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]
