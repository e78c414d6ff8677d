"""Sequences of one length, from rows that are tokens, from lists, or from strings of symbols."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files._categories import holds_numbers
from pipeline.files._dates import read_times
from pipeline.files._numbers import read_numbers
from pipeline.files._samples import Cells, Layout
from pipeline.files._source import Source
from pipeline.files._table import TEXT, Column, Table, distinct, flags, is_list, is_text

_NO_STRING = pa.array(["NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"], TEXT)


def padded(tokens: np.ndarray, lengths: np.ndarray, seq_len: int, source: Source) -> Cells:
    """Repeats the last token of a short sequence, and cuts a long one. `tokens` are those of all, end to end."""
    if lengths.max(initial=0) > seq_len:
        source.warn("", f"has longer sequences than the training data; only their first {seq_len} tokens are used")
    source.check_size(0, source.whole * len(lengths) * seq_len * tokens.shape[1])
    starts = lengths.cumsum() - lengths
    return tokens[starts[:, None] + np.minimum(np.arange(seq_len), lengths[:, None] - 1)]


@dataclass(frozen=True)
class Sequences:
    tokens: Table  # a row for each, sequence by sequence
    lengths: np.ndarray
    ids: np.ndarray | None = None

    @classmethod
    def from_long(cls, table: Table, id_name: str, position_name: str) -> "Sequences":
        """In order of first appearance."""
        owners = read_ids(table[id_name])[1]
        positions = _read_positions(table[position_name])
        order = np.lexsort((positions, owners))
        if (twice := (np.diff(owners[order]) == 0) & (positions[order][1:] == positions[order][:-1])).any():
            earlier, row = order[twice.argmax() :][:2]
            fix = f"{table.place(earlier)} has the same position and {id_name!r}, so correct or remove one of them"
            raise table[position_name].refuse(row, fix)
        ids = table[id_name].values.take(np.unique(owners, return_index=True)[1])
        return cls(table.take(order), np.bincount(owners), ids.to_numpy(zero_copy_only=False))

    @classmethod
    def from_lists(cls, table: Table, inputs: tuple[str, ...]) -> "Sequences":
        """A column with one value for a row gives it to each token."""
        lists = [table[name] for name in inputs if is_list(table[name].values)]
        if not lists:
            raise table[inputs[0]].refuse(0, "the training data had lists, so give a list of values here too")
        lengths = pc.list_value_length(lists[0].values).fill_null(0).to_numpy()
        table.source.check_size(0, int(lengths.sum()) * len(inputs))
        for column in lists:
            if (odd := (pc.list_value_length(column.values).fill_null(0).to_numpy() != lengths) | (lengths == 0)).any():
                raise column.refuse(odd.argmax(), "a row's lists must be equally long, and not empty")
        rows = np.repeat(np.arange(len(table)), lengths)
        given = (table[name].values for name in inputs)
        arrays = tuple(array.flatten() if is_list(array) else array.take(rows) for array in given)
        return cls(replace(table, names=inputs, arrays=arrays, places=table.places[rows]), lengths)

    def one_each(self, name: str, values: np.ndarray) -> np.ndarray:
        """From what was read of this column for each token, to a value for each sequence."""
        firsts = self.lengths.cumsum() - self.lengths
        if (odd := values != np.repeat(values[firsts], self.lengths)).any():
            other = self.tokens.place(np.repeat(firsts, self.lengths)[row := odd.argmax()])
            fix = f"{other} of the same sequence has another, so give all its rows the same"
            raise self.tokens[name].refuse(row, fix)
        return values[firsts]


def find_sequences(table: Table, layout: Layout) -> Sequences | None:
    if layout.id is not None and layout.position is not None:
        return Sequences.from_long(table, layout.id, layout.position)
    table = _with_lists_of_symbols(table, layout.symbols) if layout.symbols else table
    return Sequences.from_lists(table, layout.columns) if layout.lists else None


def read_ids(column: Column) -> tuple[list[str], np.ndarray]:
    """Ids count letter for letter."""
    texts, places = distinct(column.values)
    if "" in texts:
        raise column.refuse((places == texts.index("")).argmax(), "fill it in or remove the row")
    return texts, places


def _read_positions(column: Column) -> np.ndarray:
    fix = "a position is a number, or a date written as 2024-01-31 or 2024-01-31 12:00"
    values = column.values
    if pa.types.is_integer(values.type) and not values.null_count:
        return values.to_numpy()
    positions = read_numbers(column) if holds_numbers(values) else read_times(column, fix).to_numpy()
    if (missing := np.isnan(positions)).any():
        raise column.refuse(missing.argmax(), fix)
    return positions


def _with_lists_of_symbols(table: Table, names: tuple[str, ...]) -> Table:
    """The named columns, of strings such as DNA, become lists of their characters."""
    lengths = {name: _lengths(table[name]) for name in names}
    for name in names[1:]:
        if (odd := lengths[name] != lengths[names[0]]).any():
            raise table[name].refuse(odd.argmax(), f"this and the row's {names[0]!r} must be equally long")
    table.source.check_size(0, int(lengths[names[0]].sum()) * len(names))
    return table.with_columns({name: _split(table[name].values, lengths[name]) for name in names})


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
        both = f"has both {twice[0]!r} and {twice[0].lower()!r} in column {symbols.name!r}, which count as one symbol"
        symbols.table.source.warn(f"case {symbols.name}", f"{both}; replace one if they differ in meaning")
