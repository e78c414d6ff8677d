"""Reverse-mode differentiation, from a graph to a graph.

Each adjoint is a sum over the readers of its node. Nothing is ever added into a node from outside, so
the GPU needs no atomics, and the order of every sum is fixed.
"""

import numpy as np

from pipeline.engine._graph import DOT, GATE, GIVEN, MATCH, PICK, RELU, SPREAD, SUM, UNIT, ZERO, Graph, table, terms_of


def differentiate(graph: Graph, *, by_inputs: bool) -> Graph:
    """The forward pass followed by the backward pass. As in PyTorch, the winner of a MATCH is held fixed.

    The output's adjoint becomes one more input. The outputs are the adjoints of the other inputs, if asked for.
    The adjoint of a RELU or a GATE is that of its sum, which is what its terms need.
    """
    (time, kind, base, guide), (node, left, right, weight, position) = graph.nodes, graph.terms
    # The new nodes: the given ones, the new input, the rest of the forward pass, the adjoints, the DOTs.
    upstream, count = int(np.count_nonzero(kind == GIVEN)), len(time)
    primal = np.arange(count) + (np.arange(count) >= upstream)
    adjoint = count + 1 + np.arange(count)
    adjoint_time = 2 * (2 * time.max() - time) + 1

    adjoint_kind = np.where((kind == RELU) | (kind == GATE), GATE, SUM)
    adjoint_guide = np.where(kind == RELU, primal, primal[guide])
    # The factors of a PICK are private to one head, so all their readers have the same guide.
    picks = kind[node] == PICK
    for factor, transposed in ((left[picks], PICK), (right[picks], SPREAD)):
        adjoint_kind[factor], adjoint_guide[factor] = transposed, primal[guide[node[picks]]]

    linear, based, learnt = ~picks & (kind[node] != MATCH), np.flatnonzero(base != ZERO), weight != UNIT
    dot_times, dot = np.unique(adjoint_time[node[learnt]] + 1, return_inverse=True)
    nodes = [
        np.insert(table(time, kind, primal[base], primal[guide]), upstream, [0, GIVEN, ZERO, ZERO], axis=1),
        table(adjoint_time, adjoint_kind, ZERO, adjoint_guide),
        table(dot_times, DOT, ZERO, ZERO),
    ]
    terms = [
        terms_of(primal[node], primal[left], primal[right], weight, position),
        terms_of(adjoint[graph.outputs], upstream),
        terms_of(adjoint[base[based]], adjoint[based]),
        terms_of(adjoint[left[linear]], adjoint[node[linear]], weight=weight[linear], position=position[linear]),
        terms_of(adjoint[left[picks]], adjoint[node[picks]], primal[right[picks]]),
        terms_of(adjoint[right[picks]], adjoint[node[picks]], primal[left[picks]]),
        terms_of(adjoint[-1] + 1 + dot, adjoint[node[learnt]], primal[left[learnt]], weight[learnt], position[learnt]),
    ]
    outputs = adjoint[graph.inputs if by_inputs else graph.inputs[:0]]
    return Graph(np.hstack(nodes), np.hstack(terms), np.append(graph.inputs, upstream), outputs, graph.seq_len)
