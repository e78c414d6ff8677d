"""Which columns of a training file hold its texts, and the rule that turns stars into polarity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import InputError, Texts
from pipeline.files._categories import distinct, holds_numbers, key, mostly_differ
from pipeline.files._header import checked_names, counts_up
from pipeline.files._layout import Roles
from pipeline.files._numbers import is_number
from pipeline.files._prose import Prose
from pipeline.files._reading import Reading
from pipeline.files._samples import Layout
from pipeline.files._source import Source
from pipeline.files._table import TEXT, Table, as_text, filled, folded, gathered, is_text, numbered

_HEAD = 1000  # the rows that show what a column holds
_FEWEST_WORDS = 3  # in the median text
_MOST_COLUMNS = 20  # of a file that is found to hold texts without being told
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # scripts in which a character stands for a word
_USUAL_NAMES = {"text", "sentence", "message", "review"}  # which settle a header such as text,spam
POLARITY = {1: "negative", 2: "negative", 3: None, 4: "positive", 5: "positive"}


def read_prose(source: Source, reading: Reading) -> Table | None:
    """A CSV or TSV file, if it holds texts."""
    file = Prose.find(source)
    if not file and reading.text:
        raise source.refuse(
            "holds no table; it needs a row for each text, with a tab, a comma or a semicolon before or after its "
            "label, and quotation marks around a text that holds that sign"
        )
    if not file or not (reading.text or _may_be_texts(file, reading)):
        return None
    table = _named(gathered(file.chunks()), reading)
    return table if find_texts(table, reading) else None


def _may_be_texts(file: Prose, reading: Reading) -> bool:
    if file.width > _MOST_COLUMNS or not any(map(_are_sentences, file.head.arrays)):
        return False
    try:
        return bool(find_texts(_named(file.head, reading), reading))
    except InputError:  # it may be a table that this reader is not made for
        return False


def _named(table: Table, reading: Reading) -> Table:
    used = [number for number, array in enumerate(table.arrays) if filled(array).any()]
    table = table.select(used, numbered(len(used)))
    if not (_has_header(table, reading) if reading.header is None else reading.header):
        return table
    if len(table) == 1:
        raise table.source.refuse("has a header and no rows; it needs a row for each sample")
    return checked_names(replace(table.take(slice(1, None)), names=tuple(table.row(0))), f" in {table.place(0)}")


def _has_header(table: Table, reading: Reading) -> bool:
    """A label comes again in its column, and a name does not."""
    first = [folded(cell) for cell in table.row(0)]
    given = (name for name in (reading.label, *(reading.text or ())) if name and not is_number(name))
    if counts_up(first) or any(folded(name) in first for name in given):
        return True
    columns = zip(first, table.arrays, strict=True)
    recurring = {name for name, array in columns if name and pc.index(pc.utf8_lower(array[1:]), name).as_py() >= 0}
    return not any(map(is_number, first)) and (not recurring or any(name in first for name in _USUAL_NAMES - recurring))


def find_texts(table: Table, reading: Reading) -> Roles | None:
    """Unless they are named, every input has to be free text, and one has to be sentences."""
    spell = table.source.spelling
    if shaping := next((option for option in ("shape", "id", "position") if getattr(reading, option)), None):
        if reading.text:
            raise InputError(f"{spell(shaping)}: a text is a sequence already; give this or {spell('text')}")
        return None
    label = table.find(reading.label, "label") if reading.label else None
    group = table.find(reading.group, "group") if reading.group else None
    categorical = frozenset(table.find(name, "categorical") for name in reading.categorical or ())
    taken = {label, group, *(table.find(name, "ignore") for name in reading.ignore or ())}
    free = [name for name in table.names if name not in taken]
    if reading.text:
        texts = list(dict.fromkeys(table.find(name, "text") for name in reading.text))
        if twice := taken.intersection(texts):
            raise InputError(f"{spell('text')}: another option names {twice.pop()!r} too; drop one")
    else:
        texts = [name for name in free[:_MOST_COLUMNS] if name not in categorical and _is_free(table[name].values)]
        if len(free) - len(texts) != (label is None) or not any(_are_sentences(table[name].values) for name in texts):
            return None
    if not (label := label or next((name for name in reversed(free) if name not in texts), None)):
        raise table.source.refuse("has no column left for the label; it needs one beside the texts")
    return Roles(Layout(1, 0, tuple(texts), label=label, all_columns=table.names, text=True), group, categorical)


def _is_free(values: pa.Array) -> bool:
    """Such as titles, and unlike ids or categories."""
    if not is_text(values) or holds_numbers(values[:_HEAD]) or not mostly_differ(values):
        return False
    return bool((_n_words(values) > 1).mean() > 0.1)


def _are_sentences(values: pa.Array) -> bool:
    return bool(np.median(_n_words(values)) >= _FEWEST_WORDS)


def _n_words(values: pa.Array) -> np.ndarray:
    """In the first texts that are not empty. A code or a date is one word at most."""
    texts = values.fill_null("")
    starts = pc.utf8_slice_codeunits(texts.filter(filled(texts))[:_HEAD], 0, 200)
    counts = pc.count_substring_regex(starts, rf"[{_UNSPACED}]|\pL[^\s{_UNSPACED}]*").to_numpy()
    return counts if len(counts) else np.zeros(1)


def joined_texts(table: Table, columns: Sequence[str]) -> Texts:
    r"""Zhang, Zhao and LeCun write a line break as the two characters \n, and in places escape a quotation mark."""
    parts = (as_text(table[name].values).fill_null("") for name in columns)
    texts = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*parts, pa.scalar(" ", TEXT)))
    return pc.replace_substring(pc.replace_substring(texts, "\\n", "\n"), '\\"', '"').to_numpy(zero_copy_only=False)


def with_polarity(table: Table, label: str) -> Table:
    """Section 4.1: one and two stars are negative, four and five are positive, and three are left out."""
    column = table[label]
    given, places = distinct(column.values)
    stars = [key(text)[1] for text in given]
    if strange := [place for place, count in enumerate(stars) if count not in POLARITY]:
        raise column.refuse((places == strange[0]).argmax(), f"{column.spell('polarity')} takes 1 to 5 stars")
    labels = pa.array([POLARITY[count] for count in stars], TEXT).take(places)  # type: ignore[index]
    if len(labels.drop_null().unique()) < 2 and table.source.option == "path":
        problem = f"has only the stars {', '.join(sorted(given))}; if its labels are polarities already, leave this out"
        raise table.source.refuse(problem, "polarity")
    arrays = tuple(labels if name == label else array for name, array in zip(table.names, table.arrays, strict=True))
    if not (kept := replace(table, arrays=arrays).take(np.flatnonzero(labels.is_valid()))):
        raise table.source.refuse("has only rows of three stars, which are left out; add others")
    return kept
