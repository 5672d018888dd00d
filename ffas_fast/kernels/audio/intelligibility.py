"""STOI (Taal et al. 2011) and ESTOI (Jensen and Taal 2016) from band envelopes.

Both correlate segments of 30 frames, one starting at every frame. Each vector lane holds one segment.
A constant segment, such as digital silence, has a correlation of 0.
"""

from typing import Any

import numpy as np

from ffas_fast.kernels.audio import Doubles, Integers, Singles
from ffas_fast.kernels.audio.envelopes import BANDS, ROW_PADDING
from ffas_fast.kernels.machine.lanes import broadcast, make_lane_indices, reduce_add, select, sqrt
from ffas_fast.kernels.machine.memory import allocate_stack, load, slice_array, store
from ffas_fast.kernels.runtime import kernel

SEGMENT = 30

_LANES = 16
_CLIP = 1 + 10 ** (15 / 20)
_MIN_ENERGY = 1e-36
_MIN_SPREAD = 1e-10
"""Of a column of unit-length rows: below this, the bands differ only by rounding."""
_ROW_SIZE, _SCALES_SIZE = SEGMENT * _LANES, 4 * BANDS * _LANES
_COLUMN_SIZE = 2 * BANDS * _LANES


@kernel(inline=True)
def _invert_norm(energy: Any, min_energy: float) -> Any:
    return select(energy > min_energy, 1 / sqrt(energy), 0)


@kernel(inline=True)
def _compute_mean_and_spread(row: Singles, offset: int, step: int, count: int) -> tuple[Any, Any]:
    """The mean of `count` vectors that lie `step` apart, and their summed squared distance from it."""
    sums = spread = broadcast(np.float32(0), _LANES)
    for index in range(count):
        sums += load(row, offset + step * index, _LANES)
    mean = sums * (1 / count)
    for index in range(count):
        centred = load(row, offset + step * index, _LANES) - mean
        spread += centred * centred
    return mean, spread


@kernel(inline=True)
def _correlate_vectors(
    first: Singles,
    first_offset: int,
    first_step: int,
    second: Singles,
    second_offset: int,
    count: int,
    min_energy: float,
) -> Any:
    """Pearson's correlation over `count` vectors. Those of `second` are consecutive."""
    first_sum = second_sum = first_spread = second_spread = product = broadcast(np.float32(0), _LANES)
    for index in range(count):
        first_sum += load(first, first_offset + first_step * index, _LANES)
        second_sum += load(second, second_offset + _LANES * index, _LANES)
    for index in range(count):
        first_centred = load(first, first_offset + first_step * index, _LANES) - first_sum * (1 / count)
        second_centred = load(second, second_offset + _LANES * index, _LANES) - second_sum * (1 / count)
        first_spread += first_centred * first_centred
        second_spread += second_centred * second_centred
        product += first_centred * second_centred
    return product * _invert_norm(first_spread, min_energy) * _invert_norm(second_spread, min_energy)


@kernel(inline=True)
def _compute_stoi(reference: Singles, estimate: Singles, row: int, start: int) -> Any:
    """The mean over bands of the correlation in time, after scaling and clipping the estimate."""
    clipped = allocate_stack(_ROW_SIZE, np.float32)
    sums = broadcast(np.float32(0), _LANES)
    for offset in range(start, BANDS * row, row):
        reference_energy = estimate_energy = broadcast(np.float32(0), _LANES)
        for frame in range(offset, offset + SEGMENT):
            reference_energy += load(reference, frame, _LANES) * load(reference, frame, _LANES)
            estimate_energy += load(estimate, frame, _LANES) * load(estimate, frame, _LANES)
        scale = sqrt(reference_energy) * _invert_norm(estimate_energy, _MIN_ENERGY)
        for frame in range(SEGMENT):
            limit = load(reference, offset + frame, _LANES) * _CLIP
            store(clipped, _LANES * frame, min(load(estimate, offset + frame, _LANES) * scale, limit))
        sums += _correlate_vectors(reference, offset, 1, clipped, 0, SEGMENT, _MIN_ENERGY)
    return sums * (1 / BANDS)


@kernel(inline=True)
def _compute_estoi(pair: Singles, row: int, start: int) -> Any:
    """The mean over frames of the correlation across bands, after normalising each band in time."""
    scales, column = allocate_stack(_SCALES_SIZE, np.float32), allocate_stack(_COLUMN_SIZE, np.float32)
    for band in range(2 * BANDS):
        mean, spread = _compute_mean_and_spread(pair, band * row + start, 1, SEGMENT)
        store(scales, 2 * _LANES * band, mean)
        store(scales, 2 * _LANES * band + _LANES, _invert_norm(spread, _MIN_ENERGY))
    sums = broadcast(np.float32(0), _LANES)
    for frame in range(start, start + SEGMENT):
        for band in range(2 * BANDS):
            centred = load(pair, band * row + frame, _LANES) - load(scales, 2 * _LANES * band, _LANES)
            store(column, _LANES * band, centred * load(scales, 2 * _LANES * band + _LANES, _LANES))
        sums += _correlate_vectors(column, 0, _LANES, column, _LANES * BANDS, BANDS, _MIN_SPREAD)
    return sums * (1 / SEGMENT)


@kernel
def correlate_envelopes(envelopes: Singles, frames: Integers, extended: bool, scores: Doubles) -> None:
    """Score the output of `compute_envelopes`. An item with fewer than `SEGMENT` frames gets NaN."""
    offset = 0
    for item in range(frames.size):
        row, segments, score = frames[item] + ROW_PADDING, frames[item] - SEGMENT + 1, 0.0
        pair = slice_array(envelopes, offset, 2 * BANDS * row)
        for start in range(0, segments, _LANES):
            if extended:
                sums = _compute_estoi(pair, row, start)
            else:
                sums = _compute_stoi(pair, slice_array(pair, BANDS * row, BANDS * row), row, start)
            score += reduce_add(select(make_lane_indices(broadcast(np.int32(0), _LANES)) < segments - start, sums, 0))
        scores[item] = score / segments if segments > 0 else np.nan
        offset += pair.size
