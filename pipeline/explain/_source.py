"""The formula as lines of Python."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from pipeline.explain._algebra import EXPONENTIAL, RAMP, Choice, Sum, plain
from pipeline.explain._curves import Table, centred
from pipeline.explain._digits import nearest, shortest
from pipeline.explain._inputs import Channel, Indicator, Input, Number, Padding, Response, position_key
from pipeline.explain._names import dates, in_lines, literal, numeral
from pipeline.files import Layout, synonyms
from pipeline.splines import FALL, LINE, STEP, Factor, Product

_MOST_TERMS = 400  # in a statement: Python's compiler recurses once for each
ONE_LINE = 100

HELPERS = {
    "number": """
def number(value, low=float("-inf"), high=float("inf"), *, fill):
    return fill if missing(value) else min(max(float(value), low), high)
""",
    "dated": '''
def dated(value, kind):
    """In days, as the knots are. A number is taken for those, unless it is a date such as 20240131 or an hour."""
    most = 1 if kind == "time" else 1e6
    is_days = type(value) is not bool and isinstance(value, (int, float)) and abs(value) < most
    return value if is_days or missing(value) else days(value, kind)
''',
    "respelt": '''
def respelt(row, columns, synonyms):
    """The row, with these columns' categories as they were spelt in training."""
    levels = {key(text): level for level, texts in synonyms.items() for text in texts}
    return {**row} | {column: levels.get(key(row[column]), row[column]) for column in columns}
''',
    "has": """
def has(value, level):
    return not missing(value) and key(value) == key(level)
""",
    "by_level": '''
def by_level(value, amounts):
    """The amount for this category, which is under None for a missing one. Any other adds nothing."""
    return sum(amount for level, amount in amounts.items() if (missing(value) if level is None else has(value, level)))
''',
    "missing": """
def missing(value):
    return value is None or str(value).strip().casefold() in {marks}
""",
    "attend": '''
def attend(*pairs):
    """The highest score times its value. The first wins a tie, and scores that differ only by rounding are tied."""
    best = max(score for score, _ in pairs)
    return best * next(value for score, value in pairs if score >= best - 1e-13 * abs(best))
''',
    "convolve": '''
def convolve(*parts):
    """A filter's response at each t. A part is a channel, some offsets from t, and the weight of each."""
    taps = [(x, offset, weight) for x, offsets, weights in parts for offset, weight in zip(offsets, weights)]
    length = len(parts[0][0])
    return [sum(weight * x[(t + offset) % length] for x, offset, weight in taps) for t in range(length)]
''',
    "above": '''
def above(value, low, high):
    """0 up to `low` and 1 from `high` on, with a straight line between them."""
    return min(max((value - low) / (high - low), 0), 1)
''',
    "below": '''
def below(value, low, high):
    """1 up to `low` and 0 from `high` on, with a straight line between them."""
    return min(max((high - value) / (high - low), 0), 1)
''',
}


def reading(source: Number | Indicator | Channel, slack: float) -> str:
    """How an input comes from the row."""
    if isinstance(source, Padding):
        return f"length <= {source.position}"
    if isinstance(source, Channel) and isinstance(source.sources[0], Padding):
        return f"[length <= t for t in range({len(source.sources)})]"
    if isinstance(source, Number) and source.date_kind and source.clipped:
        ends = " to ".join(dates([source.low, source.high], source.date_kind))
        return f"{_of_cell(source, f'row[{literal(source.column)}]', slack)}  # {ends}"
    if not isinstance(source, Channel):
        return _of_cell(source, f"row[{literal(source.column)}]", slack)
    first, cell = source.sources[0], f"row[{literal([one.column for one in source.sources])}[t]]"
    if source.key:
        cell = f"row[{_at_t(source.key)}]"
    if isinstance(first, Indicator):
        return f"[{_of_cell(first, cell, slack)} for t in range({len(source.sources)})]"
    fills = [numeral(shortest(one.fill, slack * one.unit)) for one in source.sources if isinstance(one, Number)]
    text = _of_cell(first, cell, slack, fills[0] if len(set(fills)) == 1 else f"[{', '.join(fills)}][t]")
    return f"[{_as_shown(text, first)} for t in range({len(source.sources)})]"


def respellings(layout: Layout, columns: Collection[str]) -> Iterator[str]:
    """A statement for each set of these columns whose categories have the same synonyms, such as 1 for true."""
    alike: dict[str, list[str]] = defaultdict(list)
    for cell, levels in layout.levels.items():
        by_level = defaultdict(list)
        for text, level in synonyms(levels).items():
            by_level[level].append(text)
        table = ", ".join(f"{literal(level)}: {_listed(texts)}" for level, texts in by_level.items())
        for name in (layout.name(position, cell) for position in range(layout.seq_len)):
            if by_level and name in columns:
                alike[f"{{{table}}}"].append(name)
    for table, names in alike.items():
        line = f"row = respelt(row, {_listed(names)}, {table})"
        wrapped = ["row = respelt(row, [", *in_lines(map(literal, names)), f"], {table})"]
        yield from [line] if len(line) <= ONE_LINE else wrapped


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def reading_of_length(tokens: Sequence[Sequence[str]]) -> str:
    """From the columns of each token. Padding is where all values are missing, up to the end."""
    keys = [position_key(columns) for columns in zip(*tokens, strict=True)]
    names = f"{literal(list(map(list, tokens)))}[t]"
    if all(keys):
        names = f"[{', '.join(_at_t(key) for key in keys if key)}]"
    return f"length = max([0] + [t + 1 for t in range({len(tokens)}) if not all(missing(row[k]) for k in {names})])"


def _at_t(key: tuple[str, str]) -> str:
    before, after = (text.replace("{", "{{").replace("}", "}}") for text in key)
    return f"f{literal(f'{before}{{t}}{after}')}"


def _of_cell(source: Number | Indicator, cell: str, slack: float, fill: str = "") -> str:
    if isinstance(source, Indicator):
        return f"missing({cell})" if source.level is None else f"has({cell}, {literal(source.level)})"
    low, high, own = (numeral(shortest(x, slack * source.unit)) for x in (source.low, source.high, source.fill))
    if source.date_kind:
        cell = f"dated({cell}, {literal(source.date_kind)})"
    elif source.thousands:
        cell = f"ungrouped({cell}, {literal(source.thousands)})"
    limits = f" low={low}, high={high}," if source.clipped else ""
    return f"number({cell},{limits} fill={fill or own})"


def _as_shown(text: str, source: Number) -> str:
    text = f"({_less(text, source.origin)})" if source.origin else text
    return text if source.unit == 1 else f"({text} / {numeral(source.unit)})"


def in_order(value: Iterable[Product], ranks: Mapping[int, int] | None = None) -> list[Product]:
    """The constant, the effects of one variable, those of two, and so on. Hinges of a variable follow their knots.

    Variables go by their numbers, unless they have `ranks`.
    """

    def place(product: Product) -> tuple:
        variables = sorted({((ranks or {}).get(factor.variable, -1), factor.variable) for factor in product})
        return len(variables), variables, len(product), product

    return sorted(value, key=place)


def lookups(value: Sum, inputs: Sequence[Input]) -> list[dict[Product, Indicator]]:
    """The terms that add an amount for one category, by column, if a column has several. They are written as one."""
    by_column: dict[str, dict[Product, Indicator]] = defaultdict(dict)
    for product in in_order(value):
        name = plain(product)
        source = inputs[name] if name is not None and name < len(inputs) else None
        if isinstance(source, Indicator) and not isinstance(source, Padding):
            by_column[source.column][product] = source
    return [terms for terms in by_column.values() if len(terms) > 1]


def outside_lookups(value: Sum, inputs: Sequence[Input]) -> Sum:
    merged = {product for terms in lookups(value, inputs) for product in terms}
    return {product: coefficient for product, coefficient in value.items() if product not in merged}


class Writer:
    def __init__(self, inputs: Sequence[Input], names: Mapping[int, str], ranks: Mapping[int, int]) -> None:
        self.inputs, self.names, self.ranks = inputs, names, ranks

    def statement(self, name: int, definition: Sum | Choice, tables: Sequence[Table], slack: float) -> Iterator[str]:
        target = self.names[name]
        if isinstance(definition, Choice):
            yield f"{target} = attend(  # {definition.place}"
            yield from (f"    ({self.inline(score)}, {self.inline(value)})," for score, value in definition.pairs)
            yield ")"
        elif _is_short(definition, self.inputs) and len(line := f"{target} = {self.inline(definition)}") <= ONE_LINE:
            yield line
        else:
            for start, lines in enumerate(self.in_pieces(definition, tables, slack)):
                yield from (f"{target} {'+=' if start else '='} (", *lines, ")")

    def in_pieces(self, value: Sum, tables: Sequence[Table] = (), slack: float = 0.0) -> Iterator[list[str]]:
        """An item for each term, lookup or table, in pieces that a statement can hold.

        A table's values may be off by `slack`.
        """
        some, level = centred(tables)
        tabled = {term for table in some for term in table.terms}
        others = {term: one for term, one in outside_lookups(value, self.inputs).items() if term not in tabled}
        others |= {(): nearest(others.get((), 0.0) + level, slack)} if some else {}
        digits = max((len(numeral(abs(coefficient))) for coefficient in others.values()), default=0)
        lines = {next(iter(terms)): self._lookup(terms, value) for terms in lookups(value, self.inputs)}
        for product, coefficient in others.items():
            size = [] if product and abs(coefficient) == 1 else [numeral(abs(coefficient)).ljust(digits)]
            lines[product] = f"{'-' if coefficient < 0 else '+'} {' * '.join(size + self._factors(product)).rstrip()}"
        for table in some:
            names = {name: self._variable(name) for name in table.knots}
            lines[tuple(map(Factor, table.knots))] = f"+ {table.source(names, slack)}"
        ordered = [textwrap.indent(lines[product], "    ") for product in in_order(lines, self.ranks)]
        return (ordered[start : start + _MOST_TERMS] for start in range(0, len(ordered), _MOST_TERMS))

    def _lookup(self, terms: Mapping[Product, Indicator], value: Sum) -> str:
        amounts = [
            f"{None if one.level is None else literal(one.level)}: {numeral(value[product])}"
            for product, one in terms.items()
        ]
        opening = f"+ by_level(row[{literal(next(iter(terms.values())).column)}], {{"
        line = f"{opening}{', '.join(amounts)}}})"
        return line if len(line) <= ONE_LINE else "\n".join([opening, *in_lines(amounts), "})"])

    def inline(self, value: Sum) -> str:
        text = ""
        for product in in_order(value, self.ranks):
            size = [] if product and abs(value[product]) == 1 else [numeral(abs(value[product]))]
            signs = (" + ", " - ") if text else ("", "-")
            added = value[product] == 1 and plain(product) is not None
            factors = [self._variable(product[0].variable)] if added else self._factors(product)
            text += signs[value[product] < 0] + " * ".join(size + factors)
        return text or "0"

    def _factors(self, product: Product) -> list[str]:
        powers = ((self._factor(factor), len(list(equal))) for factor, equal in groupby(product))
        return [text if power == 1 else f"{text} ** {power}" for text, power in powers]

    def _factor(self, factor: Factor) -> str:
        name, shape, knot, end, _ = factor
        text = self._variable(name)
        if shape == EXPONENTIAL:
            return f"exponential({text})"
        if shape == RAMP:
            return f"{'above' if knot < end else 'below'}({text}, {', '.join(map(numeral, sorted([knot, end])))})"
        if name < len(self.inputs) and isinstance(self.inputs[name], Response) and " " in text:
            text = f"({text})" if shape == FALL or (shape == LINE and not knot) else text  # a filter, written out
        if shape == STEP:
            return f"logistic({_less(text, knot) if end == 1 else self.inline({(Factor(name, LINE, knot),): end})})"
        if shape == FALL and name < len(self.inputs) and isinstance(self.inputs[name], Indicator):
            return f"(not {text})"
        if shape == FALL:
            return f"max(0, {numeral(knot)} - {text})" if knot else f"max(0, -{text})"
        if shape == LINE:
            return f"({_less(text, knot)})" if knot else text
        return f"max(0, {_less(text, knot)})"

    def _variable(self, name: int) -> str:
        text, source = self.names[name], self.inputs[name] if name < len(self.inputs) else None
        return _as_shown(text, source) if isinstance(source, Number) else text


def _is_short(value: Sum, inputs: Sequence[Input]) -> bool:
    return len(value) <= 2 and not lookups(value, inputs)


def _less(text: str, amount: float) -> str:
    return f"{text} {'+' if amount < 0 else '-'} {numeral(abs(amount))}" if amount else text
