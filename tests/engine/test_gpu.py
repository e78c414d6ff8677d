"""The Triton kernel against the dense reference: on a GPU if there is one, and otherwise in Triton's interpreter."""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
import triton_simulation
from engine_cases import assert_matches_reference, last_wins, positional_case, random_case

from pipeline import SparseEncoder
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.encoder.reference import dense_forward
from pipeline.engine import _passes
from pipeline.engine._lowering import lower
from pipeline.engine._schedule import schedule

triton = pytest.importorskip("triton")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def run():
    """Calls a function where encoders on DEVICE use the Triton kernel."""
    if DEVICE == "cuda":
        yield lambda function, *args: function(*args)
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), triton_simulation.start) as simulation:
        yield lambda function, *args: simulation.submit(function, *args).result()


def one_layer(*, l, d=1, h=2, d_ff=2, density=0.3, batch=3):
    """Small integers, so that the comparison is exact. The interpreter takes about a second for each layer."""
    rng = np.random.default_rng(0)
    shapes = Architecture(l, d, 1, h, d + l + 4, d_ff).shapes
    weights = {name: np.array(rng.choice([-1.0, 1.0], s) * (rng.random(s) < density)) for name, s in shapes.items()}
    return weights, rng.integers(-2, 3, (batch, l, d)).astype(float)


@pytest.mark.parametrize(("seed", "dtype", "tolerance"), [(3, np.float64, 1e-12), (1, np.float32, 1e-5)])
def test_values_and_gradients(run, seed, dtype, tolerance):
    weights, x = random_case(seed, density=0.1)
    weights = {name: array.astype(dtype) for name, array in weights.items()}
    run(assert_matches_reference, weights, x[:7].astype(dtype), tolerance, DEVICE)


def test_ties_go_to_the_first_position_exactly(run):
    weights, x = one_layer(l=4)
    dense = {name: torch.tensor(array) for name, array in weights.items()}
    with patch("pipeline.encoder.reference.hard_attention", last_wins):
        other = dense_forward(dense, torch.tensor(x))
    assert not torch.equal(other, dense_forward(dense, torch.tensor(x)))
    run(assert_matches_reference, weights, x, 0, DEVICE)


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param({"l": 1}, id="one token"),
        pytest.param({"l": 3, "batch": 11}, id="padded registers and a part-filled tile"),
        pytest.param({"l": 33, "h": 1, "density": 0.05, "batch": 1}, id="a sequence wider than a block"),
        pytest.param({"l": 2, "h": 34, "d_ff": 40, "density": 0.015}, id="stages taller than a block"),
        pytest.param({"l": 1, "d": 140, "h": 1, "d_ff": 1, "density": 0.002}, id="many inputs"),
        pytest.param({"l": 2, "density": 0}, id="no weights"),
        pytest.param({"l": 2, "batch": 0}, id="no samples"),
    ],
)
def test_shapes(run, shape):
    run(assert_matches_reference, *one_layer(**shape), 0, DEVICE)


def test_what_depends_on_position_alone_comes_from_a_prologue(run):
    weights, x = positional_case(0, seq_len=17, n_layers=1, batch=2)
    assert schedule(lower(SparseWeights.from_dense(weights), Block(17, 2))).prologue
    run(assert_matches_reference, weights, x, 0, DEVICE)


def test_a_few_long_sums(run):
    weights, x = one_layer(l=2, d=150, h=1, d_ff=1, density=0)
    weights["W_1"][:], weights["W_2"][0, 0], weights["w"][:] = 1, 1, 1
    run(assert_matches_reference, weights, x, 0, DEVICE)


def with_scratch(n_bytes, *case):
    with patch("pipeline.engine._gpu._SCRATCH_BYTES", n_bytes):
        assert_matches_reference(*case)


def test_blocks_take_several_tiles_each_when_memory_is_short(run):
    run(with_scratch, 40_000, *one_layer(l=4, h=1, density=0.2, batch=20), 0, DEVICE)


class _Compiler:
    """Stands in for the kernel, and compiles it for an H100 with the arguments of each launch."""

    def __init__(self, kernel):
        self.kernel, self.compiled, self.scratch_bytes = kernel, [], []

    def __getitem__(self, grid):
        def launch(*args, **options):
            named = dict(zip(self.kernel.arg_names, args, strict=True))
            self.scratch_bytes.append(named["states"].nbytes + named["values_grads"].nbytes)
            self.compiled.append(self.kernel.warmup(*args, grid=grid, **options))

        return launch


@pytest.fixture
def compiler(monkeypatch, tmp_path_factory):
    from triton.backends.compiler import GPUTarget

    from pipeline.engine import _gpu

    if not isinstance(_gpu.interpret, triton.JITFunction):
        pytest.skip("TRITON_INTERPRET is set")
    driver = SimpleNamespace(
        get_current_device=lambda: "sm_90",
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "triton"))
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(_passes, "runner_for", _passes._gpu_runner)
    monkeypatch.setattr(_gpu, "interpret", _Compiler(_gpu.interpret))
    return _gpu.interpret


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_one_binary_for_sm_90_runs_every_pass_in_one_launch(compiler, dtype):
    for weights, x in (one_layer(l=1, batch=2), one_layer(l=16, d=3, batch=17)):
        SparseEncoder.from_dense(weights).to(dtype)(torch.tensor(x, dtype=dtype)[1:]).sum().backward()
    assert len(compiler.compiled) == 4
    (kernel,) = set(compiler.compiled)
    assert kernel.asm["cubin"]
    assert ".target sm_90" in kernel.asm["ptx"]
    assert re.search(r"ld\.global\.v[24]", kernel.asm["ptx"])
    # Atomics would make gradients unrepeatable, and loads by the read-only path could miss what a barrier publishes.
    assert not re.search(r"\b(atom|red)\.|ld\.global\.nc", kernel.asm["ptx"])


def test_scratch_memory_does_not_grow_with_the_batch(compiler):
    weights, x = one_layer(l=64, h=8, density=0.02, batch=3000)
    encoder = SparseEncoder.from_dense(weights).float()
    encoder(x).sum().backward()
    assert 2**27 < max(compiler.scratch_bytes) <= 2**28


def test_missing_triton_is_explained(monkeypatch):
    for name in ("_gpu", "_gpu_kernel"):
        monkeypatch.delitem(sys.modules, f"pipeline.engine.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(ValueError, match="needs Triton; run `pip install triton`"):
        _passes.runner_for(None, torch.device("cuda"))
