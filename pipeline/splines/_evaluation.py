from functools import cached_property

import numpy as np
from jaxtyping import Float

from pipeline.splines._model import Composition, Hinge, Parent, Term, Variable

Values = Float[np.ndarray, " sample"]


class Evaluation:
    """A composition at some inputs: every intermediate value and, when asked for, the derivatives."""

    def __init__(self, model: Composition, inputs: Float[np.ndarray, "input sample"]) -> None:
        self.model = model
        self.inputs = inputs
        self.variables: list[Values] = list(inputs)
        self.terms: list[np.ndarray] = []
        for index, stage in enumerate(model.stages):
            self.terms.append(rows := np.empty((len(stage.terms), inputs.shape[1])))
            for row, term in zip(rows, stage.terms, strict=True):
                row[:] = self.term(index, term)
            self.variables.append(stage.constant + np.array([term.coefficient for term in stage.terms]) @ rows)

    @property
    def output(self) -> Values:
        return self.variables[-1]

    def term(self, stage: int, term: Term) -> Values:
        """A term's value without its coefficient. It need not be part of the stage."""
        if term.hinge is None:
            return self.base(stage, term.base)
        hinge = self._hinge(term.hinge)
        return hinge if term.base is None else np.multiply(hinge, self.base(stage, term.base), out=hinge)

    def base(self, stage: int, base: Variable | Parent | None) -> Values:
        if base is None:
            return np.ones(self.inputs.shape[1])
        return self.terms[stage][base.index] if isinstance(base, Parent) else self.variables[base.index]

    def _hinge(self, hinge: Hinge) -> Values:
        variable = self.variables[hinge.variable]
        difference = variable - hinge.knot if hinge.sign > 0 else hinge.knot - variable
        return np.maximum(difference, 0, out=difference)

    @cached_property
    def jacobian(self) -> Float[np.ndarray, "parameter sample"]:
        """The output's derivative with respect to each of the model's parameters."""
        jacobian = np.zeros((len(self.model.parameters()), len(self.output)))
        blocks = np.split(jacobian, self._first_parameters[1:])
        # A stage's constant has the same derivative as the stage itself, so those rows collect the adjoints.
        adjoints = {self.model.n_inputs + index: block[0] for index, block in enumerate(blocks)}
        blocks[-1][0] = 1
        for index in reversed(range(len(blocks))):
            self._differentiate(index, blocks[index], adjoints)
        return jacobian

    def sensitivity(self, stage: int) -> Values:
        """The output's derivative with respect to a stage."""
        return self.jacobian[self._first_parameters[stage]]

    @cached_property
    def _first_parameters(self) -> np.ndarray:
        return np.cumsum([0] + [1 + len(stage.terms) + len(stage.hinges) for stage in self.model.stages[:-1]])

    def _differentiate(self, index: int, block: np.ndarray, adjoints: dict[int, Values]) -> None:
        """Fill one stage's rows of the Jacobian, and pass its adjoint on to the stages it reads."""
        terms = self.model.stages[index].terms
        np.multiply(self.terms[index], block[0], out=block[1 : 1 + len(terms)])
        knot_rows = iter(block[::-1])
        from_children: dict[int, Values] = {}
        for place, (base, hinge, coefficient) in reversed(list(enumerate(terms))):
            adjoint = coefficient * block[0]
            if place in from_children:
                adjoint += from_children[place]
            if hinge:
                factor, row = self._hinge(hinge), next(knot_rows)
                np.multiply(adjoint, factor > 0, out=row)
                row *= -hinge.sign if base is None else -hinge.sign * self.base(index, base)
                if hinge.variable in adjoints:
                    adjoints[hinge.variable] -= row
                adjoint *= factor
            if isinstance(base, Parent):
                from_children[base.index] = adjoint + from_children.get(base.index, 0)
            elif base and base.index in adjoints:
                adjoints[base.index] += adjoint
