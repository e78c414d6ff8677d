"""What the paths of gpu.py share: a row of its table, and the measurements that make one."""

import time
from typing import Any, NamedTuple

import numpy as np
import torch


class Row(NamedTuple):
    check: str
    measured: str
    wanted: str = ""
    passed: bool | None = None  # None if the figure is not judged


class Run(NamedTuple):
    result: Any
    seconds: float
    peak_bytes: int  # on the card, beyond what was there before


class Bench(NamedTuple):
    device: str

    @property
    def is_rehearsal(self):
        return self.device != "cuda"

    def size(self, on_a_card, in_a_rehearsal):
        return in_a_rehearsal if self.is_rehearsal else on_a_card

    def clock(self):
        if not self.is_rehearsal:
            torch.cuda.synchronize()
        return time.perf_counter()

    def run(self, function, *arguments):
        if not self.is_rehearsal:
            torch.cuda.reset_peak_memory_stats()
        before, start = torch.cuda.memory_allocated(), self.clock()
        result = function(*arguments)
        return Run(result, self.clock() - start, torch.cuda.max_memory_allocated() - before)

    def placement(self, run, what, n_numbers):
        """The card has to have held these numbers, in single precision at least."""
        passed = None if self.is_rehearsal else run.peak_bytes >= 4 * n_numbers
        return Row(f"the card held {what}", f"{run.peak_bytes / 1e6:,.1f} MB", f">= {4e-6 * n_numbers:,.1f} MB", passed)

    def speed(self, check, ours, theirs, unit="s", target=None):
        passed = theirs / ours >= target if target and not self.is_rehearsal else None
        measured = f"{theirs / ours:,.1f}x: {ours:.3g} against {theirs:.3g} {unit}"
        return Row(check, measured, f">= {target}x" if target else "", passed)


def at_most(check, value, limit):
    """NaN fails."""
    return Row(check, f"{value:.2g}", f"<= {limit:.2g}", bool(value <= limit))


def agreement(check, actual, expected, tolerance):
    """The worst difference of some pairs of tensors, each relative to its largest number."""
    errors = [(a.cpu() - b.cpu()).abs().max() / b.cpu().abs().max() for a, b in zip(actual, expected, strict=True)]
    return at_most(check, torch.stack(errors).max().item(), tolerance)


def repetition(check, first, again):
    """Of two arrays."""
    n_other = np.count_nonzero(first != again)
    return Row(check, f"{n_other:,} of {first.size:,} numbers differ", "none differs", not n_other)


def with_gradient(output, parameters):
    """An output, and in one vector the gradient of its squares."""
    return output, torch.cat([part.flatten() for part in torch.autograd.grad(output.square().sum(), parameters)])
