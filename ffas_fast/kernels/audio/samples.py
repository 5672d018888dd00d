"""Samples of any format, read as floats."""

from typing import Any

import numpy as np

from ffas_fast.kernels.audio import Doubles, Floats, Integers
from ffas_fast.kernels.formats import ADDRESS, FLOAT32, FLOAT64, FORMAT, LENGTH, PCM16, PCM32, View
from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.cpython import get_list_item, view_buffer
from ffas_fast.kernels.machine.lanes import convert, reduce_add, reduce_max, select
from ffas_fast.kernels.machine.memory import allocate_stack, clear, copy_bytes, load, read, store, view_memory, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view, write_view

LANES = 8

_FLOAT, _DOUBLE, _SHORT, _INT, _LONG = b"fdhil"


@kernel(hold_gil=True)
def view_signals(signals: int, lengths: Integers, views: Integers) -> bool:
    """View the list of arrays whose `id` is `signals`. False if one cannot be read in place."""
    for item in range(lengths.size):
        # An array that is misaligned, or whose type names a byte order, has a prefix instead of the type code.
        address, type_code, width, stride = view_buffer(get_list_item(signals, item))
        is_float = (type_code == _FLOAT) | (type_code == _DOUBLE)
        is_pcm = (type_code == _SHORT) | (type_code == _INT) | (type_code == _LONG) & (width == 4)
        if read(lengths, item) and not ((is_float | is_pcm) and stride == width):
            return False
        encoding = (FLOAT32 if width == 4 else FLOAT64) if is_float else (PCM16 if width == 2 else PCM32)
        write_view(views, item, (address, read(lengths, item), encoding))
    return True


@kernel(inline=True)
def load_samples(view: View, offset: int, dtype: Any) -> Any:
    """`LANES` samples from `offset` on, which must all exist."""
    address, length, encoding = view
    if encoding == FLOAT32:
        return convert(load(view_memory(address, length, np.float32), offset, LANES), dtype)
    if encoding == FLOAT64:
        return convert(load(view_memory(address, length, np.float64), offset, LANES), dtype)
    if encoding == PCM16:
        return convert(load(view_memory(address, length, np.int16), offset, LANES), dtype) * 2.0**-15
    return convert(load(view_memory(address, length, np.int32), offset, LANES), dtype) * 2.0**-31


@kernel(inline=True)
def load_padded_samples(view: View, offset: int, dtype: Any) -> Any:
    """`LANES` samples from `offset` on, with zeros past the signal's end."""
    if offset + LANES <= view[LENGTH]:
        return load_samples(view, offset, dtype)
    width = 8 if view[FORMAT] == FLOAT64 else 2 if view[FORMAT] == PCM16 else 4
    tail = allocate_stack(64, np.uint8)
    clear(tail, 0, 8 * LANES)
    copy_bytes(tail, view[ADDRESS] + width * offset, width * max(view[LENGTH] - offset, 0))
    return load_samples((to_signed(tail.ctypes.data), LANES, view[FORMAT]), 0, dtype)


@kernel(inline=True)
def read_samples(view: View, start: int, count: int, gain: float, out: Floats) -> None:
    """`out[:count] = gain * signal[start : start + count]`, with zeros outside the signal.

    Up to `LANES` further elements of `out` are overwritten.
    """
    leading_zeros = min(max(-start, 0), count)
    vectorised_end = leading_zeros + max(min(count, view[LENGTH] - start) - leading_zeros, 0) // LANES * LANES
    clear(out, 0, leading_zeros)
    for offset in range(leading_zeros, vectorised_end, LANES):
        store(out, offset, load_samples(view, start + offset, out.dtype) * gain)
    if vectorised_end < count:
        clear(out, vectorised_end, count - vectorised_end)
        store(out, vectorised_end, load_padded_samples(view, start + vectorised_end, out.dtype) * gain)


@kernel
def compute_peaks(views: Integers, peaks: Doubles) -> None:
    """Each signal's largest magnitude to single precision, or NaN if a sample is not finite in that."""
    for item in range(peaks.size):
        view = read_view(views, item)
        vectorised_end = view[LENGTH] // LANES * LANES
        peak = abs(load_padded_samples(view, vectorised_end, np.float32))
        nan_marker = peak * 0
        for offset in range(0, vectorised_end, LANES):
            samples = load_samples(view, offset, np.float32)
            peak = max(peak, abs(samples))
            nan_marker = select(samples * 0 == 0, nan_marker, np.nan)
        write(peaks, item, reduce_max(peak) + reduce_add(nan_marker))
