import doctest
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import shops

import pipeline
import pipeline.estimator
from pipeline import SparseEncoderClassifier


@pytest.fixture
def problem():
    X = np.random.default_rng(0).normal(size=(800, 3, 2))
    return X, np.where(X[:, 0, 0] * X[:, 2, 1] > 0, "same", "different")


@parametrize_with_checks(
    [SparseEncoderClassifier(max_nonzeros=40, random_state=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights add no evidence, and repeated rows do"
    },
)
@pytest.mark.filterwarnings("ignore:constant classifier")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_docstring_example():
    failed, attempted = doctest.testmod(pipeline.estimator)
    assert (failed, attempted) == (0, 4)


@pytest.mark.parametrize("as_table", [False, True])
def test_predictions_are_the_encoders(problem, as_table):
    X, y = problem
    X = X.reshape(len(X), -1) if as_table else X
    model = SparseEncoderClassifier(random_state=0).fit(X[:600], y[:600])
    f = model.encoder_(model.encode(X)).detach().numpy()
    np.testing.assert_array_equal(model.predict_proba(X)[:, 1], f.clip(0, 1))
    np.testing.assert_array_equal(model.predict(X), np.where(f >= 0.5, "same", "different"))
    assert model.score(X[600:], y[600:]) > 0.9


def test_a_frame_with_categories_gaps_and_three_classes():
    X, y = shops(600)
    model = SparseEncoderClassifier(max_nonzeros=40, random_state=0).fit(X[:400], y[:400])
    assert (model.classes_.tolist(), model.feature_names_in_.tolist()) == (["=big", "small", "we, too"], list(X))
    assert [encoder.nnz <= 40 for encoder in model.encoders_] == [True] * 3
    assert not hasattr(model, "encoder_")
    assert model.score(X[400:], y[400:]) > 0.93
    each = model.predict_proba(X)
    np.testing.assert_allclose(each.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict_proba(X[X.columns[::-1]]), each)
    new = pd.DataFrame({"width": [9000, np.nan], "colour": ["unheard of", "red"], "depth": 0.01})
    assert model.predict(new).tolist() == ["=big", "we, too"]


def test_a_frame_of_every_ordinary_type():
    X, y = shops(200)
    X = X.assign(open=X.width > 4000, band=pd.cut(X.width, 3), floors=X.width.floordiv(2000).astype(str))
    for frame in (X, X.convert_dtypes(), X.convert_dtypes(dtype_backend="pyarrow")):
        model = SparseEncoderClassifier(max_nonzeros=20, random_state=0).fit(frame, y)
        assert (model.encode(frame).shape[2], model.score(frame, y) > 0.9) == (11, True)
    with pytest.raises(ValueError, match="'2b' in row 3, column 'floors'"):
        model.fit(X.assign(floors=X.floors.mask(X.index == 3, "2b")), y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(X, y[1:])
    model.fit(X[["width"]], y)
    gaps = [model.predict_proba(pd.DataFrame({"width": [4000, gap]})) for gap in (pd.NA, np.nan)]
    np.testing.assert_array_equal(*gaps)


def test_it_works_in_a_pipeline_under_cross_validation():
    X, y = shops(300)
    pipeline = make_pipeline(SimpleImputer(), SparseEncoderClassifier(max_nonzeros=30, random_state=0))
    assert cross_val_score(pipeline, X[X.colour != "red"][["width", "depth"]], y[X.colour != "red"], cv=3).min() > 0.85


def test_exactly_one_half_is_the_second_class():
    with pytest.warns(UserWarning, match="constant classifier: L_n = 1 is too small"):
        model = SparseEncoderClassifier(max_nonzeros=1).fit([[0.0], [1.0]], ["a", "b"])
    assert model.predict([[0.0]]).tolist() == ["b"]


def test_sizes_that_are_set_are_the_encoders(problem):
    model = SparseEncoderClassifier(n_heads=5, n_layers=3, max_nonzeros=30, random_state=0).fit(*problem)
    assert model.encoder_.to_dense()["W_Q"].shape[:2] == (3, 5)
    assert 1 < model.encoder_.nnz <= 30


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_and_constant_columns_do_not_matter(problem, unit):
    X, y = problem
    X[:, 1, 0] = 0.1
    assert SparseEncoderClassifier(max_nonzeros=80, random_state=0).fit(X * unit, y).score(X * unit, y) > 0.9


@pytest.mark.parametrize(
    "parameters", [{"n_heads": 0}, {"d_ff": 2.5}, {"n_layers": True}, {"trainer": "adam"}, {"device": "tpu"}]
)
def test_a_bad_parameter_is_named(problem, parameters):
    with pytest.raises(ValueError, match=f"^{next(iter(parameters))} is"):
        SparseEncoderClassifier(**parameters).fit(*problem)


def test_another_token_width_is_refused(problem):
    model = SparseEncoderClassifier(max_nonzeros=20, random_state=0).fit(*problem)
    with pytest.raises(ValueError, match=r"give it the \(3, 2\)"):
        model.predict(np.zeros((4, 3, 1)))


def test_the_public_api_works_without_the_orchestration_libraries():
    assert pipeline.__all__ == [
        "InputError",
        "SparseEncoder",
        "SparseEncoderClassifier",
        "StudyError",
        "WorkerError",
        "run_study",
    ]
    program = """
import sys
sys.modules.update(ray=None, mlflow=None, optuna=None)
from pipeline import *
print(SparseEncoderClassifier().fit([[0], [1]] * 20, [0, 1] * 20).predict([[1], [0]]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1 0]\n"


def test_a_rare_class_is_not_memorised():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="no term is worth adding"):
        model = SparseEncoderClassifier(random_state=0).fit(rng.normal(size=(2000, 8)), rng.random(2000) < 0.01)
    assert model.encoder_.nnz == 1


def test_one_wild_row_does_not_hide_the_signal(problem):
    X, y = problem
    X[0] = 999_999
    assert SparseEncoderClassifier(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9


def test_the_gradient_trainer_keeps_to_the_budget_and_learns(problem):
    X, y = problem
    model = SparseEncoderClassifier(trainer="gradient", max_nonzeros=80, random_state=0).fit(X[:600], y[:600])
    assert model.encoder_.nnz <= 80
    assert model.score(X[600:], y[600:]) > 0.85


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_named(problem):
    with pytest.raises(ValueError, match="finds no GPU; choose 'cpu'"):
        SparseEncoderClassifier(device="cuda").fit(*problem)
