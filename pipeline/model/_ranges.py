"""Warnings of numbers unlike those of training. Clipping and filling in would otherwise hide a wrong unit or column."""

import warnings

import numpy as np

from pipeline.core import shortened
from pipeline.files import Samples
from pipeline.model._preprocessor import Indicator, Preprocessor

_FAR = 10  # times the width of the training range
_ROWS = 1000  # about as many are looked at


def warn_of_ranges(preprocessor: Preprocessor, samples: Samples) -> None:
    """A message names no row, so that Python shows it once for all the chunks of a file."""
    layout, scaling = samples.layout, preprocessor.scaling
    if not scaling or preprocessor.reduction:
        return
    cells = layout.numeric_cells
    x = samples.cells[:: len(samples) // _ROWS + 1][..., cells]
    low, high = scaling.low[:, : len(cells)].min(axis=0), scaling.high[:, : len(cells)].max(axis=0)
    n_present = (~np.isnan(x)).sum(axis=(0, 1))
    with np.errstate(over="ignore"):
        n_far = (abs(x - x.clip(low, high)) > _FAR * (high - low)).sum(axis=(0, 1))
    for place in np.flatnonzero((2 * n_far > n_present) | (n_present == 0)):
        cell, ends = cells[place], f"{low[place]:g} to {high[place]:g}"
        had_gaps, name = Indicator(cell, None) in preprocessor.indicators, layout.cell_name(cell)
        if not n_present[place]:
            if len(samples) > 1 and not had_gaps:
                _warn(f"column {name!r} is empty, and never was in training; the training median stands in for it")
        elif cell not in layout.dates and (low[place] < high[place] or had_gaps):
            _warn(f"column {name!r} is far outside its training range of {ends}, and is clipped to it; check its unit")


def _warn(message: str) -> None:
    warnings.warn(shortened(message), stacklevel=4)
