"""Compilation of a kernel to object code with no run-time dependency on Numba. This file owns every Numba option."""

import functools
import importlib
import runpy
from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import extending, types
from numba.core.registry import cpu_target

from ffas_fast.kernels import linking
from ffas_fast.kernels.entry import build_entry_module
from ffas_fast.kernels.machine import Intrinsic
from ffas_fast.kernels.signatures import ArgumentType, ArrayType, TupleType

importlib.import_module("ffas_fast.kernels.machine.vectors")  # it registers the vector operators with Numba

_OPTIONS = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    "error_model": "numpy",
    # Without reference counting a kernel cannot allocate, but compiles faster and needs none of Numba's runtime.
    "_nrt": False,
}
_intrinsics: list[Any] = []
"""Numba refers to them only weakly."""
_SCALARS = {"bool": types.boolean, "int": types.int64, "float": types.float64}
_CODE_INDEPENDENT_SETTINGS = "NUMBA_NUM_THREADS", "CACHE_DIR", "THREADING_LAYER"
_CONFIG_AT_IMPORT = vars(numba.config).copy()


def has_reproducible_config() -> bool:
    """Whether Numba's settings are those that the cache key describes, and were for every earlier compilation.

    A program can assign to `numba.config`, and a callee compiled under earlier settings is reused by later kernels.
    """
    described = runpy.run_path(numba.config.__file__)
    return all(
        value == _CONFIG_AT_IMPORT.get(name) == getattr(numba.config, name)
        for name, value in described.items()
        if name.isupper() and name not in _CODE_INDEPENDENT_SETTINGS and isinstance(value, int | str | None)
    )


@extending.typeof_impl.register(Intrinsic)  # type: ignore[untyped-decorator]
def _infer_intrinsic_type(value: Intrinsic, context: Any) -> Any:
    return _define_intrinsic(value)


@functools.cache
def _define_intrinsic(value: Intrinsic) -> Any:
    # Constants such as a lane count must reach the typing function as literals.
    defined = extending.intrinsic(prefer_literal=True)(value.define)
    _intrinsics.append(defined)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(defined)


@functools.cache
def _register_callee(callee: Callable[..., Any], source: Callable[..., Any], inline: bool) -> None:
    extending.overload(callee, jit_options={**_OPTIONS, "forceinline": inline}, strict=False)(lambda *_: source)


def _to_numba_type(argument_type: ArgumentType) -> Any:
    if isinstance(argument_type, ArrayType):
        layout = "C" if argument_type.contiguous else "A"
        return types.Array(
            numba.from_dtype(np.dtype(argument_type.dtype)),
            argument_type.dimensions,
            layout,
            readonly=not argument_type.writable,
        )
    if isinstance(argument_type, TupleType):
        return types.BaseTuple.from_types([*map(_to_numba_type, argument_type.items)], argument_type.python_class)
    return _SCALARS[argument_type]


def compile_kernel(
    function: Callable[..., Any],
    signature: tuple[ArgumentType, ...],
    hold_gil: bool,
    callees: Mapping[Callable[..., Any], tuple[Callable[..., Any], bool]],
) -> bytes:
    for callee, (source, inline) in list(callees.items()):
        _register_callee(callee, source, inline)
    arguments = tuple(map(_to_numba_type, signature))
    # NUMBA_DISABLE_JIT is for debugging the host program's functions. Kernels use intrinsics, which Python cannot run.
    is_jit_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    try:
        dispatcher = numba.njit(arguments, **_OPTIONS)(function)
    finally:
        numba.config.DISABLE_JIT = is_jit_disabled
    module = binding.parse_assembly(dispatcher.inspect_llvm(arguments))
    defined = [symbol for symbol in module.functions if not symbol.is_declaration]
    [body] = [symbol for symbol in defined if symbol.linkage == binding.Linkage.external]
    result = dispatcher.nopython_signatures[0].return_type
    entry = binding.parse_assembly(str(build_entry_module(body, signature, result, hold_gil)))
    entry.triple, entry.data_layout = module.triple, module.data_layout
    module.link_in(entry)
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name != linking.ENTRY:
            symbol.linkage = binding.Linkage.internal
    machine = linking.create_target_machine()
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name.startswith(("numba", "NRT_")):
            raise TypeError(f"{function.__name__} needs {symbol.name}, which only a process that imports Numba has")
    module.verify()
    return bytes(machine.emit_object(module))
