"""The two banks of recursive filters behind SRMR, with eight cochlear channels at once, one per vector lane.

Both kernels take a signal block by block and keep their state between calls. Channels are laid out as
`(groups, time, CHANNELS)`. `reference.modulation` has the definition.
"""

from typing import Any

import numpy as np

from ffas_fast.kernels.audio import Doubles, Singles
from ffas_fast.kernels.machine.lanes import broadcast, convert, sqrt
from ffas_fast.kernels.machine.memory import load, read, store
from ffas_fast.kernels.runtime import kernel

CHANNELS = 8
BANDS = 8
OVERLAP = 4
"""A frame spans this many hops."""

_OFFSET = 1e-20
"""Keeps the filters from decaying into subnormal numbers, which are slow, during digital silence."""


@kernel(inline=True)
def _load_four(array: Doubles, index: int) -> tuple[Any, Any, Any, Any]:
    offset = CHANNELS * index
    return (
        load(array, offset, CHANNELS),
        load(array, offset + CHANNELS, CHANNELS),
        load(array, offset + 2 * CHANNELS, CHANNELS),
        load(array, offset + 3 * CHANNELS, CHANNELS),
    )


@kernel(inline=True)
def _store_four(array: Doubles, index: int, vectors: tuple[Any, Any, Any, Any]) -> None:
    for offset, vector in enumerate(vectors):
        store(array, CHANNELS * (index + offset), vector)


@kernel
def filter_channels(signal: Doubles, filters: Doubles, state: Doubles, channels: Singles) -> None:
    """Pass a signal through each channel's four second-order sections, which share their poles.

    Args:
        filters: `(groups, 8, CHANNELS)`: the four sections' zeros, the two feedback terms, the gain, and padding.
        state: `(groups, 8, CHANNELS)`, zero before the first block.
    """
    for group in range(channels.shape[0]):
        zeros = _load_four(filters, 8 * group)
        feedback1, feedback2, gain, _ = _load_four(filters, 8 * group + 4)
        last, older = _load_four(state, 8 * group), _load_four(state, 8 * group + 4)
        for index in range(signal.size):
            first = gain * (read(signal, index) + _OFFSET) + feedback2 * older[0] + feedback1 * last[0]
            second = first + zeros[0] * last[0] + feedback2 * older[1] + feedback1 * last[1]
            third = second + zeros[1] * last[1] + feedback2 * older[2] + feedback1 * last[2]
            fourth = third + zeros[2] * last[2] + feedback2 * older[3] + feedback1 * last[3]
            store(
                channels,
                CHANNELS * (group * channels.shape[1] + index),
                convert(fourth + zeros[3] * last[3], np.float32),
            )
            last, older = (first, second, third, fourth), last
        _store_four(state, 8 * group, last)
        _store_four(state, 8 * group + 4, older)


@kernel
def add_modulation_energies(
    real: Singles,
    imaginary: Singles,
    hops: int,
    filters: Doubles,
    weights: Doubles,
    state: Doubles,
    envelope: Doubles,
    energies: Doubles,
) -> None:
    """Filter the envelope of the analytic channels, and add each hop's energy to the frames that it lies in.

    Args:
        filters: `(BANDS, 2)`: the feedback terms. The filters' gains are left to the caller.
        weights: `(hop, OVERLAP)`: each sample's squared window in those frames, the earliest frame first.
        state: `(BANDS, groups, 2, CHANNELS)`, zero before the first block.
        envelope: Scratch for one hop of one group.
        energies: `(frames, BANDS, groups, CHANNELS)`, from the earliest frame of the first hop.
    """
    groups, hop = real.shape[0], weights.shape[0]
    for group in range(groups):
        for frame in range(hops):
            start = group * real.shape[1] + frame * hop
            for index in range(hop):
                in_phase = convert(load(real, CHANNELS * (start + index), CHANNELS), np.float64)
                quadrature = convert(load(imaginary, CHANNELS * (start + index), CHANNELS), np.float64)
                store(envelope, CHANNELS * index, sqrt(in_phase * in_phase + quadrature * quadrature))
            for band in range(BANDS):
                feedback1, feedback2 = read(filters, 2 * band), read(filters, 2 * band + 1)
                band_offset = CHANNELS * (groups * band + group)
                last, older = load(state, 2 * band_offset, CHANNELS), load(state, 2 * band_offset + CHANNELS, CHANNELS)
                first = second = third = fourth = broadcast(0.0, CHANNELS)
                for index in range(hop):
                    newest = load(envelope, CHANNELS * index, CHANNELS) + older * feedback2 + last * feedback1
                    energy = (newest - older) * (newest - older)
                    first += energy * read(weights, OVERLAP * index)
                    second += energy * read(weights, OVERLAP * index + 1)
                    third += energy * read(weights, OVERLAP * index + 2)
                    fourth += energy * read(weights, OVERLAP * index + 3)
                    last, older = newest, last
                store(state, 2 * band_offset, last)
                store(state, 2 * band_offset + CHANNELS, older)
                for offset, sums in enumerate((first, second, third, fourth)):
                    index = (frame + offset) * groups * BANDS * CHANNELS + band_offset
                    store(energies, index, load(energies, index, CHANNELS) + sums)
