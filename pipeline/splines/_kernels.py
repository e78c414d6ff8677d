"""Compiled loops over samples. Arrays are [row, sample], and a factor is a shape, a knot, a slope and a power."""

import numpy as np
from numba import config, get_num_threads, njit, threading_layer
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.splines._model import FALL, LINE, RISE

_kernel = cached_kernel(nogil=True, error_model="numpy", fastmath={"contract", "nsz", "reassoc"})


def allowed_threads() -> int:
    """`numba.get_num_threads()`, but without starting Numba's threading layer, which no kernel here uses."""
    try:
        threading_layer()
    except ValueError:  # not started, so nobody has set a number
        return int(config.NUMBA_NUM_THREADS)
    return int(get_num_threads())


@njit(inline="always", error_model="numpy")
def _logistic(t: float) -> float:
    """To 1e-7. The library's exp would keep the loops from being vectorised."""
    u = min(max(-t, -30.0), 30.0) / 64
    exp = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u / 24)))
    for _ in range(6):
        exp *= exp
    return 1 / (1 + exp)


@_kernel
def apply(shape: int, knot: float, slope: float, power: int, x: Array, out: Array) -> None:
    if shape == LINE:
        for i in range(len(x)):
            out[i] = x[i]
    elif shape in (RISE, FALL):
        sign = 1.0 if shape == RISE else -1.0
        for i in range(len(x)):
            argument = sign * (x[i] - knot)
            out[i] = argument if argument > 0 else 0.0
        for _ in range(1, power):
            for i in range(len(x)):
                out[i] *= sign * (x[i] - knot)
    else:
        for i in range(len(x)):
            out[i] = _logistic(slope * (x[i] - knot))


@_kernel
def _multiply(out: Array, by: Array) -> None:
    for i in range(len(out)):
        out[i] *= by[i]


@_kernel
def add(out: Array, scale: float, x: Array) -> None:
    for i in range(len(out)):
        out[i] += scale * x[i]


@_kernel
def _add_product(out: Array, scale: float, x: Array, y: Array) -> None:
    for i in range(len(out)):
        out[i] += scale * x[i] * y[i]


@_kernel
def _set_product(out: Array, x: Array, y: Array) -> None:
    for i in range(len(out)):
        out[i] = x[i] * y[i]


@_kernel
def forward(tables: tuple, parameters: Array, inputs: Array) -> tuple[Array, Array]:
    """The values of the stages and of the factors. `_evaluation.Plan` describes the tables."""
    stage_rows, factor_rows, term_starts, members = tables
    stages, factors = np.empty((len(stage_rows), inputs.shape[1])), np.empty((len(factor_rows), inputs.shape[1]))
    scratch = np.empty(inputs.shape[1])
    for stage in range(len(stage_rows)):
        first_term, last_term, first_factor, last_factor = stage_rows[stage]
        for factor in range(first_factor, last_factor):
            row, shape, knot, power = factor_rows[factor]
            x = _row(inputs, stages, row)
            # For shapes with fewer parameters these are other numbers, which `apply` ignores.
            slope = parameters[min(knot + 1, len(parameters) - 1)]
            apply(shape, parameters[knot], slope, power, x, factors[factor])
        stages[stage].fill(parameters[first_term])
        for term in range(first_term + 1, last_term):
            own = members[term_starts[term] : term_starts[term + 1]]
            if len(own) == 1:
                add(stages[stage], parameters[term], factors[own[0]])
                continue
            product = factors[own[0]]
            for factor in own[1:-1]:
                product = _times(scratch, product, factors[factor])
            _add_product(stages[stage], parameters[term], product, factors[own[-1]])
    return stages, factors


@_kernel
def _times(scratch: Array, product: Array, factor: Array) -> Array:
    if product.ctypes.data == scratch.ctypes.data:
        _multiply(scratch, factor)
    else:
        _set_product(scratch, product, factor)
    return scratch


@_kernel
def backward(
    tables: tuple, parameters: Array, inputs: Array, stages: Array, factors: Array, seed: Array
) -> tuple[Array, Array]:
    """The output's derivatives by each parameter, and by each factor's variable through that factor alone."""
    stage_rows, factor_rows, term_starts, members = tables
    jacobian, pulls = np.empty((len(parameters), len(seed))), np.zeros_like(factors)
    scratch = np.empty(len(seed))
    # A stage's constant has the same derivative as the stage itself, so those rows collect the adjoints.
    for stage in range(len(stage_rows)):
        jacobian[stage_rows[stage, 0]].fill(0)
    add(jacobian[stage_rows[-1, 0]], 1.0, seed)
    for stage in range(len(stage_rows) - 1, -1, -1):
        first_term, last_term, first_factor, last_factor = stage_rows[stage]
        for term in range(first_term + 1, last_term):
            own = members[term_starts[term] : term_starts[term + 1]]
            for left_out in range(len(own)):
                rest = jacobian[first_term]
                for other in range(len(own)):
                    if other != left_out:
                        rest = _times(scratch, rest, factors[own[other]])
                add(pulls[own[left_out]], parameters[term], rest)
                if left_out == 0:
                    _set_product(jacobian[term], rest, factors[own[0]])
        for factor in range(first_factor, last_factor):
            row, shape, knot, power = factor_rows[factor]
            if shape != LINE:
                x = _row(inputs, stages, row)
                _through(shape, power, parameters[knot:], x, factors[factor], pulls[factor], jacobian[knot:])
            if row >= len(inputs):
                add(jacobian[stage_rows[row - len(inputs), 0]], 1.0, pulls[factor])
    return jacobian, pulls


@_kernel
def _through(shape: int, power: int, own: Array, x: Array, value: Array, pull: Array, rows: Array) -> None:
    """Carry an adjoint from a factor's value to its variable, and to its own parameters."""
    by_knot = rows[0]
    if shape in (RISE, FALL):
        sign = 1.0 if shape == RISE else -1.0
        knot, scale = own[0], sign * power
        for _ in range(1, power):
            for i in range(len(x)):
                pull[i] *= sign * (x[i] - knot)
        for i in range(len(x)):
            pull[i] *= scale if value[i] > 0 else 0.0
            by_knot[i] = -pull[i]
    else:
        knot, slope, by_slope = own[0], own[1], rows[1]
        for i in range(len(x)):
            bell = pull[i] * value[i] * (1 - value[i])
            pull[i], by_knot[i], by_slope[i] = slope * bell, -slope * bell, (x[i] - knot) * bell


@_kernel
def with_forms(inputs: Array, stages: Array, constants: Array, terms: Array) -> Array:
    """The stages, followed by linear forms. `terms` are rows of (form, variable, coefficient)."""
    if not len(constants):
        return stages
    out = np.empty((len(stages) + len(constants), inputs.shape[1]))
    for stage in range(len(stages)):
        apply(LINE, 0.0, 0.0, 1, stages[stage], out[stage])
    for form in range(len(constants)):
        out[len(stages) + form].fill(constants[form])
    for term in terms:
        add(out[len(stages) + int(term[0])], term[2], _row(inputs, stages, int(term[1])))
    return out


@_kernel
def row_sums(first: Array, second: Array, n_sums: int, terms: Array) -> Array:
    """Sums of rows of two arrays, which are numbered as one. `terms` are rows of (sum, row)."""
    out = np.zeros((n_sums, first.shape[1]))
    for term in terms:
        add(out[term[0]], 1.0, _row(first, second, term[1]))
    return out


@_kernel
def single_rows(first: Array, second: Array, rows: Array) -> Array:
    """Rows of two arrays, which are numbered as one, in single precision."""
    out = np.empty((len(rows), first.shape[1]), np.float32)
    for place in range(len(rows)):
        row = _row(first, second, rows[place])
        for i in range(len(row)):
            out[place, i] = row[i]
    return out


@_kernel
def weighted_products(
    weights: Array, inputs: Array, stages: Array, chosen: Array, lengths: Array, factors: Array
) -> Array:
    """Each chosen weight times the next so many factors, which are rows of (variable, shape, knot, slope, power)."""
    out, scratch = np.empty((len(chosen), inputs.shape[1])), np.empty(inputs.shape[1])
    first = 0
    for place in range(len(chosen)):
        product = weights[chosen[place]]
        for factor in factors[first : first + lengths[place]]:
            value, shape = _row(inputs, stages, int(factor[0])), int(factor[1])
            if shape != LINE:
                apply(shape, factor[2], factor[3], int(factor[4]), value, scratch)
            product = _times(out[place], product, value if shape == LINE else scratch)
        if not lengths[place]:
            apply(LINE, 0.0, 0.0, 1, product, out[place])
        first += lengths[place]
    return out


@_kernel
def _row(inputs: Array, stages: Array, row: int) -> Array:
    return inputs[row] if row < len(inputs) else stages[row - len(inputs)]
