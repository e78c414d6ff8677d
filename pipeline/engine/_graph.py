"""The instruction set, and computations written in it.

A node is one number at each position of each sample: a column of the residual stream, a query, a hidden
unit, or the adjoint of one of these. It has a kind, a time, a `base` and a `guide` node, and any number of
terms. A term names a `left` node, and a `weight` or a `right` node or both. With sums over the terms, a
node holds at position i:

    SUM     base[i] + sum(weight * left[i])
    RELU    the same, or 0 where that is negative
    GATE    the same, or 0 unless guide[i] > 0
    MATCH   the first position j with the highest sum(left[i] * right[j])
    PICK    base[i] + sum(left[i] * right[guide[i]])
    SPREAD  sum(left[j] * right[j]), summed over the positions j with guide[j] = i
    DOT     nothing; each term adds left . right to the gradient of its weight

A term of SUM, RELU, GATE or DOT may name a `position`, and then counts there alone. That is how a weight on a
one-hot, or one of the readout, costs the same however long the sequence is.

The set is closed under differentiation, so a backward pass is one more graph for the same kernels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

SUM, RELU, GATE, MATCH, PICK, SPREAD, DOT = range(7)
GIVEN = -1  # the kind of the first nodes, which a kernel fills before it starts

# The given nodes: zeros, ones, the position, and then the inputs.
ZERO, ONE, POSITION, FIRST_INPUT = range(4)

UNIT = 0  # the weight that is always 1; the weights of `SparseWeights.values` count from 1
EVERYWHERE = 2**31 - 1  # the position of a term that counts at all of them; it sorts last

# Up to this length, comparing all positions in vector registers is faster than any way around it.
LONGEST_SHORT = 16


class Graph(NamedTuple):
    """Every node comes later in time than those that it reads. The given nodes have time 0."""

    nodes: Int[np.ndarray, "4 node"]  # time, kind, base, guide
    terms: Int[np.ndarray, "5 term"]  # node, left, right, weight, position
    inputs: Int[np.ndarray, " input"]
    outputs: Int[np.ndarray, " output"]
    seq_len: int


def table(*fields: np.ndarray | int) -> Int[np.ndarray, "field item"]:
    """Nodes or terms, from their fields. A single number holds for all of them."""
    stacked = np.empty((len(fields), np.broadcast(*fields).size), np.int64)
    for row, field in zip(stacked, fields, strict=True):
        row[:] = field
    return stacked


def terms_of(
    node: np.ndarray | int,
    left: np.ndarray | int,
    right: np.ndarray | int = ONE,
    weight: np.ndarray | int = UNIT,
    position: np.ndarray | int = EVERYWHERE,
) -> Int[np.ndarray, "5 term"]:
    return table(node, left, right, weight, position)


def side_by_side(graphs: Sequence[Graph]) -> Graph:
    """One graph with the outputs of all these, which have the same given nodes and the same weights."""
    n_given = FIRST_INPUT + len(graphs[0].inputs)
    nodes, terms, outputs = [graphs[0].nodes[:, :n_given]], [], []
    for graph in graphs:
        moved = np.arange(graph.nodes.shape[1])
        moved[n_given:] += sum(some.shape[1] for some in nodes) - n_given
        nodes.append(np.vstack([graph.nodes[:2], moved[graph.nodes[2:]]])[:, n_given:])
        terms.append(np.vstack([moved[graph.terms[:3]], graph.terms[3:]]))
        outputs.append(moved[graph.outputs])
    return graphs[0]._replace(nodes=np.hstack(nodes), terms=np.hstack(terms), outputs=np.concatenate(outputs))
