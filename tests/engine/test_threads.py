"""The CPU engine keeps to its threads, and nothing about threads or processes changes a result."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from engine_cases import random_case

from pipeline import SparseEncoder
from pipeline.engine import _cpu

WEIGHTS, _ = random_case(3, density=0.3)
X = np.random.default_rng(0).normal(size=(700, *random_case(3)[1].shape[1:]))


def results(encoder):
    x = torch.tensor(X, requires_grad=True)
    f = encoder(x)
    return [tensor.tolist() for tensor in (f, *torch.autograd.grad(f, (encoder.values, x), f.detach()))]


@pytest.fixture
def workers(monkeypatch):
    """The thread of each call of the kernel."""
    seen, interpret, before = [], _cpu.interpret, torch.get_num_threads()
    monkeypatch.setattr(_cpu, "interpret", lambda *args: (seen.append(threading.get_ident()), interpret(*args)))
    yield seen
    torch.set_num_threads(before)


@pytest.fixture
def _any_work_is_shared(monkeypatch):
    monkeypatch.setattr(_cpu, "_LEAST_WORK_FOR_A_THREAD", 1)


@pytest.mark.usefixtures("_any_work_is_shared")
def test_it_uses_the_threads_it_is_given_and_no_bit_depends_on_them(workers):
    encoder, found = SparseEncoder.from_dense(WEIGHTS).float(), []
    for count in (1, 2, 5):
        torch.set_num_threads(count)
        workers.clear()
        encoder(X)
        assert len(workers) == count
        assert workers.count(threading.get_ident()) == 1
        found.append(results(encoder))
    assert found[0] == found[1] == found[2]


def test_a_small_batch_starts_no_thread(workers):
    torch.set_num_threads(4)
    results(SparseEncoder.from_dense(WEIGHTS))
    assert workers == [threading.get_ident()] * 2


def test_several_threads_may_call_one_encoder():
    encoder = SparseEncoder.from_dense(WEIGHTS)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(results, [encoder] * 8)) == [results(SparseEncoder.from_dense(WEIGHTS))] * 8


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.usefixtures("_any_work_is_shared", "workers")
def test_a_forked_child_runs_on_threads_after_its_parent_did():
    torch.set_num_threads(2)
    encoder = SparseEncoder.from_dense(WEIGHTS)
    expected = encoder(X).tolist()

    def check():
        assert encoder(X).tolist() == expected

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(timeout=60)
    assert child.exitcode == 0
