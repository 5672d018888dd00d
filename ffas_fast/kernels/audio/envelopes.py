"""The common front end of STOI and ESTOI: from two signals to their one-third-octave band envelopes (Taal et al. 2011).

The signals are resampled to 10 kHz, and the frames in which the reference is silent are dropped. The rest
are overlapped and added again, then framed anew. Like the authors' code, both framings omit a last full frame.
"""

from typing import NamedTuple

import numpy as np

from ffas_fast.kernels.audio import Doubles, Integers, Singles
from ffas_fast.kernels.audio.fourier import FRAMES, FourierPlan, compute_bin, gather_frames, transform_frames
from ffas_fast.kernels.audio.polyphase import Resampler, resample
from ffas_fast.kernels.machine.lanes import broadcast, reduce_add, sqrt
from ffas_fast.kernels.machine.memory import allocate_stack, clear, load, read, slice_array, store, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view

SAMPLE_RATE, FRAME, HOP, BANDS = 10_000, 256, 128, 15
ROW_PADDING = 32
"""Padding elements after an item's frames in each row of envelopes."""

_SILENCE = 1e-4  # 40 dB below the loudest frame
_LANES = 16
_OVERLAPPED_SIZE, _WORK_SIZE = (FRAMES + 1) * HOP, 2 * FRAMES * FRAME


class EnvelopePlan(NamedTuple):
    resampler: Resampler
    fourier: FourierPlan
    window: Singles
    band_edges: Integers


@kernel(inline=True)
def _find_speech_frames(
    signal: Singles, frames: int, window: Singles, energies: Singles, speech_starts: Integers
) -> int:
    """List where the frames that are not silent start, and count them."""
    max_energy = np.float32(0)
    for frame in range(frames):
        sums = broadcast(np.float32(0), _LANES)
        for offset in range(0, FRAME, _LANES):
            windowed = load(signal, frame * HOP + offset, _LANES) * load(window, offset, _LANES)
            sums += windowed * windowed
        write(energies, frame, reduce_add(sums))
        max_energy = max(max_energy, reduce_add(sums))
    count = 0
    for frame in range(frames):
        write(speech_starts, count, frame * HOP)
        count += read(energies, frame) > _SILENCE * max_energy
    return count


@kernel(inline=True)
def _overlap_add(signal: Singles, speech_starts: Integers, first: int, window: Singles, overlapped: Singles) -> None:
    """Overlap and add the kept frames, for the segment that the next `FRAMES` new frames cover."""
    clear(overlapped, 0, _OVERLAPPED_SIZE)
    for hop in range(first, min(first + FRAMES + 1, speech_starts.size)):
        for offset in range(0, HOP, _LANES):
            added = load(signal, read(speech_starts, hop) + offset, _LANES) * load(window, offset, _LANES)
            if hop:
                added += load(signal, read(speech_starts, hop - 1) + HOP + offset, _LANES) * load(
                    window, HOP + offset, _LANES
                )
            store(overlapped, (hop - first) * HOP + offset, added)


@kernel(inline=True)
def _compute_band_envelopes(
    signal: Singles, speech_starts: Integers, plan: EnvelopePlan, envelopes: Singles, offset: int, row: int
) -> None:
    overlapped, work = allocate_stack(_OVERLAPPED_SIZE, np.float32), allocate_stack(_WORK_SIZE, np.float32)
    for first in range(0, speech_starts.size - 1, FRAMES):
        _overlap_add(signal, speech_starts, first, plan.window, overlapped)
        gather_frames(overlapped, HOP, slice_array(plan.window, 0, FRAME), work)
        transform_frames(work, FRAME, plan.fourier)
        for band in range(BANDS):
            power = broadcast(np.float32(0), FRAMES)
            for index in range(read(plan.band_edges, band), read(plan.band_edges, band + 1)):
                real, imaginary = compute_bin(work, index, plan.fourier)
                power += real * real + imaginary * imaginary
            store(envelopes, offset + band * row + first, sqrt(power))


@kernel
def compute_envelopes(
    references: Integers,
    estimates: Integers,
    gains: Doubles,
    plan: EnvelopePlan,
    tile: Singles,
    signal: Singles,
    energies: Singles,
    speech_starts: Integers,
    frames: Integers,
    envelopes: Singles,
) -> None:
    """`frames` holds each item's frame count before, and the count of its envelopes' frames after.

    An item's envelopes are `(2, BANDS, frames + ROW_PADDING)`, right after those of the item before.
    """
    offset = 0
    for item in range(frames.size):
        count = 0
        for is_estimate in range(2):
            view = read_view(estimates if is_estimate else references, item)
            resample(view, gains[is_estimate, item], (frames[item] + 1) * HOP, plan.resampler, tile, signal)
            if is_estimate == 0:
                count = _find_speech_frames(signal, frames[item], plan.window, energies, speech_starts)
            row = max(count - 1, 0) + ROW_PADDING
            _compute_band_envelopes(signal, slice_array(speech_starts, 0, count), plan, envelopes, offset, row)
            offset += BANDS * row
        frames[item] = max(count - 1, 0)
