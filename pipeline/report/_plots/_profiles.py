"""The error along each of the five sizes, with the others held."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from pipeline.analysis import ProfileReading
from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import Drawn, by_size, canvas, dots, finished, set_ticks, thinned
from pipeline.study import NEAR_OPTIMAL, SUFFICIENT

_AXES = {"I": "copies I", "N": "layers N", "L_n": "nonzeros used", "d_ff": "hidden units d_ff"}
_CAPTIONS = {
    "h": "The profile of h, with L_n and d_ff at their largest. Filled points are in the near-optimal band.",
    "L_n": (
        "The profile of L_n at the best h. Points are at the nonzeros that the fits used, and each faint tail leads "
        "to the cap: a long one is a cap that does not bind. Filled points suffice."
    ),
}


def profile(symbol: str, findings: Findings) -> Drawn:
    rows = findings.summary.sizes
    readings = {row.n_samples: one for row in rows if (one := row.profiles.get(symbol)) and one.points}
    if not any(len(reading.points) > 1 for reading in readings.values()):
        return None
    title = _AXES.get(symbol, f"{findings.summary.h_counts}s used")
    axes, styles = canvas(title, "validation root L2 error"), by_size(findings.study.sample_sizes)
    bar, edges = (NEAR_OPTIMAL if symbol == "h" else SUFFICIENT) ** 0.5, []
    for n, reading in readings.items():
        colour, label = styles[n]["color"], styles[n]["label"]
        points = [(point.used, point.root_l2) for point in reading.points]
        good = [(used, error) for used, error in points if error <= bar * min(error for _, error in points)]
        flaw = f" {reading.flaw}" if reading.flaw and label else ""
        dots(axes, points, color=colour, ls="-", mfc="white", ms=4, label=label + flaw)
        dots(axes, good, color=colour, ms=4)
        if reading.flaw in ("edge", "floor", "cut"):
            edges += [end for end in (points[0], points[-1])[: 2 if symbol == "h" else 1] if end in good]
    dots(axes, edges, color="black", marker="|", ms=14, mew=1.5)
    if symbol == "L_n":
        _tails(axes, readings, {n: style["color"] for n, style in styles.items()})
    elif symbol != "h":
        set_ticks(axes.xaxis, thinned(sorted({point.value for one in readings.values() for point in one.points}), 9))
    caption = _CAPTIONS.get(symbol, f"The profile of {symbol} at the best h. Filled points suffice.")
    return finished(axes, caption + " A black bar is an edge of the range that cuts a profile off." * bool(edges), "n")


def _tails(axes: Axes, readings: Mapping[int, ProfileReading], colours: Mapping[int, tuple[float, ...]]) -> None:
    low, high = axes.get_xlim()
    axes.set_xlim(low, 1.2 * high)  # an idle cap would leave the profiles a corner
    for n, reading in readings.items():
        if tails := [(point.root_l2, point.used, point.value) for point in reading.points if point.root_l2]:
            axes.hlines(*zip(*tails, strict=True), color=colours[n], lw=0.7, alpha=0.4)
