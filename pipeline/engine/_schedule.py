"""From a graph to a flat program: set apart what needs no input, put the rest in order, and assign registers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int32
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.engine._graph import DOT, GATE, GIVEN, LONGEST_SHORT, SUM, ZERO, Graph
from pipeline.engine._simplify import Grouped, constants, needed, simplify

_MOST_OPERANDS_WAITING = 8  # for one sum, when going depth first


class Program(NamedTuple):
    """Nodes have become instructions, and name registers. The given nodes keep their numbers.

    The instructions of a stage are of one kind, and none writes a register that the stage uses otherwise,
    so they can run in any order or all at once. They are sorted by their number of terms, longest first.
    """

    stages: Int32[Array, "stage 3"]  # kind, first instruction, end of instructions
    instructions: Int32[Array, "instruction 5"]  # result, base, guide, first term, end of terms
    terms: Int32[Array, "4 term"]  # left, right, weight, position
    outputs: Int32[Array, " output"]
    n_registers: int
    has_gradient: bool
    # Its outputs are the same for all samples, so it runs on one. They fill the registers after the inputs.
    prologue: "Program | None" = None


def schedule(graph: Graph, *, depth_first: bool = False) -> Program:
    """Stages are as wide as they can be, or else, depth first, single instructions that need few registers."""
    grouped, outputs = simplify(graph)
    kind = grouped.nodes[1]
    given, results = np.flatnonzero(kind == GIVEN), np.append(outputs, np.flatnonzero(kind == DOT))
    results = results[(kind[results] != DOT) | (grouped.stop > grouped.start)[results]]
    prologue = None
    if graph.seq_len > LONGEST_SHORT and len(fixed := constants(grouped, results)):
        prologue = _program(*_in_stages(grouped, given, fixed), given, fixed)
        given = np.append(given, fixed)
    program = _program(*(_depth_first if depth_first else _in_stages)(grouped, given, results), given, outputs)
    return program._replace(has_gradient=DOT in kind, prologue=prologue)


def _in_stages(graph: Grouped, given: Array, results: Array) -> tuple[Grouped, Array, Array]:
    """The graph, its nodes in order, and where in that order each stage begins."""
    time, kind, _, _ = graph.nodes
    order = np.flatnonzero(needed(graph, given, results))
    order = order[np.lexsort((graph.start[order] - graph.stop[order], kind[order], time[order]))]
    return graph, order, np.flatnonzero(np.diff(time[order], prepend=-1) | np.diff(kind[order], prepend=-1))


def _depth_first(graph: Grouped, given: Array, results: Array) -> tuple[Grouped, Array, Array]:
    """The same, with each node just before its first reader. The graph gains nodes for parts of long sums."""
    spare = 0, len(graph.start) // _MOST_OPERANDS_WAITING
    graph = Grouped(np.pad(graph.nodes, ((0, 0), spare)), graph.terms, *(np.pad(ends, spare) for ends in graph[2:]))
    done = np.zeros(len(graph.start), np.bool_)
    done[given] = True
    order = _walk(*graph, done, results)
    return graph, order, np.arange(len(order))


def _program(graph: Grouped, order: Array, first: Array, given: Array, outputs: Array) -> Program:
    stages = np.stack([graph.nodes[1, order[first]], first, np.append(first, len(order))[1:]], axis=1).astype(np.int32)
    register = _allocate(*graph, order, stages, np.append(given, outputs))
    instructions, terms = _emit(*graph, order, register)
    return Program(stages, instructions, terms, register[outputs], int(register.max()) + 1, False)


@cached_kernel()
def _walk(nodes: Array, terms: Array, start: Array, stop: Array, done: Array, results: Array) -> Array:
    """The order of `_depth_first`. A sum that has waited for many operands hands them to a spare node, its new base."""
    kind, base, guide = nodes[1], nodes[2], nodes[3]
    next_term, waiting, spare = start.copy(), np.zeros(len(done), np.int64), len(done)
    order, path = np.empty(len(done), np.int64), np.empty(len(done), np.int64)
    count = 0
    for result in results:
        path[0], depth = result, 0
        while not done[result]:
            node = path[depth]
            term, operand = next_term[node], guide[node] if done[base[node]] else base[node]
            if done[operand] and term < stop[node]:
                operand = terms[1, term] if done[terms[0, term]] else terms[0, term]
                if done[operand]:
                    next_term[node] += 1
                    continue
                if waiting[node] == _MOST_OPERANDS_WAITING and kind[node] <= GATE:
                    operand = spare = spare - 1
                    kind[spare], base[spare], guide[spare] = SUM, base[node], ZERO
                    start[spare], stop[spare], next_term[spare] = start[node], term, term
                    base[node], start[node], waiting[node] = spare, term, 0
                else:
                    waiting[node] += 1
            if done[operand]:
                order[count], done[node] = node, True
                count, depth = count + 1, depth - 1
            else:
                path[depth + 1], depth = operand, depth + 1
    return order[:count]


@cached_kernel()
def _allocate(nodes: Array, terms: Array, start: Array, stop: Array, order: Array, stages: Array, kept: Array) -> Array:
    """A register for each node, from its own stage to that of its last reader. Reuse keeps the state in the cache.

    Going backwards, a node takes a register when it is first read, and returns it once its own stage is done.
    Those of `kept` take the first registers, in their order.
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

    for node in kept:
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
    instructions, emitted = np.empty((len(order), 5), np.int32), np.empty((4, n_terms), np.int32)
    end = 0
    for step, node in enumerate(order):
        row = instructions[step]
        row[0], row[1], row[2], row[3] = register[node], register[base[node]], register[guide[node]], end
        for term in range(start[node], stop[node]):
            emitted[0, end], emitted[1, end] = register[terms[0, term]], register[terms[1, term]]
            emitted[2, end], emitted[3, end] = terms[2, term], terms[3, term]
            end += 1
        row[4] = end
    return instructions, emitted
