"""The loss near a fit, and from it what each term's removal would cost, with all other parameters free to follow."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._prices import Term
from pipeline.splines import Composition, tidied

_KNOT_STIFFNESS = 10.0  # noise variances for a move by a standard deviation
_INNER_STIFFNESS = 1e-4  # of the curvature; the output is not linear in an inner stage's coefficients


class Move(NamedTuple):
    worth: float  # foreseen, in noise variances and after prices
    model: Composition


class Quadratic:
    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        gram, gradient = fit.normal_equations
        curvature = gram.diagonal()
        stiffness = _KNOT_STIFFNESS * fit.noise / fit.reach
        self.terms: list[Term] = []  # that may be removed
        for name, stage in fit.model.stages.items():
            terms = [(name, product) for product in stage if product]
            if terms and name != fit.model.last:
                own = slice(first := fit.plan.terms[terms[0]], first + len(terms))
                stiffness[own] = _INNER_STIFFNESS * curvature[own]
                # An inner stage could shrink while its readers grow. Its largest term is held, to rule that out.
                largest = int(np.argmax(curvature[own] * fit.parameters[own] ** 2))
                stiffness[first + largest] = curvature[first + largest]
                del terms[largest]
            self.terms += terms
        scale = np.outer(*[(curvature + stiffness) ** -0.5] * 2)
        self.inverse = np.linalg.inv((gram + np.diag(stiffness)) * scale) * scale
        self.step = self.inverse @ gradient

    @cached_property
    def places(self) -> np.ndarray:
        """[term, parameter]: its coefficient, then the knots that it shares with no other, padded with -1."""
        plan, ledger, owned = self.fit.plan, self.fit.ledger, []
        for name, product in self.terms:
            private = [f for f in dict.fromkeys(product) if f.shape and not ledger.is_shared(name, f)]
            owned.append([plan.terms[name, product], *(place for f in private for place in plan.own[name, f])])
        width = max(map(len, owned), default=1)
        return np.array([own + [-1] * (width - len(own)) for own in owned], dtype=int).reshape(-1, width)

    @cached_property
    def refunds(self) -> np.ndarray:
        return self.fit.steepness_prices[self.places[:, 0]] + [self.fit.ledger.refund(term) for term in self.terms]

    def constraints(self, places: np.ndarray, inverse: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each term, the curvature by its own parameters, and how far the step is from removing it."""
        real = (places[:, :, None] >= 0) & (places[:, None, :] >= 0)
        blocks = np.where(real, inverse[places[:, :, None], places[:, None, :]], np.eye(places.shape[1]))
        miss = -step[places]
        miss[:, 0] -= self.fit.parameters[places[:, 0]]
        return np.linalg.inv(blocks) * real, miss

    def pruned(self, most: int = 10**9) -> Move | None:
        """Without the terms that do not earn their price, found one after another."""
        inverse, step, worth = self.inverse, self.step, 0.0
        left = list(range(len(self.terms)))
        dropped: list[Term] = []
        while left and len(dropped) < most:
            curvature, miss = self.constraints(self.places[left], inverse, step)
            forces = (curvature @ miss[:, :, None])[:, :, 0]
            worths = self.refunds[left] - (forces * miss).sum(axis=1) / self.fit.noise
            if not worths[best := int(np.argmax(worths))] > 0:
                break
            coupling = inverse[:, self.places[left[best]]]
            step, inverse = step + coupling @ forces[best], inverse - coupling @ curvature[best] @ coupling.T
            worth += worths[best]
            dropped.append(self.terms[left.pop(best)])
        return Move(worth, tidied(self.moved(step, dropped))) if dropped else None

    def moved(self, step: np.ndarray, dropped: list[Term]) -> Composition:
        parameters = self.fit.parameters + step
        model, moved = self.fit.plan.model_at(parameters), self.fit.plan.moved(parameters)
        for name, product in dropped:
            model = model.without_term(name, tuple(moved[name, factor] for factor in product))
        return model
