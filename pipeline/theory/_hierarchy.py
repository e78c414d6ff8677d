"""Hierarchical composition models, Definition 2."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pipeline.core import Tokens
from pipeline.theory._constraint import Constraint


class Input(NamedTuple):
    """x[token, column], counted from 0."""

    token: int
    column: int

    def __call__(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        return x[:, self.token, self.column]


@dataclass(frozen=True, eq=False)
class Node:
    """A function of smoothness p on [-1, 1]^K, with values in [-1, 1], applied to inputs and to other nodes."""

    function: Callable[..., np.ndarray]
    smoothness: float
    arguments: tuple["Node | Input", ...]

    def __call__(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        values: dict[Node, np.ndarray] = {}
        for node in self.nodes():
            values[node] = node.function(*(values[a] if isinstance(a, Node) else a(x) for a in node.arguments))
        return values[self]

    def nodes(self) -> list["Node"]:
        """Each once, and after its arguments. The last is this one."""
        ordered: dict[Node, None] = {}

        def visit(node: Node) -> None:
            for argument in node.arguments:
                if isinstance(argument, Node) and argument not in ordered:
                    visit(argument)
            ordered[node] = None

        visit(self)
        return list(ordered)

    @property
    def inputs(self) -> list[Input]:
        return list(dict.fromkeys(a for node in self.nodes() for a in node.arguments if isinstance(a, Input)))

    @property
    def constraint(self) -> Constraint:
        nodes = self.nodes()
        return Constraint(tuple(sorted({(node.smoothness, len(node.arguments)) for node in nodes})), len(nodes))
