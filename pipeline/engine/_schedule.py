"""From a graph to a flat program: set apart what needs no input, put the rest in order, and assign registers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int32
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.engine._graph import DOT, GATE, GIVEN, LONGEST_SHORT, SUM, ZERO, Graph, table
from pipeline.engine._simplify import Grouped, constants, needed, simplify

# Going depth first, a sum of many terms adds up what is ready after every so many instructions.
_MOST_TERMS_AT_ONCE = 32
_INSTRUCTIONS_BETWEEN_PARTS = 64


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
    done = np.zeros(len(graph.start), np.bool_)
    done[given] = True
    graph, order = _with_sums_in_parts(graph, _walk(*graph, done, results))
    return graph, order, np.arange(len(order))


def _with_sums_in_parts(graph: Grouped, order: Array) -> tuple[Grouped, Array]:
    """Each part is the base of the next, and runs soon after its operands, which then give up their registers."""
    nodes, terms, start, stop = graph
    (_, kind, base, _), rank = nodes, np.zeros(len(start), np.int64)
    rank[order] = np.arange(len(order))
    long = np.sort(order[(kind[order] <= GATE) & ((stop - start)[order] > _MOST_TERMS_AT_ONCE)])
    if not len(long):
        return graph, order
    owner, term = np.repeat(long, (stop - start)[long]), np.concatenate([np.arange(start[n], stop[n]) for n in long])
    turn = np.maximum(rank[terms[0, term]], rank[base[owner]]) // _INSTRUCTIONS_BETWEEN_PARTS
    by_turn = np.lexsort((turn, owner))
    terms[:, term], turn = terms[:, term[by_turn]], turn[by_turn]

    # The last term of each part, but for a sum's last part, which stays the node that it was.
    last = np.flatnonzero((np.diff(turn) != 0) & (np.diff(owner) == 0))
    parts = np.empty((3, len(last)), np.int64)
    for part, (node, end) in enumerate(zip(owner[last], term[last] + 1, strict=True)):
        parts[:, part] = base[node], start[node], end
        base[node], start[node] = len(start) + part, end
    nodes = np.hstack([nodes, table(0, SUM, parts[0], ZERO)])
    order = np.insert(order, (turn[last] + 1) * _INSTRUCTIONS_BETWEEN_PARTS, len(start) + np.arange(len(last)))
    return Grouped(nodes, terms, np.append(start, parts[1]), np.append(stop, parts[2])), order


def _program(graph: Grouped, order: Array, first: Array, given: Array, outputs: Array) -> Program:
    stages = np.stack([graph.nodes[1, order[first]], first, np.append(first, len(order))[1:]], axis=1).astype(np.int32)
    register = _allocate(*graph, order, stages, np.append(given, outputs))
    instructions, terms = _emit(*graph, order, register)
    return Program(stages, instructions, terms, register[outputs], int(register.max()) + 1, False)


@cached_kernel()
def _walk(nodes: Array, terms: Array, start: Array, stop: Array, done: Array, results: Array) -> Array:
    """The nodes that are not done and that the results need, each as soon as all that it reads has come."""
    base, guide, next_term = nodes[2], nodes[3], start.copy()
    order, path = np.empty(len(done), np.int64), np.empty(len(done), np.int64)
    count = 0
    for result in results:
        path[0], depth = result, 0
        while not done[result]:
            node = path[depth]
            operand = guide[node] if done[base[node]] else base[node]
            while done[operand] and next_term[node] < stop[node]:
                term = next_term[node]
                operand = terms[1, term] if done[terms[0, term]] else terms[0, term]
                next_term[node] += done[operand]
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
