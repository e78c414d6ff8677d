"""Formats with named and typed columns, which are Parquet, JSON Lines, ARFF and frames, as tables."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from pipeline.core import InputError
from pipeline.files._source import CHUNK_CELLS, FRAMES, MAX_NUMBERS, Source, in_chunks
from pipeline.files._table import TEXT, Table, is_list, is_text, spelt, trimmed

_LISTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
_TEXTS = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
_BYTES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)
_ARFF_TYPE = r"""(?i)^(@attribute)\s+('.*?'|".*?"|\S+)\s+(numeric|real|integer|date)\b\s*(["']?)(.*?)\4"""
_ARFF_ISO = r"|yyyy-MM|(yyyy-MM-dd|HH?:mm)([^yMda]|'T')*"
_ARFF_FIELDS = {
    "yyyy": "%Y",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "mm": "%M",
    "ss": "%S",
}


def parquet_chunks(source: Source) -> Iterator[Table]:
    damaged = source.refusing((pa.ArrowException, OSError), "is not a whole Parquet file; write or copy it again")
    with damaged, pyarrow.parquet.ParquetFile(source.path, buffer_size=CHUNK_CELLS, pre_buffer=False) as file:
        n_rows, width = file.metadata.num_rows, len(file.schema_arrow)
        source.check_width(width)
        if source.whole:
            source.check_size(n_rows, n_rows * width)
        if not n_rows or not width:
            raise source.refuse("has no rows; it needs one for each sample")
        # pandas stores an index last, where it would pass for the label.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        names = file.schema_arrow.names
        kept = [number for number, name in enumerate(names) if not re.fullmatch(r"__index_level_\d+__", name)]
        kept.sort(key=lambda number: names[number] not in index)
        nested = any(pa.types.is_nested(kind) for kind in file.schema_arrow.types)
        row = 1
        for batch in file.iter_batches(CHUNK_CELLS // (MAX_NUMBERS if nested else width), use_threads=False):
            columns = [(names[number], batch.column(number)) for number in kept]
            yield _table(source, columns, np.arange(row, row + len(batch)), "row")
            row += len(batch)


def jsonl_chunks(source: Source) -> Iterator[Table]:
    """A key that a line lacks is a missing value. Arrow's reader would refuse a column with both 1 and "?"."""
    names: dict[str, Any] = {}
    fullest: dict[str, Any] = {}
    with source.text() as text:
        for places, lines in in_chunks(text.filled()):
            records = [_record(line, place, source) for place, line in zip(places, lines, strict=True)]
            names.update(pair for record in records for pair in record.items())
            source.check_width(len(names))
            source.check_size(0, len(records) * len(names))
            if names:
                # The fullest record gives the order, so that the label stays last where others lack a key.
                *early, last = fullest = max(fullest, *records, key=len)
                order = [*early, *(name for name in names if name not in fullest), last]
                columns = [(name, _array([record.get(name) for record in records])) for name in order]
                yield _table(source, columns, places, "line")
    if not names:
        raise source.refuse("has no rows; it needs a line with a JSON object for each sample")


def arff_chunks(source: Source) -> Iterator[Table]:
    """Numbers and dates come as strings, to be read like any others. The library knows no dates, and cuts integers."""
    from sklearn.externals import _arff  # liac-arff; SciPy's reader takes no strings, sparse rows or accents

    line, places = 0, None  # the library tells no row's line
    forms: list[str | None] = []  # of each attribute, if it has dates that are not written as in ISO 8601
    source.has_points = True

    def lines(numbered: Iterator[tuple[int, str]]) -> Iterator[str]:
        nonlocal line
        for line, text in numbered:  # noqa: B007
            if text[0] == "@":
                text = re.sub(r"^(\S+ +[^ '\"{]+)\{", r"\1 {", text.replace("\t", " "))
            declared = re.fullmatch(_ARFF_TYPE, text)
            if text[:10].lower() == "@attribute":
                forms.append(_date_form(declared[5]) if declared and declared[3].lower() == "date" else None)
            yield declared.expand(r"\1 \2 string") if declared else text

    def with_iso_dates(row: list[Any]) -> list[Any]:
        pairs = zip(row, forms, strict=True)
        return [str(datetime.strptime(cell, form)) if form and cell else cell for cell, form in pairs]

    with source.text() as text:
        try:
            file = _arff.load(lines(text.filled()), return_type=_arff.DENSE_GEN)
            source.check_width(len(kinds := dict(file["attributes"])))
            nominal = frozenset(name.strip() for name, kind in kinds.items() if isinstance(kind, list))
            has_forms = any(forms)
            for places, rows in in_chunks((line, with_iso_dates(row) if has_forms else row) for row in file["data"]):
                columns = zip(kinds, map(_array, zip(*rows, strict=True)), strict=True)
                yield replace(_table(source, columns, places, "line"), declared=nominal)
        except (InputError, UnicodeError):
            raise
        except (_arff.ArffException, ValueError) as error:
            error.line = line  # type: ignore[union-attr]
            raise source.refuse(f"cannot be read as ARFF in line {line}; correct it ({error})") from error
    if places is None:
        raise source.refuse("has no rows after @data; it needs one for each sample")


def _date_form(declared: str) -> str | None:
    """Java's pattern as Python's."""
    if re.fullmatch(_ARFF_ISO, declared):
        return None
    parts = [found[0] for found in re.finditer(r"'.*?'|([A-Za-z])\1*|.", declared)]
    if "yyyy" not in parts or any(part.isalpha() and part not in _ARFF_FIELDS for part in parts):
        raise ValueError(f"the date format {declared!r} has to have yyyy, and may have MM, dd, HH, mm and ss")
    return "".join(_ARFF_FIELDS.get(part, part.strip("'")) for part in parts)


RECORDS = {"parquet": parquet_chunks, "jsonl": jsonl_chunks, "arff": arff_chunks}


def frame_table(frame: Any) -> Table:
    """pandas allows mixed types in a column. Any other frame comes through Arrow's interface."""
    source = Source(Path("the frame"), FRAMES)
    if isinstance(frame, pd.DataFrame):
        columns = [(str(name), _array(_ordinary(series))) for name, series in frame.items()]
    else:
        with source.refusing(pa.ArrowInvalid, "has a type that Arrow lacks, such as Int128; cast that column"):
            table = pa.table(frame)
        columns = [(name, table[number].combine_chunks()) for number, name in enumerate(table.column_names)]
    declared = frozenset(name.strip() for name, array in columns if pa.types.is_dictionary(array.type))
    return replace(_table(source, columns, np.arange(len(frame)), "row"), declared=declared)


def _ordinary(series: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.SparseDtype):
        return series.astype(series.dtype.subtype)
    if isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.dtype.kind not in "biuf":
        return series.astype(object).map(str, na_action="ignore").astype("category")  # as for `pandas.cut`
    return series.dt.to_timestamp() if isinstance(series.dtype, pd.PeriodDtype) else series


def _record(text: str, line: int, source: Source) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        record = None
    fix = 'write each row on one line, as {"x": 1, ...}, which pandas does with orient="records" and lines=True'
    if not isinstance(record, dict):
        raise source.refuse(f"has no whole JSON object in line {line}; {fix}")
    if record and all(isinstance(value, dict) for value in record.values()):
        raise source.refuse(f"has whole columns in line {line}; {fix}")
    return record


def _array(values: Sequence[Any] | pd.Series) -> pa.Array:
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):  # of several types
        return _as_texts(list(values))
    if pa.types.is_date(array.type) and any(isinstance(value, datetime) for value in values):  # Arrow cut their times
        return _as_texts(list(values))
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _as_texts(values: list[Any]) -> pa.Array:
    if all(isinstance(value, list) or value is None for value in values):
        offsets = np.cumsum([0, *(len(value or ()) for value in values)])
        return pa.LargeListArray.from_arrays(offsets, _as_texts([item for value in values for item in value or ()]))
    texts = (None if pd.isna(value) is True else spelt(value).encode(errors="replace") for value in values)
    return pa.array(texts, TEXT)


def _table(source: Source, columns: Iterable[tuple[str, pa.Array]], places: np.ndarray, unit: str) -> Table:
    pairs = [pair for name, array in columns for pair in _by_cell(name.strip(), plain(array))]
    return Table(source, tuple(name for name, _ in pairs), tuple(array for _, array in pairs), places, unit, typed=True)


def plain(array: pa.Array) -> pa.Array:
    """One type for all kinds of text, and one for lists."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage if pa.types.is_nested(array.storage.type) else _as_texts(array.to_pylist())
    if pa.types.is_dictionary(array.type):
        array = plain(array.dictionary).take(array.indices)
    if pa.types.is_duration(array.type):  # in days, as dates are
        array = pa.array(array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D"), from_pandas=True)
    if any(kind(array.type) for kind in _LISTS):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        return pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), plain(array.flatten()))
    if any(kind(array.type) for kind in _BYTES):
        array = _as_texts([value and value.decode(errors="backslashreplace") for value in array.to_pylist()])
    if any(kind(array.type) for kind in _TEXTS):
        array = array.cast(TEXT)
    return trimmed(array) if is_text(array) else array


def _by_cell(name: str, array: pa.Array) -> list[tuple[str, pa.Array]]:
    """A list of equally long tokens becomes a list for each of a token's cells."""
    if not is_list(array) or not is_list(array.values):
        return [(name, array)]
    widths = np.unique(pc.list_value_length(array.values))
    if len(widths) != 1 or not 0 < widths[0] <= MAX_NUMBERS:
        return [(name, array)]
    cells = (pc.list_element(array.values, cell) for cell in range(widths[0]))
    return [(f"{name}.{cell}", pa.LargeListArray.from_arrays(array.offsets, one)) for cell, one in enumerate(cells)]
