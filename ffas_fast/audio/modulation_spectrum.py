"""The energy of a signal by frame, modulation band and cochlear channel, as SRMR needs it.

The definition takes the Hilbert transform of each channel, over the whole clip. Filters commute, so this takes
one of the signal, block by block, and filters that. The two differ only where the definition's circular
transform joins the clip's end to its start, and `_compute_boundary_correction` gives that difference.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.batch.audio import as_floats
from ffas_fast.kernels.audio import Doubles, Floats, Singles
from ffas_fast.kernels.audio.modulation import BANDS, CHANNELS, OVERLAP, add_modulation_energies, filter_channels
from ffas_fast.kernels.interrupts import check_cancelled

_FRAME_SECONDS, _HOP_SECONDS = 0.256, 0.064
# Glasberg and Moore's equivalent rectangular bandwidth is `frequency / _EAR_QUALITY + _LEAST_BANDWIDTH`.
_EAR_QUALITY, _MIN_BANDWIDTH = 9.26449, 24.7
_MODULATION_QUALITY = 2
_PERIOD_MULTIPLE = 16
"""The definition pads the clip to a multiple of this before its circular transform."""
_MARGIN_HOPS, _MIN_BLOCK_HOPS = 2, 16


class ModulationPlan(NamedTuple):
    frame: int
    hop: int
    bandwidths: Doubles
    """Of the cochlear channels in hertz, lowest first."""
    cochlear_filters: Doubles
    lower_edges: Doubles
    """Of the modulation bands in hertz."""
    modulation_filters: Doubles
    modulation_gains: Doubles
    weights: Doubles


@functools.lru_cache(8)
def build_modulation_plan(
    sample_rate: int, channels: int, low_freq: float, min_cf: float, max_cf: float
) -> ModulationPlan:
    frame, hop = math.ceil(_FRAME_SECONDS * sample_rate), math.ceil(_HOP_SECONDS * sample_rate)
    corner = _EAR_QUALITY * _MIN_BANDWIDTH
    centres = np.geomspace(low_freq + corner, sample_rate / 2 + corner, channels, endpoint=False) - corner
    bandwidths = centres / _EAR_QUALITY + _MIN_BANDWIDTH

    modulations = np.geomspace(min_cf, max_cf, BANDS)
    warped = np.tan(np.pi * modulations / sample_rate)
    width = warped / _MODULATION_QUALITY
    leading = 1 + width + warped**2
    feedback = np.column_stack([2 - 2 * warped**2, width - 1 - warped**2]) / leading[:, None]

    window = np.pad(np.hamming(frame + 2)[:frame], (0, OVERLAP * hop - frame))
    return ModulationPlan(
        frame,
        hop,
        bandwidths,
        _build_gammatone_filters(centres / sample_rate, bandwidths / sample_rate),
        modulations - width * sample_rate / (2 * np.pi),
        feedback,
        (width / leading) ** 2,
        np.ascontiguousarray(window.reshape(OVERLAP, hop)[::-1].T ** 2),
    )


def _build_gammatone_filters(centres: Doubles, bandwidths: Doubles) -> Doubles:
    """Slaney's (1993) fourth-order filters with a gain of 1 at the centre, for frequencies in cycles per sample."""
    angle, radius = 2 * np.pi * centres, np.exp(-2 * np.pi * 1.019 * bandwidths)
    slopes = np.array([[1 + math.sqrt(2)], [-1 - math.sqrt(2)], [math.sqrt(2) - 1], [1 - math.sqrt(2)]])
    zeros = -radius * (np.cos(angle) + slopes * np.sin(angle))
    feedback1, feedback2, delay = 2 * radius * np.cos(angle), -(radius**2), np.exp(-1j * angle)
    gain = abs((1 - feedback1 * delay - feedback2 * delay**2) / (1 + zeros * delay)).prod(axis=0)
    rows = np.pad(np.vstack([zeros, feedback1, feedback2, gain]), ((0, 1), (0, -len(centres) % CHANNELS)))
    return np.ascontiguousarray(rows.reshape(len(rows), -1, CHANNELS).swapaxes(0, 1))


def compute_modulation_energies(samples: Floats, gain: float, plan: ModulationPlan) -> Doubles:
    """`(frames, BANDS, channels)` for a signal of at least one frame."""
    length, hop, filters = len(samples), plan.hop, plan.cochlear_filters
    period, margin, groups = length + -length % _PERIOD_MULTIPLE, _MARGIN_HOPS * hop, len(filters)
    size = 2 ** math.ceil(math.log2(_MIN_BLOCK_HOPS * hop))
    frames, block_hops = 1 + (length - plan.frame) // hop, size // hop - 2 * _MARGIN_HOPS
    hops = frames + OVERLAP - 1

    def read_periodic(start: int, count: int) -> Doubles:
        """Part of the padded clip, extended periodically."""
        block = np.zeros(count)
        for origin in range(start - start % period, start + count, period):
            piece = samples[max(start - origin, 0) : start + count - origin]
            block[max(origin - start, 0) :][: len(piece)] = as_floats(piece, np.float64)
        return gain * block

    # The correction is negligible far from the boundary, except in a short clip with few frames to average.
    radius = period // 2 if period <= size else margin
    correction = _compute_boundary_correction(read_periodic(length - radius, radius), filters)
    real, imaginary = allocate_aligned((2, groups, block_hops * hop, CHANNELS), np.float32)
    real_state, imaginary_state = np.zeros((2, *filters.shape))
    band_state, envelope = np.zeros((BANDS, groups, 2, CHANNELS)), allocate_aligned((hop, CHANNELS), np.float64)
    energies = np.zeros((hops + OVERLAP - 1, BANDS, groups, CHANNELS))
    for first in range(0, hops, block_hops):
        check_cancelled()
        start, count = first * hop, min(block_hops, hops - first) * hop
        block = read_periodic(start - margin, size)
        quadrature = _apply_hilbert(block) if period > size else np.resize(_apply_hilbert(block[:period]), size)
        if first == 0:
            filter_channels(quadrature[:margin], filters, imaginary_state, imaginary)
        filter_channels(block[margin : margin + count], filters, real_state, real)
        filter_channels(quadrature[margin : margin + count], filters, imaginary_state, imaginary)
        for correction_start in length - period - radius - start, length - radius - start:
            low, high = max(correction_start, 0), min(correction_start + 2 * radius, count)
            if low < high:
                imaginary[:, low:high] -= correction[:, low - correction_start : high - correction_start]
        add_modulation_energies(
            real, imaginary, count // hop, plan.modulation_filters, plan.weights, band_state, envelope, energies[first:]
        )
    by_channel = energies[OVERLAP - 1 : hops].reshape(frames, BANDS, -1)[..., : len(plan.bandwidths)]
    by_channel *= plan.modulation_gains[:, None]
    return by_channel


def _compute_boundary_correction(tail: Doubles, filters: Doubles) -> Singles:
    """The Hilbert transform of the ringing after the clip's end, which the definition truncates, around that end."""
    radius = len(tail)
    ringing = np.empty((len(filters), 2 * radius, CHANNELS), np.float32)
    filter_channels(np.pad(tail, (0, radius)), filters, np.zeros(filters.shape), ringing)
    ringing[:, :radius] = 0
    return _apply_hilbert(ringing, axis=1)


def _apply_hilbert(signal: Floats, axis: int = 0) -> Floats:
    """The circular transform of an even number of samples. `irfft` discards the DC and Nyquist bins, now imaginary."""
    return np.fft.irfft(-1j * np.fft.rfft(signal, axis=axis), axis=axis)
