"""`encoder.reference`, run on formulas in place of numbers.

A head's argmax disappears where one position always wins, and becomes a hinge where one score competes with zero.
The compiler uses no other heads, so its stages come back. Pooled terms are not traced: they are the stages' variables.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from pipeline.encoder import Block, SparseWeights
from pipeline.explain._algebra import (
    Algebra,
    Choice,
    Formula,
    Sum,
    combined,
    constant,
    plain,
    pruned,
    reads,
    variable,
    varying,
)
from pipeline.explain._demand import Demand, Rows
from pipeline.explain._pooled import Parts, Term


class Part(NamedTuple):
    """A head or a hidden unit, at one position."""

    layer: int
    kind: Literal["head", "unit", "readout"]
    number: int = 0
    position: int = 0


Source = int | Part
"""An input, a pooled term, or a part that wrote to the residual stream."""


class Trace(NamedTuple):
    formula: Formula
    sources: dict[Part, frozenset[Source]]  # of the parts that carry an input to the readout, which is last


class _Cell(NamedTuple):
    value: Sum
    sources: frozenset[Source] = frozenset()


_Form = dict[int, float]


def trace(weights: SparseWeights, tokens: Sequence[Sequence[int | None]], n_inputs: int, parts: Parts | None) -> Trace:
    """`tokens` has each input's variable, or None for one that is always zero, as are those of further tokens."""
    run = _Run(parts.stages if parts else weights, tokens, n_inputs)
    run.put(parts.terms if parts else {})
    for layer in run.demand.layers:
        run.attention(layer)
        run.feed_forward(layer)
    traced = run.read_out()
    if parts and any(name < 0 for definition in pruned(traced.formula).values() for name in reads(definition)):
        return trace(weights, tokens, n_inputs, None)
    return traced


def _cell(value: Sum, sources: Iterable[frozenset[Source]]) -> _Cell:
    return _Cell(value, frozenset().union(*sources) if varying(value) else frozenset())


class _Run:
    def __init__(self, weights: SparseWeights, tokens: Sequence[Sequence[int | None]], n_inputs: int) -> None:
        self.shape, self.tokens, self.algebra = weights.architecture, tokens, Algebra(n_inputs)
        self.block = Block(self.shape.seq_len, len(tokens[0]))
        self.rows: dict[tuple[str, tuple[int, ...]], Rows] = defaultdict(lambda: defaultdict(dict))
        for (name, index), weight in zip(weights.coordinates(), weights.values.tolist(), strict=True):
            # A bias is a weight on column 0 of a matrix of its own.
            *matrix, row, column = {"b": (0, 0), "b_1": (*index, 0), "b_2": (*index, 0)}.get(name, index)
            self.rows[name, tuple(matrix)][row][column] = weight
        self.demand = Demand(self.rows, self.block, self.shape.d_v)
        self.stream: dict[tuple[int, int], _Cell] = {}
        self.sources: dict[Part, frozenset[Source]] = {}
        self.copied_in: dict[int | None, int] = {}  # the layer of each value that a head only fetched

    def put(self, terms: Mapping[int, Term]) -> None:
        """Each into its column at position 0. What the others hold there is unknown, and has a negative name."""
        for column, (reduced, scale, shift) in terms.items():
            self.stream |= {
                (column, i): _Cell(variable(-1 - column * self.shape.seq_len - i)) for i in self.demand.columns[column]
            }
            value = combined([(scale, variable(name := self.algebra.define(reduced))), (1.0, constant(shift))])
            self.stream[column, 0] = _Cell(value, frozenset([name]))

    def attention(self, layer: int) -> None:
        """Eqs. (9)-(15). Every head reads before any writes."""
        written = {}
        for head, positions in self.demand.heads[layer].items():
            queries, keys = self.rows["W_Q", (layer, head)], self.rows["W_K", (layer, head)]
            shared = sorted(queries.keys() & keys.keys())
            distinct: dict[tuple[frozenset, ...], tuple[int, list[_Cell]]] = {}
            for j in self.demand.contenders[layer, head]:
                key = [self._short(keys[row], j) for row in shared]
                distinct.setdefault(tuple(frozenset(cell.value.items()) for cell in key), (j, key))
            for i in positions:
                query = [self._short(queries[row], i) for row in shared]
                scores = _contenders({j: self._score(query, key) for j, key in distinct.values()})
                for row, form in self.rows["W_V", (layer, head)].items():
                    column = head * self.shape.d_v + row
                    written[column, i] = self._attended(Part(layer, "head", head, i), column, scores, form)
        self.stream |= written

    def feed_forward(self, layer: int) -> None:
        """Eq. (17)."""
        first, first_bias, second, second_bias = (self.rows[name, (layer,)] for name in ("W_1", "b_1", "W_2", "b_2"))
        for i, columns in sorted(self.demand.units[layer].items()):
            hidden = {}
            for unit in sorted({unit for column in columns for unit in second[column]}):
                argument = self._read(first[unit], i, first_bias[unit].get(0, 0.0))
                hidden[unit] = self._made(Part(layer, "unit", unit, i), self.algebra.hinge(argument.value), [argument])
            for column in columns:
                added = [(weight, hidden[unit]) for unit, weight in second[column].items()]
                self.stream[column, i] = self._stored(
                    [(1.0, self._at(column, i)), *added, (second_bias[column].get(0, 0.0), _Cell(constant(1.0)))]
                )

    def read_out(self) -> Trace:
        shares = [self._read(form, position) for position, form in self.rows["w", ()].items()]
        f = combined([(1.0, constant(self.rows["b", ()][0].get(0, 0.0))), *((1.0, share.value) for share in shares)])
        self.algebra.define(f)
        readout = Part(self.shape.n_layers, "readout")
        self.sources[readout] = _cell(f, (share.sources for share in shares)).sources
        live: set[Source] = {readout}
        for part in sorted(self.sources, reverse=True):
            live |= self.sources[part] if part in live else set()
        return Trace(self.algebra.formula, {part: self.sources[part] for part in sorted(self.sources) if part in live})

    def _score(self, query: list[_Cell], key: list[_Cell]) -> _Cell:
        products = ((1.0, self.algebra.times(q.value, k.value)) for q, k in zip(query, key, strict=True))
        return _cell(combined(products), (cell.sources for cell in query + key))

    def _attended(self, part: Part, column: int, scores: dict[int, _Cell], form: _Form) -> _Cell:
        algebra, before = self.algebra, self._at(column, part.position)
        values = {j: self._read(form, j) for j, score in scores.items() if score.value}
        if not any(cell.value for cell in values.values()):
            return before
        if len(values) > 1:
            pairs = ((score.value, values[j].value if j in values else {}) for j, score in scores.items())
            place = f"layer {part.layer}, head {part.number}, position {part.position}"
            choice = Choice(tuple((algebra.short(score), algebra.short(value)) for score, value in pairs), place)
            added = variable(algebra.define(choice))
        else:
            ((j, (value, _)),) = values.items()
            score = scores[j].value if len(scores) == 1 else algebra.hinge(scores[j].value)
            if value == before.value:  # adding a multiple of a slot to itself multiplies it
                score, value = combined([(1.0, score), (1.0, constant(1.0))]), algebra.opened(value)
                before = _Cell({})
            added = algebra.times(score, value)
            if varying(added) and not varying(score):
                added = variable(name := algebra.named(added))
                self.copied_in[name] = part.layer
        return self._stored([(1.0, before), (1.0, self._made(part, added, [*scores.values(), *values.values()]))])

    def _made(self, part: Part, value: Sum, read: list[_Cell]) -> _Cell:
        self.sources[part] = self.sources.get(part, frozenset()) | _cell(value, (c.sources for c in read)).sources
        return _cell(value, [frozenset([part])])

    def _stored(self, parts: list[tuple[float, _Cell]]) -> _Cell:
        value = combined((weight, cell.value) for weight, cell in parts)
        return _cell(self.algebra.short(value), (cell.sources for _, cell in parts))

    def _short(self, form: _Form, position: int) -> _Cell:
        return self._stored([(1.0, self._read(form, position))])

    def _read(self, form: _Form, position: int, bias: float = 0.0) -> _Cell:
        """A stage is published in pieces, all in one layer. They are joined here."""
        cells = [(weight, self._at(column, position)) for column, weight in form.items()]
        value = combined([(1.0, constant(bias)), *((weight, cell.value) for weight, cell in cells)])
        pieces: dict[int, Sum] = defaultdict(dict)
        for product, weight in value.items():
            if plain(product) in self.copied_in:
                pieces[self.copied_in[plain(product)]][product] = weight
        for stage in pieces.values():
            if len(stage) > 1 and len(scales := set(stage.values())) == 1:
                whole = variable(self.algebra.named(dict.fromkeys(stage, 1.0)))
                value = combined([(1.0, value), (-1.0, stage), (scales.pop(), whole)])
        return _cell(value, (cell.sources for _, cell in cells))

    def _at(self, column: int, position: int) -> _Cell:
        """What was last written there, or else encoding (6)."""
        if (column, position) in self.stream:
            return self.stream[column, position]
        block, slot = self.block, column % self.block.width
        if slot < block.d_token and position < len(self.tokens) and (name := self.tokens[position][slot]) is not None:
            return _Cell(variable(name), frozenset([name]))
        return _Cell(constant(float(slot in (block.one, block.one_hot(position), block.b))))


def _contenders(scores: dict[int, _Cell]) -> dict[int, _Cell]:
    """Of scores that differ by a constant, only the first of the highest can win."""
    best: dict[frozenset, int] = {}
    for j, (score, _) in scores.items():
        rest = frozenset(varying(score).items())
        if rest not in best or score.get((), 0.0) > scores[best[rest]].value.get((), 0.0):
            best[rest] = j
    return {j: scores[j] for j in sorted(best.values())}
