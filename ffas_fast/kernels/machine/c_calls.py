"""C's types, calls and structures in LLVM."""

from typing import Any

from llvmlite import ir

BYTE, INT, WORD, DOUBLE, VOID = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType(), ir.VoidType()
POINTER = BYTE.as_pointer()


def emit_call(builder: Any, name: str, result: Any, *arguments: Any, variadic: bool = False) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments], variadic)
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, signature, name), arguments)


def load_field(builder: Any, start: Any, offset: int, field_type: Any) -> Any:
    """The value that lies `offset` bytes after the pointer `start`."""
    return builder.load(builder.bitcast(builder.gep(start, [WORD(offset)]), field_type.as_pointer()))
