"""Private. Runs an encoder in time and memory that follow its nonzeros.

`_program` lowers the support to a flat list of instructions, `_kernels` interprets any such list
with samples along the vector lanes, and `_module` puts both behind PyTorch's autograd.
"""

from pipeline.engine._module import SparseEncoder

__all__ = ["SparseEncoder"]
