"""A disk cache of kernels' object code. A stale, corrupt or untrusted entry is a cache miss, never an error.

Each kernel is one file, named by a hash of everything that affects its code and published by an atomic rename.
The process executes what it loads, so the directory and the file must be writable only by this user or by root.
"""

import contextlib
import functools
import os
import stat
import sys
import warnings
from importlib.util import find_spec, source_hash
from pathlib import Path

import llvmlite
import numpy as np

_CODE_INDEPENDENT_VARIABLES = "NUMBA_NUM_THREADS", "NUMBA_CACHE_DIR", "NUMBA_THREADING_LAYER"


@functools.cache
def _get_default_directory() -> str:
    import platformdirs

    return platformdirs.user_cache_dir("ffas_fast")


def _get_directory() -> Path:
    return Path(os.environ.get("FFAS_CACHE_DIR") or _get_default_directory())


def _hash_sources() -> bytes | None:
    """Return None if the sources are unreadable, as in a frozen program, where stale code cannot be detected."""
    with contextlib.suppress(OSError):
        numba = find_spec("numba")
        if numba and numba.origin and (sources := sorted(Path(__file__).parent.rglob("*.py"))):
            sources.append(Path(numba.origin).with_name("_version.py"))
            return source_hash(b"\0".join(map(Path.read_bytes, sources)))
    return None


# Computed at import, so that an upgrade during a run cannot store old code under the new key.
_SOURCES = _hash_sources()


def _read_numba_settings() -> tuple[list[tuple[str, str]], bytes]:
    """Return the environment variables and the configuration file that Numba rereads before each compilation."""
    names = {name for name in os.environ if name.startswith("NUMBA_")}.difference(_CODE_INDEPENDENT_VARIABLES)
    config_file, config_text = Path(".numba_config.yaml"), b""
    with contextlib.suppress(OSError):
        config_text = config_file.read_bytes() if config_file.is_file() else b""
    return [(name, os.environ[name]) for name in sorted(names)], config_text


def build_key(*kernel_identity: object) -> bytes:
    versions = sys.version, llvmlite.__version__, np.__version__
    return ascii((_SOURCES, _read_numba_settings(), versions, *kernel_identity)).encode()


def _get_path(name: str, key: bytes) -> Path:
    return _get_directory() / f"{name}-{source_hash(key).hex()}.kernel"


def _prepend_checksum(key: bytes, code: bytes) -> bytes:
    """The checksum covers the key, so it rejects both a corrupt file and one compiled for another processor."""
    return source_hash(key + code) + code


def _is_trusted(status: os.stat_result) -> bool:
    """On Windows the mode and the owner carry no information, and the user's cache directory is private."""
    if sys.platform == "win32":
        return True
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def load_code(name: str, key: bytes) -> bytes | None:
    with contextlib.suppress(OSError, RuntimeError):
        path = _get_path(name, key)
        if not _is_trusted(path.parent.stat()):
            return None
        with path.open("rb") as file:
            contents = file.read() if _is_trusted(os.fstat(file.fileno())) else b""
        if contents == _prepend_checksum(key, code := contents[len(source_hash(b"")) :]):
            return code
    return None


def save_code(name: str, key: bytes, code: bytes) -> None:
    if _SOURCES is None:
        return
    with contextlib.suppress(OSError, RuntimeError):
        path = _get_path(name, key)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not _is_trusted(path.parent.stat()):
            _warn_untrusted(path.parent)
            return
        temporary_path = path.with_suffix(f".{os.urandom(8).hex()}")
        try:
            temporary_path.touch(0o644, exist_ok=False)  # not group-writable, whatever the umask
            temporary_path.write_bytes(_prepend_checksum(key, code))
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


@functools.cache
def _warn_untrusted(directory: Path) -> None:
    with contextlib.suppress(RuntimeWarning):  # raised if warnings are errors
        warnings.warn(
            f"the kernel cache {directory} is not used, because another user owns it or can write to it, so every "
            "process compiles its kernels; set FFAS_CACHE_DIR to a new directory, or to one that only you can write to",
            RuntimeWarning,
            stacklevel=1,
        )
