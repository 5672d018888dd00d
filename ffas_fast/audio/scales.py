"""Finding samples that are on the wrong scale, for the metrics that depend on level.

Full scale is 1 for floats and the type's range for PCM. Two mistakes are common: PCM that was cast to float
without dividing, and 16- or 24-bit samples held in int32. An estimate that is merely quiet is neither.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.audio import screening
from ffas_fast.batch.audio import AudioPairs

_SIGNAL_NAMES = "reference", "estimate"
_MAX_OVERSHOOT, _MIN_INTEGER_PEAK = 2.0, 16.0
_MIN_SAMPLES = 256
"""The scale of a shorter float signal cannot be inferred reliably."""
# The ratio between two scales, divided by a margin for a real difference in level.
_FLOAT_SCALE_RATIO, _INT32_SCALE_RATIO = 2.0**15 / 16, 2.0**8 / 4
_PEAK_OF_16_BITS, _PEAK_OF_24_BITS = 2.0**-16, 2.0**-8


def find_scale_errors(
    pairs: AudioPairs, *, absolute: bool, levels: NDArray[np.float64] | None = None
) -> dict[int, str]:
    """By item, why the scale of its samples would corrupt a metric.

    Args:
        absolute: The metric depends on the level itself, and not only on how the two levels compare.
        levels: Each signal's peak or norm as `(2, items)`, if the caller has them. They only preselect items.
    """
    levels = screening.compute_pair_peaks(pairs) if levels is None else levels
    candidates = levels.max(axis=0) > _INT32_SCALE_RATIO / 4 * levels.min(axis=0)
    if absolute:
        rows = pairs.reference.rows
        candidates |= [_is_int32(row) for row in rows] if isinstance(rows, list) else _is_int32(rows)
    errors = {index: _describe_scale_error(pairs, index, absolute) for index in np.flatnonzero(candidates).tolist()}
    return {index: error for index, error in errors.items() if error}


def _is_int32(samples: NDArray[Any]) -> bool:
    return samples.dtype.kind == "i" and samples.itemsize == 4


def _describe_scale_error(pairs: AudioPairs, index: int, absolute: bool) -> str | None:
    peaks = screening.compute_pair_peaks(pairs, slice(index, index + 1))[:, 0].tolist()
    rows = pairs.reference.rows[index], pairs.estimate.rows[index]
    is_conclusive = pairs.lengths[index] >= _MIN_SAMPLES or rows[0].dtype.kind != rows[1].dtype.kind
    for name, row, peak, other_peak in zip(_SIGNAL_NAMES, rows, peaks, peaks[::-1], strict=True):
        if (
            is_conclusive
            and 0 < other_peak <= _MAX_OVERSHOOT
            and peak > max(_MIN_INTEGER_PEAK, _FLOAT_SCALE_RATIO * other_peak)
        ):
            return (
                f"the two signals are on different scales: the {name} peaks at {peak:.0f} and the other at "
                f"{other_peak:.2g}, where full scale is 1; divide 16-bit samples by 32768 when they become floats"
            )
        if _is_int32(row) and peak > 0:
            is_far_below_other = peak <= _PEAK_OF_24_BITS and other_peak > _INT32_SCALE_RATIO * peak
            if is_far_below_other or (absolute and name == "reference" and peak <= _PEAK_OF_16_BITS):
                bits = 16 if peak <= _PEAK_OF_16_BITS else 24
                return (
                    f"the {name} seems to hold {bits}-bit samples in int32, whose full scale is 2**31; "
                    f"multiply them by {2 ** (32 - bits)}"
                )
    return None
