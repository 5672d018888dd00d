"""SRMR: Falk, Zheng and Chan, "A non-intrusive quality and intelligibility measure of reverberant and
dereverberated speech" (2010), with the framing of torchmetrics and the gammatone filters of Slaney (1993).
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.signal import freqz, hilbert, lfilter

Floats = NDArray[np.float64]

EAR_QUALITY, MIN_BANDWIDTH = 9.26449, 24.7


def srmr(
    audio: Floats,
    sample_rate: int,
    *,
    n_cochlear_filters: int = 23,
    low_freq: float = 125,
    min_cf: float = 4,
    max_cf: float | None = None,
    norm: bool = False,
) -> float:
    """The energy in the four lowest modulation bands over that in the higher ones."""
    corner = EAR_QUALITY * MIN_BANDWIDTH
    steps = np.arange(n_cochlear_filters) / n_cochlear_filters
    centres = (low_freq + corner) * ((sample_rate / 2 + corner) / (low_freq + corner)) ** steps - corner
    channels = np.array([apply_gammatone(audio, centre, sample_rate) for centre in centres])
    envelopes = abs(hilbert(channels, 16 * math.ceil(len(audio) / 16)))[:, : len(audio)]

    modulations = np.geomspace(min_cf, max_cf or (30 if norm else 128), 8)
    energies = np.array(
        [
            compute_frame_energies(apply_band_pass(envelopes, frequency, sample_rate), sample_rate)
            for frequency in modulations
        ]
    )
    if norm:
        peak = energies.mean(axis=1).max()
        energies = energies.clip(peak / 1000, peak)
    means = energies.mean(axis=2)  # (bands, channels)

    # Only modulations that fit in the channel below which 90% of the energy lies are counted.
    top_centre = centres[np.flatnonzero(means.sum(axis=0).cumsum() > 0.9 * means.sum())[0]]
    lower_edges = modulations - np.tan(np.pi * modulations / sample_rate) * sample_rate / (4 * np.pi)
    counted = lower_edges <= compute_bandwidth(top_centre)
    return float(means[:4].sum() / means[4:][counted[4:]].sum())


def compute_bandwidth(centre: float) -> float:
    return centre / EAR_QUALITY + MIN_BANDWIDTH


def apply_gammatone(signal: Floats, centre: float, sample_rate: int) -> Floats:
    angle, radius = (
        2 * np.pi * centre / sample_rate,
        np.exp(-2 * np.pi * 1.019 * compute_bandwidth(centre) / sample_rate),
    )
    poles = [1, -2 * radius * np.cos(angle), radius**2]
    for slope in np.outer(np.sqrt([3 + 2**1.5, 3 - 2**1.5]), [1, -1]).flat:
        zeros = [1, -radius * (np.cos(angle) + slope * np.sin(angle))]
        signal = lfilter(zeros / abs(freqz(zeros, poles, [angle])[1]), poles, signal)
    return signal


def apply_band_pass(signals: Floats, centre: float, sample_rate: int) -> Floats:
    """A second-order filter with a quality factor of 2."""
    warped = np.tan(np.pi * centre / sample_rate)
    width = warped / 2
    poles = [1 + width + warped**2, 2 * warped**2 - 2, 1 - width + warped**2]
    return np.asarray(lfilter([width, 0, -width], poles, signals))


def compute_frame_energies(signals: Floats, sample_rate: int) -> Floats:
    length, hop = math.ceil(0.256 * sample_rate), math.ceil(0.064 * sample_rate)
    frames = np.lib.stride_tricks.sliding_window_view(signals**2, length, axis=1)[:, ::hop]
    # As in torchmetrics, the window is the start of a symmetric one that is two samples longer.
    return np.asarray(np.einsum("cft,t->cf", frames, np.hamming(length + 2)[:length] ** 2))
