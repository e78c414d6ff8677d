"""From an encoder's first layers back to its pooled terms: the inverse of `_pooling`.

A stage's head has a one-hot as its key, so pooling ends with the last head that has none. The layers up to there are
matched with the constructions of `_pooling`, and run on a few sequences to see that the terms found are right.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pipeline.encoder import Block, SparseWeights
from pipeline.splines._pooled import MASK, Filter, Pool, Pooled, Tap
from pipeline.splines._pooling import Form, add

_N_PROBES = 4
_CLOSE = 1e-7  # relative, between a term and the encoder's value for it
_CANCELLED = 1e-12  # relative: what rounding leaves of a weight when a term is taken out of a form

_Matrices = dict[tuple[str, tuple[int, ...]], dict[int, Form]]
"""The rows of each matrix, by its array's name and its place in that array."""


class Unpooled(NamedTuple):
    """An encoder in two parts. `stages` computes its f, if each term is put in its column at position 0."""

    terms: dict[int, Pooled]
    stages: SparseWeights


class _NotPoolingError(Exception):
    """The weights are not those of `_pooling`."""


def unpooled(weights: SparseWeights, d_token: int) -> Unpooled | None:
    """None for an encoder that does not begin with pooled terms."""
    block = Block(weights.architecture.seq_len, d_token)
    keys = weights.indices["W_K"]
    by_position = keys[(keys[:, 3] >= block.one_hot(0)) & (keys[:, 3] < block.a)]
    by_content = set(map(tuple, keys[:, :2].tolist())) - set(map(tuple, by_position[:, :2].tolist()))
    if not by_content:
        return None
    last, entries = max(by_content)[0], dict(zip(weights.coordinates(), weights.values.tolist(), strict=True))
    first: _Matrices = defaultdict(lambda: defaultdict(dict))
    readers: dict[tuple[str, tuple[int, ...]], Form] = defaultdict(dict)
    rest = {}
    for (name, index), weight in entries.items():
        if name not in ("w", "b") and index[0] < last + (name in ("W_Q", "W_K", "W_V")):
            *matrix, row, column = (*index, block.one) if name in ("b_1", "b_2") else index
            first[name, tuple(matrix)][row][column] = weight
        elif name in ("W_Q", "W_K", "W_V", "W_1", "w"):
            readers[name, index[:-1]][index[-1]] = weight
        else:
            rest[name, index] = weight
    try:
        layers = _Layers(first, block, weights.architecture.d_v)
        found = list(_Reader(layers).terms({column for form in readers.values() for column in form}))
        _check(found, layers)
        for (name, place), form in readers.items():
            rest |= {(name, (*place, column)): weight for column, weight in _in_terms(form, found, layers).items()}
    except _NotPoolingError:
        return None
    written = {index[1] for name, index in rest if name in ("W_2", "b_2")}
    written |= {index[1] * weights.architecture.d_v + index[2] for name, index in rest if name == "W_V"}
    if written & layers.written.keys():
        return None
    return Unpooled({one.column: one.term for one in found}, SparseWeights.from_entries(weights.architecture, rest))


class _Head(NamedTuple):
    """One row of a head's values."""

    queries: dict[int, Form]
    keys: dict[int, Form]
    value: Form


class _Units(NamedTuple):
    hinges: list[tuple[float, Form]]
    bias: float


class _Layers:
    """What writes each column, in the order in which the encoder does."""

    def __init__(self, matrices: _Matrices, block: Block, d_v: int) -> None:
        self.block = block
        self.written: dict[int, _Head | _Units] = {}
        for layer in sorted({place[0] for _, place in matrices}):
            step: dict[int, _Head | _Units] = {}
            for place in sorted(place for name, place in matrices if name == "W_V" and place[0] == layer):
                for row, value in matrices["W_V", place].items():
                    step[place[1] * d_v + row] = _Head(matrices["W_Q", place], matrices["W_K", place], value)
            self._add(step)
            first, bias, second, last = (matrices[name, (layer,)] for name in ("W_1", "b_1", "W_2", "b_2"))
            step = {}
            for column in sorted(second.keys() | last.keys()):
                hinges = [(weight, add(dict(first[unit]), bias[unit])) for unit, weight in second[column].items()]
                step[column] = _Units(hinges, last[column].get(block.one, 0.0))
            self._add(step)

    def _add(self, step: dict[int, _Head | _Units]) -> None:
        if any(column in self.written or not self.is_work_slot(column) for column in step):
            raise _NotPoolingError
        self.written |= step

    def is_work_slot(self, column: int) -> bool:
        return column % self.block.width in (self.block.a, self.block.c)


class _Run:
    """The layers on some sequences. An array [sample, position] has length 1 on an axis where it is constant."""

    def __init__(self, layers: _Layers, x: np.ndarray) -> None:
        self.block, self.x = layers.block, x
        self.stream: dict[int, np.ndarray] = {}
        chosen: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by head, which may write many columns
        for column, writer in layers.written.items():
            if isinstance(writer, _Units):
                hinges = (weight * np.maximum(self.read(form), 0) for weight, form in writer.hinges)
                self.stream[column] = sum(hinges, np.full((1, 1), writer.bias))
                continue
            if id(writer.keys) not in chosen:
                scores = self.scores(writer)
                chosen[id(writer.keys)] = scores.max(axis=2), scores.argmax(axis=2)
            best, places = chosen[id(writer.keys)]
            values = self.read(writer.value) + np.zeros(self.block.seq_len)
            self.stream[column] = best * np.take_along_axis(values, places, axis=1)

    def scores(self, head: _Head) -> np.ndarray:
        rows = head.queries.keys() & head.keys.keys()
        products = (self.read(head.queries[row])[:, :, None] * self.read(head.keys[row])[:, None] for row in rows)
        return sum(products, np.zeros((1, 1, 1)))

    def read(self, form: Form) -> np.ndarray:
        return sum((weight * self._column(column) for column, weight in form.items()), np.zeros((1, 1)))

    def _column(self, column: int) -> np.ndarray:
        block, slot = self.block, column % self.block.width
        if column in self.stream:
            return self.stream[column]
        if slot < block.d_token:
            return self.x[:, :, slot]
        if block.one < slot < block.a:
            return np.eye(1, block.seq_len, slot - block.one_hot(0))
        return np.full((1, 1), float(slot in (block.one, block.b)))


class _Found(NamedTuple):
    term: Pooled
    form: Form  # its value, at position 0
    column: int  # of that form, with weight 1, and in no form that is found later


class _Reader:
    def __init__(self, layers: _Layers) -> None:
        self.layers, self.block, self.one = layers, layers.block, {layers.block.one: 1.0}
        # With two sequences, an array's shape tells whether it depends on position alone.
        self.run = _Run(layers, np.zeros((2, self.block.seq_len, self.block.d_token)))
        self.heads = {column: head for column, head in layers.written.items() if isinstance(head, _Head)}
        self.offsets = {column: self._offset(head) for column, head in self.heads.items() if set(head.keys) == {0, 1}}
        self._cached_taps = cache(self._taps)  # many hinges read each filter

    def terms(self, read: set[int]) -> Iterator[_Found]:
        """Those that make up these columns, from the last layer to the first."""
        heads = {column: head for column, head in reversed(self.heads.items()) if column in read}
        shifts = {(self.offsets[c], frozenset(head.value.items())): c for c, head in heads.items() if c in self.offsets}
        selections = defaultdict(list)
        for column, head in heads.items():
            if head.queries == {0: self.one} and head.value == self.one:
                yield _Found(self._term(Pool.max, head.keys.get(0, {})), {column: 1.0}, column)
            elif head.queries == {0: self.one}:
                key = head.keys.get(0, {})
                rest = frozenset(item for item in key.items() if item[0] != self.block.one)
                selections[rest, frozenset(head.value.items())].append((key.get(self.block.one, 0.0), column))
            elif self.offsets.get(column) == 1 and (found := self._sum(column, shifts)):
                yield found
        for pair in selections.values():
            if len(pair) != 2:
                raise _NotPoolingError
            (_, plain), (_, raised) = sorted(pair)
            term = self._term(Pool.select, heads[plain].keys.get(0, {}), heads[plain].value)
            yield _Found(term, {raised: 1.0, plain: -1.0}, raised)

    def _offset(self, head: _Head) -> int:
        first_position = (self.run.read(head.queries.get(r, {}))[0, 0] * self.run.read(head.keys[r])[0] for r in (0, 1))
        return int(np.argmax(sum(first_position)))

    def _sum(self, first: int, shifts: dict[tuple[int, frozenset], int]) -> _Found | None:
        """The sum that begins with this shift by 1, if the other shifts of `Pooling._sum` are there."""
        function = self.heads[first].value
        total, length, column = dict(function), 1, first
        for digit in f"{self.block.seq_len:b}"[1:]:
            for offset, value in [(length, total), (2 * length, function)][: 1 + int(digit)]:
                if (column := first if offset == 1 else shifts.get((offset, frozenset(value.items())), -1)) < 0:
                    return None
                add(total, {column: 1.0})
            length = 2 * length + int(digit)
        units = self.layers.written.get(next(iter(function)))
        if isinstance(units, _Units) and units.hinges and self._mask_in(units.hinges[0][1]):
            function = units.hinges[0][1]
        return _Found(self._term(Pool.sum, function), total, column)

    def _mask_in(self, form: Form) -> Form:
        written = self.layers.written
        return {c: weight for c, weight in form.items() if weight == -MASK and isinstance(written.get(c), _Units)}

    def _term(self, pool: Pool, function: Form, value: Form | None = None) -> Pooled:
        mask, l = self._mask_in(function), self.block.seq_len
        low, high, padding = self._windows(mask)
        function = {column: weight for column, weight in function.items() if column not in mask}
        # A head's offset is known only up to a multiple of l.
        term = self._unmasked(pool, function, value or {}, l - 1 if high is None else high)
        if (
            high is None
            and (last := _tidiest_end({tap.offset for one in term.filters() for tap, _ in one.weights}, l))
            < term.reach[1]
        ):
            term = self._unmasked(pool, function, value or {}, last)
        # A tap whose weight is zero is not in the encoder, but it still decides which windows count.
        ends = tuple((Tap(end, 0), 0.0) for end in (low, high) if end and end not in term.reach)
        term = term._replace(linear=Filter(term.linear.weights + ends, term.linear.bias), padding=padding)
        return term._replace(wraps=low is None and term.reach != (0, 0))

    def _unmasked(self, pool: Pool, function: Form, value: Form, last: int) -> Pooled:
        linear, hinges, products = Form(), [], []
        for column, weight in function.items():
            writer = self.layers.written.get(column)
            if isinstance(writer, _Units):
                hinges += [(weight * coefficient, self._filter(one, last)) for coefficient, one in writer.hinges]
            elif writer and 2 in writer.queries:
                factor = self._filter(add(dict(writer.queries[2]), self.one), last)
                products.append((factor.scaled(weight), self._filter(writer.value, last)))
            else:
                linear[column] = weight
        return Pooled(pool, self._filter(linear, last), tuple(hinges), tuple(products), self._filter(value, last))

    def _windows(self, mask: Form) -> tuple[int | None, int | None, Filter | None]:
        """The least and the greatest offset, as far as the mask tells them, and the filter that finds padding."""
        low = high = padding = None
        l = self.block.seq_len
        for units in (self.layers.written[column] for column in mask):
            assert isinstance(units, _Units)
            for _, form in units.hinges:
                values = self.run.read(form)
                if len(values) == 1 and len(inside := np.flatnonzero(values[0] <= 0)):
                    low, high = -int(inside[0]), l - 1 - int(inside[-1])
                    continue
                form = {column: weight for column, weight in form.items() if not self.block.one < column < self.block.a}
                if (at_the_end := self._filter(form, l - 1).scaled(0.5, 0.5)).weights:
                    high = at_the_end.weights[0][0].offset
                    padding = Filter(tuple((Tap(0, tap.channel), w) for tap, w in at_the_end.weights), at_the_end.bias)
        return low, high, padding

    def _filter(self, form: Form, last: int) -> Filter:
        """With offsets of at most `last`."""
        taps = self._cached_taps(tuple(item for item in form.items() if item[0] != self.block.one), last)
        return Filter(taps, form.get(self.block.one, 0.0))

    def _taps(self, form: tuple[tuple[int, float], ...], last: int) -> tuple[tuple[Tap, float], ...]:
        """A column may be a shift of a sum of shifts of the inputs, but goes no deeper."""
        weights: dict[Tap, float] = defaultdict(float)
        pending = [(column, weight, 0, 0) for column, weight in form]
        for column, weight, offset, depth in pending:
            if column in self.offsets and depth < 2:
                moved, value = offset + self.offsets[column], self.heads[column].value
                pending += [(inner, weight * scale, moved, depth + 1) for inner, scale in value.items()]
            elif column < self.block.d_token:
                weights[Tap(last - (last - offset) % self.block.seq_len, column)] += weight
            elif column in self.layers.written or not self.layers.is_work_slot(column):
                raise _NotPoolingError
        return tuple(sorted(weights.items()))


def _tidiest_end(offsets: set[int], seq_len: int) -> int:
    """Where to cut the circle of offsets, so that a window is evenly spaced if it can be, and then short."""

    def untidiness(last: int) -> tuple[int, int]:
        gaps = np.diff(sorted(offset - seq_len * (offset > last) for offset in offsets | {0}))
        return len(set(gaps)), gaps.sum()

    return min(sorted(offsets | {0}, reverse=True), key=untidiness)


def _in_terms(form: Form, found: list[_Found], layers: _Layers) -> Form:
    """The same form at position 0, with each term's column standing for the whole term."""
    left, terms = dict(form), Form()
    sizes = {column: abs(weight) for column, weight in form.items()}
    for _, own, column in found if form.keys() & layers.written.keys() else ():
        if abs(weight := left.get(column, 0.0)) > _CANCELLED * sizes.get(column, 0.0):
            terms[column] = weight
            add(left, own, -weight)
            add(sizes, {other: abs(weight * scale) for other, scale in own.items()})
    left = {column: weight for column, weight in left.items() if abs(weight) > _CANCELLED * sizes[column]}
    if left.keys() & layers.written.keys():
        raise _NotPoolingError
    return left | terms


def _check(found: list[_Found], layers: _Layers) -> None:
    l, rng = layers.block.seq_len, np.random.default_rng(0)
    x = rng.uniform(-1, 1, (_N_PROBES, l, layers.block.d_token))
    padded = [one.term for one in found if one.term.padding]
    is_padding = np.arange(l) >= np.linspace(1, l, _N_PROBES).round()[:, None]
    for padding in dict.fromkeys(term.padding for term in padded):
        assert padding
        tap, weight = padding.weights[0]
        x[:, :, tap.channel] += (is_padding - _response(padding, x)) / weight
    run, unbiased = _Run(layers, x), cache(lambda weights: _response(Filter(weights), x))
    for term, form, _ in found:
        if not np.allclose(
            run.read(form)[:, 0], _values(term, lambda one: unbiased(one.weights) + one.bias), rtol=_CLOSE, atol=_CLOSE
        ):
            raise _NotPoolingError


def _response(one: Filter, x: np.ndarray) -> np.ndarray:
    positions = np.arange(x.shape[1])
    taps = (weight * x[:, (positions + offset) % x.shape[1], channel] for (offset, channel), weight in one.weights)
    return sum(taps, np.full(x.shape[:2], one.bias))


def _values(term: Pooled, response: Callable[[Filter], np.ndarray]) -> np.ndarray:
    function = response(term.linear)
    function += sum(coefficient * np.maximum(response(hinge), 0) for coefficient, hinge in term.hinges)
    function += sum(response(first) * response(second) for first, second in term.products)
    (low, high), t = term.reach, np.arange(function.shape[1])
    counts = term.wraps | ((t >= -low) & (t < len(t) - high))
    if term.padding:
        counts = counts & (np.roll(response(term.padding), -high, axis=1) < 0.5) | (t == -low)
    if term.pool is Pool.sum:
        return (function * counts).sum(axis=1)
    best = np.where(counts, function, -np.inf).argmax(axis=1)
    return (function if term.pool is Pool.max else response(term.value))[np.arange(len(best)), best]
