"""Reference implementations of the resampling, envelope and correlation kernels: STOI and ESTOI in float64."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.signal import firwin, resample_poly

Floats = NDArray[np.float64]

WINDOW = np.hanning(258)[1:-1]
BAND_EDGES = [round(150 * 2 ** ((band - 0.5) / 3) * 512 / 10_000) for band in range(16)]


def stoi(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    correlations = []
    for clean_bands, processed_bands in split_segments(reference, estimate, sample_rate):
        for clean, processed in zip(clean_bands, processed_bands, strict=True):
            scaled = processed * np.linalg.norm(clean) / (np.linalg.norm(processed) or 1)
            correlations.append(normalise_vector(clean) @ normalise_vector(np.minimum(scaled, clean * (1 + 10**0.75))))
    return float(np.mean(correlations))


def estoi(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    correlations = []
    for pair in split_segments(reference, estimate, sample_rate):
        clean_frames, processed_frames = (np.array([normalise_vector(band) for band in bands]).T for bands in pair)
        for clean, processed in zip(clean_frames, processed_frames, strict=True):
            correlations.append(normalise_vector(clean, 1e-5) @ normalise_vector(processed, 1e-5))
    return float(np.mean(correlations))


def normalise_vector(values: Floats, min_norm: float = 0) -> Floats:
    """Centred and of unit length, or zeros if the values do not vary."""
    centred = values - values.mean()
    norm = np.linalg.norm(centred)
    return np.asarray(centred / norm if norm > min_norm else 0 * centred)


def split_segments(reference: Floats, estimate: Floats, sample_rate: int) -> list[tuple[Floats, Floats]]:
    """Every run of 30 frames of both signals' envelopes, each as `(bands, 30)`."""
    clean, processed = split_frames(resample(reference, sample_rate)), split_frames(resample(estimate, sample_rate))
    energies = (clean**2).sum(axis=1)
    speech = energies > 1e-4 * energies.max()
    clean, processed = (
        compute_envelopes(overlap_and_add(clean[speech])),
        compute_envelopes(overlap_and_add(processed[speech])),
    )
    return [(clean[:, start : start + 30], processed[:, start : start + 30]) for start in range(clean.shape[1] - 29)]


def resample(signal: Floats, sample_rate: int) -> Floats:
    max_factor = max(10_000, sample_rate) // math.gcd(10_000, sample_rate)
    if max_factor == 1:
        return signal
    half_length = math.ceil(52 / (28.714 * 0.05 / max_factor))
    low_pass = firwin(2 * half_length + 1, 1 / max_factor, window=("kaiser", 0.1102 * 51.3))
    return np.asarray(resample_poly(signal, 10_000, sample_rate, window=low_pass))


def split_frames(signal: Floats) -> Floats:
    return np.array([WINDOW * signal[start : start + 256] for start in range(0, len(signal) - 256, 128)])


def overlap_and_add(windowed: Floats) -> Floats:
    signal = np.zeros(128 * (len(windowed) + 1))
    for index, frame in enumerate(windowed):
        signal[128 * index : 128 * index + 256] += frame
    return signal


def compute_envelopes(signal: Floats) -> Floats:
    power = abs(np.fft.rfft(split_frames(signal), 512)) ** 2
    return np.sqrt([power[:, low:high].sum(axis=1) for low, high in pairwise(BAND_EDGES)])
