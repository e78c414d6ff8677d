"""CSV and TSV whose cells are free text, with its commas, line breaks and unbalanced quotation marks."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, pairwise, tee

import numpy as np
import pyarrow as pa

from pipeline.files._numbers import is_number
from pipeline.files._source import CHUNK_CELLS, MAX_LINE, Source
from pipeline.files._table import TEXT, Table, numbered, trimmed

_HEAD = 1000  # lines that show how the file is written
_REGULAR = 0.8  # the share of rows that a separator has to cut into equally many cells
_LONGEST_NAME = 3  # words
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
        for separator in "\t;,":  # commas come last, as they may be decimal
            usual = _commonest(line.count(separator) + 1 for line in lines if separator in line)
            rows = [row for row in _below_titles(_rows(lines, separator, usual)) if not _is_blank(row)]
            width = _commonest(len(cells) for _, cells in rows if cells)
            regular = [row for row in rows if len(row[1] or ()) == width]
            if width > 1 and len(regular) / len(rows) > best:
                found, best = cls(source, separator, width, _table(source, regular)), len(regular) / len(rows)
        return found

    def chunks(self, keeps_empty_rows: bool = False) -> Iterator[Table]:
        """A row of nothing but separators may be an empty text with no label, unless it is among the last."""
        with self.source.text() as file:
            rows = _below_titles(_rows(self.source.lines(file), self.separator, self.width))
            rows = (row for row in rows if not _is_blank(row) or (keeps_empty_rows and (row[1] or ())[1:]))
            rows = _up_to_the_last(dropwhile(_is_blank, rows), _is_blank)
            yield from _in_chunks(self.source, map(self._fitted, rows))

    def _fitted(self, row: _Row) -> _Row:
        line, cells = row
        if cells and not _is_blank(row) and (len(cells) < self.width or "".join(cells[self.width :]).strip()):
            raise self.source.refuse(
                f"has {len(cells)} cell{'s' * (len(cells) > 1)} in line {line} where other rows have {self.width}; "
                f"give every row the same columns, and quote texts that hold {self.separator!r} or a line break"
            )
        return line, cells and (cells + [""] * self.width)[: self.width]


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
            rows = ((number, [_unquoted(line)] if line.strip() else []) for number, line in enumerate(lines, 1))
        rows = _up_to_the_last(rows, lambda row: row[1] == [])
        yield from _in_chunks(source, ((line, None if cells is None else [" ".join(cells)]) for line, cells in rows))


def _up_to_the_last(rows: Iterable[_Row], is_blank: Callable[[_Row], bool]) -> Iterator[_Row]:
    waiting = []
    for row in rows:
        waiting.append(row)
        if not is_blank(row):
            yield from waiting
            waiting = []


def _rows(lines: Iterable[str], separator: str, width: int) -> Iterator[_Row]:
    paired = enumerate(pairwise(chain(lines, [""])), 1)
    for number, (line, following) in paired:
        if separator == "\t" and _is_a_row_by_itself(line, following, width):
            yield number, [*map(_unquoted, line.split("\t"))]
        else:
            yield number, _as_csv(chain([line], (further for _, (further, _) in paired)), separator)


def _is_a_row_by_itself(line: str, following: str, width: int) -> bool:
    """Files with tabs are seldom quoted. So a quotation mark that stays open counts only if no row follows."""
    last = line.rpartition("\t")[2]
    is_open = last.startswith('"') and last.count('"') % 2
    return line.count("\t") == width - 1 and (not is_open or not following or following.count("\t") == width - 1)


def _as_csv(lines: Iterator[str], separator: str) -> list[str] | None:
    """The next row. If it takes several lines, its quotation marks have to be in order."""
    lines, again = tee(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    usual = csv.field_size_limit(MAX_LINE)  # which is the whole process's
    try:
        cells = next(reader)
        return cells if reader.line_num == 1 else next(csv.reader(again, reader.dialect, strict=True))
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
    is_header = names and not any(is_number(cell.strip()) or len(cell.split()) > _LONGEST_NAME for cell in names)
    return chain(top[start:] if is_header else top, rows)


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
