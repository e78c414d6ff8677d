"""Random places for new weights, each on a path to the output.

One weight alone cannot start a head, a hidden unit or a blank column: its gradient is zero until the others
are there. So a candidate is one weight, its *gate*, with the random *scaffolds* that it needs. While the gates
are zero the scaffolds change nothing, and one backward pass gives the gradient of every gate.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from random import Random

from pipeline.encoder import Architecture, Coordinate
from pipeline.fit._wiring import Row, Wiring

Entries = dict[Coordinate, float]
Candidates = dict[Coordinate, Entries]
"""For each gate, its scaffolds. Gates may share them."""

_SCAFFOLD = 0.7
_FAN = 2
_HFAN = 1
_NEWCOL = 16
_PW = 0.4
_PREADOUT = 0.5


def sample_candidates(shape: Architecture, support: Collection[Coordinate], tries: int, rng: Random) -> Candidates:
    """Up to `tries` gates that are not in the support, which has to be connected."""
    sampler = _Sampler(Wiring(shape, support), rng)
    sampler.open_columns(1 + tries // _NEWCOL)
    draws = (sampler.read, sampler.unit_output, sampler.head_output)
    found = (rng.choice(draws)() for _ in range(tries))
    return {gate: scaffolds for gate, scaffolds in filter(None, found) if gate not in support}


def take(candidates: Candidates, order: Iterable[Coordinate], room: int) -> Entries:
    """The first gates that fit into `room` weights with their scaffolds. The gates are zero."""
    taken: Entries = {}
    for gate in order:
        if len(taken) + 1 + sum(coordinate not in taken for coordinate in candidates[gate]) <= room:
            taken |= candidates[gate] | {gate: 0.0}
    return taken


class _Sampler:
    def __init__(self, wiring: Wiring, rng: Random) -> None:
        self.wiring, self.shape, self.block, self.rng = wiring, wiring.shape, wiring.block, rng
        self.rows = [row for row in wiring.rows if row[0] != "w"]
        self.computed = sorted((time, column) for column, time in wiring.first_write.items())
        self.targets = [(time, column) for column, time in wiring.last_read.items() if time]
        self.scaffolds: dict[Row | int, Entries] = {}

    def open_columns(self, count: int) -> None:
        """Give blank columns a reader, so that they are worth writing to."""
        for _ in range(count):
            column = self._copy_of(self.rng.choice((self.block.a, self.block.c)))
            name, row = self._row()
            time = self.wiring.time(name, row)
            if time and column not in self.wiring.last_read and column not in self.scaffolds:
                self.scaffolds[column] = {(name, (*row, column)): self._value()}
                self.targets += [(time, column)] * 2

    def read(self) -> tuple[Coordinate, Entries]:
        """One more column for a row."""
        name, row = self._row()
        if name == "W_1" and self.rng.random() < 0.2:
            return ("b_1", row), {}
        return (name, (*row, self._source(self.wiring.time(name, row)))), {}

    def unit_output(self) -> tuple[Coordinate, Entries] | None:
        """From a hidden unit, in use or new, to a column that is read later."""
        if not self.targets:
            return None
        time, column = self.rng.choice(self.targets)
        if time < 2:
            return None
        layer, unit = self.rng.randrange(time // 2), self.rng.randrange(self.shape.d_ff)
        row = ("W_1", (layer, unit))
        if row not in self.wiring.rows and row not in self.scaffolds:
            self.scaffolds[row] = self._form(row, self.rng.randint(1, _FAN)) | {
                ("b_1", row[1]): self._value() * self.rng.random()
            }
        return ("W_2", (layer, column, unit)), self.scaffolds.get(row, {}) | self.scaffolds.get(column, {})

    def head_output(self) -> tuple[Coordinate, Entries] | None:
        """A value of a head, in use or new, for a column of its own that is read later."""
        if not self.targets:
            return None
        time, column = self.rng.choice(self.targets)
        layer, (head, slot) = self.rng.randrange((time + 1) // 2), divmod(column, self.shape.d_v)
        query, key = ((name, (layer, head, 0)) for name in ("W_Q", "W_K"))
        if query not in self.wiring.rows and query not in self.scaffolds:
            self.scaffolds[query] = self._form(query, self.rng.randint(1, _HFAN)) | self._form(
                key, self.rng.randint(1, _HFAN)
            )
        gate = ("W_V", (layer, head, slot, self._source(2 * layer)))
        return gate, self.scaffolds.get(query, {}) | self.scaffolds.get(column, {})

    def _row(self) -> Row:
        if not self.rows or self.rng.random() < _PREADOUT:
            return "w", (self.rng.randrange(self.shape.seq_len),)
        return self.rng.choice(self.rows)

    def _form(self, row: Row, count: int) -> Entries:
        name, index = row
        return {(name, (*index, self._source(self.wiring.time(*row)))): self._value() for _ in range(count)}

    def _source(self, time: int) -> int:
        """A column that is not blank by then. Its kind is drawn first, so that no kind crowds out the others."""
        n_computed = bisect_left(self.computed, (time, 0))
        if n_computed and self.rng.random() < _PW:
            return self.computed[self.rng.randrange(n_computed)][1]
        if self.rng.random() < 0.5:
            return self._copy_of(self.rng.randrange(self.block.d_token))
        return self._copy_of(self.block.one + self.rng.randrange(self.block.seq_len + 1))

    def _copy_of(self, slot: int) -> int:
        return self.rng.randrange(slot, self.shape.d_model, self.block.width)

    def _value(self) -> float:
        return self.rng.choice((-1, 1)) * _SCAFFOLD


def random_support(shape: Architecture, start: Entries, budget: int, rng: Random, gate_size: float) -> Entries:
    """Add random candidates to `start` until it has `budget` weights, or no more can be found."""
    entries = dict(start)
    in_vain = 0
    while len(entries) < budget and in_vain < 4:
        # A round adds at most half, so that later ones can build on it.
        room = min(budget - len(entries), 8 + len(entries) // 2)
        candidates = sample_candidates(shape, entries, 32 + len(entries), rng)
        taken = take(candidates, candidates, room)
        entries |= {coordinate: value or rng.gauss(0, gate_size) for coordinate, value in taken.items()}
        in_vain = 0 if taken else in_vain + 1
    return entries
