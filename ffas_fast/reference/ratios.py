"""Reference implementation of the signal-ratio kernel."""

import numpy as np
from numpy.typing import NDArray


def signal_ratios(
    reference: NDArray[np.float64], estimate: NDArray[np.float64], zero_mean: bool = False
) -> list[float]:
    """SI-SDR, SD-SDR, SNR, SRR, and the L2 and L-infinity distances."""
    if zero_mean:
        reference, estimate = reference - reference.mean(), estimate - estimate.mean()
    target = reference * (reference @ estimate) / (reference @ reference)
    error = estimate - reference
    ratios = (target, estimate - target), (target, error), (reference, error), (target, reference - target)
    return [*(compute_decibels(*pair) for pair in ratios), float(np.sqrt(error @ error)), float(abs(error).max())]


def compute_decibels(signal: NDArray[np.float64], noise: NDArray[np.float64]) -> float:
    with np.errstate(divide="ignore"):
        return float(10 * np.log10((signal @ signal) / (noise @ noise)))
