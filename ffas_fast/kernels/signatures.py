"""The types of a kernel's arguments, as plain data that is inferred without Numba."""

from typing import Any, NamedTuple

import numpy as np

SCALARS: dict[str, tuple[type, ...]] = {
    "bool": (bool, np.bool_),
    "int": (int, np.integer),
    "float": (float, np.floating),
}


class ArrayType(NamedTuple):
    dtype: str
    dimensions: int
    contiguous: bool
    writable: bool


class TupleType(NamedTuple):
    python_class: type
    items: tuple[Any, ...]


type ArgumentType = str | ArrayType | TupleType


def get_signature(arguments: tuple[Any, ...]) -> tuple[ArgumentType, ...]:
    return tuple(map(_get_argument_type, arguments))


def _get_argument_type(value: Any) -> ArgumentType:
    if isinstance(value, tuple):
        return TupleType(type(value), get_signature(value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.dtype.isnative and value.flags.aligned:
        return ArrayType(value.dtype.str, value.ndim, value.flags.c_contiguous, value.flags.writeable)
    for name, classes in SCALARS.items():
        if isinstance(value, classes):
            return name
    raise TypeError(f"a kernel cannot take a {type(value).__name__} of {getattr(value, 'dtype', 'this kind')}")
