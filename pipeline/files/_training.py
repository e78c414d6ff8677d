"""Files with labels, read whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipeline.core import InputError
from pipeline.files._arrays import ARRAYS
from pipeline.files._categories import key
from pipeline.files._delimited import checked_quotes
from pipeline.files._header import checked_names, read_delimited
from pipeline.files._labels import read_labels
from pipeline.files._layout import Roles, read_inputs, with_kinds
from pipeline.files._matching import ColumnMatcher
from pipeline.files._numbers import read_numbers
from pipeline.files._reading import Reading
from pipeline.files._records import RECORDS
from pipeline.files._samples import Layout, Samples
from pipeline.files._sequences import find_sequences, read_ids
from pipeline.files._source import MAX_CLASSES, Source, Spelling
from pipeline.files._table import Column, distinct, gathered
from pipeline.files._texts import with_polarity

_OF_COLUMNS = ("label", "id", "position", "group", "ignore", "categorical", "symbols", "text", "polarity")


def read_samples(path: Path, reading: Reading, spelling: Spelling, weights: str | None = None) -> Samples:
    """`weights` is the column that holds them. Samples of weight 0 are left out."""
    return _read([Source(path, spelling, reading, whole=True)], weights)[0]


def read_pair(
    path: Path, test_path: Path, reading: Reading, spelling: Spelling, weights: str | None = None
) -> tuple[Samples, int]:
    """The training samples and then the test samples, and how many the former are. They alone decide the layout."""
    source = Source(path, spelling, reading, whole=True)
    return _read([source, replace(source, path=test_path, option="test")], weights)


def _read(sources: list[Source], weights: str | None) -> tuple[Samples, int]:
    are_arrays = [source.format() in ARRAYS for source in sources]
    if are_arrays[0] != are_arrays[-1]:
        raise sources[-1].refuse(f"is of another kind than {sources[0].path.name}; save both in the same format")
    samples, n_training = (_read_arrays if are_arrays[0] else _read_tables)(sources, weights)
    pa.default_memory_pool().release_unused()  # or the text's memory would stay taken throughout the fit
    return _without_weightless(samples, n_training, sources[0].spelling)


def _without_weightless(samples: Samples, n_training: int, spell: Spelling) -> tuple[Samples, int]:
    """And without the classes that only they have."""
    if samples.weights is None or samples.labels is None:
        return samples, n_training
    kept, labels = np.unique(samples.labels[samples.weights > 0], return_inverse=True)
    if len(classes := tuple(samples.classes[place] for place in kept)) < 2:
        raise InputError(f"{spell('weights')}: only rows of class {classes[0]!r} have any; give two classes a weight")
    counted = replace(samples.take(samples.weights > 0), labels=labels, classes=classes)
    return counted, int(np.count_nonzero(samples.weights[:n_training]))


def _read_tables(sources: list[Source], weights: str | None) -> tuple[Samples, int]:
    source, kind = sources[0], sources[0].format()
    table = checked_names(gathered(RECORDS[kind](source))) if kind in RECORDS else read_delimited(source)
    roles = Roles.find(table, weights)
    layout, label, group, weights = roles.layout, roles.layout.label or "", roles.group, roles.weights
    known = distinct(table[label].values)[0][:MAX_CLASSES] if layout.text else ()
    matcher = ColumnMatcher(layout, tuple(dict.fromkeys(filter(None, [label, group, weights]))), known)
    tables = [table if layout.text else checked_quotes(table)] + [gathered(matcher.chunks(one)) for one in sources[1:]]
    if source.reading.polarity:
        tables = [with_polarity(table, label) for table in tables]
    found = [find_sequences(table, layout) for table in tables]
    long = [sequences for sequences in found if sequences and layout.id]
    tables = [sequences.tokens for sequences in long] or tables

    def by_sample(name: str, values: np.ndarray) -> np.ndarray:
        parts = zip(long, np.split(values, [len(tables[0])]), strict=False)
        return np.concatenate([sequences.one_each(name, part) for sequences, part in parts]) if long else values

    labels, classes = read_labels([table[label] for table in tables], literal=label in roles.categorical)
    first = read_inputs(tables[0], with_kinds(layout, tables[0], found[0], roles.categorical), found[0], is_new=False)
    rest = [read_inputs(table, first.layout, sequences) for table, sequences in zip(tables[1:], found[1:], strict=True)]
    return replace(
        Samples.joined([first, *rest]),
        labels=by_sample(label, labels),
        classes=classes,
        groups=by_sample(group, _read_groups([table[group] for table in tables])) if group else None,
        weights=by_sample(weights, np.hstack([_read_weights(table[weights]) for table in tables])) if weights else None,
    ), len(first)


def _read_groups(columns: list[Column]) -> np.ndarray:
    codes: dict[object, int] = {}
    parts = map(read_ids, columns)
    return np.hstack([np.array([codes.setdefault(key(text), len(codes)) for text in texts])[at] for texts, at in parts])


def _read_weights(column: Column) -> np.ndarray:
    weights = read_numbers(column)
    if (wrong := ~(weights >= 0)).any():
        raise column.refuse(wrong.argmax(), "a weight is a number from 0 up, so correct it")
    if not weights.any():
        raise column.table.source.refuse(f"has only zeros in column {column.name!r}; name another column", "weights")
    return weights


def _read_arrays(sources: list[Source], weights: str | None) -> tuple[Samples, int]:
    source, reading = sources[0], sources[0].reading
    for option in (*_OF_COLUMNS, "weights"):
        if getattr(reading, option, weights) and (option, reading.label) != ("label", "y"):
            raise source.refuse("has no named columns; leave it out", option)
    files = [list(ARRAYS[one.format()](one)) for one in sources]
    lengths = np.concatenate([chunk.lengths for chunk in files[0]])
    found = int(lengths.max()), files[0][0].tokens.shape[1]
    layout = Layout(*(reading.shape or found))
    if reading.shape not in (None, found) and found != (1, layout.seq_len * layout.n_cells):
        raise source.refuse(f"has samples of {found[0]} x {found[1]} numbers; correct the shape or drop it", "shape")
    source.check_sample(layout.seq_len, layout.n_cells)
    source.check_size(0, sum(len(chunk.lengths) for file in files for chunk in file) * found[0] * found[1])
    columns = [gathered(chunk.labels for chunk in file if chunk.labels)["y"] for file in files]
    labels, classes = read_labels(columns)
    parts = [chunk.samples(layout, one) for file, one in zip(files, sources, strict=True) for chunk in file]
    return replace(Samples.joined(parts), labels=labels, classes=classes), len(lengths)
