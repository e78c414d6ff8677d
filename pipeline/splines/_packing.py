"""The packed layout, in which h counts only the heads that a layer really has.

The compiler first gives each head, and each value that a hidden unit writes, a place of its own in a far too large
encoder. Here they move into the work slots a and c of the blocks that there are. A head can write only to its own
I blocks, so each layer's heads are those with the most slots left.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.encoder import Block, Coordinate

SPARE_D_V = 2**30
"""That of the encoder that is too large."""

_SLOTS_IN_A_BLOCK = 2

Entries = Mapping[Coordinate, float]


class Writes(NamedTuple):
    """How many work slots an encoder's parts write."""

    by_heads: Sequence[Sequence[int]]  # for each layer and each of its heads
    by_units: int

    @classmethod
    def of(cls, entries: Entries) -> "Writes":
        by_heads, by_units = _written(entries)
        return cls([list(map(len, heads.values())) for heads in by_heads.values()], len(by_units))

    @property
    def n_heads(self) -> int:
        return max(map(len, self.by_heads), default=0)

    def n_copies(self, n_heads: int) -> int:
        """The least I with which so many heads have the slots."""
        n_slots = self.by_units + sum(map(sum, self.by_heads))
        loads = _Loads(max(1, self.n_heads, min(n_heads, n_slots)))
        for counts in self.by_heads:
            loads.take(sorted(counts, reverse=True))
        fullest = max(max(load for load, _ in loads.heap), -(-n_slots // len(loads.heap)))
        return max(1, -(-fullest // _SLOTS_IN_A_BLOCK))


def packed(entries: Entries, block: Block, n_heads: int, d_v: int) -> Entries:
    """The same function, with this many heads of this width."""
    by_heads, by_units = _written(entries)
    loads, heads, columns = _Loads(min(n_heads, len(entries))), {}, dict[int, int]()

    def column(head: int, slot: int) -> int:
        copy, which = divmod(slot, _SLOTS_IN_A_BLOCK)
        return head * d_v + copy * block.width + (block.a, block.c)[which]

    for layer, written in by_heads.items():
        widest_first = sorted(written.items(), key=lambda item: -len(item[1]))
        places = loads.take([len(own) for _, own in widest_first])
        for (old, own), (first, head) in zip(widest_first, places, strict=True):
            heads[layer, old] = head
            columns |= {one: column(head, first + place) for place, one in enumerate(own)}
    for one in by_units:
        ((slot, head),) = loads.take([1])
        columns[one] = column(head, slot)

    def moved(name: str, index: tuple[int, ...]) -> tuple[int, ...]:
        match name, index:
            case "W_V", (layer, head, row, read):
                return layer, heads[layer, head], columns[head * SPARE_D_V + row] % d_v, columns.get(read, read)
            case "W_Q" | "W_K", (layer, head, row, read):
                return layer, heads[layer, head], row, columns.get(read, read)
            case "W_2" | "b_2", (layer, written, *unit):
                return layer, columns[written], *unit
            case "W_1" | "w", (*row, read):
                return *row, columns.get(read, read)
        return index

    return {(name, moved(name, index)): weight for (name, index), weight in entries.items()}


class _Loads:
    """The slots that each head has used."""

    def __init__(self, n_heads: int) -> None:
        self.heap = [(0, head) for head in range(n_heads)]

    def take(self, counts: Sequence[int]) -> list[tuple[int, int]]:
        """For each count another head: its first free slot, and its number."""
        emptiest = [heapq.heappop(self.heap) for _ in counts]
        for (load, head), count in zip(emptiest, counts, strict=True):
            heapq.heappush(self.heap, (load + count, head))
        return emptiest


def _written(entries: Entries) -> tuple[dict[int, dict[int, list[int]]], list[int]]:
    """The columns of each layer's heads, and those of the hidden units."""
    by_heads: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for layer, head, row in sorted({index[:3] for name, index in entries if name == "W_V"}):
        by_heads[layer][head].append(head * SPARE_D_V + row)
    return by_heads, sorted({index[1] for name, index in entries if name in ("W_2", "b_2")})
