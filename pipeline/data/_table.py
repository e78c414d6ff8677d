"""Reading a numeric table with one label column. Whatever could be misread is refused by line and column."""

import re
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core import MAX_INPUTS, InputError, did_you_mean

MAX_MEGABYTES = 256
_MOST_TITLE_LINES = 100
_SEPARATORS = "\t;,"
_MISSING = {"", "?", "na", "n/a", "nan", "null"}


@dataclass(frozen=True)
class Table:
    features: np.ndarray
    labels: np.ndarray  # 0 or 1, an index into `classes`
    columns: list[str]
    label: str
    classes: list[str]


def read_table(path: Path, label: str | None) -> Table:
    """`label` names a column; None means the last."""
    cells = _name_columns(_read_cells(path), path)
    label = _find_label(list(cells.columns), label, path)
    labels, classes = _read_labels(cells.pop(label), path)
    features = np.column_stack([_read_numbers(cells[name], path) for name in cells.columns])
    return Table(features, labels, list(cells.columns), label, classes)


def _refuse(path: Path, problem: str) -> InputError:
    return InputError(f"task.path: {path.name} {problem}")


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"task.path: there is no file {path}; a config's paths start at the config's own folder")
    if path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise _refuse(path, f"is larger than the limit of {MAX_MEGABYTES} MB; use a sample of its rows")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise _refuse(path, "is not UTF-8 text; save it as CSV in UTF-8") from error


def _find_start(text: StringIO, path: Path) -> tuple[int, str]:
    """How many blank lines and titles precede the table, and its separator."""
    for skipped, line in enumerate(islice(text, _MOST_TITLE_LINES)):
        bare = re.sub(r'"[^"]*"', "x", line)
        separator = next((mark for mark in _SEPARATORS if mark in bare), ",")
        filled = [cell for cell in bare.split(separator) if cell.strip()]
        if len(filled) > MAX_INPUTS + 1:
            raise _refuse(path, f"has more than the limit of {MAX_INPUTS} columns beside the label; keep fewer")
        if len(filled) > 1:
            return skipped, separator
    raise _refuse(path, "holds no table; it needs a row for each sample, with commas between the columns")


def _read_cells(path: Path) -> pd.DataFrame:
    """The cells as trimmed text, indexed by line number, without empty rows and columns."""
    text = StringIO(_read_text(path))
    skipped, separator = _find_start(text, path)
    text.seek(0)
    try:
        cells = pd.read_csv(
            text,
            skiprows=skipped,
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        reason = str(error).rpartition("error: ")[2].strip()
        raise _refuse(path, f"is not a table ({reason}); give every row the header's columns") from error
    cells = cells.apply(lambda column: column.str.strip()).set_axis(cells.index + skipped + 1)
    if separator == ";":  # where Excel writes semicolons, commas are decimal
        cells = cells.apply(_with_decimal_points)
    filled = cells != ""
    return cells.loc[filled.any(axis=1), filled.any(axis=0)]


def _with_decimal_points(column: pd.Series) -> pd.Series:
    """A column that has points as well is left alone, and refused later: one of the two marks thousands."""
    if column.str.fullmatch(r"[-+]?[\d,]*\.[\d.,]+").any():
        return column
    return column.str.replace(r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True)


def _name_columns(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    first = cells.iloc[0]
    if not _is_header(cells):
        return cells.set_axis([str(number + 1) for number in range(len(first))], axis=1)
    cells = cells.iloc[1:].set_axis(first.tolist(), axis=1)
    if first.iloc[0] in ("", "Unnamed: 0") and cells.iloc[:, 0].is_unique:
        cells = cells.iloc[:, 1:]  # the row names that pandas and R write; in sorted data they give the label away
    if cells.empty:
        raise _refuse(path, "has a header and no rows; it needs a row for each sample")
    if "" in cells.columns:
        raise _refuse(path, f"has a column with no name in line {first.name}; name it, or remove a title there")
    if cells.columns.has_duplicates:
        twice = cells.columns[cells.columns.duplicated()][0]
        raise _refuse(path, f"has two columns named {twice!r}; rename one")
    return cells


def _is_header(cells: pd.DataFrame) -> bool:
    """A first row is data if it is all numbers, but for a word that comes again below it, as labels do."""
    first = cells.iloc[0]
    if first.tolist() == [str(number) for number in range(len(first))] and len(first) > 2:
        return True  # the names that pandas gives by default
    words = first[pd.to_numeric(first, errors="coerce").isna() & ~first.str.casefold().isin(_MISSING)]
    if first.iloc[0] == "" and cells.iloc[:, 0].is_unique:
        return True
    return len(words) > 1 or any((cells[column] == word).sum() == 1 for column, word in words.items())


def _find_label(columns: list[str], label: str | None, path: Path) -> str:
    if len(columns) < 2:
        raise _refuse(path, "has one column beside its row names; it needs a label and a column of numbers")
    if label is None or label in columns:
        return label or columns[-1]
    matches = [name for name in columns if name.casefold() == label.strip().casefold()]
    if len(matches) != 1:
        raise InputError(f"task.label: {path.name} has no column {label!r}; {did_you_mean(label, columns)}")
    return matches[0]


def _read_labels(cells: pd.Series, path: Path) -> tuple[np.ndarray, list[str]]:
    """Class 1 is the larger number, or the later word in the alphabet."""
    if (missing := cells.str.casefold().isin(_MISSING)).any():
        raise _refuse(path, f"has no label in line {missing.idxmax()}; fill in column {cells.name!r} or remove the row")
    numbers = pd.to_numeric(cells, errors="coerce")
    keys = cells.str.casefold() if numbers.isna().any() else numbers
    _, firsts, labels = np.unique(keys.to_numpy(), return_index=True, return_inverse=True)
    classes = cells.iloc[firsts].tolist()
    if len(classes) != 2:
        listed = ", ".join(map(repr, classes[:5])) + (", ..." if classes[5:] else "")
        raise InputError(
            f"task.label: column {cells.name!r} of {path.name} has {len(classes)} distinct "
            f"value{'s' * (len(classes) > 1)} ({listed}); set task.label to a column with exactly two"
        )
    return labels, classes


def _read_numbers(cells: pd.Series, path: Path) -> np.ndarray:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=np.float64)
    if (bad := ~np.isfinite(numbers)).any():
        line, cell = cells.index[bad][0], cells[bad].iloc[0]
        if cell.casefold() in _MISSING:
            fix = "fill in missing values or remove their rows"
        elif re.fullmatch(r"[-+]?[\d.]*,[\d,.]+", cell):
            fix = "write numbers with a decimal point and no thousands separator"
        else:
            fix = "every column but the label (task.label) must hold finite numbers"
        raise _refuse(path, f"has {cell[:40]!r} in line {line}, column {cells.name!r}; {fix}")
    return numbers
