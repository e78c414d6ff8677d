"""Levenberg-Marquardt on all coefficients and knots of a composition together."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from pipeline.learners._grow._sample import Sample
from pipeline.splines import Evaluation, Plan

RIDGE = 1e-9  # relative to the diagonal; it only has to make redundant parameters harmless
_DAMPINGS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e2, 1e4, 1e6, 1e8)
_COEFFICIENT_SCALING = 1e-2
_CONVERGED = 0.3  # a step that gains less than this many rows' loss ends a refinement
_NEGLIGIBLE = 1e-5  # and so does one that gains less than this share of the loss
_KEPT = 2**22  # rows times parameters up to which evaluations are stored, not made again


class Iterate:
    """The least-squares problem (18) at one value of a structure's parameters: loss, residuals and Jacobian."""

    def __init__(self, sample: Sample, plan: Plan, parameters: np.ndarray) -> None:
        self.sample, self.plan, self.parameters = sample, plan, parameters
        self._kept: list[tuple[Evaluation, np.ndarray]] = []
        self.loss = 0.0
        for at, residual in self._evaluate():
            self.loss += float(residual @ residual)
            if len(self._kept) * len(residual) * len(parameters) <= _KEPT:
                self._kept.append((at, residual))
        self.first = self._kept[0][0]

    def batches(self) -> Iterator[tuple[Evaluation, np.ndarray]]:
        """The model's evaluation and its residual on each batch of the sample."""
        yield from self._kept
        yield from self._evaluate(len(self._kept))

    @cached_property
    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        gram, gradient = np.zeros((len(self.parameters),) * 2), np.zeros(len(self.parameters))
        for at, residual in self.batches():
            gram += self.sample.dots(at.jacobian, at.jacobian)
            gradient += at.jacobian @ residual
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        diagonal += RIDGE * diagonal + RIDGE**2 * diagonal.max() + 1e-100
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
            while not (better := current._step(_DAMPINGS[level], self.reach)).loss < current.loss:
                if (level := level + 1) == len(_DAMPINGS):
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

    def _evaluate(self, start: int = 0) -> Iterator[tuple[Evaluation, np.ndarray]]:
        for inputs, y in self.sample.batches[start:]:
            at = Evaluation(self.plan, self.parameters, inputs)
            yield at, y - at.output
