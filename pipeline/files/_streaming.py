"""Inputs without labels, under a model's layout."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np

from pipeline.files._arrays import ARRAYS
from pipeline.files._layout import read_inputs
from pipeline.files._matching import ColumnMatcher
from pipeline.files._reading import Reading
from pipeline.files._samples import Label, Layout, Samples
from pipeline.files._sequences import read_ids
from pipeline.files._source import CHUNK_CELLS, Source, Spelling
from pipeline.files._table import Table, stacked

_TEXTS_AT_ONCE = 4096  # each becomes thousands of numbers


def stream_samples(
    path: Path, layout: Layout, reading: Reading, spelling: Spelling, classes: Collection[Label] = ()
) -> Iterator[Samples]:
    """In chunks, in the file's order. Of `reading`, only what says how the file is written counts."""
    source, matcher = Source(path, spelling, reading), ColumnMatcher(layout, classes=classes)
    if (kind := source.format()) in ARRAYS and not layout.text:
        yield from (chunk.samples(layout, source) for chunk in ARRAYS[kind](source))
        return
    for table in _whole_sequences(lambda: matcher.chunks(source), layout.id) if layout.id else matcher.chunks(source):
        # A short sequence takes a few bytes of a chunk, and far more once it is padded.
        step = CHUNK_CELLS // (layout.seq_len * layout.n_cells) if layout.lists else len(table)
        step = _TEXTS_AT_ONCE if layout.text else step
        for start in range(0, len(table), step):
            yield read_inputs(table.take(slice(start, start + step)), layout)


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
            yield stacked(parts)
