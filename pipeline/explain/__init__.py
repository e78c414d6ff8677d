"""Private. A model's function as a formula and a circuit, from its weights. docs/explain.md shows the result.

_pooled                 an encoder's pooled terms, in the user's units
_trace, _algebra        the rest of the encoder, run on formulas, at the positions that `_demand` finds to matter
_logistics              with each logistic's hinges as one factor
_inputs, _tidying       the same function in the user's units
_digits                 and with no digit to spare
_source, _explanation   as Python, with `_names` for the user's text
_filters, _terms        the same for filters and pooled terms, with a sentence for each term
_effects                the columns that matter, from what a model recorded of its training rows
_circuit, _figure       what reaches the output, as text and as a picture
"""

import os

from pipeline.core import cache_variables

os.environ.update(cache_variables())  # before Matplotlib is imported

from pipeline.explain._effects import EffectCharts
from pipeline.explain._explanation import Explanation, explain
from pipeline.explain._figure import picture

__all__ = ["EffectCharts", "Explanation", "explain", "picture"]
