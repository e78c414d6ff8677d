"""The spline learner and the baselines."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy.interpolate import BSpline
from sklearn.neighbors import KNeighborsRegressor
from support import tiny

from pipeline.baselines import BY_LABELS, ON_CELLS, fit_baseline, fit_by_labels, fit_on_cells, obstacle
from pipeline.core import Dataset, InputError, Mode, Sizes
from pipeline.data import Facts
from pipeline.learners import Classifier, Grow, LearnerConfig, Spline
from pipeline.tasks import Task

CROSS = TypeAdapter(Task).validate_python({"kind": "cross"})
FACTS = Facts("a wave", seq_len=2, d_token=2, active_inputs=[[1, 0]])
INPUTS = [[0, 0], [1, 1], [0, 1], [1, 0]]


def wave(n, seed, d_token=2):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, 2, d_token))
    m = 0.5 + 0.4 * np.sin(12 * x[:, 1, 0])
    return Dataset(x, (rng.random(n) < m).astype(float), m)


def error(classifier, data):
    return np.mean((classifier.decision_function(data.x).clip(0, 1) - data.posterior) ** 2)


def fitted(name, training, validation):
    if name in ON_CELLS:
        return fit_on_cells(name, training, 0, validation).classifier
    return fit_baseline(name, CROSS, FACTS, replace(training, posterior=None), validation, 0)


def test_a_spline_is_the_least_squares_fit():
    def basis(x):
        first, second = (
            BSpline.design_matrix(u, np.r_[-1, -1, np.linspace(-1, 1, count - 1), 1, 1], 2).toarray()
            for u, count in [(x[:, 0, 0], 5), (x[:, 1, 1], 6)]
        )
        return (first[:, :, None] * second[:, None, :]).reshape(len(x), -1)

    data, fresh = wave(2000, 0), wave(100, 1)
    fit = Spline(inputs=INPUTS[:2]).fit(data, Sizes(35, 1, 1, 99, 1), seed=0)
    assert isinstance(fit, Classifier)
    assert fit.encoders == ()
    assert fit.decision_function(fresh.x) == pytest.approx(
        basis(fresh.x) @ np.linalg.lstsq(basis(data.x), data.y)[0], abs=1e-7
    )


@pytest.mark.parametrize(
    ("n_inputs", "h", "L_n", "size"),
    [(1, 1, 9, 1), (1, 2, 9, 2), (1, 50, 9, 9), (2, 3, 99, 2), (2, 19, 99, 16), (2, 20, 99, 20), (4, 60, 99, 54)],
)
def test_a_spline_comes_as_close_to_its_size_as_it_can(n_inputs, h, L_n, size):
    fit = Spline(inputs=INPUTS[:n_inputs]).fit(wave(200, 0), Sizes(h, 1, 1, L_n, 1), seed=0)
    assert (fit.nnz, fit.heads_used, fit.note) == (size, size, "")


@pytest.mark.parametrize("n_inputs", [1, 2])
def test_a_spline_larger_than_its_data_interpolates_and_is_the_mean_elsewhere(n_inputs):
    data = wave(20, 0)
    data = replace(data, x=-abs(data.x))
    fit = Spline(inputs=INPUTS[:n_inputs]).fit(data, Sizes(10**9, 1, 1, 10**9, 1), seed=0)
    assert fit.decision_function(data.x) == pytest.approx(data.y, abs=1e-4)
    assert fit.decision_function(np.full((1, 2, 2), 7.0)) == pytest.approx(data.y.mean())
    assert "at most 8192" in fit.note


def test_a_spline_covers_inputs_beyond_the_unit_box():
    x = 3 * wave(100, 0).x
    assert Spline(inputs=[[0, 0]]).fit_at_most(Dataset(x, x[:, 0, 0] ** 2), 5).decision_function(x) == pytest.approx(
        x[:, 0, 0] ** 2, abs=1e-6
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, "must be told its inputs"),
        ([], "1 to 4 inputs, not 0"),
        ([*INPUTS, [2, 0]], "1 to 4 inputs, not 5"),
        ([[0, 0], [0, 0]], "listed twice"),
        ([[0, 2]], r"there is no \[0, 2\]"),
    ],
)
def test_a_spline_refuses_bad_inputs(inputs, message):
    with pytest.raises(ValueError, match=message):
        TypeAdapter(LearnerConfig).validate_python({"kind": "spline", "inputs": inputs}).fit_at_most(wave(9, 0), 4)


@pytest.mark.parametrize("known", [True, False])
def test_the_spline_baseline_finds_a_size_near_the_best(known):
    training, validation, test = wave(2000, 0), wave(5000, 1), wave(2000, 2)
    chosen = fitted("spline", training, validation if known else replace(validation, posterior=None))
    best = min(error(Spline(inputs=[[1, 0]]).fit_at_most(training, size), test) for size in range(1, 60))
    assert error(chosen, test) < 1.5 * best


def test_neighbours_agree_with_scikit_learn_and_suffer_from_irrelevant_inputs():
    errors = []
    for d_token in (1, 16):
        training, test = wave(2000, 0, d_token), wave(300, 2, d_token)
        fit = fitted("neighbours", training, wave(300, 1, d_token))
        theirs = KNeighborsRegressor(fit.heads_used).fit(training.x.reshape(2000, -1), training.y)
        assert np.mean(abs(fit.decision_function(test.x) - theirs.predict(test.x.reshape(300, -1))) < 1e-12) > 0.98
        assert (fit.nnz, fit.note) == (2000, "")
        errors.append(error(fit, test))
    assert errors[0] < errors[1] / 3


def test_the_constant_is_the_training_mean():
    training = wave(50, 0)
    fit = fitted("constant", training, wave(50, 1))
    assert isinstance(fit, Classifier)
    assert (fit.decision_function(training.x[:2]).tolist(), fit.nnz, fit.heads_used) == ([training.y.mean()] * 2, 1, 1)


def test_obstacles():
    assert [obstacle(name, CROSS, FACTS) for name in ("constant", "spline", "neighbours")] == [None] * 3
    assert "5 inputs" in obstacle("spline", CROSS, replace(FACTS, active_inputs=[*INPUTS, [2, 0]]))
    with pytest.raises(InputError, match="which inputs matter"):
        fit_baseline("spline", CROSS, replace(FACTS, active_inputs=[]), wave(9, 0), wave(9, 1), 0)


@pytest.mark.parametrize("name", ["tuned_boosting", "mlp"])
def test_a_tuned_rival_learns_a_posterior_whose_inputs_it_is_not_told(name):
    training, validation, test = (wave(500, seed) for seed in range(3))
    ramp = [replace(one, posterior=0.5 + 0.4 * one.x[:, 1, 0]) for one in (training, validation, test)]
    training = replace(ramp[0], y=(np.random.default_rng(0).random(500) < ramp[0].posterior).astype(float))
    assert error(fitted(name, training, ramp[1]), ramp[2]) < error(fitted("constant", training, ramp[1]), ramp[2]) / 4


@pytest.mark.parametrize("name", BY_LABELS)
def test_sizes_from_labels_alone_come_near_the_best(name):
    training, test, learner = replace(wave(3000, 0), posterior=None), wave(5000, 1), Grow(layout="proof")
    largest = Sizes(64, 1, 1, 1000, 64)
    chosen = fit_by_labels(name, learner, training, largest, Mode.use_up, 0, "cpu")
    errors = {h: error(learner.fit(training, largest._replace(n_heads=h), 0), test) for h in (2, 8, 11, 16, 45)}
    assert error(chosen, test) < 2 * min(errors.values()) < errors[2]
    assert chosen.heads_used < 45


def test_holdout_runs_in_a_study_with_the_spaces_largest_sizes():
    study, runner = tiny(baselines=["holdout", "penalized"])
    specs = [study.rival_trials(240, "baseline", name)[0] for name in BY_LABELS]
    assert specs[0].sizes == Sizes(8, 1, 2, 60, 8)
    assert [runner.run(spec).result.status for spec in specs] == ["complete", "complete"]


def test_a_learner_that_cannot_choose_its_sizes_has_no_penalized_baseline():
    with pytest.raises(InputError, match="cannot choose its own sizes"):
        tiny(baselines=["penalized"], learner={"kind": "spline"})
