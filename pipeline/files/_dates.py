"""Dates and times as numbers: days since 1970 began in UTC, or for a time of day since midnight."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.files._numbers import without_marks
from pipeline.files._table import TEXT, Column, as_text, distinct, is_text, matches

AS_ISO = "a date or time is read only if written as 2024-01-31, 2024-01-31 12:00 or 12:00, with hours up to 23"

_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_TIME = rf"\d\d?:\d\d(:\d\d(\.\d+)?)?({_ZONE})?"
_MONTH = r"(19|20)\d\d-(0[1-9]|1[0-2])"
_ISO = rf"\d{{4}}-\d\d-\d\d([T ]{_TIME})?|{_TIME}|{_MONTH}"

_NAME = r"(janv?|f[eé][bv]|m[aä]r|a[pv]r|ma[yi]|ju[nli]|aug|août|sept?|o[ck]t|nov|d[eé][cz])"
_NAME += r"(r?uary?|r?ier|ch|il|llet|ust|ember|embre|ober|obre|[einsyz])?\.?"
_DAY, _YEAR = r"\d\d?(st|nd|rd|th|\.)?", r"(\d{4}|'?\d\d)"
NUMERIC_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d{4}|\d\d)"
_DAYS = (
    rf"({_DAY}[-/ ]?(of )?{_NAME}|{_NAME}[-/ ]{_DAY})(,?[-/ ]?{_YEAR})?|\d{{4}}[-/ ]{_NAME}([-/ ]{_DAY})?",
    rf"{_NAME},?[-/ ]{_YEAR}|(0?[1-9]|1[0-2])[-/](19|20)\d\d|(19|20)\d\d(/(0?[1-9]|1[0-2])|-?W\d\d(-\d)?|[- ]?Q[1-4])",
    r"Q[1-4][-/ ](19|20)\d\d|\d\d?(:\d\d){0,2} ?[ap]\.?m\.?|\d{4} ?[年년].*|\d{8}T\d+Z?|" + NUMERIC_DATE,
)
_WEEKDAY, _CLOCK = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", r",?[ T_:]+(at )?\d\d?([:.h]?\d\d.*| ?[ap]m)?"
_DATE = f"{_TIME}|(?i:({_WEEKDAY})?({'|'.join(_DAYS)})({_CLOCK})?)"


def is_date(cell: str) -> bool:
    return bool(re.fullmatch(_ISO, cell))


def holds_dates(values: pa.Array) -> bool:
    """However they are spelt. 2011-12 is a month only if no 2012-13 stands beside it."""
    if not is_text(values):
        return pa.types.is_temporal(values.type)
    texts = without_marks(values).drop_null().unique()
    return bool(
        matches(texts, r".*\d.*").any() and (matches(texts, _DATE).mean() > 0.5 or matches(texts, _MONTH).all())
    )


def only_times(columns: Sequence[Column]) -> bool | None:
    """True if they have only times of day, and False if they have only dates."""
    texts = [without_marks(as_text(column.values).unique()).drop_null() for column in columns]
    found = set(matches(pa.concat_arrays(texts), _TIME).tolist())
    return found.pop() if len(found) == 1 else None


def unreadable(values: pa.Array) -> np.ndarray:
    """The rows that `read_days` would refuse."""
    return _parsed(values, _ISO)[1]


def read_times(column: Column, fix: str, form: str = ".*") -> pd.DatetimeIndex:
    """NaT where one is missing. Only ISO 8601 is read, as 01/02/2024 may be in January or in February."""
    times, wrong = _parsed(column.values, form)
    if wrong.any():
        raise column.refuse(wrong.argmax(), fix)
    return times


def _parsed(values: pa.Array, form: str) -> tuple[pd.DatetimeIndex, np.ndarray]:
    texts, places = distinct(without_marks(as_text(values)))
    dated = [re.sub(r"^(?=\d\d?:)", "1970-01-01 ", text).removesuffix("UTC") for text in texts]
    times, given = pd.to_datetime(dated, format="ISO8601", errors="coerce", utc=True), pa.array(texts, TEXT)
    return times.tz_localize(None)[places], ~(matches(given, "") | (matches(given, form) & times.notna()))[places]


def read_days(column: Column, fix: str, kind: str) -> np.ndarray:
    """NaN where one is missing. `fix` is for a cell that is spelt otherwise, and `kind` one of a layout's."""
    times, is_time = read_times(column, f"{AS_ISO}, so {fix}", _ISO), matches(as_text(column.values), _TIME)
    if (other := times.notna() & np.where(is_time, "time" not in kind, "date" not in kind)).any():
        raise column.refuse(other.argmax(), f"the training data had {kind}s{' of day' * (kind == 'time')}, so {fix}")
    return (times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
