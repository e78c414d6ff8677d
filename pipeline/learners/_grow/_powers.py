"""The search where a hinge may be raised to a power.

A search that mixes the powers from the start takes some plain hinges early. Other terms then make up for their kinks,
so that no single exchange removes one, and the error falls little faster than with plain hinges alone.
"""

import random
from collections import defaultdict

import numpy as np

from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._sample import Sample
from pipeline.learners._grow._search import STEPS, StructureSearch
from pipeline.splines import FALL, RISE, Composition, Factor, rewritten, summed

_MORE_STEPS = 4  # times the usual ones of Levenberg-Marquardt


class SearchWithPowers(StructureSearch):
    """Runs a search for each power up to `hinge_power` alone, and goes on from the best with all of them."""

    def __init__(self, sample: Sample, budget: SizeBudget, rng: random.Random, hinge_power: int) -> None:
        super().__init__(sample, budget, rng, powers=range(1, hinge_power + 1))
        self._of_one_power: dict[StructureSearch, Fit] = {}

    def best_penalized_fit(self) -> Fit:
        for power in self.powers:
            search = (StructureSearch if power == 1 else _SplineSearch)(self.sample, self.budget, self.rng, [power])
            self._of_one_power[search] = search.best_penalized_fit()
        self.local_optima += self._of_one_power.values()
        return self._finished(min(self._of_one_power.values(), key=lambda fit: fit.score))

    def filled(self, fit: Fit) -> Fit:
        """The power that is best for a few terms need not be best for many, so each fills the sizes."""
        fits = [search.filled(own) for search, own in self._of_one_power.items()]
        return super().filled(min([*fits, super().filled(fit)], key=lambda fit: fit.loss))


class _SplineSearch(StructureSearch):
    """The search with one power above the first.

    Among well-placed knots of such a spline, one more gains next to nothing until all the others have made way for it.
    So each addition is also tried with the knots spread evenly again.
    """

    def _refined(self, model: Composition, steps: int = STEPS) -> Fit:
        """Neighbouring hinges are so alike that their knots move slowly."""
        return super()._refined(model, _MORE_STEPS * steps)

    def _enlarged(self, model: Composition) -> Fit:
        fit = self._refined(model)
        even = _with_even_knots(fit)
        if even == fit.model or not self.budget.allows(even):
            return fit
        return min(fit, self._refined(even), key=lambda fit: fit.loss)


def _with_even_knots(fit: Fit) -> Composition:
    """The model with the raised hinges of each stage and variable at its quantiles, and their terms at coefficient 0.

    Of the power k, the first k - 1 span the whole range. With a line, they are the spline's polynomial part.
    """
    families: dict[tuple[int, int, int], list[Factor]] = defaultdict(list)
    for name, factor in fit.plan.factors:
        if factor.power > 1:
            families[name, factor.variable, factor.power].append(factor)
    model = fit.model
    for (name, variable, power), hinges in families.items():
        if len(hinges) < power:
            continue
        low, *inner, high = np.quantile(fit.first.variables.of(variable), np.linspace(0, 1, len(hinges) - power + 3))
        places = [(RISE, low), (FALL, high)][: power - 1]
        places += [(FALL if 2 * place < len(inner) - 1 else RISE, knot) for place, knot in enumerate(inner)]
        new = {
            old: old._replace(shape=shape, knot=float(knot)) for old, (shape, knot) in zip(hinges, places, strict=True)
        }
        stage = summed((product, 0.0 if new.keys() & product else c) for product, c in model.stages[name].items())
        model = model.with_stage(name, rewritten(stage, new))
    return model
