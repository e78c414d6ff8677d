"""Encoders in the packed layout are read back from their weights."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from compositions import direct, random_model
from explanations import assert_equals_engine, bare, compiled, executed, rows_of, statements
from pooled import pooled_directly, random_term, with_padding

from pipeline.cli._explain import print_explanation
from pipeline.core import Scaling
from pipeline.encoder import SparseWeights
from pipeline.encoder.reference import dense_forward
from pipeline.explain import explain, picture
from pipeline.files import Layout
from pipeline.model import Model, Preprocessor
from pipeline.splines import (
    Composition,
    Factor,
    Filter,
    Packing,
    Pool,
    Pooled,
    Pooling,
    Tap,
    compile_weights,
    footprint,
    spelled_out,
    summed,
    unpooled,
)


def packed(model, pooling):
    n_heads = footprint(model, Packing(pooling)).n_heads
    return compile_weights(model, footprint(model, Packing(pooling, n_heads))._replace(n_heads=n_heads), pooling)


def taps(*weights, bias=0.0):
    return Filter(tuple((Tap(offset, channel), weight) for offset, channel, weight in weights), bias)


def ramp(one, low, high, coefficient=1.0):
    return (coefficient / (high - low), one.scaled(1, -low)), (-coefficient / (high - low), one.scaled(1, -high))


def linear_in(terms, l, d, coefficients=None, logistic=False):
    """An encoder whose one stage adds up these terms."""
    n_tokens = l + -(-len(terms) // d)
    coefficients = np.ones(len(terms)) if coefficients is None else coefficients
    stage = summed(((Factor(l * d + k),), float(coefficient)) for k, coefficient in enumerate(coefficients))
    model = spelled_out(Composition(n_tokens, d, {n_tokens * d: stage}, logistic), 16)
    return packed(model, Pooling(l, d, dict(enumerate(terms, l * d))))


def estimates(text, cells, layout):
    return list(map(executed(text)["estimate"], rows_of(cells, layout)))


def sentences(explanation):
    return list(explanation.circuits[0].sentences.values())


def test_packed_stages_read_as_they_do_in_the_proofs_layout():
    for seed in range(40):
        model, x = random_model(seed)
        shape = model.seq_len, model.d_token
        ours, proofs = (explain(bare(one, *shape)) for one in (packed(model, Pooling(*shape)), compiled(model)))
        np.testing.assert_allclose(estimates(ours.text, x, Layout(*shape)), direct(model, x), rtol=1e-6, atol=1e-6)
        assert ours.circuits[0].in_stages
        assert ours.circuits[0].nodes(24) == proofs.circuits[0].nodes(24), f"seed {seed}"


def test_random_pooled_terms_under_random_stages():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        l, d = int(rng.choice([2, 3, 4, 5, 7, 8, 11, 30])), int(rng.integers(1, 3))
        x, padding = rng.normal(0, 0.7, (12, l, d)), None
        if seed % 4 == 0:
            x, padding = with_padding(x, rng)
        width = x.shape[2]
        terms = {l * width + k: random_term(rng, l, d, padding) for k in range(2 * width)}
        model, _ = random_model(seed, shape=(l + 2, width))
        model = model.with_stage(
            model.last, summed([*model.stages[model.last].items(), *(((Factor(v),), 1) for v in terms)])
        )
        explanation = explain(bare(packed(model, Pooling(l, width, terms)), l, width))
        assert explanation.circuits[0].in_stages, f"seed {seed}"
        values = np.column_stack([pooled_directly(term, x) for term in terms.values()]).reshape(-1, 2, width)
        printed, expected = estimates(explanation.text, x, Layout(l, width)), direct(model, np.hstack([x, values]))
        np.testing.assert_allclose(printed, expected, rtol=1e-7, atol=1e-6, err_msg=f"seed {seed}")


def test_terms_are_written_as_a_person_would_in_the_users_units():
    layout = Layout(12, 2, ("pulse", "dose {mg}"), lists=True)
    arrays = (np.tile(values, (12, 1)) for values in ([40.0, 0], [160.0, 8], [80.0, 2], [20.0, 0.5]))
    preprocessor = Preprocessor(layout, np.tile([75.0, 1], (12, 1)), (), Scaling(*arrays))
    terms = [
        Pooled(Pool.max, taps((0, 0, 0.5), (2, 0, -0.5), bias=1)),
        Pooled(Pool.max, taps((0, 0, -2))),
        Pooled(Pool.sum, hinges=ramp(taps((0, 0, 1)), 0.9, 1.1)),
        Pooled(Pool.select, taps((0, 0, 1)), value=taps((-1, 1, 1))),
        Pooled(Pool.sum, products=((taps((0, 0, 1)), taps((1, 1, 1))),), wraps=True),
    ]
    model = Model.of_encoders([linear_in(terms, 12, 2)], preprocessor)
    explanation = assert_equals_engine(model, np.random.default_rng(0).normal([80, 2], [30, 1], (40, 12, 2)))
    assert sorted(sentences(explanation)) == [
        "dose_mg[t-1] at the t with the largest pulse[t]",
        "the largest pulse[t] - pulse[t+2] over t",
        "the number of t at which pulse[t] is above roughly 100",
        "the smallest pulse[t] over t",
        "the sum of (pulse[t] - 80) * (dose_mg[t+1] - 2) over t, wrapping round the ends",
    ]
    assert {
        'pulse = [number(row[f"pulse[{t}]"], low=40, high=160, fill=75) for t in range(12)]',
        "largest1 = max(pulse[t] - pulse[t+2] for t in range(10))",
        "smallest1 = min(pulse[t] for t in range(12))",
        "count1 = sum(above(pulse[t], 98, 102) for t in range(12))",
        "t = max(range(1, 12), key=lambda t: pulse[t])",
    } <= set(statements(explanation.text))
    assert "Uses 24 of 24 columns: pulse[0] to pulse[11], dose {mg}[0] to dose {mg}[11]" in explanation.text


def test_a_window_that_wraps_keeps_its_spacing_and_inputs_at_fixed_positions_join_its_list():
    term = Pooled(Pool.max, taps(*((4 * k, 0, k - 1.5) for k in range(5))), wraps=True)
    stage = summed(((Factor(variable),), 0.01 * (variable + 1)) for variable in range(20))
    weights = packed(spelled_out(Composition(20, 1, {20: stage}, logistic=True), 16), Pooling(19, 1, {19: term}))
    text = assert_equals_engine(bare(weights, 19, 1), np.random.default_rng(0).uniform(-1, 1, (9, 19, 1))).text
    assert "convolve((x, range(0, 17, 4)," in text
    assert "19 inputs at fixed positions" in text
    assert "0.04 * x[3]" in " ".join(statements(text))


def motif_model():
    rng = np.random.default_rng(0)
    layout = Layout(14, 1, ("base",), {0: ("A", "C", "G", "T")}, lists=True)
    cells = rng.integers(4, size=(60, 14, 1)).astype(float)
    cells[np.arange(14) >= rng.integers(15, size=(60, 1))] = np.nan
    preprocessor = Preprocessor.fit(cells, layout, is_shared=True)
    centre, spread = preprocessor.scaling.centre[0], preprocessor.scaling.spread[0]
    padding = taps((0, 4, spread[4]), bias=centre[4])
    motif = taps(*((offset, base, spread[base]) for offset, base in [(0, 3), (1, 0), (2, 3), (3, 0), (5, 2)]))
    terms = [
        Pooled(Pool.max, motif, padding=padding),
        Pooled(Pool.sum, taps((0, 1, spread[1]), bias=centre[1]), padding=padding),
    ]
    return Model.of_encoders([linear_in(terms, 14, 5, [0.1, 0.1])], preprocessor), cells


def test_symbols_are_indicators_and_padding_does_not_count():
    explanation = assert_equals_engine(*motif_model())
    assert "# filter1 is highest on TATA.G." in explanation.text
    assert "sum1 = sum(base_is_C[t] for t in range(14) if t == 0 or not padding[t])" in statements(explanation.text)
    assert sentences(explanation) == [
        "the largest filter1[t] over t, without padding",
        "the number of t at which base is C, without padding",
    ]


@pytest.mark.parametrize(
    "columns",
    [
        [f"{name}{t}" for t in range(3) for name in ("t", 'a "{b}"\n\\N')],
        ["mon", "sum", "tue", "min", "wed", "range"],
    ],
)
def test_a_wide_tables_columns_stay_text_and_extreme_units_keep_their_digits(columns):
    cells = np.random.default_rng(0).normal([1.7e15, 0], [40, 1e-200], (30, 3, 2))
    cells[:5, 1, 0] = np.nan
    preprocessor = Preprocessor.fit(cells, Layout(3, 2, tuple(columns)), is_shared=True)
    preprocessor.fill[1, 0] += 16
    term = Pooled(Pool.max, hinges=((1.0, taps((0, 0, 1), (1, 1, 0.5), bias=0.3)),))
    explanation = assert_equals_engine(Model.of_encoders([linear_in([term], 3, 3)], preprocessor), cells)
    assert len(sentences(explanation)) == 1
    assert picture(explanation, "png").startswith(b"\x89PNG")


def changed(weights, change):
    return SparseWeights.from_entries(
        weights.architecture, change(dict(zip(weights.coordinates(), weights.values, strict=True)))
    )


def with_a_longer_query(entries):
    """The shift's best score is no longer 1. Only running the layers shows that."""
    return {
        (name, index): weight * (1.5 if name == "W_Q" and index[0] == 1 else 1)
        for (name, index), weight in entries.items()
    }


def with_the_sum_read_elsewhere(entries):
    return {(name, (1, index[1]) if name == "w" else index): weight for (name, index), weight in entries.items()}


@pytest.mark.parametrize("change", [with_a_longer_query, with_the_sum_read_elsewhere])
def test_weights_that_only_look_like_pooled_terms_are_traced(change):
    weights = linear_in([Pooled(Pool.sum, hinges=((1.0, taps((0, 0, 1), (1, 0, -1))),))], 4, 1)
    assert len(unpooled(weights, 1).terms) == 1
    weights, x = changed(weights, change), np.random.default_rng(0).normal(size=(20, 4, 1))
    explanation = explain(bare(weights, 4, 1))
    assert not sentences(explanation)
    expected = dense_forward({name: torch.tensor(array) for name, array in weights.to_dense().items()}, torch.tensor(x))
    np.testing.assert_allclose(estimates(explanation.text, x, Layout(4, 1)), expected, atol=1e-6)


def test_a_channel_that_is_scaled_by_position_is_traced():
    cells = np.random.default_rng(0).normal(size=(30, 4, 1))
    model = Model.of_encoders(
        [linear_in([Pooled(Pool.max, taps((0, 0, 1)))], 4, 1)], Preprocessor.fit(cells, Layout(4, 1))
    )
    assert "attend(" in assert_equals_engine(model, cells).text


def shrunken_fit(l, n_filters, n_classes):
    """Many filters, each read by counts, a maximum and a minimum, under a logistic. The first one matters most."""
    rng, terms, encoders = np.random.default_rng(0), [], []
    dilations = [2**power for power in range(6) if 8 * 2**power < l]
    banks = {dilation: [] for dilation in dilations}
    for place in range(n_filters):
        dilation = dilations[place % len(dilations)]
        banks[dilation].append(one := taps(*((dilation * (k - 4), 0, rng.normal() / 3) for k in range(9))))
        terms += [Pooled(Pool.max, one.scaled(sign), wraps=dilation > 1) for sign in (1, -1)]
    for _ in range(n_classes):
        sums = []
        for bank in banks.values():
            for wraps in (True, False):
                pairs = (ramp(one, low, low + 0.1, rng.normal() / l) for one in bank for low in rng.normal(size=2))
                sums.append(Pooled(Pool.sum, hinges=tuple(hinge for pair in pairs for hinge in pair), wraps=wraps))
        coefficients = rng.normal(0, 0.05, len(terms) + len(sums))
        coefficients[:2] = 2, -2
        encoders.append((terms + sums, coefficients))
    cells = rng.normal(50, 10, (20, l, 1))
    weights = [linear_in(own, l, 1, coefficients, logistic=True) for own, coefficients in encoders]
    return Model.of_encoders(
        weights, Preprocessor.fit(cells, Layout(l, 1), is_shared=True), tuple("abcdef"[:n_classes])
    ), cells


def test_classes_share_a_table_of_many_filters_and_the_strongest_are_drawn(capsys):
    model, cells = shrunken_fit(l=24, n_filters=14, n_classes=3)
    text = assert_equals_engine(model, cells).text
    assert text.count("= convolve(") == text.count("= max(") == text.count("= min(") == 14
    stage = next(line for line in statements(text) if line.startswith("s1 ="))
    assert max(re.findall(r"(\S+) \* (?:larg|small)est_(\w+)", stage), key=lambda term: float(term[0]))[1] == "filter1"
    print_explanation(model, Path("filters.svg"), as_json=False)
    assert capsys.readouterr().err == "Drew the circuit and the filters in filters.svg\n"
    labels = {element.text for element in ElementTree.parse("filters.svg").iterfind(".//{*}text")}
    assert {"The 12 strongest of 14 filters", "filter12", "14 maxima", "4 counts", "t-4"} <= labels
    assert "filter13" not in labels
