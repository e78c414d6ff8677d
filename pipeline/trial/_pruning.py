"""Learning curves, and successive halving on them.

A trial is given its cutoffs when it starts. So a worker decides alone and never waits for the driver, and a
trial that is run again after its worker died ends as it would have.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pipeline.core import Dataset
from pipeline.learners import Milestone
from pipeline.model import Model
from pipeline.trial._risks import risks

_REDUCTION = 3  # one trial in this many passes a rung, and the next rung is this many times as far
_RUNGS = (1 / _REDUCTION**2, 1 / _REDUCTION)  # as shares of a fit's steps


class Point(NamedTuple):
    step: int
    n_steps: int
    train_mse: float
    score: float  # on validation data, in every phase


Curve = tuple[Point, ...]

Cutoffs = tuple[tuple[int, float], ...]
"""Steps, each with the worst score with which a trial goes on from there."""


def cutoffs_set_by(curves: Iterable[Curve]) -> Cutoffs:
    """To pass a rung, be among the best third of these curves there. It has no cutoff until three have reached it."""
    scores: dict[int, list[float]] = {}
    for curve in curves:
        for point in _rungs(curve):
            scores.setdefault(point.step, []).append(point.score)
    contested = {step: sorted(there) for step, there in scores.items() if len(there) >= _REDUCTION}
    return tuple((step, there[math.ceil(len(there) / _REDUCTION) - 1]) for step, there in sorted(contested.items()))


def _rungs(curve: Curve) -> set[Point]:
    """The first point from each rung on. At the last step there is nothing left to save."""
    early = [point for point in curve if point.step < point.n_steps]
    firsts = (
        next((point for point in early if point.step >= math.floor(share * point.n_steps)), None) for share in _RUNGS
    )
    return {point for point in firsts if point}


class Pruner:
    """Draws one fit's curve, and stops the fit at a cutoff that it misses."""

    def __init__(self, cutoffs: Cutoffs, on_curve: Callable[[Curve], None]) -> None:
        self._cutoffs = dict(cutoffs)
        self._on_curve = on_curve
        self.curve: Curve = ()
        self.stopped = False

    def admits(self, validation: Dataset, milestone: Milestone, model: Model) -> bool:
        losses = risks(model.decision_function(validation), validation)
        score = math.sqrt(losses["squared_l2"]) if "squared_l2" in losses else losses["brier"]
        if not math.isfinite(milestone.train_mse):
            raise FloatingPointError("the fit diverged: its loss is not finite")
        self.curve += (Point(milestone.step, milestone.n_steps, float(milestone.train_mse), score),)
        self._on_curve(self.curve)
        self.stopped = score > self._cutoffs.get(milestone.step, math.inf)
        return not self.stopped
