"""The CPU's interpreter. It is compiled once per precision, and runs every program, forward or backward.

It takes a tile of samples through the whole program before the next, so that `state` stays in the cache
and memory does not grow with the batch. Positions past l pad a register to whole chunks, and hold zeros.
A tile is many samples of a short sequence, or one of a long one, whose positions then fill the vectors.
`_graph.py` defines the instructions.
"""

from numba import njit, uintp
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.engine._graph import (
    DOT,
    EVERYWHERE,
    FIRST_INPUT,
    GATE,
    LONGEST_SHORT,
    MATCH,
    ONE,
    PICK,
    POSITION,
    RELU,
    SPREAD,
    ZERO,
)
from pipeline.engine._lanes import (
    VECTOR_BYTES,
    first_equal,
    first_unequal,
    if_equal,
    if_greater,
    load,
    load_from,
    load_position,
    max_lanes,
    multiply_add,
    splat,
    store,
    sum_lanes,
)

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
    constants: Array,
    inputs: Array,
    outputs: Array,
    bounds: Array,
    weights_grads: Array,
    state: Array,
) -> None:
    """Run the samples from `bounds[share]` to `bounds[share + 1]`, and add their gradient to `weights_grads[share]`."""
    (batch, l, d), tile = inputs.shape, state.shape[2]
    for share in range(len(bounds) - 1):
        for first in range(bounds[share], bounds[share + 1], tile):
            if first == bounds[0] or first + tile > batch:
                _set_constants(state, constants, FIRST_INPUT + d, batch - first)
            _set_inputs(state, inputs[first : first + tile])
            for stage in range(len(stages)):
                kind, code = stages[stage, 0], instructions[stages[stage, 1] : stages[stage, 2]]
                if kind <= GATE:
                    _sum(kind, code, terms, weights, state)
                elif kind == MATCH and tile == 1:
                    _match_along(code, terms, state, l)
                elif kind == MATCH:
                    _match(code, terms, state, l)
                elif kind == DOT:
                    _dot(code, terms, weights_grads[share], state)
                elif kind == PICK and tile == 1:
                    _pick_along(code, terms, state)
                elif l > LONGEST_SHORT:
                    _look_up(kind, code, terms, state, l)
                elif kind == PICK:
                    _pick(code, terms, state, l)
                elif kind == SPREAD:
                    _spread(code, terms, state, l)
            _get_outputs(state, output_registers, outputs[first : first + tile])


@_inlined
def _set_constants(state: Array, constants: Array, first_constant: int, count: int) -> None:
    """Past the last sample or position even ONE is zero, so that padding cannot overflow and spoil a gradient."""
    for i in range(state.shape[1]):
        for sample in range(state.shape[2]):
            state[ZERO, i, sample], state[POSITION, i, sample] = 0, i
            state[ONE, i, sample] = real = sample < count and i < len(constants)
            for register in range(FIRST_INPUT, first_constant):
                state[register, i, sample] = 0
            for k in range(constants.shape[1]):
                state[first_constant + k, i, sample] = constants[i, k] if real else 0


@_inlined
def _set_inputs(state: Array, inputs: Array) -> None:
    count, l, d = inputs.shape
    for k in range(d):
        for i in range(l):
            for sample in range(count):
                state[FIRST_INPUT + k, i, sample] = inputs[sample, i, k]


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
def _per_chunk(state: Array) -> int:
    """The positions in a chunk."""
    return VECTOR_BYTES // state.strides[1]


@_inlined
def _decode(code: Array, step: int) -> tuple[int, int, int, range]:
    """Unsigned, which spares each index the test for Python's negative ones."""
    return code[step, 0], code[step, 1], code[step, 2], range(uintp(code[step, 3]), uintp(code[step, 4]))


@_part
def _sum(kind: int, code: Array, terms: Array, weights: Array, state: Array) -> None:
    zero, per_chunk = splat(0, state), _per_chunk(state)
    for step in range(len(code)):
        result, base, guide, span = _decode(code, step)
        if terms[3, span.start] != EVERYWHERE:
            first = _add_placed(result, base, span, terms, weights, state, per_chunk)
            base, span = result, range(first, span.stop)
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


@_inlined
def _add_placed(result: int, base: int, span: range, terms: Array, weights: Array, state: Array, per_chunk: int) -> int:
    """Store the base and the terms that have a position, which come first. Returns the first of the others."""
    term = span.start
    for chunk in range(_chunks(state)):
        total = load(state, base, chunk)
        while term < span.stop and terms[3, term] < (chunk + 1) * per_chunk:
            more = multiply_add(splat(weights[uintp(terms[2, term])], state), load(state, terms[0, term], chunk), total)
            total = if_equal(load(state, POSITION, chunk), splat(terms[3, term], state), more, total)
            term += uintp(1)
        store(state, result, chunk, total)
    return term


@_part
def _match(code: Array, terms: Array, state: Array, l: int) -> None:
    for step in range(len(code)):
        result, _, _, span = _decode(code, step)
        _compare_all(result, span, terms, state, l, False)


@_part
def _match_along(code: Array, terms: Array, state: Array, l: int) -> None:
    """MATCH along one sample. With one term, the sign of the query chooses the largest key or the smallest."""
    zero = splat(0, state)
    for step in range(len(code)):
        result, _, _, span = _decode(code, step)
        if len(span) > 1:
            _compare_all(result, span, terms, state, l, True)
            continue
        query, key = terms[0, span.start], terms[1, span.start]
        largest = splat(_argmax(state, key, 1), state)
        smallest = zero if query == ONE else splat(_argmax(state, key, -1), state)
        for chunk in range(_chunks(state)):
            q = load(state, query, chunk)
            store(state, result, chunk, if_greater(q, zero, largest, if_greater(zero, q, smallest, zero)))


@_part
def _argmax(state: Array, key: int, sign: int) -> int:
    """The first position of one sample at which sign * key is largest."""
    zero, signs, per_chunk = splat(0, state), splat(sign, state), VECTOR_BYTES // state.itemsize
    best = splat(sign * state[key, 0, 0], state)
    for chunk in range(_chunks(state)):
        score = multiply_add(signs, load(state, key, chunk), zero)
        if chunk == _chunks(state) - 1:
            score = if_greater(load(state, ONE, chunk), zero, score, best)
        best = if_greater(score, best, score, best)
    extreme = splat(sign * max_lanes(best), state)
    for chunk in range(_chunks(state)):
        lane = first_equal(load(state, key, chunk), extreme)
        if lane < per_chunk:
            return chunk * per_chunk + lane
    return 0  # the first key is NaN


@_inlined
def _compare_all(result: int, span: range, terms: Array, state: Array, l: int, along: bool) -> None:
    """Eq. (13). On a tie the first position stays."""
    for chunk in range(_chunks(state)):
        best, j_hat = _score(terms, span, state, chunk, 0, along), splat(0, state)
        for j in range(1, l):
            score = _score(terms, span, state, chunk, j, along)
            j_hat = if_greater(score, best, splat(j, state), j_hat)
            best = if_greater(score, best, score, best)
        store(state, result, chunk, j_hat)


@_inlined
def _score(terms: Array, span: range, state: Array, chunk: int, j: int, along: bool) -> Array:
    """Eq. (12)."""
    total = splat(0, state)
    for term in span:
        right = uintp(terms[1, term])
        key = splat(state[right, uintp(j), 0], state) if along else load_position(state, right, j)
        total = multiply_add(load(state, terms[0, term], chunk), key, total)
    return total


@_part
def _pick_along(code: Array, terms: Array, state: Array) -> None:
    """PICK along one sample. A chunk whose guide stays in one place, or moves in step, needs a single load."""
    zero, per_chunk = splat(0, state), VECTOR_BYTES // state.itemsize
    for step in range(len(code)):
        result, base, guide, span = _decode(code, step)
        for chunk in range(_chunks(state)):
            first, real, j_hat = chunk * per_chunk, load(state, ONE, chunk), load(state, guide, chunk)
            j = int(state[uintp(guide), uintp(first), 0])
            stays = first_unequal(j_hat, if_greater(real, zero, splat(j, state), zero)) == per_chunk
            moves = not stays and j + per_chunk <= state.shape[1]
            if moves:
                moves = first_unequal(j_hat, if_greater(real, zero, load_from(state, POSITION, j), zero)) == per_chunk
            total = load(state, base, chunk)
            for term in span:
                right = uintp(terms[1, term])
                if stays:
                    chosen = splat(state[right, uintp(j), 0], state)
                elif moves:
                    chosen = load_from(state, right, j)
                else:
                    for i in range(uintp(first), uintp(first + per_chunk)):
                        state[uintp(result), i, 0] = state[right, uintp(int(state[uintp(guide), i, 0])), 0]
                    chosen = load(state, result, chunk)
                total = multiply_add(load(state, terms[0, term], chunk), chosen, total)
            store(state, result, chunk, if_greater(real, zero, total, zero))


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
    """PICK and SPREAD for long sequences, a number at a time."""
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
    zero, per_chunk = splat(0, state), _per_chunk(state)
    for step in range(len(code)):
        for term in _decode(code, step)[3]:
            left, right, position, total = terms[0, term], terms[1, term], terms[3, term], zero
            if position == EVERYWHERE:
                for chunk in range(_chunks(state)):
                    total = multiply_add(load(state, left, chunk), load(state, right, chunk), total)
            else:
                chunk = position // per_chunk
                total = multiply_add(load(state, left, chunk), load(state, right, chunk), zero)
                total = if_equal(load(state, POSITION, chunk), splat(position, state), total, zero)
            weights_grad[uintp(terms[2, term])] += sum_lanes(total)
