"""Columns of text or typed values, which remember their place in a file."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import InputError, did_you_mean
from pipeline.files._source import Source

TEXT = pa.large_string()
EITHER = r"[-+]?[1-9]\d?\d?[.,]\d{3}"  # such as 1.800, whose mark may be decimal or between thousands
_SPELT = f"^({EITHER})0e0$"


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

    @property
    def other_uses(self) -> str:
        """How to have it read as categories, or to leave it out."""
        in_a_file = f"name the column in {self.spell('categorical')} or {self.spell('ignore')}"
        return "give the column the type category, or drop it" if self.table.source.is_frame else in_a_file


@dataclass(frozen=True)
class Table:
    source: Source
    names: tuple[str, ...]
    arrays: tuple[pa.Array, ...]
    places: np.ndarray  # of each row
    unit: str = "line"
    typed: bool = False  # whether the format tells text from numbers and from nothing
    separator: str = ""  # of delimited text
    declared: frozenset[str] = frozenset()  # the columns that the format calls categorical

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: str) -> Column:
        return Column(name, self._by_name[name], self)

    @cached_property
    def _by_name(self) -> dict[str, pa.Array]:
        return dict(zip(self.names, self.arrays, strict=True))

    def place(self, row: int | np.integer) -> str:
        return f"{self.unit} {self.places[row]}"

    def row(self, row: int) -> list[str]:
        return [re.sub(_SPELT, r"\1", array[row].as_py()) for array in self.arrays]

    def take(self, rows: np.ndarray | slice) -> "Table":
        arrays = tuple(array[rows] if isinstance(rows, slice) else array.take(rows) for array in self.arrays)
        return replace(self, arrays=arrays, places=self.places[rows])

    def select(self, numbers: Sequence[int], names: Iterable[str] | None = None) -> "Table":
        names = (self.names[number] for number in numbers) if names is None else names
        return replace(self, names=tuple(names), arrays=tuple(self.arrays[number] for number in numbers))

    def with_columns(self, arrays: Mapping[str, pa.Array]) -> "Table":
        """In place of those of the same names."""
        return replace(self, arrays=tuple(arrays.get(name, self._by_name[name]) for name in self.names))

    def check_names(self) -> None:
        if len(self._by_name) < len(self.names):
            raise self.source.refuse(f"has two columns named {mode(self.names)!r}; rename one")

    def find(self, name: str, option: str) -> str:
        """The column that an option means."""
        found = [name] if name in self.names else [other for other in self.names if folded(other) == folded(name)]
        if len(found) != 1:
            raise self.source.refuse(f"has no column {name!r}; {did_you_mean(name, self.names)}", option)
        return found[0]

    def find_among(self, given: Iterable[str], option: str, free: Collection[str]) -> tuple[str, ...]:
        """The columns that an option means, which no other may have taken."""
        names = tuple(dict.fromkeys(self.find(name, option) for name in given))
        if taken := [name for name in names if name not in free]:
            raise InputError(f"{self.source.spelling(option)}: another option names {taken[0]!r} too; drop one")
        return names


def folded(text: str) -> str:
    """Equal for the spellings of one name, which a spreadsheet may have wrapped, and macOS split from its accents."""
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


def numbered(n_columns: int, start: int = 1) -> tuple[str, ...]:
    """What columns are called without a header."""
    return tuple(str(start + number) for number in range(n_columns))


def is_text(array: pa.Array) -> bool:
    return array.type == TEXT


def is_list(array: pa.Array) -> bool:
    return pa.types.is_large_list(array.type)


def _bytes(array: pa.Array) -> np.ndarray:
    return np.frombuffer((is_text(array) and array.buffers()[2]) or b"", np.int8)


def may_have(array: pa.Array, character: str) -> bool:
    """A look at the bytes behind a column of text, by which most columns skip a pass over their cells."""
    return ord(character) in _bytes(array)


def trimmed(array: pa.Array) -> pa.Array:
    return array if _bytes(array).min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(array)


def as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_nested(array.type):
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], TEXT)
    return array.cast(TEXT)


def spelt(value: object) -> str:
    """A typed value among texts. The point of a float stays decimal, whatever the texts say of theirs."""
    value = value / timedelta(days=1) if isinstance(value, timedelta) else value
    return f"{value}0e0" if isinstance(value, float) and re.fullmatch(EITHER, str(value)) else str(value)


def unspelt(array: pa.Array) -> pa.Array:
    """Texts without what `spelt` added."""
    return pc.replace_substring_regex(array, _SPELT, r"\1")


def flags(array: pa.Array) -> np.ndarray:
    return array.fill_null(False).to_numpy(zero_copy_only=False)


def matches(array: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(array, f"^({pattern})$"))


def filled(array: pa.Array) -> np.ndarray:
    return pc.binary_length(array).to_numpy() > 0


def distinct(values: pa.Array) -> tuple[list[str], np.ndarray]:
    """The texts in order of first appearance, and each row's place among them."""
    encoded = as_text(values).fill_null("").dictionary_encode()
    return unspelt(encoded.dictionary).to_pylist(), encoded.indices.to_numpy()


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    """End to end, as text if no other type holds them all."""
    try:
        schemas = [pa.schema({"": array.type}) for array in arrays]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return pa.concat_arrays([array.cast(common) for array in arrays])
    except pa.ArrowException:
        return pa.concat_arrays([as_text(array) for array in arrays])


def stacked(tables: Sequence[Table]) -> Table:
    """The last has every column."""
    names, places = tables[-1].names, np.concatenate([table.places for table in tables])
    parts = (
        one.arrays if one.names == names else [one._by_name.get(name, pa.nulls(len(one))) for name in names]
        for one in tables
    )
    return replace(tables[-1], arrays=tuple(map(joined, zip(*parts, strict=True))), places=places)


def gathered(chunks: Iterable[Table]) -> Table:
    """All chunks in one table, within the limits."""
    tables, n_rows, n_bytes = [], 0, 0
    for table in chunks:
        tables.append(table)
        n_rows, n_bytes = n_rows + len(table), n_bytes + sum(array.nbytes - 8 * len(array) for array in table.arrays)
        table.source.check_size(n_rows, n_rows * len(table.names), n_bytes)
    return stacked(tables)
