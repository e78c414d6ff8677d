"""The complexity penalty: how much a model's structure must lower the loss, in noise variances.

A free parameter takes one off the loss by chance, and the best of m choices about 2 log m. So a term is penalized for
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
POWER = 1.0  # for a hinge, for each power above the first
PARTNER = 5.0  # for each variable after the first, in a set that no other term of the stage has
READ = 1.5  # for a variable that is new to a stage
STAGE = 3.0
INPUT = 2.5
_BEST_ODDS = 0.35
STEEPNESS = 3.0
USUAL_SLOPE = 0.5

Term = tuple[int, Product]
"""A stage's name and one of its products."""

Element = tuple[Any, ...]
"""A piece of structure that is penalized once: its kind, and what tells it from others of that kind."""


def steepness_penalty(slopes: np.ndarray) -> np.ndarray:
    """The penalty of terms that move the output by `slopes` per standard deviation of their variables.

    A steep term on a few rows is the easiest way to memorise their labels.
    """
    return STEEPNESS * np.log1p(np.square(slopes / USUAL_SLOPE))


class StructurePenalty:
    """The part of a model's penalty that its structure alone decides, as `total` and element by element.

    Terms can share an element, such as a knot, which then counts once. `users` lists the terms that need each.
    """

    def __init__(self, model: Composition, n_choices: int) -> None:
        self._n_inputs, self._input_penalty = model.n_inputs, 0.0
        self.users: dict[Element, list[Term]] = defaultdict(list)
        self.total = STAGE * (len(model.stages) - 1)
        for name, stage in model.stages.items():
            for product in stage:
                for element, penalty in self.elements(name, product).items():
                    self.total += 0 if element in self.users else penalty
                    self.users[element].append((name, product))
        self.inputs = [element[1] for element in self.users if element[0] == "input"]
        # An input's penalty is the log-odds against it: once most inputs have mattered, so probably does the next.
        odds = [(n_choices - k) / (k + 1) for k in range(len(self.inputs) + 1)]
        rates = [INPUT * math.log(max(against, _BEST_ODDS)) for against in odds]
        self.total += sum(rates[:-1])
        self._input_penalty = rates[-1]

    def elements(self, name: int, product: Product) -> dict[Element, float]:
        """The elements that a term of the stage `name` needs, each with its penalty."""
        if not product:
            return {}
        variables = frozenset([factor.variable for factor in product])
        elements: dict[Element, float] = {
            ("term", name, product): TERM + FACTOR * (len(product) - 1),
            ("partners", name, variables): PARTNER * (len(variables) - 1),
        }
        for factor in product:
            elements["read", name, factor.variable] = READ
            if factor.variable < self._n_inputs:
                elements["input", factor.variable] = self._input_penalty
            if factor.shape:
                elements["knot", name, factor] = KNOT + SLOPE * (factor.shape == STEP) + POWER * (factor.power - 1)
        return elements

    def is_shared(self, name: int, factor: Factor) -> bool:
        return len(self.users["knot", name, factor]) > 1

    def saving(self, term: Term) -> float:
        """How much the penalty falls if the term is removed: that of the elements that it alone needs."""
        return sum([penalty for element, penalty in self.elements(*term).items() if len(self.users[element]) == 1])
