"""CSV and TSV whose cells are free text, with its commas, line breaks and unbalanced quotation marks."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa

from pipeline.files._numbers import is_number
from pipeline.files._source import CHUNK_CELLS, MAX_LINE, Source
from pipeline.files._table import TEXT, Table, numbered, trimmed

_HEAD = 1000  # lines that show how the file is written
_REGULAR = 0.8  # the share of rows that a separator has to cut into equally many cells
_ROWS_AT_ONCE = 4096
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_NO_SEPARATOR = "\x1f"

_Row = tuple[int, list[str] | None]
"""Its first line, and its cells unless a stray quotation mark has run several rows together."""


@dataclass(frozen=True)
class Prose:
    source: Source
    separator: str
    width: int
    head: Table  # its regular rows, a header included

    @classmethod
    def find(cls, source: Source) -> "Prose | None":
        """None if no separator makes a table of it."""
        with source.text() as file:
            lines = list(_within(islice(source.lines(file), _HEAD), CHUNK_CELLS))
        found, best = None, _REGULAR
        for separator in "\t,;":
            usual = _commonest(line.count(separator) + 1 for line in lines if separator in line)
            rows = [row for row in _below_titles(_rows(lines, separator, usual)) if not _is_blank(row)]
            width = _commonest(len(cells) for _, cells in rows if cells)
            regular = [row for row in rows if len(row[1] or ()) == width]
            if width > 1 and len(regular) / len(rows) > best:
                found, best = cls(source, separator, width, _table(source, regular)), len(regular) / len(rows)
        return found

    def chunks(self) -> Iterator[Table]:
        with self.source.text() as file:
            rows = _below_titles(_rows(self.source.lines(file), self.separator, self.width))
            yield from _in_chunks(self.source, (self._fitted(row) for row in rows if not _is_blank(row)))

    def _fitted(self, row: _Row) -> _Row:
        line, cells = row
        if cells is not None and (len(cells) < self.width or "".join(cells[self.width :]).strip()):
            raise self.source.refuse(
                f"has {len(cells)} cell{'s' * (len(cells) > 1)} in line {line} where other rows have {self.width}; "
                f"give every row the same columns, and quote texts that hold {self.separator!r} or a line break"
            )
        return line, cells and cells[: self.width]


def first_line(source: Source) -> str:
    with source.text() as file:
        return _unquoted(source.line(file))


def line_chunks(source: Source, has_header: bool) -> Iterator[Table]:
    """A text for each line, empty ones too, up to the last that has any. Under a header it is CSV of one column."""
    with source.text() as file:
        lines = source.lines(file)
        if has_header:
            rows: Iterator[_Row] = islice(_rows(lines, _NO_SEPARATOR, 1), 1, None)
        else:
            rows = ((number, [_unquoted(line)]) for number, line in enumerate(lines, 1))
        yield from _in_chunks(source, _up_to_the_last(rows))


def _up_to_the_last(rows: Iterable[_Row]) -> Iterator[_Row]:
    blanks: list[_Row] = []
    for line, cells in rows:
        if cells == [] or cells == [""]:
            blanks.append((line, [""]))
        else:
            yield from blanks
            yield line, cells and [" ".join(cells)]
            blanks = []


def _rows(lines: Iterable[str], separator: str, width: int) -> Iterator[_Row]:
    """A line with just the tabs of a row is one, whatever its quotation marks: such files are seldom quoted."""
    paired, taken = enumerate(pairwise(chain(lines, [""])), 1), []

    def further() -> Iterator[str]:
        for _, (line, _) in paired:
            taken.append(line)
            yield line

    for number, (line, following) in paired:
        if separator == "\t" and len(cells := line.split("\t")) == width:
            is_open = cells[-1].startswith('"') and cells[-1].count('"') % 2
            if not is_open or not following or following.count("\t") == width - 1:
                yield number, [*map(_unquoted, cells)]
                continue
        taken[:] = [line]
        yield number, _parsed(chain([line], further()), taken, separator)


def _parsed(lines: Iterable[str], taken: list[str], separator: str) -> list[str] | None:
    """One row. If it has `taken` several lines, its quotation marks have to be in order."""
    usual = csv.field_size_limit(MAX_LINE)  # which is the whole process's
    try:
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        return next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True)) if taken[1:] else cells
    except csv.Error:
        return None
    finally:
        csv.field_size_limit(usual)


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell := cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def _is_blank(row: _Row) -> bool:
    return row[1] is not None and not "".join(row[1]).strip()


def _below_titles(rows: Iterator[_Row]) -> Iterator[_Row]:
    """Up to a few rows are titles if they fill only their first cell and stand above a row of short names."""
    top = list(islice(rows, 5))
    filled = (place for place, (_, cells) in enumerate(top) if cells is None or "".join(cells[1:]).strip())
    names = top[start][1] if (start := next(filled, 0)) else None
    return chain(top[start:] if names and are_names(names) else top, rows)


def are_names(cells: list[str]) -> bool:
    return not any(is_number(cell.strip()) or cell.split()[4:] for cell in cells)


def _in_chunks(source: Source, rows: Iterable[_Row]) -> Iterator[Table]:
    rows = iter(rows)
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        if stray := next((line for line, cells in chunk if cells is None), None):
            raise source.refuse(f"has a quotation mark in line {stray} that takes in other rows; close it")
        yield _table(source, chunk)


def _table(source: Source, rows: list[_Row]) -> Table:
    arrays = tuple(trimmed(pa.array(cells, TEXT)) for cells in zip(*(cells or () for _, cells in rows), strict=True))
    return Table(source, numbered(len(arrays)), arrays, np.array([line for line, _ in rows]))


def _within(lines: Iterable[str], n_characters: int) -> Iterator[str]:
    for number, line in enumerate(lines):
        yield line
        if (n_characters := n_characters - len(line)) < 0 and number > 10:
            return


def _commonest(counts: Iterable[int]) -> int:
    return (Counter(counts).most_common(1) or [(1, 0)])[0][0]
