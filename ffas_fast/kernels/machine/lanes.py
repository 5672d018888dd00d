"""Creating vectors, permuting their lanes, and reducing them to scalars."""

from collections.abc import Callable
from typing import Any

from ffas_fast.kernels.machine import intrinsic, ir, simd, types


@intrinsic
def broadcast(typing: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""
    vector = simd.Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return simd.as_vector(context, builder, values[0], value, vector)

    return vector(value, lanes), emit


@intrinsic
def count_lanes(typing: Any, lanes: Any) -> Any:
    """The length of a tuple as a constant. That is part of its type, so a tuple can choose a kernel's vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.intp, len(lanes))

    return types.literal(len(lanes))(lanes), emit


@intrinsic
def make_lane_indices(typing: Any, template: Any) -> Any:
    """0, 1, 2 and so on, in a vector of the same type as `template`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(values[0].type, list(range(template.lanes)))

    return template(template), emit


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as another type: integers or booleans to integers or floats, or floats to floats."""
    source, target = vector.element, dtype.dtype
    result = simd.Vector(target, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if source == target:
            return values[0]
        wider = source == types.boolean or target.bitwidth > source.bitwidth
        if isinstance(source, types.Float):
            instruction = builder.fpext if wider else builder.fptrunc
        elif isinstance(target, types.Float):
            instruction = builder.sitofp if getattr(source, "signed", False) else builder.uitofp
        elif wider:
            instruction = builder.sext if getattr(source, "signed", False) else builder.zext
        else:
            instruction = builder.trunc
        return instruction(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def select(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Lane by lane, `if_true if condition else otherwise`. One of the two may be a scalar."""
    vector = if_true if isinstance(if_true, simd.Vector) else if_false

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            values[0],
            simd.as_vector(context, builder, values[1], if_true, vector),
            simd.as_vector(context, builder, values[2], if_false, vector),
        )

    return vector(condition, if_true, if_false), emit


@intrinsic
def extract_lane(typing: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.element(vector, types.intp), emit


@intrinsic
def shift_lanes(typing: Any, value: Any, vector: Any) -> Any:
    """Move every lane up by one, dropping the last, and put `value` in the first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = simd.as_vector(context, builder, values[0], value, vector)
        return simd.shuffle(builder, values[1], first, [vector.lanes, *range(vector.lanes - 1)])

    return vector(value, vector), emit


def _define_reduction(combine: Callable[..., Any]) -> Any:
    """Reduce a vector to a scalar by halves, so that the order is the same on every processor."""

    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            partial = values[0]
            while half := partial.type.count // 2:
                low, high = (
                    simd.shuffle(builder, partial, partial, [*range(start, start + half)]) for start in (0, half)
                )
                partial = combine(builder, vector.element, low, high)
            return builder.extract_element(partial, ir.IntType(32)(0))

        return vector.element(vector), emit

    return intrinsic(reduce)


reduce_add = _define_reduction(lambda *operands: simd.emit_sum(*operands))
reduce_max = _define_reduction(lambda *operands: simd.emit_max(*operands))
reduce_and = _define_reduction(lambda builder, element, low, high: builder.and_(low, high))


@intrinsic
def pack_bits(typing: Any, condition: Any) -> Any:
    """A vector of up to 32 booleans as an integer, with the first lane in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(condition.lanes)), ir.IntType(64))

    return types.int64(condition), emit


def _emit_booleans(builder: Any, flags: Any, lanes: int) -> Any:
    return builder.bitcast(builder.trunc(flags, ir.IntType(lanes)), ir.VectorType(ir.IntType(1), lanes))


@intrinsic
def unpack_bits(typing: Any, flags: Any, lanes: Any) -> Any:
    """The inverse of `pack_bits`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_booleans(builder, values[0], lanes.literal_value)

    return simd.Vector(types.boolean, lanes.literal_value)(types.int64, lanes), emit


@intrinsic
def compress(typing: Any, vector: Any, keep_mask: Any) -> Any:
    """The lanes that have a bit in `keep_mask`, moved to the front. The other lanes are undefined."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_type, mask = values[0].type, _emit_booleans(builder, values[1], vector.lanes)
        return simd.call_llvm(
            builder, "experimental.vector.compress", vector_type, values[0], mask, vector_type(ir.Undefined)
        )

    return vector(vector, types.int64), emit


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return simd.call_llvm(builder, "sqrt", values[0].type, values[0])

    return vector(vector), emit


def _define_bit_counter(name: str, *flags: bool) -> Any:
    def count(typing: Any, word: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return simd.call_llvm(builder, name, values[0].type, values[0], *map(ir.IntType(1), flags))

        return types.int64(types.uint64), emit

    return intrinsic(count)


count_ones = _define_bit_counter("ctpop")
count_trailing_zeros = _define_bit_counter("cttz", False)
count_leading_zeros = _define_bit_counter("ctlz", False)
