"""A Numba type that holds one number for each of `LANES` samples, in the CPU's vector registers.

Rows of sparse weights are short, so a loop over samples for each weight spends its time on loop set-up
and on storing partial sums. With this type the kernels read as if for one sample, and LLVM maps each
operation to whatever vector instructions the machine has.

Numba's cache watches only the kernels' own file: after an edit here, touch `_kernels.py`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 32

_Typed = tuple[Any, Callable[..., Any]]
"""What an intrinsic returns: its signature and the function that emits its code."""

_I32 = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of `array[register, position, :]`, given as the first three arguments."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [context.cast(builder, args[axis], signature.args[axis], types.intp) for axis in (1, 2)]
    first = cgutils.get_item_pointer(context, builder, array_type, array, [*index, cgutils.intp_t(0)])
    return builder.bitcast(first, context.get_value_type(_Lanes(array_type.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, register: Any, position: Any) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _Lanes(array.dtype)(array, register, position), emit


@intrinsic
def store(_: Any, array: Any, register: Any, position: Any, lanes: Any) -> _Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args), align=4)

    return types.void(array, register, position, lanes), emit


@intrinsic
def spread(_: Any, number: Any, like: Any) -> _Typed:
    """`number` in every lane, in the precision of `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, context.cast(builder, args[0], number, like.dtype), _I32(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(_I32, LANES)(None))

    return _Lanes(like.dtype)(number, like), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> _Typed:
    return a(a, b), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> _Typed:
    """a * b + c. Spelled out, not left to the optimiser, so that equal scores round alike and stay tied."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fmuladd.v{LANES}f{a.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)

    return a(a, b, c), emit


def _choice(comparison: str) -> Any:
    @intrinsic
    def choose(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> _Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, args[0], args[1]), args[2], args[3])

        return then(a, b, then, otherwise), emit

    return choose


if_greater = _choice(">")
if_equal = _choice("==")
