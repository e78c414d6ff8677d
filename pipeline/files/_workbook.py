"""The first sheet of an .xlsx workbook as CSV, so that its titles, names and cells follow the same rules."""

import csv
import re
import warnings
from contextlib import closing
from io import StringIO
from zipfile import ZipFile

from pipeline.files._source import Source
from pipeline.files._table import spelt

MAX_BYTES = 2**28  # unpacked
_UNSAVED = rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(/>|>[^<]*</f>)(<v ?/>|<v></v>)?</c>'  # a formula with no value


def sheet_as_csv(source: Source) -> str:
    """A line for each of its rows. A line break within a cell is a carriage return."""
    with source.refusing(Exception, "is not a whole .xlsx workbook; save it again"):  # openpyxl raises all kinds
        rows = _rows(source)
    width = max(map(len, rows), default=0)
    source.check_width(width)
    source.check_size(0, sum(map(bool, rows)) * width)
    writer = csv.writer(text := StringIO(), lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(row and row + [""] * (width - len(row)) for row in rows)
    return text.getvalue()


def _rows(source: Source) -> list[list[str]]:
    from openpyxl import load_workbook  # slow to import

    with ZipFile(source.path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise source.refuse(f"has more than a workbook's limit of {MAX_BYTES >> 20} MB unpacked; save it as CSV")
    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which hold no values
    with closing(load_workbook(source.path, read_only=True, data_only=True)) as book, ZipFile(source.path) as archive:
        sheet, *others = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        if others:
            source.warn("sheets", f"has several sheets, of which only the first, {sheet.title!r}, is read")
        if unsaved := re.search(_UNSAVED, archive.read(sheet._worksheet_path)):
            problem = f"has formulas with no saved value, as in {unsaved[1].decode()}, which count as missing"
            source.warn("formulas", f"{problem}; open it in a spreadsheet program and save it")
        sheet.reset_dimensions()  # some programs write them wrongly
        rows, n_cells, n_bytes = [], 0, 0
        for values in sheet.iter_rows(values_only=True):
            used = max((number + 1 for number, value in enumerate(values) if value is not None), default=0)
            rows.append(["" if one is None else spelt(one).replace("\n", "\r") for one in values[:used]])
            n_cells, n_bytes = n_cells + len(values), n_bytes + sum(map(len, rows[-1]))
            source.check_size(len(rows), n_cells, n_bytes)
    return rows
