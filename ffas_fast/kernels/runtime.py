"""The `kernel` decorator. Numba compiles a kernel once; later processes load its machine code without importing Numba.

Kernels are serial and release the GIL; `batch.threads` runs them concurrently. Numba's own `prange` is
not used: its thread pools kill forked children, reset torch's thread count or abort on concurrent callers.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, overload

from ffas_fast import kernels
from ffas_fast.kernels import cache, linking
from ffas_fast.kernels.signatures import get_signature

callees: dict[Callable[..., Any], tuple[Callable[..., Any], bool]] = {}
"""Every function that a kernel may call: for each, its Python source and whether it is inlined."""
_load_lock = threading.RLock()


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](
    *, inline: bool = ..., hold_gil: bool = ...
) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, inline: bool = False, hold_gil: bool = False) -> Any:
    """Compile a function on first use and keep the result on disk.

    Its arguments are positional: arrays, ints, floats, bools and tuples of them. It returns nothing, a number or a
    tuple of numbers.

    Args:
        inline: Inline it into the kernels that call it. Python cannot call such a function.
        hold_gil: Keep the GIL, for a kernel that calls CPython or runs for less time than a GIL release takes.
    """
    if function is None:
        return functools.partial(kernel, inline=inline, hold_gil=hold_gil)
    if inline:
        callees[function] = function, True
        return function
    # One for each signature in use. An entry checks its arguments' types, and returns NotImplemented if they differ.
    entries: list[Callable[..., Any]] = []

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        for entry in entries:
            if (result := entry(*arguments)) is not NotImplemented:
                return result
        with _load_lock:
            entry = _load_entry(function, get_signature(arguments), hold_gil)
            if entry not in entries:
                entries.append(entry)
        return entry(*arguments)

    vars(call)["entries"] = entries
    callees[call] = function, False
    return call


@functools.cache
def _load_entry(function: Callable[..., Any], signature: Any, hold_gil: bool) -> Callable[..., Any]:
    name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
    key = cache.build_key(function.__module__, name, function.__code__.co_code, signature, linking.get_target())
    code = cache.load_code(name, key)
    if code is None:
        for listener in list(kernels.compile_listeners):
            listener()
        from ffas_fast.kernels.compiler import compile_kernel, has_reproducible_config

        code = compile_kernel(function, signature, hold_gil, callees)
        if has_reproducible_config():
            cache.save_code(name, key, code)
    return linking.link_object_code(code)


_fork_locks = contextlib.ExitStack()


def _acquire_fork_locks() -> None:
    """Delay a fork until no other thread loads or compiles: the child would inherit held locks and partial imports."""
    # logging's own fork handler may already hold its lock, which the compiling thread needs in order to finish.
    logging_lock: Any = getattr(sys.modules.get("logging"), "_lock", None)
    with contextlib.ExitStack() as restore:
        with contextlib.suppress(AttributeError, RuntimeError):  # not imported, or not held by this thread
            logging_lock.release()
            restore.callback(logging_lock.acquire)
        _fork_locks.enter_context(_load_lock)
        # The host program may be compiling a Numba function of its own.
        if compiler_lock := getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None):
            _fork_locks.enter_context(compiler_lock)


def _release_fork_locks() -> None:
    _fork_locks.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_fork_locks, after_in_parent=_release_fork_locks, after_in_child=_release_fork_locks
    )
