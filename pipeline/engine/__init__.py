"""Private. Runs an encoder in time and memory that follow its nonzeros. docs/engine.md explains the method.

_lowering, _adjoint    the support as a graph in the instruction set of `_graph`, and that graph's derivative
_simplify, _schedule   either graph without what it need not compute, and as a flat program
_cpu, _gpu             run any program, each by the one kernel in `_cpu_kernel` or `_gpu_kernel`
_inference             the forward pass on the CPU, without PyTorch
_plain                 the same as plain array operations, without Numba
_passes, _module       all this behind PyTorch's autograd, and as a `Module`
"""

from typing import TYPE_CHECKING, Any

from pipeline.engine._plain import Operation, PlainProgram

if TYPE_CHECKING:
    from pipeline.engine._inference import Inference
    from pipeline.engine._module import SparseEncoder, Together

__all__ = ["Inference", "Operation", "PlainProgram", "SparseEncoder", "Together"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: PyTorch would be a third of a worker's start, and Numba half of a small prediction.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "Inference":
        from pipeline.engine import _inference

        return _inference.Inference
    from pipeline.engine import _module

    return getattr(_module, name)
