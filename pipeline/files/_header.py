"""The names of a training file's columns."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files._categories import FEW, holds_numbers, key
from pipeline.files._dates import is_date
from pipeline.files._delimited import Delimited
from pipeline.files._numbers import NO_NUMBER, NUMBER, is_number, is_word, with_decimal_points
from pipeline.files._source import Source
from pipeline.files._table import Table, as_text, filled, folded, gathered, matches, numbered
from pipeline.files._texts import holds_sentences

_HEAD = 1000  # the rows that show what a column holds
_USUAL_NAMES = {"text", "sentence", "message", "review"}  # which settle a header such as text,spam


def read_delimited(source: Source) -> Table:
    table, reading = gathered(Delimited.find(source).chunks()), source.reading
    used = [number for number, array in enumerate(table.arrays) if filled(array).any()]
    table = table.select(used, numbered(len(used)))
    if not (_has_header(table) if reading.header is None else reading.header):
        return table
    if len(table) == 1:
        raise table.source.refuse("has a header and no rows; it needs a row for each sample")
    if not reading.categorical and _has_more_names(table):
        raise table.source.refuse(
            f"has names in {table.place(0)} and again in {table.place(1)}; remove the title or the row of units"
        )
    return checked_names(replace(table.take(slice(1, None)), names=tuple(table.row(0))), f" in {table.place(0)}")


def checked_names(table: Table, where: str = "") -> Table:
    """Without the row names that pandas and R write. In sorted data they give the label away."""
    while table.names[1:] and is_index_name(name := table.names[0]) and _is_index(as_text(table.arrays[0]), bool(name)):
        table = table.select(range(1, len(table.names)))
    if "" in table.names:
        raise table.source.refuse(f"has a column with no name{where}; name it, or remove a title there")
    table.check_names()
    return table


def is_index_name(name: str) -> bool:
    """Each time that pandas reads a file and writes it again, it adds one."""
    return bool(re.fullmatch(r"|Unnamed: 0(\.\d+)*", name))


def counts_up(first: list[str]) -> bool:
    """As the names do that pandas gives, perhaps between an index and a label."""
    names = first[1:] if first[0] == "" else first
    count = max(len(names) - 1, 2)
    return tuple(names[:count]) == numbered(count, start=0)


def _is_index(values: pa.Array, named: bool) -> bool:
    n_distinct = len(values.unique())
    if n_distinct == len(values):
        return True
    if named or not matches(values, r"\d{1,15}").all():
        return False
    # Frames that were joined end to end repeat their index.
    return bool(n_distinct > max(FEW, len(values) / 4) or (np.diff(values.cast("int64").to_numpy()) == 1).mean() > 0.5)


def _has_header(table: Table) -> bool:
    """A name does not come again in its column, and a label or a category does."""
    first, reading = [cell.casefold() for cell in table.row(0)], table.source.reading
    words = {number for number, cell in enumerate(table.row(0)) if is_word(cell) or cell == "Na"}  # sodium
    dates = {number for number in words if all(map(is_date, table.arrays[number][:2].to_pylist()))}
    words, given = words - dates, (reading.label, *(reading.symbols or ()), *(reading.text or ()))
    if len(table) == 1 and not any(map(is_number, first)):
        return True
    if any(folded(first[number]) == folded(name) for number in words for name in given if name):
        return True
    last = len(first) - 1
    unique = {number for number in words | {last} if _is_unique(table.arrays[number])}
    over_numbers = {number for number in words if holds_numbers(table.arrays[number][1:_HEAD])}
    if dates or any(map(is_number, first)):
        verdict = _among_numbers(table, first, words & unique, last in unique, last in over_numbers)
    elif over_numbers:
        verdict = True if len(words - unique) < 2 or len(over_numbers) > 1 else None
    elif words <= unique and (len(words) >= last + (first[0] != "") or (last in words and _has_two_values(table))):
        verdict = True
    else:
        verdict = None if words & unique or not words else False
    if verdict is None and (reading.text or any(map(holds_sentences, table.arrays))):  # as every text is unique
        return counts_up(first) or any(first[number] in _USUAL_NAMES for number in unique)
    if verdict is None:
        raise table.source.refuse_header(table.places[0])
    return verdict


def _among_numbers(table: Table, first: list[str], odd: set[int], ends_unique: bool, over_numbers: bool) -> bool | None:
    """Numbers can be names too: years, or the 0, 1, 2 that pandas gives. `odd` are the words that never recur."""
    last = len(first) - 1
    if ends_unique and counts_up(first) and (last in odd or first[-1] == str(last - (first[0] == ""))):
        return True
    if last in odd and (over_numbers or _has_two_values(table)):
        return None if _blends_in(table) else True
    if is_number(first[-1]) and _is_stray(table):
        return None
    if not ends_unique:
        odd = {number for number in odd if not _holds_ids(table.arrays[number][1:_HEAD])}
    return None if odd or counts_up(first) else False


def _blends_in(table: Table) -> bool:
    """Whether the first row's numbers have a fraction among them, and lie within those below."""
    arrays = map(with_decimal_points, table.arrays)
    columns = [array.filter(matches(array, NUMBER)) for array in arrays if matches(array[:1], NUMBER).any()]
    numbers = [column.cast(pa.float64()).to_numpy() for column in columns if len(column) > 1]
    within = all(abs(x[0] - x[1:].mean()) <= np.ptp(x[1:]) for x in numbers)
    return within and any(x[0] % 1 for x in numbers)


def _is_stray(table: Table) -> bool:
    """Whether the last column's first number is a third value above two, or stands above words."""
    first, below = table.row(0)[-1], table.arrays[-1][1:]
    texts = below.unique().to_pylist()
    return (len(texts) == 2 or not holds_numbers(below[:_HEAD])) and key(first) not in map(key, texts)


def _has_more_names(table: Table) -> bool:
    """Whether the second row is all words, of which two stand above numbers."""
    if len(table) < 3 or not all(is_word(cell) and cell.casefold() not in NO_NUMBER for cell in table.row(1)):
        return False
    return sum(holds_numbers(array[2:_HEAD]) for array in table.arrays) > 1


def _has_two_values(table: Table) -> bool:
    """Whether the last column has no more below its first cell, as a label of two classes does."""
    return len(pc.utf8_lower(table.arrays[-1][1:]).unique()) <= 2


def _is_unique(values: pa.Array) -> bool:
    lowered = pc.utf8_lower(values)
    return pc.index(lowered[1:], lowered[0]).as_py() < 0


def _holds_ids(values: pa.Array) -> bool:
    return len(values.unique()) > len(values) / 2 and not holds_numbers(values)
