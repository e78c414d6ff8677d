"""`hardmax predict`: a CSV row for each sample, written as the file is read."""

import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.cli._models import load_model
from pipeline.cli._output import refuse_to_replace, warnings_as_lines
from pipeline.core import InputError, inert, write_atomically
from pipeline.files import FLAGS, Reading, Samples, stream_samples
from pipeline.model import Model, warn_of_ranges
from pipeline.pretrained import anchored

_SMALL = 10**7  # rows times tokens times nonzeros, up to which NumPy is done before Numba would have started
_LEAST_REASON = 0.005
# A probability is written as two halves, such as "0.98" and "1302".
_HEADS = np.array([f"{hundredths / 100:.2f}" for hundredths in range(101)], "S4")
_TAILS = np.array([f"{rest:04}," for rest in range(10_000)], "S5")


def predict_file(
    source: Path,
    data: Path,
    reading: Reading,
    out: Path | None,
    embedding: str | None = None,
    n_reasons: int = 0,
    positive: str | None = None,
    threshold: float | None = None,
) -> None:
    model = load_model(source)
    model = replace(
        model, decision=model.decision.given(positive, threshold, model.classes, ("--positive", "--threshold"))
    )
    if positive is not None and model.decision.threshold is None:
        raise InputError("--positive: it only says which class --threshold is for; give that too")
    if embedding:
        model = model.embedding_by(anchored(embedding, Path()), "--embedding")
    if n_reasons and not (model.effects and model.layout.is_table):
        raise InputError("--reasons: that takes a table's model, fitted by release 0.6.0 or later; leave it out")
    if out:
        refuse_to_replace(out, source, data)
    pieces = _as_csv(model, _read_ahead(stream_samples(data, model.layout, reading, FLAGS, model.classes)), n_reasons)
    with warnings_as_lines():
        if out:
            write_atomically(out, pieces)
        else:
            sys.stdout.buffer.writelines(pieces)


def _read_ahead(chunks: Iterator[Samples]) -> Iterator[Samples]:
    """Reading a chunk takes about as long as predicting and writing the one before, and Arrow frees the GIL."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield chunk


def _as_csv(model: Model, chunks: Iterable[Samples], n_reasons: int) -> Iterator[bytes]:
    """Lines are joined by Arrow: pandas would take longer to write them than the rest takes together."""
    names = [*filter(None, [model.layout.id]), "prediction", *model.probability_columns]
    names += [f"reason_{rank + 1}" for rank in range(n_reasons)]
    header, labels = ",".join(map(_cell, names)) + "\n", pa.array([_cell(label) for label in model.classes])
    for samples in chunks:
        if header and len(samples) * model.layout.seq_len * model.nnz <= _SMALL:
            model = model.in_numpy()
        warn_of_ranges(model.preprocessor, samples)
        if np.isnan(estimates := model.probabilities(samples)).any():
            raise InputError("DATA: some inputs are so large that the model overflows; give them its training scale")
        columns = [] if samples.ids is None else [pa.array([_cell(one) for one in samples.ids])]
        columns += [labels.take(said := model.decision(estimates)), _as_text(estimates)]
        columns += [pa.array(map(_cell, rank), pa.string()) for rank in _reasons(model, samples, said, n_reasons)]
        lines = pc.binary_join_element_wise(*columns, ",")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
        yield header.encode() + text.as_buffer().to_pybytes() + b"\n"
        header = ""  # it came with the first rows, so that a file that is refused prints nothing
    yield header.encode()


def _reasons(model: Model, samples: Samples, said: np.ndarray, count: int) -> list[list[str]]:
    """By rank and row: the values that most raise the probability of the predicted class, and by how much."""
    if not (count and model.effects):
        return []
    contributions, layout = model.effects.contributions(model.probabilities, samples, said), samples.layout
    ranks = [[""] * len(samples) for _ in range(count)]
    for (row, rank), place in np.ndenumerate(np.argsort(-contributions, kind="stable")[:, :count]):
        if (gain := contributions[row, place]) >= _LEAST_REASON:
            cell = model.effects.columns[place].cell
            code, levels = samples.cells[row, 0, cell], layout.levels.get(cell)
            value = "missing" if np.isnan(code) else f"{code:g}" if levels is None else (*levels, "rare")[int(code)]
            if cell in layout.dates and not np.isnan(code):
                value = (
                    str(np.datetime64(round(code * 86_400), "s")).removesuffix("T00:00:00").removeprefix("1970-01-01T")
                )
            ranks[rank][row] = f"{layout.cell_name(cell)} is {value} (+{gain:.2f})"
    return ranks


def _as_text(probabilities: np.ndarray) -> pa.Array:
    """Each row, to six decimals. Looking the digits up takes a fifth of the time that formatting does."""
    heads, tails = np.divmod(np.rint(probabilities * 1e6).astype(np.int32), np.int32(10_000))
    cells = np.rec.fromarrays([_HEADS[heads], _TAILS[tails]])
    rows = np.ascontiguousarray(np.asarray(cells).view(np.uint8)[:, :-1])
    return pa.Array.from_buffers(pa.binary(rows.shape[1]), len(rows), [None, pa.py_buffer(rows)]).cast(pa.string())


def _cell(value: object) -> str:
    text = inert(str(value))
    # A spreadsheet may split at semicolons or tabs too, which would begin a new cell.
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;\t"\r\n') else text
