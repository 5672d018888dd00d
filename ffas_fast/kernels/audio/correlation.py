"""Short-lag correlations of long signals, as spectra summed over blocks.

The lags below a block's length reach from one block into the next and no further. So each block is
transformed once, padded to twice its length, and a block's neighbour enters as a sign on alternate bins.
Time is linear in the length, and memory does not depend on it.
"""

from ffas_fast.kernels.audio import Doubles, Integers
from ffas_fast.kernels.audio.fourier import FRAMES, FourierPlan, compute_bin, gather_frames, transform_frames
from ffas_fast.kernels.audio.samples import read_samples
from ffas_fast.kernels.formats import LENGTH
from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.lanes import broadcast, extract_lane, reduce_add, shift_lanes
from ffas_fast.kernels.machine.memory import clear, load, read, slice_array, store, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view

TILE = 1024

_BIN = 2 * FRAMES
_WORK_BETWEEN_CHECKPOINTS = 1 << 21


@kernel(inline=True)
def _add_products(spectra: Doubles, source: int, signals: int, previous_block: Doubles, sums: Doubles) -> None:
    """Add one source's cross-spectra with every signal. `previous_block` holds the block before these eight."""
    bins = previous_block.size // 2
    for index in range(bins):
        offset, sign = _BIN * (source * bins + index), 1 - 2 * (index & 1)
        real, imaginary = load(spectra, offset, FRAMES), load(spectra, offset + FRAMES, FRAMES)
        joined_real = real + shift_lanes(read(previous_block, 2 * index), real) * sign
        joined_imaginary = imaginary + shift_lanes(read(previous_block, 2 * index + 1), imaginary) * sign
        write(previous_block, 2 * index, extract_lane(real, FRAMES - 1))
        write(previous_block, 2 * index + 1, extract_lane(imaginary, FRAMES - 1))
        for other in range(index, signals * bins, bins):
            real, imaginary = load(spectra, _BIN * other, FRAMES), load(spectra, _BIN * other + FRAMES, FRAMES)
            write(
                sums, 2 * other, read(sums, 2 * other) + reduce_add(joined_real * real + joined_imaginary * imaginary)
            )
            crossed = reduce_add(joined_real * imaginary - joined_imaginary * real)
            write(sums, 2 * other + 1, read(sums, 2 * other + 1) + crossed)


@kernel
def add_cross_spectra(
    references: Integers,
    estimates: Integers,
    plan: FourierPlan,
    halves: Doubles,
    scratch: Doubles,
    sums: Doubles,
    energies: Doubles,
) -> None:
    """Add to `sums`, which is `(items, sources, 2 * sources, bins, 2)`: each reference against all the signals.

    `energies` is `(items, 2 * sources)`, references first. `halves` is a block of 0.5, which undoes the FFT's
    doubling. `scratch` has `2 * FRAMES * bins` elements for each of `3 * sources + 2`.
    """
    items, sources, signals, bins, _ = sums.shape
    block, size = bins - 1, _BIN * bins
    samples, work = slice_array(scratch, 0, size), slice_array(scratch, size, size)
    spectra = slice_array(scratch, 2 * size, signals * size)
    previous_block = slice_array(scratch, (2 + signals) * size, 2 * sources * bins)
    work_done = 0
    for item in range(items):
        clear(previous_block, 0, previous_block.size)
        for start in range(0, read_view(references, item * sources)[LENGTH], FRAMES * block):
            work_done += sources * signals * block
            if work_done > _WORK_BETWEEN_CHECKPOINTS:
                check_interrupt()
                work_done = 0
            for signal in range(signals):
                view = read_view(references if signal < sources else estimates, item * sources + signal % sources)
                read_samples(view, start, FRAMES * block, 1.0, samples)
                energy = broadcast(0.0, 16)
                for offset in range(0, FRAMES * block, 16):
                    energy += load(samples, offset, 16) * load(samples, offset, 16)
                energies[item, signal] += reduce_add(energy)
                gather_frames(samples, block, halves, work)
                transform_frames(work, block, plan)
                for index in range(bins):
                    real, imaginary = compute_bin(work, index, plan)
                    store(spectra, signal * size + _BIN * index, real)
                    store(spectra, signal * size + _BIN * index + FRAMES, imaginary)
            for source in range(sources):
                source_sums = slice_array(sums, 2 * (item * sources + source) * signals * bins, 2 * signals * bins)
                _add_products(
                    spectra, source, signals, slice_array(previous_block, 2 * source * bins, 2 * bins), source_sums
                )


@kernel
def compute_filtered_residual(
    references: Integers, estimate: Integers, weight: float, filters: Doubles, tile: Doubles
) -> float:
    """The energy of `weight * estimate - sum(filters[k] * references[k])`, formed sample by sample.

    `tile` has twice `TILE` elements, plus the filter's length and 16.
    """
    sources, taps = filters.shape
    residual, samples = slice_array(tile, 0, TILE + 8), slice_array(tile, TILE + 8, TILE + taps + 8)
    energy = 0.0
    for start in range(0, read_view(estimate, 0)[LENGTH] + taps - 1, TILE):
        if (start // TILE + 1) % (_WORK_BETWEEN_CHECKPOINTS // filters.size) == 0:
            check_interrupt()
        read_samples(read_view(estimate, 0), start, TILE, weight, residual)
        for source in range(sources):
            read_samples(read_view(references, source), start - taps + 1, TILE + taps - 1, 1.0, samples)
            for offset in range(0, TILE, 32):
                remaining = load(residual, offset, 32)
                for tap in range(taps):
                    remaining -= load(samples, offset + taps - 1 - tap, 32) * read(filters, source * taps + tap)
                store(residual, offset, remaining)
        for offset in range(0, TILE, 16):
            energy += reduce_add(load(residual, offset, 16) * load(residual, offset, 16))
    return energy
