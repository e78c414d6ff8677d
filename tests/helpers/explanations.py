"""An explanation's text, executed and compared with the engine."""

import re

import numpy as np

from pipeline.explain import explain
from pipeline.files import Layout, Samples
from pipeline.learners import EncoderClassifier
from pipeline.model import Model, Preprocessor
from pipeline.splines import compile_weights, footprint


def rows_of(cells, layout):
    def given(cell, value):
        return None if np.isnan(value) else layout.levels[cell][int(value)] if cell in layout.levels else value

    return [{layout.name(*place): given(place[1], value) for place, value in np.ndenumerate(x)} for x in cells]


def executed(text):
    module = {}
    exec(compile(text.encode(), "formula", "exec"), module)
    return module


def assert_equals_engine(model, cells):
    """The formula is given only the columns that it claims to use."""
    layout, explanation = model.layout, explain(model)
    module = executed(explanation.text)
    rows = [{name: row[name] for name in explanation.columns} for row in rows_of(cells, layout)]
    x = model.preprocessor(cells, layout)
    expected = np.column_stack([EncoderClassifier(weights, 0).decision_function(x) for weights in model.encoders])
    printed = [list(f.values()) if isinstance(f, dict) else [f] for f in map(module["estimate"], rows)]
    np.testing.assert_allclose(printed, expected, rtol=1e-9, atol=1e-6)
    predicted = model.decision(model.probabilities(Samples(layout, cells)))
    assert [module["predict"](row) for row in rows] == [model.classes[place] for place in predicted]
    return explanation


def bare(weights, seq_len, d_token):
    return Model.of_encoders((weights,), Preprocessor(Layout(seq_len, d_token), np.zeros((seq_len, d_token)), (), None))


def compiled(composition):
    return compile_weights(composition, footprint(composition))


def statements(text):
    """Those of `estimate`, each on one line."""
    body = text[text.index("def estimate") : text.index("def predict")]
    lines = [line.strip() for line in body.splitlines()[1:] if line.strip() and not line.strip().startswith("#")]
    return re.sub(r" +", " ", re.sub(r"\n(?=[-+)])", " ", "\n".join(lines))).splitlines()
