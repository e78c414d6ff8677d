"""The packed layout, that of heads and pooled terms, under the dense reference."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from compositions import direct, random_model
from pooled import pooled_directly, random_term, with_padding

from pipeline.core import Sizes
from pipeline.encoder.reference import dense_forward
from pipeline.splines import RISE, Composition, Factor, Packing, Pooling, compile_weights, footprint, summed


def by_the_reference(weights, x):
    dense = {name: torch.tensor(array) for name, array in weights.to_dense().items()}
    return dense_forward(dense, torch.tensor(x)).numpy()


def tightest(model, pooling, spare_heads, has_units=True):
    n_heads = footprint(model, Packing(pooling, has_units=has_units)).n_heads + spare_heads
    return footprint(model, Packing(pooling, n_heads, has_units))._replace(n_heads=n_heads)


@pytest.mark.parametrize("seed", range(60))
def test_packed_weights_compute_the_model_and_h_and_d_ff_count_real_heads_and_units(seed):
    model, x = random_model(seed)
    pooling = Pooling(model.seq_len, model.d_token)
    weights = compile_weights(model, sizes := tightest(model, pooling, spare_heads=seed % 3), pooling)
    np.testing.assert_allclose(by_the_reference(weights, x), direct(model, x), rtol=1e-7, atol=1e-9)
    assert weights.sizes == sizes
    assert (max(1, weights.heads_needed), max(1, weights.units_needed)) == (sizes.n_heads - seed % 3, sizes.d_ff)
    assert weights.nnz <= footprint(model).max_nonzeros


def test_hinges_alone_need_no_head():
    model = Composition(2, 1, {2: summed(((Factor(0, RISE, k / 30),), 1.0) for k in range(1, 24)) | {(): 0.5}})
    assert footprint(model).n_heads == 23
    weights = compile_weights(model, Sizes(1, 1, 1, 100, 23), Pooling(2, 1))
    assert (weights.heads_needed, weights.units_needed, weights.nnz) == (0, 23, 3 * 23 + 2)


@pytest.mark.parametrize("seed", range(60))
def test_heads_alone_compute_the_model_and_use_just_its_footprint(seed):
    model, x = random_model(seed)
    pooling, x = Pooling(model.seq_len, model.d_token), x * (1, 30)[seed % 2]
    sizes = tightest(model, pooling, spare_heads=seed % 3, has_units=False)
    weights = compile_weights(model, sizes, pooling, has_units=False)
    np.testing.assert_allclose(by_the_reference(weights, x), direct(model, x), rtol=1e-7, atol=1e-9)
    assert weights.sizes == sizes
    assert (max(1, weights.heads_needed), sizes.d_ff) == (sizes.n_heads - seed % 3, 1)
    assert not any(len(weights.indices[name]) for name in ("W_1", "b_1", "W_2", "b_2"))


def test_without_units_each_hinge_is_a_head_and_publishing_takes_a_layer():
    hinges = summed(((Factor(0, RISE, k / 30),), 2.0) for k in range(1, 24)) | {(): 0.5}
    model, packing = Composition(2, 1, {2: hinges}), Packing(Pooling(2, 1), has_units=False)
    assert footprint(model, packing) == Sizes(23, 1, 1, 5 * 23 + 1, 1)
    assert footprint(model.with_stage(3, {(): 0.5, (Factor(2, RISE, 1.0),): 1.0}), packing).n_layers == 3


@pytest.mark.parametrize("seed", range(80))
def test_pooled_terms_are_variables_of_the_stages_like_any_other(seed):
    rng = np.random.default_rng(seed)
    l, d = int(rng.choice([2, 3, 4, 5, 7, 8, 11])), int(rng.integers(1, 3))
    x, padding = rng.normal(0, 0.7, (12, l, d)), None
    if seed % 4 == 0:
        x, padding = with_padding(x, rng)
    width = x.shape[2]
    terms = {l * width + k: random_term(rng, l, d, padding) for k in range(2 * width)}
    model, _ = random_model(seed, shape=(l + 2, width))
    stages = {
        **model.stages,
        model.last: summed([*model.stages[model.last].items(), *(((Factor(v),), 1) for v in terms)]),
    }
    model, pooling = replace(model, stages=stages), Pooling(l, width, terms)
    weights = compile_weights(model, sizes := tightest(model, pooling, spare_heads=seed % 2), pooling)
    values = np.column_stack([pooled_directly(term, x) for term in terms.values()]).reshape(-1, 2, width)
    np.testing.assert_allclose(
        by_the_reference(weights, x), direct(model, np.hstack([x, values])), rtol=1e-7, atol=1e-8
    )
    assert weights.sizes._replace(max_nonzeros=0) == sizes._replace(max_nonzeros=0)
    assert 0.95 * sizes.max_nonzeros <= weights.nnz <= sizes.max_nonzeros  # constants may share a weight
