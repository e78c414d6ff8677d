"""Log-log plots. No text from a user is drawn, so their SVG can go into the page as it is."""

from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from typing import Any, NamedTuple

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
    marks = "Rings mark the winners" + (", and crosses the trials stopped early." if summary.trials["stopped"] else ".")
    yield (
        _search(study, results, "nnz", "nonzeros"),
        f"Each search trial's validation score against its nonzeros. {marks}",
    )
    if len(study.space_at(study.sample_sizes[0]).axes().get("learning_rate", ())) > 1:
        yield _search(study, results, "learning_rate", "learning rate"), "The same scores against the learning rate."
    if with_curves := [n for n in study.sample_sizes if any(r.curve for r in study.searched(results, n))]:
        caption = f"Learning curves of the search at n = {with_curves[-1]:,}, on a part of the validation data."
        yield _learning_curves(study, results, with_curves[-1]), caption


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


def _search(study: Study, results: Sequence[TrialResult], against: str, label: str) -> Axes:
    axes, sizes = Figure().subplots(), study.sample_sizes
    axes.set(xlabel=label, ylabel=f"validation {_LABELS[study.score_name]}", xscale="log", yscale="log")
    palette = ListedColormap(mpl.colormaps["viridis"](np.linspace(0.9, 0, 256)))
    colours = ScalarMappable(LogNorm(sizes[0] / 1.2, sizes[-1] * 1.2), palette)
    for n in sizes:
        colour = colours.to_rgba(np.array(n))
        trials = [r for r in study.searched(results, n) if r.score > 0]
        for status, marker in (("stopped", "x"), ("complete", "o")):
            if points := [(getattr(r, against), r.score) for r in trials if r.status == status]:
                axes.plot(*zip(*points, strict=True), marker, ms=4, color=colour)
        if (winner := study.winner(trials, n)) is not None:
            axes.plot(getattr(winner, against), winner.score, "o", ms=9, mfc="none", color="#222")
    if axes.has_data():
        _plain_ticks(axes.figure.colorbar(colours, ax=axes, label="training size n").ax.yaxis, sizes)
        _plain_ticks(axes.xaxis)
    return _finished(axes)


def _learning_curves(study: Study, results: Sequence[TrialResult], n: int) -> Axes:
    axes, searched, winner = Figure().subplots(), study.searched(results, n), study.winner(results, n)
    axes.set(xlabel="step", ylabel=f"validation {_LABELS[study.score_name]}", yscale="log")
    groups: list[tuple[str, list[TrialResult], dict[str, Any]]] = [
        ("complete", [r for r in searched if r.status == "complete"], {"color": "#aaa", "lw": 1}),
        (
            "stopped",
            [r for r in searched if r.status == "stopped"],
            {"color": "#cc79a7", "lw": 1, "marker": "x", "ms": 4, "markevery": [-1]},
        ),
        ("winner", [winner] if winner else [], {"color": _SETTINGS["best"][1], "lw": 2}),
    ]
    for label, trials, style in groups:
        for place, trial in enumerate(trials):
            _line(axes, {point.step: point.score for point in trial.curve}, label=None if place else label, **style)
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
