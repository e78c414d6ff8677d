"""`grow` with no hidden units."""

import numpy as np
import pytest
from explanations import assert_equals_engine, bare
from pydantic import ValidationError
from scipy.special import expit
from support import fit_within

from pipeline.core import Dataset, Mode, Sizes
from pipeline.learners import Grow, Workload

HEADS = Grow(layout="heads")


def waves(seed, shape=(2, 2), n=200):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, *shape))
    return Dataset(x, (np.sin(2 * x.sum(axis=(1, 2))) + rng.normal(0, 0.3, n) > 0).astype(float))


@pytest.mark.parametrize("seed", range(16))
def test_any_sizes_are_kept_with_no_hidden_unit(seed):
    rng = np.random.default_rng(seed)
    sizes, data = Sizes(*rng.integers(1, [10, 4, 7, 160, 5]).tolist()), waves(seed, rng.integers(1, [5, 3]))
    classifier = HEADS.fit(data, sizes, seed, mode=(Mode.use_up, Mode.at_most)[seed % 4 == 0])
    assert classifier.weights.sizes.within(sizes)
    assert (classifier.weights.units_needed, classifier.heads_used) == (0, max(1, classifier.weights.heads_needed))
    assert np.mean((classifier.decision_function(data.x) - data.y) ** 2) <= data.y.var() + 1e-12


def test_h_is_used_up_and_d_ff_changes_neither_the_fit_nor_its_cost():
    data, workload = waves(0), Workload(200, 2, 2, 1, 0, 0, 0)
    narrow, wide = (Sizes(9, 1, 1, 999, d_ff) for d_ff in (1, 50))
    first, second = (HEADS.fit(data, sizes, 0) for sizes in (narrow, wide))
    np.testing.assert_array_equal(first.weights.values, second.weights.values)
    assert (first.weights.heads_needed, HEADS.h_counts) == (9, "head")
    assert HEADS.cost(workload, narrow, Mode.use_up) == HEADS.cost(workload, wide, Mode.use_up)


@pytest.mark.parametrize(("given", "n_hinges"), [({"d_ff": 1}, 16), ({"n_heads": 7}, 7)])
def test_a_logistic_takes_as_many_hinges_as_h_allows_and_is_explained(given, n_hinges):
    x = np.random.default_rng(0).uniform(-1, 1, (1000, 3, 1))
    classifier = fit_within(HEADS, Dataset(x, expit(4 * x[:, 0, 0] - 3 * x[:, 2, 0])), given, 0)
    assert classifier.weights.heads_needed == n_hinges
    assert "attend" not in assert_equals_engine(bare(classifier.weights, 3, 1), x[:50]).text


def test_pooling_is_off_and_cannot_be_asked_for():
    assert HEADS.for_study(tests_the_proof=False, seq_len=9).pooling is False
    with pytest.raises(ValidationError, match="set layout to packed, or pooling to false"):
        Grow(layout="heads", pooling=True)
