"""Files with labels, read whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.core import InputError
from pipeline.files._arrays import Arrays, npz_chunks, ts_chunks
from pipeline.files._categories import distinct, key
from pipeline.files._delimited import Delimited
from pipeline.files._header import checked_names, read_delimited
from pipeline.files._labels import read_labels
from pipeline.files._layout import Roles, find_sequences, read_cells, with_levels
from pipeline.files._matching import ColumnMatcher
from pipeline.files._numbers import read_numbers
from pipeline.files._reading import Reading
from pipeline.files._records import jsonl_chunks, parquet_chunks
from pipeline.files._samples import Layout, Samples
from pipeline.files._sequences import Padding, Sequences, read_ids
from pipeline.files._source import MAX_CLASSES, Source, Spelling
from pipeline.files._streaming import array_samples
from pipeline.files._table import Column, Table, gathered
from pipeline.files._text_matching import TextColumnMatcher
from pipeline.files._texts import find_texts, joined_texts, read_prose, with_polarity

_ARRAYS = {"npz": npz_chunks, "ts": ts_chunks}


def read_samples(path: Path, reading: Reading, spelling: Spelling, weights: str | None = None) -> Samples:
    """`weights` is the column that holds them. Samples of weight 0 are left out."""
    return _read([Source(path, spelling, "path", reading.encoding, whole=True)], reading, weights)[0]


def read_pair(
    path: Path, test_path: Path, reading: Reading, spelling: Spelling, weights: str | None = None
) -> tuple[Samples, int]:
    """The training samples and then the test samples, and how many the former are. They alone decide the layout."""
    source = Source(path, spelling, "path", reading.encoding, whole=True)
    return _read([source, replace(source, path=test_path, option="test")], reading, weights)


def _read(sources: list[Source], reading: Reading, weights: str | None) -> tuple[Samples, int]:
    are_arrays = [source.format() in _ARRAYS for source in sources]
    if are_arrays[0] != are_arrays[-1]:
        raise sources[-1].refuse(f"is of another kind than {sources[0].path.name}; save both in the same format")
    if are_arrays[0]:
        if weights:
            raise sources[0].refuse("has no named columns; leave it out", "weights")
        return _read_arrays(sources, reading)
    if reading.symbols:
        _refuse_other_tokens(reading, sources[0].spelling)
    table = _read_table(sources[0], reading)
    if weights:
        weights = table.find(weights, "weights")
        if reading.label and table.find(reading.label, "label") == weights:
            raise table.source.refuse(f"has its labels in column {weights!r}; name another column", "weights")
        reading = reading.model_copy(update={"ignore": (*(reading.ignore or ()), weights)})
    if not reading.symbols and (roles := find_texts(table, reading)):
        return _without_weightless(*_read_texts(table, roles, sources[1:], reading, weights), table.source.spelling)
    if reading.polarity:
        fix = f"name them in {table.source.spelling('text')}, or leave this out"
        raise table.source.refuse(f"was not found to hold texts; {fix}", "polarity")
    return _without_weightless(*_read_tables(table, sources, reading, weights), table.source.spelling)


def _without_weightless(samples: Samples, n_training: int, spell: Spelling) -> tuple[Samples, int]:
    """And without the classes that only they have."""
    if samples.weights is None or samples.labels is None:
        return samples, n_training
    kept, labels = np.unique(samples.labels[samples.weights > 0], return_inverse=True)
    if len(classes := tuple(samples.classes[place] for place in kept)) < 2:
        raise InputError(f"{spell('weights')}: only rows of class {classes[0]!r} have any; give two classes a weight")
    counted = replace(samples.take(samples.weights > 0), labels=labels, classes=classes)
    return counted, int(np.count_nonzero(samples.weights[:n_training]))


def _refuse_other_tokens(reading: Reading, spell: Spelling) -> None:
    for option in ("shape", "id", "position", "text", "polarity"):
        if getattr(reading, option):
            raise InputError(f"{spell(option)}: {spell('symbols')} makes a sequence of each row; give one of the two")


def _read_texts(
    table: Table, roles: Roles, tests: list[Source], reading: Reading, weights: str | None
) -> tuple[Samples, int]:
    layout, label = roles.layout, roles.layout.label or ""
    extra = (label, *filter(None, [roles.group, weights]))
    matcher = TextColumnMatcher(layout, distinct(table[label].values)[0][:MAX_CLASSES], extra)
    tables = [table, *(gathered(matcher.chunks(test, reading.header)) for test in tests)]
    if reading.polarity:
        tables = [with_polarity(table, label) for table in tables]
    labels, classes = read_labels([table[label] for table in tables], literal=label in roles.categorical)
    groups = _read_groups([table[roles.group] for table in tables]) if roles.group else None
    texts = [joined_texts(table, [name for name in layout.columns if name in table.names]) for table in tables]
    samples = Samples.of_texts(layout, np.concatenate(texts))
    by_row = np.concatenate([_read_weights(table[weights]) for table in tables]) if weights else None
    return replace(samples, labels=labels, classes=classes, groups=groups, weights=by_row), len(tables[0])


def _read_tables(training: Table, sources: list[Source], reading: Reading, weights: str | None) -> tuple[Samples, int]:
    source, spell, tables = sources[0], sources[0].spelling, [training]
    roles = Roles.find(tables[0], reading)
    layout, label = roles.layout, roles.layout.label or ""
    matcher = ColumnMatcher(layout, (label, *filter(None, [roles.group, weights])))
    tables += [gathered(matcher.chunks(test, reading.header)) for test in sources[1:]]
    found = [find_sequences(table, layout) for table in tables]
    long = [sequences for sequences in found if sequences and layout.id]
    tables = [sequences.tokens for sequences in long] or tables
    if found[0]:
        layout = replace(layout, seq_len=int(found[0].lengths.max()))
        source.check_sample(layout.seq_len, layout.n_cells)
        source.check_size(0, sum(len(part.lengths) for part in found if part) * layout.seq_len * layout.n_cells)
    labels, classes = read_labels([table[label] for table in tables], literal=label in roles.categorical)
    groups = _read_groups([table[roles.group] for table in tables]) if roles.group else None
    layout = with_levels(layout, found[0].tokens if found[0] else tables[0], roles.categorical)
    fix = f"correct it, or name the column in {spell('categorical')} or {spell('ignore')}"
    cells = [
        read_cells(table, sequences, layout, Padding(table.source, layout.seq_len), fix)
        for table, sequences in zip(tables, found, strict=True)
    ]
    ids, by_row = None, np.concatenate([_read_weights(table[weights]) for table in tables]) if weights else None
    if long:
        labels = _one_each(labels, long, label)
        groups = _one_each(groups, long, roles.group) if groups is not None and roles.group else None
        by_row = _one_each(by_row, long, weights) if by_row is not None and weights else None
        ids = np.concatenate([np.asarray(sequences.ids) for sequences in long])
    samples = Samples(
        layout, np.concatenate(cells) if cells[1:] else cells[0], labels, classes, groups, ids, weights=by_row
    )
    if found[0]:
        samples = replace(samples, lengths=np.concatenate([sequences.lengths for sequences in found if sequences]))
    return samples, len(cells[0])


def _read_table(source: Source, reading: Reading) -> Table:
    kind = source.format()
    if kind == "csv":
        prose = None if reading.symbols else read_prose(source, reading)
        return prose or read_delimited(Delimited.find(source), reading)
    return checked_names(gathered(parquet_chunks(source) if kind == "parquet" else jsonl_chunks(source)))


def _read_groups(columns: list[Column]) -> np.ndarray:
    codes: dict[object, int] = {}
    parts = []
    for texts, places in map(read_ids, columns):
        parts.append(np.array([codes.setdefault(key(text), len(codes)) for text in texts])[places])
    return np.concatenate(parts)


def _read_weights(column: Column) -> np.ndarray:
    weights = read_numbers(column)
    if (wrong := ~(weights >= 0)).any():
        raise column.refuse(wrong.argmax(), "a weight is a number from 0 up, so correct it")
    if not weights.any():
        raise column.table.source.refuse(f"has only zeros in column {column.name!r}; name another column", "weights")
    return weights


def _one_each(codes: np.ndarray, files: list[Sequences], name: str) -> np.ndarray:
    """From a value for each token to one for each sequence."""
    parts = np.split(codes, [len(files[0].tokens)])
    for sequences, part in zip(files, parts, strict=False):
        sequences.check_constant(sequences.tokens[name], part)
    return np.concatenate([part[sequences.firsts()] for sequences, part in zip(files, parts, strict=False)])


def _read_arrays(sources: list[Source], reading: Reading) -> tuple[Samples, int]:
    source = sources[0]
    for option in ("label", "id", "position", "group", "ignore", "categorical", "symbols", "text", "polarity"):
        if getattr(reading, option) and (option, reading.label) != ("label", "y"):
            raise InputError(f"{source.spelling(option)}: {source.path.name} has no named columns; leave it out")
    files = [_gather_arrays(file) for file in sources]
    lengths = np.concatenate([chunk.lengths for chunk in files[0]])
    found = int(lengths.max()), files[0][0].tokens.shape[1]
    layout = Layout(*(reading.shape or found))
    if reading.shape not in (None, found) and found != (1, layout.seq_len * layout.n_cells):
        raise source.refuse(f"has samples of {found[0]} x {found[1]} numbers; correct the shape or drop it", "shape")
    source.check_sample(layout.seq_len, layout.n_cells)
    source.check_size(0, sum(len(chunk.lengths) for file in files for chunk in file) * found[0] * found[1])
    columns = [gathered(chunk.labels for chunk in file if chunk.labels)["y"] for file in files]
    labels, classes = read_labels(columns)
    paddings = [Padding(file, layout.seq_len) for file in sources]
    parts = [
        array_samples(chunk, layout, padding) for file, padding in zip(files, paddings, strict=True) for chunk in file
    ]
    cells, every_length = (
        np.concatenate([one.cells for one in parts]),
        np.hstack([np.asarray(one.lengths) for one in parts]),
    )
    return Samples(layout, cells, labels, classes, lengths=every_length), len(lengths)


def _gather_arrays(source: Source) -> list[Arrays]:
    chunks, n_rows, n_cells = [], 0, 0
    for chunk in _ARRAYS[source.format()](source):
        chunks.append(chunk)
        n_rows, n_cells = n_rows + len(chunk.lengths), n_cells + chunk.tokens.size
        source.check_size(n_rows, n_cells)
    return chunks
