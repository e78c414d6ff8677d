"""Columns of categories, and how they are told from columns of numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files._dates import AS_ISO, NUMERIC_DATE, holds_dates, unreadable
from pipeline.files._numbers import INFINITY, MISSING, NUMBER, is_numeric, with_decimal_points, without_marks
from pipeline.files._table import Column, distinct, flags, folded, is_text, matches, may_have

FEW = 20  # distinct values that never make a column suspect
_NOTABLE = 0.05  # a share of unknown categories; fewer are what rare ones give anyway

_AMOUNT = r"[-+\x{2212}(']?[$€£¥]? ?-?[.,]?\d[\d.,'\pZ]*([eE][-+]?\d+)?\pZ?[%$€£¥)-]?"
_MEASURE = r"[-+]?[\d.,]+ ?[^\d\s]{1,5}"
_OPEN_ENDED = r"(?i:([<>≤≥]=?|over|under|(more|less) than) ?[\d.]+|[\d.]+[ _-]?(\+|plus|(or)?[ _-]?(more|less)))"

_LOST_BY_PANDAS = ("None", "NA")  # categories that `pandas.read_csv` takes for missing values
_TRUTHS = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"))

Key = tuple[int, float | str]


def key(text: str) -> Key:
    """Equal for the spellings of one category. Numbers sort by size, before words."""
    if re.fullmatch(r"[-+]?[0-9]{1,100}", text):
        return 0, int(text)
    return (0, float(text)) if re.fullmatch(NUMBER, text) else (1, text.casefold())


def as_code(text: str) -> str:
    """A number as it is written, less what a program may add to a whole one."""
    return re.sub(r"^\+|\.0*$", "", text)


def synonyms(levels: Sequence[str]) -> dict[str, str]:
    """Texts with other keys that mean a level too: true and false in other words, and 0,5 for 0.5."""
    own = {key(level): level for level in levels}
    for pair in _TRUTHS:
        if own.keys() <= set(keys := list(map(key, pair))):
            return {two[keys.index(found)]: level for found, level in own.items() for two in _TRUTHS if two != pair}
    fractions = (level for level in levels if re.fullmatch(r"[-+]?\d*[.,]\d+", level))
    swapped = {level.translate(str.maketrans(".,", ",.")): level for level in fractions}
    return {text: level for text, level in swapped.items() if key(text) not in own}


def codes_of(levels: Sequence[str]) -> dict[str, int]:
    """The place of each level, and of its synonyms."""
    codes = {level: code for code, level in enumerate(levels)}
    return codes | {text: codes[level] for text, level in synonyms(levels).items()}


def as_words(column: Column) -> pa.Array:
    """Its categories or labels. Between semicolons, 0,5 is spelt 0.5, unless some number there has a point."""
    if column.table.separator != ";" or not may_have(column.values, ","):
        return column.values
    arrays = (array for array in column.table.arrays if may_have(array, "."))
    has_points = any(matches(array, r"[-+]?([\d,]*\.[\d,]+|\d{1,3}(\.\d{3})+(,\d+)?)").any() for array in arrays)
    return column.values if has_points else with_decimal_points(column.values)


def missing_marks(texts: Sequence[str]) -> tuple[str, ...]:
    """Among codes such as EU and AS, NA is one too."""
    others = [text for text in texts if text.casefold() not in MISSING]
    among_codes = len(others) > 1 and all(len(text) == 2 and text.isupper() for text in others)
    return tuple(mark for mark in MISSING if mark != "na") if among_codes else MISSING


def find_levels(columns: Sequence[Column]) -> tuple[str, ...]:
    """Each as it is first spelt."""
    texts = [text for column in columns for text in distinct(as_words(column))[0]]
    marks = missing_marks(texts)
    levels = {key(text): text for text in reversed(texts) if text.casefold() not in marks}
    return tuple(levels[found] for found in sorted(levels))


def warn_of_merged(column: Column) -> None:
    """Red and red are one category, and so are 2 and 2.0. But 3.1 and 3.10 may be two codes, and AA and Aa too."""
    spellings: dict[Key, dict[str, str]] = {}
    for text in distinct(as_words(column))[0]:
        if text.casefold() not in MISSING:
            spellings.setdefault(key(text), {})[as_code(text)] = text
    for (is_word, _), texts in spellings.items():
        if len(texts) > 1 and (not is_word or len(spellings) == 1):
            first, second, *_ = (text[:40] for text in texts.values())
            found = f"has {first!r} and {second!r} in column {column.name!r}, which are read as one category"
            column.table.source.warn(f"merged {column.name}", f"{found}; if they are two, add a letter to one")


def read_codes(column: Column, levels: tuple[str, ...]) -> np.ndarray:
    """NaN where the category is missing, and -1 where it is not among the levels."""
    known = {key(level): code for level, code in codes_of(levels).items()}
    texts, places = distinct(column.values)
    alike = {key(folded(level).replace(",", ".")): code for code, level in enumerate(levels)}
    codes = [
        known.get(key(one), np.nan if one.casefold() in MISSING else alike.get(key(folded(one).replace(",", ".")), -1))
        for one in texts
    ]
    if (is_unknown := (found := np.array(codes, np.float64)[places]) == -1).sum() >= max(_NOTABLE * len(found), 1):
        row = is_unknown.argmax()
        column.table.source.warn(
            column.name,
            f"has values that the model does not know in {is_unknown.mean():.0%} of column {column.name!r}, such as "
            f"{texts[places[row]][:40]!r} in {column.table.place(row)}; they match none of its categories",
        )
    if column.table.source.is_frame and column.values.null_count:
        for level in (level for level in _LOST_BY_PANDAS if level in levels and level not in texts):
            lost = f"has missing values in column {column.name!r}, and never the category {level!r}"
            fix = "if pandas.read_csv took the one for the other, give it keep_default_na=False"
            column.table.source.warn(f"lost {column.name}", f"{lost}; {fix}")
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
    numbers &= ~matches(texts, f"({NUMERIC_DATE}).*")
    return bool(numbers.mean() > 0.5 or np.average(numbers, weights=counts.to_numpy()) >= 0.5)


def is_graded(column: Column) -> bool:
    """Whether a column that is mostly numbers has a few levels such as 1, 2, 3 and 4plus, and not a stray word."""
    if not is_text(column.values) or len(column.values[:1000].unique()) > 2 * FEW:
        return False
    texts, counts = pc.value_counts(without_marks(column.values).drop_null()).flatten()
    is_word = ~matches(texts, f"{NUMBER}|{INFINITY}|{_AMOUNT}")
    meant = is_word & ((counts.to_numpy() > 1) | matches(texts, _OPEN_ENDED))
    meant &= flags(pc.not_equal(texts, column.name))  # a header comes again where files were joined
    if not meant.any() or (~is_word).sum() > min(FEW, len(column.values) / 2):
        return False
    words = f"words such as {texts[meant.argmax()].as_py()[:40]!r} beside a few numbers in column {column.name!r}"
    column.table.source.warn(f"graded {column.name}", f"has {words}, which is therefore read as categories")
    return True


def is_dated(column: Column) -> bool:
    """Versions such as 1.2.10 resemble dates, so values that cannot be read as dates are categories if they recur."""
    values, source = column.values, column.table.source
    if not holds_dates(values):
        return False
    if not is_text(values) or mostly_differ(values) or not (wrong := unreadable(values)).any():
        return True
    if not source.is_frame and matches(values.unique(), f"({NUMERIC_DATE}).*").sum() > FEW:
        return True
    found = f"has {values[row := wrong.argmax()].as_py()[:40]!r} in {column.table.place(row)}, column {column.name!r}"
    source.warn(f"dates {column.name}", f"{found}, which is read as categories, as {AS_ISO}")
    return False


def check_categories(column: Column) -> None:
    """Refuses names, ids and free text, from which a category for each value would learn nothing."""
    values, source = column.values, column.table.source
    if not is_text(values) and not pa.types.is_boolean(values.type):
        fix = "drop it" if source.is_frame else f"name it in {column.spell('ignore')}"
        raise column.refuse(flags(values.is_valid()).argmax(), f"an input is a number, a date or a category, so {fix}")
    if not is_text(values) or not mostly_differ(values):
        return
    count = len(without_marks(values).drop_null().unique())
    problem = f"has {count:,} different texts in the {len(values):,} rows of column {column.name!r}, as names or ids do"
    if not source.is_frame:
        fix = f"or in {column.spell('text')} to classify by that text alone, or in {column.spell('symbols')}"
        raise source.refuse(f"{problem}; {column.other_uses}, {fix} if each character is a token")
    source.warn(f"ids {column.name}", f"{problem}, which are read as categories; drop it, or give texts as a Series")


def mostly_differ(values: pa.Array) -> bool:
    """So that they are no categories."""
    present = without_marks(values).drop_null()
    return len(present.unique()) > max(FEW, len(present) / 2)
