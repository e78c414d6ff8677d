"""Lemmas 1-7 on the real engine: as repaired they hold, and as printed they do not."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from lemmas import BLOCK, ONE, A, B, Basis, C, Construction, Variable, encoder

from pipeline.encoder.reference import encode

X = np.random.default_rng(0).uniform(-1, 1, (200, BLOCK.seq_len, BLOCK.d_token))
LARGE = 100.0
REPAIRED = Construction(LARGE)
VARIABLES = [Variable(2, 1), Variable(0, 0)]
QUADRATIC = Basis(2, (-0.4, 0.3))
TERMS = [(1.5, (3, 4)), (-2.0, (0, 1)), (0.7, (2, 3)), (-0.3, (0, 0))]


def run(layers, readout, *sizes):
    return encoder(layers, readout, *sizes)(X).numpy(force=True)


def nonzeros(layer):
    return Counter(name for (name, *_), weight in layer.items() if weight)


def spline(basis, arguments, terms):
    return sum(alpha * np.prod(list(map(basis, indices, arguments)), axis=0) for alpha, indices in terms)


def inputs(variables):
    return [X[:, position, column] for position, column in variables]


def filled(*slots):
    """A layer that puts numbers of either sign in these work slots, and the state that it leaves."""
    forms = {A: {0: 0.8, 1: -0.6}, B: {0: -0.5, ONE: -0.9, 1: 0.7}, C: {1: 1.3}}
    start = encode(torch.from_numpy(X), BLOCK.width).numpy()
    state = start.copy()
    for slot in slots:
        state[..., slot] += sum(weight * start[..., column] for column, weight in forms[slot].items())
    return REPAIRED.feedforward(*(unit for slot in slots for unit in REPAIRED.adding(forms[slot], slot))), state


def assert_leaves(layers, state):
    """A random readout sees every slot at every position, except those that are NaN."""
    readout = np.random.default_rng(1).uniform(1, 2, state.shape[1:]) * ~np.isnan(state[0])
    assert run(layers, readout) == pytest.approx(np.nansum(state * readout, axis=(1, 2)), abs=1e-9)


@pytest.mark.parametrize(("position", "column", "knot"), [(0, 0, 0.3), (1, 1, -50), (2, 0, 1000)])
def test_lemma_1_fetches_an_input_less_any_knot(position, column, knot):
    before, state = filled(B)
    layer = Construction(2.001).lemma_1(Variable(position, column), knot)
    state[:, 0, A] = X[:, position, column] - knot
    assert_leaves([before, layer], state)
    assert nonzeros(layer) == {"W_Q": 2, "W_K": 3, "W_V": 1}


def test_remark_4_fetches_a_one():
    before, state = filled(B)
    state[:, 0, A] = 1
    assert_leaves([before, REPAIRED.remark_4()], state)


@pytest.mark.parametrize("position", range(BLOCK.seq_len))
def test_lemma_2_multiplies(position):
    before, state = filled(A, B)
    large = 2.001 * abs(state[:, :, None, A] * state[:, None, :, B]).max()
    layer = Construction(large).lemma_2(position)
    state[:, 0, C], state[:, 1:, C] = state[:, 0, B] * state[:, position, A] + large, np.nan
    assert_leaves([before, layer], state)
    assert nonzeros(layer) == {"W_Q": 2, "W_K": 2, "W_V": 1}


@pytest.mark.parametrize(
    ("construction", "subtracted"),
    [(REPAIRED, [LARGE, 0, 0]), (replace(REPAIRED, lemma_3_subtracts_at=ONE), LARGE)],
    ids=["repaired", "printed"],
)
def test_lemma_3_moves_the_product_and_clears_up(construction, subtracted):
    before, state = filled(A, B, C)
    layer = construction.lemma_3(-1.7)
    state[..., B] = -1.7 * (state[..., C] - subtracted)
    state[..., [A, C]] = 0
    assert_leaves([before, layer], state)
    assert nonzeros(layer) == {"W_1": 10, "W_2": 8}


@pytest.mark.parametrize("slot", [A, C], ids=["repaired", "printed"])
def test_lemma_4_takes_a_hinge_and_remark_5_does_not(slot):
    construction, (before, state) = replace(REPAIRED, lemma_4_reads=slot), filled(A, B, C)
    state[..., A] = state[..., slot]
    assert_leaves([before, construction.remark_5()], state)
    state[..., A] = state[..., A].clip(min=0)
    assert_leaves([before, construction.lemma_4()], state)
    assert nonzeros(construction.lemma_4()) == {"W_1": 3, "W_2": 3}
    assert nonzeros(construction.remark_5()) == {"W_1": 4, "W_2": 4}


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_lemma_5_computes_every_basis_function(degree):
    basis, n_factors = Basis(degree, (0.2,)), degree * len(VARIABLES)
    for indices in itertools.product(range(degree + 2), repeat=2):
        layers = REPAIRED.lemma_5(basis, VARIABLES, -1.7, indices)
        expected = spline(basis, inputs(VARIABLES), [(-1.7, indices)])
        assert run(layers, Variable(0, B)) == pytest.approx(expected, abs=1e-11)
        assert len(layers) == 2 * n_factors
        assert max(max(nonzeros(layer).values()) for layer in layers) <= 10
        assert 35 * n_factors <= sum(nonzeros(layer).total() for layer in layers) <= 37 * n_factors


def test_lemma_6_computes_one_in_each_head():
    layers = REPAIRED.lemma_6(QUADRATIC, VARIABLES, TERMS)
    for head, term in enumerate(TERMS):
        found = run(layers, Variable(0, head * BLOCK.width + B), len(TERMS))
        assert found == pytest.approx(spline(QUADRATIC, inputs(VARIABLES), [term]), abs=1e-11)
    assert max(nonzeros(layer)["W_1"] for layer in layers) == 10 * len(TERMS)


def test_lemma_7_sums_them_within_the_count_of_remark_6():
    (layers, total), h, n_factors = REPAIRED.lemma_7(QUADRATIC, VARIABLES, TERMS), len(TERMS), 4
    assert total == (0, h * BLOCK.width - 1)
    assert run(layers, total, h) == pytest.approx(spline(QUADRATIC, inputs(VARIABLES), TERMS), abs=1e-11)
    assert (len(layers), nonzeros(layers[-1]).total()) == (2 * n_factors + 1, 2 * h + 6)
    assert encoder(layers, total, h).nnz - 1 <= 37 * n_factors * h + 2 * h + 6 <= 144 * n_factors * h


@pytest.mark.parametrize("printed", [{"lemma_4_reads": C}, {"lemma_7_sums": C}], ids=["lemma 4", "lemma 7"])
def test_with_either_printed_slot_the_output_is_zero(printed):
    layers, total = replace(REPAIRED, **printed).lemma_7(QUADRATIC, VARIABLES, TERMS)
    assert not run(layers, total, len(TERMS)).any()


@pytest.mark.parametrize("large", [10, 1e3, 1e6])
def test_as_printed_no_constant_is_large_enough_for_a_second_stage(large):
    def error(construction):
        """On (1 - 3 x_+)_+."""
        hinge = Basis(1, (0,))
        first, inner = construction.lemma_7(hinge, [Variable(1, 0)], [(1, (0,)), (-3, (2,))])
        second, outer = replace(construction, copy=1).lemma_7(hinge, [inner], [(1, (2,))])
        return abs(run(first + second, outer, 2, 2) - (1 - 3 * X[:, 1, 0].clip(min=0)).clip(min=0)).max()

    repaired = Construction(large, n_copies=2)
    assert error(repaired) < 1e-8
    assert error(replace(repaired, lemma_3_subtracts_at=ONE)) > large / 2


def test_the_constant_of_lemma_1_is_too_small_for_a_product():
    """Slot a is zero away from the first position, so Lemma 2 goes wrong once a product is below -B."""
    basis, variables, indices = Basis(2, (-3,)), VARIABLES, (3, 1)

    def error(large):
        layers = Construction(large).lemma_5(basis, variables, 1, indices)
        return abs(run(layers, Variable(0, B)) - spline(basis, inputs(variables), [(1, indices)])).max()

    assert error(2.001) > 1
    assert error(2.001 * (1 + 3) ** 4) < 1e-10
