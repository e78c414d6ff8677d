"""A DataFrame of inputs as samples."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from pipeline.files._categories import find_levels, holds_numbers
from pipeline.files._layout import find_sequences
from pipeline.files._matching import ColumnMatcher
from pipeline.files._numbers import is_numeric
from pipeline.files._records import frame_table
from pipeline.files._samples import Layout, Samples
from pipeline.files._sequences import Padding
from pipeline.files._streaming import table_samples
from pipeline.files._symbols import find_symbols, warn_of_letter_case
from pipeline.files._table import Table, is_text
from pipeline.files._text_matching import TextColumnMatcher
from pipeline.files._texts import joined_texts


def from_frame(frame: pd.DataFrame, layout: Layout | None = None, symbols: Iterable[str] = ()) -> Samples:
    """Without a layout, columns of words or of the type category are categorical, and `symbols` hold sequences."""
    table = frame_table(frame)
    if layout and layout.text:
        table = TextColumnMatcher(layout).match(table)
        return Samples.of_texts(layout, joined_texts(table, table.names))
    if layout is None:
        layout = _find_layout(table, frame, find_symbols(table, symbols, table.names))
    else:
        table = ColumnMatcher(layout).match(table)
    return table_samples(table, layout, Padding(table.source, layout.seq_len))


def _find_layout(table: Table, frame: pd.DataFrame, symbols: tuple[str, ...]) -> Layout:
    source, names = table.source, table.names
    if frame.empty:
        raise source.refuse(f"has the shape {frame.shape}; it needs a row for each sample and a column for each input")
    source.check_sample(1, len(names))
    if len(set(names)) < len(names):
        raise source.refuse(f"has two columns named {max(names, key=names.count)!r}; rename one")
    declared = {str(name).strip() for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}
    categorical = []
    for name, values in zip(names, table.arrays, strict=True):
        # One stray cell is enough for pandas to read a column of numbers as text.
        if name in declared or name in symbols or (is_text(values) and not holds_numbers(values)):
            categorical.append(name)
        elif not (is_text(values) or is_numeric(values) or values.type == "bool"):
            raise table[name].refuse(0, "an input is a number or a category, so convert the column or drop it")
    layout = Layout(1, len(names), names, all_columns=names, lists=bool(symbols), symbols=symbols)
    if sequences := find_sequences(table, layout):
        table, layout = sequences.tokens, replace(layout, seq_len=int(sequences.lengths.max()))
        source.check_sample(layout.seq_len, layout.n_cells)
    for name in symbols:
        warn_of_letter_case(table[name])
    return replace(layout, levels={names.index(name): find_levels([table[name]]) for name in categorical})
