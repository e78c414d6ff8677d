"""The posterior, where it is known."""

import numpy as np

from pipeline.data import HELD_AT
from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import BEST, GUIDE, Drawn, canvas, finished

_UNRECORDED = "The posterior is not drawn: its active inputs are not known, or the folder is from an early release."


def posterior(findings: Findings) -> Drawn:
    facts = findings.study.facts
    if not facts.section:
        return _UNRECORDED if findings.is_known else None
    token, column = facts.active_inputs[0]
    axes = canvas(f"x[{token},{column}]", "posterior m(x)", log="")
    axes.axhline(0.5, color=GUIDE, lw=1, ls="--")
    axes.plot(np.linspace(-1, 1, len(facts.section)), facts.section, color=BEST)
    axes.set(xlim=(-1, 1), ylim=(0, 1))
    held = f", with the others held at {HELD_AT}" * (len(facts.active_inputs) > 1)
    draws = " This is the first of its draws." * (getattr(findings.study.config.task, "n_draws", 1) > 1)
    return finished(axes, f"The posterior along one active input{held}. The class changes at ½.{draws}")


def margin(findings: Findings) -> Drawn:
    if not (shares := findings.study.facts.margin):
        return None
    axes = canvas("t", "P(|m(X) \N{MINUS SIGN} ½| ≤ t)", log="")
    axes.plot(np.linspace(0, 0.5, len(shares)), shares, color=BEST)
    axes.set(xlim=(0, 0.5), ylim=(0, 1.02))
    caption = (
        "The margin: the share of inputs whose posterior is within t of ½. Theorem 1 assumes nothing about it. "
        "Where it rises linearly from 0, the excess risk can fall faster than the root L2 error."
    )
    return finished(axes, caption)
