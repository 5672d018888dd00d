"""Sample rate conversion, for models and metrics that require a fixed rate."""

from typing import Any

import soxr
from numpy.typing import NDArray


def resample(samples: NDArray[Any], from_rate: int, to_rate: int) -> NDArray[Any]:
    """Resample one float32 or float64 signal, preserving its dtype and alignment.

    This is soxr's high-quality filter, librosa's default. Equal rates give `samples` itself.

    >>> import numpy as np
    >>> resample(np.zeros(48_000, np.float32), 48_000, 16_000).shape
    (16000,)
    """
    if from_rate == to_rate:
        return samples
    resampled: NDArray[Any] = soxr.resample(samples, from_rate, to_rate, quality="HQ")
    return resampled
