"""Machine code made callable from Python, by llvmlite alone."""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import binding

from ffas_fast.kernels.signatures import SCALARS

ENTRY = "entry"
OBJECTS = {**SCALARS, "array": np.ndarray, "tuple": tuple, "none": None, "other": NotImplemented, "error": IndexError}
"""The Python objects that an entry uses. They are passed in a tuple, so its code contains no address."""

_METH_FASTCALL = 0x80


class _MethodDefinition(ctypes.Structure):
    _fields_ = ("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)


@functools.cache
def get_target() -> tuple[str, str, str]:
    """The platform, processor and features to compile for. Numba's variables can select an older processor."""
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if name == "generic" else _get_host_features()
    return binding.get_process_triple(), name or binding.get_host_cpu_name(), features


def _get_host_features() -> str:
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every system
        return ""


def create_target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, name, features = get_target()
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)


def link_object_code(code: bytes) -> Callable[..., Any]:
    """The entry of this object code, as a built-in function."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), create_target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    definition = _MethodDefinition(b"kernel", engine.get_function_address(ENTRY), _METH_FASTCALL)
    # Neither is ever freed, since a daemon thread may still be in the kernel while Python exits.
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))((engine, definition))
    engine.detach()
    new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    function = new_function(("PyCFunction_NewEx", ctypes.pythonapi))(
        ctypes.byref(definition), (*OBJECTS.values(),), None
    )
    return cast("Callable[..., Any]", function)
