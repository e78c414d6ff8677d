"""How much of a fit of `grow` stays on its device, rehearsed on the CPU. The target is 90% from 250,000 rows.

python benchmarks/placement.py [--rows 250000] [--h 32]
python benchmarks/placement.py --pooled    two default fits of 16,384 sequences

"cpu:0" runs the code that a card would. The share is the time inside PyTorch's operators, without views and copies
between devices, over that of the whole fit. Nothing else should run. PyTorch on a CPU is slower than the Numba kernels,
which flatters the share. So the host's seconds are also set against a fit by those kernels, which bounds a card's gain.
"""

import argparse
import ctypes
import sys
import time
from functools import cache

import torch
from posteriors import of_a_motif, of_waves
from threadpoolctl import threadpool_limits
from threads import problem, timed
from torch.profiler import ProfilerActivity, profile

from pipeline.core import OPEN_SIZES, Mode
from pipeline.learners import Grow

TARGET = 0.9


def profiled(data, sizes, mode):
    """The seconds of a fit, those of its operations, and their number."""
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        start = time.perf_counter()
        Grow().fit(data, sizes, 0, "cpu:0", mode=mode)
        whole = time.perf_counter() - start
    operations = [event for event in profiler.events() if not event.cpu_parent and computes(event.name)]
    return whole, sum(event.cpu_time_total for event in operations) / 1e6, len(operations)


@cache
def computes(name):
    """A copy to another device counts as a view, since it may be one."""
    operator = getattr(torch.ops.aten, name.removeprefix("aten::"))
    return not any(getattr(operator, overload).is_view for overload in operator.overloads())


def keep_freed_memory():
    """As CUDA's allocator does. Handing each large tensor back to the system would count as the host's work."""
    trim_threshold, mmap_max = -1, -4
    for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0)):
        ctypes.CDLL(None).mallopt(option, value)


def pooled(draw):
    """The pooled terms are PyTorch on any device. The stages on top of them run on "cpu:0" too, as on a card."""
    Grow().fit(draw(200, 0), OPEN_SIZES, 0, "cpu:0", mode=Mode.at_most)
    whole, on_device, n_operations = profiled(draw(16_384, 0), OPEN_SIZES, Mode.at_most)
    print(f"{draw.__name__}: {whole:.1f} s, of which {on_device / whole:.1%} in {n_operations:,} operations")
    return on_device / whole


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000])
    parser.add_argument("--h", type=int, nargs="+", default=[32], help="0 takes the theorem's sizes")
    parser.add_argument("--pooled", action="store_true")
    arguments, is_met = parser.parse_args(), True
    keep_freed_memory()
    torch.set_num_threads(1)
    threadpool_limits(1)
    for device in ("cpu", "cpu:0"):
        Grow().fit(*problem(500, 8), 0, device)
    if arguments.pooled:
        sys.exit(min(pooled(of_a_motif), pooled(of_waves)) < TARGET)
    print("     rows    h  kernels  PyTorch  on the device     host  kernels / host  operations")
    for n_rows in arguments.rows:
        for n_heads in arguments.h:
            data, sizes = problem(n_rows, n_heads)
            kernels, _ = timed(data, sizes, 1, time.thread_time)
            whole, on_device, n_operations = profiled(data, sizes, Mode.use_up)
            share, host = on_device / whole, whole - on_device
            figures = f"{kernels:6.1f} s {whole:6.1f} s {share:14.1%} {host:6.1f} s {kernels / host:15.1f}"
            print(f"{n_rows:9,} {sizes.n_heads:4} {figures} {n_operations:11,}", flush=True)
            is_met &= n_rows < 250_000 or share >= TARGET
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
