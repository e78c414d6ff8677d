"""What a model's structure has to earn, in noise variances of loss.

A free parameter takes one off the loss by chance, and the best of m choices about 2 log m. So a term pays for
whatever it is the first to bring in: its coefficient, a knot, a set of variables that interact, an input.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from pipeline.splines import STEP, Composition, Factor, Product

TERM = 4.5
FACTOR = 2.5  # for each after the first
KNOT = 3.5
SLOPE = 2.5
PARTNER = 5.0  # for each variable after the first, in a set that no other term of the stage has
READ = 1.5  # for a variable that is new to a stage
STAGE = 3.0
INPUT = 2.5
_BEST_ODDS = 0.35
STEEPNESS = 3.0
USUAL_SLOPE = 0.5

Term = tuple[int, Product]
"""A stage's name and one of its products."""

Item = tuple[Any, ...]
"""Something that is paid for once: its kind, and what tells it from others of that kind."""


def steepness_price(slopes: np.ndarray) -> np.ndarray:
    """For terms that move the output by this much per standard deviation of their variables.

    A steep term on a few rows is the cheapest way to memorise their labels.
    """
    return STEEPNESS * np.log1p(np.square(slopes / USUAL_SLOPE))


class Ledger:
    """Which terms share each item."""

    def __init__(self, model: Composition, n_choices: int) -> None:
        self._n_inputs, self._input_price = model.n_inputs, 0.0
        self.owners: dict[Item, list[Term]] = defaultdict(list)
        self.total = STAGE * (len(model.stages) - 1)
        for name, stage in model.stages.items():
            for product in stage:
                for item, price in self.items(name, product).items():
                    self.total += 0 if item in self.owners else price
                    self.owners[item].append((name, product))
        self.inputs = [item[1] for item in self.owners if item[0] == "input"]
        # By the odds against it: once most inputs have mattered, so probably does the next.
        odds = [(n_choices - k) / (k + 1) for k in range(len(self.inputs) + 1)]
        rates = [INPUT * math.log(max(against, _BEST_ODDS)) for against in odds]
        self.total += sum(rates[:-1])
        self._input_price = rates[-1]

    def items(self, name: int, product: Product) -> dict[Item, float]:
        if not product:
            return {}
        variables = frozenset([factor.variable for factor in product])
        items: dict[Item, float] = {
            ("term", name, product): TERM + FACTOR * (len(product) - 1),
            ("partners", name, variables): PARTNER * (len(variables) - 1),
        }
        for factor in product:
            items["read", name, factor.variable] = READ
            if factor.variable < self._n_inputs:
                items["input", factor.variable] = self._input_price
            if factor.shape:
                items["knot", name, factor] = KNOT + SLOPE * (factor.shape == STEP)
        return items

    def is_shared(self, name: int, factor: Factor) -> bool:
        return len(self.owners["knot", name, factor]) > 1

    def refund(self, term: Term) -> float:
        return sum([price for item, price in self.items(*term).items() if len(self.owners[item]) == 1])
