"""An encoder's forward pass on the CPU, for a process that need not import PyTorch."""

import os
import sys
from typing import Any

import numpy as np
from jaxtyping import Float
from numba import config

from pipeline.encoder import Block, SparseWeights
from pipeline.engine._cpu import constants_on_cpu, run_on_cpu, schedule_for_cpu
from pipeline.engine._graph import UNIT
from pipeline.engine._lowering import lower
from pipeline.engine._schedule import Program


class Inference:
    """Runs the kernel of a `SparseEncoder`. The values cannot change, so what depends on them alone is kept."""

    def __init__(self, weights: SparseWeights) -> None:
        self._weights = weights
        self._programs: dict[Block, tuple[Program, np.ndarray]] = {}

    def __call__(self, x: Float[np.ndarray, "batch seq d_token"]) -> Float[np.ndarray, " batch"]:
        """f(x), not clipped, in the type of the weights."""
        block, values = self._weights.architecture.block_for(x.shape), self._weights.values
        precision = np.promote_types(values.dtype, np.float32)
        if block not in self._programs:
            self._programs[block] = self._prepare(block, values.astype(precision))
        program, constants = self._programs[block]
        # Numba would compile the kernel a second time for read-only inputs, such as those in Ray's object store.
        inputs = np.require(x, precision, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])
        by_position, _ = run_on_cpu(program, values.astype(precision), constants, inputs, _n_threads())
        return by_position.sum(axis=(1, 2)).astype(values.dtype)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_programs": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Up to release 0.5.0 a pickle held programs, which today's kernel would misread.
        vars(self).update(state, _programs={})

    def _prepare(self, block: Block, values: np.ndarray) -> tuple[Program, np.ndarray]:
        graph = lower(self._weights, block)
        weight = graph.terms[3]
        weight[np.append(1, values)[weight] == 1] = UNIT  # so that a row that copies a column costs nothing
        program = schedule_for_cpu(graph)
        return program, constants_on_cpu(program, values, (block.seq_len, block.d_token))


def _n_threads() -> int:
    """As many as PyTorch has been given, or else as the environment allows."""
    if get_num_threads := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return get_num_threads()
    given = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() else config.NUMBA_NUM_THREADS
