"""`splines.Evaluation` in batched PyTorch. Arrays are [row, sample], as there.

The number of operations follows the stages and the longest product, not the terms. Rows are only ever gathered, and
every sum of rows is a matrix product: a scatter would add atomically on a GPU, in an order that does not repeat.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor

from pipeline.splines import FALL, LINE, STEP, Columns, Factor, Plan, factors_of

_SATURATED = 30.0  # as in the CPU's kernel, so that a logistic's derivative is never quite zero


def upload(values: ArrayLike, dtype: DTypeLike, device: torch.device) -> Tensor:
    """A copy on the device, for which the host does not wait."""
    return torch.from_numpy(np.array(values, dtype)).to(device, non_blocking=True)


class _Factors:
    """Functions of one variable each. They come sorted by shape: lines, hinges, steps."""

    def __init__(self, factors: Sequence[Factor], rows: Mapping[int, int], device: torch.device) -> None:
        self.count, shapes = len(factors), [factor.shape for factor in factors]
        self.hinges = slice(shapes.count(LINE), self.count - shapes.count(STEP))
        self.steps = slice(self.hinges.stop, self.count)
        self.rows = upload([rows[factor.variable] for factor in factors], np.int64, device)
        slopes = [f.slope if f.shape == STEP else -1.0 if f.shape == FALL else 1.0 for f in factors]
        numbers = [(f.knot, slope, -slope * f.knot) for f, slope in zip(factors, slopes, strict=True)]
        self.knots, self.slopes, self._offsets = upload(np.reshape(numbers, (-1, 3, 1)), np.float64, device).unbind(1)
        powers = [factor.power for factor in factors[self.hinges]]
        self._powers = upload(powers, np.float64, device)[:, None] if max(powers, default=1) > 1 else None

    def table(self, variables: Tensor, n_spare: int) -> Tensor:
        """Their values, followed by spare rows for the caller to fill."""
        table = variables.new_empty(self.count + n_spare, variables.shape[1])
        values = torch.index_select(variables, 0, self.rows, out=table[: self.count])
        torch.addcmul(self._offsets, values, self.slopes, out=values)
        values[self.hinges].relu_()
        if self._powers is not None:
            values[self.hinges].pow_(self._powers)
        if self.steps.start < self.count:
            values[self.steps].clamp_(-_SATURATED, _SATURATED).sigmoid_()
        return table

    def hinge_derivatives(self, values: Tensor) -> Tensor:
        """By their arguments, given the factors' values."""
        hinges = values[self.hinges]
        if self._powers is None:
            return hinges > 0
        return hinges.pow(1 - 1 / self._powers).mul_(self._powers).mul_(hinges > 0)


class _Products:
    """Products of rows of a table. They come longest first, so those with a further factor are the first so many."""

    def __init__(self, products: Sequence[Sequence[int]], device: torch.device) -> None:
        levels = [[rows[level] for rows in products if len(rows) > level] for level in range(len(products[0]))]
        self._levels = upload(np.concatenate(levels), np.int64, device).split([len(level) for level in levels])

    def of(self, table: Tensor) -> Tensor:
        products = table.index_select(0, self._levels[0])
        for level in self._levels[1:]:
            products[: len(level)].mul_(table.index_select(0, level))
        return products


class _Variables:
    """Numbers the rows of a table: those inputs that are read, then the stages."""

    def __init__(self, plan: Plan, read: Iterable[int], device: torch.device) -> None:
        inputs = sorted({variable for variable in read if variable < plan.model.n_inputs})
        self.rows = {variable: row for row, variable in enumerate([*inputs, *plan.rows])}
        self.n_inputs, self._inputs = len(inputs), upload(inputs, np.int64, device)

    def table(self, inputs: Tensor, n_spare: int = 0) -> Tensor:
        """With the inputs filled in."""
        table = inputs.new_empty(len(self.rows) + n_spare, inputs.shape[1])
        torch.index_select(inputs, 0, self._inputs, out=table[: self.n_inputs])
        return table


class _Stage:
    """One stage, with its terms and factors in the order of `_Products` and `_Factors`."""

    def __init__(self, model: "DeviceModel", name: int) -> None:
        plan, stage, self._device = model.plan, model.plan.model.stages[name], model.device
        products, factors = sorted(stage, key=len, reverse=True), sorted(factors_of(stage), key=lambda f: f.shape)
        self._factors = _Factors([model.moved[name, f] for f in factors], model.variables.rows, self._device)
        rows = {factor: row for row, factor in enumerate(factors)}
        self._ones = (len(factors),)  # the row after the factors stands for the empty product
        self._members = [tuple([rows[factor] for factor in product]) for product in products]
        self._terms = _Products([members or self._ones for members in self._members], self._device)
        terms = [plan.terms[name, product] for product in products]
        self._numbers = model.parameters[terms]
        self._coefficients = upload(self._numbers, np.float64, self._device)
        self._reads = np.equal.outer(list(plan.rows), [factor.variable for factor in factors])

        own = [plan.own[name, factor] for factor in factors]
        pulls = [len(model.parameters) + plan.factors[name, factor] for factor in factors]
        self.derivatives = [terms, pulls, [o[0] for o in own if o], [o[1] for o in own if len(o) > 1]]
        """What `backward` writes, numbered as `Columns` does: by coefficients, variables, knots and slopes."""

    def forward(self, variables: Tensor, out: Tensor) -> tuple[Tensor, Tensor]:
        """Writes the stage's value, and returns those of its factors and products."""
        factors = self._factors.table(variables, 1)
        factors[-1].fill_(1)
        torch.mv((products := self._terms.of(factors)).T, self._coefficients, out=out)
        return factors, products

    @cached_property
    def _partials(self) -> tuple[_Products, Tensor, Tensor | None]:
        """The stage's derivative by each factor, as products and their coefficients; and which factor reads a stage."""
        entries = [
            (factor, members[:place] + members[place + 1 :] or self._ones, coefficient)
            for members, coefficient in zip(self._members, self._numbers.tolist(), strict=True)
            for place, factor in enumerate(members)
        ]
        rests = sorted(dict.fromkeys([rest for _, rest, _ in entries]), key=len, reverse=True)
        columns, matrix = (
            {rest: column for column, rest in enumerate(rests)},
            np.zeros((self._factors.count, len(rests))),
        )
        for factor, rest, coefficient in entries:
            matrix[factor, columns[rest]] += coefficient
        reads = upload(self._reads, np.float64, self._device) if self._reads.any() else None
        return _Products(rests, self._device), upload(matrix, np.float64, self._device), reads

    def backward(self, at: tuple[Tensor, Tensor], variables: Tensor, adjoints: Tensor, place: int, out: Tensor) -> None:
        """Writes the output's `derivatives`, and adds to the adjoints of the stages that this one reads."""
        (values, products), factors = at, self._factors
        by_coefficient, pulls, by_knot, by_slope = out.split([len(rows) for rows in self.derivatives])
        torch.mul(products, adjoints[place], out=by_coefficient)
        if not factors.count:
            return
        rests, matrix, reads = self._partials
        torch.mm(matrix, rests.of(values), out=pulls).mul_(adjoints[place])
        pulls[factors.hinges].mul_(factors.hinge_derivatives(values))
        if len(by_slope):
            steps = factors.steps
            bells = pulls[steps].mul_(values[steps]).mul_(1 - values[steps])
            torch.mul(variables.index_select(0, factors.rows[steps]).sub_(factors.knots[steps]), bells, out=by_slope)
        knotted = slice(factors.hinges.start, None)
        torch.neg(pulls[knotted].mul_(factors.slopes[knotted]), out=by_knot)
        if reads is not None:
            adjoints[:place].addmm_(reads[:place], pulls)


class DeviceModel:
    """A structure with one value of its parameters, as tables on a device."""

    def __init__(self, plan: Plan, parameters: np.ndarray, device: torch.device) -> None:
        self.plan, self.parameters, self.device, self.moved = plan, parameters, device, plan.moved(parameters)
        self.variables = _Variables(plan, [factor.variable for _, factor in plan.factors], device)
        self.stages = [_Stage(self, name) for name in plan.rows]

    @cached_property
    def derivative_rows(self) -> np.ndarray:
        """Where the stages write each row of the Jacobian, and then of the pulls."""
        return np.argsort([row for stage in self.stages for rows in stage.derivatives for row in rows])

    @cached_property
    def jacobian_rows(self) -> Tensor:
        return upload(self.derivative_rows[: len(self.parameters)], np.int64, self.device)


class DeviceColumns:
    """`Columns` as tables on a device. `scanned` are further variables whose values are wanted."""

    def __init__(self, model: DeviceModel, columns: Columns, scanned: Sequence[int] = ()) -> None:
        device, forms = model.device, columns.forms
        factors = sorted(dict.fromkeys([f for _, product in columns.terms for f in product]), key=lambda f: f.shape)
        in_forms = [factor for form in forms.values() for factor in factors_of(form)]
        self.variables = _Variables(model.plan, [*scanned, *(f.variable for f in factors + in_forms)], device)
        rows = self.variables.rows | {name: len(self.variables.rows) + place for place, name in enumerate(forms)}
        self.scanned = upload([rows[variable] for variable in scanned], np.int64, device)
        self.factors = _Factors(factors, rows, device)

        linear = np.zeros((len(forms), len(self.variables.rows) + 1))  # the last column is the constant
        for place, form in enumerate(forms.values()):
            for product, coefficient in form.items():
                linear[place, rows[product[0].variable] if product else -1] = coefficient
        self.forms = upload(linear, np.float64, device)

        weights, derivatives = columns.weight_table.T
        self.derivatives = upload(model.derivative_rows[derivatives], np.int64, device)
        self.weights = upload(np.equal.outer(np.arange(len(columns.weights)), weights), np.float64, device)

        places = {factor: place for place, factor in enumerate(factors)}
        members = [[len(factors) + weight, *(places[f] for f in product)] for weight, product in columns.terms]
        longest_first = np.argsort(-columns.lengths, kind="stable")
        self.products = _Products([members[place] for place in longest_first], device)
        self.order = upload(np.argsort(longest_first), np.int64, device)


class DeviceEvaluation:
    """A model on a block of inputs. Its derivatives are computed when they are first asked for."""

    def __init__(self, model: DeviceModel, inputs: Tensor) -> None:
        self._model, self._inputs, self._variables = model, inputs, model.variables.table(inputs)
        self._stages = self._variables[model.variables.n_inputs :]
        self._values = [stage.forward(self._variables, self._stages[place]) for place, stage in enumerate(model.stages)]
        self.output = self._stages[-1]
        if model.plan.model.logistic:
            self.output = self.output.clamp(-_SATURATED, _SATURATED).sigmoid_()

    @cached_property
    def jacobian(self) -> Tensor:
        return self._derivatives.index_select(0, self._model.jacobian_rows)

    def variables(self, columns: DeviceColumns) -> Tensor:
        """The table of all that the columns read."""
        table, n_read = columns.variables.table(self._inputs, len(columns.forms)), len(columns.variables.rows)
        table[columns.variables.n_inputs : n_read].copy_(self._stages)
        if len(columns.forms):
            torch.addmm(columns.forms[:, -1:], columns.forms[:, :-1], table[:n_read], out=table[n_read:])
        return table

    def columns(self, columns: DeviceColumns, variables: Tensor) -> tuple[Tensor, Tensor]:
        """The columns, and the weights that they use."""
        table = columns.factors.table(variables, len(columns.weights))
        derivatives = self._derivatives.index_select(0, columns.derivatives)
        weights = torch.mm(columns.weights, derivatives, out=table[columns.factors.count :])
        return columns.products.of(table).index_select(0, columns.order), weights

    @cached_property
    def _derivatives(self) -> Tensor:
        stages, adjoints = self._model.stages, torch.zeros_like(self._stages)
        adjoints[-1] = self.output * (1 - self.output) if self._model.plan.model.logistic else 1.0
        derivatives = self.output.new_empty(len(self._model.derivative_rows), len(self.output))
        parts = derivatives.split([sum(map(len, stage.derivatives)) for stage in stages])
        for place in reversed(range(len(stages))):
            stages[place].backward(self._values.pop(), self._variables, adjoints, place, parts[place])
        return derivatives
