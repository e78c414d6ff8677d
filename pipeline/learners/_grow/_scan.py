"""Finds the best factor by which to multiply each parent, for many parents and variables at once.

Sums over the bins between quantiles give a line, and a hinge or a step at every edge, in one pass over the rows.
"""

import random

import numpy as np
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.learners._grow._backend import Block, Rows
from pipeline.learners._grow._candidates import Candidate, Forms, Site, columns_of
from pipeline.learners._grow._fit import FLAT, Fit
from pipeline.splines import FALL, LINE, RISE, STEP, Composition, Factor

BEND = 4  # a hinge of either sign, given that the line comes with it

_kernel = cached_kernel(nogil=True, error_model="numpy", fastmath={"contract", "nsz", "reassoc"})
_EDGES = 15
_SHARPNESS = 6.0  # a new step's slope, per standard deviation of its variable
_LANES = 16
_ROUNDING = 1e-4


class Scan:
    """One pass over the rows. `gains` has what each new term would gain, and `factor` gives its last factor."""

    def __init__(self, fit: Fit, parents: list[Candidate], variables: list[int], forms: Forms, shift: float) -> None:
        """`shift`, between 0 and 1, places the edges among the quantiles."""
        self._variables, columns = variables, columns_of(fit.plan, parents, forms)
        some = np.sort(fit.first.values(variables, columns)[:, :512], axis=1)
        self._knots = some[:, ((np.arange(_EDGES) + shift) / _EDGES * some.shape[1]).astype(int)].copy()
        self._spreads = some.std(axis=1)

        def add(block: Block, moments: Rows) -> None:
            block.add_moments(columns, variables, self._knots, moments)

        # [variable, bin, power of x, parent times residual and then parent squared]
        moments = np.zeros((len(variables), _EDGES + 1, 3, 2 * _LANES * -(-len(parents) // _LANES)), np.float32)
        fit.sums(add, moments, scanned=True, serial=fit.sample.is_small)
        is_free = np.array([product in fit.model.stages[site.stage] for site, product in parents])
        self.gains, self._edges = _best_factors(moments, self._knots, is_free)
        """[parent, variable, shape], and zero where the parent's site may not read the variable."""
        self.gains *= _readable(fit.model, [site for site, _ in parents], variables, forms)[:, :, None]
        self.gains[:, (self._spreads < FLAT) & (np.array(variables) >= fit.model.n_inputs)] = 0

    def factor(self, parent: int, place: int, shape: int, rng: random.Random) -> Factor:
        if shape == LINE:
            return Factor(self._variables[place])
        edge = self._edges[parent, place, shape]
        if shape == BEND:
            shape = RISE if 2 * edge > _EDGES else FALL
        slope = rng.choice((-1, 1)) * _SHARPNESS / (float(self._spreads[place]) or 1) if shape == STEP else 1.0
        return Factor(self._variables[place], shape, float(self._knots[place, edge]), slope)


def _readable(model: Composition, sites: list[Site], variables: list[int], forms: Forms) -> Array:
    """Which variables each site may read. An outer stage is opened for the sake of earlier stages, not of inputs."""
    rank = {name: place for place, name in enumerate(model.stages)}
    rank |= {name: max(rank.get(p[0].variable, -1) for p in form if p) for name, form in forms.items()}
    ranks = np.array([rank.get(variable, -1) for variable in variables])
    own, is_outer = np.array([(rank[site.stage], site.is_outer) for site in sites]).T[:, :, None]
    return np.where(is_outer, ranks >= 0, ranks < own)


@_kernel
def _best_factors(moments: Array, edges: Array, is_free: Array) -> tuple[Array, Array]:
    """Gains and edges, both [parent, variable, shape]. Where `is_free`, the parent alone is already fitted."""
    gains = np.zeros((len(is_free), len(edges), BEND + 1))
    places = np.zeros(gains.shape, np.int64)
    for variable in range(len(edges)):
        for parent in range(len(is_free)):
            by_residual = moments[variable, :, :, parent]
            by_square = moments[variable, :, :, moments.shape[3] // 2 + parent]
            row = gains[parent, variable]
            _sweep(by_residual, by_square, edges[variable], is_free[parent], row, places[parent, variable])
    return gains, places


@_kernel
def _sweep(by_residual: Array, by_square: Array, edges: Array, is_free: bool, gains: Array, places: Array) -> None:
    """Fills in each shape's best gain and edge, for one parent and variable.

    A and Q are sums over all bins, a and q over those above the edge; digits are powers of x.
    """
    A0 = A1 = Q0 = Q1 = Q2 = 0.0
    for cell in range(len(by_square)):
        A0, A1 = A0 + by_residual[cell, 0], A1 + by_residual[cell, 1]
        Q0, Q1, Q2 = Q0 + by_square[cell, 0], Q1 + by_square[cell, 1], Q2 + by_square[cell, 2]
    spread, trend = Q2 - Q1 * Q1 / Q0, A1 - A0 * Q1 / Q0
    if not spread > _ROUNDING * Q2:
        return
    floor, free = _ROUNDING * Q2, is_free / Q0
    gains[LINE] = (A1 - free * A0 * Q1) ** 2 / (Q2 - free * Q1 * Q1)
    a0, a1, q0, q1, q2 = A0, A1, Q0, Q1, Q2
    for place, u in enumerate(edges):
        a0, a1 = a0 - by_residual[place, 0], a1 - by_residual[place, 1]
        q0, q1, q2 = q0 - by_square[place, 0], q1 - by_square[place, 1], q2 - by_square[place, 2]
        fit, mean, square = a1 - u * a0, q1 - u * q0, q2 - 2 * u * q1 + u * u * q0
        lean = q2 - u * q1 - mean * Q1 / Q0
        rise = (fit - free * A0 * mean) ** 2 / (square - free * mean * mean + floor)
        bend = (fit - A0 * mean / Q0 - trend * lean / spread) ** 2 / (square - mean**2 / Q0 - lean**2 / spread + floor)
        fit, mean, square = fit - A1 + u * A0, mean - Q1 + u * Q0, Q2 - 2 * u * Q1 + u * u * Q0 - square
        fall = (fit - free * A0 * mean) ** 2 / (square - free * mean * mean + floor)
        step = (a0 - A0 * q0 / Q0) ** 2 / (q0 - q0 * q0 / Q0 + _ROUNDING * Q0)
        for shape, gain in ((RISE, rise), (FALL, fall), (STEP, step), (BEND, bend)):
            if gain > gains[shape]:
                gains[shape], places[shape] = gain, place
