"""The log-spectral distance of the URGENT challenge, and the mel and STFT distances of descript-audiotools."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SCALES = (2048, 150), (512, 80)
"""The frame length and the number of mel bands."""


def lsd(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    length, hop = int(0.032 * sample_rate), int(0.016 * sample_rate)
    clean, processed = (
        compute_spectrogram(signal, length, hop, "constant") for signal in (reference, match_gain(reference, estimate))
    )
    log_ratios = np.log(clean**2 / (processed + 1e-8) ** 2 + 1e-8)
    return float(np.sqrt(np.mean(log_ratios**2, axis=1)).mean())


def stft_distance(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    return sum(
        compute_distance(
            *(compute_spectrogram(signal, length, length // 4, "reflect") for signal in (reference, estimate))
        )
        for length, _ in SCALES
    )


def mel_distance(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    total = 0.0
    for length, bands in SCALES:
        filters = build_mel_filters(length, bands, sample_rate)
        total += compute_distance(
            *(compute_spectrogram(signal, length, length // 4, "reflect") @ filters for signal in (reference, estimate))
        )
    return total


def match_gain(reference: Floats, estimate: Floats) -> Floats:
    """The estimate at the gain that brings it closest to the reference."""
    return np.asarray(estimate * (reference @ estimate) / (estimate @ estimate + 1e-8))


def compute_spectrogram(signal: Floats, length: int, hop: int, padding: Literal["constant", "reflect"]) -> Floats:
    """The magnitudes of centred frames under a periodic Hann window, as `(frames, bins)`."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, length // 2, padding), length)[::hop]
    return np.abs(np.fft.rfft(frames * np.sin(np.pi * np.arange(length) / length) ** 2))


def compute_distance(clean: Floats, processed: Floats) -> float:
    """The mean absolute difference of the log powers, plus that of the magnitudes."""
    clean_level, processed_level = (np.log10(np.maximum(signal, 1e-5) ** 2) for signal in (clean, processed))
    return float(abs(clean_level - processed_level).mean() + abs(clean - processed).mean())


def build_mel_filters(length: int, bands: int, sample_rate: int) -> Floats:
    """Slaney's filters as `(bins, bands)`: 15 mels up to 1 kHz, and then 27 for each factor of 6.4."""
    mels = np.linspace(0, 15 + 27 * np.log(sample_rate / 2000) / np.log(6.4), bands + 2)
    edges = np.array([1000 * (mel / 15 if mel < 15 else 6.4 ** ((mel - 15) / 27)) for mel in mels])
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    frequencies = np.arange(length // 2 + 1)[:, None] * sample_rate / length
    triangles = np.minimum((frequencies - low) / (centre - low), (high - frequencies) / (high - centre)).clip(0)
    return np.asarray(triangles * 2 / (high - low))
