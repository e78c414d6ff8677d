"""Columns of strings, such as DNA, in which each character is a token."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import InputError
from pipeline.files._categories import distinct
from pipeline.files._table import TEXT, Column, Table, flags, is_text

_NO_STRING = pa.array(["NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"], TEXT)


def find_symbols(table: Table, given: Iterable[str], inputs: Collection[str]) -> tuple[str, ...]:
    """The columns that the option means."""
    names = tuple(dict.fromkeys(table.find(name, "symbols") for name in given))
    if taken := [name for name in names if name not in inputs]:
        raise InputError(f"{table.source.spelling('symbols')}: another option names {taken[0]!r} too; drop one")
    return names


def with_lists_of_symbols(table: Table, names: tuple[str, ...]) -> Table:
    """The named columns become lists of their characters."""
    lengths = {name: _lengths(table[name]) for name in names}
    for name in names[1:]:
        if (odd := lengths[name] != lengths[names[0]]).any():
            raise table[name].refuse(odd.argmax(), f"this and the row's {names[0]!r} must be equally long")
    table.source.check_size(0, int(lengths[names[0]].sum()) * len(names))
    arrays = (
        _split(table[name].values, lengths[name]) if name in names else table[name].values for name in table.names
    )
    return replace(table, arrays=tuple(arrays))


def _split(strings: pa.Array, lengths: np.ndarray) -> pa.Array:
    whole = pa.LargeListArray.from_arrays([0, len(strings)], strings)
    encoded = pc.binary_join(whole, pa.scalar("", TEXT))[0].as_buffer()
    # In UTF-8 a character starts at each byte that is not of the form 10xxxxxx.
    starts = np.append(np.flatnonzero(np.frombuffer(encoded, np.uint8) >> 6 != 0b10), len(encoded))
    symbols = pa.Array.from_buffers(TEXT, len(starts) - 1, [None, pa.py_buffer(starts), encoded])
    return pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), symbols)


def _lengths(column: Column) -> np.ndarray:
    """Refuses a cell that is no string of symbols."""
    strings = column.values
    absent = flags(strings.is_null())
    if not is_text(strings) and not absent.all():
        raise column.refuse(absent.argmin(), "a sequence of symbols is one string, so store the column as text")
    if absent.any() or (absent := flags(pc.equal(strings, ""))).any():
        raise column.refuse(absent.argmax(), "a sequence needs a symbol or more, so fill it in or remove the row")
    if not column.table.typed and (marked := flags(pc.is_in(strings, _NO_STRING))).any():
        fix = "that marks a missing sequence, so remove the row, or use Parquet or JSON Lines if these are symbols"
        raise column.refuse(marked.argmax(), fix)
    if (broken := flags(pc.match_substring_regex(strings, r"\p{Cc}"))).any():  # as in a sequence copied from FASTA
        raise column.refuse(broken.argmax(), "a line break, tab or control character is no symbol, so remove it")
    return pc.utf8_length(strings).to_numpy()


def warn_of_letter_case(symbols: Column) -> None:
    """Categories ignore it. That suits masked DNA, but in SMILES it has a meaning."""
    seen = set(distinct(symbols.values)[0])
    if twice := sorted(one for one in seen if one != one.lower() and one.lower() in seen):
        warnings.warn(
            f"column {symbols.name!r} of {symbols.table.source.path.name} has both {twice[0]!r} and "
            f"{twice[0].lower()!r}, which count as one symbol; replace one if they differ in meaning",
            stacklevel=2,
        )
