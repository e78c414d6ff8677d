"""The engine against the dense reference, on seeded random encoders."""

import copy
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from engine_cases import assert_matches_reference, last_wins, random_case

from pipeline import SparseEncoder
from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.encoder.reference import dense_forward
from pipeline.engine import Inference


@pytest.mark.parametrize("seed", range(60))
def test_values_and_gradients(seed):
    assert_matches_reference(*random_case(seed))


@pytest.mark.parametrize("seed", range(60))
def test_ties_go_to_the_first_position_exactly(seed):
    assert_matches_reference(*random_case(seed, integers=True, density=0.15), tolerance=0)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-14), (np.float32, 1e-6)])
def test_inference_without_pytorch_gives_the_modules_values(seed, dtype, tolerance):
    weights, x = random_case(seed)
    x.flags.writeable = False
    sparse = SparseWeights.from_dense({name: array.astype(dtype) for name, array in weights.items()})
    f, expected = Inference(sparse)(x), SparseEncoder(sparse)(x).numpy(force=True)
    assert f.dtype == dtype
    np.testing.assert_allclose(f, expected, atol=tolerance * (1 + abs(expected).max()))


def test_the_integer_cases_do_depend_on_the_tie_rule(monkeypatch):
    monkeypatch.setattr("pipeline.encoder.reference.hard_attention", last_wins)
    changed = 0
    for seed in range(60):
        weights, x = random_case(seed, integers=True, density=0.15)
        other = dense_forward({name: torch.tensor(array) for name, array in weights.items()}, torch.tensor(x))
        changed += not torch.equal(other, SparseEncoder.from_dense(weights)(torch.tensor(x)))
    assert changed >= 10


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("seq_len", [1, 5, 16, 17])
def test_one_token_and_many(seed, seq_len):
    assert_matches_reference(*random_case(seed, seq_len=seq_len, density=0.1))
    assert_matches_reference(*random_case(seed, seq_len=seq_len, density=0.05, integers=True), tolerance=0)


def test_a_long_sequence():
    weights, x = random_case(2, seq_len=128, density=0.01)
    assert_matches_reference(weights, x[:9])


@pytest.mark.parametrize("seed", range(20))
def test_values_that_are_zero_have_their_gradients(seed):
    """A trainer that moves its support ranks new places by them. The order of the places is its own too."""
    rng, (weights, x) = np.random.default_rng(seed), random_case(seed, density=0.2)
    ordered = SparseWeights.from_dense(weights)
    indices = {name: rng.permutation(rows) for name, rows in ordered.indices.items()}
    values = rng.normal(0, 0.4, ordered.nnz) * (rng.random(ordered.nnz) < 0.6)
    sparse = replace(ordered, indices=indices, values=values)
    dense = {name: torch.tensor(array, requires_grad=True) for name, array in sparse.to_dense().items()}
    dense_forward(dense, torch.tensor(x)).sum().backward()
    (encoder := SparseEncoder(sparse))(x).sum().backward()
    expected = torch.stack([dense[name].grad[index] for name, index in sparse.coordinates()])
    assert expected[values == 0].any()
    torch.testing.assert_close(encoder.values.grad, expected)


def test_a_part_filled_tile_does_not_overflow_where_its_samples_do_not():
    """The hidden unit is 0 at x = 1, but at x = 0 the output would be infinite, and a gradient 0 * inf."""
    entries = {("W_1", (0, 0, 0)): -1e200, ("b_1", (0, 0)): 1e200, ("W_2", (0, 0, 0)): 1e200, ("w", (0, 0)): 1.0}
    encoder = SparseEncoder(SparseWeights.from_entries(Architecture(3, 1, 1, 1, 8, 1), entries))
    encoder(np.ones((1, 3, 1))).backward()
    assert encoder.values.grad.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("emptied", ["W_Q", "W_K", "W_V", "W_1", "W_2", "w"])
def test_dead_heads_and_units(seed, emptied):
    weights, x = random_case(seed, density=0.3)
    weights[emptied][:, 0] = 0
    assert_matches_reference(weights, x)
    weights[emptied][:] = 0
    assert_matches_reference(weights, x)


@pytest.mark.parametrize("seed", range(5))
def test_single_precision(seed):
    weights, x = random_case(seed, density=0.1)
    weights = {name: array.astype(np.float32) for name, array in weights.items()}
    assert_matches_reference(weights, x.astype(np.float32), tolerance=1e-5)


def test_no_weights_and_no_samples():
    weights, x = random_case(0)
    assert SparseEncoder.from_dense(weights)(torch.tensor(x[:0])).shape == (0,)
    empty = SparseEncoder.from_dense({name: np.zeros_like(array) for name, array in weights.items()})
    assert (empty.nnz, empty(torch.tensor(x)).tolist()) == (0, [0] * len(x))


def test_a_sample_does_not_depend_on_its_batch():
    weights, x = random_case(3, density=0.3)
    encoder, x = SparseEncoder.from_dense(weights), torch.tensor(x)
    assert torch.equal(encoder(x), torch.cat([encoder(sample[None]) for sample in x]))


def test_the_input_decides_between_token_width_and_copies():
    rng = np.random.default_rng(0)
    shapes = Architecture(seq_len=4, d_token=None, n_layers=1, n_heads=2, d_v=20, d_ff=2).shapes
    weights = {name: np.array(rng.normal(size=shape)) for name, shape in shapes.items()}
    for d_token in (2, 12):  # with I = 2 and with I = 1
        assert_matches_reference(weights, rng.normal(size=(5, 4, d_token)))
    for shape in [(5, 4, 3), (5, 3, 2), (5, 8)]:
        with pytest.raises(ValueError, match=r"takes inputs of shape \[batch, 4, d\]"):
            SparseEncoder.from_dense(weights)(torch.zeros(shape))


def test_memory_follows_the_nonzeros():
    architecture = Architecture.of(Sizes(10**4, 100, 10**6, 10, 10**4), Block(4, 2))  # 10**20 dense weights
    last, layer = architecture.d_model - 1, 10**6 - 1
    entries = {("W_1", (layer, 7, 10)): 1.0, ("W_2", (layer, last, 7)): 3.0, ("w", (2, last)): 2.0}
    x = torch.linspace(-1, 1, 80, dtype=torch.float64).reshape(10, 4, 2)
    SparseEncoder.from_dense(random_case(0)[0])(torch.tensor(random_case(0)[1]))  # loads the kernel
    tracemalloc.start()
    f = SparseEncoder(SparseWeights.from_entries(architecture, entries))(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    torch.testing.assert_close(f, 6 * x[:, 2, 0].relu())
    assert peak < 2**20


def test_sizes_too_large_to_index_are_refused():
    architecture = Architecture(seq_len=1, d_token=1, n_layers=2**40, n_heads=2**30, d_v=6, d_ff=1)
    with pytest.raises(ValueError, match="too large to index"):
        SparseEncoder(SparseWeights.from_entries(architecture, {("b", ()): 1.0}))(np.ones((1, 1, 1)))


def test_an_optimiser_trains_the_nonzeros_and_only_them():
    weights, x = random_case(1, density=0.03)
    encoder, x = SparseEncoder.from_dense(weights), torch.tensor(x)
    assert sum(p.numel() for p in encoder.parameters()) == encoder.nnz == sum(map(np.count_nonzero, weights.values()))
    optimiser, before = torch.optim.Adam(encoder.parameters(), lr=0.02), encoder(x).square().mean().item()
    for _ in range(50):
        optimiser.zero_grad()
        encoder(x).square().mean().backward()
        optimiser.step()
    assert encoder(x).square().mean() < before / 2
    for name, array in encoder.to_dense().items():
        assert np.array_equal(array != 0, weights[name] != 0)
    for twin in (copy.deepcopy(encoder), pickle.loads(pickle.dumps(encoder))):
        assert torch.equal(twin(x), encoder(x))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_dense_and_file_round_trips_keep_values_and_dtype(dtype):
    weights = {name: array.astype(dtype) for name, array in random_case(2)[0].items()}
    SparseEncoder.from_dense(weights).save("model.safetensors")
    restored = SparseEncoder.load("model.safetensors").to_dense()
    assert restored.keys() == weights.keys()
    for name, array in weights.items():
        np.testing.assert_array_equal(restored[name], array, strict=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"W_O": np.zeros(1)}, "check W_O"),
        ({"b": np.zeros(2)}, "b needs 0 axes"),
        ({"b_1": np.zeros((9, 9))}, "b_1 has"),
    ],
)
def test_bad_dense_weights_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        SparseEncoder.from_dense(random_case(0)[0] | change)


def test_a_state_loads_only_onto_the_same_support():
    weights, x = random_case(1)
    encoder, doubled = (SparseEncoder.from_dense({name: k * array for name, array in weights.items()}) for k in (1, 2))
    doubled.load_state_dict(encoder.state_dict())
    assert torch.equal(doubled(torch.tensor(x)), encoder(torch.tensor(x)))
    moved = SparseEncoder.from_dense(weights | {"w": np.roll(weights["w"], 1, axis=1)})
    with pytest.raises(ValueError, match="in other places"):
        moved.load_state_dict(encoder.state_dict())


def test_values_of_another_length_are_refused():
    weights, x = random_case(1)
    with pytest.raises(ValueError, match=r"values, but was given shape \[3\]"):
        torch.func.functional_call(SparseEncoder.from_dense(weights), {"values": torch.ones(3)}, (x,))


def test_lists_and_reversed_arrays_are_inputs_too():
    weights, x = random_case(1)
    encoder = SparseEncoder.from_dense(weights)
    assert torch.equal(encoder(x.tolist()), encoder(x[::-1]).flip(0))
    assert encoder.bfloat16().to_dense()["w"].dtype == np.float32
