"""Hinges as tables of values, and the exponential of a joint model."""

import re

import numpy as np
import pytest
from explanations import assert_equals_engine

from pipeline.core import OPEN_SIZES, Mode
from pipeline.explain import explain, picture
from pipeline.explain._curves import centred, tables
from pipeline.explain._inputs import Number
from pipeline.files import Layout
from pipeline.learners import Grow
from pipeline.model import UserDataset, fit_model
from pipeline.splines import FALL, RISE, Factor


@pytest.fixture(scope="module")
def cells():
    return np.random.default_rng(0).uniform(-1, 1, (900, 1, 3)) * [1, 50, 1e-3] + [0, 1000, 0]


@pytest.fixture(scope="module")
def joint(cells):
    a, b, c = ((cells[:, 0] - [0, 1000, 0]) / [1, 50, 1e-3]).T
    scores = np.column_stack([np.sin(3 * a) + b * c, np.cos(4 * b) - a * b, c * c + a * c])
    y = (2 * scores + np.random.default_rng(1).gumbel(size=(900, 3))).argmax(axis=1).astype(float)
    layout = Layout(1, 3, ("curve", "sorted", "exponential"))
    training = UserDataset(cells, y, None, 3, layout=layout, classes=("x", "y", "z"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.learners._grow._fitting.OPTIMISM_OF_A_CLASS", 5)  # so that the search loses
        return fit_model(training, Grow(), OPEN_SIZES, Mode.at_most, 0)


def test_a_joint_model_is_curves_and_surfaces_under_an_exponential(joint, cells):
    text = assert_equals_engine(joint, np.concatenate([cells[:200], 1.01 * cells[:50]])).text
    assert [text.count(call) for call in ("+ curve(", "+ surface(", "= exponential(")] == [9, 9, 3]
    assert "max(0, " not in text
    assert len(re.findall("comes from", text)) == 1
    assert b"Every other class" in picture(explain(joint), "svg")


def test_its_formula_gives_the_probabilities_though_the_estimates_are_tiny(joint, cells):
    module = {}
    exec(explain(joint).text, module)
    f = np.array(
        [list(module["estimate"](dict(zip(joint.layout.columns, row[0], strict=True))).values()) for row in cells]
    )
    expected = joint.classifier.decision_function(joint.preprocessor(cells, joint.layout))
    np.testing.assert_allclose(f, expected, rtol=1e-5)


def test_a_surface_holds_only_what_its_curves_cannot():
    """(x + |x - 1|) * (y + |y - 2|) on a grid, whose curves are the means over the other variable."""
    inputs = [Number("x", "x", 0, low=0, high=2), Number("y", "y", 0, low=0, high=4)]
    sides = [[Factor(name), Factor(name, RISE, name + 1.0), Factor(name, FALL, name + 1.0)] for name in (0, 1)]
    (of_x, of_y, surface), level = centred(tables({(a, b): 1.0 for a in sides[0] for b in sides[1]}, inputs))
    product = np.outer([1, 1, 3], [2, 2, 6])
    np.testing.assert_allclose(level + of_x.values[:, None] + of_y.values + surface.values, product)
    assert level == pytest.approx(1.5 * 3)
    np.testing.assert_allclose(of_x.values, [-1.5, -1.5, 4.5])
