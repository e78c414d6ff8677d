"""Inputs without labels, under a model's layout."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.files._arrays import Arrays, npz_chunks, ts_chunks
from pipeline.files._layout import find_sequences, read_cells
from pipeline.files._matching import ColumnMatcher
from pipeline.files._reading import Reading
from pipeline.files._samples import Label, Layout, Samples
from pipeline.files._sequences import Padding, read_ids
from pipeline.files._source import CHUNK_CELLS, Source, Spelling
from pipeline.files._table import Table, joined
from pipeline.files._text_matching import TextColumnMatcher
from pipeline.files._texts import joined_texts

_TEXTS_AT_ONCE = 4096  # each becomes thousands of numbers


def stream_samples(
    path: Path, layout: Layout, reading: Reading, spelling: Spelling, classes: Collection[Label] = ()
) -> Iterator[Samples]:
    """In chunks, in the file's order. Of `reading`, only the header and the encoding count."""
    source = Source(path, spelling, "path", reading.encoding)
    if layout.text:
        for table in TextColumnMatcher(layout, classes).chunks(source, reading.header):
            texts = joined_texts(table, table.names)
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                yield Samples.of_texts(layout, texts[start : start + _TEXTS_AT_ONCE])
        return
    padding, kind = Padding(source, layout.seq_len), source.format()
    if kind in ("npz", "ts"):
        for chunk in (npz_chunks if kind == "npz" else ts_chunks)(source):
            yield array_samples(chunk, layout, padding)
        return

    def chunks() -> Iterator[Table]:
        return ColumnMatcher(layout).chunks(source, reading.header)

    for table in chunks() if layout.id is None else _whole_sequences(chunks, layout.id):
        # A short string takes a few bytes of a chunk, and far more once it is padded.
        step = CHUNK_CELLS // (layout.seq_len * layout.n_cells) if layout.symbols else max(len(table), 1)
        for start in range(0, len(table), step):
            yield table_samples(table.take(slice(start, start + step)), layout, padding)


def table_samples(table: Table, layout: Layout, padding: Padding) -> Samples:
    sequences = find_sequences(table, layout)
    cells = read_cells(table, sequences, layout, padding, "correct it or leave the cell empty")
    return Samples(layout, cells, ids=sequences.ids, lengths=sequences.lengths) if sequences else Samples(layout, cells)


def array_samples(chunk: Arrays, layout: Layout, padding: Padding) -> Samples:
    source, width = padding.source, chunk.tokens.shape[1]
    if layout.levels:
        raise source.refuse("has only numbers, and the training data had categories; give a table with its columns")
    if width == layout.seq_len * layout.n_cells and (chunk.lengths == 1).all():
        return Samples(
            layout, chunk.tokens.reshape(-1, layout.seq_len, layout.n_cells), lengths=chunk.lengths * layout.seq_len
        )
    if width != layout.n_cells:
        raise source.refuse(
            f"has samples of {chunk.lengths.max()} x {width} numbers where the training data had "
            f"{layout.seq_len} x {layout.n_cells}; give it the same shape"
        )
    return Samples(layout, padding(chunk.tokens, chunk.lengths), lengths=chunk.lengths)


def _whole_sequences(chunks: Callable[[], Iterator[Table]], id_name: str) -> Iterator[Table]:
    """A sequence's rows may lie anywhere, so a first pass finds the chunk in which each id ends."""
    ends: dict[str, int] = {}
    for number, table in enumerate(chunks()):
        ends.update(dict.fromkeys(read_ids(table[id_name])[0], number))
    # A sequence also waits for those that began before it.
    ends = dict(zip(ends, np.maximum.accumulate(list(ends.values())).tolist(), strict=True))
    waiting: dict[int, list[Table]] = {}
    for number, table in enumerate(chunks()):
        ids, places = read_ids(table[id_name])
        due = np.array([ends[name] for name in ids])[places]
        for end in np.unique(due).tolist():
            waiting.setdefault(end, []).append(table.take(np.flatnonzero(due == end)))
        if parts := waiting.pop(number, None):
            arrays = tuple(map(joined, zip(*(part.arrays for part in parts), strict=True)))
            yield replace(table, arrays=arrays, places=np.concatenate([part.places for part in parts]))
