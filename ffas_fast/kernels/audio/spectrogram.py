"""Steps that take a signal to the spectra of consecutive frames, one per vector lane, and those to bands."""

from typing import Any, NamedTuple

import numpy as np

from ffas_fast.kernels.audio import Doubles, Floats, Integers, Singles
from ffas_fast.kernels.audio.fourier import WIDE_FRAMES, FourierPlan, compute_mirrored_bins, gather_frames
from ffas_fast.kernels.audio.samples import LANES, load_padded_samples, load_samples, read_samples
from ffas_fast.kernels.formats import LENGTH, View
from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.lanes import broadcast, reduce_add, sqrt
from ffas_fast.kernels.machine.memory import load, read, store, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view

_FRAMES_BETWEEN_CHECKPOINTS = 1 << 12
_ENERGY_FLOOR = 1e-8


class Framing(NamedTuple):
    window: Floats
    """Halved, since the FFT doubles its bins, and with zeros up to a multiple of 8."""
    length: int
    hop: int
    lead: int
    """The first frame starts this many samples before the signal."""
    reflects: bool
    """Beyond its ends the signal is mirrored, instead of zero-padded."""
    fourier: FourierPlan


class FilterBank(NamedTuple):
    gains: Floats
    """`(bands, bins)`."""
    supports: Integers
    """`(bands, 2)`: the range of bins in which a filter is not zero."""


def build_framing(
    window: Doubles, hop: int, fourier: FourierPlan, *, centred: bool = False, reflects: bool = False
) -> Framing:
    padded = np.pad(window / 2, (0, -len(window) % 8)).astype(fourier.twiddles.dtype)
    return Framing(padded, len(window), hop, len(window) // 2 if centred else 0, reflects, fourier)


def build_filter_bank(gains: Doubles, dtype: type[np.floating[Any]]) -> FilterBank:
    used = gains > 0
    supports = np.column_stack([used.argmax(axis=1), gains.shape[1] - used[:, ::-1].argmax(axis=1)])
    supports[~used.any(axis=1)] = 0
    return FilterBank(np.ascontiguousarray(gains[:, : supports.max()], dtype), supports)


@kernel(inline=True)
def read_frame_samples(view: View, first: int, gain: float, plan: Framing, samples: Floats) -> int:
    """Read the samples of the frames from `first` on, and count them."""
    lanes = len(plan.fourier.lanes)
    if (first + lanes) % _FRAMES_BETWEEN_CHECKPOINTS == 0:
        check_interrupt()
    start, count = first * plan.hop - plan.lead, (lanes - 1) * plan.hop + plan.window.size
    read_samples(view, start, count, gain, samples)
    if plan.reflects:
        for offset in range(-start):
            write(samples, offset, read(samples, -2 * start - offset))
        last = view[LENGTH] - 1 - start
        for offset in range(last + 1, min(count, last + 1 + plan.lead)):
            # The mirror image of the very last sample of a frame can lie just before this segment.
            if offset > 2 * last:
                read_samples(view, start + 2 * last - offset, 1, gain, samples[offset:])
            else:
                write(samples, offset, read(samples, 2 * last - offset))
    return count


@kernel(inline=True)
def window_frames(samples: Floats, plan: Framing, work: Floats) -> None:
    gather_frames(samples, plan.hop, plan.window, work, len(plan.fourier.lanes))


@kernel(inline=True)
def compute_power(point: tuple[Any, Any]) -> Any:
    return point[0] * point[0] + point[1] * point[1]


@kernel(inline=True)
def compute_magnitudes(work: Singles, plan: FourierPlan, magnitudes: Singles) -> None:
    """Of all `points + 1` bins of a transform of `WIDE_FRAMES` frames."""
    points = plan.output_offsets.size - 1
    for index in range(points // 2 + 1):
        low, high = compute_mirrored_bins(work, index, plan)
        store(magnitudes, WIDE_FRAMES * index, sqrt(compute_power(low)))
        store(magnitudes, WIDE_FRAMES * (points - index), sqrt(compute_power(high)))


@kernel(inline=True)
def compute_band_sums(reference: Singles, estimate: Singles, bank: FilterBank, band: int) -> tuple[Any, Any]:
    """One filter's output for each of two sets of magnitudes."""
    reference_sum = estimate_sum = broadcast(np.float32(0), WIDE_FRAMES)
    for index in range(read(bank.supports, 2 * band), read(bank.supports, 2 * band + 1)):
        gain = read(bank.gains, band * bank.gains.shape[1] + index)
        reference_sum += load(reference, WIDE_FRAMES * index, WIDE_FRAMES) * gain
        estimate_sum += load(estimate, WIDE_FRAMES * index, WIDE_FRAMES) * gain
    return reference_sum, estimate_sum


@kernel
def fill_matching_gains(references: Integers, estimates: Integers, gains: Doubles) -> None:
    """The gain that brings each estimate closest to its reference, as the URGENT challenge regularises it."""
    for item in range(gains.size):
        reference, estimate = read_view(references, item), read_view(estimates, item)
        vectorised_length = reference[LENGTH] // LANES * LANES
        samples = load_padded_samples(estimate, vectorised_length, np.float64)
        product, energy = load_padded_samples(reference, vectorised_length, np.float64) * samples, samples * samples
        for offset in range(0, vectorised_length, LANES):
            samples = load_samples(estimate, offset, np.float64)
            product += load_samples(reference, offset, np.float64) * samples
            energy += samples * samples
        write(gains, item, reduce_add(product) / (reduce_add(energy) + _ENERGY_FLOOR))
