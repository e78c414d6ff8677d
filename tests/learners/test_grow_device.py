"""`grow` on a device. "cpu:0" runs the code that a card would, and is compared with the Numba kernels."""

import gc
import random
import subprocess
import sys
import weakref

import numpy as np
import pytest
from compositions import random_model
from dispatch import Operators, Traffic

from pipeline.core import Dataset, Mode, Sizes
from pipeline.encoder import serialize
from pipeline.learners import GpuWork, Grow, Workload
from pipeline.learners._grow import _sample, _torch_backend
from pipeline.learners._grow._candidates import Candidate, Site, columns_of, inner_sites
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._least_squares import Iterate
from pipeline.learners._grow._sample import Sample
from pipeline.learners._grow._torch_backend import TorchBackend
from pipeline.splines import FALL, LINE, RISE, STEP, Composition, Factor

SIZES = Sizes(n_heads=8, n_copies=3, n_layers=6, max_nonzeros=100, d_ff=8)


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    """Few rows that are treated as many are: batches of 128, two or three in a block, and products in slabs."""
    monkeypatch.setattr(_sample, "ROWS_AT_ONCE", 128)
    monkeypatch.setattr(_sample, "_SCANNED_BATCHES", 4)
    monkeypatch.setattr(_torch_backend, "_MOST_NUMBERS", 2**16)
    monkeypatch.setattr(_torch_backend, "_SLAB", 50)


def fits(seed, n_rows=5 * 128):
    """A random model by Numba and by PyTorch. The inputs have ties, and one is constant."""
    (model, x), rng = random_model(seed, steps=True, powers=seed >= 30), np.random.default_rng(seed)
    x = rng.normal(0, 0.7, (n_rows, *x.shape[1:]))
    x[:, 0, 0], x[:, -1, -1] = x[:, 0, 0].round(1), 0.3
    data = Dataset(x, (rng.random(n_rows) < 0.4).astype(float))
    return [Fit(model, Sample.of(data, np.random.default_rng(seed), device)) for device in ("cpu", "cpu:0")]


def random_columns(fit, seed):
    """Of every kind of site and factor, with the variables that they could read."""
    model, rng = fit.model, random.Random(seed)
    forms = {model.new_name + 1: {(): 0.2, (Factor(0),): -1.5, (Factor(model.last),): 0.7}}
    variables = [*range(model.n_inputs), *model.stages, *forms]
    sites = [*map(Site, model.stages), Site(model.last, ()), *inner_sites(model)]

    def factor():
        shape = rng.choice([LINE, RISE, FALL, STEP])
        plain = Factor(rng.choice(variables), shape, *[rng.gauss(0, 1)] * ((shape != LINE) + (shape == STEP)))
        return plain._replace(power=rng.randint(1, 3)) if seed >= 30 and shape in (RISE, FALL) else plain

    candidates = [Candidate(site, tuple(factor() for _ in range(rng.randrange(5)))) for site in sites * 2]
    return columns_of(fit.plan, candidates, forms), variables


def assert_close(actual, expected, tolerance=1e-5):
    """Numba's logistic is a polynomial, which is right to 1e-7."""
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * (np.abs(theirs).max() + 1e-3))


@pytest.mark.parametrize("seed", range(40))
def test_the_loss_its_derivatives_and_the_score_are_those_of_the_kernels(seed):
    expected, actual = (
        (fit.loss, *fit.normal_equations, fit.score, np.asarray(fit.residual().tolist())) for fit in fits(seed, 700)
    )
    assert_close(actual, expected)


@pytest.mark.parametrize("seed", range(40))
def test_the_sums_of_candidates_are_those_of_the_kernels(seed):
    on_cpu, on_device = fits(seed)
    columns, _ = random_columns(on_cpu, seed)

    def add(block, overlap, square, typical, touched):
        rows, weights = block.columns(columns)
        overlap += block.dots(block.jacobian, rows)
        square += block.squares(rows)
        typical += block.typical(weights)
        touched += block.nonzeros(rows, 8)

    shapes = (len(on_cpu.parameters), len(columns.terms)), len(columns.terms), len(columns.weights), len(columns.terms)
    (*expected, counts), (*actual, our_counts) = (fit.sums(add, *map(np.zeros, shapes)) for fit in (on_cpu, on_device))
    assert_close(actual, expected)
    np.testing.assert_array_equal(our_counts.clip(max=8), counts.clip(max=8))


@pytest.mark.parametrize("seed", range(40))
def test_a_scans_moments_are_those_of_the_kernel(seed):
    on_cpu, on_device = fits(seed)
    columns, variables = random_columns(on_cpu, seed)
    edges = np.sort(np.random.default_rng(seed).normal(0, 0.7, (len(variables), 15))).astype(np.float32)
    edges[0] = edges[0].round(1)  # on the first input's values

    def add(block, moments):
        block.add_moments(columns, variables, edges, moments)

    shape = len(variables), 16, 3, 2 * len(columns.terms) + 6
    expected, actual = (fit.sums(add, np.zeros(shape, np.float32), scanned=True) for fit in (on_cpu, on_device))
    assert_close(actual[0].T, expected[0].T, 1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_features_for_screening_are_those_of_the_host(seed):
    on_cpu, on_device = fits(seed, 700)

    def add(block, sums):
        rows = block.contrasts.reshape(len(sums), -1)
        sums += block.dots(block.signals(rows), rows)

    shape = (2 * len(on_cpu.sample.varying),) * 2
    assert_close(*(fit.sums(add, np.zeros(shape), scanned=True) for fit in (on_device, on_cpu)))


def test_a_saturated_logistic_keeps_a_derivative():
    model = Composition(2, 1, {2: {(): 0.0, (Factor(0, STEP, -9.0, 50.0),): 80.0}}, logistic=True)
    data = Dataset(np.random.default_rng(0).uniform(-1, 1, (200, 2, 1)), np.zeros(200))
    expected, actual = (Fit(model, Sample.of(data, np.random.default_rng(0), device)) for device in ("cpu", "cpu:0"))
    np.testing.assert_allclose(actual.normal_equations[1], expected.normal_equations[1], rtol=0.05)


def noisy(n_rows):
    """With enough inputs for every kind of screening."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (n_rows, 7, 2))
    posterior = 0.5 + 0.3 * x[:, 0, 0] * x[:, 3, 1] + 0.2 * x[:, 5, 0]
    return Dataset(x, (rng.random(n_rows) < posterior).astype(float), posterior)


@pytest.mark.parametrize("mode", Mode)
def test_a_fit_is_as_good_as_the_cpus_and_repeats_by_ordered_sums(monkeypatch, mode):
    monkeypatch.setattr(_torch_backend, "_MOST_NUMBERS", 2**18)
    data = noisy(2000)
    with Operators() as seen:
        fit = Grow().fit(data, SIZES, 0, "cpu:0", mode=mode)
    assert ({"bmm", "searchsorted"} <= seen.names, seen.unordered) == (True, set())
    assert serialize(fit.weights) == serialize(Grow().fit(data, SIZES, 0, "cpu:0", mode=mode).weights)
    ours, theirs = (
        np.mean((one.decision_function(data.x) - data.posterior) ** 2)
        for one in (fit, Grow().fit(data, SIZES, 0, mode=mode))
    )
    assert ours < 1.2 * theirs < data.posterior.var() / 2


def test_every_pass_of_a_search_stays_on_the_device_but_for_its_totals(monkeypatch):
    """Meta tensors have no values, so the CPU searches, and each kind of pass is made again on the meta device."""
    sums, traffic = Iterate.sums, {}

    def also_on_meta(iterate, add, *totals, **options):
        sample = iterate.sample
        if (key := (add.__qualname__, len(iterate.plan.rows) > 1)) not in traffic:
            backend = TorchBackend(sample.batches, sample.varying, len(sample.batches), "meta")
            with Traffic() as traffic[key]:
                backend.add_up(iterate, len(sample.batches), add, [total.copy() for total in totals], False)
                assert backend.residual(iterate, len(sample.batches)).is_meta
            assert traffic[key].downloads == [total.size for total in totals]
        return sums(iterate, add, *totals, **options)

    monkeypatch.setattr(Iterate, "sums", also_on_meta)
    monkeypatch.setattr(_sample, "ROWS_AT_ONCE", 512)
    Grow().fit(noisy(1000), SIZES, 0)
    assert len({name for name, _ in traffic}) == 10


def traffic_of_a_gram_matrix(n_rows, n_terms):
    terms = {(Factor(0, RISE, knot), Factor(1, FALL, knot)): 1.0 for knot in np.linspace(-1, 1, n_terms).tolist()}
    sample = Sample.of(noisy(n_rows), np.random.default_rng(0), "meta")
    with Traffic() as traffic:
        Fit(Composition(7, 2, {14: {(): 0.0, **terms}}), sample).normal_equations  # noqa: B018
    return traffic


def test_more_rows_need_no_larger_array_and_no_more_transfers():
    few, many = traffic_of_a_gram_matrix(1024, 20), traffic_of_a_gram_matrix(4096, 20)
    assert few.largest == many.largest <= _torch_backend._MOST_NUMBERS
    assert (few.uploads, few.downloads) == (many.uploads, many.downloads)


def test_more_terms_need_no_more_operations():
    assert traffic_of_a_gram_matrix(128, 2).n_operations == traffic_of_a_gram_matrix(128, 30).n_operations


def test_the_rows_leave_the_device_with_the_fit(monkeypatch):
    init, held = _torch_backend._DeviceRows.__init__, []
    monkeypatch.setattr(_torch_backend._DeviceRows, "__init__", lambda *a: held.append(weakref.ref(a[0])) or init(*a))
    gc.disable()
    try:
        Grow().fit(noisy(100), SIZES, 0, "cpu:0", mode=Mode.at_most)
        assert [rows() for rows in held] == [None]
    finally:
        gc.enable()


def test_a_fit_on_the_cpu_imports_no_pytorch():
    program = """
import sys, numpy as np
from pipeline.core import Dataset, Sizes
from pipeline.learners import GpuWork, Grow, Workload
x = np.random.default_rng(0).uniform(-1, 1, (100, 2, 2))
assert Grow().fit(Dataset(x, 1.0 * (x[:, 0, 0] > 0)), Sizes(4, 1, 2, 40, 4), 0).nnz > 1
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_card_is_said_to_pay_for_many_rows_only():
    uses = (
        Grow().gpu_use(Workload(n, 4, 2, 1, 0, 0, 0), Sizes(64, 1, 9, 1024, 256), Mode.use_up)
        for n in (20_000, 250_000)
    )
    assert [(use.work, use.idles) for use in uses] == [(GpuWork.sample, True), (GpuWork.sample, False)]
