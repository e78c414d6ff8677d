"""An encoder's forward pass on the CPU, for a process that need not import PyTorch."""

import os
import sys

import numpy as np
from jaxtyping import Float
from numba import config

from pipeline.encoder import Block, SparseWeights
from pipeline.engine._cpu import run_on_cpu
from pipeline.engine._lowering import lower
from pipeline.engine._schedule import Program, schedule


class Inference:
    """Runs the same program through the same kernel as a `SparseEncoder` of these weights does."""

    def __init__(self, weights: SparseWeights) -> None:
        self._weights = weights
        self._programs: dict[Block, Program] = {}

    def __call__(self, x: Float[np.ndarray, "batch seq d_token"]) -> Float[np.ndarray, " batch"]:
        """f(x), not clipped, in the type of the weights."""
        block, values = self._weights.architecture.block_for(x.shape), self._weights.values
        if block not in self._programs:
            self._programs[block] = schedule(lower(self._weights, block))
        precision = np.promote_types(values.dtype, np.float32)
        # Numba would compile the kernel a second time for read-only inputs, such as those in Ray's object store.
        inputs = np.require(x, precision, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])
        by_position, _ = run_on_cpu(self._programs[block], values.astype(precision), inputs, _n_threads())
        return by_position.sum(axis=(1, 2)).astype(values.dtype)


def _n_threads() -> int:
    """As many as PyTorch has been given, or else as the environment allows."""
    if get_num_threads := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return get_num_threads()
    given = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() else config.NUMBA_NUM_THREADS
