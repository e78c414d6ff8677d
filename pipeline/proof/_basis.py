"""The truncated power basis of Lemma 5, for one argument on [-1, 1]."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.polynomial.legendre import leggauss

from pipeline.splines import FALL, RISE, Factor, Product


@dataclass(frozen=True)
class Basis:
    """The monomials up to the degree, then a hinge to that power at each of the equidistant knots.

    Lemma 5's hinges all rise. These point away from 0, which spans the same splines with far less cancellation.
    """

    size: int
    degree: int

    @property
    def knots(self) -> Float[np.ndarray, " knot"]:
        return np.linspace(-1, 1, self._n_cells + 1)[1:-1]

    def products(self, variable: int) -> list[Product]:
        monomials = [(Factor(variable),) * power for power in range(self._n_monomials)]
        hinges = [Factor(variable, FALL if knot < 0 else RISE, knot, power=self.degree) for knot in self.knots.tolist()]
        return monomials + [(hinge,) for hinge in hinges]

    def __call__(self, points: Float[np.ndarray, " point"]) -> Float[np.ndarray, "point function"]:
        arguments = np.where(self.knots < 0, -1, 1) * (points[:, None] - self.knots)
        return np.hstack([np.vander(points, self._n_monomials, increasing=True), arguments.clip(min=0) ** self.degree])

    def quadrature(self, per_cell: int) -> tuple[Float[np.ndarray, " point"], Float[np.ndarray, " point"]]:
        """Gauss's points and weights on each cell, never too few to integrate the square of a spline."""
        points, weights = leggauss(max(self._n_monomials, per_cell))
        starts = np.append(-1, self.knots)
        return (starts[:, None] + (points + 1) / self._n_cells).ravel(), np.tile(weights, self._n_cells)

    @property
    def _n_monomials(self) -> int:
        return min(self.size, self.degree + 1)

    @property
    def _n_cells(self) -> int:
        return self.size - self._n_monomials + 1
