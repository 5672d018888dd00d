"""SI-SDR, SD-SDR, SNR, SRR and the waveform distances, from sums made in one pass and in float64.

The scale-invariant residual follows from those sums, by a subtraction that cancels as the ratio grows. Above
60 dB a second pass therefore forms it sample by sample.
"""

import math
from typing import Any

import numpy as np

from ffas_fast.kernels.audio import Doubles, Integers
from ffas_fast.kernels.audio.samples import LANES, load_padded_samples, load_samples
from ffas_fast.kernels.formats import ADDRESS, FLOAT32, FORMAT, LENGTH, View
from ffas_fast.kernels.machine.lanes import (
    broadcast,
    convert,
    extract_lane,
    make_lane_indices,
    reduce_add,
    reduce_max,
    select,
)
from ffas_fast.kernels.machine.memory import prefetch, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.views import read_view

FIELDS = "si_sdr", "sd_sdr", "snr", "srr", "l2", "linf", "reference energy", "estimate energy"

Sums = tuple[Any, Any, Any, Any, Any]
"""Of the reference's squares, the estimate's, their products and the error's squares; and the largest error."""

_PREFETCH_BYTES = 1024
_CANCELLATION = 1e-6


@kernel(inline=True)
def _load_centred(view: View, offset: int, mean: float) -> Any:
    indices = convert(make_lane_indices(broadcast(0, LANES)), np.float64)
    return select(indices < view[LENGTH] - offset, load_padded_samples(view, offset, np.float64) - mean, 0.0)


@kernel(inline=True)
def _compute_mean(view: View) -> float:
    # Measured from the first sample, so that a constant signal becomes exact silence.
    first, sums = extract_lane(load_padded_samples(view, 0, np.float64), 0), broadcast(0.0, LANES)
    for offset in range(0, view[LENGTH], LANES):
        sums += _load_centred(view, offset, first)
    return float(first + reduce_add(sums) / max(view[LENGTH], 1))


@kernel(inline=True)
def _accumulate_sums(sums: Sums, reference: Any, estimate: Any) -> Sums:
    error = estimate - reference
    return (
        sums[0] + reference * reference,
        sums[1] + estimate * estimate,
        sums[2] + reference * estimate,
        sums[3] + error * error,
        max(sums[4], abs(error)),
    )


@kernel(inline=True)
def _compute_sums(reference: View, estimate: View, reference_mean: float, estimate_mean: float) -> Sums:
    vectorised_length, zeros = reference[LENGTH] // LANES * LANES, broadcast(0.0, LANES)
    sums = zeros, zeros, zeros, zeros, zeros
    if reference[FORMAT] == estimate[FORMAT] == FLOAT32 and reference_mean == estimate_mean == 0:
        # The common case has a specialised loop without format checks.
        for offset in range(0, vectorised_length, LANES):
            prefetch(reference[ADDRESS] + 4 * offset + _PREFETCH_BYTES)
            prefetch(estimate[ADDRESS] + 4 * offset + _PREFETCH_BYTES)
            sums = _accumulate_sums(
                sums, load_samples(reference, offset, np.float64), load_samples(estimate, offset, np.float64)
            )
    else:
        for offset in range(0, vectorised_length, LANES):
            centred = load_samples(reference, offset, np.float64) - reference_mean
            sums = _accumulate_sums(sums, centred, load_samples(estimate, offset, np.float64) - estimate_mean)
    return _accumulate_sums(
        sums,
        _load_centred(reference, vectorised_length, reference_mean),
        _load_centred(estimate, vectorised_length, estimate_mean),
    )


@kernel(inline=True)
def _to_decibels(ratio: float) -> float:
    return 10 * math.log10(ratio)


@kernel
def compute_ratios(references: Integers, estimates: Integers, zero_mean: bool, results: Doubles) -> float:
    """Fill in `results`, whose shape is `(items, FIELDS)`. Returns the minimum energy, or 0 if one is not finite."""
    min_energy = math.inf
    for item in range(len(results)):
        reference, estimate = read_view(references, item), read_view(estimates, item)
        reference_mean, estimate_mean = (_compute_mean(reference), _compute_mean(estimate)) if zero_mean else (0.0, 0.0)
        sums = _compute_sums(reference, estimate, reference_mean, estimate_mean)
        reference_energy, estimate_energy, product, error = (
            reduce_add(sums[0]),
            reduce_add(sums[1]),
            reduce_add(sums[2]),
            reduce_add(sums[3]),
        )
        scale = product / reference_energy
        target, residual = scale * reference_energy * scale, estimate_energy - scale * product
        if residual < _CANCELLATION * estimate_energy:
            residuals = broadcast(0.0, LANES)
            for offset in range(0, reference[LENGTH], LANES):
                difference = (
                    _load_centred(estimate, offset, estimate_mean)
                    - _load_centred(reference, offset, reference_mean) * scale
                )
                residuals += difference * difference
            residual = reduce_add(residuals)
        row, scale_ratio = item * results.shape[1], scale / (1 - scale)
        for field, ratio in enumerate(
            (target / residual, target / error, reference_energy / error, scale_ratio * scale_ratio)
        ):
            write(results, row + field, _to_decibels(ratio))
        for field, value in enumerate((math.sqrt(error), reduce_max(sums[4]), reference_energy, estimate_energy), 4):
            write(results, row + field, value)
        min_energy = min(
            min_energy, min(reference_energy, estimate_energy) if reference_energy + estimate_energy < math.inf else 0.0
        )
    return min_energy
