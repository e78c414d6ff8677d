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
_HEAD = 100  # the lines in which the table has to start
_SEPARATORS = "\t;,"
_BLANKED = str.maketrans(dict.fromkeys(_SEPARATORS, " "))
_MISSING = {"", "?", "na", "n/a", "nan", "null"}


@dataclass(frozen=True)
class Table:
    features: np.ndarray
    labels: np.ndarray  # 0 or 1, an index into `classes`
    columns: list[str]
    label: str
    classes: list[str]


def read_table(path: Path, label: str | None, header: bool | None = None) -> Table:
    """`label` names a column, by default the last. `header` says whether there is one, if the cells do not."""
    cells = _read_cells(path)
    cells = _name_columns(cells, _has_header(cells, label, path) if header is None else header, path)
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
    """How many blank lines and titles precede the table, and the separator that most of its lines have."""
    lines = [re.sub(r'"([^"]*)"', lambda quoted: quoted[1].translate(_BLANKED), line) for line in islice(text, _HEAD)]
    votes = [next((mark for mark in _SEPARATORS if mark in line.strip()), None) for line in lines]
    separator = max(reversed(_SEPARATORS), key=votes.count)
    for skipped, line in enumerate(lines):
        first, *others = (cell.strip() for cell in line.split(separator))
        if sum(map(bool, others)) > MAX_INPUTS:
            raise _refuse(path, f"has more than the limit of {MAX_INPUTS} columns beside the label; keep fewer")
        if any(others) or (separator in line and _is_number(first)):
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
        cells = _with_decimal_points(cells)
    filled = cells != ""
    return cells.loc[filled.any(axis=1), filled.any(axis=0)]


def _with_decimal_points(cells: pd.DataFrame) -> pd.DataFrame:
    """A table that has points as well is left alone, and refused later: one of the two marks thousands."""
    if any(cells[column].str.fullmatch(r"[-+]?[\d,]*\.[\d.,]+").any() for column in cells):
        return cells
    return cells.replace(r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True)


def _has_header(cells: pd.DataFrame, label: str | None, path: Path) -> bool:
    first = cells.iloc[0].str.casefold().tolist()
    words = [cell for cell in first if cell not in _MISSING and not _is_number(cell)]
    if not any(map(_is_number, first)) or (label and label.casefold() in words):
        return True
    # Numbers can be names too: years, or the 0, 1, 2 that pandas gives. But a label comes again in its column.
    unique = [
        cell for cell, column in zip(first, cells, strict=True) if (cells[column].str.casefold() == cell).sum() == 1
    ]
    names = first[1:] if first[0] == "" else first
    counts_up = names[: max(len(names) - 1, 2)] == [str(number) for number in range(max(len(names) - 1, 2))]
    if first[-1] in unique and (first[-1] in words or (counts_up and first[-1] == str(len(names) - 1))):
        return True
    if not counts_up and not set(words) & set(unique):
        return False
    raise InputError(
        f"task.header: line {cells.index[0]} of {path.name} could be names or data; set task.header to true or false"
    )


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", cell))


def _name_columns(cells: pd.DataFrame, has_header: bool, path: Path) -> pd.DataFrame:
    first = cells.iloc[0]
    if not has_header:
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
