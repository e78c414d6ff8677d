"""Runs the GPU's kernel and host code on CPU tensors, in Triton's interpreter, watching every access to memory.

The interpreter runs a block as one thread and the blocks in turn, so it cannot show a race. `_Watch` finds them
from the addresses instead. Triton reads TRITON_INTERPRET when imported: call `start` in a process of its own.
"""

import os

import numpy as np
import torch


def start():
    os.environ["TRITON_INTERPRET"] = "1"
    torch.set_num_threads(1)
    from pipeline.engine import _gpu, _passes

    _passes.runner_for = _passes._gpu_runner
    _gpu.interpret = _Watch(_gpu.interpret)


class _Watch:
    """Stands in for the kernel. Fails on an access out of bounds, to state not yet written, or that may race."""

    def __init__(self, kernel):
        from triton.runtime.interpreter import interpreter_builder as builder

        self.kernel, self.builder = kernel, builder
        load, store = builder.create_masked_load, builder.create_masked_store
        builder.create_masked_load = lambda at, mask, *rest: self._note(at, mask, False) or load(at, mask, *rest)
        builder.create_masked_store = lambda at, new, mask, *rest: (
            self._note(at, mask, True) or store(at, new, mask, *rest)
        )
        builder.create_barrier = self._barrier

    def __getitem__(self, grid):
        def launch(*args, **options):
            named = zip(self.kernel.arg_names, args, strict=True)
            self.tensors = {name: arg for name, arg in named if isinstance(arg, torch.Tensor)}
            self.owners, self.reads, self.writes = {}, set(), set()
            self.kernel[grid](*args, **options)

        return launch

    def _barrier(self):
        self.reads, self.writes = set(), set()

    def _note(self, pointers, mask, writing):
        addresses = pointers.data[np.broadcast_to(mask.data, pointers.data.shape)].tolist()
        if not addresses:
            return
        name, block, touched = self._name(min(addresses), max(addresses)), self.builder.grid_idx[0], set(addresses)
        assert not touched & self.writes, f"{name}: no barrier since it was written"
        if writing:
            assert len(touched) == len(addresses), f"{name}: two threads write one address"
            # A gradient is read only to be added to, so its write has to wait for that read.
            assert name == "values_grads" or not touched & self.reads, f"{name}: no barrier since it was read"
            assert {self.owners.setdefault(address, block) for address in touched} == {block}, f"{name}: two writers"
        elif name == "states":
            assert {self.owners.get(address) for address in touched} == {block}, "read what this block never wrote"
        (self.writes if writing else self.reads).update(touched)

    def _name(self, lowest, highest):
        for name, tensor in self.tensors.items():
            if tensor.data_ptr() <= lowest and highest < tensor.data_ptr() + tensor.nbytes:
                return name
        raise AssertionError("out of bounds")
