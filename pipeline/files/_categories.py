"""Columns of categories, and how they are told from columns of numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files._numbers import INFINITY, MISSING, NUMBER, is_numeric, without_marks
from pipeline.files._table import Column, as_text, flags, is_text, matches

FEW = 20  # distinct values that never make a column suspect
_NOTABLE = 0.05  # a share of unknown categories; fewer are what rare ones give anyway

_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.](\d{4}|\d\d))([ T].*)?"
_AMOUNT = r"[-+\x{2212}(']?[$€£¥]? ?-?[.,]?\d[\d.,'\pZ]*([eE][-+]?\d+)?\pZ?[%$€£¥)-]?"
_MEASURE = r"[-+]?[\d.,]+ ?[^\d\s]{1,5}"

_TRUTHS = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"))

Key = tuple[int, float | str]


def key(text: str) -> Key:
    """Equal for the spellings of one category. Numbers sort by size, before words."""
    if re.fullmatch(r"[-+]?[0-9]{1,100}", text):
        return 0, int(text)
    return (0, float(text)) if re.fullmatch(NUMBER, text) else (1, text.casefold())


def spellings(level: str) -> list[str]:
    """The commonest of the texts that have this level's key."""
    number = key(level)[1]
    whole = [] if isinstance(number, str) or number % 1 else [str(int(number)), f"{int(number)}.0"]
    every = (level, level.lower(), level.upper(), level.capitalize(), level.title(), str(number), *whole)
    return [text for text in dict.fromkeys(every) if key(text) == key(level)]


def codes_of(levels: Sequence[str]) -> dict[str, int]:
    """Each level's place. Levels that are truth values are also known by the other spellings of true and false."""
    codes = {level: code for code, level in enumerate(levels)}
    for pair in _TRUTHS:
        if set(map(key, levels)) <= set(keys := list(map(key, pair))):
            return {other[keys.index(key(level))]: code for level, code in codes.items() for other in _TRUTHS} | codes
    return codes


def distinct(values: pa.Array) -> tuple[list[str], np.ndarray]:
    """The texts in order of first appearance, and each row's place among them."""
    encoded = as_text(values).fill_null("").dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def missing_marks(texts: Sequence[str]) -> tuple[str, ...]:
    """Among codes such as EU and AS, NA is one too."""
    others = [text for text in texts if text.casefold() not in MISSING]
    among_codes = len(others) > 1 and all(len(text) == 2 and text.isupper() for text in others)
    return tuple(mark for mark in MISSING if mark != "na") if among_codes else MISSING


def find_levels(columns: Sequence[Column]) -> tuple[str, ...]:
    """Each as it is first spelt."""
    texts = [text for column in columns for text in distinct(column.values)[0]]
    marks = missing_marks(texts)
    levels = {key(text): text for text in reversed(texts) if text.casefold() not in marks}
    return tuple(levels[found] for found in sorted(levels))


def read_codes(column: Column, levels: tuple[str, ...]) -> np.ndarray:
    """NaN where the category is missing, and -1 where it is not among the levels."""
    known = {key(level): code for level, code in codes_of(levels).items()}
    texts, places = distinct(column.values)
    codes = [known.get(key(text), np.nan if text.casefold() in MISSING else -1) for text in texts]
    if (is_unknown := (found := np.array(codes, np.float64)[places]) == -1).mean() >= _NOTABLE:
        row = is_unknown.argmax()
        column.table.source.warn(
            column.name,
            f"has values that the model does not know in {is_unknown.mean():.0%} of column {column.name!r}, such as "
            f"{texts[places[row]][:40]!r} in {column.table.place(row)}; they match none of its categories",
        )
    return found


def holds_numbers(values: pa.Array) -> bool:
    """Whether most of a column is meant as numbers. Its other cells are then mistakes, not categories."""
    if not is_text(values):
        return is_numeric(values)
    try:
        values[:100].cast(pa.float64())  # fails sooner
        values.cast(pa.float64())
    except pa.ArrowInvalid:
        texts, counts = pc.value_counts(without_marks(values).drop_null()).flatten()
    else:
        return True
    if not len(texts):
        return True
    numbers = matches(texts, f"{NUMBER}|{INFINITY}|{_AMOUNT}" + (f"|{_MEASURE}" if len(texts) > FEW else ""))
    numbers &= ~matches(texts, _DATE)
    return bool(numbers.mean() > 0.5 or np.average(numbers, weights=counts.to_numpy()) >= 0.5)


def check_categories(column: Column) -> None:
    """Refuses dates, names, ids and free text, from which a category for each value would learn nothing."""
    values = column.values
    if pa.types.is_boolean(values.type):
        return
    first, ignore = flags(values.is_valid()).argmax(), f"leave the column out with {column.spell('ignore')}"
    if not is_text(values) and not pa.types.is_temporal(values.type):
        raise column.refuse(first, f"an input is a number or a category, so {ignore}")
    texts = without_marks(as_text(values)).drop_null().unique()
    if not is_text(values) or matches(texts, _DATE).mean() > 0.5:
        raise column.refuse(first, f"a date or time is no input, so turn it into numbers, or {ignore}")
    if mostly_differ(values):
        raise column.table.source.refuse(
            f"has {len(texts):,} different texts in the {len(values):,} rows of column {column.name!r}, as names or "
            f"ids do; {ignore}, or name it in {column.spell('categorical')}, "
            f"or in {column.spell('text')} to classify by that text alone, "
            f"or in {column.spell('symbols')} if each character is a token"
        )


def mostly_differ(values: pa.Array) -> bool:
    """So that they are no categories."""
    present = without_marks(values).drop_null()
    return len(present.unique()) > max(FEW, len(present) / 2)
