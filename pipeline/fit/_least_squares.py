"""Levenberg-Marquardt on all coefficients and knots of a composition together."""

from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.linalg import cho_solve, cholesky, solve_triangular

from pipeline.splines import Composition, Evaluation

_RIDGE = 1e-9  # relative to the diagonal; it only has to make redundant parameters harmless
_DAMPINGS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e2, 1e4)
_COEFFICIENT_STIFFNESS = 1e-2
_CONVERGED = 1e-5  # a relative gain this small ends a refinement


class Fit:
    """A model on its training data, and the problem (18) linearised around it."""

    def __init__(self, model: Composition, inputs: Float[np.ndarray, "input sample"], y: np.ndarray) -> None:
        self.model = model
        self.y = y
        self.at = Evaluation(model, inputs)
        self.residual = y - self.at.output
        self.loss = float(self.residual @ self.residual)

    def of(self, model: Composition) -> "Fit":
        return Fit(model, self.at.inputs, self.y)

    @cached_property
    def gram(self) -> Float[np.ndarray, "parameter parameter"]:
        return self.at.jacobian @ self.at.jacobian.T

    @cached_property
    def gradient(self) -> Float[np.ndarray, " parameter"]:
        return self.at.jacobian @ self.residual

    def project_out(self, columns: Float[np.ndarray, "column sample"]) -> tuple[np.ndarray, ...]:
        """Take out of the columns whatever the present parameters can do to first order.

        Returns the Gram matrix of what is left, its products with the residual, and for each column the
        squared length below which what is left is rounding error.
        """
        factor = self._factor(0.0)
        overlap = solve_triangular(factor, self.at.jacobian @ columns.T, lower=True, check_finite=False)
        explained = solve_triangular(factor, self.gradient, lower=True, check_finite=False)
        gram = columns @ columns.T
        alignment = columns @ self.residual - overlap.T @ explained
        return gram - overlap.T @ overlap, alignment, 10 * _RIDGE * gram.diagonal()

    def refined(self, steps: int) -> "Fit":
        """After up to this many steps, none of which raises the loss."""
        fit, level = self, 0
        for _ in range(steps):
            while not (better := fit._step(_DAMPINGS[level])).loss < fit.loss:
                if (level := level + 1) == len(_DAMPINGS):
                    return fit
            if fit.loss - better.loss < _CONVERGED * fit.loss:
                return better
            fit, level = better, max(level - 1, 0)
        return fit

    def _step(self, damping: float) -> "Fit":
        change = cho_solve((self._factor(damping), True), self.gradient, check_finite=False)
        return self.of(self.model.with_parameters(self.model.parameters() + change))

    def _factor(self, damping: float) -> np.ndarray:
        diagonal = self.gram.diagonal()
        floor = _RIDGE * diagonal + _RIDGE**2 * diagonal.max()
        return cholesky(self.gram + np.diag(floor + damping * self._stiffness), lower=True, check_finite=False)

    @cached_property
    def _stiffness(self) -> np.ndarray:
        """What damping charges for moving each parameter.

        The loss is nearly quadratic in coefficients, so they are barely held. A knot is charged by the spread
        of its variable: its own curvature vanishes with its term's coefficient, and would let it fly off.
        """
        knots = self.model.knot_variables()
        spreads = {index: self.at.variables[index].var() + _RIDGE for index in set(knots) if index is not None}
        return np.array(
            [
                _COEFFICIENT_STIFFNESS * curvature if index is None else self.loss / spreads[index]
                for index, curvature in zip(knots, self.gram.diagonal(), strict=True)
            ]
        )
