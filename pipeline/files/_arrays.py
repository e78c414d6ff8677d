"""NumPy's .npz and the .ts of the UCR and UEA archives, whose numbers have no names."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy

from pipeline.files._numbers import read_numbers
from pipeline.files._records import plain
from pipeline.files._samples import Layout, Samples
from pipeline.files._sequences import padded
from pipeline.files._source import CHUNK_CELLS, Source, in_chunks
from pipeline.files._table import TEXT, Column, Table, trimmed

_SAVE = "save it with numpy.savez(path, X=X, y=y)"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Arrays:
    tokens: np.ndarray  # of all the sequences, end to end
    lengths: np.ndarray
    labels: Table | None  # with one column, y

    def samples(self, layout: Layout, source: Source) -> Samples:
        width, lengths = self.tokens.shape[1], self.lengths
        if layout.levels:
            raise source.refuse("has only numbers, and the training data had categories; give a table with its columns")
        if width == layout.seq_len * layout.n_cells and (lengths == 1).all():
            cells = self.tokens.reshape(-1, layout.seq_len, layout.n_cells)
            return Samples(layout, cells, lengths=lengths * layout.seq_len)
        if width != layout.n_cells:
            raise source.refuse(
                f"has samples of {lengths.max()} x {width} numbers where the training data had "
                f"{layout.seq_len} x {layout.n_cells}; give it the same shape"
            )
        return Samples(layout, padded(self.tokens, lengths, layout.seq_len, source), lengths=lengths)


def npz_chunks(source: Source) -> Iterator[Arrays]:
    """A file for training comes in one chunk, with its labels."""
    damaged = source.refusing(_DAMAGE, f"is not a whole .npz file; {_SAVE}")
    with damaged, zipfile.ZipFile(source.path) as archive, _member(archive, "X", source) as file:
        shape, order, dtype = _npy_header(file, "X", source)
        if len(shape) not in (2, 3) or 0 in shape or dtype.kind not in "biuf":
            raise source.refuse(f"has an X of shape {shape} and type {dtype}; give numbers as [n, l, d] or [n, d]")
        n_rows, seq_len, n_cells = shape[0], prod(shape[1:-1]), shape[-1]
        source.check_sample(seq_len, n_cells)
        step = n_rows if source.whole or order == "F" else max(CHUNK_CELLS // (seq_len * n_cells), 1)
        source.check_size(step * source.whole, step * seq_len * n_cells)
        labels = _npz_labels(archive, n_rows, source) if source.whole else None
        for start in range(0, n_rows, step):
            size = (min(step, n_rows - start), *shape[1:])
            x = np.frombuffer(file.read(prod(size) * dtype.itemsize), dtype).reshape(size, order=order)
            if np.isinf(x).any():
                row, *cell = np.argwhere(np.isinf(x))[0].tolist()
                raise source.refuse(f"has an infinity at X{[start + row, *cell]}; correct it, or write NaN if unknown")
            yield Arrays(x.astype(np.float64).reshape(-1, n_cells), np.full(len(x), seq_len), labels)


def _member(archive: zipfile.ZipFile, name: str, source: Source) -> IO[bytes]:
    for entry in (f"{name}.npy", f"{name.swapcase()}.npy"):
        if entry in archive.namelist():
            return archive.open(entry)
    raise source.refuse(f"has no array {name}; {_SAVE}")


def _npy_header(file: IO[bytes], name: str, source: Source) -> tuple[tuple[int, ...], Any, np.dtype]:
    """Read apart from the values, so that sizes are checked before anything is unpacked."""
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read(file)
    if dtype.hasobject:
        kind = "float" if name == "X" else "str"
        raise source.refuse(f"holds {name} as Python objects, which are never unpickled; save {name}.astype({kind})")
    return shape, "F" if by_column else "C", dtype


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
    with source.text() as text:
        lines = ((number, line) for number, line in text.filled() if line[0] not in "#%")
        has_labels, n_cells, n_rows, n_values = _ts_header(lines, source), None, 0, 0
        if source.whole and not has_labels:
            raise source.refuse("has no classes; it needs `@classLabel true`, and a label at the end of each line")
        for places, chunk in in_chunks(lines):
            rows = [line.split(":") for line in chunk]
            labels = trimmed(pa.array([row.pop() if has_labels else "" for row in rows], TEXT))
            n_cells, table = n_cells or len(rows[0]), Table(source, ("y",), (labels,), places)
            tokens, lengths = _ts_tokens(rows, n_cells, table)
            if source.whole:
                source.check_size(n_rows := n_rows + len(rows), n_values := n_values + tokens.size)
            yield Arrays(tokens, lengths, table if source.whole else None)
    if n_cells is None:
        raise source.refuse("has no rows after @data; it needs one for each sample")


def _ts_header(lines: Iterator[tuple[int, str]], source: Source) -> bool:
    """Reads up to @data, and says whether rows end in a label."""
    tags: dict[str, list[str]] = {}
    for _, text in lines:
        tag, *values = text.lower().split()
        if tag == "@data":
            if tags.get("@timestamps") == ["true"]:
                raise source.refuse("has time stamps; save it without them, or as a table with an id and a position")
            return ["true"] in (tags.get("@classlabel"), tags.get("@targetlabel"))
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


ARRAYS = {"npz": npz_chunks, "ts": ts_chunks}
