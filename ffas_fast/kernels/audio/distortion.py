"""Segmental SNR, the log-likelihood ratio, the cepstral distance and the weighted spectral slope, frame by frame.

Eight frames are processed at once, one per vector lane. `reference.distortion` has the definitions.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.kernels.audio import Doubles, Integers
from ffas_fast.kernels.audio.fourier import (
    FRAMES,
    FourierPlan,
    compute_bin,
    gather_frames,
    get_vector,
    set_vector,
    transform_frames,
)
from ffas_fast.kernels.audio.samples import read_samples
from ffas_fast.kernels.audio.spectrogram import FilterBank
from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.lanes import broadcast, select
from ffas_fast.kernels.machine.memory import allocate_stack, clear, read, slice_array, store, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view

# Rows of the output, each with one value for every frame.
SIGNAL_ENERGY, NOISE_ENERGY, LIKELIHOOD_RATIO, SQUARED_CEPSTRAL_DISTANCE, SLOPE_DISTANCE = ROWS = range(5)
BANDS = 25
LAGS = 18
"""More than the highest order of prediction, and a multiple of nine."""

_FRAMES_BETWEEN_CHECKPOINTS = 1 << 14
_LOADING = 1e-13
_MIN_BAND_ENERGY, _GLOBAL_PEAK_DB, _LOCAL_PEAK_DB = 1e-10, 20.0, 1.0
_LAGS_SIZE, _BANDS_SIZE = FRAMES * LAGS, FRAMES * BANDS


class DistortionPlan(NamedTuple):
    window: Doubles
    """With zeros up to a multiple of 8."""
    hop: int
    order: int
    fourier: FourierPlan
    bands: FilterBank


@kernel(inline=True)
def _autocorrelate(frames: Doubles, length: int, order: int, correlations: Doubles) -> None:
    clear(frames, FRAMES * length, _LAGS_SIZE)
    for lag in range(0, order + 1, 9):
        # Nine sums hide the latency of each, and two rounds of them cover the highest order.
        a = b = c = d = e = f = g = h = i = broadcast(0.0, FRAMES)
        lagged = slice_array(frames, FRAMES * lag, frames.size - FRAMES * lag)
        for index in range(length):
            sample = get_vector(frames, index)
            a, b = a + sample * get_vector(lagged, index), b + sample * get_vector(lagged, index + 1)
            c, d = c + sample * get_vector(lagged, index + 2), d + sample * get_vector(lagged, index + 3)
            e, f = e + sample * get_vector(lagged, index + 4), f + sample * get_vector(lagged, index + 5)
            g, h = g + sample * get_vector(lagged, index + 6), h + sample * get_vector(lagged, index + 7)
            i += sample * get_vector(lagged, index + 8)
        for offset, sums in enumerate((a, b, c, d, e, f, g, h, i)):
            set_vector(correlations, lag + offset, sums)
    # Diagonal loading keeps the equations solvable for a pure tone.
    set_vector(correlations, 0, get_vector(correlations, 0) * (1 + _LOADING))


@kernel(inline=True)
def _fit_prediction_filter(correlations: Doubles, order: int, taps: Doubles) -> None:
    """Levinson and Durbin's recursion. Digital silence gets the identity filter."""
    error = get_vector(correlations, 0)
    set_vector(taps, 0, broadcast(1.0, FRAMES))
    for size in range(1, order + 1):
        numerator = broadcast(0.0, FRAMES)
        set_vector(taps, size, numerator)
        for tap in range(size):
            numerator += get_vector(taps, tap) * get_vector(correlations, size - tap)
        reflection = select(error > 0, -numerator / error, 0)
        for tap in range(size // 2 + 1):
            low, high = get_vector(taps, tap), get_vector(taps, size - tap)
            set_vector(taps, tap, low + reflection * high)
            set_vector(taps, size - tap, high + reflection * low)
        error *= 1 - reflection * reflection


@kernel(inline=True)
def _compute_filtered_energy(taps: Doubles, correlations: Doubles, order: int) -> Any:
    energy = broadcast(0.0, FRAMES)
    for row in range(order + 1):
        sums = broadcast(0.0, FRAMES)
        for column in range(order + 1):
            sums += get_vector(taps, column) * get_vector(correlations, abs(row - column))
        energy += get_vector(taps, row) * sums
    return energy


@kernel(inline=True)
def _compute_cepstrum(taps: Doubles, order: int, cepstrum: Doubles) -> None:
    """Coefficients 1 to `order` of the logarithm of the filter's inverse."""
    for index in range(1, order + 1):
        weighted_sum = broadcast(0.0, FRAMES)
        for lower in range(1, index):
            weighted_sum += get_vector(cepstrum, lower) * lower * get_vector(taps, index - lower)
        set_vector(cepstrum, index, -get_vector(taps, index) - weighted_sum * (1 / index))


@kernel(inline=True)
def _compare_predictors(reference: Doubles, estimate: Doubles, length: int, order: int) -> tuple[Any, Any]:
    """The likelihood ratio, and the squared distance between the cepstra."""
    correlations = allocate_stack(_LAGS_SIZE, np.float64)
    taps, estimate_taps = allocate_stack(_LAGS_SIZE, np.float64), allocate_stack(_LAGS_SIZE, np.float64)
    cepstrum, estimate_cepstrum = allocate_stack(_LAGS_SIZE, np.float64), allocate_stack(_LAGS_SIZE, np.float64)
    for frames, signal_taps, signal_cepstrum in (
        (estimate, estimate_taps, estimate_cepstrum),
        (reference, taps, cepstrum),
    ):
        _autocorrelate(frames, length, order, correlations)
        _fit_prediction_filter(correlations, order, signal_taps)
        _compute_cepstrum(signal_taps, order, signal_cepstrum)
    squares = broadcast(0.0, FRAMES)
    for index in range(1, order + 1):
        difference = get_vector(cepstrum, index) - get_vector(estimate_cepstrum, index)
        squares += difference * difference
    return _compute_filtered_energy(estimate_taps, correlations, order) / _compute_filtered_energy(
        taps, correlations, order
    ), squares


@kernel(inline=True)
def _compute_band_levels(frames: Doubles, plan: DistortionPlan, powers: Doubles, levels: Doubles) -> None:
    transform_frames(frames, plan.window.size, plan.fourier)
    bins = plan.bands.gains.shape[1]
    for index in range(bins):
        real, imaginary = compute_bin(frames, index, plan.fourier)
        set_vector(powers, index, (real * real + imaginary * imaginary) * 0.25)
    for band in range(BANDS):
        energy = broadcast(0.0, FRAMES)
        for index in range(read(plan.bands.supports, 2 * band), read(plan.bands.supports, 2 * band + 1)):
            energy += get_vector(powers, index) * read(plan.bands.gains, band * bins + index)
        set_vector(levels, band, max(energy, _MIN_BAND_ENERGY))
    for index in range(_BANDS_SIZE):
        write(levels, index, 10 / math.log(10) * math.log(read(levels, index)))


@kernel(inline=True)
def _add_slope_weights(levels: Doubles, weights: Doubles) -> None:
    peaks_above = allocate_stack(_BANDS_SIZE, np.float64)
    max_level, peak = get_vector(levels, BANDS - 1), get_vector(levels, BANDS - 2)
    for band in range(BANDS - 2, -1, -1):
        max_level = max(max_level, get_vector(levels, band))
        if band < BANDS - 2:
            peak = select(get_vector(levels, band + 2) > get_vector(levels, band + 1), peak, get_vector(levels, band))
        set_vector(peaks_above, band, peak)
    peak_below = get_vector(levels, 0)
    for band in range(BANDS - 1):
        level = get_vector(levels, band)
        peak_below = select(level <= get_vector(levels, max(band - 1, 0)), peak_below, level)
        peak = select(get_vector(levels, band + 1) > level, get_vector(peaks_above, band), peak_below)
        distances = (_GLOBAL_PEAK_DB + max_level - level) * (_LOCAL_PEAK_DB + peak - level)
        set_vector(weights, band, get_vector(weights, band) + _GLOBAL_PEAK_DB * _LOCAL_PEAK_DB / distances)


@kernel(inline=True)
def _compute_slope_distance(reference: Doubles, estimate: Doubles, plan: DistortionPlan, powers: Doubles) -> Any:
    reference_levels, estimate_levels = allocate_stack(_BANDS_SIZE, np.float64), allocate_stack(_BANDS_SIZE, np.float64)
    weights = allocate_stack(_BANDS_SIZE, np.float64)
    clear(weights, 0, _BANDS_SIZE)
    for frames, levels in (reference, reference_levels), (estimate, estimate_levels):
        _compute_band_levels(frames, plan, powers, levels)
        _add_slope_weights(levels, weights)
    distance = weight = broadcast(0.0, FRAMES)
    for band in range(BANDS - 1):
        difference = get_vector(reference_levels, band + 1) - get_vector(reference_levels, band)
        difference -= get_vector(estimate_levels, band + 1) - get_vector(estimate_levels, band)
        distance += get_vector(weights, band) * difference * difference
        weight += get_vector(weights, band)
    return distance / weight


@kernel
def compute_frame_distortions(
    references: Integers,
    estimates: Integers,
    frames: Integers,
    plan: DistortionPlan,
    with_predictors: bool,
    with_wss: bool,
    scratch: Doubles,
    values: Doubles,
) -> None:
    """Fill the rows of `values` with each item's frames in turn; `FRAMES` more columns are overwritten.

    `scratch` is three times the FFT's work space.
    """
    size, length, row, end = scratch.size // 3, plan.window.size, values.shape[1], 0
    reference, estimate, buffer = (
        slice_array(scratch, 0, size),
        slice_array(scratch, size, size),
        slice_array(scratch, 2 * size, size),
    )
    for item in range(frames.size):
        for first in range(0, frames[item], FRAMES):
            if (first + FRAMES) % _FRAMES_BETWEEN_CHECKPOINTS == 0:
                check_interrupt()
            for views, windowed in (references, reference), (estimates, estimate):
                read_samples(read_view(views, item), first * plan.hop, (FRAMES - 1) * plan.hop + length, 1.0, buffer)
                gather_frames(buffer, plan.hop, plan.window, windowed)
            signal = noise = broadcast(0.0, FRAMES)
            for index in range(length):
                error = get_vector(estimate, index) - get_vector(reference, index)
                signal += get_vector(reference, index) * get_vector(reference, index)
                noise += error * error
            store(values, SIGNAL_ENERGY * row + end + first, signal)
            store(values, NOISE_ENERGY * row + end + first, noise)
            if with_predictors:
                ratio, squares = _compare_predictors(reference, estimate, length, plan.order)
                store(values, LIKELIHOOD_RATIO * row + end + first, ratio)
                store(values, SQUARED_CEPSTRAL_DISTANCE * row + end + first, squares)
            if with_wss:
                store(
                    values,
                    SLOPE_DISTANCE * row + end + first,
                    _compute_slope_distance(reference, estimate, plan, buffer),
                )
        end += frames[item]
