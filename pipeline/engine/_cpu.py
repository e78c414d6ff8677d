"""Runs a program on the CPU, from NumPy's arrays to NumPy's arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy import ndarray as Array

from pipeline.engine._cpu_kernel import interpret
from pipeline.engine._graph import DOT, LONGEST_SHORT, MATCH, Graph
from pipeline.engine._lanes import LINE_BYTES, VECTOR_BYTES
from pipeline.engine._schedule import Program, schedule

# The batch is cut into shares by its size alone, and each share sums a gradient of its own. So no bit of a
# result depends on the number of threads.
_MOST_SHARES = 32
_LEAST_WORK_FOR_A_THREAD = 2**22  # terms times tokens: a few times what it costs to start one
_LONGEST_IN_STAGES = 64  # beyond this length, the registers of a wide stage no longer stay in the cache


def schedule_for_cpu(graph: Graph) -> Program:
    # A backward pass keeps the whole forward pass in registers, in whatever order it runs.
    return schedule(graph, depth_first=graph.seq_len > _LONGEST_IN_STAGES and DOT not in graph.nodes[1])


def constants_on_cpu(program: Program, values: Array, token_shape: tuple[int, ...]) -> Array:
    """The outputs of the program's prologue, [l, constant]. They hold for as long as the values do."""
    none = np.empty((token_shape[0], 0), values.dtype)
    if program.prologue is None:
        return none
    return run_on_cpu(program.prologue, values, none, np.zeros((1, *token_shape), values.dtype), 1)[0][0]


def run_on_cpu(program: Program, values: Array, constants: Array, x: Array, most_threads: int) -> tuple[Array, Array]:
    """The outputs, [batch, l, output], and the gradient of the values, which is empty in a forward pass."""
    inputs = np.ascontiguousarray(x)
    batch, l, _ = inputs.shape
    weights = np.concatenate([np.ones(1, inputs.dtype), values])
    positions, tile = _tile_shape(program, l, inputs.itemsize)
    n_tiles = -(-batch // tile)
    n_shares = min(max(n_tiles, 1), _MOST_SHARES)
    bounds = np.arange(n_shares + 1) * n_tiles // n_shares * tile
    outputs = np.empty((batch, l, len(program.outputs)), inputs.dtype)
    grads = np.zeros((n_shares, len(weights) if program.has_gradient else 0), inputs.dtype)

    def work(thread: int) -> None:
        first, stop = thread * n_shares // n_threads, (thread + 1) * n_shares // n_threads
        state = _aligned_empty((program.n_registers, positions, tile), inputs.dtype)
        interpret(*program[:4], weights, constants, inputs, outputs, bounds[first : stop + 1], grads[first:stop], state)

    worthwhile = program.terms.shape[1] * batch * l // _LEAST_WORK_FOR_A_THREAD
    if (n_threads := max(1, min(most_threads, n_shares, worthwhile))) == 1:
        work(0)
    else:
        # The threads end with the call. A pool that outlived it would be dead in a forked child.
        with ThreadPoolExecutor(n_threads - 1) as pool:
            others = pool.map(work, range(1, n_threads))
            work(0)
            list(others)
    return outputs, grads.sum(axis=0)[1:]


def _tile_shape(program: Program, seq_len: int, itemsize: int) -> tuple[int, int]:
    """The positions of a register, padded to whole chunks, and its samples."""
    alone = seq_len + -seq_len % (VECTOR_BYTES // itemsize)
    # Much padding is worth its price only if no head is left that compares all pairs of positions.
    if seq_len > LONGEST_SHORT and (4 * alone <= 5 * seq_len or not _compares_all_pairs(program)):
        return alone, 1
    per_chunk = 2 if seq_len <= 2 else 4
    return seq_len + -seq_len % per_chunk, VECTOR_BYTES // per_chunk // itemsize


def _compares_all_pairs(program: Program) -> bool:
    kind, first, _ = program.stages.T
    longest = program.instructions[first[kind == MATCH]]
    return bool((longest[:, 4] - longest[:, 3] > 1).any())


def _aligned_empty(shape: tuple[int, int, int], dtype: np.dtype) -> Array:
    memory = np.empty(shape[0] * shape[1] * shape[2] * dtype.itemsize + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % LINE_BYTES)
