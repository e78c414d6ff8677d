"""`grow` with powers of hinges."""

import numpy as np
import pytest
from compositions import random_model
from explanations import assert_equals_engine, bare, compiled
from pydantic import ValidationError

from pipeline.core import OPEN_SIZES, Dataset, Mode, Sizes
from pipeline.encoder import serialize
from pipeline.learners import Grow
from pipeline.learners._grow._penalty import POWER, StructurePenalty
from pipeline.splines import FALL, RISE, Composition, Factor

CUBIC = Grow(hinge_power=3)
SMOOTH = {
    "sine": lambda x: 0.5 + 0.4 * np.sin(np.pi * x),
    "bump": lambda x: 0.15 + 0.7 * np.exp(-6 * (x - 0.2) ** 2),
    "chirp": lambda x: 0.5 + 0.35 * np.cos(1.5 * (x + 1) ** 2),
}


def noiseless(function):
    x = np.random.default_rng(0).uniform(-1, 1, (600, 1, 1))
    return Dataset(x, function(x[:, 0, 0]))


def error(classifier, data):
    return np.sqrt(np.mean((classifier.decision_function(data.x) - data.y) ** 2))


@pytest.mark.parametrize("seed", range(10))
def test_any_sizes_are_kept_even_with_tied_inputs(seed):
    rng = np.random.default_rng(seed)
    sizes = Sizes(*rng.integers(1, [9, 3, 8, 160, 9]).tolist())
    x = rng.normal(size=(150, *rng.integers(1, 3, 2))).round(seed % 3)
    data = Dataset(x, (np.sin(2 * x.sum(axis=(1, 2))) + rng.normal(0, 0.3, 150) > 0).astype(float))
    classifier = Grow(hinge_power=2 + seed % 2).fit(data, sizes, seed)
    assert classifier.weights.sizes.within(sizes)
    assert error(classifier, data) <= data.y.std() + 1e-9


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_function_is_fitted_far_closer_than_by_plain_hinges(name):
    data = noiseless(SMOOTH[name])
    plain, cubic = (error(learner.fit(data, Sizes(12, 1, 5, 999, 99), 0), data) for learner in (Grow(), CUBIC))
    assert cubic < plain / 4


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("power", [1, 2, 3])
def test_the_power_and_the_knot_of_one_hinge_are_recovered(power, device):
    data = noiseless(lambda x: 0.2 + 0.4 * np.maximum(x + 0.15, 0) ** power)
    assert error(CUBIC.fit(data, Sizes(3, 1, 3, 99, 3), 0, device), data) < 1e-5


def test_the_power_1_is_the_default():
    data, sizes = noiseless(SMOOTH["sine"]), Sizes(5, 1, 5, 99, 9)
    assert serialize(Grow(hinge_power=1).fit(data, sizes, 0).weights) == serialize(Grow().fit(data, sizes, 0).weights)
    assert Grow().model_dump()["hinge_power"] is None  # which is what a stored study without the key has


def test_each_power_adds_to_the_penalty():
    plain, cubic = (Composition(2, 1, {2: {(): 0.0, (Factor(0, RISE, power=k),): 1.0}}) for k in (1, 3))
    assert StructurePenalty(cubic, 2).total - StructurePenalty(plain, 2).total == pytest.approx(2 * POWER)


def test_an_open_layout_becomes_the_proofs():
    learner, data = CUBIC.for_study(tests_the_proof=False, seq_len=9), noiseless(SMOOTH["bump"])
    assert (learner.layout, learner.pooling) == ("proof", False)
    assert "up to the power 3" in learner.describe()
    assert error(CUBIC.fit(data, OPEN_SIZES, 0, mode=Mode.at_most), data) < 0.4 * data.y.std()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"layout": "packed"}, "set layout to proof"),
        ({"layout": "heads"}, "set layout to proof"),
        ({"pooling": True}, "set pooling to false"),
        ({"hinge_power": 4}, "less than or equal to 3"),
        ({"hinge_power": 0}, "greater than or equal to 1"),
    ],
)
def test_what_has_no_powers_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Grow(**{"hinge_power": 2} | keys)


@pytest.mark.parametrize("seed", range(20))
def test_the_explanation_of_powers_equals_the_encoder(seed):
    model, x = random_model(seed, powers=True)
    assert "attend" not in assert_equals_engine(bare(compiled(model), *x.shape[1:]), x).text


def test_a_power_is_printed_as_one():
    stage = {(): 0.5, (Factor(0, RISE, 0.25, power=3),): 2.0, (Factor(0, FALL, -0.4, power=2),): 3.0}
    x = np.random.default_rng(0).uniform(-1, 1, (20, 2, 1))
    text = assert_equals_engine(bare(compiled(Composition(2, 1, {2: stage})), 2, 1), x).text
    assert " - 0.25) ** 3" in text
    assert text.count(") ** 2") == 1
