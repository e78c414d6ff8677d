"""From a traced formula to one in the user's units, with no more named values than it needs."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from pipeline.explain._algebra import Formula, Sum, combined, plain, pruned, reads, sums_of, total, with_sums
from pipeline.explain._inputs import Indicator, Input, Number
from pipeline.splines import FALL, LINE, RISE, STEP, Factor, Product

_NEAR = 20  # in spreads: a linear term's knot joins the constant, unless the two would then nearly cancel
_MOST_EXPANDED = 32  # terms from one; a further indicator stays a line with a knot


def tidied(formula: Formula, inputs: Sequence[Input]) -> Formula:
    def in_units(value: Sum) -> Sum:
        return combined((coefficient, _term(product, inputs)) for product, coefficient in value.items())

    converted = {name: with_sums(one, list(map(in_units, sums_of(one)))) for name, one in pruned(formula).items()}
    return inlined(converted)


def inlined(formula: Formula) -> Formula:
    """A sum whose only use is to be added to another needs no name."""
    formula = pruned(formula)
    uses = Counter(name for definition in formula.values() for name in reads(definition))
    done: Formula = {}

    def opened(product: Product) -> Sum:
        name = plain(product)
        inner = done.get(name) if name is not None and uses[name] == 1 else None
        return inner if isinstance(inner, dict) else {product: 1.0}

    for name, value in formula.items():
        done[name] = combined((c, opened(p)) for p, c in value.items()) if isinstance(value, dict) else value
    return pruned(done)


def _term(product: Product, inputs: Sequence[Input]) -> Sum:
    result: Sum = {(): 1.0}
    for name, group in groupby(product, attrgetter("variable")):
        factors, source = tuple(group), inputs[name] if name < len(inputs) else None
        if isinstance(source, Indicator):
            part = _of_indicator(factors, source, expand=len(result) < _MOST_EXPANDED)
        elif isinstance(source, Number):
            part = _of_number(factors, source, alone=len(product) == 1)
        else:
            part = {factors: 1.0}
        result = total((first + last, a * b) for first, a in result.items() for last, b in part.items())
    return result


def _of_number(factors: Product, number: Number, alone: bool) -> Sum:
    centre, spread = number.shown(number.centre), number.spread / number.unit
    moved = tuple(
        f._replace(knot=centre + spread * f.knot, slope=f.slope / spread if f.shape == STEP else f.slope)
        for f in factors
    )
    low, high = number.shown(number.low), number.shown(number.high)
    if any((f.shape == RISE and f.knot >= high) or (f.shape == FALL and f.knot <= low) for f in moved):
        return {}
    name, shape, knot, *_ = moved[0]
    if alone and shape == LINE and abs(knot) < _NEAR * spread:
        return {(Factor(name),): 1 / spread, (): -knot / spread}
    return {moved: spread ** -sum(factor.shape != STEP for factor in moved)}


def _of_indicator(factors: Product, indicator: Indicator, expand: bool) -> Sum:
    """Any function of 0 or 1 is a line. A falling hinge at 1 stands for "not"."""
    off = on = 1.0
    for factor in factors:
        off, on = off * _value(factor, indicator.off), on * _value(factor, indicator.on)
    name = factors[0].variable
    if not on:
        return {(Factor(name, FALL, 1.0),): off}
    if expand or on == off:
        return {(): off, (Factor(name),): on - off}
    return {(Factor(name, LINE, off / (off - on)),): on - off}


def _value(factor: Factor, x: float) -> float:
    line = x - factor.knot
    return line if factor.shape == LINE else max(line if factor.shape == RISE else -line, 0.0)
