"""Intrinsics that Numba lacks: portable vectors, raw memory and calls into CPython.

Each intrinsic emits a few LLVM instructions into the kernel that calls it. Python cannot call them. Numba and LLVM's
builder are imported only when one is compiled, so a process that loads its kernels from disk never imports them.
"""

import importlib
from collections.abc import Callable
from typing import Any, cast

import numpy as np


class Intrinsic:
    """`define` takes the arguments' types, and returns a signature and a function that emits the instructions."""

    def __init__(self, define: Callable[..., Any]) -> None:
        self.define = define


class _LazyModule:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # introspection tools look these up
            raise AttributeError(name)
        return getattr(importlib.import_module(self._module), name)


intrinsic: Callable[[Callable[..., Any]], Any] = Intrinsic
ir: Any = _LazyModule("llvmlite.ir")
numba: Any = _LazyModule("numba")
types: Any = _LazyModule("numba.types")
cgutils: Any = _LazyModule("numba.core.cgutils")
c: Any = _LazyModule("ffas_fast.kernels.machine.c_calls")
simd: Any = _LazyModule("ffas_fast.kernels.machine.vectors")

# Numba's `int` keeps an unsigned type, and an unsigned value mixed with a signed one can become a float.
to_signed: Callable[[Any], int] = cast("Any", np.int64)
