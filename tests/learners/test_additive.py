"""The additive model: its regression against scikit-learn's, and what `grow` gains by it."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import fit_within

from pipeline import SparseEncoderClassifier
from pipeline.core import Dataset, Sizes
from pipeline.learners import Grow, probabilities
from pipeline.learners._additive import _regression, fit_additive
from pipeline.learners._additive._effects import knots_of, values_of
from pipeline.learners._additive._regression import Regression
from pipeline.splines import exponential_line


def labelled(x, log_odds, seed=0):
    """Two classes from one column of log-odds, or else one for each column."""
    each = softmax(log_odds if log_odds.ndim == 2 else np.column_stack([0 * log_odds, log_odds]), axis=1)
    y = (each.cumsum(axis=1) < np.random.default_rng(seed).random((len(x), 1))).sum(axis=1)
    return Dataset(x[:, None], y.astype(float), n_classes=each.shape[1]), each


def regression_of(data, groups, variance, weights=None):
    targets = np.eye(data.n_classes)[data.y.astype(int)][:, data.n_classes == 2 :]
    start = Regression.constant(targets, np.ones(len(data)) if weights is None else weights)
    return start.with_groups([data.x[:, 0, group] for group in groups], [0] * len(groups), variance)


def distance(classifier, data, truth):
    return np.sqrt(np.mean((probabilities(classifier.decision_function(data.x)) - truth) ** 2))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_with_given_variances_it_is_scikit_learns_ridge_and_its_cross_validation(n_classes):
    rng = np.random.default_rng(n_classes)
    x, weights = rng.normal(size=(160, 5)), rng.uniform(0.2, 2, 160)
    data, _ = labelled(x, x[:, :n_classes])
    regression = regression_of(data, [slice(0, 2), slice(2, 5)], 0.3, weights).solved()
    reference, own = LogisticRegression(C=0.3, tol=1e-8), slice(int(n_classes == 2), None)
    fitted = reference.fit(x, data.y, weights).predict_proba(x)[:, own]
    np.testing.assert_allclose(_regression.probabilities(regression.log_odds), fitted, atol=0.004)
    folds = PredefinedSplit(np.arange(160) % 8)
    held_out = cross_val_predict(
        reference, x, data.y, cv=folds, method="predict_proba", params={"sample_weight": weights}
    )
    np.testing.assert_allclose(_regression.probabilities(regression.held_out_log_odds()), held_out[:, own], atol=0.006)
    assert abs(held_out[:, own] - fitted).max() > 0.05


def test_the_tuned_variance_has_the_largest_marginal_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 30))
    data, _ = labelled(x, x @ rng.normal(0, 0.2, 30))

    def laplace(log_variance):
        reference = LogisticRegression(C=np.exp(log_variance), tol=1e-8).fit(x, data.y)
        p = reference.predict_proba(x)[:, 1]
        curvature = np.exp(log_variance) * (x.T * p * (1 - p)) @ x + np.eye(30)
        penalty = np.square(reference.coef_).sum() / np.exp(log_variance)
        return 2 * log_loss(data.y, p, normalize=False) + penalty + np.linalg.slogdet(curvature)[1]

    # The updates hold the rows' curvature fixed, and so end a little below the optimum.
    best = np.exp(minimize_scalar(laplace, bounds=(-8, 2), method="bounded").x)
    assert regression_of(data, [slice(0, 30)], 1.0).tuned(10).variances[0] == pytest.approx(best, rel=0.15)


def test_a_useless_group_is_shrunken_harder_than_a_useful_one():
    x = np.random.default_rng(0).normal(size=(1500, 60))
    data, _ = labelled(x, 0.4 * x[:, :30].sum(axis=1))
    useful, useless = regression_of(data, [slice(0, 30), slice(30, 60)], 1.0).tuned(10).variances
    assert useless < useful / 3


def test_ordered_classes_are_found_to_differ_along_one_contrast():
    rng = np.random.default_rng(0)
    x, grades = rng.normal(size=(400, 30)), np.array([1, -2, 0, 2, -1]) / np.sqrt(10)
    data, truth = labelled(x, np.outer(x @ rng.normal(0, 0.4, 30), grades))
    tuned = regression_of(data, [slice(0, 30)], 1.0).tuned(20).solved()
    assert abs(tuned.contrasts[tuned.contrast_variances.argmax()] @ grades) > 0.95
    np.testing.assert_allclose(tuned.contrasts @ tuned.contrasts.T, np.eye(4), atol=1e-12)
    ridges = (LogisticRegression(C=c).fit(x, data.y).predict_proba(x) for c in np.geomspace(0.01, 1, 7))
    least = min(np.linalg.norm(p - truth) for p in ridges)
    assert np.linalg.norm(_regression.probabilities(tuned.log_odds) - truth) < 0.9 * least


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_terms_are_the_fitted_log_odds(n_classes):
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.normal(size=(700, 2)), rng.exponential(size=700) ** 3, rng.random(700) < 0.3])
    log_odds = np.column_stack([2 * x[:, 0] * x[:, 1], np.log(x[:, 2]) / 2, 2 * x[:, 3]])
    data, _ = labelled(x, log_odds[:, :n_classes])
    model = fit_additive(data, lambda terms: True, 0, np.inf)
    assert {len(term) for term in model.terms} == {0, 1, 2}
    np.testing.assert_allclose(values_of(model.terms, x[model.rows]) @ model.coefficients, model.log_odds, atol=1e-8)


def test_knots_follow_the_rows_but_not_a_frequent_value_or_near_ties():
    assert knots_of(np.arange(101.0), 4).tolist() == [0, 25, 50, 75, 100]
    mostly_zero = np.append(np.zeros(900), np.arange(1.0, 101))
    assert len(knots_of(mostly_zero, 16)) > 12
    assert knots_of(np.array([0, 1e-9, 1, 1]), 4).tolist() == [0, 1]


def test_the_line_of_the_exponential_is_at_most_a_twentieth_above_it():
    least, knots, bends = exponential_line()
    t = np.linspace(knots[0], 0, 5000)
    ratios = (least + np.maximum(t[:, None] - knots, 0) @ bends) / np.exp(t)
    assert ratios.min() == pytest.approx(1)
    assert 1.04 < ratios.max() < 1.05


def test_classes_that_lie_between_others_are_fitted_jointly():
    """Against the rest, a middle class has no linear boundary."""
    x = np.random.default_rng(0).normal(size=(2400, 12))
    data, truth = labelled(x, (x.sum(axis=1)[:, None] * np.arange(4) - [0, -2, -2, 0]) * 0.8)
    joint = fit_within(Grow(), data.take(np.arange(400)), {}, 0)
    reference = LogisticRegression().fit(x[:400], data.y[:400]).predict_proba(x)
    assert distance(joint, data, truth) < 1.15 * np.sqrt(np.mean((reference - truth) ** 2))
    assert len({encoder.nnz for encoder in joint.encoders}) == 1


def test_well_separated_classes_do_not_tie_at_the_ends_of_the_exponential():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    model, y = SparseEncoderClassifier(random_state=0), X.argmax(axis=1)
    assert model.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.95


def test_a_search_for_each_class_is_kept_where_it_does_better():
    x = np.random.default_rng(0).uniform(-1, 1, (2000, 6))
    data, truth = labelled(x, np.column_stack([25 * x[:, 0] * x[:, 1] * x[:, 2], 0 * x[:, 0], 3 * x[:, 4]]))
    assert distance(fit_within(Grow(), data, {}, 0), data, truth) < 0.09


def test_hundreds_of_categories_are_all_used():
    rng = np.random.default_rng(0)
    effects, codes = rng.choice([-3.0, 3.0], 200), rng.integers(200, size=2000)
    data, truth = labelled(np.eye(200)[codes], effects[codes])
    assert distance(fit_within(Grow(), data, {}, 0), data, truth) < 0.12


@pytest.mark.parametrize("seed", range(10))
def test_it_keeps_to_any_sizes(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, 5))
    data, _ = labelled(x, np.sin(x @ rng.normal(size=(5, 2 + seed % 2))) + x[:, : 2 + seed % 2] * x[:, 3:4])
    sizes = Sizes(*rng.integers([8, 2, 2, 100, 16], [80, 6, 6, 500, 80]).tolist())
    for encoder in fit_within(Grow(layout=("proof", "packed", "heads")[seed % 3]), data, sizes._asdict(), 0).encoders:
        assert encoder.nnz <= sizes.max_nonzeros
        assert encoder.architecture.n_layers == sizes.n_layers


def threshold(x):
    return x, x[:, 0] > 0


@pytest.mark.parametrize(
    ("X", "y"),
    [
        load_breast_cancer(return_X_y=True),
        load_iris(return_X_y=True),
        threshold(np.random.default_rng(0).normal(size=(500, 3))),
        threshold(np.random.default_rng(0).choice([-1.0, 1.0], (60, 2))),
    ],
    ids=["cancer", "iris", "threshold", "binary"],
)
def test_no_probability_is_certain(X, y):
    new = np.concatenate([X, np.random.default_rng(0).permuted(X, axis=0)])
    each = SparseEncoderClassifier(random_state=0).fit(X, y).predict_proba(new)
    assert 0 < each.min() <= each.max() < 1
    assert each.shape[1] > 2 or each.min() > 0.09 / len(X)


def test_probabilities_are_calibrated_on_few_rows_with_many_weak_effects():
    x = np.random.default_rng(0).normal(size=(20_300, 25))
    data, truth = labelled(x, 0.4 * np.tanh(2 * x).sum(axis=1))
    p = fit_within(Grow(), data.take(np.arange(300)), {}, 0).decision_function(data.x[300:])
    for among in (p < 0.25, p > 0.75):
        assert among.mean() > 0.1
        assert truth[300:, 1][among].mean() == pytest.approx(p[among].mean(), abs=0.06)
    assert expit(-9) < p.min()


def test_noise_does_not_join_one_term_that_nearly_separates_the_classes():
    """A few rows in doubt are easily fitted by some of 48 useless inputs."""
    for seed in range(3):
        x = np.random.default_rng(seed).normal(size=(600, 49))
        assert fit_within(Grow(), labelled(x, 25 * x[:, 0], seed)[0], {}, 0).nnz < 100
