"""What further CPUs do for one fit of `grow`, on the task of conf/cluster.yaml.

python benchmarks/threads.py [--rows 1000000] [--h 32] [--threads 2]    the speed-up, whose target is 1.6 on two
python benchmarks/threads.py --share [--rows ...] [--h ...]             the parallel share, against the stated one

`--h 0` takes the theorem's sizes. The share is sampled on one thread, in CPU time. Three things count as serial: all
that happens between passes over the rows, one batch of each pass, and all time for which a batch holds the GIL.
"""

import argparse
import ctypes
import signal
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

import numba
import numpy as np
from numba.extending import intrinsic
from threadpoolctl import threadpool_limits

from pipeline.core import Dataset, Mode, Sizes
from pipeline.encoder import serialize
from pipeline.learners import Grow, Workload
from pipeline.learners._grow._threads import Threads
from pipeline.tasks._rough import RoughTask

TASK = RoughTask(kind="rough", p=2, K=2)
TARGET = 1.6
TICK = 1e-3


def problem(n_rows, n_heads):
    """The data, and sizes from the space of conf/cluster.yaml."""
    rng, posterior = np.random.default_rng(0), TASK.hierarchy(n_rows, 0)
    x = rng.uniform(-1, 1, (n_rows, 4, 2))
    sizes = Sizes(n_heads, 1, 9, 16 * n_heads, 256) if n_heads else posterior.constraint.prescribe(n_rows)
    return Dataset(x, (rng.random(n_rows) < posterior(x)).astype(float)), sizes


def timed(data, sizes, n_threads, clock=time.perf_counter, device="cpu"):
    numba.set_num_threads(n_threads)
    start = clock()
    weights = Grow().fit(data, sizes, 0, device).weights
    return clock() - start, serialize(weights)


@intrinsic
def counter_at(_, address):
    pointer = numba.types.CPointer(numba.int64)
    return pointer(address), lambda context, builder, _, at: builder.inttoptr(at[0], context.get_value_type(pointer))


@contextmanager
def sampling_the_gil():
    """Counts the profiling timer's ticks without and with the GIL. A handler in Python would wait for it."""
    ticks = np.zeros(2, np.int64)
    address, holds_it = ticks.ctypes.data, ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))

    @numba.cfunc("void(intc)")
    def count(_):
        counter_at(address)[holds_it()] += 1

    ctypes.CDLL(None).signal(signal.SIGPROF, count.ctypes)
    signal.setitimer(signal.ITIMER_PROF, TICK, TICK)
    try:
        yield ticks
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def shares(data, sizes):
    """The fit's seconds, the share of them that threads divide, and the part of that which is without the GIL."""
    fold, divided = Threads.fold, np.zeros(2)

    def counted_fold(threads, compute, take, n_parts, most):
        before = ticks.copy()
        fold(threads, compute, take, n_parts, most)
        divided[:] += (ticks - before) * (1 - 1 / max(min(n_parts, most), 1))

    numba.set_num_threads(1)
    with patch.object(Threads, "fold", counted_fold), threadpool_limits(1), sampling_the_gil() as ticks:
        start = time.process_time()
        Grow().fit(data, sizes, 0)
        return time.process_time() - start, divided.sum() / ticks.sum(), divided[0] / ticks.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**6])
    parser.add_argument("--h", type=int, nargs="+", default=[32])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--share", action="store_true")
    arguments, is_met = parser.parse_args(), True
    Grow().warm_up("cpu")
    for n_rows in arguments.rows:
        for n_heads in arguments.h:
            data, sizes = problem(n_rows, n_heads)
            if arguments.share:
                seconds, divided, share = shares(data, sizes)
                stated = Grow().parallel_share(Workload(n_rows, 4, 2, 1, 0, 0, 0), sizes, Mode.use_up)
                figures = f"{seconds:7.1f} s, {divided:.1%} on threads, {share:.1%} parallel, stated {stated:.1%}"
            else:
                (one, model), (several, other) = (timed(data, sizes, count) for count in (1, arguments.threads))
                figures = f"{one:7.2f} s, on {arguments.threads} threads {several:.2f} s, {one / several:.2f}x, "
                figures += "the same model" if model == other else "ANOTHER MODEL"
                is_met &= model == other and (n_rows < 10**6 or one / several >= TARGET)
            print(f"{n_rows:9,}  {sizes!s:40} {figures}", flush=True)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
