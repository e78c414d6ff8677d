"""A model on its training data: what it gains, and what it pays for that."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice

import numpy as np

from pipeline.learners._grow._least_squares import Point
from pipeline.learners._grow._prices import Ledger, steepness_price
from pipeline.learners._grow._sample import SCANNED_PARTS, Sample
from pipeline.splines import STEP, Composition, Evaluation, Plan, Product

FLAT = 1e-6  # a stage that varies less, such as the difference of two equal columns, is rounding error
_LEAST_NOISE = 0.7  # of the labels' variance; or a fit that grew overconfident would find every further term cheap


class Fit(Point):
    def __init__(self, model: Composition, sample: Sample) -> None:
        plan = Plan(model)
        super().__init__(sample, plan, plan.parameters)
        self.model = model

    def refined(self, steps: int) -> "Fit":
        point = self.descended(steps)
        return self if point is self else Fit(self.plan.model_at(point.parameters), self.sample)

    def scored(self, score: float) -> "Fit":
        """For a model that no walk found, and that the prices would misjudge."""
        self.score = score
        return self

    def scanned_parts(self) -> Iterator[tuple[Evaluation, np.ndarray]]:
        return islice(self.parts(), SCANNED_PARTS)

    @cached_property
    def noise(self) -> float:
        """The variance of a label, where labels are in doubt: what one useless parameter takes off the loss."""
        p = self.first.output.clip(*self.sample.bounds)
        variance = p * (1 - p)
        least = _LEAST_NOISE * self.sample.mean * (1 - self.sample.mean)
        return self.sample.thrift * max(float(variance @ variance / variance.sum()), least)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.model, len(self.sample.varying))

    @cached_property
    def steepness_prices(self) -> np.ndarray:
        """In the order of the coefficients."""
        rows = self.first.jacobian[[self.plan.terms[name, ()] for name in self.model.stages]]
        sizes = typical(rows)
        if self.model.logistic:  # its steepest slope is 1/4, whether or not any row lies there
            sizes /= 4 * sizes[-1] + 1e-300
        weights = dict(zip(self.model.stages, sizes.tolist(), strict=True))
        units = [weights[name] * unit(product, self.spreads) if product else 0 for name, product in self.plan.terms]
        return steepness_price(self.parameters[: len(units)] * units)

    @cached_property
    def price(self) -> float:
        return self.ledger.total + float(self.steepness_prices.sum())

    @cached_property
    def score(self) -> float:
        """Deviance plus price. A scaled squared error would overrate whatever memorises a rare class."""
        parts = zip(self.parts(), self.sample.parts, strict=True)
        return sum(self.sample.deviance(at.output, y) for (at, _), (_, y) in parts) / self.sample.thrift + self.price


def unit(product: Product, spreads: Mapping[int, float]) -> float:
    """A product's size, were each variable one standard deviation from its knot."""
    return math.prod([spreads.get(factor.variable, 1.0) for factor in product if factor.shape != STEP])


def typical(weights: np.ndarray) -> np.ndarray:
    """The size of each row where it is large, which does not fall as a logistic saturates elsewhere."""
    squares = np.square(weights[:, :1024])
    return np.sqrt(np.einsum("ij,ij->i", squares, squares) / (squares.sum(axis=1) + 1e-100))
