import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, roc_auc_score
from support import fit_within, tiny
from threadpoolctl import threadpool_limits

from pipeline.core import Dataset, Sizes
from pipeline.encoder import serialize
from pipeline.learners import Grow


def source(kind):
    return tiny(task={"kind": kind})[1].source


def root_l2(classifier, data):
    return np.sqrt(np.mean((classifier.decision_function(data.x).clip(0, 1) - data.posterior) ** 2))


@pytest.mark.parametrize("seed", range(30))
def test_the_compiled_encoder_keeps_to_any_sizes(seed):
    rng = np.random.default_rng(seed)
    sizes = Sizes(*rng.integers(1, [10, 4, 7, 90, 5]).tolist())
    l, d = rng.integers(1, 4, 2).tolist()
    x = rng.normal(size=(150, l, d))
    y = (np.sin(3 * x.sum(axis=(1, 2))) + rng.normal(0, 0.3, 150) > 0).astype(float)
    classifier = Grow().fit(Dataset(x, y), sizes, seed)
    dense = classifier.encoder.to_dense()
    assert classifier.nnz == sum(map(np.count_nonzero, dense.values())) <= sizes.max_nonzeros
    assert dense["W_V"].shape[:3] == (sizes.n_layers, sizes.n_heads, sizes.n_copies * (d + max(l, 2) + 4))
    assert dense["W_1"].shape[1] == sizes.d_ff
    assert np.mean((classifier.decision_function(x) - y) ** 2) <= y.var() + 1e-12


def test_the_seed_alone_decides_the_model():
    data, sizes = source("nested").training(500, 0), Sizes(10, 2, 4, 100, 8)
    first, again, other = (serialize(Grow().fit(data, sizes, seed).weights) for seed in (1, 1, 2))
    assert first == again != other


def test_the_number_of_blas_threads_does_not_change_the_model():
    def model(threads):
        with threadpool_limits(threads):
            return serialize(Grow().fit(source("nested").training(1000, 0), Sizes(80, 1, 3, 999, 80), 0).weights)

    assert model(1) == model(2)


def test_no_room_for_a_term_gives_the_constant_and_says_so():
    data = source("cross").training(200, 0)
    classifier = Grow().fit(data, Sizes(8, 2, 4, 1, 8), 0)
    assert classifier.note == "constant classifier: L_n = 1 is too small for any term"
    np.testing.assert_allclose(classifier.decision_function(data.x), data.y.mean())
    assert Grow().fit(data, Sizes(8, 2, 4, 2, 8), 0).note == ""


def test_only_the_sizes_stop_growth():
    rng = np.random.default_rng(0)
    noise = Dataset(rng.normal(size=(400, 2, 2)), rng.integers(2, size=400).astype(float))
    assert Grow().fit(noise, Sizes(20, 1, 2, 10**4, 20), 0).heads_used == 20
    assert Grow().fit(noise, Sizes(99, 1, 2, 60, 99), 0).nnz > 55
    assert fit_within(Grow(), noise, {}, 0).nnz <= 6


def test_a_noiseless_product_is_recovered():
    x = np.random.default_rng(0).uniform(-1, 1, (600, 3, 2))
    y = 0.3 + 0.7 * x[:, 0, 1] * np.maximum(x[:, 2, 0] - 0.25, 0)
    np.testing.assert_allclose(Grow().fit(Dataset(x, y), Sizes(3, 1, 2, 30, 3), 0).decision_function(x), y, atol=1e-4)


@pytest.mark.parametrize("kind", ["cross", "additive", "friedman", "nested", "rough"])
def test_most_of_each_posterior_is_learnt(kind):
    task = source(kind)
    classifier = fit_within(Grow(), task.training(4000, 0), {}, 0)
    assert root_l2(classifier, task.test()) < 0.4 * task.test().posterior.std()


def test_a_second_stage_helps_on_a_composition():
    task = source("nested")
    one, two = (Grow().fit(task.training(4000, 0), Sizes(20, I, 6, 130, 20), 0) for I in (1, 2))
    assert root_l2(two, task.test()) < 0.7 * root_l2(one, task.test())


def test_a_few_relevant_inputs_are_found_among_many():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3000, 1, 200))
    m = 0.1 + 0.4 * abs(x[:, 0, 150]) + 0.2 * (x[:, 0, 7] + 1)
    data = Dataset(x, (rng.random(3000) < m).astype(float), m)
    assert root_l2(fit_within(Grow(), data, {}, 0), data) < 0.4 * m.std()


def drawn(formula, n=3000, inputs=8):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (n, inputs // 2, 2))
    m = formula(x.reshape(n, -1).T)
    return Dataset(x, (rng.random(n) < m).astype(float), m)


WITHOUT_MAIN_EFFECTS = {
    "three of forty": (lambda x: 0.5 + 0.45 * np.tanh(4 * x[3] * x[17] * x[38]), 40),
    "four of eight": (lambda x: expit(12 * x[0] * x[3] * x[4] * x[6]), 8),
    "two bends": (lambda x: 0.5 + 0.4 * np.cos(np.pi * x[1]) * np.cos(np.pi * x[6]), 8),
    "a wave along all inputs": (lambda x: 0.5 + 0.4 * np.cos(1.4 * (x[:5].sum(axis=0) - x[5:].sum(axis=0))), 8),
    "a switch": (lambda x: 0.5 + 0.45 * np.where(x[0] > x[5], x[2], -x[2]), 8),
}


@pytest.mark.parametrize("name", WITHOUT_MAIN_EFFECTS)
def test_structure_that_no_single_input_shows_is_found(name):
    formula, inputs = WITHOUT_MAIN_EFFECTS[name]
    data = drawn(formula, inputs=inputs)
    assert root_l2(fit_within(Grow(), data, {}, 0), data) < 0.4 * data.posterior.std()


def test_a_maximum_is_a_hinge_of_a_linear_form():
    data = drawn(lambda x: 0.5 + 0.48 * np.maximum(x[1], x[4]), n=20_000)
    classifier = fit_within(Grow(), data, {}, 0)
    assert root_l2(classifier, data) < 0.012
    assert classifier.nnz < 30


def test_many_rows_are_all_used():
    data = drawn(lambda x: 0.5 + 0.3 * x[0] + 0.015 * x[5], n=150_000)  # the second slope is lost in 4,000 rows
    assert root_l2(fit_within(Grow(), data, {}, 0), data) < 0.005


@pytest.mark.parametrize("n", [1, 2, 9])
@pytest.mark.parametrize("column", ["constant", "binary", "repeated"])
def test_degenerate_data_gives_a_finite_fit(n, column):
    rng = np.random.default_rng(n)
    x = {
        "constant": np.ones((n, 3)),
        "binary": rng.integers(2, size=(n, 3)),
        "repeated": rng.random((n, 1)) * [1, 1, 1],
    }
    data = Dataset(x[column].astype(float)[:, None], np.arange(n) % 2.0)
    for classifier in Grow().fit(data, Sizes(8, 3, 6, 200, 8), 0), fit_within(Grow(), data, {}, 0):
        assert np.mean((classifier.decision_function(data.x) - data.y) ** 2) <= data.y.var() + 1e-4


def test_large_sizes_are_filled_with_terms_that_count():
    data = drawn(lambda x: expit(5 * x[0] * x[5] + 2 * abs(x[2]) - 1), n=250)
    errors = [Grow().fit(data, Sizes(32, 4, 8, L_n, 128), 0).decision_function(data.x) - data.y for L_n in (200, 600)]
    assert np.mean(errors[1] ** 2) < 0.6 * np.mean(errors[0] ** 2)


def test_separable_classes_do_not_make_it_sure_of_its_mistakes():
    X, y = load_breast_cancer(return_X_y=True)
    x = ((X - X.mean(axis=0)) / X.std(axis=0))[:, None]
    f = fit_within(Grow(), Dataset(x[::2], y[::2] * 1.0), {}, 0).decision_function(x[1::2])
    assert log_loss(y[1::2], f.clip(0, 1)) < 0.3


def test_a_very_rare_class_is_ranked():
    data = drawn(lambda x: expit(-8 + 3 * x[0] + 2 * x[3]), n=20_000)
    assert data.y.mean() < 0.004
    assert roc_auc_score(data.y, fit_within(Grow(), data, {}, 0).decision_function(data.x)) > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_a_constant_costs_one_nonzero(seed):
    data = Dataset(np.ones((50, 1, 2)), (np.random.default_rng(seed).random(50) < 0.3) * 1.0)
    assert fit_within(Grow(), data, {}, 0).nnz == 1


def test_many_slight_inputs_are_taken_together_and_a_few_strong_ones_alone():
    slight = drawn(lambda x: expit(0.4 * x.sum(axis=0)), n=1000, inputs=300)
    strong = drawn(lambda x: expit(4 * x[0] - 3 * x[7]), n=1000, inputs=40)
    assert root_l2(fit_within(Grow(), slight, {}, 0), slight) < 0.6 * slight.posterior.std()
    assert fit_within(Grow(), slight, {"max_nonzeros": 200}, 0).nnz <= 200
    assert fit_within(Grow(), slight, {"n_heads": 20}, 0).heads_used <= 20
    assert fit_within(Grow(), strong, {}, 0).nnz < 110


def test_a_logistic_of_many_positions_reads_them_once_if_there_is_a_stage_to_spare():
    data = drawn(lambda x: expit(0.6 * x.sum(axis=0)), n=300, inputs=40)
    lean, plain = (fit_within(Grow(layout="proof"), data, given, 0) for given in ({}, {"n_copies": 2}))
    np.testing.assert_allclose(lean.decision_function(data.x), plain.decision_function(data.x), atol=1e-9)
    assert lean.nnz < plain.nnz / 2


def test_with_hinges_only_every_term_of_a_filled_model_is_a_free_one():
    """On a steep logistic, the usual fit spends all sixteen terms on one step."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2000, 2, 1))
    data = Dataset(x, (rng.random(2000) < 0.1 + 0.8 / (1 + np.exp(-12 * x[:, 0, 0]))).astype(float))
    usual, free = (
        Grow(hinges_only=only).fit(data, Sizes(16, 1, 1, 1000, 16), 0).decision_function(x) for only in (None, True)
    )
    assert np.mean((free - data.y) ** 2) < 0.99 * np.mean((usual - data.y) ** 2)
