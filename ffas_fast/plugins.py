"""User-defined functions: loading one from a MODULE:FUNCTION specification, and fingerprinting one for a signature."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Mapping, Set
from pathlib import Path
from types import CellType, CodeType, FunctionType
from typing import Any, cast

from ffas_fast.errors import InputError

_SPEC = re.compile(r"(?!\d)\w+(?:\.\w+)*:(?!\d)\w+(?:\.\w+)*")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_DEPTH = 8


def is_function_spec(text: object) -> bool:
    return isinstance(text, str) and _SPEC.fullmatch(text) is not None


def find_function(spec: str) -> Callable[..., Any]:
    """Resolve MODULE:FUNCTION in an installed module or one in the working directory."""
    import pkgutil

    module, _, name = spec.partition(":")
    if (directory := str(Path.cwd())) not in sys.path:
        sys.path.append(directory)
    return _resolve_callable(spec, lambda: pkgutil.resolve_name(f"{module.removesuffix('.py')}:{name}"))


def load_function(spec: str) -> Callable[..., Any]:
    """Like `find_function`, but instantiate the result if it is a class."""
    function = find_function(spec)
    return _resolve_callable(spec, function) if inspect.isclass(function) else function


def _resolve_callable(spec: str, factory: Callable[[], Any]) -> Callable[..., Any]:
    try:
        function = factory()
    except Exception as error:  # this runs the user's code
        raise InputError(f"cannot load {spec} ({type(error).__name__}: {error})") from error
    if not callable(function):
        raise InputError(f"{spec} is a {type(function).__name__}, not a function")
    return cast("Callable[..., Any]", function)


def compute_function_signature(function: Callable[..., Any]) -> str:
    """A function's name and a hash of its code and settings, since many share a name such as `<lambda>`."""
    import hashlib

    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{name}@{hashlib.sha256(ascii(_describe_value(function, _MAX_DEPTH)).encode()).hexdigest()[:8]}"


def _describe_value(value: Any, depth: int) -> object:
    """Return plain data that identifies `value` and is identical in every process."""
    if isinstance(value, str | bytes | int | float | None):
        return value
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if not depth:
        return type(value).__qualname__
    if isinstance(value, Set):
        return sorted(ascii(_describe_value(item, depth - 1)) for item in value)
    components = _get_components(value)
    return (
        _ADDRESS.sub("", repr(value))
        if components is None
        else [_describe_value(component, depth - 1) for component in components]
    )


def _get_components(value: Any) -> list[Any] | None:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if inspect.isroutine(value) and not inspect.ismodule(owner := getattr(value, "__self__", sys)):
        return [getattr(value, "__func__", value.__name__), owner]
    if isinstance(value, FunctionType):
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *_get_referenced_values(value)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if inspect.isclass(value) or inspect.ismodule(value):
        return [value.__name__]
    if hasattr(value, "__dict__") or getattr(value, "__slots__", False):
        state = vars(value) if hasattr(value, "__dict__") else object.__getstate__(value)
        return [type(value), type(value).__call__ if callable(value) else None, state]
    return None


def _get_referenced_values(function: FunctionType) -> list[Any]:
    """The values of the enclosing and global variables that a function reads."""
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = [name for code in codes for name in code.co_names if name in function.__globals__]
    cells = [cell for cell in function.__closure__ or () if cell != CellType()]  # a variable may be unassigned yet
    return [cell.cell_contents for cell in cells] + [function.__globals__[name] for name in names]
