"""Sums of products of lines and hinges, and the named values that keep them short.

Variables are numbers, as in `splines`: the inputs, and then the named values. Here a line has a knot too, and is
the variable less that knot.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from pipeline.splines import FALL, LINE, RISE, Factor, Product

RAMP = 4
"""A further shape of factor, in pooled terms. It goes from 0 at its knot to 1 at the place that its `slope` holds."""

EXPONENTIAL = 5
"""The shape of the factor that ends a class's formula in a joint model."""

Sum = dict[Product, float]
"""The nonzero coefficients, by sorted product. A power repeats its factor."""


class Choice(NamedTuple):
    """A head whose winner depends on the inputs: the highest score, times the value beside it."""

    pairs: tuple[tuple[Sum, Sum], ...]
    place: str  # in the encoder


class Reduced(NamedTuple):
    """A pooled term. Its sums read the responses of filters at a position t."""

    kind: Literal["sum", "largest", "smallest"]
    function: Sum
    value: Sum | None  # if there is one, the term is that, at the t with the largest or smallest function
    padding: Sum  # one hinge, which is on where a t after the first does not count, or else nothing
    positions: range
    wraps: bool


Definition = Sum | Choice | Reduced

Formula = dict[int, Definition]
"""Each value reads inputs and earlier values. The last is f."""

_MOST_FACTORS = 15
_FARTHEST_KNOT = 1e6  # a line that is flatter is named, so that no product of slopes underflows


def total(terms: Iterable[tuple[Product, float]]) -> Sum:
    result: Sum = {}
    for product, coefficient in terms:
        result[product] = result.get(product, 0.0) + coefficient
    return {product: coefficient for product, coefficient in result.items() if coefficient}


def combined(parts: Iterable[tuple[float, Sum]]) -> Sum:
    return total((product, scale * coefficient) for scale, part in parts for product, coefficient in part.items())


def constant(value: float) -> Sum:
    return {(): value} if value else {}


def variable(name: int) -> Sum:
    return {(Factor(name),): 1.0}


def varying(value: Sum) -> Sum:
    return {product: coefficient for product, coefficient in value.items() if product}


def plain(product: Product) -> int | None:
    """The variable, if the product is no more than one."""
    return product[0].variable if len(product) == 1 and product[0] == Factor(product[0].variable) else None


def sums_of(definition: Definition) -> list[Sum]:
    if isinstance(definition, Reduced):
        return [definition.function, definition.value or {}, definition.padding]
    return [part for pair in definition.pairs for part in pair] if isinstance(definition, Choice) else [definition]


def with_sums(definition: Definition, sums: Sequence[Sum]) -> Definition:
    """The reverse of `sums_of`."""
    if isinstance(definition, Reduced):
        return definition._replace(function=sums[0], value=definition.value and sums[1], padding=sums[2])
    if isinstance(definition, Choice):
        return definition._replace(pairs=tuple(zip(sums[::2], sums[1::2], strict=True)))
    return sums[0]


def reads(definition: Definition) -> Iterator[int]:
    """A variable for each factor."""
    return (factor.variable for part in sums_of(definition) for product in part for factor in product)


def pruned(formula: Formula) -> Formula:
    live = {max(formula)}
    for name in reversed(formula):
        if name in live:
            live.update(reads(formula[name]))
    return {name: definition for name, definition in formula.items() if name in live}


class Algebra:
    """No operation multiplies two sums out, so the formula grows in step with the weights."""

    def __init__(self, n_inputs: int) -> None:
        self.n_inputs = n_inputs
        self.formula: Formula = {}
        self._names: dict[frozenset[tuple[Product, float]], int] = {}

    def define(self, definition: Definition) -> int:
        name = self.n_inputs + len(self.formula)
        self.formula[name] = definition
        return name

    def named(self, value: Sum) -> int:
        key = frozenset(value.items())
        if key not in self._names:
            self._names[key] = self.define(value)
        return self._names[key]

    def short(self, value: Sum) -> Sum:
        """With one term at most beside its constant."""
        return variable(self.named(value)) if len(varying(value)) > 1 else value

    def opened(self, value: Sum) -> Sum:
        """The reverse of `short`."""
        name = plain(next(iter(value))) if list(value.values()) == [1] else None
        definition = None if name is None else self.formula.get(name)
        return definition if isinstance(definition, dict) else value

    def hinge(self, value: Sum) -> Sum:
        if not varying(value):
            return constant(max(value.get((), 0.0), 0.0))
        if all(factor.shape != LINE for product in value for factor in product):
            if min(value.values()) > 0:
                return self.short(value)
            if max(value.values()) < 0:
                return {}
        slope, line = self._line(value)
        return {(line._replace(shape=RISE if slope > 0 else FALL),): abs(slope)}

    def times(self, left: Sum, right: Sum) -> Sum:
        """`left` becomes one term, which multiplies each of `right`."""
        for scale, other in ((left, right), (right, left)):
            if not varying(scale):
                return combined([(scale.get((), 0.0), other)])
        if len(left) > 1:
            slope, line = self._line(left)
            left = {(line,): slope}
        if max(map(len, left)) + max(map(len, right)) > _MOST_FACTORS:
            left, right = variable(self.named(left)), variable(self.named(right))
        ((first, scale_of_first),) = left.items()
        return total(_multiplied(first + product, scale_of_first * weight) for product, weight in right.items())

    def _line(self, value: Sum) -> tuple[float, Factor]:
        (product, slope), *others = varying(value).items()
        knot = -value.get((), 0.0) / slope
        if others or plain(product) is None or abs(knot) > _FARTHEST_KNOT:
            return 1.0, Factor(self.named(value))
        return slope, Factor(product[0].variable, LINE, knot)


def _multiplied(product: Product, coefficient: float) -> tuple[Product, float]:
    """A hinge times its own argument is its square, which is how the compiler raises powers."""
    factors = list(product)
    for place, line in enumerate(product):
        for hinge in product if line.shape == LINE else ():
            same = hinge.variable == line.variable and math.isclose(hinge.knot, line.knot, rel_tol=0, abs_tol=1e-14)
            if same and hinge.shape != LINE:
                factors[place] = hinge
                coefficient *= -1 if hinge.shape == FALL else 1
                break
    return tuple(sorted(factors)), coefficient
