"""The forward and backward programs of one support, behind PyTorch's autograd."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pipeline.core import InputError, cache_variables
from pipeline.encoder import Block, SparseWeights
from pipeline.engine._adjoint import differentiate
from pipeline.engine._cpu import constants_on_cpu, run_on_cpu, schedule_for_cpu
from pipeline.engine._graph import Graph
from pipeline.engine._lowering import lower
from pipeline.engine._schedule import schedule

Runner = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From the values and inputs [batch, l, input] to outputs [batch, l, output] and the gradient of the values."""


def runner_for(graph: Graph, device: torch.device) -> Runner:
    return _gpu_runner(graph, device) if device.type == "cuda" else _cpu_runner(graph)


def _cpu_runner(graph: Graph) -> Runner:
    program = schedule_for_cpu(graph)

    def run(values: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        weights, inputs = values.numpy(force=True), x.numpy(force=True)
        constants = constants_on_cpu(program, weights, inputs.shape[1:])
        outputs, grads = run_on_cpu(program, weights, constants, inputs, torch.get_num_threads())
        return torch.from_numpy(outputs), torch.from_numpy(grads)

    return run


def _gpu_runner(graph: Graph, device: torch.device) -> Runner:
    os.environ.update(cache_variables())
    try:
        from pipeline.engine._gpu import GpuRunner
    except ModuleNotFoundError as error:
        if error.name != "triton":
            raise
        raise InputError('an encoder on a GPU needs Triton; run `pip install triton`, or use device "cpu"') from error
    return GpuRunner(schedule(graph), device)


class Passes:
    """Each program is made when it is first needed, and outlives any change of the values."""

    def __init__(self, weights: SparseWeights, block: Block) -> None:
        self._graph = lower(weights, block)
        self._n_values = sum(map(len, weights.indices.values()))
        self._runners: dict[tuple[torch.device, bool, bool], Runner] = {}

    def __call__(self, values: Tensor, x: Tensor) -> Tensor:
        """f(x), in the type and on the device of the values."""
        if values.shape != (self._n_values,):  # the kernels do no bounds checks
            raise InputError(f"this encoder has {self._n_values} values, but was given shape {list(values.shape)}")
        # There are kernels for CUDA and for the CPU, in single and double precision.
        device = values.device if values.is_cuda else torch.device("cpu")
        precision = torch.promote_types(values.dtype, torch.float32)
        return _Run.apply(self, values.to(device, precision), x.to(device, precision)).to(values)

    def runner(self, device: torch.device, *, backward: bool = False, by_inputs: bool = False) -> Runner:
        if (key := (device, backward, by_inputs)) not in self._runners:
            graph = differentiate(self._graph, by_inputs=by_inputs) if backward else self._graph
            self._runners[key] = runner_for(graph, device)
        return self._runners[key]


class _Run(torch.autograd.Function):
    """Saves only its arguments. The backward program computes the rest again, one tile at a time."""

    @staticmethod
    def forward(ctx: Any, passes: Passes, values: Tensor, x: Tensor) -> Tensor:
        ctx.passes = passes
        ctx.save_for_backward(values, x)
        by_position, _ = passes.runner(x.device)(values, x)
        return by_position.sum(dim=(1, 2))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, f_grad: Tensor) -> tuple[None, Tensor, Tensor | None]:
        (values, x), by_inputs = ctx.saved_tensors, ctx.needs_input_grad[2]
        inputs = torch.cat([x, f_grad[:, None, None].expand(-1, x.shape[1], 1)], dim=2)
        x_grad, values_grad = ctx.passes.runner(x.device, backward=True, by_inputs=by_inputs)(values, inputs)
        return None, values_grad, x_grad if by_inputs else None
