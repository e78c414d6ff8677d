"""Threads for one fit, whose results do not depend on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


class Threads:
    """The caller's thread and `count - 1` helpers, which start when they are first needed."""

    def __init__(self, count: int = 1, pool: ThreadPoolExecutor | None = None) -> None:
        self.count, self._pool = count, pool

    def fold(self, compute: Callable[[int], T], take: Callable[[T], None], n_parts: int, most: int) -> None:
        """`take(compute(part))` for each part. Up to `most` threads compute, and `take` gets the results in order."""
        n_helpers = min(self.count, n_parts, most) - 1
        if self._pool is None or n_helpers < 1:
            for part in range(n_parts):
                take(compute(part))
            return
        parts, early, lock, n_taken = iter(range(n_parts)), {}, Lock(), 0

        def work() -> None:
            nonlocal n_taken
            try:
                for part in parts:
                    early[part] = compute(part)
                    with lock:
                        while n_taken in early:
                            take(early.pop(n_taken))
                            n_taken += 1
            finally:
                deque(parts, maxlen=0)  # after an error or an interrupt, the others stop too

        helpers = [self._pool.submit(work) for _ in range(n_helpers)]
        work()
        for helper in wait([helper for helper in helpers if not helper.cancel()]).done:
            helper.result()

    def map(self, compute: Callable[[int], T], n_parts: int) -> list[T]:
        results: list[T] = []
        self.fold(compute, results.append, n_parts, self.count)
        return results


@contextmanager
def fitting_threads(count: int) -> Iterator[Threads]:
    """Threads on which BLAS is serial and NumPy does not warn. They end here: a forked child would find them dead."""
    with _SERIAL_BLAS.held() as blas, np.errstate(all="ignore"):

        def prepare() -> None:
            np.seterr(all="ignore")
            blas.limit(limits=1)  # with OpenMP each thread has a limit of its own

        with ThreadPoolExecutor(max(count - 1, 1), "grow", prepare) as pool:
            yield Threads(count, pool)


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, since its rounding on more would lead to another model.

    The limit is the whole process's, so the first of several simultaneous fits to end must not lift it.
    """

    def __init__(self) -> None:
        self._lock, self._n_fits, self._limits = Lock(), 0, ExitStack()
        os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", Lock()))

    @contextmanager
    def held(self) -> Iterator[ThreadpoolController]:
        blas = ThreadpoolController().select(user_api="blas")
        with self._lock:
            self._limits.enter_context(blas.limit(limits=1))
            self._n_fits += 1
        try:
            yield blas
        finally:
            with self._lock:
                self._n_fits -= 1
                if not self._n_fits:
                    self._limits.close()


_SERIAL_BLAS = _SerialBlas()
