"""Columns of text or typed values, which remember their place in a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import InputError, did_you_mean
from pipeline.files._source import Source

TEXT = pa.large_string()


@dataclass(frozen=True)
class Column:
    name: str
    values: pa.Array  # text is trimmed
    table: "Table"

    def refuse(self, row: int | np.integer, fix: str) -> InputError:
        value = self.values[int(row)].as_py()
        shown = repr("" if value is None else str(value)[:40])
        return self.table.source.refuse(f"has {shown} in {self.table.place(row)}, column {self.name!r}; {fix}")

    def spell(self, option: str) -> str:
        return self.table.source.spelling(option)


@dataclass(frozen=True)
class Table:
    source: Source
    names: tuple[str, ...]
    arrays: tuple[pa.Array, ...]
    places: np.ndarray  # of each row
    unit: str = "line"
    typed: bool = False  # whether the format tells text from numbers and from nothing

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: str) -> Column:
        return Column(name, self.arrays[self.names.index(name)], self)

    @cached_property
    def has_points(self) -> bool:
        """Whether any number is written with one. Decimal commas beside it would make it a mark of thousands."""
        return self._has(".", r"[-+]?([\d,]*\.[\d,]+|\d{1,3}(\.\d{3})+(,\d+)?)")

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether any number has a comma that cannot mark thousands."""
        return self._has(",", r"[-+]?(\d*,(\d\d?|\d{4,})|(0?|\d{4,}),\d+)")

    def _has(self, mark: str, pattern: str) -> bool:
        texts = filter(is_text, self.arrays)
        return any(ord(mark) in characters(array) and matches(array, pattern).any() for array in texts)

    def place(self, row: int | np.integer) -> str:
        return f"{self.unit} {self.places[row]}"

    def row(self, row: int) -> list[str]:
        return [array[row].as_py() for array in self.arrays]

    def take(self, rows: np.ndarray | slice) -> "Table":
        arrays = tuple(array[rows] if isinstance(rows, slice) else array.take(rows) for array in self.arrays)
        return replace(self, arrays=arrays, places=self.places[rows])

    def select(self, numbers: Sequence[int], names: Iterable[str] | None = None) -> "Table":
        names = (self.names[number] for number in numbers) if names is None else names
        return replace(self, names=tuple(names), arrays=tuple(self.arrays[number] for number in numbers))

    def find(self, name: str, option: str) -> str:
        """The column that an option means."""
        found = [name] if name in self.names else [other for other in self.names if folded(other) == folded(name)]
        if len(found) != 1:
            raise self.source.refuse(f"has no column {name!r}; {did_you_mean(name, self.names)}", option)
        return found[0]


def folded(text: str) -> str:
    return text.strip().casefold()


def numbered(n_columns: int, start: int = 1) -> tuple[str, ...]:
    """What columns are called without a header."""
    return tuple(str(start + number) for number in range(n_columns))


def is_text(array: pa.Array) -> bool:
    return array.type == TEXT


def is_list(array: pa.Array) -> bool:
    return pa.types.is_large_list(array.type)


def characters(array: pa.Array) -> np.ndarray:
    """The bytes behind a column of text, by which most columns skip a pass over their cells."""
    return np.frombuffer((is_text(array) and array.buffers()[2]) or b"", np.int8)


def trimmed(array: pa.Array) -> pa.Array:
    return array if characters(array).min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(array)


def as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_nested(array.type):
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], TEXT)
    return array.cast(TEXT)


def flags(array: pa.Array) -> np.ndarray:
    return array.fill_null(False).to_numpy(zero_copy_only=False)


def matches(array: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(array, f"^({pattern})$"))


def filled(array: pa.Array) -> np.ndarray:
    return pc.binary_length(array).to_numpy() > 0


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    """End to end, as text if no other type holds them all."""
    try:
        schemas = [pa.schema({"": array.type}) for array in arrays]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return pa.concat_arrays([array.cast(common) for array in arrays])
    except pa.ArrowException:
        return pa.concat_arrays([as_text(array) for array in arrays])


def gathered(chunks: Iterable[Table]) -> Table:
    """All chunks in one table. The last has every column."""
    tables, n_rows, n_bytes = [], 0, 0
    for table in chunks:
        tables.append(table)
        n_rows, n_bytes = n_rows + len(table), n_bytes + sum(array.nbytes for array in table.arrays)
        table.source.check_size(n_rows, n_rows * len(table.names), n_bytes)
    names = tables[-1].names
    parts = [
        table.arrays
        if table.names == names
        else [table[name].values if name in table.names else pa.nulls(len(table)) for name in names]
        for table in tables
    ]
    arrays = tuple(map(joined, zip(*parts, strict=True)))
    return replace(tables[-1], arrays=arrays, places=np.concatenate([table.places for table in tables]))
