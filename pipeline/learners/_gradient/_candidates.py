"""Random places for new weights, each on a path to the output.

One weight cannot start a head, a hidden unit or a blank column: its gradient is zero until the others are
there. So a candidate is one weight, its *gate*, with the random *scaffold* that completes its path. While the
gates are zero the scaffolds change nothing, and one backward pass gives the gradient of every gate.
"""

from bisect import bisect_left
from collections.abc import Collection
from random import Random

from pipeline.encoder import Architecture, Coordinate
from pipeline.learners._gradient._wiring import Entries, Row, Wiring, block_of

Candidates = dict[Coordinate, Entries]
"""Each gate's scaffold. Gates may share one."""

_Candidate = tuple[Coordinate, Entries]

_SCAFFOLD_SIZE = 0.7
_OFFSET_SIZE = 1.3
_TRIES_PER_BLANK = 16

# A head multiplies three forms, so heads that read heads triple the degree with every layer, and a deep stack
# overflows on some input. Only this many layers' heads, evenly spaced, may read what was computed.
_COMPOSING_LAYERS = 3


def sample_candidates(shape: Architecture, support: Collection[Coordinate], tries: int, rng: Random) -> Candidates:
    """Up to `tries` gates outside the support, which has to be connected."""
    sampler = _Sampler(shape, support, rng)
    for _ in range(tries // _TRIES_PER_BLANK):
        sampler.open_blank()
    draws = (sampler.read, sampler.unit_output, sampler.head_output, sampler.head_output)
    found = filter(None, (draw() for draw in rng.choices(draws, k=tries)))
    return {gate: scaffold for gate, scaffold in found if gate not in support}


class _Sampler:
    """Columns are drawn in proportion to their use, so that new paths meet old ones however wide the stream is."""

    def __init__(self, shape: Architecture, support: Collection[Coordinate], rng: Random) -> None:
        wiring, block = Wiring(shape, support), block_of(shape)
        self._wiring, self._shape, self._block, self._rng = wiring, shape, block, rng
        self._rows = [row for row in wiring.rows if row[0] != "w"]
        self._inputs = [slot for _, column in wiring.reads if (slot := column % block.width) < block.d_token]
        self._computed = sorted((time, column) for column, time in wiring.first_write.items())
        # The first copy of the encoding is never written to, so that any layer can read the input as it came.
        self._targets = [(time, column) for time, column in wiring.reads if time and column >= block.a]
        self._composing = [(shape.n_layers - 1) * k // _COMPOSING_LAYERS for k in range(1, _COMPOSING_LAYERS + 1)]
        self._scaffolds: dict[Row | int, Entries] = {}  # of new rows and of new columns

    def open_blank(self) -> None:
        """Give a blank column a reader, so that it is worth writing to."""
        column = self._copy_of(self._pick(self._block.a, self._block.c))
        name, index = row = self._row()
        unused = column not in self._wiring.last_read and column not in self._scaffolds
        if unused and self._may_compose(row) and (time := self._wiring.time(*row)):
            self._scaffolds[column] = {(name, (*index, column)): self._value()}
            self._targets += 2 * [(time, column)]

    def read(self) -> _Candidate:
        """One more input for a row in use, a unit's bias, or one more product for a head's score."""
        name, index = row = self._row()
        if name == "W_1" and self._chance(0.2):
            return ("b_1", index), {}
        if name == "W_Q" and self._chance(0.2):
            index = (*index[:2], self._rng.randrange(self._shape.d_k))
            if (key := ("W_K", index)) not in self._wiring.rows:
                scaffold = self._scaffolds.setdefault(key, {self._input_of(key): self._value()})
                return self._input_of(("W_Q", index)), scaffold
        return self._input_of(row), {}

    def unit_output(self) -> _Candidate | None:
        """From a hidden unit, in use or new, to a column that is read later."""
        time, column = self._target()
        if time < 2:
            return None
        layer, unit = self._rng.randrange(time // 2), self._rng.randrange(self._shape.d_ff)
        row = ("W_1", (layer, unit))
        if row not in self._wiring.rows and row not in self._scaffolds:
            self._scaffolds[row] = {self._input_of(row): self._value() for _ in range(self._pick(1, 2))}
            self._scaffolds[row]["b_1", (layer, unit)] = self._value() * self._rng.random()
        return ("W_2", (layer, column, unit)), self._scaffold(row, column)

    def head_output(self) -> _Candidate | None:
        """A value of a head, in use or new, for a column of its own that is read later."""
        time, column = self._target()
        if time < 1:
            return None
        layer, (head, slot) = self._attention_layer(before=time), divmod(column, self._shape.d_v)
        query, key = ("W_Q", (layer, head, 0)), ("W_K", (layer, head, 0))
        if (layer, head) not in self._wiring.scoring_heads and query not in self._scaffolds:
            # A key's offset has to depend on the position: one that all positions share favours none.
            position = self._block.one_hot(self._rng.randrange(self._shape.seq_len))
            self._scaffolds[query] = self._new_form(query, self._block.one) | self._new_form(key, position)
        return self._input_of(("W_V", (layer, head, slot))), self._scaffold(query, column)

    def _attention_layer(self, before: int) -> int:
        """The layers that compose get half of the draws, however many others there are."""
        layers = range((before + 1) // 2)
        composing = [layer for layer in self._composing if layer in layers]
        return self._rng.choice(composing if composing and self._chance(0.5) else layers)

    def _new_form(self, row: Row, offset: int) -> Entries:
        """Attention has no biases, so a constant column stands in."""
        name, index = row
        slope = {self._input_of(row): self._value()} if self._chance(0.6) else {}
        return slope | {(name, (*index, offset)): _OFFSET_SIZE}

    def _scaffold(self, row: Row, column: int) -> Entries:
        return self._scaffolds.get(row, {}) | self._scaffolds.get(column, {})

    def _row(self) -> Row:
        if not self._rows or self._chance(0.15):
            return "w", (self._rng.randrange(self._shape.seq_len),)
        return self._rng.choice(self._rows)

    def _target(self) -> tuple[int, int]:
        return self._rng.choice(self._targets) if self._targets else (0, 0)

    def _input_of(self, row: Row) -> Coordinate:
        """A weight on a computed column, an input or a constant. The kind is drawn first, so none is crowded out."""
        name, index = row
        composes = self._may_compose(row)
        n_computed = bisect_left(self._computed, (self._wiring.time(*row), 0)) if composes else 0
        if n_computed and self._chance(0.45):
            _, column = self._computed[self._rng.randrange(n_computed)]
        elif self._chance(0.6):
            slot = self._rng.choice(self._inputs if self._inputs and self._chance(0.5) else range(self._block.d_token))
            column = self._copy_of(slot) if composes and self._chance(0.5) else slot
        else:
            column = self._rng.randrange(self._block.one, self._block.a)
        return name, (*index, column)

    def _may_compose(self, row: Row) -> bool:
        name, index = row
        return name in ("W_1", "w") or index[0] in self._composing

    def _copy_of(self, slot: int) -> int:
        return self._rng.randrange(slot, self._shape.d_model, self._block.width)

    def _value(self) -> float:
        return self._pick(-1, 1) * _SCAFFOLD_SIZE

    def _pick(self, one: int, other: int) -> int:
        return one if self._chance(0.5) else other

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability
