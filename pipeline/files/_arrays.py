"""NumPy's .npz and the .ts of the UCR and UEA archives, whose numbers have no names."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from math import prod
from typing import IO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import InputError
from pipeline.files._numbers import read_numbers
from pipeline.files._records import plain
from pipeline.files._source import CHUNK_CELLS, Source
from pipeline.files._table import TEXT, Column, Table, trimmed

_SAVE = "save it with numpy.savez(path, X=X, y=y)"


@dataclass(frozen=True)
class Arrays:
    tokens: np.ndarray  # of all the sequences, end to end
    lengths: np.ndarray
    labels: Table | None  # with one column, y


def npz_chunks(source: Source) -> Iterator[Arrays]:
    """A file for training comes in one chunk, with its labels."""
    with _archive(source) as archive, _member(archive, "X", source) as file:
        shape, by_column, dtype = _npy_header(file, "X", source)
        if len(shape) not in (2, 3) or 0 in shape or dtype.kind not in "biuf":
            raise source.refuse(f"has an X of shape {shape} and type {dtype}; give numbers as [n, l, d] or [n, d]")
        n_rows, seq_len, n_cells = shape[0], prod(shape[1:-1]), shape[-1]
        source.check_sample(seq_len, n_cells)
        step = n_rows if source.whole or by_column else max(CHUNK_CELLS // (seq_len * n_cells), 1)
        source.check_size(step * source.whole, step * seq_len * n_cells)
        labels = _npz_labels(archive, n_rows, source) if source.whole else None
        for start in range(0, n_rows, step):
            size = (min(step, n_rows - start), *shape[1:])
            x = np.frombuffer(file.read(prod(size) * dtype.itemsize), dtype).reshape(
                size, order="F" if by_column else "C"
            )
            if np.isinf(x).any():
                row, *cell = np.argwhere(np.isinf(x))[0].tolist()
                raise source.refuse(f"has an infinity at X{[start + row, *cell]}; correct it, or write NaN if unknown")
            yield Arrays(x.astype(np.float64).reshape(-1, n_cells), np.full(len(x), seq_len), labels)


@contextmanager
def _archive(source: Source) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source.path) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise source.refuse(f"is not a whole .npz file; {_SAVE}") from error


def _member(archive: zipfile.ZipFile, name: str, source: Source) -> IO[bytes]:
    for entry in (f"{name}.npy", f"{name.swapcase()}.npy"):
        if entry in archive.namelist():
            return archive.open(entry)
    raise source.refuse(f"has no array {name}; {_SAVE}")


def _npy_header(file: IO[bytes], name: str, source: Source) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Read apart from the values, so that sizes are checked before anything is unpacked."""
    first = np.lib.format.read_magic(file) == (1, 0)
    shape, by_column, dtype = (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(
        file
    )
    if dtype.hasobject:
        kind = "float" if name == "X" else "str"
        raise source.refuse(f"holds {name} as Python objects, which are never unpickled; save {name}.astype({kind})")
    return shape, by_column, dtype


def _npz_labels(archive: zipfile.ZipFile, n_rows: int, source: Source) -> Table:
    with _member(archive, "y", source) as file:
        shape, _, dtype = _npy_header(file, "y", source)
        if shape not in ((n_rows,), (n_rows, 1)) or dtype.kind not in "biufUS":
            raise source.refuse(
                f"has a y of shape {shape} and type {dtype}; give one number or word for each of X's {n_rows:,} samples"
            )
        source.check_size(n_rows, n_rows, n_rows * dtype.itemsize)
        y = np.frombuffer(file.read(n_rows * dtype.itemsize), dtype).reshape(n_rows)
    return Table(source, ("y",), (plain(pa.array(y.tolist())),), np.arange(n_rows), "row", typed=True)


def ts_chunks(source: Source) -> Iterator[Arrays]:
    with source.text() as file:
        line, has_labels = _ts_header(file, source)
        if source.whole and not has_labels:
            raise source.refuse("has no classes; it needs `@classLabel true`, and a label at the end of each line")
        n_cells = None
        while block := source.block(file):
            lines = [text.strip() for text in StringIO(block)]
            kept = [number for number, text in enumerate(lines) if text and text[0] not in "#%"]
            rows, places = [lines[number].split(":") for number in kept], np.array(kept) + line + 1
            line += len(lines)
            if rows:
                labels = trimmed(pa.array([row.pop() if has_labels else "" for row in rows], TEXT))
                n_cells = n_cells or len(rows[0])
                table = Table(source, ("y",), (labels,), places)
                yield Arrays(*_ts_tokens(rows, n_cells, table), table if source.whole else None)
    if n_cells is None:
        raise source.refuse("has no rows after @data; it needs one for each sample")


def _ts_header(file: TextIO, source: Source) -> tuple[int, bool]:
    """The line of @data, and whether rows end in a label."""
    tags: dict[str, list[str]] = {}
    for line, text in enumerate(source.lines(file), 1):
        tag, *values = text.lower().split() or [""]
        if tag == "@data":
            if tags.get("@timestamps") == ["true"]:
                raise source.refuse("has time stamps; save it without them, or as a table with an id and a position")
            return line, ["true"] in (tags.get("@classlabel"), tags.get("@targetlabel"))
        if tag.startswith("@"):
            tags[tag] = values[:1]
    raise source.refuse("has no line @data; a .ts file has its tags, then @data, then a line for each sample")


def _ts_tokens(rows: list[list[str]], n_cells: int, table: Table) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.array([row[0].count(",") + 1 if row else 0 for row in rows])
    for number, row in enumerate(rows):
        if not row or len(row) != n_cells or any(series.count(",") + 1 != lengths[number] for series in row):
            raise table.source.refuse(
                f"has an odd sample in {table.place(number)}; each needs as many series as the first, "
                "all of one length, and then any label, with colons between them"
            )
    tokens = Table(table.source, (), (), np.repeat(table.places, lengths))
    series = (trimmed(pc.split_pattern(pa.array(cells, TEXT), ",").flatten()) for cells in zip(*rows, strict=True))
    columns = [read_numbers(Column(f"series {cell + 1}", values, tokens)) for cell, values in enumerate(series)]
    return np.column_stack(columns), lengths
