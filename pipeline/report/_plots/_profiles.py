"""The error along each of the five sizes, with the others held."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from pipeline.analysis import ProfileReading
from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import Drawn, by_size, canvas, dots, finished, measuring, set_ticks, thinned
from pipeline.study import NEAR_OPTIMAL, SUFFICIENT
from pipeline.wording import on_the_walk, phrases

_CAPTIONS = {
    "L_n": (
        "The profile of L_n, at the h of least error. Points are at the nonzeros that the fits used, and each faint "
        "tail leads to the cap: a long one is a cap that does not bind. Filled points suffice."
    ),
}


def profile(symbol: str, findings: Findings) -> Drawn:
    rows = findings.summary.sizes
    readings = {row.n_samples: one for row in rows if (one := row.profiles.get(symbol)) and one.points}
    if not any(len(reading.points) > 1 for reading in readings.values()):
        return None
    used = {"h": f"{findings.summary.h_counts}s used", "L_n": "nonzeros used"}
    measure, excess = findings.study.objective.measure, phrases.EXCESSES[findings.study.objective.measure]
    is_rooted = measure in ("root_l2", "brier")  # as every other figure shows it
    heights = {n: [one.root_l2 if is_rooted else one.excess for one in found.points] for n, found in readings.items()}
    axes = canvas(
        used.get(symbol, f"{phrases.SIZES[symbol]} {symbol}"),
        f"validation {'root L2 error' if is_rooted else excess}",
        log="xy" if all(map(all, heights.values())) else "x",
    )
    measuring(measure, axes.yaxis)
    has_optimum = symbol == findings.study.profiling.symbol
    styles, bar, edges = by_size(findings.study.sample_sizes), NEAR_OPTIMAL if has_optimum else SUFFICIENT, []
    for n, reading in readings.items():
        colour, label = styles[n]["color"], styles[n]["label"]
        points = [(point.used, height) for point, height in zip(reading.points, heights[n], strict=True)]
        most = bar * min(point.excess for point in reading.points)
        good = [place for place, point in zip(points, reading.points, strict=True) if point.excess <= most]
        flaw = f" {reading.flaw}" if reading.flaw and label else ""
        dots(axes, points, color=colour, ls="-", mfc="white", ms=4, label=label + flaw)
        dots(axes, good, color=colour, ms=4)
        if reading.flaw in ("edge", "floor", "cut"):
            edges += [end for end in (points[0], points[-1])[: 2 if has_optimum else 1] if end in good]
    dots(axes, edges, color="black", marker="|", ms=14, mew=1.5)
    if symbol == "L_n":
        _tails(axes, readings, heights, {n: style["color"] for n, style in styles.items()})
    elif symbol != "h":
        set_ticks(axes.xaxis, thinned(sorted({point.value for one in readings.values() for point in one.points}), 9))
    caption = _CAPTIONS.get(symbol, f"The profile of {symbol}, at the h of least error. Filled points suffice.")
    if has_optimum:
        caption = f"{on_the_walk(findings.study)}. Filled points are in the near-optimal band."
    return finished(axes, caption + " A black bar is an edge of the range that cuts a profile off." * bool(edges), "n")


def members(findings: Findings) -> Drawn:
    if not (worst := findings.summary.worst_case):
        return None
    axes, styles = canvas("number of bumps M", "validation excess risk"), by_size(findings.study.sample_sizes)
    measuring("excess_risk", axes.yaxis)
    for n, risks in worst.members.items():
        dots(axes, list(risks.items()), ls="-", mfc="white", ms=4, **styles[n])
        dots(axes, [(worst.n_bumps[n], risks[worst.n_bumps[n]])], color=styles[n]["color"], ms=4)
    caption = (
        "The best setting's excess risk on the members of the family that were tried. Few bumps are easy to learn, and "
        "many are so low that a mistake costs little. The filled point is the worst member."
    )
    return finished(axes, caption, "n")


def _tails(
    axes: Axes,
    readings: Mapping[int, ProfileReading],
    heights: Mapping[int, list[float]],
    colours: Mapping[int, tuple[float, ...]],
) -> None:
    low, high = axes.get_xlim()
    axes.set_xlim(low, 1.2 * high)  # an idle cap would leave the profiles a corner
    for n, reading in readings.items():
        ends = [point.used for point in reading.points], [point.value for point in reading.points]
        axes.hlines(heights[n], *ends, color=colours[n], lw=0.7, alpha=0.4)
