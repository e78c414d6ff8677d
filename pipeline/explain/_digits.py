"""Each number gets the digits that f needs of it.

Interval arithmetic bounds how far f can move with a number, anywhere within the inputs' ranges. Rounding errors have
either sign, so n numbers may each move f by TOLERANCE / sqrt(n). An argmax can jump at any change, so the numbers
that decide one keep all their digits.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from pipeline.explain._algebra import (
    EXPONENTIAL,
    RAMP,
    Choice,
    Definition,
    Formula,
    Reduced,
    Sum,
    sums_of,
    total,
    with_sums,
)
from pipeline.explain._inputs import Input, reach_of
from pipeline.splines import FALL, LINE, STEP, Factor, Product

TOLERANCE = 1e-6
_OF_A_KEY = 1e5  # the leverage given to what a selection looks for, which leaves it some 12 digits

_Interval = tuple[float, float]


def shortest(value: float, slack: float) -> float:
    """The number with the fewest digits within `slack`, which is never zero for a nonzero value."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 17))
    return next((candidate for candidate in candidates if abs(candidate - value) <= slack), value)


def nearest(value: float, slack: float) -> float:
    """The same for a place, which may well be zero."""
    return shortest(value, slack) if abs(value) > slack else 0.0


def moved(factor: Factor, slack: float) -> Factor:
    if factor.shape == RAMP:
        slack = min(slack, abs(factor.slope - factor.knot) / 10)
        factor = factor._replace(slope=nearest(factor.slope, slack))
    if factor.shape == STEP:  # its slope then moves it no further than its knot does
        factor = factor._replace(slope=shortest(factor.slope, slack * factor.slope * factor.slope))
    return factor._replace(knot=nearest(factor.knot, slack))


class Rounding:
    def __init__(self, formula: Formula, inputs: Sequence[Input]) -> None:
        self.formula = formula
        self.ranges = {name: reach_of(source) for name, source in enumerate(inputs)}
        for name, definition in formula.items():
            self.ranges[name] = self._range(definition)

        # The most that f moves with each variable, and with each factor's knot.
        self.leverage: dict[int | Factor, float] = defaultdict(float, {max(formula): 1.0})
        for name in reversed(formula):
            for value, leverage in self._parts(name):
                self._pass_back(value, leverage)
        n_terms = sum(len(value) for definition in formula.values() for value in sums_of(definition))
        self.allowance = TOLERANCE / math.sqrt(max(n_terms + len(self.leverage), 1))

    def slack(self, of: int | Factor) -> float:
        return self._slack(self.leverage[of])

    def slacks(self) -> dict[int, float]:
        """By how much each named value may be off."""
        return {name: self.slack(name) for name in self.formula}

    def rounded(self) -> Formula:
        return {
            name: with_sums(definition, [self._rounded(value, leverage) for value, leverage in self._parts(name)])
            for name, definition in self.formula.items()
        }

    def _slack(self, leverage: float) -> float:
        return self.allowance / leverage if leverage > 0 else 0.0  # NaN, from an overflow, also gives no slack

    def _rounded(self, value: Sum, leverage: float) -> Sum:
        def rounded(product: Product) -> Product:
            return tuple(moved(factor, self.slack(factor)) for factor in product)

        return total(
            (rounded(product), shortest(coefficient, self._slack(leverage * self._size(product))))
            for product, coefficient in value.items()
            if product or abs(coefficient) > self._slack(leverage)
        )

    def _parts(self, name: int) -> list[tuple[Sum, float]]:
        """The sums of a definition, each with its leverage."""
        definition, leverage = self.formula[name], self.leverage[name]
        if isinstance(definition, Reduced):
            of_function = leverage * _n_summed(definition) if definition.value is None else _OF_A_KEY
            return list(zip(sums_of(definition), (of_function, leverage, 1.0), strict=True))
        if not isinstance(definition, Choice):
            return [(definition, leverage)]
        return [
            part
            for score, value in definition.pairs
            for part in ((score, math.inf), (value, leverage * _largest(self._range(score))))
        ]

    def _pass_back(self, value: Sum, leverage: float) -> None:
        for product, coefficient in value.items():
            for place, factor in enumerate(product):
                share = leverage * abs(coefficient) * self._size(product[:place] + product[place + 1 :])
                share /= abs(factor.slope - factor.knot) if factor.shape == RAMP else 1
                share *= abs(factor.slope) / 4 if factor.shape == STEP else 1
                self.leverage[factor] += share
                self.leverage[factor.variable] += share

    def _size(self, product: Product) -> float:
        """A hinge that is never on counts as slightly on, which gives its term some digits."""
        return math.prod(_largest(self._of_factor(f)) or 1e-3 * _largest(self.ranges[f.variable]) for f in product)

    def _of_factor(self, factor: Factor) -> _Interval:
        if factor.shape in (RAMP, STEP, EXPONENTIAL):
            return 0.0, 1.0
        low, high = (end - factor.knot for end in self.ranges[factor.variable])
        low, high = (-high, -low) if factor.shape == FALL else (low, high)
        return (low, high) if factor.shape == LINE else (max(low, 0.0), max(high, 0.0))

    def _range(self, definition: Definition) -> _Interval:
        if isinstance(definition, Reduced):
            each = self._range(definition.function if definition.value is None else definition.value)
            return _times(each, (0 if definition.padding else _n_summed(definition), _n_summed(definition)))
        if isinstance(definition, Choice):
            ranges = [_times(self._range(score), self._range(value)) for score, value in definition.pairs]
            return min(low for low, _ in ranges), max(high for _, high in ranges)
        low = high = 0.0
        for product, coefficient in definition.items():
            term = coefficient, coefficient
            for factor in product:
                term = _times(term, self._of_factor(factor))
            low, high = low + term[0], high + term[1]
        return low, high


def _n_summed(term: Reduced) -> int:
    return len(term.positions) if term.kind == "sum" else 1


def _times(left: _Interval, right: _Interval) -> _Interval:
    corners = [a * b if a and b else 0.0 for a in left for b in right]
    return min(corners), max(corners)


def _largest(interval: _Interval) -> float:
    return max(map(abs, interval))
