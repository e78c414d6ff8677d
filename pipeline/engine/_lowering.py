"""From the places of the nonzero weights to a graph: one node for each row of a matrix that has any.

All layers are lowered at once, by array operations, because a trainer that moves its support lowers often.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from pipeline.core import InputError
from pipeline.encoder import Block, SparseWeights
from pipeline.engine._graph import (
    EVERYWHERE,
    FIRST_INPUT,
    GIVEN,
    LONGEST_SHORT,
    MATCH,
    ONE,
    PICK,
    RELU,
    SUM,
    UNIT,
    ZERO,
    Graph,
    table,
    terms_of,
)

# The steps of a layer, in order. Only the first layer encodes, and the readout is in a layer after the last.
_ENCODE, _PROJECT, _MATCH, _SCORE, _ATTEND, _HIDDEN, _OUTPUT = _STEPS = range(1, 8)

_MOST_PLACES = 2**57  # a time and a column share one 64-bit key
_BIAS = -1


def lower(weights: SparseWeights, block: Block) -> Graph:
    """Its output is each position's share of f. It depends on the support alone, not on the values."""
    lowering = _Lowering(weights, block)
    lowering.attention()
    lowering.feed_forward()
    return lowering.read_out()


class _Entries(NamedTuple):
    """The nonzeros of one array, with the heads of a layer stacked into one matrix."""

    layer: Array
    row: Array
    column: Array  # _BIAS in a vector of biases
    weight: Array

    def __or__(self, other: "_Entries") -> "_Entries":
        return _Entries(*map(np.concatenate, zip(self, other, strict=True)))


def _entries_of(weights: SparseWeights) -> dict[str, _Entries]:
    entries, first = {}, UNIT + 1
    for name, shape in weights.architecture.shapes.items():
        index = list(weights.indices[name].astype(np.int64, copy=False).T)
        count = len(weights.indices[name])
        if name in ("W_Q", "W_K", "W_V"):
            index[1:3] = [index[1] * shape[2] + index[2]]
        if name in ("w", "b"):  # the readout has a row for each position, and its bias joins the first
            index = [np.full(count, weights.architecture.n_layers), *(index or [np.zeros(count, np.int64)])]
        if name.startswith("b"):
            index.append(np.full(count, _BIAS))
        entries[name] = _Entries(index[0], index[1], index[2], np.arange(first, first + count))
        first += count
    return entries


class _Rows(NamedTuple):
    """The nodes that stand for some rows of one matrix in each layer, sorted by layer and row."""

    layer: Array
    row: Array
    node: Array
    span: int

    def find(self, layer: Array, row: Array) -> Array:
        """A row without nonzeros computes zero."""
        keys, wanted = np.append(self.layer * self.span + self.row, -1), layer * self.span + row
        place = np.searchsorted(keys[:-1], wanted)
        return np.where(keys[place] == wanted, np.append(self.node, ZERO)[place], ZERO)


class _Lowering:
    """Until all writes to the residual stream are known, a read of it is noted as ~column, a negative number."""

    def __init__(self, weights: SparseWeights, block: Block) -> None:
        self.shape, self.block, self.entries = weights.architecture, block, _entries_of(weights)
        self.span = max(self.shape.d_model, self.shape.n_heads * self.shape.d_k, self.shape.d_ff, block.seq_len)
        if self.span * (self.shape.n_layers + 1) > _MOST_PLACES:
            raise InputError(f"an encoder with {self.shape} is too large to index; keep N * d_model below 2**56")
        self.inputs = FIRST_INPUT + np.arange(block.d_token)
        self.n_nodes = FIRST_INPUT + block.d_token
        self.nodes = [table(np.zeros(self.n_nodes, np.int64), GIVEN, ZERO, ZERO)]
        self.terms: list[Array] = []
        self.writes: list[_Rows] = []
        one_hots, self.one_hots = self._rows(np.zeros(block.seq_len, np.int64), np.arange(block.seq_len))
        self._define(one_hots, _ENCODE, SUM, terms_of(one_hots.node, ONE, position=one_hots.row))

    def attention(self) -> None:
        """Eqs. (9)-(15)."""
        queries, keys, values = (self._linear(self.entries[name], _PROJECT, SUM) for name in ("W_Q", "W_K", "W_V"))
        query_head, value_head = queries.row // self.shape.d_k, values.row // self.shape.d_v
        pairs = queries.node, keys.find(queries.layer, queries.row)

        winners, winner = self._rows(queries.layer, query_head)
        self._define(winners, _MATCH, MATCH, terms_of(winner, *pairs))
        scores, score = self._rows(queries.layer, query_head)
        self._define(scores, _SCORE, PICK, terms_of(score, *pairs), guide=winners.node)

        attended, _ = self._rows(values.layer, values.row)
        terms = terms_of(attended.node, scores.find(values.layer, value_head), values.node)
        self._define(attended, _ATTEND, PICK, terms, base=~attended.row, guide=winners.find(values.layer, value_head))
        self.writes.append(attended)

    def feed_forward(self) -> None:
        """Eq. (17)."""
        hidden = self._linear(self.entries["W_1"] | self.entries["b_1"], _HIDDEN, RELU)
        layer, column, unit, weight = self.entries["W_2"] | self.entries["b_2"]
        outputs, output = self._rows(layer, column)
        source = np.where(unit == _BIAS, ONE, hidden.find(layer, unit))
        self._define(outputs, _OUTPUT, SUM, terms_of(output, source, weight=weight), base=~outputs.row)
        self.writes.append(outputs)

    def read_out(self) -> Graph:
        """Row j of `w` counts at position j alone."""
        entries = self.entries["w"] | self.entries["b"]
        shares, _ = self._rows(np.array([self.shape.n_layers]), np.array([0]))
        self._define(shares, _PROJECT, SUM, _reads(shares.node, entries, position=entries.row))

        nodes, terms = np.hstack(self.nodes), np.hstack(self.terms)
        (time, _, base, _), (node, left, _, _, _) = nodes, terms
        base[base < 0] = self._stream(time, time[base < 0], ~base[base < 0])
        left[left < 0] = self._stream(time, time[node[left < 0]], ~left[left < 0])
        if self.block.seq_len > LONGEST_SHORT:
            self._place_one_hots(terms)
        return Graph(nodes, terms, self.inputs, shares.node, self.block.seq_len)

    def _place_one_hots(self, terms: Array) -> None:
        """A weight on a one-hot that nothing has written to is a weight on ONE, at that position."""
        _, left, _, _, position = terms
        reads = np.flatnonzero((left >= self.one_hots[0]) & (left <= self.one_hots[-1]))
        hot = left[reads] - self.one_hots[0]
        left[reads] = np.where((position[reads] == EVERYWHERE) | (position[reads] == hot), ONE, ZERO)
        position[reads] = hot

    def _rows(self, layer: Array, row: Array) -> tuple[_Rows, Array]:
        """New nodes for the distinct rows, and the node of each entry. `_define` must follow."""
        keys, place = np.unique(layer * self.span + row, return_inverse=True)
        node = self.n_nodes + np.arange(len(keys))
        self.n_nodes += len(keys)
        return _Rows(keys // self.span, keys % self.span, node, self.span), node[place]

    def _define(
        self, rows: _Rows, step: int, kind: int, terms: Array, base: Array | int = ZERO, guide: Array | int = ZERO
    ) -> None:
        self.nodes.append(table(rows.layer * len(_STEPS) + step, kind, base, guide))
        self.terms.append(terms)

    def _linear(self, entries: _Entries, step: int, kind: int) -> _Rows:
        rows, node = self._rows(entries.layer, entries.row)
        self._define(rows, step, kind, _reads(node, entries))
        return rows

    def _stream(self, time: Array, when: Array, column: Array) -> Array:
        """The last node written to each column before `when`. Untouched copies of the input block are all one."""
        block, end = self.block, time.max() + 1
        encoding = np.array([*self.inputs, ONE, *self.one_hots, ZERO, ONE, ZERO])
        # A write to no column stands first, so that every read finds some write before it.
        writers = np.concatenate([[ZERO], *(rows.node for rows in self.writes)])
        written = np.concatenate([[-1], *(rows.row for rows in self.writes)])
        keys = written * end + time[writers]
        order = np.argsort(keys)
        last = order[np.searchsorted(keys[order], column * end + when) - 1]
        return np.where(written[last] == column, writers[last], encoding[column % block.width])


def _reads(node: Array, entries: _Entries, position: Array | int = EVERYWHERE) -> Array:
    """The terms of rows that read the residual stream."""
    return terms_of(node, np.where(entries.column == _BIAS, ONE, ~entries.column), ONE, entries.weight, position)
