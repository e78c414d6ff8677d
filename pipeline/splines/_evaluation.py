"""A composition's values and derivatives at many inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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
            row = self.rows.get(factor.variable, factor.variable)
            factor_rows.append((row, factor.shape, min(first, len(numbers) - 1), factor.power))
        self.has_powers = any(factor.power > 1 for _, factor in self.factors)
        self.parameters = np.array(numbers, dtype=np.float64)
        self.tables = (
            np.array(stage_rows, dtype=np.int64),
            np.array(factor_rows, dtype=np.int64).reshape(-1, 4),
            np.array(term_starts, dtype=np.int64),
            np.array(members, dtype=np.int64),
        )

    def moved(self, parameters: np.ndarray) -> dict[tuple[int, Factor], Factor]:
        """What becomes of each factor."""
        numbers = parameters.tolist()
        return {
            (name, factor): Factor(*factor[:2], *numbers[own.start : own.stop], *factor[2 + len(own) :])
            for (name, factor), own in self.own.items()
        }

    def model_at(self, parameters: np.ndarray) -> Composition:
        moved, numbers = self.moved(parameters), iter(parameters.tolist())
        stages = {
            name: summed((tuple([moved[name, factor] for factor in product]), next(numbers)) for product in stage)
            for name, stage in self.model.stages.items()
        }
        return replace(self.model, stages=stages)


class Columns:
    """New terms for a composition, as tables. A term's column is its product times a weight.

    A weight is the output's derivative by a value added somewhere. It is a sum of rows of the Jacobian and of the
    pulls, which are numbered on from the Jacobian's. A product may also read `forms`, which are linear stages.
    """

    def __init__(
        self,
        plan: Plan,
        weights: Sequence[Sequence[int]],
        terms: Sequence[tuple[int, Product]],
        forms: Mapping[int, Stage],
    ) -> None:
        self.weights, self.terms, self.forms = weights, terms, dict(forms)
        self.weight_table = np.array([(place, row) for place, rows in enumerate(weights) for row in rows])
        self.chosen = np.array([weight for weight, _ in terms])
        self.lengths = np.array([len(product) for _, product in terms])

        self.rows = np.arange(max([*plan.rows, *forms]) + 1)
        """Of each variable, among the inputs, the stages and the forms."""
        self.rows[[*plan.rows, *forms]] = plan.model.n_inputs + np.arange(len(plan.rows) + len(forms))
        numbers = chain.from_iterable(chain.from_iterable([product for _, product in terms]))
        self.factors = np.fromiter(numbers, np.float64).reshape(-1, len(Factor._fields))
        self.factors[:, 0] = self.rows[self.factors[:, 0].astype(int)]

        self.form_constants = np.array([form[()] for form in forms.values()], np.float64)
        linear = [
            (k, self.rows[p[0].variable], c) for k, form in enumerate(forms.values()) for p, c in form.items() if p
        ]
        self.form_terms = np.array(linear, np.float64).reshape(-1, 3)


class Variables(NamedTuple):
    """The values of the inputs and of some stages."""

    inputs: Inputs
    stages: Float[np.ndarray, "stage sample"]
    rows: dict[int, int]  # of each stage, counting on from the inputs

    def of(self, variable: int) -> Values:
        return self.stages[self.rows[variable] - len(self.inputs)] if variable in self.rows else self.inputs[variable]


class Evaluation:
    """A composition on a batch of inputs. Its derivatives are computed when they are first asked for."""

    def __init__(self, plan: Plan, parameters: np.ndarray, inputs: Inputs) -> None:
        self.plan, self.parameters = plan, parameters
        stages, self._factors = _kernels.forward(plan.tables, parameters, inputs)
        self.variables = Variables(inputs, stages, plan.rows)
        self._derived: tuple[np.ndarray, np.ndarray] | None = None
        self.output: Values = stages[-1]
        if plan.model.logistic:
            self.output = np.empty_like(self.output)
            _kernels.apply(STEP, 0.0, 1.0, 1, stages[-1], self.output)

    @property
    def jacobian(self) -> Float[np.ndarray, "parameter sample"]:
        return self._derivatives[0]

    @property
    def pulls(self) -> Float[np.ndarray, "factor sample"]:
        """The output's derivative by each factor's variable, through that factor alone."""
        return self._derivatives[1]

    def columns(self, columns: Columns) -> tuple[Float[np.ndarray, "term sample"], Float[np.ndarray, "weight sample"]]:
        """The columns, and the weights that they use."""
        weights = _kernels.row_sums(*self._derivatives, len(columns.weights), columns.weight_table)
        tables = columns.chosen, columns.lengths, columns.factors
        return _kernels.weighted_products(weights, *self._with_forms(columns), *tables), weights

    def values(self, variables: list[int], columns: Columns) -> Float[np.ndarray, "variable sample"]:
        """Of variables that the columns could read, in single precision."""
        return _kernels.single_rows(*self._with_forms(columns), columns.rows[variables])

    def _with_forms(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        inputs, stages, _ = self.variables
        return inputs, _kernels.with_forms(inputs, stages, columns.form_constants, columns.form_terms)

    @property  # not a cached_property, which in Python 3.11 lets one thread at a time compute
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        if self._derived is None:
            seed = self.output * (1 - self.output) if self.plan.model.logistic else np.ones_like(self.output)
            inputs, stages, _ = self.variables
            self._derived = _kernels.backward(self.plan.tables, self.parameters, inputs, stages, self._factors, seed)
        return self._derived
