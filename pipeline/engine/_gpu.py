"""Runs a program on a CUDA device, or on the CPU under TRITON_INTERPRET=1. Importing this imports Triton."""

import torch
from torch import Tensor

from pipeline.core import InputError
from pipeline.engine._gpu_kernel import COLUMNS, OPTIONS, interpret
from pipeline.engine._schedule import Program

# The number of blocks sets the order in which a gradient is summed. So it follows from these and the program,
# never from the card or from what is free on it.
_MOST_BLOCKS = 1024  # about eight for each multiprocessor of a large card
_SCRATCH_BYTES = 2**28  # for all blocks together, so that many trials can share a card


class GpuRunner:
    def __init__(self, program: Program, device: torch.device) -> None:
        self.program = program
        self.code = [torch.from_numpy(array).to(device) for array in program[:4]]
        self.prologue = GpuRunner(program.prologue, device) if program.prologue else None

    def __call__(self, values: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, [batch, l, output], and the gradient of the values, which is empty in a forward pass."""
        program, (batch, l, n_inputs) = self.program, x.shape
        tile = max(COLUMNS.value // l, 1)
        state_size = program.n_registers * (tile * l + -(tile * l) % COLUMNS.value)
        if state_size >= 2**31:
            raise InputError("one sequence of this encoder needs over 2**31 numbers on a GPU; run it on the CPU")
        grad_size = len(values) if program.has_gradient else 0
        affordable = _SCRATCH_BYTES // ((state_size + grad_size) * x.element_size())
        n_blocks = max(1, min(-(-batch // tile), affordable, _MOST_BLOCKS))

        constants = self.prologue(values, x.new_zeros(1, l, n_inputs))[0] if self.prologue else x.new_empty(1, l, 0)
        outputs = x.new_empty(batch, l, len(program.outputs))
        grads, states = x.new_zeros(n_blocks, grad_size), x.new_empty(n_blocks, state_size)
        with torch.cuda.device_of(x):  # Triton launches on the current device, wherever its arguments are
            interpret[(n_blocks,)](
                *self.code,
                *(values.detach().contiguous(), constants, x.detach().contiguous(), outputs, grads, states),
                *(len(program.stages), program.terms.shape[1], program.n_registers, grad_size),
                *(constants.shape[2], n_inputs, len(program.outputs), batch, l, tile),
                **OPTIONS,
            )
        return outputs, grads.sum(dim=0)
