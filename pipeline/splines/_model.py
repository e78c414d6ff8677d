"""A function as stages, each a sum of products of factors. A factor is a simple function of one variable.

Variables are numbers: first the l * d inputs, token by token, then a name for each stage. A stage reads
inputs and earlier stages. Equal factors in a stage are one factor: they share a knot, and it moves as one.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

LINE = 0  # the variable itself
RISE = 1  # max(variable - knot, 0) ** power
FALL = 2  # max(knot - variable, 0) ** power
STEP = 3  # logistic(slope * (variable - knot)), which the compiler spells out in hinges


class Factor(NamedTuple):
    variable: int
    shape: int = LINE
    knot: float = 0.0
    slope: float = 1.0
    power: int = 1  # only a hinge has another

    def reading(self, variable: int) -> "Factor":
        return Factor(variable, *self[1:])


Product = tuple[Factor, ...]
"""In the order in which the encoder multiplies them."""

Stage = Mapping[Product, float]
"""The coefficient of each term. Every stage has the empty product, its constant."""


def depth_of(product: Product) -> int:
    """The layers that it takes: one for each multiplication, so k for a hinge to the power k."""
    return sum([factor.power for factor in product])


def summed(terms: Iterable[tuple[Product, float]]) -> Stage:
    stage: dict[Product, float] = {(): 0.0}
    for product, coefficient in terms:
        stage[product] = stage.get(product, 0.0) + coefficient
    return stage


def factors_of(stage: Stage) -> list[Factor]:
    return list(dict.fromkeys([factor for product in stage for factor in product]))


def rewritten(stage: Stage, new: Mapping[Factor, Factor]) -> Stage:
    return summed((tuple([new.get(f, f) for f in product]), coefficient) for product, coefficient in stage.items())


@dataclass(frozen=True)
class Composition:
    seq_len: int
    d_token: int
    stages: Mapping[int, Stage]  # by name, in the order in which they are computed
    logistic: bool = False  # whether the function is the logistic of the last stage, or that stage itself

    @classmethod
    def constant(cls, seq_len: int, d_token: int, value: float, logistic: bool = False) -> "Composition":
        return cls(seq_len, d_token, {seq_len * d_token: {(): value}}, logistic)

    @property
    def n_inputs(self) -> int:
        return self.seq_len * self.d_token

    @property
    def n_terms(self) -> int:
        return sum(len(stage) - 1 for stage in self.stages.values())

    @property
    def last(self) -> int:
        return list(self.stages)[-1]

    @property
    def new_name(self) -> int:
        return max(self.stages) + 1

    def with_stage(self, name: int, stage: Stage) -> "Composition":
        """In place of the stage of that name, or else after all others."""
        return replace(self, stages={**self.stages, name: stage})

    def with_term(self, name: int, product: Product, coefficient: float) -> "Composition":
        return self.with_stage(name, summed([*self.stages[name].items(), (product, coefficient)]))

    def without_term(self, name: int, product: Product) -> "Composition":
        return self.with_stage(name, {other: value for other, value in self.stages[name].items() if other != product})

    def with_stage_before(self, reader: int, name: int, stage: Stage) -> "Composition":
        stages = list(self.stages.items())
        stages.insert(list(self.stages).index(reader), (name, stage))
        return replace(self, stages=dict(stages))


def tensor_shape(size: int, n_axes: int) -> list[int]:
    """How many basis functions a tensor-product spline of at most `size` terms gets on each axis.

    The counts differ by one at most, and their product is the largest within `size`.
    """
    counts = [max(1, int(size ** (1 / n_axes)) - 1)] * n_axes  # from below, however the root is rounded
    while math.prod(larger := [*counts[1:], counts[0] + 1]) <= size:
        counts = larger
    return counts
