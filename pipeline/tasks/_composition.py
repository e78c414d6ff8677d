"""A hierarchical composition as a config writes it: a tree of components, each of a stated smoothness."""

import math
from collections.abc import Callable, Hashable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from pipeline.schema import Schema
from pipeline.tasks._series import AMPLITUDE, MAX_ORDER, Series
from pipeline.tasks._synthetic import (
    Draws,
    HierarchicalTask,
    Position,
    Smoothness,
    mention_draws,
    refuse_outside,
    spell,
)
from pipeline.theory import Constraint, Input, Node

MAX_COMPONENTS = 32
MAX_LEVEL = 12
MAX_ARGUMENTS = 10

_SMOOTH: dict[str, Callable[..., Any]] = {
    "mean": lambda *t: sum(t) / len(t),
    "product": lambda *t: math.prod(t),
    "sine": lambda *t: np.sin(np.pi * sum(t) / len(t)),
}
_LEGEND = {
    "rough": f"each rough function is a cosine series with signs of its own, and of largest size {2 * AMPLITUDE}",
    "sine": "sine(...) is sin(π mean(...))",
}


class Component(Schema):
    """A function from [-1, 1]^K to [-1, 1], of leaves and of other components. Equal components are one function.

    A subclass says what a leaf is.
    """

    kind: Literal["rough", "mean", "product", "sine"] = "rough"
    """What it computes of its arguments."""
    smoothness: Annotated[Smoothness, Field(alias="p")]
    """Its smoothness."""
    of: tuple[Any, ...]

    @model_validator(mode="after")
    def _refuse_unfit_arguments(self) -> Self:
        if not self.of:
            raise ValueError("`of` is empty; list at least one argument")
        if self.kind == "rough" and len(self.of) > MAX_ORDER:
            raise ValueError(
                f"a rough component has {len(self.of)} arguments; give at most {MAX_ORDER}, "
                "or join some in a component of their own"
            )
        if self.kind == "rough" and len(set(self.of)) < len(self.of):
            raise ValueError("a rough component has the same argument twice; give different ones")
        return self

    def components(self) -> list["Component"]:
        """Each once, and after its arguments."""
        inner = [part for argument in self.of if isinstance(argument, Component) for part in argument.components()]
        return list(dict.fromkeys([*inner, self]))

    def leaves(self) -> list[Any]:
        return list(dict.fromkeys(leaf for argument in self.of for leaf in _leaves(argument)))

    @property
    def level(self) -> int:
        return 1 + max(argument.level if isinstance(argument, Component) else 0 for argument in self.of)

    @property
    def constraint(self) -> Constraint:
        parts = self.components()
        return Constraint(tuple(sorted({(part.smoothness, len(part.of)) for part in parts})), len(parts))

    @property
    def exact(self) -> bool:
        """Whether the slowest pair belongs to a component that is surely as hard as that pair."""
        parts = self.components()
        # Below p = 1 a component makes its arguments rougher than their own pairs say.
        if any(part.smoothness < 1 and part.level > 1 for part in parts):
            return False
        hard = [part for part in parts if part.kind == "rough" and part._has_independent_arguments]
        slowest = self.constraint.growth_exponent
        return any(
            math.isclose(Constraint(((part.smoothness, len(part.of)),)).growth_exponent, slowest) for part in hard
        )

    @property
    def _has_independent_arguments(self) -> bool:
        return sum(len(_leaves(argument)) for argument in self.of) == len(self.leaves())

    def hierarchy(self, place: Callable[[Any], Input], function: int) -> Node:
        """m = (1 + g)/2, where g is this component. `function` numbers the draw of the rough components' signs."""
        parts = self.components()
        rough = [part for part in parts if part.kind == "rough"]
        nodes: dict[Hashable, Node | Input] = {leaf: place(leaf) for leaf in self.leaves()}
        for part in parts:
            g = _SMOOTH.get(part.kind) or _doubled(Series(part.smoothness, len(part.of), function, rough.index(part)))
            arguments = tuple(nodes[argument] for argument in part.of)
            nodes[part] = node = Node(_as_probability(g) if part is self else g, part.smoothness, arguments)
        return node

    def formula(self, spell: Callable[[Any], str]) -> str:
        parts = self.components()
        names: dict[Hashable, str] = {leaf: spell(leaf) for leaf in self.leaves()}
        names |= {part: f"g{number}" for number, part in enumerate(parts, 1)}
        lines = [
            f"{names[part]} = {part.kind}({', '.join(names[argument] for argument in part.of)}) "
            f"with p = {part.smoothness:g}"
            for part in reversed(parts)
        ]
        legend = [text for kind, text in _LEGEND.items() if any(part.kind == kind for part in parts)]
        return "; ".join([f"m = (1 + {names[self]})/2", *lines, *legend])

    def describe(self) -> str:
        return f"composition of level {self.level} with (p, K) = {self.constraint}"


def _leaves(argument: Any) -> list[Any]:
    return argument.leaves() if isinstance(argument, Component) else [argument]


def _doubled(series: Series) -> Callable[..., np.ndarray]:
    return lambda *t: 2 * series(*t)


def _as_probability(g: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda *t: (1 + g(*t)) / 2


def tag(given: Any) -> str:
    return "<component>" if isinstance(given, dict | Component) else "<leaf>"


def refuse_large_trees(given: Any) -> Any:
    """Done before all else: with YAML's aliases, a few lines can hold a vast tree or an endless one."""
    pending, count = [(given, 1)], 0
    while pending:
        component, level = pending.pop()
        if not isinstance(component, dict):
            continue
        count += 1
        if level > MAX_LEVEL:
            raise ValueError(f"components are nested more than {MAX_LEVEL} deep; use fewer levels")
        if count > MAX_COMPONENTS:
            raise ValueError(f"there are more than {MAX_COMPONENTS} components, counting every repeat; use fewer")
        arguments = component.get("of", ())
        if not isinstance(arguments, list | tuple):
            raise ValueError("`of` takes a list; put brackets around the arguments")
        if len(arguments) > MAX_ARGUMENTS:
            raise ValueError(f"a component has {len(arguments)} arguments; give at most {MAX_ARGUMENTS}")
        pending += [(argument, level + 1) for argument in arguments]
    return given


class InputComponent(Component):
    of: tuple[
        Annotated[
            Annotated[Position, Tag("<leaf>")] | Annotated["InputComponent", Tag("<component>")], Discriminator(tag)
        ],
        ...,
    ]
    """Its arguments: inputs as `[token, column]`, or further components."""


class CompositionTask(HierarchicalTask):
    """Functions of functions, as in the paper's Definition 2."""

    kind: Literal["composition"]
    tree: Annotated[InputComponent, BeforeValidator(refuse_large_trees)]
    """The outermost component."""
    draws: Draws | None = None
    """How many such functions there are, which differ in their random signs. The seeds take them in turn. By default 1.
    """

    @model_validator(mode="after")
    def _refuse_inputs_that_do_not_fit(self) -> Self:
        refuse_outside(self.tree.leaves(), self.seq_len, self.d_token)
        return self

    @property
    def exact(self) -> bool:
        return self.tree.exact

    def hierarchy(self, n_samples: int, replicate: int) -> Node:
        return self.tree.hierarchy(Input._make, replicate % self.n_draws)

    def describe(self) -> str:
        return f"A {self.tree.describe()}{mention_draws(self.n_draws)}"

    def formula(self) -> str:
        return self.tree.formula(spell)
