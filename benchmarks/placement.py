"""How much of a fit of `grow` stays on its device, rehearsed on the CPU. The target is 90% from 250,000 rows.

python benchmarks/placement.py [--rows 250000] [--h 32]
python benchmarks/placement.py --pooled    two default fits of 16,384 sequences

"cpu:0" runs the code that a card would. The share is the CPU time inside PyTorch's operators, without views and copies
between devices, over that of the whole fit, less the stopwatch's own.
PyTorch on a CPU is slower than the Numba kernels, which flatters the
share. So the host's seconds are also set against a fit by those kernels: no card can beat that ratio.
"""

import argparse
import ctypes
import sys
import time
from contextlib import nullcontext

import torch
from posteriors import of_a_motif, of_waves
from threadpoolctl import threadpool_limits
from threads import problem, timed
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.core import OPEN_SIZES, Mode
from pipeline.learners import Grow

TARGET = 0.9


class Stopwatch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seconds, self.n_operations, self.n_calls = 0.0, 0, 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.n_calls += 1
        if operator.is_view or (operator is torch.ops.aten._to_copy.default and "device" in kwargs):
            return operator(*args, **kwargs or {})
        start = time.thread_time()
        result = operator(*args, **kwargs or {})
        self.seconds += time.thread_time() - start
        self.n_operations += 1
        return result


def overhead_of_a_call(n_calls=20_000):
    """The seconds that a stopwatch adds to one operation, beyond those that it counts."""
    one, seconds = torch.ones(1), []
    for watching in (nullcontext(), stopwatch := Stopwatch()):
        with watching:
            start = time.thread_time()
            for _ in range(n_calls):
                one.neg_()
            seconds.append(time.thread_time() - start)
    return (seconds[1] - seconds[0] - stopwatch.seconds) / n_calls


def keep_freed_memory():
    """As CUDA's allocator does. Handing each large tensor back to the system would count as the host's work."""
    trim_threshold, mmap_max = -1, -4
    for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0)):
        ctypes.CDLL(None).mallopt(option, value)


def pooled(draw):
    """The pooled terms are PyTorch on any device. The stages on top of them run on "cpu:0" too, as on a card."""
    Grow().fit(draw(200, 0), OPEN_SIZES, 0, "cpu:0", mode=Mode.at_most)
    data, start = draw(16_384, 0), time.thread_time()
    with Stopwatch() as device:
        Grow().fit(data, OPEN_SIZES, 0, "cpu:0", mode=Mode.at_most)
    whole = time.thread_time() - start - device.n_calls * overhead_of_a_call()
    print(
        f"{draw.__name__}: {whole:.1f} s, of which {device.seconds / whole:.1%} in {device.n_operations:,} operations"
    )
    return device.seconds / whole


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000])
    parser.add_argument("--h", type=int, nargs="+", default=[32], help="0 takes the theorem's sizes")
    parser.add_argument("--pooled", action="store_true")
    arguments, is_met = parser.parse_args(), True
    keep_freed_memory()
    torch.set_num_threads(1)
    threadpool_limits(1)
    with Stopwatch():
        for device in ("cpu", "cpu:0"):
            Grow().fit(*problem(500, 8), 0, device)
    if arguments.pooled:
        sys.exit(min(pooled(of_a_motif), pooled(of_waves)) < TARGET)
    print("     rows    h  kernels  PyTorch  on the device     host  kernels / host  operations")
    for n_rows in arguments.rows:
        for n_heads in arguments.h:
            data, sizes = problem(n_rows, n_heads)
            kernels, _ = timed(data, sizes, 1, time.thread_time)
            with Stopwatch() as device:
                whole, _ = timed(data, sizes, 1, time.thread_time, "cpu:0")
            whole -= device.n_calls * overhead_of_a_call()
            share, host = device.seconds / whole, whole - device.seconds
            figures = f"{kernels:6.1f} s {whole:6.1f} s {share:14.1%} {host:6.1f} s {kernels / host:15.1f}"
            print(f"{n_rows:9,} {sizes.n_heads:4} {figures} {device.n_operations:11,}", flush=True)
            is_met &= n_rows < 250_000 or share >= TARGET
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
