"""Private. Runs an encoder in time and memory that follow its nonzeros. docs/engine.md explains the method.

_lowering, _adjoint    the support as a graph in the instruction set of `_graph`, and that graph's derivative
_schedule              either graph as a flat program
_cpu, _gpu             run any program, each by the one kernel in `_cpu_kernel` or `_gpu_kernel`
_passes, _module       all this behind PyTorch's autograd, and as a `Module`
"""

from pipeline.engine._module import SparseEncoder

__all__ = ["SparseEncoder"]
