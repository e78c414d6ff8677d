"""The positions at which each part of an encoder can matter to its readout. Most of a stage matters at only one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pipeline.encoder import Block

Rows = dict[int, dict[int, float]]
Matrices = Mapping[tuple[str, tuple[int, ...]], Rows]
"""By an array's name and a place in it. A matrix that is not there is empty."""


class Demand:
    def __init__(self, matrices: Matrices, block: Block, d_v: int) -> None:
        self.block = block
        self.columns: dict[int, set[int]] = defaultdict(set)
        self.units: dict[int, dict[int, list[int]]] = defaultdict(dict)  # by layer and position: the columns to write
        self.heads: dict[int, dict[int, list[int]]] = defaultdict(dict)  # by layer and head: where it writes
        self.contenders: dict[tuple[int, int], Sequence[int]] = {}  # by layer and head: the positions that can win
        heads = sorted(place for name, place in matrices if name == "W_V")
        self._written = {head * d_v + row for layer, head in heads for row in matrices["W_V", (layer, head)]}
        self._written |= {column for (name, _), rows in matrices.items() if name in ("W_2", "b_2") for column in rows}

        for position, form in matrices["w", ()].items():
            self._ask([form], [position])
        self.layers = sorted({place[0] for name, place in matrices if name not in ("w", "b")})
        for layer in reversed(self.layers):
            first, second, bias = (matrices[name, (layer,)] for name in ("W_1", "W_2", "b_2"))
            wanted = {column: sorted(self.columns[column]) for column in sorted(second.keys() | bias.keys())}
            for column, positions in wanted.items():
                self._ask((first[unit] for unit in second.get(column, ())), positions)
                for position in positions:
                    self.units[layer].setdefault(position, []).append(column)
            for head in (head for own, head in heads if own == layer):
                asked = (self.columns[head * d_v + row] for row in matrices["W_V", (layer, head)])
                self.heads[layer][head] = sorted(set().union(*asked))
            for head, positions in self.heads[layer].items():
                queries, keys, values = (matrices[name, (layer, head)].values() for name in ("W_Q", "W_K", "W_V"))
                self.contenders[layer, head] = self._contenders(keys) if positions else ()
                self._ask(queries, positions)
                self._ask([*keys, *values], self.contenders[layer, head])

    def _ask(self, forms: Iterable[Mapping[int, float]], positions: Sequence[int]) -> None:
        for form in forms:
            for column in form:
                self.columns[column].update(positions)

    def _contenders(self, keys: Iterable[Mapping[int, float]]) -> Sequence[int]:
        """Where a key reads only one-hots and ones, the first position that it does not name stands for the rest."""
        block, columns = self.block, {column for form in keys for column in form}
        named = {column % block.width - block.one_hot(0) for column in columns if column % block.width != block.one}
        if columns & self._written or not all(0 <= position < block.seq_len for position in named):
            return range(block.seq_len)
        return sorted({*named, next((j for j in range(block.seq_len) if j not in named), 0)})
