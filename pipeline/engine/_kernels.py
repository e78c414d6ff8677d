"""The interpreter, forward and backward. It is compiled once per precision and runs every program.

Samples are taken `LANES` at a time. `state[register, position]` holds their values, and `winner` the
position that each MATCH chose. The backward pass reruns the forward pass on each tile of samples, so
memory does not grow with the batch.
"""

import numpy as np
from numba import njit
from numpy import ndarray as Array

from pipeline.engine._lanes import LANES, add, if_equal, if_greater, load, multiply_add, spread, store
from pipeline.engine._program import ADD, FIRST_ONE_HOT, MATCH, ONE, RELU, ZERO, Program

_kernel = njit(cache=True, nogil=True)
# These allocate nothing. Without Numba's runtime they skip an atomic reference count on each array they pass on.
_bare_kernel = njit(cache=True, nogil=True, _nrt=False)
_inlined = njit(inline="always")


@_kernel
def forward(program: Program, values: Array, x: Array) -> Array:
    """f(x) for x of shape [batch, l, d]."""
    state = _new_state(program, x)
    winner = np.empty_like(state)
    f = np.empty((-(-len(x) // LANES), 1, LANES), x.dtype)
    for tile in range(len(f)):
        _run(program, values, x, tile * LANES, state, winner)
        total = spread(0, x)
        for row in range(len(program.readout)):
            register, weight, position = (program.readout[row, 0], program.readout[row, 1], program.readout[row, 2])
            total = multiply_add(spread(values[weight], x), load(state, register, position), total)
        store(f, tile, 0, total)
    return f.reshape(-1)[: len(x)]


@_kernel
def backward(program: Program, values: Array, x: Array, f_grad: Array) -> tuple[Array, Array]:
    """The gradients of `f_grad . f(x)` with respect to the values and to x."""
    l, d = x.shape[1:]
    state = _new_state(program, x)
    winner, adjoint = np.empty_like(state), np.empty_like(state)
    seed = np.empty((1, 1, LANES), x.dtype)
    values_grad, x_grad = np.zeros((len(values), 1, LANES), x.dtype), np.empty_like(x)
    for first in range(0, len(x), LANES):
        _run(program, values, x, first, state, winner)
        for lane in range(LANES):
            seed[0, 0, lane] = f_grad[first + lane] if first + lane < len(x) else 0
        adjoint.fill(0)
        upstream = load(seed, 0, 0)
        for row in range(len(program.readout)):
            register, weight, position = (program.readout[row, 0], program.readout[row, 1], program.readout[row, 2])
            _accumulate(adjoint, register, position, upstream, spread(values[weight], x))
            _accumulate(values_grad, weight, 0, upstream, load(state, register, position))
        _run_backward(program, values, state, winner, adjoint, values_grad)
        for lane in range(min(LANES, len(x) - first)):
            for i in range(l):
                for k in range(d):
                    x_grad[first + lane, i, k] = adjoint[FIRST_ONE_HOT + l + k, i, lane]
    return values_grad, x_grad


@_kernel
def _new_state(program: Program, x: Array) -> Array:
    """The constant registers, room for the rest, and one more as scratch."""
    l, d = x.shape[1:]
    state = np.empty((FIRST_ONE_HOT + l + d + len(program.instructions) + 1, l, LANES), x.dtype)
    for i in range(l):
        store(state, ZERO, i, spread(0, x))
        store(state, ONE, i, spread(1, x))
        for j in range(l):
            store(state, FIRST_ONE_HOT + j, i, spread(i == j, x))
    return state


@_bare_kernel
def _run(program: Program, values: Array, x: Array, first: int, state: Array, winner: Array) -> None:
    """Fill the registers for the samples from `first` on. Lanes past the end repeat the last sample."""
    l, d = x.shape[1:]
    for lane in range(LANES):
        sample = min(first + lane, len(x) - 1)
        for i in range(l):
            for k in range(d):
                state[FIRST_ONE_HOT + l + k, i, lane] = x[sample, i, k]

    code, operands = program.instructions, program.operands
    zero, scratch = spread(0, state), len(state) - 1
    for step in range(len(code)):
        kind, base, match, start, stop = (code[step, 0], code[step, 1], code[step, 2], code[step, 3], code[step, 4])
        result = scratch - len(code) + step
        if kind == ADD:
            for i in range(l):
                store(state, result, i, _form(operands, start, stop, values, state, base, i))
        elif kind == RELU:
            for i in range(l):
                total = _form(operands, start, stop, values, state, ZERO, i)
                store(state, result, i, if_greater(zero, total, zero, total))
        elif kind == MATCH:
            for i in range(l):
                best, j_hat = _score(operands, start, stop, state, i, 0), zero
                for j in range(1, l):
                    score = _score(operands, start, stop, state, i, j)
                    j_hat = if_greater(score, best, spread(j, state), j_hat)  # on a tie the first stays
                    best = if_greater(score, best, score, best)
                store(state, result, i, best)
                store(winner, result, i, j_hat)
        else:
            for j in range(l):
                store(state, scratch, j, _form(operands, start, stop, values, state, ZERO, j))
            for i in range(l):
                value = _gather(state, scratch, load(winner, match, i))
                store(state, result, i, multiply_add(load(state, match, i), value, load(state, base, i)))


@_bare_kernel
def _run_backward(
    program: Program, values: Array, state: Array, winner: Array, adjoint: Array, values_grad: Array
) -> None:
    """Carry the adjoints from the last instruction to the first. As in PyTorch, a winner is held fixed."""
    code, operands = program.instructions, program.operands
    zero, scratch, l = spread(0, state), len(state) - 1, state.shape[1]
    for step in range(len(code) - 1, -1, -1):
        kind, base, match, start, stop = (code[step, 0], code[step, 1], code[step, 2], code[step, 3], code[step, 4])
        result = scratch - len(code) + step
        if kind == MATCH:
            for pair in range(start, stop, 2):
                query, key = operands[pair, 0], operands[pair + 1, 0]
                for i in range(l):
                    upstream, j_hat = load(adjoint, result, i), load(winner, result, i)
                    _accumulate(adjoint, query, i, upstream, _gather(state, key, j_hat))
                    _scatter(adjoint, key, j_hat, upstream, load(state, query, i))
            continue

        # The other kinds leave the adjoint of their form in scratch, to be shared out below.
        for i in range(l):
            upstream = load(adjoint, result, i)
            store(adjoint, base, i, add(load(adjoint, base, i), upstream))
            if kind == ADD:
                store(adjoint, scratch, i, upstream)
            elif kind == RELU:
                store(adjoint, scratch, i, if_greater(load(state, result, i), zero, upstream, zero))
            else:
                store(adjoint, scratch, i, zero)
                store(state, scratch, i, _form(operands, start, stop, values, state, ZERO, i))
        if kind != ADD and kind != RELU:
            for i in range(l):
                upstream, j_hat = load(adjoint, result, i), load(winner, match, i)
                _accumulate(adjoint, match, i, upstream, _gather(state, scratch, j_hat))
                _scatter(adjoint, scratch, j_hat, upstream, load(state, match, i))
        for operand in range(start, stop):
            source, weight = operands[operand, 0], operands[operand, 1]
            for i in range(l):
                upstream = load(adjoint, scratch, i)
                _accumulate(adjoint, source, i, upstream, spread(values[weight], state))
                _accumulate(values_grad, weight, 0, upstream, load(state, source, i))


@_inlined
def _form(operands: Array, start: int, stop: int, values: Array, state: Array, base: int, i: int) -> Array:
    total = load(state, base, i)
    for operand in range(start, stop):
        weight = spread(values[operands[operand, 1]], state)
        total = multiply_add(weight, load(state, operands[operand, 0], i), total)
    return total


@_inlined
def _score(operands: Array, start: int, stop: int, state: Array, i: int, j: int) -> Array:
    """Eq. (12)."""
    total = spread(0, state)
    for pair in range(start, stop, 2):
        total = multiply_add(load(state, operands[pair, 0], i), load(state, operands[pair + 1, 0], j), total)
    return total


@_inlined
def _gather(array: Array, register: int, j_hat: Array) -> Array:
    """In each lane, the register at that lane's own position."""
    chosen = load(array, register, 0)
    for j in range(1, array.shape[1]):
        chosen = if_equal(j_hat, spread(j, array), load(array, register, j), chosen)
    return chosen


@_inlined
def _scatter(array: Array, register: int, j_hat: Array, a: Array, b: Array) -> None:
    """In each lane, add a * b to the register at that lane's own position."""
    for j in range(array.shape[1]):
        before = load(array, register, j)
        store(array, register, j, if_equal(j_hat, spread(j, array), multiply_add(a, b, before), before))


@_inlined
def _accumulate(array: Array, register: int, position: int, a: Array, b: Array) -> None:
    store(array, register, position, multiply_add(a, b, load(array, register, position)))
