"""`hardmax predict`: a CSV row for each sample, written as the file is read."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.cli._output import warnings_as_lines
from pipeline.cli._stored import load_model, refuse_to_replace
from pipeline.core import inert, write_atomically
from pipeline.files import FLAGS, Reading, Samples, stream_samples
from pipeline.fit import likeliest
from pipeline.model import Model

_DECIMALS = 6


def predict_file(source: Path, data: Path, reading: Reading, out: Path | None) -> None:
    model = load_model(source)
    if out:
        refuse_to_replace(out, source, data)
    pieces = _as_csv(model, stream_samples(data, model.layout, reading, FLAGS))
    with warnings_as_lines():
        if out:
            write_atomically(out, pieces)
        else:
            sys.stdout.buffer.writelines(pieces)


def _as_csv(model: Model, chunks: Iterable[Samples]) -> Iterator[bytes]:
    """Lines are joined by Arrow: pandas would take longer to write them than the rest takes together."""
    names = [*filter(None, [model.layout.id]), "prediction", *model.probability_columns]
    header, labels = ",".join(map(_cell, names)) + "\n", pa.array([_cell(label) for label in model.classes])
    for samples in chunks:
        estimates = model.probabilities(samples)
        columns = [] if samples.ids is None else [pa.array([_cell(one) for one in samples.ids])]
        columns.append(labels.take(likeliest(estimates)))
        columns += [pa.array(column).cast(pa.string()) for column in np.round(estimates.T, _DECIMALS)]
        lines = pc.binary_join_element_wise(*columns, ",")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
        yield header.encode() + text.as_buffer().to_pybytes() + b"\n"
        header = ""  # it came with the first rows, so that a file that is refused prints nothing
    yield header.encode()


def _cell(value: object) -> str:
    text = inert(str(value))
    # A spreadsheet may split at semicolons or tabs too, which would begin a new cell.
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;\t"\r\n') else text
