"""Backward elimination, from a quadratic approximation of the loss near a fit."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._penalty import Term
from pipeline.splines import Composition, tidied

_KNOT_RIDGE = 10.0  # noise variances for a move by a standard deviation
_INNER_RIDGE = 1e-4  # of the curvature; the output is not linear in an inner stage's coefficients


class Move(NamedTuple):
    """A changed model, with what the change is predicted to gain."""

    net_gain: float  # the fall in the loss less the rise in the penalty, in noise variances
    model: Composition


class Quadratic:
    """The Gauss-Newton approximation. It predicts what removing a term adds to the loss once the rest is refitted."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        gram, gradient = fit.normal_equations
        curvature = gram.diagonal()
        ridge = _KNOT_RIDGE * fit.noise / fit.reach
        self.terms: list[Term] = []  # that may be removed
        for name, stage in fit.model.stages.items():
            terms = [(name, product) for product in stage if product]
            if terms and name != fit.model.last:
                own = slice(first := fit.plan.terms[terms[0]], first + len(terms))
                ridge[own] = _INNER_RIDGE * curvature[own]
                # An inner stage could shrink while its readers grow. Its largest term is held, to rule that out.
                largest = int(np.argmax(curvature[own] * fit.parameters[own] ** 2))
                ridge[first + largest] = curvature[first + largest]
                del terms[largest]
            self.terms += terms
        scale = np.outer(*[(curvature + ridge) ** -0.5] * 2)
        self.inverse = np.linalg.inv((gram + np.diag(ridge)) * scale) * scale
        self.step = self.inverse @ gradient

    @cached_property
    def places(self) -> np.ndarray:
        """Each term's own parameters, [term, parameter]: its coefficient, then its unshared knots, padded with -1."""
        plan, structure, owned = self.fit.plan, self.fit.structure, []
        for name, product in self.terms:
            private = [f for f in dict.fromkeys(product) if f.shape and not structure.is_shared(name, f)]
            owned.append([plan.terms[name, product], *(place for f in private for place in plan.own[name, f])])
        width = max(map(len, owned), default=1)
        return np.array([own + [-1] * (width - len(own)) for own in owned], dtype=int).reshape(-1, width)

    @cached_property
    def savings(self) -> np.ndarray:
        """How much the penalty falls with each term's removal."""
        structural = [self.fit.structure.saving(term) for term in self.terms]
        return self.fit.steepness_penalties[self.places[:, 0]] + structural

    def constraints(self, places: np.ndarray, inverse: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each term, the curvature by its own parameters, and how far the step is from removing it."""
        real = (places[:, :, None] >= 0) & (places[:, None, :] >= 0)
        blocks = np.where(real, inverse[places[:, :, None], places[:, None, :]], np.eye(places.shape[1]))
        miss = -step[places]
        miss[:, 0] -= self.fit.parameters[places[:, 0]]
        return np.linalg.inv(blocks) * real, miss

    def pruned(self, most: int = 10**9) -> Move | None:
        """The move that drops, one after another, the terms that gain less than their penalty. None if none does."""
        inverse, step, net_gain = self.inverse, self.step, 0.0
        left = list(range(len(self.terms)))
        dropped: list[Term] = []
        while left and len(dropped) < most:
            curvature, miss = self.constraints(self.places[left], inverse, step)
            multipliers = (curvature @ miss[:, :, None])[:, :, 0]
            net_gains = self.savings[left] - (multipliers * miss).sum(axis=1) / self.fit.noise
            if not net_gains[best := int(np.argmax(net_gains))] > 0:
                break
            coupling = inverse[:, self.places[left[best]]]
            step, inverse = step + coupling @ multipliers[best], inverse - coupling @ curvature[best] @ coupling.T
            net_gain += net_gains[best]
            dropped.append(self.terms[left.pop(best)])
        return Move(net_gain, tidied(self.moved(step, dropped))) if dropped else None

    def moved(self, step: np.ndarray, dropped: list[Term]) -> Composition:
        """The model after this step of its parameters, without the dropped terms."""
        parameters = self.fit.parameters + step
        model, moved = self.fit.plan.model_at(parameters), self.fit.plan.moved(parameters)
        for name, product in dropped:
            model = model.without_term(name, tuple(moved[name, factor] for factor in product))
        return model
