"""How much of a fit of `grow` stays on its device, rehearsed on the CPU. The target is 90% from 250,000 rows.

python benchmarks/placement.py [--rows 250000] [--h 32]

"cpu:0" runs the code that a card would. The share is the CPU time inside PyTorch's operators, without views and copies
between devices, over that of the whole fit. PyTorch on a CPU is slower than the Numba kernels, which flatters the
share. So the host's seconds are also set against a fit by those kernels: no card can beat that ratio.
"""

import argparse
import sys
import time

import torch
from threadpoolctl import threadpool_limits
from threads import problem, timed
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.learners import Grow

TARGET = 0.9


class Stopwatch(TorchDispatchMode):
    """Its own work counts as the host's."""

    def __init__(self):
        super().__init__()
        self.seconds, self.n_operations = 0.0, 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.is_view or (operator is torch.ops.aten._to_copy.default and "device" in kwargs):
            return operator(*args, **kwargs or {})
        start = time.thread_time()
        result = operator(*args, **kwargs or {})
        self.seconds += time.thread_time() - start
        self.n_operations += 1
        return result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000])
    parser.add_argument("--h", type=int, nargs="+", default=[32], help="0 takes the theorem's sizes")
    arguments, is_met = parser.parse_args(), True
    torch.set_num_threads(1)
    threadpool_limits(1)
    with Stopwatch():
        for device in ("cpu", "cpu:0"):
            Grow().fit(*problem(500, 8), 0, device)
    print("     rows    h  kernels  PyTorch  on the device     host  kernels / host  operations")
    for n_rows in arguments.rows:
        for n_heads in arguments.h:
            data, sizes = problem(n_rows, n_heads)
            kernels, _ = timed(data, sizes, 1, time.thread_time)
            with Stopwatch() as device:
                whole, _ = timed(data, sizes, 1, time.thread_time, "cpu:0")
            share, host = device.seconds / whole, whole - device.seconds
            figures = f"{kernels:6.1f} s {whole:6.1f} s {share:14.1%} {host:6.1f} s {kernels / host:15.1f}"
            print(f"{n_rows:9,} {sizes.n_heads:4} {figures} {device.n_operations:11,}", flush=True)
            is_met &= n_rows < 250_000 or share >= TARGET
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
