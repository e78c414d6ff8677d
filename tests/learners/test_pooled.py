"""`grow` on sequences: pooled terms, the ridge on random filters, and the packed layout."""

import numpy as np
import pandas as pd
import pytest
import torch
from dispatch import Operators
from pooled import pooled_directly, random_term, with_padding
from scipy.special import expit
from torch.overrides import TorchFunctionMode

from pipeline import SparseEncoderClassifier
from pipeline.core import OPEN_SIZES, Dataset, InputError, Mode, Sizes
from pipeline.encoder.reference import dense_forward
from pipeline.explain import explain
from pipeline.files import FLAGS, Layout, Reading, Samples, from_frame, read_samples
from pipeline.learners import Grow
from pipeline.learners._pooled import PLACEHOLDER, Screening, _edits, find_terms, fit_ridge, pooled_values
from pipeline.learners._pooled._regression import Labels, Regression
from pipeline.learners._pooled._search import _pruned
from pipeline.learners._pooled._series import Evaluated, Series
from pipeline.model import Model, Preprocessor, UserDataset, fit_model
from pipeline.splines import MASK, Pool, Pooled, Tap

LOG_ODDS = {
    "motif": lambda x: 6 * ((x[:, :-2, 0] - x[:, 2:, 1]).max(axis=1) - 1.1),
    "selection": lambda x: 4 * np.take_along_axis(x[..., 1], x[..., 0].argmax(axis=1)[:, None], axis=1)[:, 0],
    "mixed key": lambda x: 4 * x[np.arange(len(x)), (x[..., 0] - 0.7 * x[..., 1]).argmax(axis=1), 0],
    "product key": lambda x: 4 * x[np.arange(len(x)), (x[..., 0] * x[..., 1]).argmax(axis=1), 0],
    "gated sum": lambda x: 6 * x[:, 0, 1] * (x[..., 0].clip(min=0).sum(axis=1) - 2.5),
    "gated maximum": lambda x: 15 * x[:, 0, 1] * (np.diff(x[..., 0]).max(axis=1) - 1.2),
    "fixed": lambda x: 3 * np.sin(3 * x[:, 1, 0]),
    "fixed product": lambda x: 12 * x[:, 0, 0] * x[:, 1, 1] * x[:, 3, 0],
}


def drawn(name, n=1500, seed=0):
    rng = np.random.default_rng(seed)
    m = expit(LOG_ODDS[name](x := rng.uniform(-1, 1, (n, 10, 2))))
    return Dataset(x, (rng.random(n) < m).astype(float), m)


def fitted(name, sizes=OPEN_SIZES, device="cpu", **keys):
    return Grow(**keys).fit(drawn(name), sizes, 0, device, mode=Mode.at_most)


def relative_error(classifier, name):
    test = drawn(name, seed=1)
    return (
        np.sqrt(np.mean((classifier.decision_function(test.x).clip(0, 1) - test.posterior) ** 2)) / test.posterior.std()
    )


def waves(n, seed=0, lengths=(40, 40)):
    """Three classes that differ in their frequency, at any phase, and with missing values after each one's end."""
    rng, t = np.random.default_rng(seed), np.arange(40)
    y = np.arange(n) % 3
    x = np.sin((0.3 + 0.15 * y[:, None]) * t + rng.uniform(0, 7, (n, 1))) + rng.normal(0, 0.2, (n, 40))
    return np.where(t < rng.integers(lengths[0], lengths[1] + 1, (n, 1)), x, np.nan)[..., None], y


@pytest.mark.parametrize("seed", range(30))
def test_values_and_derivatives_are_those_of_the_definition(seed):
    rng = np.random.default_rng(seed)
    x, padding = rng.normal(size=(6, 13, 2)), None
    if seed % 3 == 0:
        x, padding = with_padding(x, rng)
    term = _edits.aligned(random_term(rng, 13, 2, padding))
    np.testing.assert_allclose(pooled_values([term], x, "cpu")[:, 0], values := pooled_directly(term, x), atol=1e-10)
    evaluated, n_filters = Evaluated(term, Series(x, "cpu", padding, torch.float64)), len(list(term.filters()))
    for (number, tap), value in _edits.parameters(term).items():
        if term.pool is not Pool.select or number == n_filters - 1:  # a selection's key has no derivative
            slope = (pooled_directly(_edits.with_values(term, {(number, tap): value + 1e-7}), x) - values) / 1e-7
            found = evaluated.derivatives[:, number, evaluated.taps.index(tap) if tap else -1]
            np.testing.assert_allclose(found, slope, atol=1e-4)


@pytest.mark.parametrize("name", ["motif", "selection", "mixed key", "product key", "gated sum", "gated maximum"])
def test_pooled_terms_are_found_and_the_dense_reference_agrees(name):
    classifier, x = fitted(name), drawn(name, n=20, seed=2).x
    assert relative_error(classifier, name) < 0.25
    assert classifier.nnz < 400
    dense = {key: torch.tensor(array) for key, array in classifier.weights.to_dense().items()}
    np.testing.assert_allclose(dense_forward(dense, torch.tensor(x)), classifier.decision_function(x), atol=1e-8)


def test_a_fit_repeats_and_a_task_of_fixed_positions_gets_the_model_that_it_would_without_pooling():
    pairs = [[fitted(name), fitted(name, pooling=False)] for name in ("fixed", "fixed product")]
    for first, second in ([fitted("motif"), fitted("motif")], *pairs):
        assert first.weights.support_checksum == second.weights.support_checksum
        np.testing.assert_array_equal(first.weights.values, second.weights.values)


@pytest.mark.parametrize(
    ("sizes", "is_enough"),
    [(Sizes(2, 2, 4, 120, 16), True), (Sizes(1, 1, 1, 120, 16), False), (Sizes(2, 2, 4, 30, 16), False)],
)
def test_pooled_terms_keep_within_the_five_sizes(sizes, is_enough):
    classifier = fitted("motif", sizes, layout="packed")
    assert classifier.weights.sizes._replace(max_nonzeros=sizes.max_nonzeros) == sizes
    assert classifier.nnz <= sizes.max_nonzeros
    assert (relative_error(classifier, "motif") < 0.25) == is_enough


def test_packed_h_limits_heads_and_in_the_proofs_layout_terms():
    data, sizes = drawn("fixed"), Sizes(1, 1, 1, 60, 12)
    packed, proof = (Grow(layout=layout, pooling=False).fit(data, sizes, 0) for layout in ("packed", "proof"))
    assert (packed.weights.heads_needed, packed.weights.units_needed, proof.terms) == (0, 12, 1)
    assert packed.terms >= 12
    assert Grow().fit(data, sizes, 0).terms == 1


@pytest.mark.parametrize("lengths", [(40, 40), (28, 40)])
def test_few_series_get_a_shrunken_fit_of_many_filters(lengths):
    model = SparseEncoderClassifier(max_nonzeros=2500, random_state=0).fit(*waves(36, lengths=lengths))
    assert model.score(*waves(90, seed=1, lengths=lengths)) > 0.85
    assert all(2000 < encoder.nnz <= 2500 for encoder in model.encoders_)
    assert np.ptp(model._preprocessor.scaling.spread, axis=0).max() == 0


@pytest.mark.parametrize(("lengths", "reads_inputs"), [((40, 40), False), ((5, 40), True)])
def test_each_class_of_a_ridge_is_compiled_with_its_own_coefficients(lengths, reads_inputs):
    cells, y = waves(36, lengths=lengths)
    cells[:, 2:4, 0] += np.array([[0, 0], [3, 0], [0, 3]])[y]  # which inputs at fixed positions can tell
    rows = UserDataset.of(Samples(Layout(40, 1), cells, y, (0, 1, 2)), np.arange(36))
    data = Preprocessor.of(rows, is_shared=True).transform(rows)
    form, coefficients, _ = fit_ridge(data, lambda form: 0.0, 0, "cpu")
    assert bool(form.inputs) == reads_inputs
    f = Grow().fit(data, OPEN_SIZES._replace(max_nonzeros=20_000), 0, mode=Mode.at_most).decision_function(data.x)
    for own, estimates in zip(coefficients, f.T, strict=True):
        value = lambda place, own=own: own[int(place - PLACEHOLDER)]  # noqa: E731
        terms = [term._replace(hinges=tuple((value(c), one) for c, one in term.hinges)) for _, term in form.terms]
        log_odds = value(form.constant) + pooled_values(terms, data.x, "cpu") @ [value(c) for c, _ in form.terms]
        log_odds += data.x.reshape(36, -1) @ list(map(value, form.inputs)) if form.inputs else 0
        np.testing.assert_allclose(estimates, expit(log_odds), atol=0.01)  # a logistic is spelled out in hinges


def test_the_estimator_predicts_with_weights_that_were_changed_after_a_prediction():
    X, y = waves(18)
    model = SparseEncoderClassifier(max_nonzeros=1000, random_state=0).fit(X, y)
    before = model.predict_proba(X)
    model.encoders_[1].values.data[-1] += 0.2
    each = torch.stack([encoder(model.encode(X)) for encoder in model.encoders_], dim=1).detach().clamp(1e-9, 1)
    np.testing.assert_allclose(model.predict_proba(X), each / each.sum(dim=1, keepdim=True), atol=1e-9)
    assert abs(model.predict_proba(X) - before).max() > 0.1


class Downloads(TorchFunctionMode):
    largest = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.Tensor.numpy, torch.Tensor.tolist, torch.Tensor.cpu, torch.Tensor.__array__):
            self.largest = max(self.largest, args[0].numel())
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["selection", "gated sum"])
def test_the_search_keeps_its_rows_on_the_device_and_adds_in_a_fixed_order(name):
    """A tensor that is made without the fit's device lands on the meta device, which has no values."""
    data = drawn(name, n=4000)
    with torch.device("meta"), Downloads() as downloads, Operators() as seen:
        assert Screening(data, 0, "cpu").finds_more_than(np.full(1024, 0.5))
        assert find_terms(data, lambda terms: True, 0, "cpu")
    assert (downloads.largest < len(data), seen.unordered) == (True, set())


def test_the_ridge_brings_no_features_to_the_host():
    x, y = waves(2000)
    with torch.device("meta"), Downloads() as downloads:
        ridge = fit_ridge(Dataset(x, y.astype(float), n_classes=3), lambda form: 0.0, 0, "cpu")
    assert ridge.deviance < 300
    assert downloads.largest < len(x) * ridge.coefficients.shape[1] / 10


@pytest.mark.parametrize("seed", range(10))
def test_more_padding_changes_no_pooled_term(seed):
    rng = np.random.default_rng(seed)
    x, padding = with_padding(rng.normal(size=(6, 13, 2)), rng)
    term, more = random_term(rng, 13, 2, padding), np.dstack([rng.normal(size=(6, 5, 2)), np.full((6, 5), 2.0)])
    np.testing.assert_allclose(pooled_values([term], np.hstack([x, more]), "cpu"), pooled_values([term], x, "cpu"))


def ragged(n, seed):
    """Lists of 1 to 12 numbers, of which some are missing, with labels that depend on their sum."""
    rng = np.random.default_rng(seed)
    rows = [list(rng.uniform(-1, 1, rng.integers(1, 13))) for _ in range(n)]
    for row in rows[::7]:
        row[:-1:4] = [None] * len(row[:-1:4])
    sums = np.array([sum(filter(None, row)) for row in rows])
    return pd.DataFrame({"x": rows, "y": rng.random(n) < expit(3 * sums)}), expit(3 * sums)


def test_a_files_padding_changes_no_sum(tmp_path):
    (training, _), (test, posterior) = ragged(1500, 0), ragged(500, 1)
    training.to_parquet(tmp_path / "rows.parquet")
    samples = read_samples(tmp_path / "rows.parquet", Reading(), FLAGS)
    model = fit_model(UserDataset.of(samples, np.arange(1500)), Grow(), OPEN_SIZES, Mode.at_most, 0)
    from_lists = model.probabilities(from_frame(test[["x"]], model.layout))[:, 1]
    assert np.sqrt(np.mean((from_lists - posterior) ** 2)) < 0.15 * posterior.std()
    with_nan = np.array([[*row, *[None] * (12 - len(row))] for row in test.x], float)[..., None]
    np.testing.assert_array_equal(model.probabilities(Samples(model.layout, with_nan))[:, 1], from_lists)


def test_one_long_sequence_among_short_ones_changes_neither_the_range_nor_the_method():
    rng, X = np.random.default_rng(0), np.full((700, 300, 1), np.nan)
    X[:, :6], X[0] = rng.normal(size=(700, 6, 1)), rng.normal(size=(300, 1))
    y = np.nanmax(X, axis=(1, 2)) > 1.3
    model = SparseEncoderClassifier(random_state=0).fit(X[:500], y[:500])
    assert model._preprocessor.scaling.high[0, 0] == np.nanmax(X[:500])
    assert (model.score(X[500:], y[500:]) > 0.97, model.encoder_.nnz < 1000) == (True, True)


def test_a_motif_in_strings_of_unequal_length_is_found_and_explained():
    rng = np.random.default_rng(0)
    strings = ["".join(rng.choice(list("ACGT"), rng.integers(14, 21))) for _ in range(700)]
    places, y = rng.integers(9, size=700), np.arange(700) % 2
    strings = [s[:t] + "TAGCG" + s[t + 5 :] if label else s for s, t, label in zip(strings, places, y, strict=True)]
    model = SparseEncoderClassifier(symbols=True, random_state=0).fit(strings[:500], y[:500])
    assert model.score(strings[500:], y[500:]) > 0.95
    assert "is highest on TAGCG." in explain(Model.of_encoders([model.encoder_._current()], model._preprocessor)).text


def test_a_key_that_ties_is_told_and_a_function_that_drifted_is_scaled_back():
    rng, value = np.random.default_rng(0), _edits.of_taps((Tap(1, 1), 1.0))
    x = np.dstack([rng.integers(3, size=(50, 9)), rng.normal(size=(50, 9))])
    keys = [_edits.of_taps((Tap(*tap), 3e4)) for tap in [(0, 0), (2, 0), (2, 1)]]
    terms = [Evaluated(Pooled(Pool.select, key, value=value), Series(x, "cpu", None)) for key in keys]
    assert [one.rounding_decides for one in terms] == [False, True, False]
    scaled = terms[2].within_the_mask()
    assert abs(x[:, 2:, 1] * scaled.linear.weights[0][1]).max() < MASK / 100
    np.testing.assert_array_equal(pooled_directly(scaled, x), pooled_directly(terms[2].term, x))


def test_a_selection_of_its_own_key_is_pruned_to_a_maximum():
    data, key = drawn("motif"), _edits.of_taps((Tap(0, 0), 1.0), (Tap(2, 1), -0.9))
    series = Series(data.x, "cpu", None)
    selection = Evaluated(Pooled(Pool.select, key, value=key), series)
    fit = Regression(
        series, Labels(torch.tensor(data.y), torch.tensor(data.row_weights)), [selection], {(): 0.0, (0,): 0.1}
    ).refined(12)
    assert [one.term.pool for one in _pruned(fit).terms.values()] == [Pool.max]


def test_the_model_does_not_depend_on_the_number_of_threads():
    before, values = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            values.append(Grow().fit(drawn("motif", n=5000), OPEN_SIZES, 0, mode=Mode.at_most).weights.values)
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(*values)


def test_a_channel_that_steps_up_is_no_padding():
    rng = np.random.default_rng(0)
    has_begun, level = np.arange(10) >= rng.integers(3, 9, (1500, 1)), rng.uniform(-1, 1, (1500, 10))
    posterior = expit(3 * (has_begun * level).sum(axis=1))
    X = np.dstack([level, has_begun])
    estimate = SparseEncoderClassifier(random_state=0).fit(X, rng.random(1500) < posterior).predict_proba(X)[:, 1]
    assert np.sqrt(np.mean((estimate - posterior) ** 2)) < 0.15 * posterior.std()


@pytest.mark.parametrize(
    "x", [np.zeros((30, 5, 1)), np.arange(20.0).reshape(4, 5, 1), np.ones((30, 3, 1)).cumsum(axis=1)]
)
def test_sequences_with_nothing_to_learn_give_a_model(x):
    classifier = Grow().fit(Dataset(x, np.arange(len(x)) % 2.0), OPEN_SIZES, 0, mode=Mode.at_most)
    assert np.isfinite(classifier.decision_function(x)).all()


def test_the_proofs_layout_refuses_pooling():
    with pytest.raises(InputError, match="set layout to 'packed'"):
        SparseEncoderClassifier(layout="proof", pooling=True).fit(*waves(9))
