"""A support read as a graph: which weights lie on a path to the output.

Time counts sublayers. The attention of layer r acts at 2r, its feedforward at 2r + 1, and the readout at 2N.
Whatever reads a column sees the writes of earlier times.
"""

from collections.abc import Collection, Iterable

from pipeline.encoder import Architecture, Block, Coordinate

Entries = dict[Coordinate, float]
"""A support with its values."""

Row = tuple[str, tuple[int, ...]]
"""A linear form of the stream: the coordinate of a weight that reads a column, less that column."""

BIAS: Coordinate = ("b", ())

_ATTENTION = ("W_Q", "W_K", "W_V")
_READERS = (*_ATTENTION, "W_1", "w")
_WRITERS = ("W_V", "W_2", "b_2")


def block_of(shape: Architecture) -> Block:
    assert shape.d_token
    return Block(shape.seq_len, shape.d_token)


class Wiring:
    """The rows, heads, hidden units and columns that some weights use."""

    def __init__(self, shape: Architecture, coordinates: Iterable[Coordinate]) -> None:
        block = block_of(shape)
        self._shape, self._width, self._blanks = shape, block.width, (block.a, block.c)
        self.rows: dict[Row, None] = {}  # an ordered set, as draws from it have to repeat
        self.reads: list[tuple[int, int]] = []  # time and column
        writes: list[tuple[int, int]] = []
        self._heard_units: set[tuple[int, ...]] = set()
        for name, index in coordinates:
            if name in _READERS:
                self.rows[name, index[:-1]] = None
                self.reads.append((self.time(name, index), index[-1]))
            if name in _WRITERS:
                writes.append((self.time(name, index), self._written(name, index)))
            if name == "W_2":
                self._heard_units.add((index[0], index[2]))
        self.last_read = {column: time for time, column in sorted(self.reads)}
        self.first_write = {column: time for time, column in sorted(writes, reverse=True)}
        self.scoring_heads = {row[:2] for name, row in self.rows if name == "W_Q" and ("W_K", row) in self.rows}
        self._heard_heads = {row[:2] for name, row in self.rows if name == "W_V"}

    def time(self, name: str, index: tuple[int, ...]) -> int:
        return 2 * self._shape.n_layers if name == "w" else 2 * index[0] + (name not in _ATTENTION)

    def joins(self, name: str, index: tuple[int, ...]) -> bool:
        """Whether a weight has something at both of its ends."""
        if name in _READERS and self._is_blank(index[-1], self.time(name, index)):
            return False
        if name in _WRITERS and self.last_read.get(self._written(name, index), 0) <= self.time(name, index):
            return False
        match name:
            case "W_Q" | "W_K":
                partner = "W_K" if name == "W_Q" else "W_Q"
                return (partner, index[:-1]) in self.rows and index[:2] in self._heard_heads
            case "W_V":
                return index[:2] in self.scoring_heads
            case "W_1" | "b_1":
                return ("W_1", index[:2]) in self.rows and index[:2] in self._heard_units
            case "W_2":
                return ("W_1", (index[0], index[2])) in self.rows
        return True

    def _is_blank(self, column: int, time: int) -> bool:
        return column % self._width in self._blanks and self.first_write.get(column, time) >= time

    def _written(self, name: str, index: tuple[int, ...]) -> int:
        return index[1] * self._shape.d_v + index[2] if name == "W_V" else index[1]


def connected(shape: Architecture, coordinates: Collection[Coordinate]) -> list[Coordinate]:
    """Those of the weights that reach the output. Loose ends are trimmed until there are none."""
    while True:
        wiring = Wiring(shape, coordinates)
        kept = [coordinate for coordinate in coordinates if wiring.joins(*coordinate)]
        if len(kept) == len(coordinates):
            return kept
        coordinates = kept
