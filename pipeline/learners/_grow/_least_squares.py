"""Levenberg-Marquardt on all coefficients and knots of a composition together."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from pipeline.learners._grow._backend import Block, Point, Rows
from pipeline.learners._grow._sample import Sample
from pipeline.splines import Evaluation, Plan

RIDGE = 1e-9  # relative to the diagonal; it only has to make redundant parameters harmless
_DAMPINGS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e2, 1e4, 1e6, 1e8)
# Powers of hinges with neighbouring knots are so alike that the usual ridge and dampings would hide their difference.
_RIDGE_OF_POWERS = 1e-12
_DAMPINGS_OF_POWERS = (1e-10, 1e-8, 1e-6, *_DAMPINGS)
_COEFFICIENT_SCALING = 1e-2
_CONVERGED = 0.3  # a step that gains less than this many rows' loss ends a refinement
_NEGLIGIBLE = 1e-5  # and so does one that gains less than this share of the loss


class Iterate(Point):
    """The least-squares problem (18) at one value of a structure's parameters: loss, residuals and Jacobian."""

    def __init__(self, sample: Sample, plan: Plan, parameters: np.ndarray) -> None:
        super().__init__(plan, parameters)
        self.sample = sample
        self.ridge = _RIDGE_OF_POWERS if plan.has_powers else RIDGE
        self._dampings = _DAMPINGS_OF_POWERS if plan.has_powers else _DAMPINGS

    @cached_property
    def loss(self) -> float:
        def add(block: Block, loss: Rows) -> None:
            loss += block.residual @ block.residual

        return float(self.sums(add, np.zeros(()))[0])

    def sums(
        self, add: Callable[..., None], *totals: np.ndarray, scanned: bool = False, serial: bool = False
    ) -> tuple[np.ndarray, ...]:
        """The `totals` after `add(block, *totals)` for each block of the sample, or of its scanned part."""
        sample = self.sample
        sample.backend.add_up(self, sample.n_scanned if scanned else len(sample.batches), add, totals, serial)
        return totals

    def residual(self) -> Rows:
        return self.sample.backend.residual(self, len(self.sample.batches))

    @property
    def first(self) -> Evaluation:
        """On the first batch, and on the host. It is enough for scales, quantiles and new starting points."""
        return self.sample.host.block(self, 0).at

    @cached_property
    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        def add(block: Block, gram: Rows, gradient: Rows) -> None:
            gram += block.dots(block.jacobian, block.jacobian)
            gradient += block.alignments(block.jacobian)

        gram, gradient = self.sums(add, np.zeros((len(self.parameters),) * 2), np.zeros(len(self.parameters)))
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        diagonal += self.ridge * diagonal + RIDGE**2 * diagonal.max() + 1e-100
        return gram, gradient

    @cached_property
    def spreads(self) -> dict[int, float]:
        """Each variable's standard deviation."""
        stages = self.first.variables.stages[:, :512].std(axis=1) + RIDGE
        return self.sample.spreads | dict(zip(self.plan.rows, stages.tolist(), strict=True))

    @cached_property
    def reach(self) -> np.ndarray:
        """For each knot and slope, the square of a large move. Coefficients have no limit.

        The curvature by a knot vanishes with its term's coefficient, so that alone would let it fly off.
        """
        reach = np.full(len(self.parameters), np.inf)
        for (_, factor), own in self.plan.own.items():
            if own:
                reach[own.start] = self.spreads[factor.variable] ** 2
            if len(own) == 2:
                reach[own.start + 1] = 4 * self.parameters[own.start + 1] ** 2 + RIDGE
        return reach

    def descended(self, steps: int) -> "Iterate":
        """The iterate after up to this many steps, none of which raises the loss."""
        current, level = self, 0
        for _ in range(steps):
            while not (better := current._step(self._dampings[level], self.reach)).loss < current.loss:
                if (level := level + 1) == len(self._dampings):
                    return current
            gain, current, level = current.loss - better.loss, better, max(level - 1, 0)
            if gain < current.loss * max(_CONVERGED / self.sample.n_rows, _NEGLIGIBLE):
                break
        return current

    def _step(self, damping: float, reach: np.ndarray) -> "Iterate":
        gram, gradient = self.normal_equations
        scaling = np.where(np.isinf(reach), _COEFFICIENT_SCALING * gram.diagonal(), self.loss / reach)
        _, change, failed = dposv(gram + np.diag(damping * scaling), gradient)
        return self if failed else Iterate(self.sample, self.plan, self.parameters + change)
