"""Several studies in one figure."""

from collections.abc import Callable
from itertools import cycle
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.analysis import Interval, Slope
from pipeline.report._findings import Findings, Lineup
from pipeline.report._plots._canvas import (
    BEST,
    GUIDE,
    THEOREM,
    WIDTH,
    Drawing,
    Drawn,
    canvas,
    dots,
    finished,
    line,
    measuring,
    notation,
    over_n,
    plain_ticks,
    set_ticks,
    thinned,
    whiskers,
)
from pipeline.report._plots._rates import STYLES
from pipeline.wording import phrases

_COLOURS = (BEST, THEOREM, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_MARKERS = "os^Dv"
_WIDEST_LABEL = 1.8  # inches
_ROW, _GAP = 0.22, 0.62  # inches, of a study in the forest and between its panels
_TITLES = {"h": "h", "L_n": "L_n", "root_l2": "the root L2 error", "excess_risk": "the excess risk"}


def forest(lineup: Lineup) -> Drawn:
    by_name = {name: [member.summary.slopes[name] for member in lineup.known.values()] for name in _TITLES}
    panels = {name: slopes for name, slopes in by_name.items() if any(one.estimate is not None for one in slopes)}
    if not panels:
        return "No study has a slope to draw." if lineup.known else None
    labels = [_short(label) for label in lineup.known]
    left, tall = 0.25 + max(map(_width, labels)), _ROW * len(labels)
    height = len(panels) * (tall + _GAP)
    figure = Figure((WIDTH, height))
    for place, (name, slopes) in enumerate(panels.items(), 1):
        bottom = height - place * (tall + _GAP) + _GAP / 2
        axes = figure.add_axes((left / WIDTH, bottom / height, 1 - (left + 0.2) / WIDTH, tall / height))
        for row, slope in enumerate(slopes):
            _tree(axes, row, slope, has_verdict=not (slope.obstacle or slope.verdict_code.has_no_theory))
        axes.set(title=notation(f"Slope of {_TITLES[name]}"), ylim=(len(labels) - 0.5, -0.5))
        axes.set_yticks(range(len(labels)), labels)
        axes.yaxis.grid(False)
        plain_ticks(axes.xaxis)
    caption = (
        "Slopes against n with their 95% intervals (blue), beside the theorem's exponent and its tolerance (orange). "
        "A slope matches only if its whole interval is inside the tolerance. Hollow points have no verdict."
    )
    return Drawing(figure, caption)


def errors_in_rows(lineup: Lineup) -> Drawn:
    if not lineup.tested:
        return None
    labels = [_short(label) for label in lineup.tested]
    left, height = 0.25 + max(map(_width, labels)), _ROW * len(labels) + _GAP
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((left / WIDTH, 0.8 * _GAP / height, 1 - (left + 0.2) / WIDTH, 1 - _GAP / height))
    errors = [one.error for one in lineup.tested.values()]
    whiskers(axes, list(enumerate(errors)), BEST, across=True)
    dots(axes, [(error.estimate, row) for row, error in enumerate(errors)], color=BEST)
    axes.set(xlabel="test error", xlim=(0, None), ylim=(len(labels) - 0.5, -0.5))
    axes.set_yticks(range(len(labels)), labels)
    axes.yaxis.grid(False)
    axes.xaxis.set_major_formatter(lambda share, place: f"{100 * share:g}%")
    return Drawing(figure, "Each study's test error at its largest n, with the 95% interval that its test rows allow.")


def _tree(axes: Axes, row: int, slope: Slope, has_verdict: bool) -> None:
    if slope.theory is not None:
        ends = [slope.theory - slope.tolerance, slope.theory + slope.tolerance]
        axes.plot(ends, [row, row], color=THEOREM, alpha=0.18, lw=11, solid_capstyle="butt")
        axes.plot(slope.theory, row, "|", color=THEOREM, ms=11, mew=1.3)
    whiskers(axes, [(row, slope)], BEST, across=True)
    dots(axes, [(slope.estimate, row)], color=BEST, mfc=BEST if has_verdict else "white")


def errors(name: str, lineup: Lineup) -> Drawn:
    """The Brier score is for real data, and the others are for known posteriors."""
    if (name != "brier" and lineup.by_task) or not lineup.has_curves:
        return None
    shown = {label: one for label, one in lineup.labelled.items() if one.is_known != (name == "brier")}
    return _curves(name, shown, list(lineup.labelled)) if shown else None


def errors_on_a_task(name: str, place: int, lineup: Lineup) -> Drawn:
    shown = lineup.by_task[place]
    return _curves(name, shown, list(shown), f"{next(iter(shown.values())).summary.task}. ")


def _curves(name: str, shown: dict[str, Findings], order: list[str], preface: str = "") -> Drawn:
    styles = dict(zip(order, zip(cycle(_COLOURS), cycle(_MARKERS)), strict=False))
    axes = over_n(phrases.ERRORS[name], sorted({n for one in shown.values() for n in one.study.sample_sizes}))
    measuring(name, axes.yaxis)
    for label, member in shown.items():
        colour, marker = styles[label]
        means = member.summary.curves().get(f"best_{name}", {})
        line(axes, means, color=colour, marker=marker, ms=4, label=_short(label))
        if slope := member.summary.slopes.get(name):
            whiskers(axes, list(slope.values.items()), colour)
    caption = f"The {phrases.ERRORS[name]} of each study's best settings, as means over fresh seeds on test data."
    if name != "brier":
        caption += " Bars are 95% intervals, and values of exactly zero are left out."
    return finished(axes, preface + caption, columns=3 if max(map(_width, shown)) < 1.1 else 2)


def slope_by_dimension(lineup: Lineup) -> Drawn:
    def slopes(member: Findings) -> dict[str, Interval]:
        return {"best": member.summary.slopes["root_l2"], **member.summary.rival_slopes}

    if not (axes := _by_dimension(lineup, "slope of the root L2 error", "x", slopes)):
        return None
    theory = [(member.n_inputs, member.summary.slopes["root_l2"].theory) for member in lineup.known.values()]
    is_shared = len({power for _, power in theory}) == 1
    dots(
        axes,
        sorted(theory),
        color=GUIDE,
        label="theory",
        **{"ls": "--", "marker": "", "lw": 1} if is_shared else {"marker": "_", "ms": 12},
    )
    caption = (
        "The slope against the number of inputs, with 95% intervals. Remark 3 says that the exponent does not depend "
        "on D. At finite n even a dimension-free method drifts, so drift alone is no evidence against it."
    )
    return finished(axes, caption)


def error_by_dimension(lineup: Lineup) -> Drawn:
    reached = [set(member.summary.slopes["root_l2"].values) for member in lineup.known.values()]
    n = max(set.intersection(*filter(None, reached)), default=0) if any(reached) else 0

    def levels(member: Findings) -> dict[str, Interval]:
        rows = (row for row in member.summary.sizes if row.n_samples == n)
        rivals = {name: one for row in rows for name, one in {"theorem": row.theorem, **row.baselines}.items() if one}
        best = member.summary.slopes["root_l2"].values.get(n, Interval())
        return {"best": best} | {name: Interval(estimate=one.root_l2) for name, one in rivals.items()}

    axes = _by_dimension(lineup, "root L2 error", "xy", levels)
    caption = (
        f"The error at n = {n:,}, the largest size that the studies share, against the number of inputs. "
        "The theorem's constant may depend on D. Studies of one D are set slightly apart, in their order."
    )
    return finished(axes, caption) if axes else None


def _by_dimension(
    lineup: Lineup, label: str, log: str, figures: Callable[[Findings], dict[str, Interval]]
) -> Axes | None:
    members = sorted(lineup.known.values(), key=lambda member: member.n_inputs)
    dimensions = sorted({member.n_inputs for member in members})
    if len(dimensions) < 2:
        return None
    axes = canvas("number of inputs D = d·l", label, log)
    found = []
    for dimension in dimensions:  # studies of one D are set slightly apart, and are not a curve
        alike = [member for member in members if member.n_inputs == dimension]
        shifts = np.linspace(-1, 1, len(alike) + 2)[1:-1] * 0.06 * np.log(dimensions[-1] / dimensions[0])
        found += [(dimension * np.exp(shift), figures(member)) for shift, member in zip(shifts, alike, strict=True)]
    joined = "-" if len(dimensions) == len(members) else "none"
    for name, style in STYLES.items():
        intervals = [(dimension, of_study[name]) for dimension, of_study in found if name in of_study]
        dots(axes, [(dimension, one.estimate) for dimension, one in intervals], ls=joined, **style | {"ms": 4.5})
        whiskers(axes, intervals, style["color"])
    set_ticks(axes.xaxis, thinned(dimensions, 9))
    return axes if axes.has_data() else None


def _short(label: str) -> str:
    while _width(label) > _WIDEST_LABEL:
        label = f"{label[:-2]}…"
    return label


def _width(label: str) -> float:
    """In inches, roughly."""
    return sum(0.15 if east_asian_width(letter) in "WF" else 0.11 if letter.isupper() else 0.078 for letter in label)
