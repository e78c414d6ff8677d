"""CSV and TSV as trimmed text. A header is still the first row here."""

import csv
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from io import StringIO
from itertools import chain, dropwhile, islice, pairwise
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pipeline.files._numbers import is_number, is_word, with_decimal_points
from pipeline.files._source import Source
from pipeline.files._table import TEXT, Table, characters, filled, folded, numbered, trimmed

_HEAD = 100  # the lines in which the table has to start
_SEPARATORS = "\t;,"
_BLANKED = str.maketrans(dict.fromkeys(_SEPARATORS, " "))


@dataclass(frozen=True)
class Delimited:
    source: Source
    separator: str
    above: tuple[str, ...]  # the titles and blank lines before the table

    @classmethod
    def find(cls, source: Source, only_column: str | None = None) -> "Delimited":
        """`only_column` names the input of a model that has one: only then is a lone column a table."""
        with source.text() as file:
            head = list(islice(source.lines(file), _HEAD))
        lines = [re.sub(r'"([^"]*)"', lambda quoted: quoted[1].translate(_BLANKED), line) for line in head]
        separator = _find_separator([line.strip() for line in lines if line.strip()])
        rows = [[cell.strip() for cell in line.split(separator)] for line in lines]
        start = _find_start(rows)
        if only_column is not None:
            named = [number for number, row in enumerate(rows[:start]) if folded(row[0]) == folded(only_column)]
            if named or (start is None and any(map(any, rows))):
                start = named[0] if named else next(number for number, row in enumerate(rows) if any(row))
                separator = separator if rows[start][1:] else ";"
        if start is None:
            raise source.refuse(
                "holds no table; it needs a row for each sample, with commas, semicolons or tabs between the columns"
            )
        source.check_width(len(rows[start]))
        return cls(source, separator, tuple(head[:start]))

    def chunks(self, floats: set[int] | None = None) -> Iterator[Table]:
        """None is empty, and none has a blank row.

        Once it has seen the header, the caller may add columns to `floats`. They then come as numbers, which is
        quicker, until one holds anything else.
        """
        with self.source.text() as file:
            for _ in self.above:
                file.readline()
            table, line = self._parse_slowly(self.source.line(file), file, len(self.above) + 1, None)
            first, waiting = table.row(0), [table]
            while block := self.source.block(file):
                if len(first) == 1:  # pandas quotes a missing value that would otherwise be a blank line
                    block = re.sub('(?m)^""$', "?", block)
                if floats and (numbers := self._parse(block, line, len(first), floats)):
                    line += len(numbers)
                    yield numbers
                    continue
                if floats:
                    floats.clear()
                start = line
                if regular := self._parse(block, line, len(first)):
                    table, line = regular, line + len(regular)
                else:
                    table, line = self._parse_slowly(block, file, line, first)
                table = _without_blank_rows(table)
                if len(table) < line - start and not self.source.whole:
                    self._warn_of_empty_cells(block, start, len(first))
                if table:
                    yield _stacked(waiting.pop(), table) if waiting else table
            yield from waiting

    def with_decimal_points(self, table: Table) -> Table:
        """Where Excel writes semicolons, commas are decimal even in 1,250."""
        has_commas = self.separator == ";" and any(ord(",") in characters(array) for array in table.arrays)
        if not has_commas or table.has_points:
            return table
        return replace(table, arrays=tuple(map(with_decimal_points, table.arrays)))

    def _warn_of_empty_cells(self, block: str, line: int, width: int) -> None:
        """pandas writes a row of missing values as Excel writes a blank row."""
        text = "\n" + block.rstrip(self.separator + "\n")
        if width > 1 and (start := text.find(f"\n{self.separator * (width - 1)}\n")) >= 0:
            line += text.count("\n", 0, start)
            warnings.warn(
                f"{self.source.path.name} has rows of empty cells, as in line {line}, which get no prediction; "
                "write NA in them if they are samples",
                stacklevel=2,
            )

    def _parse(self, block: str, line: int, width: int, floats: Collection[int] = ()) -> Table | None:
        """Arrow's fast reading, if each line is one row of the right width."""
        if '"' in block and ' "' in block and re.search(f'(?m)(^|{self.separator}) +"', block):
            return None
        if width > 100 and block.count("\n") * width > 2 * len(block):  # Arrow would fill every blank line with cells
            return None
        names, data = numbered(width), block.encode()
        types = {name: pa.float64() if number in floats else TEXT for number, name in enumerate(names)}
        try:
            parsed = pyarrow.csv.read_csv(
                pa.BufferReader(data if block.endswith("\n") else data + b"\n"),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 2),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        arrays = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in parsed.columns]
        if '"' in block and any(ord("\n") in characters(array) for array in arrays):
            return None
        return Table(self.source, names, tuple(map(trimmed, arrays)), np.arange(line, line + len(parsed)))

    def _parse_slowly(self, block: str, file: TextIO, line: int, first: list[str] | None) -> tuple[Table, int]:
        """For ragged rows and for cells of several lines, which may go on in `file`. Also gives the next line."""
        lines = StringIO(block).readlines()
        reader = csv.reader(chain(lines, self.source.lines(file)), delimiter=self.separator, skipinitialspace=True)
        rows, places = [], []
        while reader.line_num < len(lines):
            place = line + reader.line_num
            try:
                row = next(reader)
            except csv.Error as error:
                raise self.source.refuse(f"has an endless cell in line {place}; close its quotation mark") from error
            if line + reader.line_num > place + 1:
                self._check_quotes(row, len(first or row), place)
            if first is None or "".join(row).strip():
                rows.append(row if first is None or len(row) == len(first) else self._fitted(row, first, place))
                places.append(place)
        arrays = tuple(trimmed(pa.array(cells, TEXT)) for cells in zip(*rows, strict=True))
        return Table(self.source, numbered(len(arrays)), arrays, np.array(places)), line + reader.line_num

    def _check_quotes(self, row: list[str], width: int, line: int) -> None:
        """A stray quotation mark makes one cell of the rows up to the next."""
        for cell in row:
            n_breaks = len(re.findall(r"\n+", cell.rstrip("\n")))
            if n_breaks and (len(row) != width or cell.count(self.separator) == n_breaks * (width - 1)):
                raise self.source.refuse(f"has a quotation mark in line {line} that takes in other rows; close it")

    def _fitted(self, row: list[str], first: list[str], line: int) -> list[str]:
        """Only empty cells at the end may come or go. Any other would shift its neighbours."""
        if any(cell.strip() for cell in row[len(first) :] + first[len(row) :]):
            raise self.source.refuse(
                f"has {len(row)} cell{'s' * (len(row) > 1)} in line {line} and {len(first)} in line "
                f"{len(self.above) + 1}; give every row the same columns, quote cells that hold "
                f"{self.separator!r}, and remove any notes"
            )
        return (row + [""] * len(first))[: len(first)]


def _find_separator(lines: list[str]) -> str:
    """Commas may be decimal, so they yield to the others, unless those stand only within cells of a regular table."""
    votes = [next((mark for mark in _SEPARATORS if mark in line), None) for line in lines]
    usual = max(reversed(_SEPARATORS), key=votes.count)
    table = list(dropwhile(lambda line: "," not in line, lines))
    is_regular = len({line.count(",") for line in table}) == 1
    return "," if is_regular and any(usual not in line for line in table) else usual


def _find_start(rows: list[list[str]]) -> int | None:
    """A title fills only its first cell, or else few cells above a row of names that has numbers below it."""
    starts = [number for number, row in enumerate(rows) if any(row[1:]) or (row[1:] and is_number(row[0]))]
    most = 0
    for number, below in pairwise(starts[:10]):
        names = [cell for cell in rows[number] if cell]
        if 0 < most < len(names) and all(map(is_word, names)) and any(map(is_number, rows[below])):
            return number
        if not is_word(rows[number][0]) or len(names) >= len(rows[below]):
            break
        most = max(most, len(names))
    return starts[0] if starts else None


def _without_blank_rows(table: Table) -> Table:
    used = np.zeros(len(table), bool)
    for array in table.arrays:
        used |= filled(array)
        if used.all():
            return table
    return table.take(np.flatnonzero(used))


def _stacked(top: Table, rest: Table) -> Table:
    arrays = tuple(pa.concat_arrays(pair) for pair in zip(top.arrays, rest.arrays, strict=True))
    return replace(top, arrays=arrays, places=np.concatenate([top.places, rest.places]))
