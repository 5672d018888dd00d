"""Sums over random draws, for the bootstrap and for sign-flip tests.

Random bits come from SplitMix64 (Steele, Lea and Flood, 2014), which scrambles a counter. Each replication
has its own initial counter, so none depends on another, or on the thread that runs it.
"""

import numpy as np
from numpy.typing import NDArray

from ffas_fast.kernels.runtime import kernel

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)


@kernel(inline=True)
def _mix_bits(counter: np.uint64) -> np.uint64:
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def add_drawn_rows(
    rows: NDArray[np.float64], draws: NDArray[np.int64], counters: NDArray[np.uint64], sums: NDArray[np.float64]
) -> None:
    """Add `draws[r]` rows, drawn with replacement, to `sums[r]`. Rows have two columns."""
    size = np.uint64(len(rows))
    for replication in range(len(counters)):
        counter = counters[replication]
        left = right = 0.0
        # Each half of 64 bits selects a row.
        for _ in range(draws[replication] // 2):
            counter += _STRIDE
            bits = _mix_bits(counter)
            first = (bits >> _HALF) * size >> _HALF
            second = (bits & _LOW_HALF) * size >> _HALF
            left += rows[first, 0] + rows[second, 0]
            right += rows[first, 1] + rows[second, 1]
        if draws[replication] % 2:
            last = (_mix_bits(counter + _STRIDE) >> _HALF) * size >> _HALF
            left += rows[last, 0]
            right += rows[last, 1]
        sums[replication, 0] += left
        sums[replication, 1] += right


@kernel
def add_random_half(values: NDArray[np.float64], counters: NDArray[np.uint64], sums: NDArray[np.float64]) -> None:
    """Add each of the finite `values` to `sums[r]` with probability one half."""
    for replication in range(len(counters)):
        counter = counters[replication]
        total = 0.0
        for block in range(0, len(values), 64):
            counter += _STRIDE
            bits = _mix_bits(counter)
            for index in range(block, min(block + 64, len(values))):
                total += values[np.uint64(index)] * np.float64(bits & np.uint64(1))
                bits >>= np.uint64(1)
        sums[replication] += total
