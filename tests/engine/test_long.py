"""Long sequences: what depends on position alone is computed once, and few heads compare all pairs of positions."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from engine_cases import assert_matches_reference, last_wins, positional_case
from pooled_cases import PooledCase

from pipeline import SparseEncoder
from pipeline.encoder import SparseWeights
from pipeline.encoder.reference import dense_forward
from pipeline.engine import Inference
from pipeline.engine._adjoint import differentiate
from pipeline.engine._cpu import schedule_for_cpu
from pipeline.engine._graph import EVERYWHERE, MATCH
from pipeline.engine._lowering import lower

# Short; with much padding, and with none; just past a chunk, which is also depth first; several chunks.
LENGTHS = [8, 17, 32, 65, 100]


def dense_f(weights, x):
    return dense_forward({name: torch.tensor(array) for name, array in weights.items()}, torch.tensor(x)).numpy()


def series(case, batch=5):
    return np.random.default_rng(0).normal(size=(batch, case.block.seq_len, 1))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("seq_len", LENGTHS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_gradients_and_ties_are_exact(seed, seq_len, dtype):
    weights, x = positional_case(seed, seq_len)
    tolerance = 0 if dtype == np.float64 else 1e-6
    weights, x = {name: array.astype(dtype) for name, array in weights.items()}, x.astype(dtype)
    assert_matches_reference(weights, x, tolerance)
    expected = dense_f(weights, x)
    f = Inference(SparseWeights.from_dense(weights))(x)
    np.testing.assert_allclose(f, expected, rtol=0, atol=tolerance * abs(expected).max())


def test_those_cases_have_ties_and_matches_of_every_kind(monkeypatch):
    cases = [positional_case(seed, 32) for seed in range(12)]
    programs = [schedule_for_cpu(graph_of(SparseWeights.from_dense(weights), x)) for weights, x in cases]
    assert sum(1 in widths_of_matches(program) for program in programs) >= 6
    assert sum(2 in widths_of_matches(program) for program in programs) >= 2
    assert sum(2 in widths_of_matches(program.prologue) for program in programs if program.prologue) >= 4
    first = [dense_f(*case) for case in cases]
    monkeypatch.setattr("pipeline.encoder.reference.hard_attention", last_wins)
    assert sum(not np.array_equal(f, dense_f(*case)) for f, case in zip(first, cases, strict=True)) >= 8


def graph_of(weights, x):
    return lower(weights, weights.architecture.block_for(x.shape))


def widths_of_matches(program):
    stages = [program.instructions[first:stop] for kind, first, stop in program.stages if kind == MATCH]
    return {end - first for stage in stages for *_, first, end in stage}


@pytest.mark.parametrize("seq_len", [7, 19])
def test_pooled_terms_against_the_dense_reference(seq_len):
    case = PooledCase(seq_len, taps=2)
    weights, x = case.weights.to_dense(), series(case)
    np.testing.assert_allclose(dense_f(weights, x), case(x), atol=1e-9)
    assert_matches_reference(weights, x, tolerance=1e-12)


@pytest.mark.parametrize("seq_len", [*LENGTHS, 427, 1000])
def test_pooled_terms_against_their_formula(seq_len):
    case = PooledCase(seq_len, n_dilations=3, n_maxima=30, n_hinges=30)
    x = series(case, batch=11)
    np.testing.assert_allclose(Inference(case.weights)(x), case(x), atol=1e-8)
    np.testing.assert_allclose(SparseEncoder(case.weights)(x).detach(), case(x), atol=1e-8)


def test_nothing_in_pooled_terms_costs_the_square_of_the_length():
    def cost(seq_len):
        case = PooledCase(seq_len, n_dilations=3, n_maxima=100, n_hinges=100)
        graph = graph_of(case.weights, series(case))
        forward, backward = map(schedule_for_cpu, (graph, differentiate(graph, by_inputs=True)))
        assert widths_of_matches(forward) == widths_of_matches(backward) == {1}
        assert forward.n_registers < 200  # fewer than filters
        return np.array([np.count_nonzero(program.terms[3] == EVERYWHERE) for program in (forward, backward)])

    assert (cost(1024) < 1.1 * cost(128)).all()


@pytest.mark.parametrize("seq_len", LENGTHS)
def test_several_encoders_at_once_give_the_values_of_each(seq_len):
    (first, x), (second, _) = positional_case(0, seq_len), positional_case(1, seq_len, n_layers=1)
    others = [first | {name: first[name] + np.roll(first[name], 1)} for name in ("W_Q", "W_K", "W_V", "b_1", "w")]
    encoders = [first, second, *others, first]
    f = Inference(tuple(map(SparseWeights.from_dense, encoders)))(x)
    np.testing.assert_array_equal(f, np.column_stack([dense_f(weights, x) for weights in encoders]))


def test_classes_that_share_their_filters_compute_them_once_and_keep_few_registers():
    weights = (case := PooledCase(200, n_dilations=3, n_maxima=200, n_hinges=400)).weights
    rng, x = np.random.default_rng(0), series(case)
    own = np.array([name == "w" or (name == "W_2" and index[0] == 1) for name, index in weights.coordinates()])
    classes = tuple(replace(weights, values=np.where(own, rng.normal(size=len(own)), weights.values)) for _ in range(4))
    together, alone = Inference(classes), Inference(classes[0])
    np.testing.assert_allclose(together(x), np.column_stack([SparseEncoder(one)(x).detach() for one in classes]))
    alone(x)
    (of_all,), (of_one,) = together._programs[case.block], alone._programs[case.block]
    assert of_all.program.terms.shape[1] < 1.5 * of_one.program.terms.shape[1]
    assert of_all.program.n_registers < 200


def test_a_head_that_depends_on_position_alone_follows_its_values():
    case = PooledCase(40)
    x, encoder = series(case), SparseEncoder(case.weights)
    before = encoder(x)
    values = case.weights.values * np.random.default_rng(0).uniform(0.5, 1.5, case.weights.nnz)
    encoder.values.data = torch.tensor(values)
    assert not torch.allclose(encoder(x), before)
    np.testing.assert_allclose(encoder(x).detach(), Inference(replace(case.weights, values=values))(x), rtol=1e-9)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", [0, 39])
def test_a_bad_number_stays_in_its_sample(bad, position):
    case = PooledCase(40)
    x, inference = series(case), Inference(case.weights)
    expected = inference(x)
    x[1, position] = bad
    with np.errstate(invalid="ignore"):
        f = inference(x)
    assert not np.isfinite(f[1])
    np.testing.assert_array_equal(np.delete(f, 1), np.delete(expected, 1))


def test_programs_in_a_pickle_of_an_earlier_release_are_dropped(monkeypatch):
    case = PooledCase(20)
    x, inference = series(case), Inference(case.weights)
    inference._programs[case.block] = "of another instruction set"
    monkeypatch.setattr(Inference, "__getstate__", lambda self: vars(self))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(inference))(x), case(x), atol=1e-9)
