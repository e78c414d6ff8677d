import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pipeline.core import InputError, Sizes
from pipeline.encoder._architecture import Architecture, Block

Coordinate = tuple[str, tuple[int, ...]]
"""An array's name and an index into it."""

_RANKS = {name: len(shape) for name, shape in Architecture(1, 1, 1, 1, 1, 1).shapes.items()}


@dataclass(frozen=True, eq=False)
class SparseWeights:
    """An encoder's nonzero weights. Nothing here is ever of size d_model squared.

    `indices` has an array [count, rank] for each name of `Architecture.shapes`, and `values` runs
    through all their rows in that order.
    """

    architecture: Architecture
    indices: dict[str, np.ndarray]
    values: Float[np.ndarray, " weight"]

    @property
    def nnz(self) -> int:
        """The count that L_n limits: biases and the readout are included."""
        return int(np.count_nonzero(self.values))

    @property
    def sizes(self) -> Sizes:
        """The least that admit these weights as they are laid out. The architecture has to know d."""
        shape = self.architecture
        assert shape.d_token
        n_copies = shape.d_v // Block(shape.seq_len, shape.d_token).width
        return Sizes(shape.n_heads, n_copies, shape.n_layers, max(self.nnz, 1), shape.d_ff)

    @property
    def heads_needed(self) -> int:
        """The most heads that add anything in one layer. That takes a query, a key and a value."""
        return self._most_in_a_layer([self.indices[name][:, :2] for name in ("W_Q", "W_K", "W_V")])

    @property
    def units_needed(self) -> int:
        """The most hidden units that add anything in one layer."""
        inputs = np.vstack([self.indices["W_1"][:, :2], self.indices["b_1"]])
        return self._most_in_a_layer([inputs, self.indices["W_2"][:, ::2]])

    def inputs_read(self, d_token: int) -> np.ndarray:
        """The columns of a token on which any weight stands, in any of the token's copies."""
        read = np.concatenate([self.indices[name][:, -1] for name in ("W_Q", "W_K", "W_V", "W_1", "w")])
        slots = np.unique(read % Block(self.architecture.seq_len, d_token).width)
        return slots[slots < d_token]

    @staticmethod
    def _most_in_a_layer(pairs: list[np.ndarray]) -> int:
        """Of the pairs of a layer and a number that are in all of these."""
        common = set.intersection(*(set(map(tuple, each.tolist())) for each in pairs))
        return max(Counter(layer for layer, _ in common).values(), default=0)

    @property
    def support_checksum(self) -> int:
        """Of the shapes and the places of the nonzeros."""
        return zlib.crc32(repr((self.architecture.shapes, list(self.coordinates()))).encode())

    def coordinates(self) -> Iterator[Coordinate]:
        """Where each of `values` belongs."""
        for name in self.architecture.shapes:
            for index in self.indices[name].tolist():
                yield name, tuple(index)

    @classmethod
    def from_entries(cls, architecture: Architecture, entries: Mapping[Coordinate, float]) -> "SparseWeights":
        indices, values = {}, []
        for name, rank in _RANKS.items():
            rows = sorted(index for (array, index), value in entries.items() if array == name and value)
            indices[name] = np.array(rows, dtype=np.int64).reshape(len(rows), rank)
            values += [entries[name, index] for index in rows]
        return cls(architecture, indices, np.array(values, dtype=np.float64))

    @classmethod
    def from_dense(cls, dense: Mapping[str, np.ndarray]) -> "SparseWeights":
        architecture = _architecture_of(dense)
        indices = {name: np.argwhere(dense[name]) for name in architecture.shapes}
        values = np.concatenate([dense[name][dense[name] != 0] for name in architecture.shapes])
        # The matrices set the dtype, so that a plain Python float as `b` does not widen float32 weights.
        dtype = np.result_type(*(array for name, array in dense.items() if name != "b"))
        return cls(architecture, indices, values.astype(dtype if dtype.kind == "f" else np.float64))

    def complement(self) -> "SparseWeights":
        """The encoder whose output is 1 less this one's."""
        entries = dict(zip(self.coordinates(), self.values.tolist(), strict=True))
        readout = {(name, index): -value for (name, index), value in entries.items() if name == "w"}
        return self.from_entries(self.architecture, entries | readout | {("b", ()): 1 - entries.get(("b", ()), 0.0)})

    def to_dense(self) -> dict[str, np.ndarray]:
        dense = {name: np.zeros(shape, self.values.dtype) for name, shape in self.architecture.shapes.items()}
        for (name, index), value in zip(self.coordinates(), self.values, strict=True):
            dense[name][index] = value
        return dense


def _architecture_of(dense: Mapping[str, np.ndarray]) -> Architecture:
    if wrong := sorted(dense.keys() ^ _RANKS.keys()):
        raise InputError(f"weights need exactly the keys {', '.join(_RANKS)}; check {', '.join(wrong)}")
    for name, rank in _RANKS.items():
        if dense[name].ndim != rank:
            raise InputError(f"{name} needs {rank} axes, but has shape {list(dense[name].shape)}")
    N, h, d_k, d_model = dense["W_Q"].shape
    if h == 0 or d_model % h:
        raise InputError(f"W_Q has {h} heads and d_model = {d_model}; make d_model = h * I * (d + l + 4)")
    architecture = Architecture(len(dense["w"]), None, N, h, d_model // h, dense["W_1"].shape[1], d_k)
    for name, shape in architecture.shapes.items():
        if dense[name].shape != shape:
            raise InputError(
                f"{name} has shape {list(dense[name].shape)}; to agree with W_Q and W_1, give it {list(shape)}"
            )
    return architecture
