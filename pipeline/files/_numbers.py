"""Columns as numbers, with a decimal point or a decimal comma, and with or without marks between thousands."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files._samples import Layout
from pipeline.files._table import EITHER, TEXT, Column, Table, flags, is_text, matches, may_have

MISSING = ("", "?", "na", "n/a", "nan", "null")
NO_NUMBER = (*MISSING, "none", "#n/a", "<na>", "nat")  # "None" can be a category, but no number
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
INFINITY = r"[-+]?(?i:inf|infinity)"

_MARKS = {"point": ".", "comma": ","}
_OTHER = {".": ",", ",": "."}
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_WRITTEN = {  # by the decimal mark; India groups as in 1,23,456
    decimal: "[-+\N{MINUS SIGN}]?"
    rf"(([1-9]\d?(\d|([{other}]\d\d)*)([{other}{_GAPS}]\d{{3}})+|\d+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    for decimal, other in _OTHER.items()
}
_ADDRESS = r"[1-9]\d?\d?(\.(1\d\d|2[0-4]\d|25[0-5])){3}"  # an IP address that is a number too


def is_number(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in _WRITTEN.values())


def is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not is_number(cell)


def is_numeric(array: pa.Array) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(kind(array.type) for kind in kinds)


def with_decimal_points(array: pa.Array) -> pa.Array:
    return pc.if_else(matches(array, r"[-+]?\d*,\d+([eE][-+]?\d+)?"), pc.replace_substring(array, ",", "."), array)


def without_marks(array: pa.Array) -> pa.Array:
    """Null wherever the text says that a number is missing."""
    return pc.if_else(pc.is_in(pc.ascii_lower(array), pa.array(NO_NUMBER, TEXT)), None, array)


def note_decimals(columns: Iterable[Column]) -> None:
    """Finds the marks that must be decimal, as in 0.5 or 1.234,5. They settle numbers such as 1.800 beside them."""
    for column in columns:
        found = column.table.source.decimals.setdefault(column.name, set())
        if not found and any(may_have(column.values, mark) for mark in _OTHER):
            found |= _decimals(column.values[:20]) or _decimals(column.values)


def _decimals(text: pa.Array) -> set[str]:
    fits = {mark: matches(text, pattern) for mark, pattern in _WRITTEN.items()}
    return {mark for mark, other in _OTHER.items() if (fits[mark] & ~fits[other]).any()}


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
    # Whole numbers have no negative zero. Only a study's checksum can tell.
    are_whole = is_text(column.values) and not (column.table.typed or may_have(column.values, "."))
    has_one = are_whole and np.signbit(numbers[numbers == 0]).any()
    return numbers + 0.0 if has_one and matches(column.values, r"[-+]?\d+").all() else numbers


def _parsed(column: Column, fix: str) -> pa.Array:
    decimal, source = _decimal_mark(column), column.table.source
    if decimal not in source.marks and any(may_have(column.values, mark) for mark in _OTHER):
        source.marks |= {decimal} if matches(column.values, ".*[.,].*").any() else set()
    for clean in (lambda text: text, without_marks) if decimal == "." else ():
        with suppress(pa.ArrowInvalid):
            return clean(column.values).cast(pa.float64())
    text, other = without_marks(column.values), _OTHER[decimal]
    if matches(text.drop_null(), "(?i:true|false)").all():
        return text.cast(pa.bool_())
    if (wrong := flags(text.is_valid()) & ~matches(text, f"{_WRITTEN[decimal]}|{INFINITY}")).any():
        mixed = f"the decimal mark is {decimal!r} here, so write all numbers with that one"
        is_mixed = matches(text, _WRITTEN[other])[row := wrong.argmax()]
        raise column.refuse(row, mixed if is_mixed else f"a number belongs there, so {fix}")
    if matches(text, f".*[{other}].*").any():
        if not (source.trained or source.reading.decimal) and matches(text.drop_null(), _ADDRESS).all():
            raise column.refuse(flags(text.is_valid()).argmax(), f"that looks like an IP address, so {fix}")
        source.thousands = other
    text = pc.replace_substring(pc.replace_substring_regex(text, f"[{other}{_GAPS}]", ""), "\N{MINUS SIGN}", "-")
    return pc.replace_substring(text, ",", ".").cast(pa.float64())


def _decimal_mark(column: Column) -> str:
    """By the format, the option, the column's numbers, the other columns', the training data or the separator."""
    text, source, separator = column.values, column.table.source, column.table.separator
    trained, has_semicolons = source.trained, separator == ";"
    if source.has_points or source.reading.decimal:
        return "." if source.has_points else _MARKS[source.reading.decimal or ""]
    note_decimals([column])
    if own := source.decimals[column.name]:
        return max(own)
    if not any(may_have(text, mark) for mark in _OTHER) or not (unclear := matches(text, EITHER)).any():
        return "."
    mark, shown = text[row := unclear.argmax()].as_py()[-4], set().union(*source.decimals.values())
    # No program writes both 1.800 and 445 if the point is decimal.
    looks_grouped = matches(text, r".*\.\d\d0").any() and matches(text, r"[-+]?[1-9]\d+").any()
    fix = "convert the column to numbers" if source.is_frame else f"set {column.spell('decimal')} to point or comma"
    alike = trained if trained and trained.decimal and trained.separator == separator else None
    is_disputed = alike and mark == alike.thousands and mark in shown
    if not is_disputed and matches(text.filter(unclear), f".*[{mark}].*").all():
        if len(shown) == 1 and not (shown == {"."} and looks_grouped and has_semicolons):
            return max(shown)
        if alike and mark in (alike.decimal, alike.thousands):
            return str(alike.decimal)
        if not alike and not (trained and mark == trained.thousands):
            if mark == "," and has_semicolons:
                return ","
            had_points = trained and trained.decimal == "." and separator != "\t"
            if mark == "." and not has_semicolons and (had_points or not looks_grouped):
                return "."
        if mark == "." and trained and trained.decimal is None:
            taken = f"has {text[row].as_py()!r} in {column.table.place(row)}, whose point is taken as decimal"
            source.warn("point", f"{taken}; if it stands between thousands, {fix}")
            return "."
    raise column.refuse(row, f"its {mark!r} could be the decimal mark or one between thousands, so {fix}")


def with_marks(layout: Layout, table: Table) -> Layout:
    """With how the numbers of this training table, which have been read, were written."""
    source, marks = table.source, table.source.marks or ({"."} if table.typed else set())
    given = None if source.has_points else _MARKS.get(source.reading.decimal or "")
    decimal = given or (max(marks) if len(marks) == 1 else "")
    thousands = _OTHER[given] if given else source.thousands
    return replace(layout, decimal=decimal, thousands=thousands, separator=table.separator)
