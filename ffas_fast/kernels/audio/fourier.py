"""Spectra of 8 or 16 real frames at once, one per vector lane.

With a frame in each lane the arithmetic is that of one scalar FFT, and needs no shuffles. A real transform
of `2 * points` samples is a complex one of `points`, with even samples as real parts and odd ones as
imaginary; `compute_bin` separates only the requested bins. The complex transform is decimated in
frequency and in place, so its output is in digit-reversed order. Odd factors go first, and radix 4 last.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.kernels.audio import Floats, Integers
from ffas_fast.kernels.machine.lanes import count_lanes, count_trailing_zeros
from ffas_fast.kernels.machine.memory import clear, load, load_columns, read, store
from ffas_fast.kernels.runtime import kernel

FRAMES = 8
WIDE_FRAMES = 16
"""As many float32 lanes as the widest processors have."""

_CACHED_POINTS = 256
"""A part of this size fits the first-level cache, and is completed before the next starts."""


class FourierPlan(NamedTuple):
    twiddles: Floats
    """The real and imaginary parts of exp(-i pi k / points), for k up to 2 * points."""
    output_offsets: Integers
    """The offset of output k of the complex transform, for k from 0 to `points` inclusive."""
    odd_factors: Integers
    lanes: tuple[bool, ...]
    """Only its length matters. See `count_lanes`."""


@functools.lru_cache(32)
def build_fourier_plan(points: int, dtype: type[np.floating[Any]], lanes: int = FRAMES) -> FourierPlan:
    """For frames of up to `2 * points` samples."""
    twiddles = np.exp(-1j * np.pi * np.arange(2 * points) / points).view(np.float64).astype(dtype)
    factors, remainder = [], points
    for factor in [*range(3, points + 1, 2), 2]:
        while remainder % factor == 0:
            factors.append(factor)
            remainder //= factor
    reversed_digits = np.arange(points).reshape(factors).T.ravel()
    odd_factors = np.array([factor for factor in factors if factor > 2], np.int64)
    return FourierPlan(twiddles, 2 * lanes * np.append(reversed_digits, 0), odd_factors, (True,) * lanes)


@kernel(inline=True)
def get_vector(array: Floats, index: int) -> Any:
    """Element `index` of each of `FRAMES` interleaved arrays."""
    return load(array, FRAMES * index, FRAMES)


@kernel(inline=True)
def set_vector(array: Floats, index: int, vector: Any) -> None:
    store(array, FRAMES * index, vector)


@kernel(inline=True)
def gather_frames(samples: Floats, stride: int, window: Floats, frames: Floats, lanes: int = FRAMES) -> None:
    """Window the frames that start `stride` apart, and lay them out with one in each lane.

    The window's length is a multiple of 8.
    """
    for start in range(0, window.size, 8):
        for lane in range(0, lanes, 8):
            columns = load_columns(samples, start + lane * stride, stride)
            for column in range(8):
                store(frames, lanes * (start + column) + lane, columns[column] * read(window, start + column))


@kernel(inline=True)
def _load_point(work: Floats, offset: int, plan: FourierPlan) -> tuple[Any, Any]:
    lanes = count_lanes(plan.lanes)
    return load(work, offset, lanes), load(work, offset + lanes, lanes)


@kernel(inline=True)
def _store_point(work: Floats, offset: int, point: tuple[Any, Any], plan: FourierPlan) -> None:
    store(work, offset, point[0])
    store(work, offset + len(plan.lanes), point[1])


@kernel(inline=True)
def _apply_twiddle(point: tuple[Any, Any], angle: int, plan: FourierPlan) -> tuple[Any, Any]:
    real, imaginary = point
    cosine, sine = read(plan.twiddles, 2 * angle), read(plan.twiddles, 2 * angle + 1)
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine


@kernel(inline=True)
def _add_and_subtract(work: Floats, offset: int, other_offset: int, plan: FourierPlan) -> tuple[Any, Any]:
    (a_re, a_im), (b_re, b_im) = _load_point(work, offset, plan), _load_point(work, other_offset, plan)
    return (a_re + b_re, a_im + b_im), (a_re - b_re, a_im - b_im)


@kernel(inline=True)
def _apply_butterfly(work: Floats, offset: int, stride: int, angle: int, plan: FourierPlan) -> None:
    (a_re, a_im), (c_re, c_im) = _add_and_subtract(work, offset, offset + 2 * stride, plan)
    (b_re, b_im), (d_re, d_im) = _add_and_subtract(work, offset + stride, offset + 3 * stride, plan)
    second, third, fourth = (a_re - b_re, a_im - b_im), (c_re + d_im, c_im - d_re), (c_re - d_im, c_im + d_re)
    if angle:
        second = _apply_twiddle(second, 2 * angle, plan)
        third = _apply_twiddle(third, angle, plan)
        fourth = _apply_twiddle(fourth, 3 * angle, plan)
    _store_point(work, offset, (a_re + b_re, a_im + b_im), plan)
    _store_point(work, offset + stride, second, plan)
    _store_point(work, offset + 2 * stride, third, plan)
    _store_point(work, offset + 3 * stride, fourth, plan)


@kernel(inline=True)
def _run_radix_4_passes(work: Floats, max_span: int, plan: FourierPlan) -> None:
    """Transform each run of `max_span` points, which is a power of 4."""
    points, size, cached = plan.output_offsets.size - 1, 2 * len(plan.lanes), min(max_span, _CACHED_POINTS)
    for first in range(0, points, cached):
        span, step = max_span, 2 * points // max_span
        while span > 1:
            quarter = span // 4
            start = first
            while start < first + cached and first & (span - 1) == 0:
                for index in range(quarter):
                    _apply_butterfly(work, size * (start + index), size * quarter, step * index, plan)
                start += span
            span, step = quarter, 4 * step


@kernel(inline=True)
def transform_frames(work: Floats, length: int, plan: FourierPlan) -> None:
    """Transform the gathered frames of `length` samples in place. `work` has `2 * lanes * points` elements.

    `points` is a power of 4, or else a power of 2 that is at least `length`.
    """
    span = points = plan.output_offsets.size - 1
    lanes = len(plan.lanes)
    if count_trailing_zeros(points) & 1:
        # One radix-2 pass, whose lower inputs are all padding.
        span = points // 2
        clear(work, lanes * length, lanes * (points - length))
        for index in range(span):
            _store_point(
                work,
                2 * lanes * (span + index),
                _apply_twiddle(_load_point(work, 2 * lanes * index, plan), 2 * index, plan),
                plan,
            )
    else:
        clear(work, lanes * length, lanes * (2 * points - length))
    _run_radix_4_passes(work, span, plan)


@kernel(inline=True)
def _apply_odd_butterfly(work: Floats, offset: int, stride: int, radix: int, angle: int, plan: FourierPlan) -> None:
    """Inputs j and radix - j are paired, and so are outputs, which leaves a quarter of the products."""
    points, size = plan.output_offsets.size - 1, 2 * len(plan.lanes)
    pairs, root = size * points, 2 * points // radix
    first = total = _load_point(work, offset, plan)
    for j in range(1, radix // 2 + 1):
        pair_sum, difference = _add_and_subtract(work, offset + j * stride, offset + (radix - j) * stride, plan)
        _store_point(work, pairs + size * j, pair_sum, plan)
        _store_point(work, pairs + size * (radix - j), difference, plan)
        total = total[0] + pair_sum[0], total[1] + pair_sum[1]
    _store_point(work, offset, total, plan)
    for k in range(1, radix // 2 + 1):
        even_re, even_im = first
        odd_re = odd_im = even_re * 0
        phase = 0
        for j in range(1, radix // 2 + 1):
            phase += k - radix if phase + k >= radix else k
            cosine, sine = read(plan.twiddles, 2 * root * phase), read(plan.twiddles, 2 * root * phase + 1)
            pair_sum, difference = (
                _load_point(work, pairs + size * j, plan),
                _load_point(work, pairs + size * (radix - j), plan),
            )
            even_re, even_im = even_re + pair_sum[0] * cosine, even_im + pair_sum[1] * cosine
            odd_re, odd_im = odd_re - difference[1] * sine, odd_im + difference[0] * sine
        _store_point(
            work, offset + k * stride, _apply_twiddle((even_re + odd_re, even_im + odd_im), k * angle, plan), plan
        )
        mirror = _apply_twiddle((even_re - odd_re, even_im - odd_im), (radix - k) * angle, plan)
        _store_point(work, offset + (radix - k) * stride, mirror, plan)


@kernel(inline=True)
def transform_any_size(work: Floats, length: int, plan: FourierPlan) -> None:
    """`transform_frames` without its limits, and slower to compile. `work` has room for the largest factor's points
    too."""
    span = points = plan.output_offsets.size - 1
    size = 2 * len(plan.lanes)
    clear(work, size // 2 * length, size // 2 * (2 * points - length))
    for radix in plan.odd_factors:
        stride, step = span // radix, 2 * points // span
        for start in range(0, points, span):
            for index in range(stride):
                _apply_odd_butterfly(work, size * (start + index), size * stride, radix, step * index, plan)
        span = stride
    if count_trailing_zeros(span) & 1:
        stride, step = span // 2, 2 * points // span
        for start in range(0, points, span):
            for index in range(stride):
                offset = size * (start + index)
                pair_sum, difference = _add_and_subtract(work, offset, offset + size * stride, plan)
                _store_point(work, offset, pair_sum, plan)
                _store_point(work, offset + size * stride, _apply_twiddle(difference, step * index, plan), plan)
        span = stride
    _run_radix_4_passes(work, span, plan)


@kernel(inline=True)
def compute_mirrored_bins(work: Floats, index: int, plan: FourierPlan) -> tuple[Any, Any]:
    """`compute_bin` of `index` and of `points - index`, which share their work."""
    offset, mirror = read(plan.output_offsets, index), read(plan.output_offsets, plan.output_offsets.size - 1 - index)
    (even_re, sum_im), (difference_re, even_im) = _add_and_subtract(work, offset, mirror, plan)
    odd_re, odd_im = _apply_twiddle((sum_im, -difference_re), index, plan)
    return (even_re + odd_re, even_im + odd_im), (even_re - odd_re, odd_im - even_im)


@kernel(inline=True)
def compute_bin(work: Floats, index: int, plan: FourierPlan) -> Any:
    """Twice the real and imaginary parts of one bin, from 0 to `points` inclusive."""
    return compute_mirrored_bins(work, index, plan)[0]
