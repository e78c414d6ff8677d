"""The printed text is executed, and compared with the engine."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from engine_cases import random_case
from explanations import assert_equals_engine, bare, compiled, executed, rows_of, statements
from scipy.special import expit
from support import fit_within

from pipeline import SparseEncoder
from pipeline.cli._explain import print_explanation
from pipeline.core import Dataset, InputError, Scaling
from pipeline.encoder import Architecture, SparseWeights
from pipeline.explain import explain, picture
from pipeline.files import Layout
from pipeline.learners import Gradient, Grow
from pipeline.model import Model, Preprocessor
from pipeline.splines import FALL, LINE, RISE, STEP, Composition, Factor, spelled_out

STORED = Path(__file__).parents[1] / "stored"
ODD_NAMES = ("max", 'a "b"\n\\', "2 größe $x$ <i>", "s1", "lambda", "coding: none", "宽度", "max ")


@pytest.fixture(scope="module")
def table():
    """Extreme units, a large offset, a category, missing values and a constant, under awkward names."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(900, 8))
    z[:, 4], z[:, 7] = rng.integers(0, 3, 900), 0
    gone = rng.random(900) < 0.2
    score = 3 * z[:, 0] * z[:, 1] + 3 * z[:, 2] * (z[:, 4] == 0) + 2 * z[:, 3] + 2 * np.maximum(z[:, 5], 0) + 3 * gone
    cells = z * [1e200, 1e-200, 1e-9, 40, 1, 400, 1, 1] + [0, 0, 0, 1.7e15, 0, 5000, 0, 7]
    cells[gone, 5], cells[rng.random(900) < 0.1, 4] = np.nan, np.nan
    return cells[:, None], Layout(1, 8, ODD_NAMES, {4: ("None", "it's\n", "red")}), score + rng.logistic(size=900)


def fitted(table, learner, classes):
    cells, layout, score = table
    preprocessor = Preprocessor.fit(cells, layout)
    y = np.digitize(score, np.quantile(score, np.linspace(0, 1, len(classes) + 1)[1:-1])).astype(float)
    data = Dataset(preprocessor(cells, layout), y, n_classes=len(classes))
    return Model(fit_within(learner, data, {}, 0), preprocessor, classes)


def with_new_rows(cells):
    """Beyond the training range too, and with a value missing where none was."""
    new = np.random.default_rng(1).permuted(cells[:300], axis=0)
    new[:50, :, :3] *= 5
    new[50:70, :, 0] = np.nan
    return np.concatenate([cells[:300], new])


@pytest.fixture(scope="module")
def grown(table):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.learners._grow._fitting.OPTIMISM_OF_A_CLASS", -5)  # so that the search wins
        return fitted(table, Grow(), ("low", 'mid "$1$"\n', "high"))


def test_a_grown_model_of_three_classes_comes_back_as_stages(table, grown):
    explanation = assert_equals_engine(grown, with_new_rows(table[0]))
    assert "attend" not in explanation.text
    assert explanation.columns == list(ODD_NAMES[:6])
    assert explanation.unused == list(ODD_NAMES[6:])
    assert {"lambda is None", "coding: none is missing"} <= set(explanation.inputs)


def test_a_joint_model_comes_back_whatever_the_units(table, monkeypatch):
    monkeypatch.setattr("pipeline.learners._grow._fitting.OPTIMISM_OF_A_CLASS", 5)  # so that the search loses
    assert "exponential(" in assert_equals_engine(fitted(table, Grow(), (1, 2, 3)), with_new_rows(table[0])).text


def test_a_gradient_model_keeps_its_argmaxes(table):
    model = fitted(table, Gradient(steps=120), (False, True))
    assert "attend(  # layer" in assert_equals_engine(model, with_new_rows(table[0])).text


@pytest.mark.parametrize("integers", [False, True])
def test_random_encoders_with_and_without_ties(integers):
    for seed in range(40):
        dense, x = random_case(seed, integers=integers)
        text = explain(bare(SparseWeights.from_dense(dense), *x.shape[1:])).text
        printed = list(map(executed(text)["estimate"], rows_of(x, Layout(*x.shape[1:]))))
        expected = SparseEncoder.from_dense(dense)(x).numpy(force=True)
        np.testing.assert_allclose(printed, expected, rtol=1e-9, atol=1e-6, err_msg=f"seed {seed}")


def test_a_one_hot_that_has_been_overwritten_is_a_key_like_any_other():
    first = {("W_1", (0, 0, 0)): 1.0, ("W_2", (0, 2, 0)): 5.0}  # adds a hinge of x to the one-hot of position 0
    head = {("W_Q", (1, 0, 0, 1)): 1.0, ("W_K", (1, 0, 0, 2)): 1.0, ("W_V", (1, 0, 6, 0)): 1.0, ("w", (0, 6)): 1.0}
    weights = SparseWeights.from_entries(Architecture(4, 1, 2, 1, 9, 1), first | head)
    assert_equals_engine(bare(weights, 4, 1), np.random.default_rng(0).uniform(-1, 1, (20, 4, 1)))


def test_the_text_grows_with_the_weights_and_not_with_their_products():
    rng = np.random.default_rng(0)
    shapes = Architecture(2, 1, 30, 1, 7, 3).shapes
    weights = SparseWeights.from_dense({name: np.array(rng.normal(0, 0.05, shape)) for name, shape in shapes.items()})
    explanation = assert_equals_engine(bare(weights, 2, 1), rng.uniform(-1, 1, (20, 2, 1)))
    assert len(explanation.text.splitlines()) < 4 * weights.nnz
    assert "layers 0 to 1" in explanation.text


def test_stages_are_printed_in_the_users_units():
    layout = Layout(1, 4, ("width", "age", "colour", "spare"), {2: ("blue", "red")})
    cells = np.array([[[4000, 20, 0, 1]], [[6000, 80, 1, 2]], [[5500, 30, 0, 3]], [[np.nan, 45, 1, 4]]])
    indicators = Preprocessor.fit(cells, layout).indicators[:2]
    ends = [[4000, 20, 0, 0, 0]], [[6000, 80, 9, 1, 1]], [[5000, 50, 2, 0.5, 0.5]], [[500, 10, 1, 0.5, 0.5]]
    preprocessor = Preprocessor(layout, np.array([[5100.0, 45, 2]]), indicators, Scaling(*np.array(ends, float)))
    wide, young, red, not_red = Factor(0, RISE, 0.7), Factor(1, FALL, -1), Factor(4, RISE, 0), Factor(4, FALL, 0)
    beyond = Factor(2, RISE, 8)
    inner = {(): 1.0, (wide, red): 2.0, (Factor(1),): 0.5, (young, not_red): 3.0, (beyond,): 1.0}
    outer = {(): 0.25, (Factor(5, RISE, 1.5),): 0.125, (Factor(5), Factor(0)): 0.05}
    model = Model.of_encoders((compiled(Composition(1, 5, {5: inner, 6: outer})),), preprocessor, ("no", "yes"))

    explanation = assert_equals_engine(model, cells)
    assert statements(explanation.text) == [
        'width = number(row["width"], low=4000, high=6000, fill=5100)',
        'age = number(row["age"], low=20, high=80, fill=45)',
        'colour_is_red = has(row["colour"], "red")',
        "s1 = ( - 1.5 + 0.05 * age + 0.004 * max(0, width - 5350) * colour_is_red"
        " + 0.3 * max(0, 40 - age) * (not colour_is_red) )",
        "f = ( + 0.25 + 0.125 * max(0, s1 - 1.5) + 0.0001 * (width - 5000) * s1 )",
        "return f",
    ]
    assert (explanation.inputs, explanation.unused) == (["width", "age", "colour is red"], ["spare"])
    drawing = """
#   width ──────────●──●
#   age ────────────●  │
#   colour is red ──●  │
#   s1              └──●   3 terms
#   f                  └▶  2 terms
"""
    assert drawing in explanation.text


def test_a_category_that_is_a_code_may_be_given_as_a_number():
    cells, layout = np.array([[[0.0]], [[1.0]]]), Layout(1, 1, ("ward",), {0: ("3", "30")})
    weights = compiled(Composition(1, 2, {2: {(): 0.5, (Factor(0),): 0.5}}))
    estimate = executed(explain(Model.of_encoders((weights,), Preprocessor.fit(cells, layout))).text)["estimate"]
    assert [estimate({"ward": ward}) for ward in ("3", 3, 3.0, 30, None)] == [1, 1, 1, 0, 0]


def test_a_stage_from_several_positions_and_the_proofs_powers_come_back_whole():
    a, b, c = Factor(0, RISE, 0.25, power=3), Factor(1, FALL, 0.5, power=3), Factor(2, RISE, -0.5, power=3)
    inner = {(): 0.5, (a,): 2.0, (b,): 3.0, (a, c): 4.0, (b, c): 5.0}
    outer = {(): 0.0, (Factor(3, RISE, 1.0),): 0.5, (Factor(3, LINE), Factor(3, LINE)): 0.25}
    weights = compiled(Composition(3, 1, {3: inner, 4: outer}))
    text = assert_equals_engine(bare(weights, 3, 1), np.random.default_rng(0).uniform(-1, 1, (50, 3, 1))).text
    first, second, third = "max(0, x_0_0 - 0.25) ** 3", "max(0, 0.5 - x_1_0) ** 3", "max(0, x_2_0 + 0.5) ** 3"
    assert statements(text)[3:5] == [
        f"s1 = ( + 0.5 + 2 * {first} + 3 * {second} + 4 * {first} * {third} + 5 * {second} * {third} )",
        "f = 0.5 * max(0, s1 - 1) + 0.25 * s1 ** 2",
    ]


@pytest.mark.parametrize("n_knots", [6, 11, 16])
def test_logistics_are_written_as_logistics_even_where_their_hinges_interleave(n_knots):
    rising, gentle, falling = Factor(0, STEP, 0.5, 4.0), Factor(0, STEP, 0.25, 1.0), Factor(1, STEP, 0.0, -2.0)
    stage = {(): 0.0, (rising,): 0.8, (gentle,): -0.3, (Factor(0, RISE, 0.4),): 2.0, (Factor(0), falling): 0.5}
    model = bare(compiled(spelled_out(Composition(1, 2, {2: stage}), n_knots)), 1, 2)
    text = assert_equals_engine(model, np.random.default_rng(0).uniform(-4, 4, (200, 1, 2))).text
    assert statements(text)[2] == (
        "f = ( + 2 * max(0, x_0_0 - 0.4) - 0.3 * logistic(x_0_0 - 0.25) + 0.8 * logistic(4 * (x_0_0 - 0.5))"
        " + 0.5 * x_0_0 * logistic(-2 * x_0_1) )"
    )
    stated, t = float(re.search(r"to within ([\d.]+\d)", text)[1]), np.linspace(-50, 50, 5001)
    assert stated - 0.0011 < abs(np.array(list(map(executed(text)["logistic"], t))) - expit(t)).max() <= stated


def test_hinges_that_are_only_nearly_a_logistic_stay_hinges():
    spelled = spelled_out(Composition(1, 1, {1: {(): 0.0, (Factor(0, STEP, 0.5, 4.0),): 0.8}}), 16)
    model = bare(compiled(spelled.with_term(1, list(spelled.stages[1])[5], 1e-3)), 1, 1)
    assert "logistic" not in assert_equals_engine(model, np.linspace(-4, 4, 50)[:, None, None]).text


def test_a_columns_categories_share_one_line_and_one_row_of_the_circuit():
    layout = Layout(1, 2, ("smokes", "ward"), {0: ("f", "t"), 1: ("a", "b", "c")})
    cells = np.array([[0, 0], [1, 1], [0, 2], [1, np.nan], [np.nan, 2]])[:, None]
    preprocessor = replace(Preprocessor.fit(cells[:4], layout), scaling=None)
    stage = {(): 0.5, (Factor(0),): -0.25, (Factor(1),): 0.25, (Factor(2),): 0.1, (Factor(5),): 0.2}
    model = Model.of_encoders([compiled(Composition(1, 6, {6: stage}))], preprocessor)
    explanation = assert_equals_engine(model, cells)
    assert statements(explanation.text) == [
        'row = respelt(row, ["smokes"], {"f": ["false", "no", "n", "0"], "t": ["true", "yes", "y", "1"]})',
        'f = ( + 0.5 + by_level(row["smokes"], {"f": -0.25, "t": 0.25})'
        ' + by_level(row["ward"], {"a": 0.1, None: 0.2}) )',
        "return f",
    ]
    nodes = explanation.circuits[0].nodes(24)
    assert [(node.name, node.wires) for node in nodes] == [("smokes", ()), ("ward", ()), ("f", ((0, 1),))]


def test_a_stage_of_thousands_of_terms_compiles():
    grid = np.linspace(-1, 1, 60).tolist()
    stage = {(Factor(0, RISE, u), Factor(1, RISE, v)): (u - v + 0.01) / 1000 for u in grid for v in grid}
    model = bare(compiled(Composition(2, 1, {2: {(): 0.5} | stage})), 2, 1)
    assert_equals_engine(model, np.random.default_rng(0).uniform(-1, 1, (5, 2, 1)))


def test_a_constant_uses_nothing():
    explanation = assert_equals_engine(bare(compiled(Composition.constant(1, 2, 0.75)), 1, 2), np.zeros((1, 1, 2)))
    assert (explanation.columns, statements(explanation.text)) == ([], ["f = 0.75", "return f"])
    assert picture(explanation, "png").startswith(b"\x89PNG")


MODELS = sorted(path for path in STORED.rglob("*.safetensors") if path.parent.name != "bert")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: str(path.relative_to(STORED)))
def test_stored_models(path):
    model = Model.load(path)
    model = replace(model, preprocessor=replace(model.preprocessor, reduction=None))  # a text's formula starts after it
    scaling, layout = model.preprocessor.scaling, model.layout
    if layout.levels or model.preprocessor.indicators:
        cells = np.zeros((1, layout.seq_len, layout.n_cells))
    else:
        low, high = (scaling.low, scaling.high) if scaling else (-1, 1)
        cells = np.random.default_rng(0).uniform(low, high, (50, layout.seq_len, layout.n_cells))
    assert_equals_engine(model, cells)


def test_the_command_prints_the_program_alone_and_draws_names_as_text(grown, capsys):
    print_explanation(grown, Path("circuit.SVG"), as_json=False)
    text, note = capsys.readouterr()
    assert (text, note) == (explain(grown).text, "Drew the circuit in circuit.SVG\n")
    labels = {element.text for element in ElementTree.parse("circuit.SVG").iterfind(".//{*}text")}
    assert {"2 größe $x$ <i>", 'P("low")', "f_high"} <= labels
    assert "宽度" not in labels

    print_explanation(grown, Path("circuit.pdf"), as_json=True)
    answer = json.loads(capsys.readouterr().out)
    assert (answer["formula"], answer["columns"]) == (text, list(ODD_NAMES[:6]))
    assert Path("circuit.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("out", "fix"), [("circuit.txt", "name a .svg, .png or .pdf"), ("no/a.png", "create it")])
def test_a_bad_figure_path_is_refused_before_anything_is_printed(grown, capsys, out, fix):
    with pytest.raises(InputError, match=fix):
        print_explanation(grown, Path(out), as_json=False)
    assert not capsys.readouterr().out
