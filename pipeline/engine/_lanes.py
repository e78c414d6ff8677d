"""A Numba type for `VECTOR_BYTES` of numbers that stay in the CPU's vector registers.

Rows of sparse weights are short, so a loop over samples for each weight spends its time on loop set-up
and on storing partial sums. With this type the kernel reads as if for one number, and LLVM maps each
operation to whatever vector instructions the machine has.

`state[register, position, sample]` is read in chunks of one vector each: four positions with a cache line
of samples, two positions with two lines, or as many positions as fit of a single sample.

Numba's cache watches only the kernel's own file: after an edit here, touch `_cpu_kernel.py`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LINE_BYTES = 64
VECTOR_BYTES = 4 * LINE_BYTES  # eight AVX2 registers, which is what two FMA units of latency four keep busy

_Typed = tuple[Any, Callable[..., Any]]
"""What an intrinsic returns: its signature and the function that emits its code."""

_I32 = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def _locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any, Any]:
    """For arguments (state, register, index): the register's first number, the index, and the samples in a tile."""
    state = context.make_array(signature.args[0])(context, builder, args[0])
    register, index = (context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2))
    _, positions, samples = cgutils.unpack_tuple(builder, state.shape)
    return builder.gep(state.data, [builder.mul(register, builder.mul(positions, samples))]), index, samples


def _chunk_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    first, chunk, _ = _locate(context, builder, signature, args)
    vector = context.get_value_type(_Lanes(signature.args[0].dtype))
    return builder.gep(builder.bitcast(first, vector.as_pointer()), [chunk], source_etype=vector)


def _shuffle(builder: Any, a: Any, b: Any, picks: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(picks)), list(picks)))


@intrinsic
def load(_: Any, state: Any, register: Any, chunk: Any) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_chunk_address(context, builder, signature, args), align=LINE_BYTES)

    return _Lanes(state.dtype)(state, register, chunk), emit


@intrinsic
def load_from(_: Any, state: Any, register: Any, position: Any) -> _Typed:
    """A chunk that starts at any position of a single sample."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, position, _ = _locate(context, builder, signature, args)
        vector = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(builder.gep(first, [position]), vector), align=1)

    return _Lanes(state.dtype)(state, register, position), emit


@intrinsic
def store(_: Any, state: Any, register: Any, chunk: Any, lanes: Any) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _chunk_address(context, builder, signature, args), align=LINE_BYTES)

    return types.void(state, register, chunk, lanes), emit


@intrinsic
def load_position(_: Any, state: Any, register: Any, position: Any) -> _Typed:
    """One position's samples, repeated for each position of a chunk."""
    per_line = LINE_BYTES * 8 // state.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, position, samples = _locate(context, builder, signature, args)
        line = ir.VectorType(context.get_value_type(state.dtype), per_line).as_pointer()
        start = builder.mul(position, samples)
        # The position's first line and its last, which are the same if it has only one.
        offsets = start, builder.add(start, builder.sub(samples, samples.type(per_line)))
        lines = [builder.load(builder.bitcast(builder.gep(first, [k]), line), align=LINE_BYTES) for k in offsets]
        return _shuffle(builder, lines[0], lines[1], [*range(2 * per_line)] * 2)

    return _Lanes(state.dtype)(state, register, position), emit


@intrinsic
def splat(_: Any, number: Any, like: Any) -> _Typed:
    """`number` in every lane, in the precision of `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, context.cast(builder, args[0], number, like.dtype), _I32(0))
        return _shuffle(builder, first, empty, [0] * empty.type.count)

    return _Lanes(like.dtype)(number, like), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> _Typed:
    """a * b + c. Spelled out, not left to the optimiser, so that equal scores round alike and stay tied."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fmuladd.v{a.count}f{a.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)

    return a(a, b, c), emit


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """By halving, so in the same order on every machine."""

    @intrinsic
    def reduce(_: Any, lanes: Any) -> _Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            total = args[0]
            while half := total.type.count // 2:
                total = combine(builder, *(_shuffle(builder, total, total, range(k, k + half)) for k in (0, half)))
            return builder.extract_element(total, _I32(0))

        return lanes.dtype(lanes), emit

    return reduce


def _search(comparison: str) -> Any:
    """The first lane in which the comparison holds, or the number of lanes."""

    @intrinsic
    def find(_: Any, a: Any, b: Any) -> _Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            bits = builder.bitcast(builder.fcmp_ordered(comparison, *args), ir.IntType(a.count))
            return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))

        return types.int64(a, b), emit

    return find


def _choice(comparison: str) -> Any:
    @intrinsic
    def choose(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> _Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, args[0], args[1]), args[2], args[3])

        return then(a, b, then, otherwise), emit

    return choose


sum_lanes = _reduction(lambda builder, a, b: builder.fadd(a, b))
max_lanes = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
first_equal = _search("==")
first_unequal = _search("!=")
if_greater = _choice(">")
if_equal = _choice("==")
