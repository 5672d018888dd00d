"""The `pesq` package's interface: `from ffas_fast.compat.pesq import pesq, pesq_batch`.

Scores and error classes are the package's own. The migration page lists the deliberate differences.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import pesq as ours
from ffas_fast.batch.arrays import to_unscaled_samples
from ffas_fast.batch.audio import validate_signals
from ffas_fast.errors import InputError

__all__ = [
    "BufferTooShortError",
    "InvalidSampleRateError",
    "NoUtterancesError",
    "OutOfMemoryError",
    "PesqError",
    "UnscorableError",
    "pesq",
    "pesq_batch",
]

_package = ours.import_pesq()
PesqError: Any = _package.PesqError
BufferTooShortError = _package.BufferTooShortError
InvalidSampleRateError = _package.InvalidSampleRateError
NoUtterancesError = _package.NoUtterancesError
OutOfMemoryError = _package.OutOfMemoryError


class UnscorableError(PesqError, InputError):  # type: ignore[misc]
    """The original would have crashed, or returned an invalid score."""


_ERRORS_AND_CODES = {
    ours.TOO_SHORT: (BufferTooShortError, PesqError.BUFFER_TOO_SHORT),
    ours.SILENT_REFERENCE: (NoUtterancesError, PesqError.NO_UTTERANCES_DETECTED),
    ours.NO_SPEECH: (NoUtterancesError, PesqError.NO_UTTERANCES_DETECTED),
    ours.OUT_OF_MEMORY: (OutOfMemoryError, PesqError.OUT_OF_MEMORY_TMP),
}


def pesq(
    fs: int, ref: ArrayLike, deg: ArrayLike, mode: ours.Mode = "wb", on_error: int = PesqError.RAISE_EXCEPTION
) -> float:
    """PESQ of one pair, whose lengths may differ.

    >>> time = np.arange(16000) / 16000
    >>> beep = np.sin(2 * np.pi * 440 * time) * (time < 0.5)
    >>> round(pesq(16000, beep, beep, "wb"), 2)
    4.64
    """
    ref, deg = to_unscaled_samples(ref, "ref"), to_unscaled_samples(deg, "deg")
    if ref.ndim != 1 or deg.ndim != 1:
        raise InputError(f"ref and deg must be one-dimensional, not of shapes {ref.shape} and {deg.shape}")
    return _compute_scores(fs, ref, deg, mode, 1, on_error)[0]


def pesq_batch(
    fs: int,
    ref: ArrayLike,
    deg: ArrayLike,
    mode: ours.Mode,
    n_processor: int | None = None,
    on_error: int = PesqError.RAISE_EXCEPTION,
) -> list[float]:
    """PESQ of each row of `deg`, against the same row of `ref`, or against all of a one-dimensional `ref`.

    >>> time = np.arange(16000) / 16000
    >>> beep = np.sin(2 * np.pi * 440 * time) * (time < 0.5)
    >>> [round(score, 2) for score in pesq_batch(16000, beep, np.stack([beep, beep / 2]), "wb")]
    [4.64, 4.64]
    """
    ref, deg = to_unscaled_samples(ref, "ref"), to_unscaled_samples(deg, "deg")
    if deg.ndim not in (1, 2) or ref.shape not in (deg.shape, deg.shape[-1:]):
        raise InputError(
            f"deg must be (time,) or (files, time), and ref the same or (time,), but ref has shape "
            f"{ref.shape} and deg {deg.shape}"
        )
    if deg.ndim == 2 and not len(deg):
        return []
    threads = None if n_processor is None else max(n_processor, 1)
    return _compute_scores(fs, np.broadcast_to(ref, deg.shape), deg, mode, threads, on_error)


def _compute_scores(
    fs: int, ref: NDArray[Any], deg: NDArray[Any], mode: ours.Mode, threads: int | None, on_error: int
) -> list[float]:
    if mode is None:
        raise InputError('mode must be "wb" or "nb", not None')
    scores = ours.measure_signals(
        validate_signals(ref, "ref"), validate_signals(deg, "deg"), fs, mode=mode, threads=threads
    )
    values: list[float] = scores.values.tolist()
    for index, cause in scores.failures.items():
        error, values[index] = _ERRORS_AND_CODES.get(cause, (UnscorableError, PesqError.UNKNOWN))
        if on_error != PesqError.RETURN_VALUES:
            raise error(f"PESQ cannot score {f'item [{index}]' if deg.ndim == 2 else 'this pair'}: {cause}")
    return values
