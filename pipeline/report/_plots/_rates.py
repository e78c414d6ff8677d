"""Errors and sizes against n."""

from collections.abc import Mapping
from statistics import geometric_mean
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import (
    BAND,
    BEST,
    FEWEST_SIZES,
    GUIDE,
    THEOREM,
    Drawn,
    dots,
    finished,
    line,
    measuring,
    notation,
    over_n,
    whiskers,
)
from pipeline.study import NEAR_OPTIMAL, SUFFICIENT
from pipeline.wording import phrases

STYLES: dict[str, dict[str, Any]] = {
    "best": {"color": BEST, "marker": "o", "label": "best setting", "zorder": 3},
    "theorem": {"color": THEOREM, "marker": "s", "label": "Theorem 1's setting"},
    "open": {"color": "#e69f00", "marker": "d", "label": "open-size fit", "mfc": "none", "ms": 7},
    "constant": {"color": "#999999", "marker": "v", "label": "constant", "lw": 0.9, "ms": 3.5},
    "spline": {"color": "#009e73", "marker": "^", "label": "spline", "lw": 0.9, "ms": 3.5},
    "neighbours": {"color": "#cc79a7", "marker": "D", "label": "neighbours", "lw": 0.9, "ms": 3.5},
    "proof": {"color": "#e69f00", "marker": "P", "label": "proof", "lw": 0.9, "ms": 3.5},
    "logistic": {"color": "#56b4e9", "marker": "<", "label": "logistic regression", "lw": 0.9, "ms": 3.5},
    "boosting": {"color": "#222222", "marker": "X", "label": "gradient boosting", "lw": 0.9, "ms": 3.5},
    "tuned_boosting": {"color": "#8c6d31", "marker": "x", "label": "tuned boosting", "lw": 0.9, "ms": 3.5},
    "mlp": {"color": "#7b3294", "marker": ">", "label": "tuned perceptron", "lw": 0.9, "ms": 3.5},
    "holdout": {"color": "#56b4e9", "marker": "p", "label": "h from labels", "lw": 0.9, "ms": 3.5},
    "penalized": {"color": "#b2182b", "marker": "*", "label": "own sizes", "lw": 0.9, "ms": 4.5},
}
_SHOWN_BELOW = 2.5  # times the lowest line
_LOCAL = {
    "d_ff": ("#56b4e9", "v"),
    "terms": ("#222222", "X"),
    "h": (BEST, "o"),
    "L_n": ("#009e73", "^"),
    "root_l2": (THEOREM, "s"),
    "excess_risk": ("#cc79a7", "D"),
}


def errors(name: str, findings: Findings) -> Drawn:
    summary, label = findings.summary, "test error" if name == "misclassification_risk" else phrases.ERRORS[name]
    if (name in summary.judged) != findings.is_known:
        return None
    label = phrases.quantity(name, summary) if findings.is_known else label
    curves = summary.curves()
    # No power is read from a test error, and a log scale would lose a zero.
    is_linear = name == "misclassification_risk" or (
        not findings.is_known and 0 in curves.get("best_brier", {}).values()
    )
    axes = over_n(label, findings.study.sample_sizes, log="x" if is_linear else "xy")
    measuring(name, axes.yaxis)
    by_key, has_zeros = {result.key: result for result in findings.results}, False
    for setting, shift in (("best", 0.95), ("theorem", 1.05)):
        outcomes = filter(None, (getattr(row, setting) for row in summary.sizes))
        seeds = [(by_key[key].n_samples * shift, by_key[key].metrics[name]) for one in outcomes for key in one.trials]
        has_zeros |= not is_linear and any(value == 0 for _, value in seeds)
        dots(axes, seeds, color=STYLES[setting]["color"], ms=2.6, alpha=0.35, mew=0)
        line(axes, curves.get(f"{setting}_{name}", {}), **STYLES[setting])
    if opened := curves.get(f"open_{name}"):
        line(axes, opened, ls="--", **STYLES["open"])
    # On real data the constant would flatten a curve that ends on a floor.
    baselines = [one for one in findings.study.config.baselines or () if findings.is_known or one != "constant"]
    for baseline in baselines:
        means = {row.n_samples: getattr(row.baselines.get(baseline), name, None) for row in summary.sizes}
        line(axes, means, **STYLES[baseline])
    caption = (
        f"The {label} against n, on test data; lower is better. Small dots are single draws of the training data, and "
        "lines join their means."
    )
    caption += " The thin lines are baselines." * bool(baselines)
    if findings.is_known:
        caption += _guides(axes, name, findings) + _cut_below_the_means(axes)
    else:
        caption += _learning_curve(axes, findings) if name == "brier" else _test_intervals(axes, findings)
    caption += " Values of exactly zero have no place on a log scale, and are left out." * has_zeros
    return finished(axes, caption) or (f"The {label} is exactly zero throughout, and is not drawn." * has_zeros or None)


def _guides(axes: Axes, name: str, findings: Findings) -> str:
    slope = findings.summary.slopes[name]
    whiskers(axes, list(slope.values.items()), BEST)
    bars = " Bars are 95% intervals." * any(value.low for value in slope.values.values())
    means = {n: value.estimate for n, value in slope.values.items() if value.estimate}
    if len(means) < 2 or slope.theory is None:
        return bars
    _anchored(axes, means, {n: n**slope.theory for n in means}, ls="--", label=f"slope {slope.theory:.2f}")
    constraint = findings.study.config.task.constraint
    _anchored(axes, means, {n: constraint.bound(n) for n in means}, ls=":", label="with (ln n)³")
    return (
        f"{bars} The dashed line is the bound's power of n, and the dotted one includes its logarithms. "
        "Both are drawn through the best settings, so only their slopes mean anything."
    )


def _cut_below_the_means(axes: Axes) -> str:
    """A lucky draw's excess risk may be a million times below the mean, and would flatten all the lines."""
    heights = [height for one in axes.lines if one.get_linestyle() != "None" for height in np.ravel(one.get_ydata())]
    if not heights or axes.get_ylim()[0] > (bottom := min(heights) / _SHOWN_BELOW):
        return ""
    axes.set_ylim(bottom, 1.3 * axes.dataLim.y1)
    return " Draws far below their mean are cut off." * bool(axes.dataLim.y0 < bottom)


def _anchored(axes: Axes, data: Mapping[int, float], shape: Mapping[int, float], ls: str, label: str) -> None:
    level = geometric_mean(data[n] / shape[n] for n in data)
    line(axes, {n: level * shape[n] for n in data}, color=GUIDE, lw=1, ls=ls, label=notation(label))


def _test_intervals(axes: Axes, findings: Findings) -> str:
    rows = findings.summary.sizes
    whiskers(axes, [(row.n_samples, row.test_errors["best"]) for row in rows if "best" in row.test_errors], BEST)
    axes.set_ylim(bottom=0)
    return " Bars are the best setting's 95% intervals."


def _learning_curve(axes: Axes, findings: Findings) -> str:
    curve, sizes = findings.summary.learning_curve, findings.study.sample_sizes
    if not curve or curve.obstacle:
        return ""
    floor, power, scale = curve.floor.estimate or 0, curve.exponent.estimate or 0, curve.scale or 0
    fit = {n: floor + scale * n**power for n in np.geomspace(sizes[0], sizes[-1], 50)}
    line(axes, fit, color=GUIDE, lw=1, ls="--", label="fitted curve")
    line(axes, dict.fromkeys(sizes, floor), color=GUIDE, lw=1, ls=":", label="its floor")
    return " The dashed curve is a power of n above a free floor, fitted to the best settings."


def heads(findings: Findings) -> Drawn:
    if not findings.study.config.learner.has_sizes or findings.summary.worst_case:
        return None
    if len(findings.summary.slopes["h"].values) < FEWEST_SIZES:
        return f"h is known at fewer than {FEWEST_SIZES} sizes, so it is not plotted against n."
    counted_by_h = f"{findings.summary.h_counts}s"
    axes = over_n(f"{counted_by_h} h", findings.study.sample_sizes)
    bands = {row.n_samples: one.band for row in findings.summary.sizes if (one := row.profiles.get("h")) and one.band}
    caption = f"The {counted_by_h} that the best settings used."
    if bands:
        lows, highs = zip(*bands.values(), strict=True)
        axes.fill_between(list(bands), lows, highs, color=BAND, alpha=0.8, label="near-optimal band")
        caption = (
            f"Best h is the centroid of the band in which the {_excess(findings)} is within {NEAR_OPTIMAL:g} times "
            "its least. The band ends at points of the profile's grid."
        )
    if constraint := findings.study.compared_with:
        prescribed = {n: constraint.prescribe(n).n_heads for n in findings.study.sample_sizes}
        line(axes, prescribed, **STYLES["theorem"] | {"label": "Theorem 1's h"})
    return _size_plot(axes, "h", caption, findings)


def nonzeros(findings: Findings) -> Drawn:
    if len(findings.summary.slopes["L_n"].values) < FEWEST_SIZES or not findings.study.config.learner.has_sizes:
        return None
    sizes = findings.study.sample_sizes
    axes, caption = over_n("nonzeros L_n", sizes), "The nonzeros that the best settings used."
    if any(row.profiles for row in findings.summary.sizes):
        used = findings.summary.curves().get("best_nnz", {})
        line(axes, used, color=BEST, ls=":", lw=1, marker=".", label="used by the best setting")
        caption = f"The fewest nonzeros with which the {_excess(findings)} is within {SUFFICIENT:g} times its least."
    if constraint := findings.study.compared_with:
        first = {n: constraint.prescribe(n).max_nonzeros for n in sizes}
        second = {n: constraint.approximation_sizes(n).max_nonzeros for n in sizes}
        line(axes, first, **STYLES["theorem"] | {"label": notation("Theorem 1's L_n")})
        line(axes, second, **STYLES["theorem"] | {"label": notation("Theorem 2's L_n"), "ls": "--", "marker": ""})
    return _size_plot(axes, "L_n", caption, findings)


def _excess(findings: Findings) -> str:
    return phrases.EXCESSES[findings.study.objective.measure]


def _size_plot(axes: Axes, symbol: str, caption: str, findings: Findings) -> Drawn:
    summary = findings.summary
    values = summary.slopes[symbol].values
    label = notation(phrases.quantity(symbol, summary))
    line(axes, {n: value.estimate for n, value in values.items()}, **STYLES["best"] | {"label": label})
    whiskers(axes, list(values.items()), BEST)
    caption += " Bars are 95% intervals." * any(value.low for value in values.values())
    flawed = [
        row.n_samples for row in summary.sizes if symbol in row.edges or getattr(row.profiles.get(symbol), "flaw", None)
    ]
    if censored := [(n, values[n].estimate) for n in flawed if n in values]:
        dots(axes, censored, color=BEST, mfc="white", zorder=4)
        caption += " Hollow points are censored by an edge of the range."
    if any(n not in values for n in flawed):
        caption += " There is no point where the profile is flat, idle or unfinished."
    return finished(axes, caption, columns=2)


def local_slopes(findings: Findings) -> Drawn:
    summary, sizes = findings.summary, findings.study.sample_sizes
    if not findings.is_known or len(sizes) < FEWEST_SIZES:
        return None
    axes = over_n("slope between neighbouring sizes", sizes, log="x")
    for place, (name, slope) in enumerate(summary.judged.items()):
        (colour, marker), shift = _LOCAL[name], (sizes[-1] / sizes[0]) ** (0.012 * (place - 1.5))
        local = [(geometric_mean(one.between) * shift, one) for one in slope.local]
        style = {"color": colour, "marker": marker, "label": notation(phrases.quantity(name, summary))}
        line(axes, {n: one.estimate for n, one in local}, lw=0.9, **style)
        whiskers(axes, local, colour)
    if not axes.has_data():
        return None
    for place, theory in enumerate({summary.slopes[name].theory: None for name in summary.judged}):
        line(axes, dict.fromkeys(sizes, theory), color=GUIDE, lw=1, ls="--", label="" if place else "theory")
    caption = (
        "Local slopes, with 95% intervals where there are enough seeds. The dashed lines are the exponents of the "
        "sizes (above) and of the errors (below). A trend means that one power does not describe the whole range."
    )
    return finished(axes, caption)
