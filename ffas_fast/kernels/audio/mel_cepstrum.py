"""Mel-cepstral analysis (Tokuda et al. 1994) of eight frames at once, one per vector lane.

The analysis minimises a convex criterion by Newton's method. SPTK reaches the warped frequency axis through
two FFTs and two recursions in each iteration. All four are linear, and together they are products with the
matrix `cos(m * warped frequency)`. `reference.mel_cepstrum` has the definition.
"""

from typing import NamedTuple

from ffas_fast.kernels.audio import Doubles, Integers, Singles
from ffas_fast.kernels.audio.fourier import FRAMES, compute_bin, get_vector, set_vector, transform_any_size
from ffas_fast.kernels.audio.spectrogram import Framing, compute_power, read_frame_samples, window_frames
from ffas_fast.kernels.machine.elementary import exp, log
from ffas_fast.kernels.machine.lanes import broadcast, extract_lane, pack_bits, select, unpack_bits
from ffas_fast.kernels.machine.memory import read, slice_array, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view

BLOCK = 8
"""A matrix is stored as `(rows / BLOCK, columns, BLOCK)`, so that a product keeps this many sums in registers."""
SCRATCH_ROWS = 5

_POWER_FLOOR = 1e-6
_MAX_EXPONENT = 700
_MAX_ITERATIONS, _TOLERANCE = 30, 1e-3


class MelCepstrumPlan(NamedTuple):
    framing: Framing
    start: Doubles
    """From the log power spectrum to the first estimate, and then to half the spectrum's mean."""
    synthesis: Doubles
    """From coefficients to minus the log power spectrum."""
    analysis: Doubles
    """From a power spectrum to its warped autocorrelation."""
    flat: Doubles
    """The warped autocorrelation of a flat spectrum, with an element for each coefficient."""


@kernel(inline=True)
def _multiply_matrix(matrix: Doubles, vectors: Doubles, products: Doubles) -> None:
    for block in range(matrix.shape[0]):
        a = b = c = d = e = f = g = h = broadcast(0.0, FRAMES)
        for column in range(matrix.shape[1]):
            vector, index = get_vector(vectors, column), BLOCK * (block * matrix.shape[1] + column)
            a, b = a + vector * read(matrix, index), b + vector * read(matrix, index + 1)
            c, d = c + vector * read(matrix, index + 2), d + vector * read(matrix, index + 3)
            e, f = e + vector * read(matrix, index + 4), f + vector * read(matrix, index + 5)
            g, h = g + vector * read(matrix, index + 6), h + vector * read(matrix, index + 7)
        for offset, sums in enumerate((a, b, c, d, e, f, g, h)):
            set_vector(products, BLOCK * block + offset, sums)


@kernel(inline=True)
def _solve_newton_step(correlations: Doubles, flat: Doubles, factors: Doubles, step: Doubles) -> None:
    """Solve the Toeplitz-plus-Hankel equations by factoring them as L D L'.

    `factors` gets L below its diagonal and L D above it. The right side is carried as one more row.
    """
    size = flat.size
    stride = size + 1
    for column in range(size):
        inverse = broadcast(0.0, FRAMES)
        for row in range(column, stride):
            if row < size:
                entry = get_vector(correlations, row - column) + get_vector(correlations, row + column)
            else:
                entry = get_vector(correlations, column) - read(flat, column)
            for inner in range(column):
                entry -= get_vector(factors, row * stride + inner) * get_vector(factors, inner * stride + column)
            if row == column:
                inverse = 1 / entry
            else:
                set_vector(factors, column * stride + row, entry)
                set_vector(factors, row * stride + column, entry * inverse)
    for column in range(size - 1, -1, -1):
        entry = get_vector(factors, size * stride + column)
        for row in range(size - 1, column, -1):
            entry -= get_vector(factors, row * stride + column) * get_vector(step, row)
        set_vector(step, column, entry)


@kernel
def compute_mel_cepstra(
    views: Integers, item: int, gain: float, plan: MelCepstrumPlan, scratch: Doubles, cepstra: Singles
) -> None:
    """Fill `cepstra`, which is `(frames, coefficients)`, for one signal multiplied by `gain`."""
    frames, size = cepstra.shape
    row, fourier = scratch.shape[1], plan.framing.fourier
    buffer, work, powers = (
        slice_array(scratch, 0, row),
        slice_array(scratch, row, row),
        slice_array(scratch, 2 * row, row),
    )
    estimate, correlations = slice_array(scratch, 3 * row, row), slice_array(scratch, 4 * row, row)
    bins = fourier.output_offsets.size
    for first in range(0, frames, FRAMES):
        read_frame_samples(read_view(views, item), first, gain, plan.framing, buffer)
        window_frames(buffer, plan.framing, work)
        transform_any_size(work, plan.framing.length, fourier)
        for index in range(bins):
            set_vector(powers, index, compute_power(compute_bin(work, index, fourier)) + _POWER_FLOOR)
            set_vector(buffer, index, log(get_vector(powers, index)))
        _multiply_matrix(plan.start, buffer, estimate)
        previous, unconverged = get_vector(estimate, size), (1 << min(FRAMES, frames - first)) - 1
        for iteration in range(_MAX_ITERATIONS):
            _multiply_matrix(plan.synthesis, estimate, buffer)
            for index in range(bins):
                exponent = min(max(get_vector(buffer, index), -_MAX_EXPONENT), _MAX_EXPONENT)
                set_vector(buffer, index, get_vector(powers, index) * exp(exponent))
            _multiply_matrix(plan.analysis, buffer, correlations)
            if iteration:
                residual = get_vector(correlations, 0)
                unconverged &= ~pack_bits(abs((residual - previous) / residual) < _TOLERANCE)
                previous = residual
                if not unconverged:
                    break
            _solve_newton_step(correlations, plan.flat, work, buffer)
            for index in range(size):
                step = select(unpack_bits(unconverged, FRAMES), get_vector(buffer, index), 0)
                set_vector(estimate, index, get_vector(estimate, index) + step)
        for frame in range(min(FRAMES, frames - first)):
            for index in range(size):
                write(cepstra, (first + frame) * size + index, extract_lane(get_vector(estimate, index), frame))
