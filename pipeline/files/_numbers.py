"""Columns as numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files._table import TEXT, Column, characters, flags, is_text, matches

MISSING = ("", "?", "na", "n/a", "nan", "null")
NO_NUMBER = (*MISSING, "none", "#n/a", "<na>")  # "None" can be a category, but no number
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
INFINITY = r"[-+]?(?i:inf|infinity)"
_DECIMAL_COMMA = r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$"


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell.replace(",", ".")))


def is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not is_number(cell)


def is_numeric(array: pa.Array) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(kind(array.type) for kind in kinds)


def with_decimal_points(array: pa.Array) -> pa.Array:
    if ord(",") not in characters(array):
        return array
    return pc.if_else(matches(array, _DECIMAL_COMMA), pc.replace_substring(array, ",", "."), array)


def without_marks(array: pa.Array) -> pa.Array:
    """Null wherever the text says that a number is missing."""
    return pc.if_else(pc.is_in(pc.ascii_lower(array), pa.array(NO_NUMBER, TEXT)), None, array)


def read_numbers(column: Column, fix: str = "correct it") -> np.ndarray:
    """NaN where one is missing. `fix` is for a cell that is no number."""
    values = column.values
    if is_text(values):
        values = _parsed(column, fix)
    elif not is_numeric(values) and not pa.types.is_boolean(values.type):
        raise column.refuse(flags(values.is_valid()).argmax(), f"a number belongs there, so {fix}")
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if (infinite := np.isinf(numbers)).any():
        raise column.refuse(infinite.argmax(), "numbers must be finite, so correct it or leave the cell empty")
    return numbers


def without_negative_zero(numbers: np.ndarray, text: pa.Array) -> np.ndarray:
    """Whole numbers have none. Only a study's checksum can tell."""
    suspect = np.signbit(numbers[numbers == 0]).any() and ord(".") not in characters(text)
    return numbers + 0.0 if suspect and matches(text, r"[-+]?\d+").all() else numbers


def _parsed(column: Column, fix: str) -> pa.Array:
    try:
        return column.values.cast(pa.float64())
    except pa.ArrowInvalid:
        text = without_marks(column.values)
    if ord(",") in characters(text) and column.table.has_decimal_commas and not column.table.has_points:
        text = with_decimal_points(text)
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid as error:
        if matches(text.drop_null(), "(?i:true|false)").all():
            return text.cast(pa.bool_())
        row = (flags(text.is_valid()) & ~matches(text, f"{NUMBER}|{INFINITY}")).argmax()
        if re.fullmatch(r"[-+]?[\d.]*[,.'\s][\d,.'\s]+", text[row].as_py()):
            raise column.refuse(row, "write numbers with a decimal point and no thousands separator") from error
        raise column.refuse(row, f"a number belongs there, so {fix}") from error
