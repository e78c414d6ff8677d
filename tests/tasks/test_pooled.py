import math

import numpy as np
import pytest
from pydantic import ValidationError
from support import tiny

from pipeline.tasks._pooled import FUNCTIONS, PooledTask

J = range(32)
LOGITS = {
    "selection": lambda a, b: 4 * b[max(J, key=lambda j: a[j])],
    "sum": lambda a, b: 1.5 * (sum(max(a[j] + b[j] - 0.5, 0) for j in J) - 4.5),
    "motif": lambda a, b: 8 * (max(a[j] - a[j + 1] + a[j + 2] for j in J[:-2]) - 1.95),
    "max_product": lambda a, b: 14 * (max(a[j] * b[j] for j in J) - 0.72),
    "minimum": lambda a, b: 20 * (min(abs(a[j] - 0.3) + abs(b[j] + 0.4) for j in J) - 0.21),
    "dilated_motif": lambda a, b: 7 * (max(0.7 * a[j] - 1.2 * b[j + 3] + 0.9 * a[j + 6] for j in J[:-6]) - 1.8),
    "interaction": lambda a, b: 12 * (max(a + 0.6 * b) - 1.25) * 0.9 * (sum(b * b) - 10.7),
    "gated": lambda a, b: b[0] * 22 * (max(a[j + 1] - a[j] for j in J[:-1]) - 1.57),
    "both_motifs": lambda a, b: min(
        12 * (max(a[j] + 0.8 * a[j + 1] for j in J[:-1]) - 1.27),
        14 * (max(b[j] - 0.7 * b[j + 2] for j in J[:-2]) - 1.2),
    ),
    "variation": lambda a, b: 0.8 * (sum(abs(a[j + 1] - a[j]) for j in J[:-1]) - 20.7),
    "count": lambda a, b: 0.9 * (sum(a > 0.4) - 9.5),
    "lookup": lambda a, b: 4 * b[min(J[1:], key=lambda j: abs(a[j] - a[0]))],
}


def task(function, **keys):
    return PooledTask(kind="pooled", function=function, **keys)


def uniform(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_follows_its_documented_formula(function):
    x = uniform(50, 32, 2)
    expected = [1 / (1 + math.exp(-LOGITS[function](*sample.T))) for sample in x]
    np.testing.assert_allclose(task(function).posterior(x), expected, atol=1e-12)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("seq_len", [8, 32, 128])
def test_a_function_is_balanced_and_informative_at_every_length(function, seq_len):
    m = task(function, l=seq_len).posterior(uniform(4000, seq_len, 2))
    assert 0.43 < m.mean() < 0.57
    assert 0.3 < m.std() < 0.4


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_active_inputs_are_those_that_change_the_posterior(function):
    pooled, x = task(function, l=8, d=3), uniform(200, 8, 3)
    for token, column in np.ndindex(8, 3):
        moved = x.copy()
        moved[:, token, column] /= -2
        assert (pooled.posterior(moved) != pooled.posterior(x)).any() == ((token, column) in pooled.active_inputs)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_only_a_function_without_jumps_claims_the_theorem(function):
    pooled, (start, end) = task(function, l=8), uniform(2, 8, 2)
    line = start + np.linspace(0, 1, 20_000)[:, None, None] * (end - start)
    jumps = abs(np.diff(pooled.posterior(line))).max() > 0.01
    assert jumps == (not pooled.within_constraint) == ("outside Theorem 1" in pooled.describe())


def test_a_study_records_the_formula_at_its_own_length():
    study, runner = tiny(task={"kind": "pooled", "function": "sum", "l": 8})
    words = study.facts.formula.removeprefix("m = logistic(").rstrip(")").split()
    data = runner.source.training(20, 0)
    logit = float(words[0]) * ((data.x.sum(2) - 0.5).clip(0).sum(1) - float(words[-1]))
    np.testing.assert_allclose(data.posterior, 1 / (1 + np.exp(-logit)))


def test_a_misspelt_function_is_refused():
    with pytest.raises(ValidationError, match="did you mean dilated_motif"):
        task("dilated motif")
