"""Resampling by a ratio of integers, as a product with a banded matrix.

Sixteen neighbouring outputs are a weighted sum over one short run of inputs: each input, repeated across the
lanes, times sixteen weights. The weights recur with some period, so several periods are processed together
and share each load of them. Inputs and outputs both stay in their natural order.
"""

from typing import NamedTuple

import numpy as np

from ffas_fast.kernels.audio import Integers, Singles
from ffas_fast.kernels.audio.samples import read_samples
from ffas_fast.kernels.formats import View
from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.lanes import broadcast
from ffas_fast.kernels.machine.memory import load, read, slice_array, store
from ffas_fast.kernels.runtime import kernel

LANES = 16
UNROLLED_PERIODS = 5

_TILES_BETWEEN_CHECKPOINTS = 1 << 12


class Resampler(NamedTuple):
    weights: Singles
    """`(blocks, taps, LANES)`: one period of outputs, in blocks of `LANES`."""
    starts: Integers
    """Each block's first input, counted from the first block's."""
    lead: int
    """How many inputs before its own start a period reads."""
    advance: int
    """Inputs in a period."""
    periods: int
    """How many periods make a tile, a multiple of `UNROLLED_PERIODS`."""
    tile_length: int
    """How many inputs a tile reads."""


@kernel(inline=True)
def _filter_block(inputs: Singles, advance: int, weights: Singles, outputs: Singles, offset: int, period: int) -> None:
    first = second = third = fourth = fifth = broadcast(np.float32(0), LANES)
    for tap in range(weights.size // LANES):
        weight = load(weights, LANES * tap, LANES)
        first += weight * read(inputs, tap)
        second += weight * read(inputs, tap + advance)
        third += weight * read(inputs, tap + 2 * advance)
        fourth += weight * read(inputs, tap + 3 * advance)
        fifth += weight * read(inputs, tap + 4 * advance)
    store(outputs, offset, first)
    store(outputs, offset + period, second)
    store(outputs, offset + 2 * period, third)
    store(outputs, offset + 3 * period, fourth)
    store(outputs, offset + 4 * period, fifth)


@kernel(inline=True)
def resample(view: View, gain: float, count: int, resampler: Resampler, tile: Singles, outputs: Singles) -> None:
    """Write `count` outputs, and up to a tile more."""
    blocks, taps, _ = resampler.weights.shape
    period, advance = LANES * blocks, resampler.advance
    period_count = (count + period - 1) // period
    for first in range(0, period_count, resampler.periods):
        if (first // resampler.periods + 1) % _TILES_BETWEEN_CHECKPOINTS == 0:
            check_interrupt()
        read_samples(view, first * advance - resampler.lead, resampler.tile_length, gain, tile)
        for block in range(blocks):
            weights = slice_array(resampler.weights, block * taps * LANES, taps * LANES)
            for offset in range(0, min(resampler.periods, period_count - first), UNROLLED_PERIODS):
                start = offset * advance + read(resampler.starts, block)
                inputs = slice_array(tile, start, resampler.tile_length - start)
                _filter_block(inputs, advance, weights, outputs, (first + offset) * period + LANES * block, period)
