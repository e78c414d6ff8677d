"""A support read as a graph: which weights lie on a path from the input to the output.

Time counts sublayers. The attention of layer r acts at 2r, its feedforward at 2r + 1, and the readout at 2N.
Whatever reads a column sees the writes of earlier times.
"""

from collections.abc import Collection, Iterable

from pipeline.encoder import Architecture, Block, Coordinate

Row = tuple[str, tuple[int, ...]]
"""A linear form of the stream: the coordinate of a weight that reads a column, less that column."""

BIAS: Coordinate = ("b", ())

_READERS = ("W_Q", "W_K", "W_V", "W_1", "w")
_PARTNER = {"W_Q": "W_K", "W_K": "W_Q"}


class Wiring:
    """The rows, heads, hidden units and columns that some weights use."""

    def __init__(self, shape: Architecture, coordinates: Iterable[Coordinate]) -> None:
        assert shape.d_token
        self.shape, self.block = shape, Block(shape.seq_len, shape.d_token)
        self._width, self._blanks = self.block.width, (self.block.a, self.block.c)
        self.rows: dict[Row, None] = {}  # an ordered set, as sampling from it has to repeat
        self.first_write: dict[int, int] = {}
        self.last_read: dict[int, int] = {}
        self._heard_units: set[tuple[int, ...]] = set()
        for name, index in coordinates:
            if name in _READERS:
                self.rows[name, index[:-1]] = None
                self.last_read[index[-1]] = max(self.time(name, index), self.last_read.get(index[-1], 0))
            if name in ("W_V", "W_2", "b_2"):
                column, time = self._written(name, index), self.time(name, index)
                self.first_write[column] = min(time, self.first_write.get(column, time))
            if name == "W_2":
                self._heard_units.add((index[0], index[2]))
        self._heard_heads = {row[:2] for name, row in self.rows if name == "W_V"}
        self._scoring_heads = {row[:2] for name, row in self.rows if name == "W_Q" and ("W_K", row) in self.rows}

    def time(self, name: str, index: tuple[int, ...]) -> int:
        if name == "w":
            return 2 * self.shape.n_layers
        return 2 * index[0] + (name not in ("W_Q", "W_K", "W_V"))

    def is_fed(self, column: int, time: int) -> bool:
        """Whether the column can be other than zero by then."""
        return column % self._width not in self._blanks or self.first_write.get(column, time) < time

    def is_heard(self, column: int, time: int) -> bool:
        """Whether anything reads the column later."""
        return self.last_read.get(column, 0) > time

    def joins(self, name: str, index: tuple[int, ...]) -> bool:
        """Whether a weight has something at both of its ends."""
        if name == "b":
            return True
        time = self.time(name, index)
        if name in _READERS and not self.is_fed(index[-1], time):
            return False
        match name:
            case "W_Q" | "W_K":
                return (_PARTNER[name], index[:-1]) in self.rows and index[:2] in self._heard_heads
            case "W_V":
                return index[:2] in self._scoring_heads and self.is_heard(self._written(name, index), time)
            case "W_1" | "b_1":
                return ("W_1", index[:2]) in self.rows and index[:2] in self._heard_units
            case "W_2":
                return ("W_1", (index[0], index[2])) in self.rows and self.is_heard(index[1], time)
            case "b_2":
                return self.is_heard(index[1], time)
        return True

    def _written(self, name: str, index: tuple[int, ...]) -> int:
        return index[1] * self.shape.d_v + index[2] if name == "W_V" else index[1]


def connected(shape: Architecture, coordinates: Collection[Coordinate]) -> list[Coordinate]:
    """Those of the weights that reach the output. Loose ends are trimmed until there are none."""
    while True:
        wiring = Wiring(shape, coordinates)
        kept = [coordinate for coordinate in coordinates if wiring.joins(*coordinate)]
        if len(kept) == len(coordinates):
            return kept
        coordinates = kept
