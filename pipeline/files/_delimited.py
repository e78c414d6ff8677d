"""CSV, TSV and their like as tables of trimmed text. A header is still the first row here."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from io import StringIO
from itertools import dropwhile, pairwise
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.core import InputError
from pipeline.files._numbers import is_number, is_word
from pipeline.files._source import MAX_LINE, Lines, Source
from pipeline.files._table import TEXT, Table, filled, folded, may_have, numbered, trimmed
from pipeline.files._workbook import sheet_as_csv

_REGULAR = 0.8  # the share of rows that a separator has to cut into equally many cells, among texts
_HEAD = 100  # the rows in which the table has to start
_SEPARATORS = "\t;,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_NO_SEPARATOR = "\x1f"
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)("?) *')
_HIDDEN = 0xF0000  # added to a character's code, it gives one for private use


@dataclass(frozen=True)
class Delimited:
    source: Source
    sheet: str | None  # a workbook's text
    separator: str
    head: list[list[str]]  # the first rows, roughly split
    start: int | None = None  # the table's first row among them, if they have a table
    keeps_blank_rows: bool = False  # up to the last that is not
    is_by_line: bool = False  # whether a cell that begins with a quotation mark may just be a text that does

    @classmethod
    def find(cls, source: Source, only_column: str | None = None) -> "Delimited":
        """`only_column` names the input of a model that has one: only then is a lone column a table."""
        sheet = sheet_as_csv(source) if source.format() == "xlsx" else None
        given, file = "," if sheet is not None else _given_separator(source), cls(source, sheet, "", [])
        with file._opened() as lines:
            rows = _rough_rows(file._spaced(lines.read(2**20)), given or _SEPARATORS)
        separator = given or _find_separator([row.strip() for row in rows if row.strip()])
        shown = {_HIDDEN + ord(mark): mark for mark in (*_SEPARATORS, separator, "\n")}
        head = [[cell.translate(shown).strip(" \t") for cell in row.split(separator, 2**14)] for row in rows]
        start = _find_start(head)
        if only_column is not None:
            named = [number for number, row in enumerate(head[:start]) if folded(row[0]) == folded(only_column)]
            if named or (start is None and any(map(any, head))):
                start = named[0] if named else next(number for number, row in enumerate(head) if any(row))
                separator = separator if head[start][1:] else given or _NO_SEPARATOR
        return replace(file, separator=separator, head=head, start=start, is_by_line=separator == "\t")

    def regular_from(self, start: int) -> tuple["Delimited", Table | None]:
        """As if the table began in that row or the next that is filled, and its first rows if they look like one."""
        rows = {number: row for number, row in enumerate(self.head) if any(row) and number >= start}
        width, file = mode([*map(len, rows.values()), 1]), replace(self, start=min(rows, default=None))
        regular = {number + 1: row for number, row in rows.items() if len(row) == width}
        if width == 1 or len(regular) <= _REGULAR * len(rows):
            return file, None
        arrays = tuple(pa.array(cells, TEXT) for cells in zip(*regular.values(), strict=True))
        return file, Table(self.source, numbered(width), arrays, np.array(list(regular)))

    def as_lines(self, is_csv: bool) -> "Delimited":
        """One column from the first line on, in which a blank line is an empty cell."""
        return Delimited(self.source, self.sheet, _NO_SEPARATOR, [[""]], 0, True, not is_csv)

    @property
    def first(self) -> list[str]:
        if self.start is None and self.sheet is not None:
            raise self.source.refuse("has no table on its first visible sheet; move the sheet of samples to the front")
        if self.start is None:
            raise self.source.refuse(
                "holds no table; it needs a row for each sample, with commas, semicolons or tabs between the columns, "
                f"or with the character that {self.source.spelling('separator')} gives, such as | or space"
            )
        return self.head[self.start]

    def chunks(self) -> Iterator[Table]:
        """None is empty."""
        self.source.check_width(len(self.first))
        blank, waiting = f" \t\n{self.separator}" + '"' * (len(self.first) > 1), ""
        with self._opened() as lines:
            for _ in range(self._n_lines_above):
                lines.read()
            for line, block in lines:
                block = self._with_sound_quotes(self._spaced(block), line, lines)
                if self.keeps_blank_rows:
                    line, block = line - waiting.count("\n"), waiting + block
                    end = block.index("\n", used) + 1 if (used := len(block.rstrip(blank))) else 0
                    block, waiting = block[:end], block[end:]
                elif len(self.first) == 1:  # pandas quotes a missing value that would otherwise be a blank line
                    block = re.sub('(?m)^""$', "?", block)
                if block and (table := self._parsed(block, line)):
                    yield table

    @property
    def _n_lines_above(self) -> int:
        return sum(1 + "".join(row).count("\n") for row in self.head[: self.start])

    def _opened(self) -> AbstractContextManager[Lines]:
        return self.source.text() if self.sheet is None else nullcontext(Lines(self.source, StringIO(self.sheet)))

    def _spaced(self, text: str) -> str:
        """Where spaces separate the columns, each run of them becomes one tab."""
        if self.source.reading.separator not in (" ", "space") or self.sheet or self.separator == _NO_SEPARATOR:
            return text
        text = re.sub(r'("[^"\n]*")|[ \t]+', lambda found: found[1] or "\t", text)
        return text.replace("\n\t", "\n").replace("\t\n", "\n").lstrip("\t")

    def _with_sound_quotes(self, block: str, line: int, lines: Lines) -> str:
        """Arrow takes a quotation mark to open a cell only if it comes first. So a space before it comes or goes.

        A line break within a cell becomes a carriage return, and a block that ends within one gets further lines.
        """
        mark, ends, width = re.escape(self.separator), self.separator + "\n", len(self.first)
        usual = re.compile(rf'(?:[^"]++|(?<![^{mark}\n])"(?:[^"\n\t]++|"")*+"(?=[{mark}\n])|(?<=[^{mark}\n ])")*+')
        pieces, done, at = [], 0, block.find('"') % (len(block) + 1)
        while (cell := _QUOTED.match(block, at := usual.match(block, at).end())) is not None:  # type: ignore[union-attr]
            start, text = at, cell[0]
            while start and block[start - 1] == " ":
                start -= 1
            if start and block[start - 1] not in ends:
                at += 1
                continue
            # In a line that is a whole row, a cell that would take in further cells and rows is no quoted one.
            row = block[block.rfind("\n", 0, at) + 1 : block.find("\n", at)] if self.is_by_line else ""
            n_needed = (len(re.findall(r"\n+", text)) - 1) * (width - 1) + (width > 1) if "\n" in text else 1
            is_plain = self.is_by_line and row.count(ends[0]) == width - 1 and text.count(ends[0]) >= n_needed
            if not (cell[2] or is_plain) and len(text) < MAX_LINE and (more := lines.read(len(text))):
                block += self._spaced(more)
                continue
            is_closed = cell[2] and block[cell.end()] in ends
            if is_plain or (self.is_by_line and not is_closed):
                pieces += [block[done:at], " "]
                done, at = at, at + 1
            elif is_closed or "\n" not in text:
                pieces += [block[done:start], text.replace("\n", "\r")]
                done = at = cell.end()
            else:
                raise self.source.refuse_quote(line + block.count("\n", 0, at))
        return "".join([*pieces, block[done:]])

    def _parsed(self, block: str, line: int) -> Table:
        if self.keeps_blank_rows and len(self.first) == 1:
            block = re.sub(r"(?m)^\n", '""\n', block)
        codes = np.frombuffer(data := block.encode(), np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        places = line + (rows := np.flatnonzero(np.diff(ends, prepend=-1) > 1))  # Arrow skips empty lines
        if has_breaks := "\r" in block:
            places += 0 if self.sheet else np.searchsorted(np.flatnonzero(codes == ord("\r")), np.append(0, ends)[rows])
        table, odd = self._read(data, places)
        if odd:
            texts = list(filter(None, block.split("\n")))
            for row in odd:
                texts[row.number - 1] = self._fitted(row, places[row.number - 1])
            table, _ = self._read("\n".join([*texts, ""]).encode(), places[list(map(bool, texts))])
        arrays = (pc.replace_substring(one, "\r", "\n") if has_breaks else one for one in table.arrays)
        table = replace(table, arrays=tuple(map(trimmed, arrays)))
        return table if self.keeps_blank_rows else _without_blank_rows(table)

    def _read(self, data: bytes, places: np.ndarray) -> tuple[Table, list[pyarrow.csv.InvalidRow]]:
        """The rows that are as wide as the first, and Arrow's account of the others."""
        names, odd = numbered(len(self.first)), list[Any]()
        add: Any = odd.append
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=self.separator, invalid_row_handler=lambda row: add(row) or "skip"),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
        arrays = tuple(one.chunk(0) if one.num_chunks == 1 else one.combine_chunks() for one in parsed.columns)
        unit, separator = ("row", "") if self.sheet else ("line", self.separator)
        return Table(self.source, names, arrays, places, unit, separator=separator), odd

    def _fitted(self, row: pyarrow.csv.InvalidRow, line: int) -> str:
        """Only empty cells at the end may come or go. Any other would shift its neighbours."""
        if not (text := row.text.rstrip(f" \t{self.separator}")):
            return ""
        count, width = row.actual_columns, row.expected_columns
        n_used = count - row.text.count(self.separator, len(text))
        if n_used > width or any(self.first[count:]):
            first, mark = self._n_lines_above + 1, self.source.reading.separator or self.separator
            fix = f"give every row the same columns, quote cells that hold {mark!r}, and remove any notes"
            if (count, line) == (width + 1, first + 1):
                fix += ". R's write.table needs row.names = FALSE"
            found = f"has {count} cell{'s' * (count > 1)} in line {line} and {width} in line {first}"
            raise self.source.refuse(f"{found}; {fix}")
        return text + self.separator * (width - n_used)


def checked_quotes(table: Table) -> Table:
    """Two stray quotation marks make one cell of the rows between them. In texts that could be chance."""
    for array in (array for array in table.arrays if table.separator and may_have(array, "\n")):
        n_breaks = pc.count_substring_regex(array, r"\n+").to_numpy()
        n_separators = pc.count_substring(array, table.separator).to_numpy()
        if (stray := (n_breaks > 0) & (n_separators == n_breaks * (len(table.names) - 1))).any():
            raise table.source.refuse_quote(table.places[stray.argmax()])
    return table


def _given_separator(source: Source) -> str | None:
    if (given := source.reading.separator) is None:
        return None
    separator = _NAMED.get(given, given)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise InputError(f"{source.spelling('separator')}: got {given!r}; give one sign such as |, or tab or space")
    return separator.replace(" ", "\t")


def _rough_rows(text: str, separators: str) -> list[str]:
    """The first rows, in which quoted cells have lost their marks, and hide their separators and line breaks."""
    hidden, marks = {ord(mark): _HIDDEN + ord(mark) for mark in separators + "\n"}, re.escape(separators)

    def hide(cell: re.Match) -> str:
        is_stray = 0 < len(re.findall(r"\n+", cell[1].rstrip())) <= cell[1].count("\t")
        return cell[0] if is_stray else cell[1].replace('""', '"').translate(hidden)

    quoted = rf'(?<![^{marks}\n]) *+"((?:[^"]++|"")*+)(?:" *(?=[{marks}\n])|\Z)'
    text = re.sub(r'(?i)\A"?sep=."?(?=\n)', "", text)  # Excel's note
    return re.sub(quoted, hide, text).split("\n", _HEAD)[:_HEAD]


def _find_separator(lines: list[str]) -> str:
    """Commas may be decimal, so they yield to the others, unless those stand only within cells of a regular table."""
    votes = [next((mark for mark in _SEPARATORS if mark in line), None) for line in lines]
    usual = max(reversed(_SEPARATORS), key=votes.count)
    table = list(dropwhile(lambda line: "," not in line, lines))
    is_regular = len({line.count(",") for line in table}) == 1
    return "," if is_regular and any(usual not in line for line in table) else usual


def _find_start(rows: list[list[str]]) -> int | None:
    """A title fills only its first cell, or else few cells above a row of names that has numbers below it."""
    data = set([row[0] for row in rows if any(row[1:])][1:]) - {""}
    starts = [at for at, row in enumerate(rows) if any(row[1:]) or (row[1:] and (is_number(row[0]) or row[0] in data))]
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
    """pandas writes a row of missing values as Excel writes a blank row, so a file to predict gets a warning."""
    used = np.zeros(len(table), bool)
    for array in table.arrays:
        if (used := used | filled(array)).all():
            return table
    if not table.source.whole and table.names[1:] and used[(row := used.argmin()) :].any():
        where = f"as in {table.place(row)}, which get no prediction"
        table.source.warn("blank", f"has rows of empty cells, {where}; write NA in them if they are samples")
    return table.take(np.flatnonzero(used))
