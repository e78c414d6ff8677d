"""Random compositions: their derivatives, their rewritings, and their compiled weights under the dense reference."""

from dataclasses import replace
from itertools import product as pairs

import numpy as np
import pytest
import torch
from compositions import direct, evaluate, random_model
from scipy.special import expit

from pipeline.core import Sizes
from pipeline.encoder.reference import dense_forward
from pipeline.splines import (
    FALL,
    RISE,
    STEP,
    Composition,
    Factor,
    Plan,
    Pooling,
    averaged,
    compile_weights,
    factors_of,
    footprint,
    rewritten,
    spelled_out,
    summed,
    tidied,
    with_inner_stage,
    with_link_as_stage,
    with_outer_stage,
)


def encoded(model, sizes, x):
    dense = {name: torch.tensor(array) for name, array in compile_weights(model, sizes).to_dense().items()}
    return dense_forward(dense, torch.tensor(x)).numpy(), sum(tensor.count_nonzero() for tensor in dense.values())


def test_evaluation_by_hand():
    rise, fall = Factor(0, RISE, 1.0), Factor(1, FALL, 4.0)
    inner = {(): 1.0, (rise,): 2.0, (rise, fall): 0.5}  # 1 + 2 * (3 - 1) + 0.5 * (3 - 1) * (4 + 2) = 11
    outer = {(): -1.0, (Factor(2),): 1.0, (Factor(1), Factor(2, RISE, 6.0)): 3.0}
    model = Composition(2, 1, {2: inner, 3: outer})
    assert evaluate(model, np.array([[[3.0], [-2.0]]])).output == -1 + 11 + 3 * -2 * 5


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("powers", [False, True])
def test_the_kernels_compute_the_definition(seed, powers):
    model, x = random_model(seed, steps=True, powers=powers)
    np.testing.assert_allclose(evaluate(model, x).output, direct(model, x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.parametrize("scale", [1, 30])
def test_compiled_weights_compute_the_model_within_its_footprint(seed, scale):
    model, x = random_model(seed)
    sizes = footprint(model)
    f, nonzeros = encoded(model, sizes if seed % 2 else Sizes(*(size + 2 for size in sizes)), scale * x)
    np.testing.assert_allclose(f, direct(model, scale * x), rtol=1e-7, atol=1e-9)
    assert nonzeros == sizes.max_nonzeros


@pytest.mark.parametrize("seed", range(60))
def test_powers_take_layers_and_nonzeros_but_no_heads(seed):
    model, x = random_model(seed, powers=True)
    f, nonzeros = encoded(model, sizes := footprint(model), x)
    np.testing.assert_allclose(f, direct(model, x), rtol=1e-7, atol=1e-9)
    assert nonzeros == sizes.max_nonzeros
    plain = {n: rewritten(s, {f: f._replace(power=1) for f in factors_of(s)}) for n, s in model.stages.items()}
    without = footprint(replace(model, stages=plain))
    assert sizes._replace(n_layers=without.n_layers, max_nonzeros=without.max_nonzeros) == without


def test_a_cubic_hinge_takes_three_layers_and_cannot_be_packed():
    model = Composition(2, 1, {2: {(): 0.5, (Factor(0, FALL, 0.2, power=3),): 2.0}})
    assert footprint(model) == Sizes(1, 1, 3, 1 + 4 + 2 * 6, 1)
    with pytest.raises(ValueError, match="only the proof's layout"):
        compile_weights(model, Sizes(9, 9, 9, 99, 9), Pooling(2, 1))


def test_a_grid_of_shared_hinges_costs_about_one_nonzero_a_coefficient():
    rng, knots = np.random.default_rng(0), np.linspace(-0.9, 0.9, 16).tolist()
    grid = summed(((Factor(0, RISE, u), Factor(1, RISE, v)), rng.normal()) for u, v in pairs(knots, knots))
    model = Composition(2, 1, {2: grid | {(): 0.5}})
    assert footprint(model).max_nonzeros == 1 + 16**2 + 7 * 16


@pytest.mark.parametrize("name", Sizes._fields)
def test_sizes_that_are_too_small_are_refused(name):
    model, _ = random_model(0)
    sizes = footprint(model)
    with pytest.raises(ValueError, match="not within"):
        compile_weights(model, sizes._replace(**{name: getattr(sizes, name) - 1}))


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("powers", [False, True])
def test_jacobian_matches_finite_differences(seed, powers):
    model, x = random_model(seed, steps=True, powers=powers)
    plan = Plan(model)
    differences = [
        direct(plan.model_at(plan.parameters + step), x) - direct(plan.model_at(plan.parameters - step), x)
        for step in 1e-6 * np.eye(len(plan.parameters))
    ]
    np.testing.assert_allclose(evaluate(model, x).jacobian, np.array(differences) / 2e-6, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("n_knots", "error"), [(6, 0.03), (16, 0.007)])
@pytest.mark.parametrize("slope", [-3.0, 0.5])
def test_a_step_is_spelled_out_closely_alone_and_in_a_product(n_knots, error, slope):
    x, step = np.random.default_rng(0).uniform([[-30], [-1]], [[30], [1]], (2000, 2, 1)), Factor(0, STEP, 0.7, slope)
    for product, stages in [((step,), 1), ((Factor(1), step), 2)]:
        model = spelled_out(Composition(2, 1, {2: {(): 0.0, product: 1.0}}), n_knots)
        assert footprint(model)[:2] == (n_knots, stages)
        expected = expit(slope * (x[:, 0, 0] - 0.7)) * x[:, 1, 0] ** (stages - 1)
        np.testing.assert_allclose(encoded(model, footprint(model), x)[0], expected, atol=error)


@pytest.mark.parametrize("seed", range(30))
def test_rewritings_keep_the_function(seed):
    model, x = random_model(seed, steps=True)
    rewritings = [with_outer_stage(model, 0.3), with_link_as_stage(model)]
    rewritings += [with_inner_stage(model, model.last, [factor]) for factor in factors_of(model.stages[model.last])]
    for other in rewritings + [tidied(other) for other in rewritings]:
        np.testing.assert_allclose(direct(other, x), direct(model, x), rtol=1e-9, atol=1e-9)
    assert len(tidied(rewritings[0]).stages) <= len(model.stages)


@pytest.mark.parametrize(("shape", "power"), [(RISE, 1), (FALL, 1), (STEP, 1), (RISE, 2), (FALL, 3)])
@pytest.mark.parametrize("scale", [-2.0, 0.5])
def test_a_stage_that_only_rescales_is_read_through(shape, power, scale):
    x = np.random.default_rng(0).normal(size=(50, 2, 1))
    outer = {(): 0.1, (Factor(1), Factor(2, shape, 0.2, power=power)): 1.5}
    model = Composition(2, 1, {2: {(): 0.3, (Factor(0),): scale}, 3: outer})
    assert list(tidied(model).stages) == [3]
    np.testing.assert_allclose(direct(tidied(model), x), direct(model, x))


@pytest.mark.parametrize("seed", range(10))
def test_an_average_is_one_composition(seed):
    (first, x), (second, _) = random_model(seed, True, (3, 2)), random_model(seed + 10, True, (3, 2))
    expected = 0.7 * direct(first, x) + 0.3 * direct(second, x)
    np.testing.assert_allclose(direct(averaged([(0.7, first), (0.3, second)]), x), expected, rtol=1e-9, atol=1e-9)
