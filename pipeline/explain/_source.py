"""The formula as lines of Python."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from pipeline.explain._algebra import Choice, Sum
from pipeline.explain._curves import Curve, curves_in
from pipeline.explain._digits import shortest
from pipeline.explain._inputs import Indicator, Input, Number
from pipeline.explain._names import literal, numeral
from pipeline.splines import FALL, LINE, Factor, Product

_MOST_TERMS = 400  # in a statement: Python's compiler recurses once for each
_ONE_LINE = 100

HELPERS = {
    "number": """
def number(value, low=float("-inf"), high=float("inf"), *, fill):
    return fill if missing(value) else min(max(float(value), low), high)
""",
    "has": """
def has(value, level):
    given, wanted = (str(text).strip().casefold().removesuffix(".0") for text in (value, level))
    return not missing(value) and given == wanted
""",
    "missing": """
def missing(value):
    return value is None or value != value
""",
    "attend": '''
def attend(*pairs):
    """The highest score times its value. The first wins a tie, and scores that differ only by rounding are tied."""
    best = max(score for score, _ in pairs)
    return best * next(value for score, value in pairs if score >= best - 1e-13 * abs(best))
''',
}


def reading(source: Input, slack: float) -> str:
    """How an input comes from the row."""
    cell = f"row[{literal(source.column)}]"
    if isinstance(source, Indicator):
        return f"missing({cell})" if source.level is None else f"has({cell}, {literal(source.level)})"
    low, high, fill = (numeral(shortest(x, slack * source.unit)) for x in (source.low, source.high, source.fill))
    return f"number({cell}, low={low}, high={high}, fill={fill})" if source.clipped else f"number({cell}, fill={fill})"


def in_order(value: Sum) -> list[Product]:
    """The constant, the effects of one variable, those of two, and so on. Hinges of a variable follow their knots."""

    def place(product: Product) -> tuple:
        variables = sorted({factor.variable for factor in product})
        return len(variables), variables, len(product), product

    return sorted(value, key=place)


class Writer:
    def __init__(self, inputs: Sequence[Input], names: Mapping[int, str]) -> None:
        self.inputs, self.names = inputs, names

    def statement(self, name: int, definition: Sum | Choice) -> Iterator[str]:
        target = self.names[name]
        if isinstance(definition, Choice):
            yield f"{target} = attend(  # {definition.place}"
            yield from (f"    ({self._inline(score)}, {self._inline(value)})," for score, value in definition.pairs)
            yield ")"
        elif len(definition) <= 2 and len(line := f"{target} = {self._inline(definition)}") <= _ONE_LINE:
            yield line
        else:
            products = in_order(definition)
            remarks = {curve.terms[0]: self._remark(curve) for curve in curves_in(definition, self.inputs)}
            digits = max(len(numeral(abs(coefficient))) for coefficient in definition.values())
            for start in range(0, len(products), _MOST_TERMS):
                yield f"{target} {'+=' if start else '='} ("
                for product in products[start : start + _MOST_TERMS]:
                    if product in remarks:
                        yield f"    # {remarks[product]}"
                    coefficient = definition[product]
                    size = [] if product and abs(coefficient) == 1 else [numeral(abs(coefficient)).ljust(digits)]
                    term = " * ".join(size + self._factors(product))
                    yield f"    {'-' if coefficient < 0 else '+'} {term.rstrip()}"
                yield ")"

    def _inline(self, value: Sum) -> str:
        text = ""
        for product in in_order(value):
            size = [] if product and abs(value[product]) == 1 else [numeral(abs(value[product]))]
            signs = (" + ", " - ") if text else ("", "-")
            text += signs[value[product] < 0] + " * ".join(size + self._factors(product))
        return text or "0"

    def _factors(self, product: Product) -> list[str]:
        powers = ((self._factor(factor), len(list(equal))) for factor, equal in groupby(product))
        return [text if power == 1 else f"{text} ** {power}" for text, power in powers]

    def _factor(self, factor: Factor) -> str:
        name, shape, knot, _ = factor
        text = self._variable(name)
        if shape == FALL and name < len(self.inputs) and isinstance(self.inputs[name], Indicator):
            return f"(not {text})"
        if shape == FALL:
            return f"max(0, {numeral(knot)} - {text})" if knot else f"max(0, -{text})"
        if shape == LINE:
            return f"({_less(text, knot)})" if knot else text
        return f"max(0, {_less(text, knot)})"

    def _variable(self, name: int) -> str:
        text, source = self.names[name], self.inputs[name] if name < len(self.inputs) else None
        if isinstance(source, Number) and source.origin:
            text = f"({_less(text, source.origin)})"
        if isinstance(source, Number) and source.unit != 1:
            text = f"({text} / {numeral(source.unit)})"
        return text

    def _remark(self, curve: Curve) -> str:
        step = 0.02 / abs(curve.slope)
        middle = shortest(curve.middle, step) if abs(curve.middle) > step else 0.0
        height, slope = (shortest(x, 0.005 * abs(x)) for x in (curve.height, curve.slope))
        line = Factor(curve.terms[0][0].variable, LINE, middle)
        argument = _less(self._variable(line.variable), middle) if slope == 1 else self._inline({(line,): slope})
        scale = "" if height == 1 else f"{numeral(height)} * "
        return f"The next {len(curve.terms)} hinges add up to about {scale}logistic({argument})."


def _less(text: str, amount: float) -> str:
    return f"{text} {'+' if amount < 0 else '-'} {numeral(abs(amount))}" if amount else text
