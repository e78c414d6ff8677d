"""Hierarchical composition models of any level."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from pipeline.tasks._components import Component, refuse_large_trees, tag
from pipeline.tasks._synthetic import Draws, HierarchicalTask, Position, mention_draws, refuse_outside, spell
from pipeline.theory import Input, Node


class InputComponent(Component):
    of: tuple[
        Annotated[
            Annotated[Position, Tag("<leaf>")] | Annotated["InputComponent", Tag("<component>")], Discriminator(tag)
        ],
        ...,
    ]


class CompositionTask(HierarchicalTask):
    kind: Literal["composition"]
    tree: Annotated[InputComponent, BeforeValidator(refuse_large_trees)]
    draws: Draws | None = None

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
