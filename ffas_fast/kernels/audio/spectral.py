"""Distances between magnitude spectrograms. `reference.spectral` and `reference.distortion` have the definitions.

Each kernel gives every item's sum over its frames, and keeps no more than one vector of frames at a time.
`scratch` has four rows: samples, the FFT's work space, and the spectra of the reference and the estimate.
"""

import math
from typing import Any

import numpy as np

from ffas_fast.kernels.audio import Doubles, Floats, Integers, Singles
from ffas_fast.kernels.audio.fourier import (
    FRAMES,
    WIDE_FRAMES,
    compute_mirrored_bins,
    transform_any_size,
    transform_frames,
)
from ffas_fast.kernels.audio.spectrogram import (
    FilterBank,
    Framing,
    compute_band_sums,
    compute_magnitudes,
    compute_power,
    read_frame_samples,
    window_frames,
)
from ffas_fast.kernels.machine.elementary import exp, log
from ffas_fast.kernels.machine.lanes import broadcast, convert, make_lane_indices, reduce_add, select, sqrt
from ffas_fast.kernels.machine.memory import load, slice_array, store
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view

_MIN_MAGNITUDE = 1e-5
_LSD_FLOOR = 1e-8
_EPSILON = 2.0**-52
_WEIGHT_EXPONENT = 0.2
_MIN_SNR_DB, _MAX_SNR_DB = -10.0, 35.0
_MIN_FRACTION = 1e-18


@kernel(inline=True)
def _get_row_pair(array: Floats, first: int) -> tuple[Floats, Floats]:
    size = array.shape[1]
    return slice_array(array, first * size, size), slice_array(array, (first + 1) * size, size)


@kernel(inline=True)
def _sum_first_lanes(values: Any, count: int) -> Any:
    """Lanes past an item's last frame are undefined."""
    return reduce_add(select(make_lane_indices(values) < count, values, 0))


@kernel(inline=True)
def _compute_codec_distance(reference: Any, estimate: Any) -> Any:
    log_ratio = log(max(_MIN_MAGNITUDE, reference) / max(_MIN_MAGNITUDE, estimate))
    return abs(log_ratio) * (2 / math.log(10)) + abs(reference - estimate)


@kernel
def add_codec_distances(
    references: Integers,
    estimates: Integers,
    frames: Integers,
    plan: Framing,
    mel: FilterBank,
    scratch: Singles,
    stft_sums: Doubles,
    mel_sums: Doubles,
) -> None:
    """Add the distances at one scale, as means over bins or bands. An empty output is not computed."""
    samples, work = _get_row_pair(scratch, 0)
    reference, estimate = _get_row_pair(scratch, 2)
    bins, bands = plan.fourier.output_offsets.size, mel.gains.shape[0]
    for item in range(frames.size):
        for first in range(0, frames[item], WIDE_FRAMES):
            for views, magnitudes in (references, reference), (estimates, estimate):
                read_frame_samples(read_view(views, item), first, 1.0, plan, samples)
                window_frames(samples, plan, work)
                transform_frames(work, plan.length, plan.fourier)
                compute_magnitudes(work, plan.fourier, magnitudes)
            if stft_sums.size:
                distance = broadcast(np.float32(0), WIDE_FRAMES)
                for offset in range(0, WIDE_FRAMES * bins, WIDE_FRAMES):
                    distance += _compute_codec_distance(
                        load(reference, offset, WIDE_FRAMES), load(estimate, offset, WIDE_FRAMES)
                    )
                stft_sums[item] += _sum_first_lanes(distance, frames[item] - first) / bins
            if mel_sums.size:
                distance = broadcast(np.float32(0), WIDE_FRAMES)
                for band in range(bands):
                    distance += _compute_codec_distance(*compute_band_sums(reference, estimate, mel, band))
                mel_sums[item] += _sum_first_lanes(distance, frames[item] - first) / bands


@kernel(inline=True)
def _compute_inverse_area(magnitudes: Singles, bins: int) -> Any:
    even = odd = broadcast(np.float32(0), WIDE_FRAMES)
    for offset in range(0, WIDE_FRAMES * bins, 2 * WIDE_FRAMES):
        even += load(magnitudes, offset, WIDE_FRAMES)
        odd += load(magnitudes, offset + WIDE_FRAMES, WIDE_FRAMES)
    return 1 / (even + odd)


@kernel(inline=True)
def _compute_weighted_snr(reference: Singles, estimate: Singles, bins: int, bank: FilterBank) -> Any:
    reference_scale, estimate_scale = _compute_inverse_area(reference, bins), _compute_inverse_area(estimate, bins)
    weighted = weights = broadcast(np.float32(0), WIDE_FRAMES)
    for band in range(bank.gains.shape[0]):
        reference_sum, estimate_sum = compute_band_sums(reference, estimate, bank, band)
        reference_band, estimate_band = (
            max(reference_sum * reference_scale, _MIN_FRACTION),
            max(estimate_sum * estimate_scale, _MIN_FRACTION),
        )
        level = log(reference_band)
        weight = exp(level * _WEIGHT_EXPONENT)
        weighted += weight * (
            2 * level - log(max((reference_band - estimate_band) * (reference_band - estimate_band), _EPSILON))
        )
        weights += weight
    return min(max(weighted / weights * (10 / math.log(10)), _MIN_SNR_DB), _MAX_SNR_DB)


@kernel
def add_weighted_snrs(
    references: Integers,
    estimates: Integers,
    frames: Integers,
    gains: Doubles,
    plan: Framing,
    bank: FilterBank,
    scratch: Singles,
    sums: Doubles,
) -> None:
    """Add the frequency-weighted SNRs. `gains` is `(2, items)`, and keeps the signals within float32's range."""
    samples, work = _get_row_pair(scratch, 0)
    reference, estimate = _get_row_pair(scratch, 2)
    for item in range(frames.size):
        for first in range(0, frames[item], WIDE_FRAMES):
            for views, gain, magnitudes in (
                (references, gains[0, item], reference),
                (estimates, gains[1, item], estimate),
            ):
                count = read_frame_samples(read_view(views, item), first, gain, plan, samples)
                for offset in range(0, count, WIDE_FRAMES):
                    # The definition's offset, then a gain that keeps its spectrum's squares from being subnormal.
                    store(samples, offset, (load(samples, offset, WIDE_FRAMES) + _EPSILON) * 2.0**26)
                window_frames(samples, plan, work)
                transform_frames(work, plan.length, plan.fourier)
                compute_magnitudes(work, plan.fourier, magnitudes)
            snrs = _compute_weighted_snr(reference, estimate, plan.fourier.output_offsets.size - 1, bank)
            sums[item] += _sum_first_lanes(snrs, frames[item] - first)


@kernel
def add_log_spectral_distances(
    references: Integers,
    estimates: Integers,
    frames: Integers,
    gains: Doubles,
    plan: Framing,
    scratch: Doubles,
    powers: Singles,
    sums: Doubles,
) -> None:
    """Add the log-spectral distances, with each estimate multiplied by its gain. The spectra go in `powers`.

    The FFT is in float64, because the distance has no floor to hide float32's noise in an empty band. A frame
    of odd length is padded to twice that, so its own bins are the even ones.
    """
    samples, work = _get_row_pair(scratch, 0)
    reference, estimate = _get_row_pair(powers, 0)
    points, stride, bins = plan.fourier.output_offsets.size - 1, 1 + plan.length % 2, plan.length // 2 + 1
    for item in range(frames.size):
        for first in range(0, frames[item], FRAMES):
            for views, gain, spectrum in (references, 1.0, reference), (estimates, gains[item], estimate):
                read_frame_samples(read_view(views, item), first, gain, plan, samples)
                window_frames(samples, plan, work)
                transform_any_size(work, plan.length, plan.fourier)
                for index in range(bins if stride == 2 else points // 2 + 1):
                    low, high = compute_mirrored_bins(work, stride * index, plan.fourier)
                    store(spectrum, FRAMES * index, convert(compute_power(low), np.float32))
                    if stride == 1:
                        store(spectrum, FRAMES * (points - index), convert(compute_power(high), np.float32))
            # Two bins make one wide vector, whose halves are added at the end.
            squares = broadcast(np.float32(0), WIDE_FRAMES)
            for offset in range(0, FRAMES * bins, WIDE_FRAMES):
                floored = sqrt(load(estimate, offset, WIDE_FRAMES)) + _LSD_FLOOR
                log_ratio = log(load(reference, offset, WIDE_FRAMES) / (floored * floored) + _LSD_FLOOR)
                squares += select(make_lane_indices(squares) < FRAMES * bins - offset, log_ratio * log_ratio, 0)
            store(reference, 0, squares)
            distances = sqrt((load(reference, 0, FRAMES) + load(reference, FRAMES, FRAMES)) / bins)
            sums[item] += _sum_first_lanes(distances, frames[item] - first)
