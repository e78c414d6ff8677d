"""A composition's values and derivatives at many inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pipeline.splines import _kernels
from pipeline.splines._model import LINE, STEP, Composition, Factor, Product, Stage, summed

Inputs = Float[np.ndarray, "input sample"]
Values = Float[np.ndarray, " sample"]


class Plan:
    """A composition's structure, apart from its numbers: the coefficients, then each factor's knot and slope."""

    def __init__(self, model: Composition) -> None:
        self.model = model
        self.terms: dict[tuple[int, Product], int] = {}  # the place of each coefficient
        self.factors: dict[tuple[int, Factor], int] = {}
        self.rows = {name: model.n_inputs + place for place, name in enumerate(model.stages)}
        numbers: list[float] = []
        stage_rows, factor_rows, term_starts, members = [], [], [0], []
        for name, stage in model.stages.items():
            first_term, first_factor = len(self.terms), len(self.factors)
            for product, coefficient in stage.items():
                self.terms[name, product] = len(numbers)
                numbers.append(coefficient)
                members += [self.factors.setdefault((name, factor), len(self.factors)) for factor in product]
                term_starts.append(len(members))
            stage_rows.append((first_term, len(self.terms), first_factor, len(self.factors)))
        self.own: dict[tuple[int, Factor], range] = {}  # the places of each factor's parameters
        for name, factor in self.factors:
            assert factor.variable < model.n_inputs or self.rows[factor.variable] < self.rows[name]
            first = len(numbers)
            numbers += factor[2 : 2 + (factor.shape != LINE) + (factor.shape == STEP)]
            self.own[name, factor] = range(first, len(numbers))
            factor_rows.append(
                (self.rows.get(factor.variable, factor.variable), factor.shape, min(first, len(numbers) - 1))
            )
        self.parameters = np.array(numbers, dtype=np.float64)
        self.tables = (
            np.array(stage_rows, dtype=np.int64),
            np.array(factor_rows, dtype=np.int64).reshape(-1, 3),
            np.array(term_starts, dtype=np.int64),
            np.array(members, dtype=np.int64),
        )

    def moved(self, parameters: np.ndarray) -> dict[tuple[int, Factor], Factor]:
        """What becomes of each factor."""
        numbers = parameters.tolist()
        return {key: Factor(*key[1][:2], *numbers[own.start : own.stop]) for key, own in self.own.items()}

    def model_at(self, parameters: np.ndarray) -> Composition:
        moved, numbers = self.moved(parameters), iter(parameters.tolist())
        stages = {
            name: summed((tuple([moved[name, factor] for factor in product]), next(numbers)) for product in stage)
            for name, stage in self.model.stages.items()
        }
        return replace(self.model, stages=stages)


class Variables(NamedTuple):
    """The values of the inputs and of some stages."""

    inputs: Inputs
    stages: Float[np.ndarray, "stage sample"]
    rows: dict[int, int]  # of each stage, counting on from the inputs

    def of(self, variable: int) -> Values:
        return self.stages[self.rows[variable] - len(self.inputs)] if variable in self.rows else self.inputs[variable]

    def including(self, forms: Mapping[int, Stage]) -> "Variables":
        """With further stages, which are linear in these variables."""
        stages, rows = np.vstack([self.stages, np.empty((len(forms), self.inputs.shape[1]))]), dict(self.rows)
        for values, (name, form) in zip(stages[len(self.stages) :], forms.items(), strict=True):
            values.fill(form[()])
            for product, coefficient in form.items():
                if product:
                    _kernels.add(values, coefficient, self.of(product[0].variable))
            rows[name] = len(self.inputs) + len(rows)
        return Variables(self.inputs, stages, rows)

    def products(self, weights: np.ndarray, wanted: Sequence[tuple[int, Product]]) -> np.ndarray:
        """For each pair, that row of `weights` times the product."""
        factors = np.fromiter(chain.from_iterable(chain.from_iterable([p for _, p in wanted])), np.float64)
        rows = np.arange(max(self.rows) + 1)
        rows[list(self.rows)] = list(self.rows.values())
        factors[::4] = rows[factors[::4].astype(int)]
        chosen, lengths = np.array([w for w, _ in wanted]), np.array([len(product) for _, product in wanted])
        return _kernels.weighted_products(weights, self.inputs, self.stages, chosen, lengths, factors.reshape(-1, 4))


class Evaluation:
    def __init__(self, plan: Plan, parameters: np.ndarray, inputs: Inputs) -> None:
        self.plan, self.parameters = plan, parameters
        stages, self._factors = _kernels.forward(plan.tables, parameters, inputs)
        self.variables = Variables(inputs, stages, plan.rows)
        self.output: Values = stages[-1]
        if plan.model.logistic:
            self.output = np.empty_like(self.output)
            _kernels.apply(STEP, 0.0, 1.0, stages[-1], self.output)

    @property
    def jacobian(self) -> Float[np.ndarray, "parameter sample"]:
        return self._derivatives[0]

    @property
    def pulls(self) -> Float[np.ndarray, "factor sample"]:
        """The output's derivative by each factor's variable, through that factor alone."""
        return self._derivatives[1]

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        seed = self.output * (1 - self.output) if self.plan.model.logistic else np.ones_like(self.output)
        inputs, stages, _ = self.variables
        return _kernels.backward(self.plan.tables, self.parameters, inputs, stages, self._factors, seed)
