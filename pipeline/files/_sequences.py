"""Tokens into sequences of one length."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files._categories import distinct, holds_numbers
from pipeline.files._numbers import read_numbers
from pipeline.files._samples import Cells
from pipeline.files._source import Source
from pipeline.files._table import Column, Table, is_list


@dataclass(frozen=True)
class Padding:
    """Repeats the last token of a short sequence. Cuts a long one, and warns of the first."""

    source: Source
    seq_len: int

    def __call__(self, tokens: np.ndarray, lengths: np.ndarray) -> Cells:
        """`tokens` are those of all the sequences, end to end."""
        if lengths.max(initial=0) > self.seq_len:
            cut = f"only their first {self.seq_len} tokens are used"
            self.source.warn("", f"has longer sequences than the training data; {cut}")
        starts = lengths.cumsum() - lengths
        return tokens[starts[:, None] + np.minimum(np.arange(self.seq_len), lengths[:, None] - 1)]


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
        if (twice := (np.diff(owners[order]) == 0) & (np.diff(positions[order]) == 0)).any():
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
        arrays = tuple(
            table[name].values.flatten() if is_list(table[name].values) else table[name].values.take(rows)
            for name in inputs
        )
        return cls(replace(table, names=inputs, arrays=arrays, places=table.places[rows]), lengths)

    def firsts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    def check_constant(self, column: Column, codes: np.ndarray) -> None:
        firsts = np.repeat(self.firsts(), self.lengths)
        if (odd := codes != codes[firsts]).any():
            row = odd.argmax()
            other = self.tokens.place(firsts[row])
            raise column.refuse(row, f"{other} of the same sequence has another, so give all its rows the same")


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
    if holds_numbers(values):
        positions = read_numbers(column)
        missing = np.isnan(positions)
    else:
        texts, places = distinct(values)
        times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        positions, missing = times.tz_localize(None).to_numpy().view(np.int64)[places], times.isna()[places]
    if missing.any():
        raise column.refuse(missing.argmax(), fix)
    return positions
