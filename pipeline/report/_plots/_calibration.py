"""Whether probabilities come true as often as they say."""

from collections.abc import Mapping, Sequence
from itertools import chain, cycle

import numpy as np
from matplotlib.ticker import PercentFormatter

from pipeline.analysis import Assessment
from pipeline.core import printable
from pipeline.files import Label
from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import BEST, GUIDE, Drawing, Drawn, canvas, finished, styled
from pipeline.trial import Calibration
from pipeline.wording import phrases

_OTHERS = ("#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#d55e00")
_FEWEST_ROWS = 5  # in a bin that is shown
_LONGEST_LABEL = 24


def calibration_plot(assessment: Assessment, kind: str) -> bytes:
    """As a file of this kind, such as "png"."""
    with styled():
        return _drawn(assessment.calibration, assessment.classes, assessment.positive).saved_as(kind)


def calibration(findings: Findings) -> Drawn:
    if not (row := findings.summary.largest_tested):
        return None
    curves = {}
    for name, outcome in {"best": row.best, **row.baselines}.items():
        trials = [one for one in findings.results if outcome and one.key in outcome.trials and one.calibration]
        if trials:  # earlier releases recorded none
            curves[name] = Calibration(*np.mean([one.calibration for one in trials], axis=0).reshape(3, -1).tolist())
    return _drawn(curves, findings.study.facts.classes, None) if "best" in curves else None


def _drawn(curves: Mapping[str, Calibration], classes: Sequence[Label], positive: Label | None) -> Drawing:
    label = classes[1] if positive is None and len(classes) == 2 else positive
    what = "a class" if label is None else f"the class {printable(str(label))[:_LONGEST_LABEL]}"
    axes = canvas("", "share of the test rows that have it", log="")
    axes.set_xlabel(f"predicted probability of {what}")  # as the user wrote it, and not in our notation
    axes.plot([0, 1], [0, 1], color=GUIDE, ls=":", lw=1, label="perfect calibration")
    shown = {name: np.array(curve) for name, curve in curves.items() if name != "constant"}
    for (name, sums), colour in zip(shown.items(), chain([BEST], cycle(_OTHERS)), strict=False):
        rows, expected, observed = np.where(sums[0] >= _FEWEST_ROWS, sums, np.nan)  # no line crosses a gap
        x, y, layer = expected / rows, observed / rows, 3 if colour == BEST else 2
        axes.plot(x, y, ".-", color=colour, zorder=layer, label=phrases.CLASSIFIERS.get(name, name))
        axes.scatter(x, y, 12 + 90 * np.sqrt(rows / sums[0].sum()), color=colour, zorder=layer, alpha=0.7, lw=0)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    caption = (
        "Calibration on the test rows. They are grouped by tenths of their predicted probability, and a larger point "
        f"holds more. Below the diagonal, probabilities are too high. Groups of under {_FEWEST_ROWS} are left out."
    )
    drawing = finished(axes, caption, columns=2)
    assert drawing
    return drawing
