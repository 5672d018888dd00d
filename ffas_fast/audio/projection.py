"""Projections of estimates on the filtered references: the linear algebra behind BSS-eval.

Signals count as having unit energy. A projection's energy is `c' inv(G) c`, with `G` the references'
correlations at every pair of lags and `c` their correlations with the estimate. `G` is block Toeplitz.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ffas_fast.audio.screening import Chunk
from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.kernels.audio.correlation import TILE, add_cross_spectra, compute_filtered_residual
from ffas_fast.kernels.audio.fourier import FRAMES, build_fourier_plan
from ffas_fast.kernels.audio.toeplitz import PADDING, solve_toeplitz

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Projections:
    """Of each item's estimates, on each of its references alone and on all of them together."""

    chunk: Chunk
    energies: Doubles
    """`(items, 2, sources)`: of the references and the estimates as they were given."""
    single_energies: Doubles
    """`(items, reference, estimate)`"""
    joint_energies: Doubles
    """`(items, estimate)`"""
    single_filters: Doubles
    """`(items, reference, estimate, taps)`"""
    joint_filters: Doubles
    """`(items, estimate, reference, taps)`"""

    def compute_residual(self, item: int, estimate: int, weight: float, filters: Doubles) -> float:
        """The energy of `weight * estimate - sum(filters * references)`, free of cancellation."""
        sources, taps = filters.shape
        used = np.flatnonzero(filters.any(axis=1))
        norms = np.sqrt(self.energies[item])
        return compute_filtered_residual(
            self.chunk.references[item * sources + used],
            self.chunk.estimates[item * sources + estimate][None],
            weight / norms[1, estimate],
            np.ascontiguousarray((filters / norms[0, :, None])[used]),
            np.empty(2 * TILE + taps + 16),
        )


def compute_projections(chunk: Chunk, sources: int, taps: int) -> Projections:
    correlations, energies = _correlate_signals(chunk, sources, taps)
    items, diagonal = len(energies), np.arange(sources)
    autocorrelations = correlations[:, diagonal, diagonal].reshape(-1, 1, taps)
    single_energies, filters = _solve_systems(autocorrelations, correlations[:, :, sources:].reshape(-1, sources, taps))
    joint_energies, joint_filters = single_energies, filters
    if sources > 1:
        # The rows of the block Toeplitz matrix go by lag, then by reference.
        columns = correlations.transpose(0, 2, 3, 1).reshape(items, 2 * sources, -1)
        joint_energies, joint_filters = _solve_systems(columns[:, :sources], columns[:, sources:])
    return Projections(
        chunk,
        energies.reshape(items, 2, sources),
        single_energies.reshape(items, sources, sources),
        joint_energies,
        filters.reshape(items, sources, sources, taps),
        joint_filters.reshape(items, sources, taps, sources).swapaxes(2, 3),
    )


def _correlate_signals(chunk: Chunk, sources: int, taps: int) -> tuple[Doubles, Doubles]:
    """`sum(reference[t] * signal[t + lag])` as `(items, reference, signal, lag)`, and the signals' energies."""
    items, block = len(chunk.references) // sources, max(1 << (taps - 1).bit_length(), 64)
    spectra, energies = np.zeros((items, sources, 2 * sources, block + 1, 2)), np.zeros((items, 2 * sources))
    scratch = allocate_aligned((3 * sources + 2, block + 1, 2 * FRAMES), np.float64)
    plan = build_fourier_plan(block, np.float64)
    add_cross_spectra(chunk.references, chunk.estimates, plan, np.full(block, 0.5), scratch, spectra, energies)
    norms = np.sqrt(energies)
    correlations = np.fft.irfft(spectra.view(np.complex128)[..., 0])[..., :taps]
    return correlations / (norms[:, :sources, None, None] * norms[:, None, :, None]), energies


def _solve_systems(first_columns: Doubles, right_hand_sides: Doubles) -> tuple[Doubles, Doubles]:
    (systems, width, size), count = first_columns.shape, right_hand_sides.shape[1]
    work = allocate_aligned((2 * width + count, 2 * (size + width + PADDING)), np.float64)
    energies, solutions = np.empty((systems, count)), np.empty(right_hand_sides.shape)
    solve_toeplitz(
        np.ascontiguousarray(first_columns), np.ascontiguousarray(right_hand_sides), work, energies, solutions
    )
    return energies, solutions
