"""The engine against the dense reference, on seeded random encoders."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import torch

from pipeline import SparseEncoder
from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.encoder.reference import dense_forward


def random_case(seed, *, integers=False, seq_len=None, density=None):
    """Dense weights and inputs. Small integers make ties, and exact arithmetic keeps them tied."""
    rng = np.random.default_rng(seed)
    l, d, h, I, N, d_ff, d_k = rng.integers(1, [5, 4, 4, 3, 3 if integers else 4, 5, 4]).tolist()
    block = Block(seq_len or l, d)
    shapes = Architecture(block.seq_len, d, N, h, I * block.width, d_ff, d_k).shapes
    density = density or rng.choice([0.03, 0.1, 0.3])

    def draw(shape, scale):
        return rng.integers(-1, 2, shape).astype(float) if integers else rng.normal(0, scale, shape)

    weights = {name: np.array(draw(shape, 0.4) * (rng.random(shape) < density)) for name, shape in shapes.items()}
    weights["w"] = draw(shapes["w"], 1) * (rng.random(shapes["w"]) < 0.5)
    return weights, draw((rng.integers(1, 80), block.seq_len, d), 1)


def assert_matches_reference(weights, x, tolerance=1e-9):
    dense = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
    encoder = SparseEncoder.from_dense(weights)
    x_dense, x_sparse = (torch.tensor(x, requires_grad=True) for _ in range(2))
    upstream = torch.arange(len(x)).to(x_dense) % 5 - 2
    expected, actual = dense_forward(dense, x_dense), encoder(x_sparse)
    expected.backward(upstream)
    actual.backward(upstream)
    on_support = torch.cat([tensor.grad[tensor != 0] for tensor in dense.values()])
    for ours, theirs in ((actual, expected), (encoder.values.grad, on_support), (x_sparse.grad, x_dense.grad)):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * (1 + theirs.abs().sum().item()))


@pytest.mark.parametrize("seed", range(60))
def test_values_and_gradients(seed):
    assert_matches_reference(*random_case(seed))


@pytest.mark.parametrize("seed", range(60))
def test_ties_go_to_the_first_position_exactly(seed):
    assert_matches_reference(*random_case(seed, integers=True, density=0.15), tolerance=0)


def test_the_integer_cases_do_depend_on_the_tie_rule(monkeypatch):
    def last_wins(q, k, v):
        score, j_hat = (q @ k.flip(-2).mT).max(dim=-1, keepdim=True)
        return score * v.flip(-2).take_along_dim(j_hat, dim=-2)

    monkeypatch.setattr("pipeline.encoder.reference.hard_attention", last_wins)
    changed = 0
    for seed in range(60):
        weights, x = random_case(seed, integers=True, density=0.15)
        other = dense_forward({name: torch.tensor(array) for name, array in weights.items()}, torch.tensor(x))
        changed += not torch.equal(other, SparseEncoder.from_dense(weights)(torch.tensor(x)))
    assert changed >= 10


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("seq_len", [1, 17])
def test_one_token_and_many(seed, seq_len):
    assert_matches_reference(*random_case(seed, seq_len=seq_len, density=0.1))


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


def test_lists_and_reversed_arrays_are_inputs_too():
    weights, x = random_case(1)
    encoder = SparseEncoder.from_dense(weights)
    assert torch.equal(encoder(x.tolist()), encoder(x[::-1]).flip(0))
    assert encoder.bfloat16().to_dense()["w"].dtype == np.float32
