"""The sparse encoder as a PyTorch module."""

from collections.abc import Mapping, Sequence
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
from pipeline.engine._inference import Inference
from pipeline.engine._passes import Passes


class SparseEncoder(torch.nn.Module):
    """The encoder of Gurevych, Kohler and Sahin (2021), Section 2, stored and run by its nonzeros.

    Get one from `from_dense`, from `load`, or as the `encoder_` of a fitted `SparseEncoderClassifier`.
    Its one parameter is the vector of nonzero values, so any PyTorch optimiser keeps it as sparse as it is.
    It runs where that parameter is: on a GPU after `.to("cuda")`, and otherwise on `torch.get_num_threads()` threads.
    """

    def __init__(self, _weights: SparseWeights, /) -> None:
        super().__init__()
        self.values = torch.nn.Parameter(torch.tensor(_weights.values))
        self._initial = _weights
        self._passes: dict[Block, Passes] = {}

    @classmethod
    def from_dense(cls, weights: Mapping[str, ArrayLike | Tensor]) -> "SparseEncoder":
        """Keep the nonzero entries of these arrays or tensors, in their own floating-point type.

        bfloat16 becomes float32. The shapes fix d_v = I·(d + l + 4), but not I and d apart, so the encoder takes d from
        its input.

        Parameters
        ----------
        weights : mapping of names to arrays or tensors
            `W_Q` and `W_K` [N, h, d_k, d_model]; `W_V` [N, h, d_v, d_model]; `W_1` [N, d_ff, d_model]; `b_1` [N, d_ff];
            `W_2` [N, d_model, d_ff]; `b_2` [N, d_model]; the readout `w` [l, d_model]; and its bias `b` [].
        """
        arrays = {name: _as_numpy(array) for name, array in weights.items()}
        return cls(SparseWeights.from_dense(arrays))

    def to_dense(self) -> dict[str, np.ndarray]:
        """The arrays that `from_dense` takes. They need N * d_model**2 numbers, which the encoder does not."""
        return self._current().to_dense()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "SparseEncoder":
        """Read an encoder.

        Parameters
        ----------
        path : str or path
            A file from `save`, or any model file that has one encoder, as in a study's `models` folder.
        """
        return cls(deserialize(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the encoder to a safetensors file.

        Parameters
        ----------
        path : str or path
            Such as "encoder.safetensors". It is written whole or not at all.
        """
        write_atomically(Path(path), serialize(self._current()))

    @property
    def nnz(self) -> int:
        """The number of nonzero weights, biases and readout included: the count that L_n limits."""
        return int(self.values.count_nonzero())

    def forward(self, x: Float[Tensor, "batch seq d_token"]) -> Float[Tensor, " batch"]:
        """f(x), not clipped, in the type and on the device of the weights. The class is 1 where f(x) >= 1/2.

        Parameters
        ----------
        x : tensor or array of shape [batch, l, d]
            The samples. For a fitted classifier's encoder, get them from its `encode`.
        """
        x = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x))
        block = self._initial.architecture.block_for(tuple(x.shape))
        if block not in self._passes:
            self._passes[block] = Passes(self._initial, block)
        return self._passes[block](self.values, x)

    def extra_repr(self) -> str:
        return f"{self._initial.architecture}, nnz={self.nnz}"

    def _current(self) -> SparseWeights:
        return replace(self._initial, values=_as_numpy(self.values))

    def __getstate__(self) -> dict[str, Any]:
        """Programs may live on a GPU, and are quick to make again."""
        return super().__getstate__() | {"_passes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Release 0.1.0 pickled its programs, and had the checksum as a buffer.
        state.pop("_programs", None)
        state["_buffers"].pop("support_checksum", None)
        super().__setstate__(state | {"_passes": {}})

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        # Not a buffer: it takes longer to compute than the rest of an encoder takes to build.
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[f"{prefix}support_checksum"] = torch.tensor(self._initial.support_checksum)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        if int(state_dict.pop(f"{prefix}support_checksum", -1)) not in (-1, self._initial.support_checksum):
            raise InputError("this state's nonzeros are in other places; use SparseEncoder.save and .load instead")
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class Together:
    """Runs several modules without gradients, and what they share only once. They may change between calls."""

    def __init__(self) -> None:
        self._weights: tuple[SparseWeights, ...] = ()
        self._inference = Inference(self._weights)

    def __call__(self, encoders: Sequence[SparseEncoder], x: Tensor) -> Float[np.ndarray, "batch encoder"]:
        if not all(encoder.values.is_cpu for encoder in encoders):
            return np.column_stack([encoder(x).numpy(force=True) for encoder in encoders])
        weights = tuple(encoder._current() for encoder in encoders)
        if len(weights) != len(self._weights) or not all(map(_are_the_same, weights, self._weights)):
            kept = tuple(replace(one, values=one.values.copy()) for one in weights)
            self._inference, self._weights = Inference(kept), kept
        return self._inference(x.numpy())

    def __reduce__(self) -> tuple[type, tuple]:
        return Together, ()


def _are_the_same(a: SparseWeights, b: SparseWeights) -> bool:
    return a.indices is b.indices and a.values.dtype == b.values.dtype and np.array_equal(a.values, b.values)


def _as_numpy(array: ArrayLike | Tensor) -> np.ndarray:
    if not isinstance(array, Tensor):
        return np.asarray(array)
    return (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)  # NumPy lacks bfloat16
