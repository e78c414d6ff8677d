"""From pooled terms to an encoder's first layers, which compute them exactly. docs/pooling.md has the constructions.

- Two hidden units put cos and sin of 2 pi (j + 1/4) / l at each position j. A head with these as its key, and their
  rotation as its query, has its best score of exactly 1 a fixed number of places on: it shifts its values.
- A third row of query and key adds y - 1 to every score, and so multiplies the values by y.
- A head whose query is 1 gives its key's maximum, times the value there. With the key raised by 1 it gives that value
  once more, so the difference of two heads is the value at the argmax.
- Hard attention cannot average. A sum of 2m neighbours is that of m plus its shift by m, so a sum takes log2(l) layers.

Each part goes into the first layer in which all that it reads is ready. A term is then right at position 0.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from itertools import count

from pipeline.core import NO_LIMIT
from pipeline.encoder import Block, Coordinate
from pipeline.splines._packing import SPARE_D_V, Writes
from pipeline.splines._pooled import MASK, Filter, Pool, Pooled, Tap

Form = dict[int, float]
"""A linear form in the columns of the residual stream."""

_SHARED_FROM = 3  # taps, from which a filter that is read several times gets a column


def add(total: Form, form: Form, scale: float = 1.0) -> Form:
    for column, weight in form.items():
        total[column] = total.get(column, 0.0) + scale * weight
    return total


class Pooling:
    """The weights that compute some terms, each under the number of its variable. They have yet to be packed."""

    def __init__(self, seq_len: int, d_token: int, terms: Mapping[int, Pooled] | None = None) -> None:
        self.seq_len, self.terms, self.block = seq_len, terms or {}, Block(max(seq_len, 2), d_token)
        self.entries: dict[Coordinate, float] = {}
        self.n_units: Counter[int] = Counter()  # in each layer
        self._one = {self.block.one: 1.0}
        self._heads = count(NO_LIMIT)  # above those of the stages
        self._ready: dict[int, int] = {}  # the step that writes a column: 2r for layer r's heads, 2r + 1 for its units
        self._shifts: dict[tuple[int, int], tuple[int, count]] = {}  # by layer and offset: the head, and its next row
        self._columns: dict[object, Form] = {}  # what has been computed
        self._n_reads = Counter(_direction(one.weights)[0] for term in self.terms.values() for one in term.filters())
        self.forms = {variable: self._pooled(term) for variable, term in self.terms.items()}

    def only(self, variables: Collection[int]) -> "Pooling":
        kept = {variable: term for variable, term in self.terms.items() if variable in variables}
        return self if len(kept) == len(self.terms) else Pooling(self.seq_len, self.block.d_token, kept)

    @property
    def last_layer(self) -> int:
        """That of its last heads, whose hidden units are free."""
        return max(self._ready.values(), default=0) // 2

    @property
    def d_k(self) -> int:
        return 3 if any(term.products for term in self.terms.values()) else 2

    @cached_property
    def writes(self) -> Writes:
        return Writes.of(self.entries)

    def _pooled(self, term: Pooled) -> Form:
        function, mask = self._function(term), self._mask(term)
        if term.pool is Pool.sum:
            if mask:  # the function less its negative, each as a hinge that the mask turns off
                function = self._units([(sign, add(add({}, function, sign), mask, -MASK)) for sign in (1.0, -1.0)])
            return self._sum(function)
        key = add(function, mask, -MASK)
        if term.pool is Pool.max:
            return self._at_the_largest(key, self._one)
        value = self._filtered(term.value)
        return add(self._at_the_largest(add(dict(key), self._one), value), self._at_the_largest(key, value), -1.0)

    def _function(self, term: Pooled) -> Form:
        function = self._filtered(term.linear)
        if term.hinges:
            add(function, self._units([(coefficient, self._filtered(hinge)) for coefficient, hinge in term.hinges]))
        for first, second in term.products:
            factor, value = self._filtered(first), self._filtered(second)
            layer, head = self._layer_for_heads(factor, value, *self._code), next(self._heads)
            self._aim(layer, head, offset=0)
            self._write("W_Q", (layer, head, 2), add(factor, self._one, -1.0))
            self._write("W_K", (layer, head, 2), self._one)
            add(function, self._output(layer, head, 0, value))
        return function

    def _mask(self, term: Pooled) -> Form:
        """0 where a window counts, and at least 1 elsewhere."""
        (low, high), l, hinges = term.reach, self.seq_len, []
        if (key := ("mask", low, high, term.wraps, term.padding)) in self._columns:
            return self._columns[key]
        if high > low and not term.wraps:
            # The positions that count are an arc of the circle: those within some angle of its middle.
            middle, half = _angle((l - 1 - high - low) / 2, l), (l - 1 - high + low) * math.pi / l
            inside, outside = math.cos(half), math.cos(half + 2 * math.pi / l)
            nearness = add(add({}, self._code[0], math.cos(middle)), self._code[1], math.sin(middle))
            scale = 2 / (inside - outside)
            hinges.append((1.0, add({self.block.one: scale * (inside + outside) / 2}, nearness, -scale)))
        if padding := term.padding:
            at_the_end = tuple((tap._replace(offset=high), 2 * weight) for tap, weight in padding.weights)
            # The first window always counts, so that a sequence shorter than it still has a maximum.
            hinges.append(
                (1.0, self._filtered(Filter(at_the_end, 2 * padding.bias - 1)) | {self.block.one_hot(-low): -2.0})
            )
        return self._columns.setdefault(key, self._units(hinges) if hinges else {})

    def _filtered(self, one: Filter) -> Form:
        (direction, scale), form = _direction(one.weights), Form()
        if len(direction) < _SHARED_FROM or self._n_reads[direction] < 2:
            for tap, weight in one.weights:
                add(form, self._input(tap), weight)
        else:
            if direction not in self._columns:
                whole = {column: weight for tap, weight in direction for column in self._input(tap)}
                self._columns[direction] = self._shifted(whole, 0)
            add(form, self._columns[direction], scale)
        return add(form, self._one, one.bias) if one.bias else form

    def _input(self, tap: Tap) -> Form:
        if tap not in self._columns:
            own = {tap.channel: 1.0}
            self._columns[tap] = self._shifted(own, tap.offset) if tap.offset else own
        return self._columns[tap]

    def _sum(self, function: Form) -> Form:
        """By the binary digits of l: each doubles the number of positions that are summed, and a 1 adds one more."""
        total, length = function, 1
        for digit in f"{self.seq_len:b}"[1:]:
            total = add(add({}, total), self._shifted(total, length))
            if digit == "1":
                add(total, self._shifted(function, 2 * length))
            length = 2 * length + int(digit)
        return total

    @cached_property
    def _code(self) -> tuple[Form, Form]:
        """The cosine and the sine of each position. A unit is never negative, so each is raised by 2 in between."""
        code = []
        for wave in (math.cos, math.sin):
            raised = {self.block.one_hot(j): wave(_angle(j, self.seq_len)) + 2 for j in range(self.seq_len)}
            code.append(form := self._units([(1.0, raised)]))
            self.entries["b_2", (0, *form)] = -2.0
        return code[0], code[1]

    def _shifted(self, value: Form, offset: int) -> Form:
        """At each position, the value of `offset` places on. One head shifts all that its layer needs."""
        layer = self._layer_for_heads(value, *self._code)
        if (layer, offset) not in self._shifts:
            self._shifts[layer, offset] = (head := next(self._heads)), count()
            self._aim(layer, head, offset)
        head, rows = self._shifts[layer, offset]
        return self._output(layer, head, next(rows), value)

    def _aim(self, layer: int, head: int, offset: int) -> None:
        (cosine, sine), turn = self._code, 2 * math.pi * offset / self.seq_len
        for row, (own, other, sign) in enumerate([(cosine, sine, -1), (sine, cosine, 1)]):
            query = add(add({}, own, math.cos(turn)), other, sign * math.sin(turn))
            self._write("W_Q", (layer, head, row), {c: weight for c, weight in query.items() if abs(weight) > 1e-15})
            self._write("W_K", (layer, head, row), own)

    def _at_the_largest(self, key: Form, value: Form) -> Form:
        layer, head = self._layer_for_heads(key, value), next(self._heads)
        self._write("W_Q", (layer, head, 0), self._one)
        self._write("W_K", (layer, head, 0), key)
        return self._output(layer, head, 0, value)

    def _output(self, layer: int, head: int, row: int, value: Form) -> Form:
        self._write("W_V", (layer, head, row), value)
        self._ready[column := head * SPARE_D_V + row] = 2 * layer
        return {column: 1.0}

    def _units(self, hinges: list[tuple[float, Form]]) -> Form:
        """The sum of these hinges, each times its coefficient, in one new column."""
        layer, column = (self._step_of(*(form for _, form in hinges)) + 1) // 2, next(self._heads) * SPARE_D_V
        for coefficient, form in hinges:
            unit, weights = self.n_units[layer], dict(form)
            self.n_units[layer] += 1
            if bias := weights.pop(self.block.one, 0.0):
                self.entries["b_1", (layer, unit)] = bias
            self._write("W_1", (layer, unit), weights)
            self.entries["W_2", (layer, column, unit)] = coefficient
        self._ready[column] = 2 * layer + 1
        return {column: 1.0}

    def _layer_for_heads(self, *reads: Form) -> int:
        return self._step_of(*reads) // 2 + 1

    def _step_of(self, *reads: Form) -> int:
        return max((self._ready.get(column, -1) for form in reads for column in form), default=-1)

    def _write(self, name: str, row: tuple[int, ...], form: Form) -> None:
        self.entries |= {(name, (*row, column)): weight for column, weight in form.items()}


def _angle(position: float, seq_len: int) -> float:
    """The quarter keeps every cosine and sine from 0 and 1."""
    return 2 * math.pi * (position + 0.25) / seq_len


@lru_cache(maxsize=1024)
def _direction(weights: tuple[tuple[Tap, float], ...]) -> tuple[tuple[tuple[Tap, float], ...], float]:
    """With a positive first one, and the sign that gives them back."""
    sign = -1.0 if weights and weights[0][1] < 0 else 1.0
    return tuple((tap, sign * weight) for tap, weight in weights), sign
