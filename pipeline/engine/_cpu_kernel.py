"""The CPU's interpreter. It is compiled once per precision, and runs every program, forward or backward.

It takes a tile of samples through the whole program before the next, so that `state` stays in the cache
and memory does not grow with the batch. Positions past l pad a register to whole chunks, and hold zeros.
`_graph.py` defines the instructions.
"""

from numba import njit, uintp
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.engine._graph import DOT, FIRST_ONE_HOT, GATE, MATCH, ONE, PICK, POSITION, RELU, SPREAD, ZERO
from pipeline.engine._lanes import (
    VECTOR_BYTES,
    if_equal,
    if_greater,
    load,
    load_position,
    multiply_add,
    splat,
    store,
    sum_lanes,
)

# Following a guide costs l vector comparisons for a chunk, or one scalar look-up for each number in it.
_MOST_POSITIONS_COMPARED = 16

# Nothing here allocates. Without Numba's runtime, passing an array on costs no atomic reference count.
_part = njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_inlined = njit(inline="always")


@cached_kernel(nogil=True, _nrt=False)
def interpret(
    stages: Array,
    instructions: Array,
    terms: Array,
    output_registers: Array,
    weights: Array,
    inputs: Array,
    outputs: Array,
    bounds: Array,
    weights_grads: Array,
    state: Array,
) -> None:
    """Run the samples from `bounds[share]` to `bounds[share + 1]`, and add their gradient to `weights_grads[share]`."""
    l, tile = inputs.shape[1], state.shape[2]
    for share in range(len(bounds) - 1):
        for first in range(bounds[share], bounds[share + 1], tile):
            _set_given(state, inputs[first : first + tile])
            for stage in range(len(stages)):
                kind, code = stages[stage, 0], instructions[stages[stage, 1] : stages[stage, 2]]
                if kind <= GATE:
                    _sum(kind, code, terms, weights, state)
                elif kind == MATCH:
                    _match(code, terms, state, l)
                elif kind == DOT:
                    _dot(code, terms, weights_grads[share], state)
                elif l > _MOST_POSITIONS_COMPARED:
                    _look_up(kind, code, terms, state, l)
                elif kind == PICK:
                    _pick(code, terms, state, l)
                elif kind == SPREAD:
                    _spread(code, terms, state, l)
            _get_outputs(state, output_registers, outputs[first : first + tile])


@_inlined
def _set_given(state: Array, inputs: Array) -> None:
    """Past the last sample or position even ONE is zero, so that padding cannot overflow and spoil a gradient."""
    count, l, d = inputs.shape
    for i in range(state.shape[1]):
        for sample in range(state.shape[2]):
            state[ZERO, i, sample], state[POSITION, i, sample] = 0, i
            state[ONE, i, sample] = real = sample < count and i < l
            for k in range(d):
                state[FIRST_ONE_HOT + l + k, i, sample] = inputs[sample, i, k] if real else 0
        for j in range(l):
            for sample in range(state.shape[2]):
                state[FIRST_ONE_HOT + j, i, sample] = i == j and sample < count


@_inlined
def _get_outputs(state: Array, registers: Array, outputs: Array) -> None:
    for sample in range(len(outputs)):
        for i in range(outputs.shape[1]):
            for k in range(len(registers)):
                outputs[sample, i, k] = state[registers[k], i, sample]


@_inlined
def _chunks(state: Array) -> int:
    return state.strides[0] // VECTOR_BYTES


@_inlined
def _decode(code: Array, step: int) -> tuple[int, int, int, range]:
    """Unsigned, which spares each index the test for Python's negative ones."""
    return code[step, 0], code[step, 1], code[step, 2], range(uintp(code[step, 3]), uintp(code[step, 4]))


@_part
def _sum(kind: int, code: Array, terms: Array, weights: Array, state: Array) -> None:
    zero = splat(0, state)
    for step in range(len(code)):
        result, base, guide, span = _decode(code, step)
        for chunk in range(_chunks(state)):
            total = zero if base == ZERO else load(state, base, chunk)
            for term in span:
                weight = splat(weights[uintp(terms[2, term])], state)
                total = multiply_add(weight, load(state, terms[0, term], chunk), total)
            if kind == RELU:
                total = if_greater(zero, total, zero, total)
            elif kind == GATE:
                total = if_greater(load(state, guide, chunk), zero, total, zero)
            store(state, result, chunk, total)


@_part
def _match(code: Array, terms: Array, state: Array, l: int) -> None:
    """Eq. (13). On a tie the first position stays."""
    for step in range(len(code)):
        result, _, _, span = _decode(code, step)
        for chunk in range(_chunks(state)):
            best, j_hat = _score(terms, span, state, chunk, 0), splat(0, state)
            for j in range(1, l):
                score = _score(terms, span, state, chunk, j)
                j_hat = if_greater(score, best, splat(j, state), j_hat)
                best = if_greater(score, best, score, best)
            store(state, result, chunk, j_hat)


@_inlined
def _score(terms: Array, span: range, state: Array, chunk: int, j: int) -> Array:
    """Eq. (12)."""
    total = splat(0, state)
    for term in span:
        total = multiply_add(load(state, terms[0, term], chunk), load_position(state, terms[1, term], j), total)
    return total


@_part
def _pick(code: Array, terms: Array, state: Array, l: int) -> None:
    for step in range(len(code)):
        result, base, guide, span = _decode(code, step)
        for term in span:
            left, right = terms[0, term], terms[1, term]
            for chunk in range(_chunks(state)):
                chosen = load_position(state, right, 0)
                for j in range(1, l):
                    j_hat = load(state, guide, chunk)
                    chosen = if_equal(j_hat, splat(j, state), load_position(state, right, j), chosen)
                store(state, result, chunk, multiply_add(load(state, left, chunk), chosen, load(state, base, chunk)))
            base = result


@_part
def _spread(code: Array, terms: Array, state: Array, l: int) -> None:
    zero = splat(0, state)
    for step in range(len(code)):
        result, _, guide, span = _decode(code, step)
        for chunk in range(_chunks(state)):
            total = zero
            for term in span:
                left, right = terms[0, term], terms[1, term]
                for j in range(l):
                    more = multiply_add(load_position(state, left, j), load_position(state, right, j), total)
                    total = if_equal(load_position(state, guide, j), load(state, POSITION, chunk), more, total)
            store(state, result, chunk, total)


@_part
def _look_up(kind: int, code: Array, terms: Array, state: Array, l: int) -> None:
    """PICK and SPREAD for long sequences."""
    for step in range(len(code)):
        result, base, guide, span = _decode(code, step)
        for chunk in range(_chunks(state)):
            store(state, result, chunk, load(state, base, chunk))
        total, j_hat = state[result], state[guide]
        for term in span:
            left, right = state[terms[0, term]], state[terms[1, term]]
            for i in range(l):
                for sample in range(state.shape[2]):
                    j = uintp(int(j_hat[i, sample]))
                    if kind == PICK:
                        total[i, sample] += left[i, sample] * right[j, sample]
                    else:
                        total[j, sample] += left[i, sample] * right[i, sample]


@_part
def _dot(code: Array, terms: Array, weights_grad: Array, state: Array) -> None:
    for step in range(len(code)):
        for term in _decode(code, step)[3]:
            total = splat(0, state)
            for chunk in range(_chunks(state)):
                total = multiply_add(load(state, terms[0, term], chunk), load(state, terms[1, term], chunk), total)
            weights_grad[uintp(terms[2, term])] += sum_lanes(total)
