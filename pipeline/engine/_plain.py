"""Encoders as a list of plain array operations, which NumPy runs here and which other runtimes can be given.

That is several times slower than the kernels, but it needs neither Numba nor PyTorch, and so starts at once.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from pipeline.encoder import Block, SparseWeights
from pipeline.engine._graph import EVERYWHERE, FIRST_INPUT, MATCH, ONE, PICK, RELU, ZERO, Graph
from pipeline.engine._lowering import lower

Kind = Literal["input", "constant", "sum", "relu", "product", "argmax", "by_sign", "match", "take"]

_NUMBERS_AT_ONCE = 2**24


class Operation(NamedTuple):
    """Its value has a row for each sample and a column for each position. Where all are equal, it has only one.

    input      column `numbers[0]` of the tokens
    constant   `numbers`
    sum        of the operands, each times its one of `numbers`
    relu       of the operand
    product    of two operands
    argmax     the first position at which the operand is largest
    by_sign    the second operand where the first is positive, the third where it is negative, and else 0
    match      for each i, the first j with the highest sum of query[i] * key[j]; queries and keys alternate
    take       the first operand, at the positions that the second names
    """

    kind: Kind
    operands: tuple[int, ...] = ()  # places of earlier operations
    numbers: tuple[float, ...] = ()


class PlainProgram(NamedTuple):
    operations: list[Operation]
    outputs: list[int]  # for each encoder, the place of its f
    block: Block

    @classmethod
    def of(cls, encoders: Sequence[SparseWeights], block: Block) -> "PlainProgram":
        """What the encoders have in common is there once, and what needs no input is a constant."""
        builder = _Builder(block.seq_len)
        outputs = [builder.encoder(lower(weights, block), np.append(1.0, weights.values)) for weights in encoders]
        needed = set(outputs)
        for place in reversed(range(len(builder.operations))):
            needed.update(builder.operations[place].operands if place in needed else ())
        places = {old: new for new, old in enumerate(sorted(needed))}
        kept = (builder.operations[old] for old in places)
        operations = [one._replace(operands=tuple(map(places.__getitem__, one.operands))) for one in kept]
        return cls(operations, [places[output] for output in outputs], block)

    def __call__(self, x: Float[np.ndarray, "sample seq d_token"]) -> Float[np.ndarray, "sample encoder"]:
        """f(x), not clipped, in double precision."""
        step = max(1, _NUMBERS_AT_ONCE // self.block.seq_len // (len(self.operations) + self.block.seq_len))
        f = np.empty((len(x), len(self.outputs)))
        for start in range(0, len(x), step):
            columns = np.moveaxis(x[start : start + step], 2, 0).astype(float, order="C")
            values: list[np.ndarray] = []
            with np.errstate(over="ignore", invalid="ignore"):
                for one in self.operations:
                    is_input = one.kind == "input"
                    values.append(columns[int(one.numbers[0])] if is_input else _apply(one, values))
            for column, output in enumerate(self.outputs):
                f[start : start + step, column] = values[output][:, 0]
        return f


def _apply(operation: Operation, values: Sequence[np.ndarray] | dict[int, np.ndarray]) -> np.ndarray:
    operands = [values[place] for place in operation.operands]
    match operation.kind, operands:
        case "constant", []:
            return np.array([operation.numbers])
        case "sum", _:
            return np.asarray(sum(map(np.multiply, operation.numbers, operands)))
        case "relu", [x]:
            return np.maximum(x, 0)
        case "product", [x, y]:
            return x * y
        case "argmax", [x]:
            return x.argmax(axis=1, keepdims=True)
        case "by_sign", [sign, positive, negative]:
            return np.where(sign > 0, positive, np.where(sign < 0, negative, 0))
        case "match", _:
            scores = (
                query[:, :, None] * key[:, None] for query, key in zip(operands[::2], operands[1::2], strict=True)
            )
            return np.argmax(sum(scores), axis=2)
    x, positions = operands
    return np.take_along_axis(x, positions, axis=1)


class _Builder:
    def __init__(self, seq_len: int) -> None:
        self.operations: list[Operation] = []
        self._seq_len = seq_len
        self._places: dict[tuple[Operation, bool], int] = {}
        self._constants: dict[int, np.ndarray] = {}
        self._uniform: set[int] = set()  # the same at all positions
        self._zero, self._one = self._constant(np.zeros(1)), self._constant(np.ones(1))

    def encoder(self, graph: Graph, weights: np.ndarray) -> int:
        terms = defaultdict(list)
        for node, left, right, weight, position in graph.terms.T.tolist():
            terms[node].append((left, right, float(weights[weight]), position))
        (time, kind, base, guide), output = graph.nodes.tolist(), int(graph.outputs[0])
        by_time, needed = sorted(range(FIRST_INPUT + len(graph.inputs), len(time)), key=time.__getitem__), {output}
        for node in reversed(by_time):
            if node in needed:
                needed.update([base[node], guide[node]], *(term[:2] for term in terms[node]))
        place = {ZERO: self._zero, ONE: self._one}
        place |= {node: self._add("input", (), (column,)) for column, node in enumerate(graph.inputs.tolist())}
        for node in (one for one in by_time if one in needed and one != output):
            pairs = [(place[left], place[right]) for left, right, _, _ in terms[node]]
            if kind[node] == MATCH:
                place[node] = self._match(pairs)
            elif kind[node] == PICK:
                picked = (self._product(left, self._take(right, place[guide[node]])) for left, right in pairs)
                place[node] = self._sum([(one, 1.0) for one in (place[base[node]], *picked)])
            else:
                parts = [(self._at(place[left], position), weight) for left, _, weight, position in terms[node]]
                total = self._sum([(place[base[node]], 1.0), *parts])
                place[node] = self._add("relu", (total,)) if kind[node] == RELU else total
        read = ((place[left], self._constant(np.array([at])), weight) for left, _, weight, at in terms[output])
        return self._sum([(self._take(value, at), weight) for value, at, weight in read])

    def _at(self, value: int, position: int) -> int:
        """Zero at all other positions."""
        if position == EVERYWHERE:
            return value
        return self._product(value, self._constant(np.eye(1, self._seq_len, position)))

    def _sum(self, terms: list[tuple[int, float]]) -> int:
        fixed = sum((weight * self._constants[one] for one, weight in terms if one in self._constants), np.zeros(1))
        kept = [(one, weight) for one, weight in terms if one not in self._constants and weight]
        if (constant := self._constant(fixed)) != self._zero or not kept:
            kept.append((constant, 1.0))
        operands, weights = zip(*kept, strict=True)
        return operands[0] if weights == (1,) else self._add("sum", operands, weights)

    def _product(self, first: int, second: int) -> int:
        if self._zero in (first, second):
            return self._zero
        return second if first == self._one else first if second == self._one else self._add("product", (first, second))

    def _take(self, value: int, positions: int) -> int:
        if positions == self._zero:  # the graph's guide for a head without a query
            positions = self._constant(np.array([0]))
        return value if value in self._uniform else self._add("take", (value, positions))

    def _match(self, pairs: list[tuple[int, int]]) -> int:
        """Few heads need all pairs of positions compared."""
        pairs = [(query, key) for query, key in pairs if query != self._zero and key not in self._uniform]
        if not pairs:
            return self._zero
        if all(query in self._uniform for query, _ in pairs):
            return self._add("argmax", (self._sum([(self._product(*pair), 1.0) for pair in pairs]),))
        if pairs[1:]:
            return self._add("match", tuple(one for pair in pairs for one in pair))
        ((query, key),) = pairs
        ends = (self._add("argmax", (self._sum([(key, sign)]),)) for sign in (1.0, -1.0))
        return self._add("by_sign", (query, *ends))

    def _constant(self, values: np.ndarray) -> int:
        values = values.reshape(1, -1)
        values = values[:, :1] if (values == values[0, 0]).all() else values
        place = self._placed(Operation("constant", (), tuple(values[0].tolist())), values.size == 1)
        self._constants[place] = values
        return place

    def _add(self, kind: Kind, operands: tuple[int, ...], numbers: tuple[float, ...] = ()) -> int:
        operation = Operation(kind, operands, numbers)
        if operands and all(one in self._constants for one in operands):
            return self._constant(_apply(operation, self._constants))
        deciding = {"argmax": (), "take": operands[1:]}.get(kind, operands)
        return self._placed(operation, kind != "input" and self._uniform.issuperset(deciding))

    def _placed(self, operation: Operation, is_uniform: bool) -> int:
        """A position is not the number of the same value."""
        key = operation, any(isinstance(number, int) for number in operation.numbers[:1])
        if (place := self._places.setdefault(key, len(self.operations))) == len(self.operations):
            self.operations.append(operation)
            self._uniform.update([place] * is_uniform)
        return place
