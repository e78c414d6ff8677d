from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import ArrayLike
from torch import Tensor

from pipeline.core import InputError, write_atomically
from pipeline.encoder import Block, SparseWeights, deserialize, serialize
from pipeline.engine import _kernels
from pipeline.engine._program import Program, lower


class SparseEncoder(torch.nn.Module):
    """The encoder of Gurevych, Kohler and Sahin (2021), Section 2, stored and run by its nonzeros.

    Get one from `from_dense`, from `load`, or as the `encoder_` of a fitted `SparseEncoderClassifier`.
    Its one parameter is the vector of nonzero values, so any PyTorch optimiser keeps it as sparse as it is.
    """

    def __init__(self, _weights: SparseWeights, /) -> None:
        super().__init__()
        self.values = torch.nn.Parameter(torch.tensor(_weights.values))
        self.register_buffer("support_checksum", torch.tensor(_weights.support_checksum))
        self._initial = _weights
        self._programs: dict[Block, Program] = {}

    @classmethod
    def from_dense(cls, weights: Mapping[str, ArrayLike | Tensor]) -> "SparseEncoder":
        """Keep the nonzero entries of these arrays or tensors, in their own floating-point type.

        `W_Q`, `W_K` [N, h, d_k, d_model]; `W_V` [N, h, d_v, d_model]; `W_1` [N, d_ff, d_model];
        `b_1` [N, d_ff]; `W_2` [N, d_model, d_ff]; `b_2` [N, d_model]; `w` [l, d_model]; `b` [].
        """
        arrays = {name: _as_numpy(array) for name, array in weights.items()}
        return cls(SparseWeights.from_dense(arrays))

    def to_dense(self) -> dict[str, np.ndarray]:
        """The arrays that `from_dense` takes. They need N * d_model**2 numbers, which the encoder does not."""
        return self._current().to_dense()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "SparseEncoder":
        """Read a file written by `save`, or one from a study's `models` folder."""
        return cls(deserialize(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a safetensors file."""
        write_atomically(Path(path), serialize(self._current()))

    @property
    def nnz(self) -> int:
        """The number of nonzero weights, biases and readout included: the count that L_n limits."""
        return int(self.values.count_nonzero())

    def forward(self, x: Float[Tensor, "batch seq d_token"]) -> Float[Tensor, " batch"]:
        """f(x), not clipped, in the type of the weights. The class is 1 where f(x) >= 1/2."""
        x = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x))
        block = self._initial.architecture.block_for(tuple(x.shape))
        if block not in self._programs:
            self._programs[block] = lower(self._initial, block)
        # The kernels run on the CPU, in single or double precision.
        precision = torch.promote_types(self.values.dtype, torch.float32)
        values, x = (tensor.to("cpu", precision).contiguous() for tensor in (self.values, x))
        return _Run.apply(self._programs[block], values, x).to(self.values)

    def extra_repr(self) -> str:
        return f"{self._initial.architecture}, nnz={self.nnz}"

    def _current(self) -> SparseWeights:
        return replace(self._initial, values=_as_numpy(self.values))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        if int(state_dict.get(f"{prefix}support_checksum", -1)) not in (-1, self._initial.support_checksum):
            raise InputError("this state's nonzeros are in other places; use SparseEncoder.save and .load instead")
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def _as_numpy(array: ArrayLike | Tensor) -> np.ndarray:
    if not isinstance(array, Tensor):
        return np.asarray(array)
    return (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)  # NumPy lacks bfloat16


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, program: Program, values: Tensor, x: Tensor) -> Tensor:
        ctx.program = program
        ctx.save_for_backward(values, x)
        return torch.from_numpy(_kernels.forward(program, values.numpy(force=True), x.numpy(force=True)))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, f_grad: Tensor) -> tuple[None, Tensor, Tensor]:
        arrays = (tensor.contiguous().numpy(force=True) for tensor in (*ctx.saved_tensors, f_grad))
        values_grad_by_lane, x_grad = map(torch.from_numpy, _kernels.backward(ctx.program, *arrays))
        return None, values_grad_by_lane.sum(dim=(1, 2)), x_grad
