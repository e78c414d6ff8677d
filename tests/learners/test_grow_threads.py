"""`grow` on several threads: the same model on any number, and nothing left behind."""

import multiprocessing
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pipeline.core import Dataset, Mode, Sizes
from pipeline.encoder import serialize
from pipeline.learners import Grow, Workload
from pipeline.learners._grow import _numba_backend, _sample
from pipeline.learners._grow._threads import fitting_threads
from pipeline.splines import allowed_threads


@pytest.fixture
def many_batches(monkeypatch):
    """Few rows that are treated as many are."""
    monkeypatch.setattr(_sample, "ROWS_AT_ONCE", 128)
    monkeypatch.setattr(_numba_backend, "_KEPT", 2**14)
    monkeypatch.setattr(_numba_backend, "_WORTH_A_THREAD", 1)


def model(mode=Mode.use_up):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2300, 7, 2))
    y = rng.random(len(x)) < 0.5 + 0.45 * np.sin(3 * x[:, 0, 0] * x[:, 3, 1] + x[:, 5, 0])
    return serialize(Grow().fit(Dataset(x, y.astype(float)), Sizes(8, 2, 5, 100, 8), 0, mode=mode).weights)


def allow(monkeypatch, count):
    monkeypatch.setattr("pipeline.learners._grow._fitting.allowed_threads", lambda: count)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.usefixtures("many_batches")
@pytest.mark.parametrize("mode", Mode)
def test_any_number_of_threads_gives_the_same_model_and_they_end_with_the_fit(monkeypatch, mode):
    evaluate, seen, models = _numba_backend.Evaluation, set(), set()
    monkeypatch.setattr(_numba_backend, "Evaluation", lambda *a: seen.add(threading.current_thread()) or evaluate(*a))
    for count in (1, 2, 5):
        allow(monkeypatch, count)
        seen.clear()
        models.add(model(mode))
        helpers = seen - {threading.current_thread()}
        assert min(count - 1, 1) <= len(helpers) < count
        assert not any(helper.is_alive() for helper in helpers)
    assert len(models) == 1


def test_the_number_of_threads_is_numbas():
    before = allowed_threads()
    assert before == numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        assert allowed_threads() == 1
    finally:
        numba.set_num_threads(before)


@pytest.mark.usefixtures("many_batches")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_side_by_side_and_in_a_forked_child_give_the_same_model(monkeypatch):
    allow(monkeypatch, 2)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(model, [Mode.use_up] * 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert first == second == pool.apply_async(model).get(60)


def test_blas_stays_serial_until_the_last_of_overlapping_fits_ends():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        before, first = blas_threads(), fitting_threads(1)
        other.submit(first.__enter__).result()
        with fitting_threads(1):
            other.submit(first.__exit__, None, None, None).result()
            assert blas_threads() == {1}
        assert blas_threads() == before


def test_results_are_taken_in_order_however_they_finish():
    delays = [random.Random(part).random() / 500 for part in range(60)]
    with fitting_threads(4) as threads:
        assert threads.map(lambda part: time.sleep(delays[part]) or part, len(delays)) == list(range(len(delays)))


@pytest.mark.parametrize("on_the_caller", [True, False])
def test_an_error_on_any_thread_reaches_the_caller_and_stops_the_others(on_the_caller):
    caller, started = threading.current_thread(), []

    def compute(part):
        started.append(part)
        time.sleep(0.01)
        if (threading.current_thread() is caller) == on_the_caller:
            raise MemoryError

    with pytest.raises(MemoryError), fitting_threads(2) as threads:
        threads.map(compute, 1000)
    assert len(started) < 1000


@pytest.mark.filterwarnings("error")
def test_helpers_do_not_warn_of_overflow():
    with fitting_threads(2) as threads:
        assert threads.map(lambda _: time.sleep(0.01) or np.exp(np.float64(1000)), 8) == [np.inf] * 8


@pytest.mark.usefixtures("many_batches")
def test_spreads_from_many_batches_are_those_of_all_rows():
    x = np.random.default_rng(0).normal([[0], [1e6], [3]], [[1], [0.1], [0]], (2500, 3, 1))
    sample = _sample.Sample.of(Dataset(x, np.zeros(len(x))), np.random.default_rng(0))
    assert not sample.is_small
    np.testing.assert_allclose(list(sample.spreads.values()), x.std(axis=0)[:, 0] + 1e-9, rtol=1e-7)


def test_the_stated_parallel_share_is_none_of_one_batch_and_most_of_a_long_fit():
    def share(n_samples):
        return Grow().parallel_share(Workload(n_samples, 4, 2, 1, 0, 0, 0), Sizes(256, 1, 9, 4096, 256), Mode.use_up)

    assert share(4096) == 0 < share(4097) < 1 / 2 < share(64_000) < 0.9 < share(10**6) < 1
