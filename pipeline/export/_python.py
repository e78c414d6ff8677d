"""The Python module: a model's numbers, written into standalone.py.in."""

from collections.abc import Iterable
from importlib.resources import files
from string import Template

from pipeline.core import __version__
from pipeline.files import MISSING, NO_NUMBER, synonyms
from pipeline.model import CELL_READERS, PADDING, Model


def as_python(model: Model) -> str:
    """Every name and level is written as a literal, so that it stays text."""
    preprocessor, layout, program = model.preprocessor, model.layout, model.plain_program
    scaling = preprocessor.scaling
    by_input = zip(*(array.ravel().tolist() for array in vars(scaling).values()), strict=True) if scaling else ()
    literals = {
        "classes": list(model.classes),
        "positive": None if model.decision.positive is None else model.classes[model.decision.positive],
        "threshold": model.decision.threshold,
        "columns": list(layout.columns),
        "by_token": layout.by_token,
        "symbols": list(layout.symbols),
        "seq_len": layout.seq_len,
        "n_cells": layout.n_cells,
        "levels": {cell: list(levels) for cell, levels in layout.levels.items()},
        "synonyms": {cell: synonyms(levels) for cell, levels in layout.levels.items()},
        "fill": preprocessor.fill.tolist(),
        "indicators": [tuple(indicator) for indicator in preprocessor.indicators if indicator != PADDING],
        "marks_padding": PADDING in preprocessor.indicators,
        "no_category": MISSING,
        "thousands": layout.other_mark,
        "dates": layout.date_kinds,
        "no_number": NO_NUMBER,
        "outputs": program.outputs,
    }
    template = Template(files(__package__).joinpath("standalone.py.in").read_text("utf-8"))
    return template.substitute(
        {name: ascii(value) for name, value in literals.items()},
        version=__version__,
        cell_readers="\n\n\n".join(text.strip() for text in CELL_READERS.values()),
        scaling=_in_lines(by_input),
        operations=_in_lines(map(tuple, program.operations)),
    )


def _in_lines(rows: Iterable[tuple]) -> str:
    return "[\n" + "".join(f"    {row!r},\n" for row in rows) + "]"
