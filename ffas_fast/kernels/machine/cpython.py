"""CPython's C interface. An object is passed as its `id`; the caller keeps it alive."""

import ctypes
import sys
from typing import Any

from ffas_fast.kernels import interrupts
from ffas_fast.kernels.machine import c, cgutils, intrinsic, ir, types

# What CPython's macros read: every object's type, a list's size and items, and a string's length, hash and flags.
_HEAD = object.__basicsize__
_TYPE, _LIST_SIZE, _LIST_ITEMS, _STRING_LENGTH, _STRING_FLAGS = _HEAD - 8, _HEAD, _HEAD + 8, _HEAD, _HEAD + 16
# A string's text follows a header of one of two sizes.
_ASCII_HEADER, _COMPACT_HEADER = sys.getsizeof("") - 1, str.__basicsize__ - 8


def _find_width_bit() -> int:
    """Where a string's flags have its width (3 bits), that it is compact, and that it is ASCII. Builds differ."""
    samples = {"ab": 0b11001, "éb": 0b01001, "中b": 0b01010, "😀b": 0b01100}
    flags = [ctypes.c_uint32.from_address(id(text) + _STRING_FLAGS).value for text in samples]
    for bit in range(16):
        if [word >> bit & 0b11111 for word in flags] == list(samples.values()):
            return bit
    raise TypeError("this Python has a string memory layout that ffas_fast does not support")


def _raise_if(context: Any, builder: Any, failed: Any) -> None:
    """Return from the kernel with the exception that CPython has just set."""
    with cgutils.if_unlikely(builder, failed):
        context.call_conv.return_exc(builder)


@intrinsic
def get_list_item(typing: Any, items: Any, index: Any) -> Any:
    """`items` must be a list. Raises IndexError past its end, since the user's code may have shortened it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, item_index = builder.inttoptr(values[0], c.POINTER), values[1]
        outside = builder.icmp_unsigned(">=", item_index, c.load_field(builder, start, _LIST_SIZE, c.WORD))
        with cgutils.if_unlikely(builder, outside):
            c.emit_call(builder, "PyList_GetItem", c.POINTER, start, item_index)
            context.call_conv.return_exc(builder)
        return builder.load(builder.gep(c.load_field(builder, start, _LIST_ITEMS, c.WORD.as_pointer()), [item_index]))

    return types.intp(types.intp, types.intp), emit


@intrinsic
def get_type(typing: Any, item: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return c.load_field(builder, builder.inttoptr(values[0], c.POINTER), _TYPE, c.WORD)

    return types.intp(types.intp), emit


@intrinsic
def require_string(typing: Any, string: Any) -> Any:
    """Raises TypeError unless this is a `str`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        length = c.emit_call(builder, "PyUnicode_GetLength", c.WORD, builder.inttoptr(values[0], c.POINTER))
        _raise_if(context, builder, cgutils.is_neg_int(builder, length))

    return types.void(types.intp), emit


@intrinsic
def view_string(typing: Any, string: Any) -> Any:
    """The address, length and bytes per character of what must be a `str`.

    Asking for UTF-8 instead would leave a second copy attached to each of the user's non-ASCII strings.
    """
    result = types.UniTuple(types.intp, 3)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        text = builder.inttoptr(values[0], c.POINTER)
        flags = builder.lshr(c.load_field(builder, text, _STRING_FLAGS, c.INT), c.INT(_find_width_bit()))
        is_compact, is_ascii = (builder.trunc(builder.lshr(flags, c.INT(bit)), ir.IntType(1)) for bit in (3, 4))
        header = builder.select(is_ascii, c.WORD(_ASCII_HEADER), c.WORD(_COMPACT_HEADER))
        data = cgutils.alloca_once_value(builder, builder.add(values[0], header))
        with cgutils.if_unlikely(builder, builder.not_(is_compact)):  # a subclass keeps its text elsewhere
            builder.store(c.load_field(builder, text, _COMPACT_HEADER, c.WORD), data)
        length, width = c.load_field(builder, text, _STRING_LENGTH, c.WORD), builder.and_(flags, c.INT(7))
        return context.make_tuple(builder, result, [builder.load(data), length, builder.zext(width, c.WORD)])

    return result(types.intp), emit


@intrinsic
def view_buffer(typing: Any, array: Any) -> Any:
    """Of a one-dimensional array: its address, the first letter of its `struct` format, its item size and stride."""
    result = types.UniTuple(types.intp, 4)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Py_buffer, of the stable ABI: buf, obj, len, itemsize, readonly, ndim, format, shape, strides and two more.
        fields = [
            c.WORD,
            c.POINTER,
            c.WORD,
            c.WORD,
            c.INT,
            c.INT,
            c.POINTER,
            c.POINTER,
            c.WORD.as_pointer(),
            c.POINTER,
            c.POINTER,
        ]
        buffer, strides_and_format = cgutils.alloca_once(builder, ir.LiteralStructType(fields)), c.INT(0x1C)
        source, handle = builder.inttoptr(values[0], c.POINTER), builder.bitcast(buffer, c.POINTER)
        status = c.emit_call(builder, "PyObject_GetBuffer", c.INT, source, handle, strides_and_format)
        _raise_if(context, builder, cgutils.is_neg_int(builder, status))
        address, size, format_string, strides = (
            builder.load(cgutils.gep_inbounds(builder, buffer, 0, field)) for field in (0, 3, 6, 8)
        )
        view = [address, builder.zext(builder.load(format_string), c.WORD), size, builder.load(strides)]
        c.emit_call(builder, "PyBuffer_Release", c.VOID, handle)
        return context.make_tuple(builder, result, view)

    return result(types.intp), emit


@intrinsic
def get_list_size(typing: Any, items: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = c.emit_call(builder, "PyList_Size", c.WORD, builder.inttoptr(values[0], c.POINTER))
        _raise_if(context, builder, cgutils.is_neg_int(builder, size))
        return size

    return types.intp(types.intp), emit


def _clear_error(builder: Any, result: Any) -> Any:
    """Whether a call that gave `result` failed. If so, its exception is cleared."""
    failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
    with cgutils.if_unlikely(builder, builder.icmp_signed("==", result, c.WORD(-1))):
        builder.store(cgutils.is_not_null(builder, c.emit_call(builder, "PyErr_Occurred", c.POINTER)), failed)
        c.emit_call(builder, "PyErr_Clear", c.VOID)
    return builder.load(failed)


def _call_with_references(builder: Any, name: str, result: Any, objects: list[Any], *arguments: Any) -> Any:
    """Call a function that may run the user's code, which could otherwise free the objects during the call."""
    pointers = [builder.inttoptr(value, c.POINTER) for value in objects]
    for pointer in pointers:
        c.emit_call(builder, "Py_IncRef", c.VOID, pointer)
    value = c.emit_call(builder, name, result, *pointers, *arguments)
    for pointer in pointers:
        c.emit_call(builder, "Py_DecRef", c.VOID, pointer)
    return value


@intrinsic
def as_integer(typing: Any, item: Any) -> Any:
    """An object's value, and whether it is an `int` that fits."""
    result = types.Tuple([types.intp, types.boolean])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = c.emit_call(builder, "PyLong_AsSsize_t", c.WORD, builder.inttoptr(values[0], c.POINTER))
        return context.make_tuple(builder, result, [value, builder.not_(_clear_error(builder, value))])

    return result(types.intp), emit


@intrinsic
def hash_object(typing: Any, item: Any) -> Any:
    """-1 for an unhashable object."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _call_with_references(builder, "PyObject_Hash", c.WORD, values)
        _clear_error(builder, code)
        return code

    return types.intp(types.intp), emit


@intrinsic
def are_objects_equal(typing: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        py_eq = c.INT(2)
        equal = _call_with_references(builder, "PyObject_RichCompareBool", c.INT, values, py_eq)
        _raise_if(context, builder, cgutils.is_neg_int(builder, equal))
        return builder.trunc(equal, ir.IntType(1))

    return types.boolean(types.intp, types.intp), emit


@intrinsic
def check_interrupt(typing: Any) -> Any:
    """Acquire the GIL briefly and call `interrupts.check_cancelled`, whose exception ends the kernel."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        module_name, function_name = (
            context.insert_const_string(builder.module, target.__name__)
            for target in (interrupts, interrupts.check_cancelled)
        )
        state = c.emit_call(builder, "PyGILState_Ensure", c.INT)
        module = c.emit_call(builder, "PyImport_ImportModule", c.POINTER, module_name)
        # Given no module, this call keeps the import's own exception.
        result = c.emit_call(
            builder, "PyObject_CallMethod", c.POINTER, module, function_name, c.POINTER(None), variadic=True
        )
        for reference in module, result:
            c.emit_call(builder, "Py_DecRef", c.VOID, reference)
        c.emit_call(builder, "PyGILState_Release", c.VOID, state)
        _raise_if(context, builder, cgutils.is_null(builder, result))

    return types.void(), emit
