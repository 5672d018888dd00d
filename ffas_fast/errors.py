"""The exceptions that this library raises. The command line prints their messages without a traceback."""

import importlib
import sys
from importlib.util import find_spec
from types import ModuleType

_NEWEST_PYTHON_BY_EXTRA = {"dnsmos": ("onnxruntime", (3, 14))}
"""For an extra, the package that an environment marker excludes after a Python version, and that version."""


class FfasError(Exception):
    """Base of every error whose message is written for the user."""


class InputError(FfasError, ValueError):
    """A value, an item or a file cannot be scored."""


class InputTypeError(FfasError, TypeError):
    """An argument or one of its items has the wrong type."""


class MissingExtraError(FfasError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or raise a `MissingExtraError` that says how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{purpose} needs {_describe_requirement(error.name or module, extra)}") from error


def _describe_requirement(missing_module: str, extra: str) -> str:
    if extra in _NEWEST_PYTHON_BY_EXTRA:
        package, (major, minor) = _NEWEST_PYTHON_BY_EXTRA[extra]
        if sys.version_info[:2] > (major, minor) and not find_spec(package):
            current = ".".join(map(str, sys.version_info[:2]))
            return f"{package}, which has no build for Python {current}: use Python {major}.{minor}."
    return f'the {missing_module} package: run pip install ".[{extra}]" in the ffas_fast source directory.'
