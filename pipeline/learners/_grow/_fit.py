"""A model evaluated on its training data: its loss, its complexity penalty, and the score that adds them."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from pipeline.learners._grow._backend import Block, Rows, typical
from pipeline.learners._grow._least_squares import Iterate
from pipeline.learners._grow._penalty import StructurePenalty, steepness_penalty
from pipeline.learners._grow._sample import Sample
from pipeline.splines import STEP, Composition, Plan, Product

FLAT = 1e-6  # a stage that varies less, such as the difference of two equal columns, is rounding error
_LEAST_NOISE = 0.7  # of the labels' variance; or an overconfident fit would accept every further term


class Fit(Iterate):
    """A model with the quantities by which the search compares it to others. A lower `score` is better."""

    def __init__(self, model: Composition, sample: Sample) -> None:
        plan = Plan(model)
        super().__init__(sample, plan, plan.parameters)
        self.model = model

    def refined(self, steps: int) -> "Fit":
        """The same structure after up to `steps` Levenberg-Marquardt steps on its parameters."""
        if (iterate := self.descended(steps)) is self:
            return self
        fit = Fit(self.plan.model_at(iterate.parameters), self.sample)
        if np.array_equal(fit.parameters, iterate.parameters):  # unless knots have met, that saves a pass
            fit.loss = iterate.loss
        return fit

    def scored(self, score: float) -> "Fit":
        """Overrides the score, for a model that no local search found and that the penalty would misjudge."""
        self.score = score
        return self

    @cached_property
    def noise(self) -> float:
        """The unit of gains and penalties: what one useless parameter takes off the loss.

        It is the variance of a label where labels are in doubt, times the sample's `penalty_scale`.
        """
        p = self.first.output.clip(*self.sample.bounds)
        variance = p * (1 - p)
        least = _LEAST_NOISE * self.sample.mean * (1 - self.sample.mean)
        return self.sample.penalty_scale * max(float(variance @ variance / variance.sum()), least)

    @cached_property
    def structure(self) -> StructurePenalty:
        return StructurePenalty(self.model, len(self.sample.varying))

    @cached_property
    def steepness_penalties(self) -> np.ndarray:
        """Each term's penalty for being steep, in the order of the coefficients."""
        rows = self.first.jacobian[[self.plan.terms[name, ()] for name in self.model.stages]]
        sizes = typical(rows)
        if self.model.logistic:  # its steepest slope is 1/4, whether or not any row lies there
            sizes /= 4 * sizes[-1] + 1e-300
        weights = dict(zip(self.model.stages, sizes.tolist(), strict=True))
        units = [weights[name] * unit(product, self.spreads) if product else 0 for name, product in self.plan.terms]
        return steepness_penalty(self.parameters[: len(units)] * units)

    @cached_property
    def penalty(self) -> float:
        return self.structure.total + float(self.steepness_penalties.sum())

    @cached_property
    def score(self) -> float:
        """Deviance plus complexity penalty. A scaled squared error would overrate whatever memorises a rare class."""
        return self.scaled_deviance + self.penalty

    @cached_property
    def scaled_deviance(self) -> float:
        bounds = self.sample.bounds

        def add(block: Block, deviance: Rows) -> None:
            deviance += block.deviance(bounds)

        return float(self.sums(add, np.zeros(()))[0]) / self.sample.penalty_scale


def unit(product: Product, spreads: Mapping[int, float]) -> float:
    """A product's size, were each variable one standard deviation from its knot."""
    return math.prod([spreads.get(f.variable, 1.0) ** f.power for f in product if f.shape != STEP])
