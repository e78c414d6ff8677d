"""Rows that count unequally, from the sums of each trainer to the estimator."""

import numpy as np
import pytest
from compositions import random_model
from scipy.special import expit

from pipeline import SparseEncoderClassifier
from pipeline.core import Dataset
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._sample import Sample
from pipeline.model import weighted


def test_weights_add_up_to_the_effective_number_of_rows_and_only_ratios_count():
    data = Dataset(np.zeros((5, 1, 1)), np.array([0.0, 0, 0, 1, 1]), weights=np.array([300.0, 100, 0, 100, 100]))
    assert weighted(data).weights == pytest.approx([1.5, 0.5, 0.5, 0.5])
    assert weighted(data, (1.0, 3.0)).weights == pytest.approx(np.array([3, 1, 3, 3]) * 10 / 28)
    assert weighted(data, "balanced").mean_label == pytest.approx(0.5)
    assert weighted(data.take(np.arange(1, 5))).weights is None


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("seed", range(3))
def test_grows_sums_are_those_of_repeated_rows(seed, device):
    (model, x), rng = random_model(seed, steps=True), np.random.default_rng(seed)
    x, y, counts = rng.normal(0, 0.7, (200, *x.shape[1:])), rng.random(200).round(), rng.integers(1, 5, 200)
    by_weight, repeated = (
        Fit(model, Sample.of(data, rng, device))
        for data in (Dataset(x, y, weights=counts * 1.0), Dataset(x.repeat(counts, axis=0), y.repeat(counts)))
    )
    assert by_weight.loss == pytest.approx(repeated.loss)
    assert by_weight.score - by_weight.penalty == pytest.approx(repeated.score - repeated.penalty)
    for own, expected in zip(by_weight.normal_equations, repeated.normal_equations, strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-9, atol=1e-9)


def walks(rng, n_rows):
    return (x := rng.normal(size=(n_rows, 24, 1)).cumsum(axis=1)), x[:, :, 0].std(axis=1) - 1.6


def peaks(rng, n_rows):
    return (x := rng.normal(size=(n_rows, 12, 1))), x[:, :, 0].max(axis=1) - 1.6


def table(rng, n_rows):
    return (x := rng.normal(size=(n_rows, 3))), x[:, 0]


@pytest.mark.parametrize(
    ("draw", "n_rows", "trainer"),
    [(table, 600, "grow"), (table, 600, "gradient"), (peaks, 900, "grow"), (walks, 300, "grow")],
)
def test_the_heavy_rows_decide_where_most_rows_say_the_opposite(draw, n_rows, trainer):
    rng = np.random.default_rng(0)
    (X, score), (new, truth) = draw(rng, n_rows), draw(rng, 300)
    is_heavy = np.arange(n_rows) % 3 == 0
    model = SparseEncoderClassifier(trainer=trainer, random_state=0)
    model.fit(X, (score > 0) == is_heavy, sample_weight=np.where(is_heavy, 50, 1))
    assert model.score(new, truth > 0) > 0.75


def test_balanced_classes_shift_the_log_odds_by_those_of_the_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = np.where(rng.random(6000) < expit(2 * X[:, 0] - 3), "ill", "well")
    shift, new = np.log((y == "well").sum() / (y == "ill").sum()), np.linspace([-1, 0], [2, 0], 7)
    for class_weight in ("balanced", {"ill": np.exp(shift)}):
        model = SparseEncoderClassifier(class_weight=class_weight, random_state=0).fit(X, y)
        assert model.predict_proba(new)[:, 0] == pytest.approx(expit(2 * new[:, 0] - 3 + shift), abs=0.06)


def test_very_uneven_weights_and_an_unclear_positive_class_are_pointed_out():
    X, y = np.arange(300.0)[:, None], np.repeat(["Yes", "no"], [3, 297])
    with pytest.warns(UserWarning, match="300 rows count as 12|constant") as caught:
        SparseEncoderClassifier(class_weight="balanced").fit(X, y)
    assert "300 rows count as 12" in str(caught[0].message)
    with pytest.raises(ValueError, match="either class may count as the second"):
        SparseEncoderClassifier(threshold=0.2).fit(X, y)


def test_a_row_of_no_weight_is_as_if_it_were_not_there():
    X, score = table(np.random.default_rng(0), 200)
    X[150:] *= 1000
    models = [
        SparseEncoderClassifier(random_state=0).fit(X[:rows], score[:rows] > 0, weights)
        for rows, weights in ((200, 7 * (np.arange(200) < 150)), (150, None))
    ]
    np.testing.assert_array_equal(*(model.predict_proba(X) for model in models))


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({}, [1, -1, 1, 1], "sample_weight has negative numbers"),
        ({}, [1, 1], r"sample_weight has shape \(2,\); give one number for each of the 4"),
        ({"class_weight": {"yess": 2}}, None, "class_weight: there is no class 'yess'; did you mean yes"),
        ({"class_weight": {"yes": 0}}, None, "class 'yes' has the weight 0; give a number above 0"),
        ({"class_weight": "auto"}, None, "class_weight: got 'auto'; give 'balanced'"),
        ({"threshold": 30}, None, "threshold: got 30; give a probability"),
    ],
)
def test_refusals(parameters, weights, message):
    with pytest.raises(ValueError, match=message):
        SparseEncoderClassifier(**parameters).fit(np.eye(4), ["no", "yes"] * 2, weights)
