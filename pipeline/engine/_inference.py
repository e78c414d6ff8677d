"""The forward pass of one encoder or of several on the CPU, for a process that need not import PyTorch."""

import os
import sys
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numba import config

from pipeline.encoder import Block, SparseWeights
from pipeline.engine._cpu import constants_on_cpu, run_on_cpu, schedule_for_cpu
from pipeline.engine._graph import LONGEST_SHORT, UNIT, side_by_side
from pipeline.engine._lowering import lower
from pipeline.engine._schedule import Program


class _Prepared(NamedTuple):
    program: Program
    values: np.ndarray
    constants: np.ndarray


class Inference:
    """Runs the kernel of a `SparseEncoder`. The values cannot change, so what depends on them alone is kept.

    Given several encoders, it computes only once what they have in common on a long sequence.
    """

    def __init__(self, weights: SparseWeights | tuple[SparseWeights, ...]) -> None:
        self._weights = weights
        self._programs: dict[Block, list[_Prepared]] = {}

    def __call__(self, x: Float[np.ndarray, "batch seq d_token"]) -> Float[np.ndarray, "batch *encoder"]:
        """f(x), not clipped, in the type of the weights. A tuple of encoders gives a column for each."""
        encoders = self._weights if isinstance(self._weights, tuple) else (self._weights,)
        (block,) = {weights.architecture.block_for(x.shape) for weights in encoders}
        dtype = np.result_type(*{weights.values.dtype for weights in encoders})
        precision = np.promote_types(dtype, np.float32)
        if block not in self._programs:
            groups = [encoders] if block.seq_len > LONGEST_SHORT else [(weights,) for weights in encoders]
            self._programs[block] = [_prepare(group, block, precision) for group in groups]
        # Numba would compile the kernel a second time for read-only inputs, such as those in Ray's object store.
        inputs = np.require(x, precision, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])
        f = np.hstack([run_on_cpu(*one, inputs, _n_threads())[0].sum(axis=1) for one in self._programs[block]])
        return (f if isinstance(self._weights, tuple) else f[:, 0]).astype(dtype)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_programs": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Up to release 0.5.0 a pickle held programs, which today's kernel would misread.
        vars(self).update(state, _programs={})


def _prepare(encoders: tuple[SparseWeights, ...], block: Block, precision: np.dtype) -> _Prepared:
    """Equal values become one weight, so that equal rows can be told, and a row that copies a column costs nothing."""
    values, place = np.unique(np.concatenate([weights.values for weights in encoders]), return_inverse=True)
    ends = np.cumsum([len(weights.values) for weights in encoders])
    graphs = [lower(weights, block) for weights in encoders]
    for graph, own in zip(graphs, np.split(np.where(values[place] == 1, UNIT, place + 1), ends[:-1]), strict=True):
        graph.terms[3] = np.append(UNIT, own)[graph.terms[3]]
    program, values = schedule_for_cpu(side_by_side(graphs)), values.astype(precision)
    return _Prepared(program, values, constants_on_cpu(program, values, (block.seq_len, block.d_token)))


def _n_threads() -> int:
    """As many as PyTorch has been given, or else as the environment allows."""
    if get_num_threads := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return get_num_threads()
    given = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() else config.NUMBA_NUM_THREADS
