"""The GPU's interpreter. One launch runs a whole program, forward or backward, on the whole batch.

A block of threads takes a tile of samples through the program, then another, in a state of its own in
global memory. A register is a row of that state, ordered by sample and then by position, and padded with
zeros to a multiple of COLUMNS. The block runs ROWS instructions of a stage at once, on COLUMNS numbers each.

Threads read what other threads of their block wrote, so a barrier follows every stage. Inside a stage no
address is written twice, or both read and written, except a gradient, by the one term that owns it.
Triton's interpreter runs a block as one thread, and would not notice a missing barrier.

`_graph.py` defines the instructions.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from triton.language import tensor as Tensor

from pipeline.engine import _graph

ROWS = tl.constexpr(32)
COLUMNS = tl.constexpr(32)  # in float32, one line of the cache
_IN_FLIGHT = tl.constexpr(4)  # terms whose loads a thread issues together: waiting for memory is the main cost

OPTIONS = {
    "num_warps": 8,  # a thread holds four neighbouring numbers of one row
    "maxnreg": 64,  # so that four blocks fit on a multiprocessor
    "enable_fp_fusion": False,  # multiply-adds are spelled out, so that equal scores round alike and stay tied
}

_RELU, _GATE, _MATCH, _PICK, _SPREAD, _DOT = map(
    tl.constexpr, (_graph.RELU, _graph.GATE, _graph.MATCH, _graph.PICK, _graph.SPREAD, _graph.DOT)
)
_ZERO, _ONE, _FIRST_INPUT, _UNIT, _EVERYWHERE = map(
    tl.constexpr, (_graph.ZERO, _graph.ONE, _graph.FIRST_INPUT, _graph.UNIT, _graph.EVERYWHERE)
)


class _Block(NamedTuple):
    """What a block works on: pointers, and the lengths of a register and of a sequence."""

    instructions: Tensor
    lefts: Tensor
    rights: Tensor
    weights: Tensor
    positions: Tensor
    weight_values: Tensor  # Triton's tuples keep the name `values` for themselves
    values_grad: Tensor
    state: Tensor
    width: Tensor
    l: Tensor


# Triton would compile again whenever one of these became 1 or a multiple of 16.
@triton.jit(
    do_not_specialize=[
        *("n_stages", "n_terms", "n_registers", "n_values", "n_constants"),
        *("n_inputs", "n_outputs", "batch", "l", "tile"),
    ],
    do_not_specialize_on_alignment=["values", "constants", "inputs"],
)
def interpret(
    stages: Tensor,
    instructions: Tensor,
    terms: Tensor,
    output_registers: Tensor,
    values: Tensor,
    constants: Tensor,
    inputs: Tensor,
    outputs: Tensor,
    values_grads: Tensor,
    states: Tensor,
    n_stages: Tensor,
    n_terms: Tensor,
    n_registers: Tensor,
    n_values: Tensor,
    n_constants: Tensor,
    n_inputs: Tensor,
    n_outputs: Tensor,
    batch: Tensor,
    l: Tensor,
    tile: Tensor,
) -> None:
    """Block b runs tiles b, b + blocks, ... of `tile` samples, and adds their gradient to `values_grads[b]`."""
    # Offsets inside one block's state fit in 32 bits; those between blocks and into the batch may not.
    b, width = tl.program_id(0).to(tl.int64), tl.cdiv(tile * l, COLUMNS) * COLUMNS
    rights, grad, state = terms + n_terms, values_grads + b * n_values, states + b * n_registers * width
    block = _Block(instructions, terms, rights, rights + n_terms, rights + 2 * n_terms, values, grad, state, width, l)
    first = b * tile
    while first < batch:
        n_tokens = tl.minimum(batch - first, tile).to(tl.int32) * l
        _set_given(block, inputs + first * l * n_inputs, n_inputs, constants, n_constants, n_tokens)
        tl.debug_barrier()
        for stage in range(n_stages):
            row = stages + 3 * stage
            _run_stage(block, tl.load(row), tl.load(row + 1), tl.load(row + 2), n_tokens, l)
            tl.debug_barrier()
        _get_outputs(block, outputs + first * l * n_outputs, output_registers, n_outputs, n_tokens)
        tl.debug_barrier()
        first += tl.num_programs(0) * tile


@triton.jit
def _set_given(
    block: _Block, inputs: Tensor, n_inputs: Tensor, constants: Tensor, n_constants: Tensor, n_tokens: Tensor
) -> None:
    """Past the tile's last token every register is zero, ONE too. POSITION is for the CPU alone."""
    first_constant = n_inputs + _FIRST_INPUT
    for first in range(0, first_constant + n_constants, ROWS):
        register = first + tl.arange(0, ROWS)[:, None]
        for offset in range(0, block.width, COLUMNS):
            column = offset + tl.arange(0, COLUMNS)[None, :]
            given, real = register < first_constant + n_constants, column < n_tokens
            is_input = real & (register >= _FIRST_INPUT) & (register < first_constant)
            x = tl.load(inputs + column * n_inputs + (register - _FIRST_INPUT), mask=is_input, other=0.0)
            constant_at = constants + column % block.l * n_constants + (register - first_constant)
            x = tl.load(constant_at, mask=given & real & (register >= first_constant), other=x)
            x = tl.where(real & (register == _ONE), 1.0, x)
            tl.store(block.state + register * block.width + column, x, mask=given)


@triton.jit
def _get_outputs(block: _Block, outputs: Tensor, registers: Tensor, n_outputs: Tensor, n_tokens: Tensor) -> None:
    for first in range(0, n_tokens * n_outputs, ROWS * COLUMNS):
        place = first + tl.arange(0, ROWS * COLUMNS)
        real, register = place < n_tokens * n_outputs, tl.load(registers + place % n_outputs)
        output = tl.load(block.state + register * block.width + place // n_outputs, mask=real)
        tl.store(outputs + place, output, mask=real)


@triton.jit
def _run_stage(block: _Block, kind: Tensor, start: Tensor, stop: Tensor, n_tokens: Tensor, l: Tensor) -> None:
    if kind == _DOT:
        _dot(block, start, stop)
    elif kind > _GATE:
        _attend(block, kind, start, stop, n_tokens, l)
    elif _n_terms(block, start) > (stop - start) * ROWS:
        _long_sums(block, kind, start, stop)
    else:
        _sums(block, kind, start, stop)


@triton.jit
def _n_terms(block: _Block, step: Tensor) -> Tensor:
    """No later instruction of the stage has more."""
    return tl.load(block.instructions + 5 * step + 4) - tl.load(block.instructions + 5 * step + 3)


@triton.jit
def _decode(block: _Block, step: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The offsets of the result, the base and the guide, and the range of terms. A spare row has none."""
    row = block.instructions + 5 * step
    result = tl.load(row, mask=real, other=_ZERO) * block.width
    base = tl.load(row + 1, mask=real, other=_ZERO) * block.width
    guide = tl.load(row + 2, mask=real, other=_ZERO) * block.width
    return result, base, guide, tl.load(row + 3, mask=real, other=0), tl.load(row + 4, mask=real, other=0)


@triton.jit
def _columns(block: _Block, chunk: Tensor) -> tuple[Tensor, Tensor]:
    """A chunk's addresses in the first register, and its positions."""
    column = chunk * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    return block.state + column, column % block.l


@triton.jit
def _counts(block: _Block, term: Tensor, end: Tensor, i: Tensor) -> Tensor:
    """Whether each row's term counts at each of the positions i."""
    position = tl.load(block.positions + term, mask=term < end, other=_EVERYWHERE)
    return (position == _EVERYWHERE) | (position == i)


@triton.jit
def _sums(block: _Block, kind: Tensor, start: Tensor, stop: Tensor) -> None:
    """SUM, RELU and GATE, with an instruction in each row."""
    for first in range(start, stop, ROWS):
        step, longest = first + tl.arange(0, ROWS)[:, None], _n_terms(block, first)
        result, base, guide, first_term, end = _decode(block, step, step < stop)
        for chunk in range(block.width // COLUMNS):
            at, i = _columns(block, chunk)
            total = tl.load(at + base)
            for done in range(0, longest, _IN_FLIGHT):
                for k in tl.static_range(_IN_FLIGHT):
                    total = _add_term(block, total, first_term + done + k, end, at, i)
            tl.store(at + result, _activate(kind, total, at + guide), mask=step < stop)


@triton.jit
def _long_sums(block: _Block, kind: Tensor, start: Tensor, stop: Tensor) -> None:
    """The same with a term in each row, for a few long sums such as the readout."""
    for step in range(start, stop):
        result, base, guide, first_term, end = _decode(block, step, step < stop)
        for chunk in range(block.width // COLUMNS):
            at, i = _columns(block, chunk)
            parts = tl.zeros((ROWS, COLUMNS), block.state.dtype.element_ty)
            for first in range(first_term, end, ROWS * _IN_FLIGHT):
                for k in tl.static_range(_IN_FLIGHT):
                    parts = _add_term(block, parts, first + k * ROWS + tl.arange(0, ROWS)[:, None], end, at, i)
            total = tl.load(at + base) + tl.sum(parts, axis=0, keep_dims=True)
            tl.store(at + result, _activate(kind, total, at + guide))


@triton.jit
def _add_term(block: _Block, total: Tensor, term: Tensor, end: Tensor, at: Tensor, i: Tensor) -> Tensor:
    """total + weight * left, in the rows that have this term."""
    left = tl.load(block.lefts + term, mask=term < end, other=_ZERO) * block.width
    weight = tl.load(block.weights + term, mask=term < end, other=_UNIT)
    value = tl.load(block.weight_values + weight - 1, mask=weight != _UNIT, other=1.0)
    return tl.where(
        _counts(block, term, end, i), tl.fma(value.broadcast_to(total.shape), tl.load(at + left), total), total
    )


@triton.jit
def _activate(kind: Tensor, total: Tensor, guide_at: Tensor) -> Tensor:
    if kind == _RELU:
        total = tl.where(total < 0, 0.0, total)
    elif kind == _GATE:
        total = tl.where(tl.load(guide_at) > 0, total, 0.0)
    return total


@triton.jit
def _attend(block: _Block, kind: Tensor, start: Tensor, stop: Tensor, n_tokens: Tensor, l: Tensor) -> None:
    """MATCH, PICK and SPREAD, the instructions that read other positions."""
    # Flat, because Triton 3.6 lays a two-dimensional gather out across the rows, and no load would coalesce.
    rows, columns = tl.arange(0, ROWS * COLUMNS) // COLUMNS, tl.arange(0, ROWS * COLUMNS) % COLUMNS
    for first in range(start, stop, ROWS):
        step, longest = first + rows, _n_terms(block, first)
        result, base, guide, first_term, end = _decode(block, step, step < stop)
        for chunk in range(block.width // COLUMNS):
            column = chunk * COLUMNS + columns
            # Padding belongs to no sample. It is pointed at the first, so as to stay inside the register.
            at, sample_at = block.state + column, block.state + tl.where(column < n_tokens, column - column % l, 0)
            total = tl.load(at + base)
            if kind == _MATCH:
                best = tl.full(total.shape, float("-inf"), total.dtype)
                for j in range(l):
                    score = _products(block, first_term, end, longest, at, sample_at + j)
                    total = tl.where(score > best, j, total)  # eq. (13); on a tie the first stays
                    best = tl.where(score > best, score, best)
            elif kind == _PICK:
                total += _products(block, first_term, end, longest, at, sample_at + tl.load(at + guide).to(tl.int32))
            else:
                for j in range(l):
                    more = _products(block, first_term, end, longest, sample_at + j, sample_at + j)
                    total += tl.where(tl.load(sample_at + j + guide).to(tl.int32) == column % l, more, 0.0)
            tl.store(at + result, tl.where(column < n_tokens, total, 0.0), mask=step < stop)


@triton.jit
def _products(
    block: _Block, first_term: Tensor, end: Tensor, longest: Tensor, left_at: Tensor, right_at: Tensor
) -> Tensor:
    """The sum of left * right over each row's terms."""
    total = tl.zeros(left_at.shape, left_at.dtype.element_ty)
    for done in range(longest):
        left, right = _factors(block, first_term + done, end)
        total = tl.fma(tl.load(left_at + left), tl.load(right_at + right), total)
    return total


@triton.jit
def _factors(block: _Block, term: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
    left = tl.load(block.lefts + term, mask=term < end, other=_ZERO)
    right = tl.load(block.rights + term, mask=term < end, other=_ZERO)
    return left * block.width, right * block.width


@triton.jit
def _dot(block: _Block, start: Tensor, stop: Tensor) -> None:
    """A term in each row. It has two loads, so twice the rows put four in flight."""
    end = tl.load(block.instructions + 5 * (stop - 1) + 4)
    for first in range(tl.load(block.instructions + 5 * start + 3), end, 2 * ROWS):
        term = first + tl.arange(0, 2 * ROWS)[:, None]
        left, right = _factors(block, term, end)
        grad_at = block.values_grad + tl.load(block.weights + term, mask=term < end, other=_UNIT) - 1
        before = tl.load(grad_at, mask=term < end, other=0.0)
        products = tl.zeros((2 * ROWS, COLUMNS), before.dtype)
        for chunk in range(block.width // COLUMNS):
            at, i = _columns(block, chunk)
            more = tl.fma(tl.load(at + left), tl.load(at + right), products)
            products = tl.where(_counts(block, term, end, i), more, products)
        tl.store(grad_at, before + tl.sum(products, axis=1, keep_dims=True), mask=term < end)
