"""Reading and writing contiguous arrays by flat index.

Unlike `array[index]`, these do not handle negative indices. `NUMBA_BOUNDSCHECK=1` checks them all.
"""

from typing import Any

from ffas_fast.kernels.machine import cgutils, intrinsic, ir, numba, simd, types


def _get_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: Any) -> Any:
    """The address of `count` elements from `index` on."""
    assert array_type.layout == "C"
    fields = context.make_array(array_type)(context, builder, array)
    if numba.config.BOUNDSCHECK:
        end = builder.add(index, index.type(count) if isinstance(count, int) else count)
        before, after = builder.icmp_signed("<", index, index.type(0)), builder.icmp_signed(">", end, fields.nitems)
        with cgutils.if_unlikely(builder, builder.or_(before, after)):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(fields.data, [index], inbounds=True)


def _get_vector_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Any) -> Any:
    start = _get_pointer(context, builder, array_type, array, index, vector.lanes)
    return builder.bitcast(start, context.get_value_type(vector).as_pointer())


@intrinsic
def read(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_pointer(context, builder, array, values[0], values[1], 1))

    return array.dtype(array, types.intp), emit


@intrinsic
def write(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_pointer(context, builder, array, values[0], values[1], 1))

    return types.void(array, types.intp, array.dtype), emit


@intrinsic
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index : index + lanes]` as a vector."""
    vector = simd.Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_vector_pointer(context, builder, array, values[0], values[1], vector), align=1)

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array[index : index + lanes] = vector`."""
    assert vector.element == array.dtype

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_vector_pointer(context, builder, array, values[0], values[1], vector), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def gather(typing: Any, array: Any, indices: Any, offset: Any, lanes: Any) -> Any:
    """`array[indices[at : at + lanes]]` as a vector, for unsigned indices."""
    vector = simd.Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), ir.Undefined)
        first = _get_pointer(context, builder, indices, values[1], values[2], vector.lanes)
        for lane in map(ir.IntType(32), range(vector.lanes)):
            index = builder.zext(builder.load(builder.gep(first, [lane])), ir.IntType(64))
            element = builder.load(_get_pointer(context, builder, array, values[0], index, 1))
            result = builder.insert_element(result, element, lane)
        return result

    return vector(array, indices, types.intp, lanes), emit


@intrinsic
def load_columns(typing: Any, array: Any, index: Any, stride: Any) -> Any:
    """The columns, as eight vectors, of the 8 by 8 block at `index` whose rows are `stride` apart."""
    vector = simd.Vector(array.dtype, 8)
    result = types.UniTuple(vector, 8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = []
        for row in range(8):
            offset = builder.add(values[1], builder.mul(values[2], values[2].type(row)))
            rows.append(builder.load(_get_vector_pointer(context, builder, array, values[0], offset, vector), align=1))
        # Swap the off-diagonal quarters of ever larger blocks, in the order that shuffle instructions favour.
        for low, distance in (
            ([0, 8, 1, 9, 4, 12, 5, 13], 1),
            ([0, 1, 8, 9, 4, 5, 12, 13], 2),
            ([0, 1, 2, 3, 8, 9, 10, 11], 4),
        ):
            high = [lane + max(distance, 2) for lane in low]
            for row in (row for row in range(8) if not row & distance):
                pair = rows[row], rows[row + distance]
                rows[row], rows[row + distance] = simd.shuffle(builder, *pair, low), simd.shuffle(builder, *pair, high)
        return context.make_tuple(builder, result, [rows[row] for row in (0, 2, 1, 3, 4, 6, 5, 7)])

    return result(array, types.intp, types.intp), emit


@intrinsic
def clear(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`array[index : index + count] = 0`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        size = builder.mul(values[2], values[2].type(array.dtype.bitwidth // 8))
        cgutils.memset(builder, _get_pointer(context, builder, array, *values), size, 0)

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def copy_bytes(typing: Any, target: Any, address: Any, count: Any) -> Any:
    """Copy `count` bytes at `address` to the start of a uint8 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _get_pointer(context, builder, target, values[0], values[2].type(0), values[2])
        cgutils.raw_memcpy(builder, start, builder.inttoptr(values[1], start.type), values[2], 1)

    return types.void(target, types.intp, types.intp), emit


@intrinsic
def are_bytes_equal(typing: Any, first: Any, second: Any, count: Any) -> Any:
    """Whether `count` bytes are the same at two addresses."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(ir.IntType(32), [cgutils.voidptr_t, cgutils.voidptr_t, values[2].type])
        compare = cgutils.get_or_insert_function(builder.module, function_type, "memcmp")
        starts = [builder.inttoptr(address, cgutils.voidptr_t) for address in values[:2]]
        return cgutils.is_null(builder, builder.call(compare, [*starts, values[2]]))

    return types.boolean(types.intp, types.intp, types.intp), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start loading the cache line at `address`, which need not be valid."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for_reading, high_locality, as_data = map(ir.IntType(32), (0, 3, 1))
        arguments = builder.inttoptr(values[0], cgutils.voidptr_t), for_reading, high_locality, as_data
        function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0"), arguments)

    return types.void(types.intp), emit


def _make_flat_array(context: Any, builder: Any, array_type: Any, start: Any, count: Any) -> Any:
    array = context.make_array(array_type)(context, builder)
    size = count.type(array_type.dtype.bitwidth // 8)
    data = builder.bitcast(start, array.data.type)
    context.populate_array(array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


@intrinsic
def view_memory(typing: Any, address: Any, count: Any, dtype: Any) -> Any:
    """The `count` elements at `address` as an array. The caller keeps their owner alive."""
    result = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], ir.IntType(8).as_pointer())
        return _make_flat_array(context, builder, result, start, values[1])

    return result(types.intp, types.intp, dtype), emit


@intrinsic
def slice_array(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`array[index : index + count]`."""
    result = array.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _make_flat_array(context, builder, result, _get_pointer(context, builder, array, *values), values[2])

    return result(array, types.intp, types.intp), emit


@intrinsic
def view_as(typing: Any, array: Any, dtype: Any) -> Any:
    """The same memory as a flat array of another type."""
    result = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = context.make_array(array)(context, builder, values[0])
        size = builder.mul(fields.nitems, fields.nitems.type(array.dtype.bitwidth))
        count = builder.udiv(size, size.type(result.dtype.bitwidth))
        return _make_flat_array(context, builder, result, fields.data, count)

    return result(array, dtype), emit


@intrinsic
def allocate_stack(typing: Any, count: Any, dtype: Any) -> Any:
    """An uninitialised stack array of at most some tens of kilobytes, valid until the calling function returns."""
    result = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            start = builder.alloca(ir.ArrayType(context.get_data_type(result.dtype), count.literal_value))
            start.align = 64
        return _make_flat_array(context, builder, result, start, context.get_constant(types.intp, count.literal_value))

    return result(count, dtype), emit
