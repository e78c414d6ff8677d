"""Which columns of a training file hold its texts, and the rule that turns stars into polarity."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import Texts
from pipeline.files._categories import holds_numbers, key, mostly_differ
from pipeline.files._dates import holds_dates
from pipeline.files._table import TEXT, Table, as_text, distinct, filled, is_text

_HEAD = 1000  # the rows that show what a column holds
_FEWEST_WORDS = 3  # in the median text
_MOST_COLUMNS = 20  # of a file that is found to hold texts without being told
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # scripts in which a character stands for a word
POLARITY = {1: "negative", 2: "negative", 3: None, 4: "positive", 5: "positive"}


def find_texts(table: Table, free: Sequence[str], categorical: Collection[str], has_label: bool) -> tuple[str, ...]:
    """Among the `free` columns all but the label have to be free text, and one has to be sentences."""
    texts = [name for name in free[:_MOST_COLUMNS] if name not in categorical and _is_free(table[name].values)]
    are_all = len(free) - len(texts) == (not has_label)
    return tuple(texts) if are_all and any(holds_sentences(table[name].values) for name in texts) else ()


def holds_sentences(values: pa.Array) -> bool:
    return _is_free(values) and bool(np.median(_n_words(values)) >= _FEWEST_WORDS)


def _is_free(values: pa.Array) -> bool:
    """Such as titles, and unlike ids, dates or categories."""
    if not is_text(values) or holds_numbers(values[:_HEAD]) or holds_dates(values[:_HEAD]):
        return False
    return bool((_n_words(values) > 1).mean() > 0.1) and mostly_differ(values)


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
    if not (kept := table.with_columns({label: labels}).take(np.flatnonzero(labels.is_valid()))):
        raise table.source.refuse("has only rows of three stars, which are left out; add others")
    return kept
