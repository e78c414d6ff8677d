"""What holds of a graph for all inputs and values: which terms can go, and which nodes need no input."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from numba import njit
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.engine._graph import DOT, EVERYWHERE, GIVEN, MATCH, ONE, PICK, SUM, UNIT, ZERO, Graph

_ODD = 0x2545F4914F6CDD1D  # products with it wrap around, and so mix the bits of a digest


class Grouped(NamedTuple):
    """A graph in which each node has a range of the terms, sorted by position."""

    nodes: Int[Array, "4 node"]  # time, kind, base, guide
    terms: Int[Array, "4 term"]  # left, right, weight, position
    start: Int[Array, " node"]
    stop: Int[Array, " node"]


def simplify(graph: Graph) -> tuple[Grouped, Int[Array, " output"]]:
    """The graph without the terms that change nothing, and the nodes that now stand for its outputs."""
    position = graph.terms[4]
    placed = np.flatnonzero(position != EVERYWHERE)
    by_position = np.append(placed[np.argsort(position[placed], kind="stable")], np.flatnonzero(position == EVERYWHERE))
    grouped = Grouped(graph.nodes.copy(), *_group_by_node(graph.terms, by_position, graph.nodes.shape[1]))
    return grouped, _drop_terms(*grouped, _by_time(grouped))[graph.outputs]


def needed(graph: Grouped, given: Array, results: Array) -> Bool[Array, " node"]:
    """The nodes that must be computed, to get the results from the given ones."""
    wanted, known = np.zeros((2, len(graph.start)), np.bool_)
    wanted[results] = known[given] = True
    _mark_operands(*graph, _by_time(graph), wanted, known)
    return wanted & ~known


def constants(graph: Grouped, results: Array) -> Int[Array, " constant"]:
    """The nodes that depend on position alone, and that a result needs for something that depends on the input.

    A mere multiple of ONE or of a one-hot is left out: it is quicker to write again than to keep.
    """
    (_, kind, base, _), by_time = graph.nodes, _by_time(graph)
    fixed = _ignores_input(*graph, by_time) & (kind != GIVEN)
    single = np.flatnonzero((kind == SUM) & (base == ZERO) & (graph.stop == graph.start + 1))
    fixed[single[graph.terms[0, graph.start[single]] == ONE]] = False
    wanted = np.zeros_like(fixed)
    wanted[results] = True
    _mark_operands(*graph, by_time, wanted, fixed)
    return np.flatnonzero(wanted & fixed)


def _by_time(graph: Grouped) -> Array:
    return np.argsort(graph.nodes[0], kind="stable")


@cached_kernel()
def _group_by_node(terms: Array, order: Array, n_nodes: int) -> tuple[Array, Array, Array]:
    """A counting sort, which keeps `order` within each node."""
    start = np.zeros(n_nodes + 1, np.int64)
    for node in terms[0]:
        start[node + 1] += 1
    for node in range(n_nodes):
        start[node + 1] += start[node]
    grouped, stop = np.empty((4, terms.shape[1]), np.int32), start[:-1].copy()
    for term in order:
        node = terms[0, term]
        for field in range(4):
            grouped[field, stop[node]] = terms[field + 1, term]
        stop[node] += 1
    return grouped, start[:-1], stop


@cached_kernel()
def _drop_terms(nodes: Array, terms: Array, start: Array, stop: Array, by_time: Array) -> Array:
    """Remove, in place, the terms that are zero, and those that add the same to all scores of a MATCH.

    A node left with none is its base, and one that copies or repeats another is that one.
    Returns what stands for each node now.
    """
    kind, base, guide = nodes[1], nodes[2], nodes[3]
    alias = np.arange(len(kind))
    uniform = np.zeros(len(kind), np.bool_)  # the same at all positions of a sample
    uniform[ZERO] = uniform[ONE] = True
    seen = np.zeros((2, 2 * len(kind)), np.int64)
    for node in by_time:
        if kind[node] == GIVEN:
            continue
        base[node], guide[node], first = alias[base[node]], alias[guide[node]], start[node]
        kept, same = first, kind[node] <= PICK and uniform[base[node]] and uniform[guide[node]]
        for term in range(first, stop[node]):
            left, right, weight, position = alias[terms[0, term]], alias[terms[1, term]], terms[2, term], terms[3, term]
            if left != ZERO and right != ZERO and not (kind[node] == MATCH and uniform[right]):
                terms[0, kept], terms[1, kept], terms[2, kept], terms[3, kept] = left, right, weight, position
                kept, same = kept + 1, same and uniform[left] and position == EVERYWHERE
        stop[node], uniform[node] = kept, same
        is_copy = kept == first + 1 and base[node] == ZERO and (kind[node] == SUM or kind[node] == PICK)
        if kept == first:
            alias[node] = base[node]
        elif is_copy and terms[1, first] == ONE and terms[2, first] == UNIT and terms[3, first] == EVERYWHERE:
            alias[node] = terms[0, first]
        elif kind[node] != DOT:
            alias[node] = _first_like(node, nodes, terms, start, stop, seen)
    return alias


@njit
def _first_like(node: int, nodes: Array, terms: Array, start: Array, stop: Array, seen: Array) -> int:
    """The first node that computes the same. `seen` is a hash table of nodes and their digests, and gains a new one."""
    digest = _digest(0, nodes[1, node], nodes[2, node], nodes[3, node])
    for term in range(start[node], stop[node]):
        digest += _digest(terms[0, term], terms[1, term], terms[2, term], terms[3, term])
    slot = digest % seen.shape[1]
    while seen[0, slot] != ZERO:
        other = seen[0, slot]
        if seen[1, slot] == digest and _are_alike(node, other, nodes, terms, start, stop):
            return other
        slot = (slot + 1) % seen.shape[1]
    seen[0, slot], seen[1, slot] = node, digest
    return node


@njit(inline="always")
def _digest(a: int, b: int, c: int, d: int) -> int:
    mixed = (((a * _ODD + b) * _ODD + c) * _ODD + d) * _ODD
    return (mixed ^ (mixed >> 29)) * _ODD


@njit
def _are_alike(node: int, other: int, nodes: Array, terms: Array, start: Array, stop: Array) -> bool:
    """Whether they differ only in time and in the order of their terms."""
    count = stop[node] - start[node]
    if count != stop[other] - start[other] or not _same_columns(nodes, node, other, 1):
        return False
    paired = np.zeros(count, np.bool_)
    for own in range(count):
        for step in range(count):
            theirs = (own + step) % count
            if not paired[theirs] and _same_columns(terms, start[node] + own, start[other] + theirs, 0):
                paired[theirs] = True
                break
        else:
            return False
    return True


@njit(inline="always")
def _same_columns(fields: Array, one: int, other: int, first_field: int) -> bool:
    same = True
    for field in range(first_field, 4):
        same &= fields[field, one] == fields[field, other]
    return same


@cached_kernel()
def _ignores_input(nodes: Array, terms: Array, start: Array, stop: Array, by_time: Array) -> Array:
    kind, base, guide = nodes[1], nodes[2], nodes[3]
    fixed = np.zeros(len(kind), np.bool_)
    fixed[ZERO] = fixed[ONE] = True
    for node in by_time:
        if kind[node] != GIVEN and kind[node] != DOT:
            fixed[node] = fixed[base[node]] and fixed[guide[node]]
            for term in range(start[node], stop[node]):
                fixed[node] &= fixed[terms[0, term]] and fixed[terms[1, term]]
    return fixed


@cached_kernel()
def _mark_operands(
    nodes: Array, terms: Array, start: Array, stop: Array, by_time: Array, wanted: Array, known: Array
) -> None:
    """Whatever a wanted node reads is wanted too, unless that node is known."""
    base, guide = nodes[2], nodes[3]
    for node in by_time[::-1]:
        if wanted[node] and not known[node]:
            wanted[base[node]] = wanted[guide[node]] = True
            for term in range(start[node], stop[node]):
                wanted[terms[0, term]] = wanted[terms[1, term]] = True
