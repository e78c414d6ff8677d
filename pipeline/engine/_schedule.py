"""From a graph to a flat program: drop what is zero or unread, sort the rest into stages, and assign registers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int32
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.engine._graph import DOT, GIVEN, ZERO, Graph


class Program(NamedTuple):
    """Nodes have become instructions, and name registers. The given nodes keep their numbers.

    The instructions of a stage are of one kind, and none writes a register that the stage uses otherwise,
    so they can run in any order or all at once. They are sorted by their number of terms, longest first.
    """

    stages: Int32[Array, "stage 3"]  # kind, first instruction, end of instructions
    instructions: Int32[Array, "instruction 5"]  # result, base, guide, first term, end of terms
    terms: Int32[Array, "3 term"]  # left, right, weight
    outputs: Int32[Array, " output"]
    n_registers: int
    has_gradient: bool


def schedule(graph: Graph) -> Program:
    nodes, terms = graph.nodes.copy(), graph.terms
    time, kind, _, _ = nodes
    by_time = np.argsort(time, kind="stable")
    terms, start, stop = _group_by_node(terms, len(time))
    outputs = _drop_zeros(nodes, terms, start, stop, by_time)[graph.outputs]

    needed = _needed(nodes, terms, start, stop, by_time, outputs)
    order = np.flatnonzero(needed & (kind != GIVEN))
    order = order[np.lexsort((start[order] - stop[order], kind[order], time[order]))]
    first = np.flatnonzero(np.diff(time[order], prepend=-1) | np.diff(kind[order], prepend=-1))
    stages = np.stack([kind[order[first]], first, np.append(first, len(order))[1:]], axis=1).astype(np.int32)

    n_given = np.count_nonzero(kind == GIVEN)
    register = _allocate(nodes, terms, start, stop, order, stages, outputs, n_given)
    instructions, terms = _emit(nodes, terms, start, stop, order, register)
    return Program(stages, instructions, terms, register[outputs], int(register.max()) + 1, DOT in kind)


@cached_kernel()
def _group_by_node(terms: Array, n_nodes: int) -> tuple[Array, Array, Array]:
    """Left, right and weight of the terms, and the range of them that each node has. A counting sort."""
    start = np.zeros(n_nodes + 1, np.int64)
    for node in terms[0]:
        start[node + 1] += 1
    for node in range(n_nodes):
        start[node + 1] += start[node]
    grouped, stop = np.empty((3, terms.shape[1]), np.int32), start[:-1].copy()
    for term, node in enumerate(terms[0]):
        for field in range(3):
            grouped[field, stop[node]] = terms[field + 1, term]
        stop[node] += 1
    return grouped, start[:-1], stop


@cached_kernel()
def _drop_zeros(nodes: Array, terms: Array, start: Array, stop: Array, by_time: Array) -> Array:
    """Remove, in place, the terms that are zero for all inputs and values. A node left with none is its base.

    Returns what stands for each node now.
    """
    kind, base, guide = nodes[1], nodes[2], nodes[3]
    alias = np.empty(len(kind), np.int64)
    for node in by_time:
        alias[node] = node
        kept = start[node]
        for term in range(start[node], stop[node]):
            left, right = alias[terms[0, term]], alias[terms[1, term]]
            if left != ZERO and right != ZERO:
                terms[0, kept], terms[1, kept], terms[2, kept] = left, right, terms[2, term]
                kept += 1
        base[node], guide[node], stop[node] = alias[base[node]], alias[guide[node]], kept
        if kept == start[node] and kind[node] != GIVEN:
            alias[node] = base[node]
    return alias


@cached_kernel()
def _needed(nodes: Array, terms: Array, start: Array, stop: Array, by_time: Array, outputs: Array) -> Array:
    """Whether each node reaches an output or a gradient."""
    kind, base, guide = nodes[1], nodes[2], nodes[3]
    needed = np.zeros(len(kind), np.bool_)
    for node in outputs:
        needed[node] = True
    for node in by_time[::-1]:
        if needed[node] or (kind[node] == DOT and stop[node] > start[node]):
            needed[node] = needed[base[node]] = needed[guide[node]] = True
            for term in range(start[node], stop[node]):
                needed[terms[0, term]] = needed[terms[1, term]] = True
    return needed


@cached_kernel()
def _allocate(
    nodes: Array, terms: Array, start: Array, stop: Array, order: Array, stages: Array, outputs: Array, n_given: int
) -> Array:
    """A register for each node, from its own stage to that of its last reader. Reuse keeps the state in the cache.

    Going backwards, a node takes a register when it is first read, and returns it once its own stage is done.
    """
    base, guide = nodes[2], nodes[3]
    register = np.full(len(base), -1, np.int32)
    free = np.arange(len(base) - 1, -1, -1)  # a stack, so that the register last used is the next
    n_free = len(free)

    def take(node: int, n_free: int) -> int:
        if register[node] >= 0:
            return n_free
        register[node] = free[n_free - 1]
        return n_free - 1

    for node in range(n_given):
        n_free = take(node, n_free)
    for node in outputs:
        n_free = take(node, n_free)
    for stage in range(len(stages) - 1, -1, -1):
        members = order[stages[stage, 1] : stages[stage, 2]]
        for node in members:
            n_free = take(node, take(base[node], take(guide[node], n_free)))
            for term in range(start[node], stop[node]):
                n_free = take(terms[0, term], take(terms[1, term], n_free))
        for node in members:
            free[n_free] = register[node]
            n_free += 1
    return register


@cached_kernel()
def _emit(nodes: Array, terms: Array, start: Array, stop: Array, order: Array, register: Array) -> tuple[Array, Array]:
    base, guide = nodes[2], nodes[3]
    n_terms = 0
    for node in order:
        n_terms += stop[node] - start[node]
    instructions, emitted = np.empty((len(order), 5), np.int32), np.empty((3, n_terms), np.int32)
    end = 0
    for step, node in enumerate(order):
        row = instructions[step]
        row[0], row[1], row[2], row[3] = register[node], register[base[node]], register[guide[node]], end
        for term in range(start[node], stop[node]):
            emitted[0, end], emitted[1, end] = register[terms[0, term]], register[terms[1, term]]
            emitted[2, end] = terms[2, term]
            end += 1
        row[4] = end
    return instructions, emitted
