"""A function as stages, each a constant plus a sum of products of hinges.

Variables are numbered: first the l * d inputs, token by token, then the output of each stage. A stage
reads inputs and earlier stages, and the last stage is the function's value.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Hinge(NamedTuple):
    """max(sign * (variable - knot), 0)."""

    variable: int
    sign: int
    knot: float


@dataclass(frozen=True)
class Variable:
    """A variable as it is, of either sign."""

    index: int


@dataclass(frozen=True)
class Parent:
    """An earlier term of the same stage that has a hinge, without its coefficient."""

    index: int


class Term(NamedTuple):
    """coefficient * base * hinge, where None stands for 1. Without a hinge, the base is a `Variable`.

    A longer product extends its parent by one hinge, so any term needs only one head and one slot.
    """

    base: Variable | Parent | None
    hinge: Hinge | None
    coefficient: float = 0.0


@dataclass(frozen=True)
class Stage:
    constant: float
    terms: tuple[Term, ...] = ()

    @cached_property
    def depths(self) -> list[int]:
        """The number of factors in each term."""
        depths: list[int] = []
        for base, hinge, _ in self.terms:
            below = depths[base.index] if isinstance(base, Parent) else int(base is not None)
            depths.append(below + (hinge is not None))
        return depths

    @cached_property
    def hinges(self) -> list[Hinge]:
        return [term.hinge for term in self.terms if term.hinge]

    @property
    def depth(self) -> int:
        return max(self.depths, default=1)

    @property
    def n_first_hinges(self) -> int:
        return sum(term.base is None for term in self.terms)


@dataclass(frozen=True)
class Composition:
    seq_len: int
    d_token: int
    stages: tuple[Stage, ...]

    @property
    def n_inputs(self) -> int:
        return self.seq_len * self.d_token

    @property
    def n_terms(self) -> int:
        return sum(len(stage.terms) for stage in self.stages)

    def with_term(self, index: int, term: Term) -> "Composition":
        stage = Stage(self.stages[index].constant, (*self.stages[index].terms, term))
        return replace(self, stages=(*self.stages[:index], stage, *self.stages[index + 1 :]))

    def with_outer_stage(self, centre: float) -> "Composition":
        """The same function as centre + g, where g is the present last stage less `centre`."""
        *earlier, last = self.stages
        identity = Term(Variable(self.n_inputs + len(earlier)), None, 1.0)
        return replace(self, stages=(*earlier, Stage(last.constant - centre, last.terms), Stage(centre, (identity,))))

    def parameters(self) -> Float[np.ndarray, " parameter"]:
        """For each stage in turn: its constant, its coefficients, its knots."""
        numbers = []
        for stage in self.stages:
            numbers += [stage.constant, *(term.coefficient for term in stage.terms)]
            numbers += [hinge.knot for hinge in stage.hinges]
        return np.array(numbers, dtype=np.float64)

    def knot_variables(self) -> list[int | None]:
        """For each parameter, the variable of which it is a knot, if it is one."""
        variables: list[int | None] = []
        for stage in self.stages:
            variables += [None] * (1 + len(stage.terms)) + [hinge.variable for hinge in stage.hinges]
        return variables

    def with_parameters(self, parameters: Float[np.ndarray, " parameter"]) -> "Composition":
        numbers = iter(parameters.tolist())
        stages = []
        for stage in self.stages:
            constant, coefficients = next(numbers), [next(numbers) for _ in stage.terms]
            terms = tuple(
                Term(base, hinge and Hinge(hinge.variable, hinge.sign, next(numbers)), coefficient)
                for (base, hinge, _), coefficient in zip(stage.terms, coefficients, strict=True)
            )
            stages.append(Stage(constant, terms))
        return replace(self, stages=tuple(stages))
