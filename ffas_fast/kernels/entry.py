"""A kernel's entry: the C function that checks and unpacks Python's arguments, calls the kernel and packs its result.

Numba's calling convention is a status, a pointer for the result, a pointer for an exception, and then every
argument, flattened. An array is (memory info, parent, items, item size, data, shape..., strides...).
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ffas_fast.kernels.linking import ENTRY, OBJECTS
from ffas_fast.kernels.machine.c_calls import BYTE, DOUBLE, INT, POINTER, VOID, WORD, emit_call, load_field
from ffas_fast.kernels.signatures import ArgumentType, ArrayType, TupleType

# The offsets in PyArrayObject_fields and PyArray_Descr, which NumPy 2's C interface fixes.
_HEAD = object.__basicsize__
_DATA, _DIMENSIONS, _SHAPE, _STRIDES, _DTYPE, _FLAGS = (_HEAD + offset for offset in (0, 8, 16, 24, 40, 48))
_KIND, _BYTE_ORDER, _ITEM_SIZE = (_HEAD + offset for offset in (8, 10, 24))
_CONTIGUOUS, _ALIGNED, _WRITABLE = 0x1, 0x100, 0x400
_SWAPPED = ord(np.dtype("i2").newbyteorder().byteorder)

_RETURNED, _PYTHON_RAISED, _RETURNED_NONE = 0, -1, -2


class _EntryBuilder:
    def __init__(self, module: Any) -> None:
        function = ir.Function(module, ir.FunctionType(POINTER, [POINTER, POINTER, WORD]), ENTRY)
        self.objects, self.arguments, self.count = function.args
        self.builder = ir.IRBuilder(function.append_basic_block())

    def get_python_object(self, name: str) -> Any:
        return emit_call(self.builder, "PyTuple_GetItem", POINTER, self.objects, WORD(list(OBJECTS).index(name)))

    def create_reference(self, name: str) -> Any:
        return emit_call(self.builder, "Py_NewRef", POINTER, self.get_python_object(name))

    def require(self, value: Any, expected: int, comparison: str = "==") -> None:
        failed = self.builder.not_(self.builder.icmp_signed(comparison, value, value.type(expected)))
        with self.builder.if_then(failed, likely=False):
            self.builder.ret(self.create_reference("other"))

    def unpack(self, value: Any, value_type: ArgumentType) -> list[Any]:
        builder = self.builder
        name = (
            "array"
            if isinstance(value_type, ArrayType)
            else "tuple"
            if isinstance(value_type, TupleType)
            else value_type
        )
        self.require(emit_call(builder, "PyObject_IsInstance", INT, value, self.get_python_object(name)), 1)
        if isinstance(value_type, ArrayType):
            return self.unpack_array(value, value_type)
        if isinstance(value_type, TupleType):
            self.require(emit_call(builder, "PyTuple_Size", WORD, value), len(value_type.items))
            items = [
                emit_call(builder, "PyTuple_GetItem", POINTER, value, WORD(index))
                for index in range(len(value_type.items))
            ]
            return [element for pair in zip(items, value_type.items, strict=True) for element in self.unpack(*pair)]
        if value_type == "bool":
            return [builder.trunc(emit_call(builder, "PyObject_IsTrue", INT, value), BYTE)]
        if value_type == "float":
            return [emit_call(builder, "PyFloat_AsDouble", DOUBLE, value)]
        return [emit_call(builder, "PyLong_AsLongLong", WORD, value)]

    def unpack_array(self, array: Any, value_type: ArrayType) -> list[Any]:
        builder, dtype = self.builder, np.dtype(value_type.dtype)
        flags = _ALIGNED | _CONTIGUOUS * value_type.contiguous | _WRITABLE * value_type.writable
        self.require(builder.and_(load_field(builder, array, _FLAGS, INT), INT(flags)), flags)
        self.require(load_field(builder, array, _DIMENSIONS, INT), value_type.dimensions)
        descriptor = load_field(builder, array, _DTYPE, POINTER)
        self.require(load_field(builder, descriptor, _KIND, BYTE), ord(dtype.kind))
        self.require(load_field(builder, descriptor, _ITEM_SIZE, WORD), dtype.itemsize)
        self.require(load_field(builder, descriptor, _BYTE_ORDER, BYTE), _SWAPPED, "!=")
        shape, strides = (
            [load_field(builder, start, 8 * axis, WORD) for axis in range(value_type.dimensions)]
            for start in (load_field(builder, array, offset, POINTER) for offset in (_SHAPE, _STRIDES))
        )
        size = WORD(1)
        for length in shape:
            size = builder.mul(size, length)
        data = load_field(builder, array, _DATA, POINTER)
        return [POINTER(None), POINTER(None), size, WORD(dtype.itemsize), data, *shape, *strides]

    def pack(self, value: Any, value_type: Any) -> Any:
        builder = self.builder
        if isinstance(value_type, types.BaseTuple):
            packed = emit_call(builder, "PyTuple_New", POINTER, WORD(len(value_type)))
            self.return_null_if(builder.icmp_unsigned("==", packed, POINTER(None)))
            for index, item in enumerate(value_type):
                element = self.pack(builder.extract_value(value, index), item)
                emit_call(builder, "PyTuple_SetItem", INT, packed, WORD(index), element)
            return packed
        if isinstance(value_type, types.Float):
            return emit_call(builder, "PyFloat_FromDouble", POINTER, builder.fpext(value, DOUBLE))
        if isinstance(value_type, types.Boolean):
            return emit_call(builder, "PyBool_FromLong", POINTER, builder.zext(value, WORD))
        if isinstance(value_type, types.Integer):
            widen = builder.sext if value_type.signed else builder.zext
            return emit_call(builder, "PyLong_FromLongLong", POINTER, widen(value, WORD))
        return self.create_reference("none")

    def return_null_if(self, raised: Any) -> None:
        with self.builder.if_then(raised, likely=False):
            self.builder.ret(POINTER(None))


def _get_storage_type(value_type: Any) -> Any:
    if isinstance(value_type, types.BaseTuple):
        return ir.LiteralStructType([*map(_get_storage_type, value_type)])
    if isinstance(value_type, types.Float):
        return DOUBLE if value_type.bitwidth == 64 else ir.FloatType()
    if isinstance(value_type, types.Integer):
        return ir.IntType(value_type.bitwidth)
    if isinstance(value_type, types.Boolean | types.NoneType):
        return BYTE if isinstance(value_type, types.Boolean) else POINTER
    raise TypeError(f"a kernel cannot return {value_type}")


def build_entry_module(body: Any, signature: tuple[ArgumentType, ...], result: Any, hold_gil: bool) -> Any:
    """The entry of the function `body`, which Numba has compiled for this signature and this type of result."""
    module = ir.Module()
    entry = _EntryBuilder(module)
    builder = entry.builder
    returned, exception = builder.alloca(_get_storage_type(result)), builder.alloca(POINTER)
    values = [returned, exception]
    entry.require(entry.count, len(signature))
    for index, value_type in enumerate(signature):
        values += entry.unpack(load_field(builder, entry.arguments, 8 * index, POINTER), value_type)
    passed = ["ptr" if value.type.is_pointer else str(value.type) for value in values]
    if passed != ["ptr" if argument.type.is_pointer else str(argument.type) for argument in body.arguments]:
        raise TypeError("this release of Numba has another calling convention than ffas_fast expects")
    # An integer may have been too large.
    entry.return_null_if(builder.icmp_unsigned("!=", emit_call(builder, "PyErr_Occurred", POINTER), POINTER(None)))

    thread = None if hold_gil else emit_call(builder, "PyEval_SaveThread", POINTER)
    status = emit_call(builder, body.name, INT, *values)
    if thread:
        emit_call(builder, "PyEval_RestoreThread", VOID, thread)

    entry.return_null_if(builder.icmp_signed("==", status, INT(_PYTHON_RAISED)))
    failed = builder.and_(*(builder.icmp_signed("!=", status, INT(code)) for code in (_RETURNED, _RETURNED_NONE)))
    with builder.if_then(failed, likely=False):  # kernels raise nothing themselves, so a bounds check did
        emit_call(builder, "PyErr_SetNone", VOID, entry.get_python_object("error"))
    entry.return_null_if(failed)
    builder.ret(entry.pack(builder.load(returned), result))
    return module
