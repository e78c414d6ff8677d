"""Function draws, moved inputs, the control, the worst case, and what `Facts` says of them."""

import json
import pickle
import re
from dataclasses import asdict

import numpy as np
import pytest
from pydantic import TypeAdapter

from pipeline.core import InputError
from pipeline.data import HELD_AT, Facts
from pipeline.study import load_config
from pipeline.tasks import Task


def task(**keys):
    return TypeAdapter(Task).validate_python(keys)


def uniform(rows, l=4, d=2):
    return np.random.default_rng(0).uniform(-1, 1, (rows, l, d))


def along_first_input(posterior, points):
    x = np.zeros((len(points), 4, 2))
    x[:, 0, 0] = points
    return posterior(x)


@pytest.mark.parametrize("kind", ["rough", "two_level", "worst_case"])
def test_replicates_take_the_functions_in_turn(kind):
    fixed, drawn, x = task(kind=kind), task(kind=kind, draws=3), uniform(50)
    m = [drawn.hierarchy(500, replicate)(x) for replicate in range(5)]
    np.testing.assert_array_equal(m[0], fixed.hierarchy(500, 7)(x))
    np.testing.assert_array_equal(m[1], m[4])
    assert min(abs(m[i] - m[j]).max() for i, j in [(0, 1), (0, 2), (1, 2)]) > 0.1
    names = [drawn.function_id(500, replicate) for replicate in range(5)]
    assert (len(set(names)), names[1]) == (3, names[4])
    for seed in (0, 1):
        data = drawn.open(seed).at(500, 4).training(500, 0)
        np.testing.assert_array_equal(data.posterior, drawn.hierarchy(500, 1)(data.x))


def test_draws_share_their_held_out_inputs_and_average_their_bayes_risks():
    source = task(kind="rough", p=2, draws=3).open(0)
    tests = [source.at(100, replicate).test() for replicate in range(3)]
    assert tests[1].x is tests[2].x is source.test().x
    assert source.at(999, 4).test() is tests[1]
    risks = [np.mean((test.posterior >= 0.5) != test.y) for test in tests]
    assert np.ptp(risks) > 0.01
    assert source.facts.bayes_risk == pytest.approx(np.mean(risks), abs=0.004)
    copy = pickle.loads(sent := pickle.dumps(source))
    assert len(sent) < 10_000
    np.testing.assert_array_equal(copy.at(100, 2).validation(0).y, source.at(100, 2).validation(0).y)


def test_only_recent_functions_are_kept():
    source = task(kind="worst_case").open(0)
    old, used = source.at(10, 0), source.at(11, 0)
    for n in range(12, 100):
        source.at(n, 0)
        assert source.at(11, 0) is used
    assert source.at(10, 0) is not old


@pytest.mark.parametrize(
    "keys", [{"kind": "rough", "K": 3}, {"kind": "two_level"}, {"kind": "smooth"}, {"kind": "worst_case"}]
)
def test_moving_inputs_and_adding_irrelevant_ones_leaves_the_function(keys):
    usual, x, wide = task(**keys), uniform(40), uniform(40, 9, 5)
    places = [[8, 1], [2, 4], [0, 3]][: len(usual.active_inputs)]
    for (token, column), position in zip(places, usual.active_inputs, strict=True):
        wide[:, token, column] = position(x)
    np.testing.assert_array_equal(task(**keys, l=9, d=5, inputs=places).posterior(wide), usual.posterior(x))


@pytest.mark.parametrize(
    "kind", ["rough", "two_level", "smooth", "worst_case", "cross", "additive", "friedman", "nested"]
)
def test_facts_describe_the_posterior(kind):
    described = task(kind=kind)
    facts, x = described.open(0).facts, uniform(4000)
    assert Facts(**json.loads(json.dumps(asdict(facts)))) == facts
    assert described.control == (kind == "smooth")
    m = described.posterior(x)
    for token, column in np.ndindex(4, 2):
        moved = x[:20].copy()
        moved[:, token, column] /= 2
        matters = not np.allclose(described.posterior(moved), m[:20])
        assert matters == ([token, column] in facts.active_inputs) == (f"[{token},{column}]" in facts.formula)
    point = np.full((1, 4, 2), HELD_AT)
    point[0, 0, 0] = -0.75
    assert (len(facts.section), facts.section[32]) == (257, pytest.approx(described.posterior(point)[0]))
    assert facts.margin == pytest.approx([np.mean(abs(m - 0.5) <= t / 200) for t in range(101)], abs=0.03)


def test_the_control_is_one_sine_whatever_its_label():
    control = task(kind="smooth", p=2)
    assert (control.exact, control.constraint.pairs, control.constraint.n_functions) == (True, ((2, 1),), 1)
    facts = control.open(0).facts
    assert facts.section == task(kind="smooth").open(0).facts.section
    assert facts.bayes_risk == pytest.approx(0.5 - 0.9 / np.pi, abs=0.002)
    assert facts.margin == pytest.approx(np.arcsin(np.minimum(np.arange(101) / 90, 1)) * 2 / np.pi, abs=0.005)


@pytest.mark.parametrize(
    ("p", "n", "n_bumps", "height"), [(1, 1000, 20, 0.1), (1, 8000, 40, 0.05), (2, 10**5, 20, 0.01)]
)
def test_the_worst_case_has_more_and_lower_bumps_at_larger_n(p, n, n_bumps, height):
    family = task(kind="worst_case", p=p)
    m = along_first_input(family.hierarchy(n, 0), np.linspace(-1, 1, 4 * n_bumps + 1))
    assert abs(m - 0.5) == pytest.approx(height * np.array([0, 0.5, 1, 0.5] * n_bumps + [0]))
    assert 0.2 < np.mean(m[2::4] > 0.5) < 0.8
    assert abs(family.open(0).at(n, 0).validation(0).posterior - 0.5).mean() == pytest.approx(height / 2, rel=0.02)
    assert "worst-case family" in family.describe()


@pytest.mark.parametrize("p", [1, 2, 3])
def test_the_worst_case_keeps_one_bound_on_its_derivative_of_order_p(p):
    def steepest(n, points):
        m = along_first_input(task(kind="worst_case", p=p).hierarchy(n, 0), np.linspace(-1, 1, points + 1))
        return abs(np.diff(m, p)).max() * points**p

    assert steepest(10**6, 16_000) == pytest.approx(steepest(1000, 2000), rel=0.25)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("kind: rough, K: 4", "task.K: got 4; give at most 3"),
        ("kind: rough, K: 3, l: 1", "task: K = 3 needs three inputs; raise l or d"),
        ("kind: rough, draws: 101", "task.draws: got 101; give at most 100"),
        ("kind: rough, inputs: [0, 1]", "task.inputs: write each input as [token, column]"),
        ("kind: rough, inputs: 3", "task.inputs: write each input as [token, column]"),
        ("kind: rough, inputs: []", "task.inputs: the list is empty"),
        ("kind: rough, inputs: [[-1, 0]]", "task.inputs: got -1; give at least 0"),
        ("kind: smooth, inputs: [[4, 0]]", "task: the input [4, 0] is outside l = 4 and d = 2"),
        ("kind: two_level, inputs: [[1, 0]]", "task: inputs lists 1, but this function has two inputs"),
        ("kind: two_level, inputs: [[1, 0], [1, 0]]", "task.inputs: an input is listed twice"),
    ],
)
def test_bad_keys_are_explained(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_config("quick", [f"task={{{keys}}}"])
