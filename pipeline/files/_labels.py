"""A column of labels as classes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.files._categories import FEW, as_code, as_words, key, missing_marks, synonyms
from pipeline.files._numbers import NO_NUMBER, NUMBER, is_number
from pipeline.files._samples import Label
from pipeline.files._source import MAX_CLASSES
from pipeline.files._table import Column, as_text, distinct, flags, joined, unspelt


def read_labels(columns: Sequence[Column], literal: bool = False) -> tuple[np.ndarray, tuple[Label, ...]]:
    """Of a training file and any test file, end to end. If `literal`, NA and its like are classes."""
    parts = [_given(column, literal) for column in columns]
    parts[1:] = (_spelt_like(parts[0], test) for test in parts[1:])
    encoded = joined(parts).dictionary_encode()
    given = encoded.dictionary.to_pylist()
    keys = _keys(given) if isinstance(given[0], str) else given
    places = {name: place for place, name in enumerate(sorted(set(keys)))}
    labels = np.array([places[name] for name in keys])[encoded.indices.to_numpy()]
    n_training = len(parts[0])
    seen, firsts = np.unique(labels[:n_training], return_index=True)
    classes = parts[0].take(firsts).to_pylist()
    _check_count(columns[0], classes)
    if (unseen := ~np.isin(labels[n_training:], seen)).any():
        raise columns[1].refuse(unseen.argmax(), "the training file has no such class, so correct it or remove the row")
    return labels, tuple(classes)


def _spelt_like(training: pa.Array, test: pa.Array) -> pa.Array:
    """True and False in place of 1 and 0, and their like."""
    names, (texts, places) = distinct(classes := training.unique())[0], distinct(test)
    meant = {key(text): names.index(name) for text, name in synonyms(names).items()}
    if not all(key(text) in meant for text in texts):
        return test
    return classes.take(np.array([meant[key(text)] for text in texts])[places])


def class_order(classes: Sequence[Label]) -> list[int]:
    """The places of these distinct labels, in the order that a file's classes would have."""
    texts = [label for label in classes if isinstance(label, str)]
    return sorted(range(len(classes)), key=_keys(texts).__getitem__) if texts else list(range(len(classes)))


def _keys(texts: list[str]) -> list[Any]:
    """1 and 1.0 are one class, but the codes 1 and 01 are two, as are 3.1 and 3.10."""
    if all(re.fullmatch(NUMBER, text) for text in texts):
        return [(key(text), as_code(text)) for text in texts]
    return [text.casefold() for text in texts]


def _marks(texts: list[str], typed: bool) -> tuple[str, ...]:
    """Those that stand for no label."""
    if all(is_number(text) or text.casefold() in NO_NUMBER for text in texts) and any(map(is_number, texts)):
        return NO_NUMBER
    return ("", "?") if typed else (*missing_marks(texts), "#n/a", "<na>")


def _given(column: Column, literal: bool) -> pa.Array:
    values, table = as_words(column), column.table
    if pa.types.is_nested(values.type):
        raise column.refuse(0, f"a label is one word or number, so name another column with {column.spell('label')}")
    if not any(kind(values.type) for kind in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)):
        values = unspelt(as_text(values))
    texts, places = distinct(values)
    marks = ("",) if literal else _marks(texts, table.typed)
    missing = np.array([text.casefold() in marks for text in texts])[places]
    if (missing := missing | flags(values.is_null(nan_is_null=True))).any():
        row = missing.argmax()
        text = values[row].as_py()
        fix = f"fill in column {column.name!r} or remove the row"
        if text and isinstance(text, str):
            fix += f", or if {text!r} is a class, name the column in {column.spell('categorical')}"
        raise table.source.refuse(f"has no label in {table.place(row)}; {fix}")
    if pa.types.is_floating(values.type) and (infinite := np.isinf(values.to_numpy())).any():
        raise column.refuse(infinite.argmax(), "a label must be finite, so correct it or remove the row")
    return values


def _check_count(column: Column, classes: list[Label]) -> None:
    count, keys = len(classes), (key(str(name).replace(",", ".")) for name in classes)
    if count == 1:
        fix = "two classes or more are needed"
    elif count > FEW and any(not kind and float(number) % 1 for kind, number in keys):
        fix = "these are measurements, not classes"
    elif count > MAX_CLASSES:
        fix = f"the limit is {MAX_CLASSES} classes"
    elif count > max(FEW, len(column.values) / 2):
        fix = "nearly every row has a class of its own"
    else:
        return
    listed = ", ".join(repr(name)[:40] for name in classes[:5]) + (", ..." if classes[5:] else "")
    raise column.table.source.refuse(
        f"has {count:,} distinct value{'s' * (count > 1)} ({listed}) in column {column.name!r}; {fix}, "
        f"so check the labels, or name their column with {column.spell('label')}"
    )
