"""Fixed-width vectors with Python's operators.

They are LLVM's generic vector types, so one kernel compiles to AVX-512, AVX2, NEON or plain SSE2. A scalar
operand is converted to the vector's element type and repeated. Comparisons give vectors of booleans.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

_INDEX = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"{element}x{lanes}")


@extending.register_model(Vector)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, value_type, vector.element), _INDEX(0))
    return shuffle(builder, first, empty, [0] * vector.lanes)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions, which are named after the type of their first argument."""
    value_type = arguments[0].type
    suffix = (
        f"v{value_type.count}{value_type.element.intrinsic_name}"
        if isinstance(value_type, ir.VectorType)
        else value_type.intrinsic_name
    )
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


def _define_binary(operators: list[Any], emit: Callable[..., Any], *, compares: bool = False) -> None:
    def make_typer(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Vector | None:
            vector, other = (left, right) if isinstance(left, Vector) else (right, left)
            if not isinstance(vector, Vector) or not (other == vector or isinstance(other, types.Number)):
                return None
            return Vector(types.boolean, vector.lanes) if compares else vector

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = next(value_type for value_type in signature.args if isinstance(value_type, Vector))
        operands = [as_vector(context, builder, *pair, vector) for pair in zip(values, signature.args, strict=True)]
        return emit(builder, vector.element, *operands)

    for function in operators:
        extending.type_callable(function)(make_typer)
        for operand_types in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            extending.lower_builtin(function, *operand_types)(lower)


def _define_unary(function: Any, emit: Callable[..., Any]) -> None:
    extending.type_callable(function)(lambda context: lambda value: value if isinstance(value, Vector) else None)
    extending.lower_builtin(function, Vector)(lambda context, builder, signature, values: emit(builder, *values))


def _make_arithmetic_emitter(for_integers: str, for_floats: str = "") -> Callable[..., Any]:
    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        if isinstance(element, types.Float):
            # A product and a sum may fuse. Nothing else is relaxed, so NaN and infinity propagate.
            return getattr(builder, for_floats)(left, right, flags=["contract"])
        return getattr(builder, for_integers)(left, right)

    return emit


def _make_comparison_emitter(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        if isinstance(element, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if element.signed else builder.icmp_unsigned)(symbol, left, right)

    return emit


def _make_selection_emitter(symbol: str) -> Callable[..., Any]:
    compare = _make_comparison_emitter(symbol)
    return lambda builder, element, left, right: builder.select(compare(builder, element, left, right), left, right)


emit_sum, emit_max = _make_arithmetic_emitter("add", "fadd"), _make_selection_emitter(">")

_define_binary([operator.add, operator.iadd], emit_sum)
_define_binary([operator.sub, operator.isub], _make_arithmetic_emitter("sub", "fsub"))
_define_binary([operator.mul, operator.imul], _make_arithmetic_emitter("mul", "fmul"))
_define_binary([operator.truediv], _make_arithmetic_emitter("", "fdiv"))
_define_binary([operator.and_, operator.iand], _make_arithmetic_emitter("and_"))
_define_binary([operator.or_, operator.ior], _make_arithmetic_emitter("or_"))
_define_binary([operator.xor], _make_arithmetic_emitter("xor"))
_define_binary([operator.lshift], _make_arithmetic_emitter("shl"))
_define_binary([operator.rshift], _make_arithmetic_emitter("lshr"))
_define_binary([operator.eq], _make_comparison_emitter("=="), compares=True)
_define_binary([operator.ne], _make_comparison_emitter("!="), compares=True)
_define_binary([operator.lt], _make_comparison_emitter("<"), compares=True)
_define_binary([operator.le], _make_comparison_emitter("<="), compares=True)
_define_binary([operator.gt], _make_comparison_emitter(">"), compares=True)
_define_binary([operator.ge], _make_comparison_emitter(">="), compares=True)
_define_binary([min], _make_selection_emitter("<"))
_define_binary([max], emit_max)
_define_unary(operator.invert, lambda builder, value: builder.not_(value))
_define_unary(operator.neg, lambda builder, value: builder.fneg(value))
_define_unary(abs, lambda builder, value: call_llvm(builder, "fabs", value.type, value))
