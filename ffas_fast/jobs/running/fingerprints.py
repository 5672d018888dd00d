"""Fingerprints of the code, the model and the inputs that produced a saved row."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import ffas_fast
from ffas_fast.jobs.running.protocol import UNIDENTIFIED, Identity

if TYPE_CHECKING:
    from ffas_fast.asr import Transcriber

SIGNAL_PACKAGES = "numpy", "numba", "scipy", "soundfile", "soxr"
MODEL_PACKAGES = "torch", "transformers"
_COARSEST_TICK_NS = 2_000_000_000


class Stamp(NamedTuple):
    """Programs can set a file's `modified` time back, but not its `changed` time."""

    size: int
    modified: int
    changed: int
    inode: int

    @property
    def is_settled(self) -> bool:
        """Whether any later write must change the stamp. Windows gives the time of creation as `changed`."""
        return os.name != "nt" and time.time_ns() - self.changed > _COARSEST_TICK_NS


def read_stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than this)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def digest_values(*values: object) -> str:
    """Of plain values, whose `repr` is complete."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def digest_file(path: str) -> str | None:
    if os.path.isfile(path):  # noqa: PTH113 (a pipe can be read only once)
        with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def digest_array(samples: NDArray[Any]) -> str:
    return digest_values(samples.dtype.str, hashlib.sha256(np.ascontiguousarray(samples).data).digest())


def describe_model(model: "Transcriber") -> Identity:
    """What a model's signature omits or shortens."""
    device_type = model.device.partition(":")[0]
    return {"checkpoint": model.fingerprint, "device": device_type, UNIDENTIFIED: not model.is_identified}


def get_signature(option: object) -> str | None:
    """A name, or the `signature` attribute with which users declare that a function's output has not changed."""
    signature = getattr(option, "signature", option)
    return signature if isinstance(signature, str) else None


@cache
def get_source_version() -> str:
    """With a digest of the source, since a checkout changes between version numbers."""
    sources = sorted(Path(ffas_fast.__file__).parent.rglob("*.py"))
    code = hashlib.sha256(b"\0".join(path.read_bytes() for path in sources))
    return f"{ffas_fast.__version__}+{code.hexdigest()[:12]}"


def list_versions(packages: Iterable[str]) -> dict[str, str | None]:
    return {"ffas_fast": get_source_version()} | {name: _get_installed_version(name) for name in packages}


@cache
def _get_installed_version(package: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
