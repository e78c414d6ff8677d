"""What a program gives as X, as samples: a frame of pandas, Polars or Arrow, strings, or an array."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core import InputError, Texts
from pipeline.files._layout import read_inputs, with_kinds
from pipeline.files._matching import ColumnMatcher
from pipeline.files._records import frame_table
from pipeline.files._samples import Layout, Samples
from pipeline.files._sequences import find_sequences
from pipeline.files._table import is_list


def is_frame(X: Any) -> bool:
    if type(X).__name__ == "LazyFrame":
        raise InputError("a LazyFrame has no rows yet; give the result of its collect()")
    return hasattr(X, "columns") and hasattr(X, "__arrow_c_stream__")


def from_frame(frame: Any, layout: Layout | None = None, symbols: Iterable[str] = ()) -> Samples:
    """Without a layout every column is an input, and `symbols` are those that hold sequences."""
    table = frame_table(frame)
    if layout:
        return read_inputs(ColumnMatcher(layout).match(table), layout)
    names, symbols = table.names, table.find_among(symbols, "symbols", table.names)
    if not table or not names:
        raise table.source.refuse(f"has the shape {frame.shape}; give it rows of samples and columns of inputs")
    table.check_names()
    lists = bool(symbols) or any(map(is_list, table.arrays))
    layout = Layout(1, len(names), names, all_columns=names, lists=lists, symbols=symbols)
    # True and false are the numbers 1 and 0 here, as scikit-learn's encoders and `get_dummies` mean them.
    truths = (name for name in names if table[name].values.type == "bool" and name not in table.declared)
    table = table.with_columns({name: table[name].values.cast("int8") for name in truths})
    sequences = find_sequences(table, layout)
    return read_inputs(table, with_kinds(layout, table, sequences), sequences, is_new=False)


def from_symbols(X: Any, symbols: Any, layout: Layout | None = None) -> Samples:
    """`symbols` is True if X is n strings, or else names a frame's columns."""
    if symbols is True and not is_frame(X):
        if (cells := _one_column(X)) is None:
            raise InputError("X is no list or Series of strings; give a string of symbols for each sample")
        X = pd.DataFrame({layout.columns[0] if layout else str(getattr(X, "name", None) or "sequence"): cells})
    if symbols is True and X.shape[1] != 1:
        raise InputError(f"X has {X.shape[1]} columns; set symbols to the name of that with the strings")
    names = list(frame_table(X).names) if symbols is True else [symbols] if isinstance(symbols, str) else symbols
    if not (names and isinstance(names, list | tuple) and is_frame(X)):
        raise InputError(f"symbols is {symbols!r}; give True for n strings, or a DataFrame's column names")
    return from_frame(X, layout, map(str, names))


def from_array(X: np.ndarray, layout: Layout | None = None) -> Samples:
    """[n, l, d], or [n, features]. Under a layout with names, a row may hold all its tokens."""
    if X.ndim > 3 or not X.size:
        raise InputError(f"X has shape {X.shape}; give [n, l, d] or [n, features], with no empty axis")
    cells = X if X.ndim == 3 else X[:, None, :]
    if layout is None:
        return Samples(Layout(*cells.shape[1:]), cells)
    shape = layout.seq_len, layout.n_cells
    if cells.shape[1:] != shape and not (layout.columns and X.shape[1:] == (shape[0] * shape[1],)):
        raise InputError(f"X has samples of shape {cells.shape[1:]}; give it the {shape} of the fit")
    return Samples(layout, cells.reshape(-1, *shape))


def as_texts(X: Any, is_wanted: bool) -> Texts | None:
    """A frame's one column counts as texts only if they are wanted, since it may as well be categories."""
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if (is_wanted or (is_flat and any(isinstance(one, str) for one in X))) and (cells := _one_column(X)) is not None:
        texts = np.where(pd.isna(cells), "", cells)
        if all(isinstance(text, str) for text in texts):
            return texts
    if is_wanted:
        raise InputError("X has to be texts for an embedding; give a list, a Series or one column of strings")
    return None


def _one_column(X: Any) -> np.ndarray | None:
    cells = np.asarray(X, dtype=object)
    return cells.ravel() if cells.ndim and cells.size and cells.shape[1:] in ((), (1,)) else None
