"""Lowering: from the places of the nonzero weights to a flat program.

A register holds one column of the residual stream, or one query, key, score or hidden unit, at every
position. Each is written once. The first registers hold the encoding, so all untouched copies of the
input block share them; each instruction then fills the next register.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pipeline.encoder import Block, SparseWeights

# Registers: zeros, ones, then the l one-hots, then the d inputs.
ZERO, ONE, FIRST_ONE_HOT = 0, 1, 2

# Instructions. Their `form` is the sum of weight * register over their operands.
ADD = 0  # base + form
RELU = 1  # max(form, 0)
MATCH = 2  # the highest score, and its position; operands alternate between queries and keys
ATTEND = 3  # base + (the score of `match`) * (form at the position of `match`)

_NO_WEIGHT = -1

Operand = tuple[int, int]
"""A register, and the place in `SparseWeights.values` of the weight on it."""


class Program(NamedTuple):
    """Depends on the support alone, so it outlives any change of the values."""

    instructions: np.ndarray  # rows of (kind, base, match, first operand, end of operands)
    operands: np.ndarray  # rows of (register, weight)
    readout: np.ndarray  # rows of (register, weight, position)


class _Instruction(NamedTuple):
    kind: int
    operands: list[Operand]
    base: int = ZERO
    match: int = ZERO


def lower(weights: SparseWeights, block: Block) -> Program:
    support = _Support(weights)
    stream = _Stream(block)
    for layer in sorted(support.heads.keys() | support.outputs.keys()):
        # All heads read the same stream, so none of their results lands before the last has read.
        attended: dict[int, int] = {}
        for head, rows in support.heads[layer].items():
            attended |= stream.attend(rows, first_column=head * weights.architecture.d_v)
        stream.written |= attended
        stream.written |= stream.feed_forward(support.units[layer], support.outputs[layer])
    readout = [(stream.read(column), weight, position) for column, weight, position in support.readout]
    return _assemble(stream, [row for row in readout if row[0] != ZERO])


_Row = list[tuple[int | None, int]]
"""A row of a matrix as (column, weight) pairs. Its bias is the pair whose column is None."""


class _Support:
    """The coordinates, grouped into rows."""

    def __init__(self, weights: SparseWeights) -> None:
        self.heads: dict[int, dict[int, dict[tuple[str, int], _Row]]] = defaultdict(dict)
        self.units: dict[int, dict[int, _Row]] = defaultdict(lambda: defaultdict(list))
        self.outputs: dict[int, dict[int, _Row]] = defaultdict(lambda: defaultdict(list))
        self.readout: list[tuple[int | None, int, int]] = []
        for weight, (name, index) in enumerate(weights.coordinates()):
            if name in ("W_Q", "W_K", "W_V"):
                layer, head, row, column = index
                self.heads[layer].setdefault(head, {}).setdefault((name, row), []).append((column, weight))
            elif name in ("W_1", "b_1", "W_2", "b_2"):
                rows = self.units if name.endswith("1") else self.outputs
                rows[index[0]][index[1]].append((index[2] if name.startswith("W") else None, weight))
            else:
                self.readout.append((index[1], weight, index[0]) if name == "w" else (None, weight, 0))


class _Stream:
    """Follows the residual stream through the layers, and leaves out whatever is zero for every input."""

    def __init__(self, block: Block) -> None:
        first_input = FIRST_ONE_HOT + block.seq_len
        self.first_result = first_input + block.d_token
        self.encoding = {k: first_input + k for k in range(block.d_token)}
        self.encoding |= {block.one_hot(j): FIRST_ONE_HOT + j for j in range(block.seq_len)}
        self.encoding |= {block.one: ONE, block.a: ZERO, block.b: ONE, block.c: ZERO}
        self.written: dict[int, int] = {}
        self.instructions: list[_Instruction] = []

    def read(self, column: int | None) -> int:
        if column is None:
            return ONE
        return self.written.get(column, self.encoding[column % len(self.encoding)])

    def emit(self, kind: int, operands: list[Operand], base: int = ZERO, match: int = ZERO) -> int:
        if not (operands := [operand for operand in operands if operand[0] != ZERO]):
            return base
        self.instructions.append(_Instruction(kind, operands, base, match))
        return self.first_result + len(self.instructions) - 1

    def form(self, row: _Row) -> list[Operand]:
        return [(self.read(column), weight) for column, weight in row]

    def attend(self, rows: dict[tuple[str, int], _Row], first_column: int) -> dict[int, int]:
        """One head, eqs. (9)-(15). Returns the new registers of the columns it writes."""
        pairs = []
        for name, row in rows:
            if name == "W_Q" and ("W_K", row) in rows:
                query, key = (self.emit(ADD, self.form(rows[side, row])) for side in ("W_Q", "W_K"))
                if ZERO not in (query, key):
                    pairs += [(query, _NO_WEIGHT), (key, _NO_WEIGHT)]
        if (match := self.emit(MATCH, pairs)) == ZERO:
            return {}
        values = {first_column + row: pairs for (name, row), pairs in rows.items() if name == "W_V"}
        return {column: self.emit(ATTEND, self.form(row), self.read(column), match) for column, row in values.items()}

    def feed_forward(self, units: dict[int, _Row], outputs: dict[int, _Row]) -> dict[int, int]:
        """Eq. (17). Returns the new registers of the columns it writes."""
        hidden: dict[int | None, int] = {unit: self.emit(RELU, self.form(row)) for unit, row in units.items()}
        hidden[None] = ONE
        return {
            column: self.emit(ADD, [(hidden.get(unit, ZERO), weight) for unit, weight in row], self.read(column))
            for column, row in outputs.items()
        }


def _assemble(stream: _Stream, readout: list[tuple[int, int, int]]) -> Program:
    """Drop what cannot reach the readout, and number the rest without gaps."""
    numbered = list(enumerate(stream.instructions, stream.first_result))
    live = {*range(stream.first_result), *(register for register, _, _ in readout)}
    for register, step in reversed(numbered):
        if register in live:
            live.update([step.base, step.match], (source for source, _ in step.operands))
    renamed = {register: rank for rank, register in enumerate(sorted(live))}

    instructions = []
    operands: list[Operand] = []
    for register, step in numbered:
        if register in live:
            start = len(operands)
            operands += [(renamed[source], weight) for source, weight in step.operands]
            instructions.append((step.kind, renamed[step.base], renamed[step.match], start, len(operands)))
    return Program(
        np.array(instructions, dtype=np.int32).reshape(-1, 5),
        np.array(operands, dtype=np.int32).reshape(-1, 2),
        np.array([(renamed[register], *rest) for register, *rest in readout], dtype=np.int32).reshape(-1, 3),
    )
